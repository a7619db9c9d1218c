//! Values in delimited text that are not spelled as BigQuery spells them.

use rowonce_load::input::{DateOrder, DecimalMark, Position};

use crate::support::{Files, Loaded, NULL, assert_says, csv, ndjson};

#[test]
fn evidence_in_the_column_decides_how_it_is_read() {
    for (delimiter, values, kind, stored) in [
        (';', &["1.234", "2,5"][..], "FLOAT64", &["1234.0", "2.5"][..]),
        (';', &["1,234", "0,5"], "FLOAT64", &["1.234", "0.5"]),
        (';', &["1.234", "2.5"], "FLOAT64", &["1.234", "2.5"]),
        (';', &["1.000", "1.234.567"], "INT64", &["1000", "1234567"]),
        (',', &["1,234", "1,234,567"], "INT64", &["1234", "1234567"]),
        (',', &["1,234", "999"], "INT64", &["1234", "999"]),
        (',', &["1,234", "0.5"], "FLOAT64", &["1234.0", "0.5"]),
        (',', &["1,234", "1,5"], "FLOAT64", &["1.234", "1.5"]),
        (',', &["1.234", "1.234,5"], "FLOAT64", &["1234.0", "1234.5"]),
        (',', &["12,34,567.5", "1'234.5", "7.5-"], "FLOAT64", &["1234567.5", "1234.5", "-7.5"]),
        (';', &["1,5E-3", "1 234,5"], "FLOAT64", &["0.0015", "1234.5"]),
        (';', &["12.345.678.901.234.567,89"], "NUMERIC", &["12345678901234567.89"]),
        (',', &["01/02/2024", "13/02/2024"], "DATE", &["2024-02-01", "2024-02-13"]),
        (',', &["01/02/2024", "2/13/2024"], "DATE", &["2024-01-02", "2024-02-13"]),
        (',', &["03.03.2024", "2024/1/5"], "DATE", &["2024-03-03", "2024-01-05"]),
        (',', &["31JAN2024", "Thu, Feb. 1st 2024"], "DATE", &["2024-01-31", "2024-02-01"]),
        (',', &["12:05 AM", "1:30:05pm"], "TIME", &["00:05:00", "13:30:05"]),
        (',', &["1/31/2024 9:05"], "DATETIME", &["2024-01-31T09:05:00"]),
        (',', &["31 Jan 2024 12:00:00 PST"], "TIMESTAMP", &["2024-01-31T20:00:00Z"]),
        (',', &["2024-01-31 12:00 GMT+1"], "TIMESTAMP", &["2024-01-31T11:00:00Z"]),
        (',', &["31/Jan/2024:12:00:00 +0530"], "TIMESTAMP", &["2024-01-31T06:30:00Z"]),
        (',', &["20240131T120000Z"], "TIMESTAMP", &["2024-01-31T12:00:00Z"]),
        (';', &["WAHR", "FALSCH"], "BOOL", &["true", "false"]),
        (',', &["7", "NA", "#N/A", r"\N"], "INT64", &["7", NULL, NULL, NULL]),
    ] {
        let files = column(delimiter, values);
        let inferred = files.infer();
        assert_eq!(inferred.columns(), format!("n:INT64,v:{kind}"), "{values:?}");
        for loaded in [files.try_load(&inferred.schema).unwrap(), inferred] {
            assert_eq!(cells(&loaded), stored, "{values:?}");
        }
    }
}

#[test]
fn type_of_the_column_allows_more() {
    for (delimiter, kind, value, stored) in [
        (',', "INT64", "1,000", "1000"),
        (';', "INT64", "1.234", "1234"),
        (',', "INT64", "555 123 456", "555123456"),
        (',', "INT64", "NaN", NULL),
        (',', "FLOAT64", "NaN", "NaN"),
        (',', "NUMERIC", "(12.50)", "-12.5"),
        (',', "BOOL", "On", "true"),
        (',', "BOOL", "nein", "false"),
        (',', "DATE", "20240131", "2024-01-31"),
        (',', "DATE", "2024-01-31 00:00:00", "2024-01-31"),
        (',', "TIME", "9:05", "09:05:00"),
        (',', "TIMESTAMP", "2024/01/31 12:00 America/Lima", "2024-01-31T17:00:00Z"),
        (',', "JSON", "null", "null"),
        (',', "JSON", "NULL", NULL),
        (',', "STRING", "NULL", "NULL"),
        (',', "BYTES", "NULL", "NULL"),
    ] {
        let loaded = column(delimiter, &[value]).load(&format!("n,v:{kind}"));
        assert_eq!(cells(&loaded), [stored], "{kind} {value}");
    }
}

#[test]
fn what_is_ambiguous_stays_text_or_is_refused_and_the_flag_is_named() {
    for (delimiter, values, kind, flag) in [
        (',', &["01/02/2024", "03/04/2024"][..], "DATE", "--date-order"),
        (',', &["01.02.2024"], "DATE", "--date-order"),
        (',', &["13/01/2024", "01/13/2024"], "DATE", "--date-order"),
        (',', &["31/01/24"], "DATE", "--date-order"),
        (',', &["31-Jan-24"], "DATE", "--date-order"),
        (',', &["1,234"], "FLOAT64", "--decimal-mark"),
        (';', &["1,234"], "NUMERIC", "--decimal-mark"),
        (';', &["1.234"], "FLOAT64", "--decimal-mark"),
        (';', &["1.000"], "INT64", "--decimal-mark"),
        (';', &["1,5", "2.5"], "FLOAT64", "--decimal-mark"),
        (',', &["1.234", "1,5"], "FLOAT64", "--decimal-mark"),
    ] {
        let files = column(delimiter, values);
        let inferred = files.infer();
        assert_eq!(cells(&inferred), values);
        inferred.assert_note(&["STRING", "\"v\"", flag]);
        let loaded = files.load(&format!("n,v:{kind}"));
        assert_says(&loaded.rejects[0], &["line 2", values[0], flag]);
    }
}

#[test]
fn flags_settle_what_is_ambiguous() {
    let dates = |order| column(',', &["01/02/03"]).with(|it| it.date_order = Some(order)).infer();
    assert_eq!(cells(&dates(DateOrder::Dmy)), ["2003-02-01"]);
    assert_eq!(cells(&dates(DateOrder::Mdy)), ["2003-01-02"]);
    assert_eq!(cells(&dates(DateOrder::Ymd)), ["2001-02-03"]);
    for delimiter in [',', ';'] {
        let files = |mark| column(delimiter, &["1.000", "1,250"]).with(|it| it.decimal_mark = mark);
        assert_eq!(cells(&files(Some(DecimalMark::Point)).infer()), ["1.0", "1250.0"]);
        assert_eq!(cells(&files(Some(DecimalMark::Comma)).infer()), ["1000.0", "1.25"]);
    }
    let files = column(',', &["1.5"]).with(|it| it.decimal_mark = Some(DecimalMark::Comma));
    assert_says(&files.load("n,v:FLOAT64").rejects[0], &["1.5", "decimal comma"]);
}

#[test]
fn codes_that_resemble_numbers_and_dates_stay_text() {
    for value in ["192.168.100.200", "555 123 456", "(1)", "1,2,3", "2024.1.2", "1234-5-6", "no"] {
        let loaded = column(',', &[value]).infer();
        assert_eq!((&*loaded.columns(), cells(&loaded)), ("n:INT64,v:STRING", vec![value]));
    }
}

#[test]
fn other_columns_show_the_decimal_mark_but_never_the_order_of_dates() {
    let files = csv("a;b;c;d\n1.234;2,5;01.02.2024;13.02.2024\n");
    let loaded = files.infer();
    loaded.assert_rows(&[["1234", "2.5", "01.02.2024", "2024-02-13"]]);
    loaded.assert_note(&["points between thousands", "\"a\""]);
    assert_eq!(files.try_load(&loaded.schema).unwrap().rows, loaded.rows);
}

#[test]
fn files_with_another_delimiter_have_their_own_marks() {
    let loaded = csv("n;v\n1;1.234\n2;2,5\n").and("b.csv", "n,v\n3,1.234\n").infer();
    assert_eq!(cells(&loaded), ["1234.0", "2.5", "1.234"]);
}

#[test]
fn evidence_counts_wherever_it_lies_and_wherever_a_load_resumes() {
    let (clean, unsure) = ("1;;2\n".repeat(300), "1;01/02/2024;1.234\n".repeat(20));
    let files = csv(format!("n;day;v\n{clean}{unsure}1;13/02/2024;2,5\n{unsure}"));
    let files = files.with(|it| it.chunk_bytes = Some(200));
    let schema = "n:INT64,day:DATE,v:NUMERIC".parse().unwrap();
    let bind = || files.open().unwrap().bind(&schema).unwrap();
    for chunk in
        bind().encode(Position::default()).map(Result::unwrap).filter(|it| it.end.line < 341)
    {
        let rest = Loaded::read(&bind(), chunk.end).unwrap();
        assert_eq!(rest.rejects, []);
        assert_eq!(rest.rows.last().unwrap(), &["1", "2024-02-01", "1234"]);
    }
}

#[test]
fn late_decimal_comma_stops_a_load_that_has_taken_points_for_decimal_ones() {
    let files = csv(format!("n,v\n{}2,\"1.234,5\"\n", "1,1.234\n".repeat(300)));
    assert_says(files.load_error("n,v:FLOAT64"), &["\"v\"", "--decimal-mark comma"]);
    let files = files.with(|it| it.decimal_mark = Some(DecimalMark::Comma));
    assert_eq!(files.load("n,v:NUMERIC").rows[0], ["1", "1234"]);
}

#[test]
fn stray_decimal_comma_is_only_a_bad_record() {
    let files = csv(format!("n,v\n{}2,\"1,5\"\n", "1,1.234\n1,0.5\n".repeat(150)));
    let loaded = files.load("n,v:FLOAT64");
    assert_eq!((&*loaded.rows[0][1], loaded.rejected_lines()), ("1.234", vec![302]));
}

#[test]
fn given_format_is_the_only_one() {
    for format in ["YYYY-DD-MM", "%Y-%d-%m"] {
        let files = column(',', &["2024-01-02"]).with(|it| it.date_format = Some(format.into()));
        assert_eq!(cells(&files.infer()), ["2024-02-01"]);
        let files = column(',', &["2024-01-31"]).with(|it| it.date_format = Some(format.into()));
        assert_says(&files.load("n,v:DATE").rejects[0], &[format, "2024-01-31"]);
    }
    for (format, value) in [
        ("%s", "1706712300"),
        ("DD.MM.YY HH12.MI PM TZH:TZM", "31.01.24 03.45 PM +01:00"),
        ("YYYYMMDD\"h\"HH24MISS.FF3", "20240131h144500.000"),
    ] {
        let files = column(',', &[value]).with(|it| it.timestamp_format = Some(format.into()));
        assert_eq!(cells(&files.load("n,v:TIMESTAMP")), ["2024-01-31T14:45:00Z"], "{format}");
    }
    for format in ["DD.MM", "QQ", "%"] {
        let files = column(',', &["x"]).with(|it| it.date_format = Some(format.into()));
        assert_says(files.infer_error(), &["--date-format", format]);
    }
}

#[test]
fn given_zone_holds_where_a_value_names_none() {
    let values = ["2024-07-01 12:00:00", "2024-07-01 12:00:00Z", "2024-01-01 12:00:00 CST"];
    let zoned =
        |values, zone: &str| column(',', values).with(|it| it.time_zone = Some(zone.into()));
    let stored = ["2024-07-01T17:00:00Z", "2024-07-01T12:00:00Z", "2024-01-01T18:00:00Z"];
    assert_eq!(cells(&zoned(&values, "America/Chicago").load("n,v:TIMESTAMP")), stored);
    assert_eq!(zoned(&values, "Europe/Paris").load("n,v:TIMESTAMP").rejected_lines(), [4]);
    assert_eq!(cells(&zoned(&values[..1], "+05:30").infer()), ["2024-07-01T06:30:00Z"]);
    assert_says(zoned(&values, "Mars").infer_error(), &["--time-zone", "Mars"]);
}

#[test]
fn json_has_none_of_this() {
    for (kind, value) in [("FLOAT64", "1,5"), ("INT64", "NA"), ("DATE", "31/01/2024")] {
        let files = ndjson(format!("{{\"v\":\"{value}\"}}"));
        assert_eq!(files.load(&format!("v:{kind}")).rejected_lines(), [1]);
        assert_eq!(files.infer().columns(), "v:STRING");
    }
}

fn column(delimiter: char, values: &[&str]) -> Files {
    let field = |value: &&str| match value.contains(delimiter) {
        true => format!("1{delimiter}\"{value}\"\n"),
        false => format!("1{delimiter}{value}\n"),
    };
    csv(format!("n{delimiter}v\n{}", values.iter().map(field).collect::<String>()))
}

#[track_caller]
fn cells(loaded: &Loaded) -> Vec<&str> {
    assert_eq!(loaded.rejects, []);
    loaded.rows.iter().map(|row| &*row[1]).collect()
}

#[test]
fn padded_groups_beside_bare_numbers_are_not_read_as_decimals() {
    for delimiter in [",", "\t"] {
        let files = || csv("item,qty\nA,1.000\nB,25.000\nC,950\n".replace(',', delimiter));
        let loaded = files().load("item,qty:INT64");
        assert_eq!(loaded.rejected_lines(), [2, 3]);
        assert_says(&loaded.rejects[0], &["1.000", "--decimal-mark"]);
        let inferred = files().infer();
        assert_eq!(inferred.columns(), "item:STRING,qty:STRING");
        inferred.assert_note(&["qty", "--decimal-mark"]);
        let told = files().with(|it| it.decimal_mark = Some(DecimalMark::Comma)).infer();
        told.assert_rows(&[["A", "1000"], ["B", "25000"], ["C", "950"]]);
    }
    let alone = csv("qty\n1.000\n25.000\n").load("qty:INT64");
    assert_eq!(alone.rejected_lines(), [2, 3]);
    assert_says(&alone.rejects[0], &["1.000", "--decimal-mark"]);
    let beside_points = csv("qty,x\n1.000,0.5\n25.000,1.5\n").load("qty:INT64,x:FLOAT64");
    beside_points.assert_rows(&[["1", "0.5"], ["25", "1.5"]]);
    csv("x\n1.125\n2\n").infer().assert_rows(&[["1.125"], ["2.0"]]);
}

#[test]
fn numbers_that_may_be_versions_are_pointed_out() {
    let rows = |values: &str| format!("v,w\n{}{values}", "1.25,a\n".repeat(50));
    let mixed = rows("1.1,a\n1.10,a\n") + &"1.25,a\n".repeat(50);
    csv(mixed).infer().assert_note(&["1.10", "STRING"]);
    assert_eq!(csv(rows("6.50,a\n")).infer().notes, [""; 0]);
}
