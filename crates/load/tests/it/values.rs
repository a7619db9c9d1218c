//! Values arrive as they were written.

use crate::support::{NULL, assert_says, csv, ndjson};

#[test]
fn zero_false_and_the_empty_string_are_not_null() {
    let json = ndjson("{\"i\":0,\"n\":0,\"b\":false,\"s\":\"\"}\n{\"s\":null}\n");
    for files in [csv("i,n,b,s\n0,0,false,\"\"\n,,,\n"), json] {
        let loaded =
            files.with(|it| it.keep_empty_rows = true).load("i:INT64,n:NUMERIC,b:BOOL,s:STRING");
        loaded.assert_rows(&[["0", "0", "false", ""], [NULL; 4]]);
    }
}

#[test]
fn marker_is_null_only_without_quotes_and_makes_empty_text_a_value() {
    let files = csv("n,s\nNA,NA\n,\"NA\"\n1,\n").with(|it| it.null_markers = vec!["NA".into()]);
    files.load("n:INT64,s").assert_rows(&[[NULL, NULL], [NULL, "NA"], ["1", ""]]);
}

#[test]
fn spaces_are_kept_in_text_only() {
    csv("n,s\n 1 , a \n").infer().assert_rows(&[["1", " a "]]);
}

#[test]
fn decimals_are_stored_digit_for_digit() {
    let number = "12345678901234567890.123456789";
    let json = ndjson(format!("{{\"a\":{number},\"b\":4.1}}"));
    for files in [csv(format!("a,b\n{number},4.1\n")), json] {
        files.load("a:NUMERIC,b:BIGNUMERIC").assert_rows(&[[number, "4.1"]]);
        files.infer().assert_rows(&[[number, "4.1"]]);
    }
}

#[test]
fn value_is_rejected_rather_than_rounded_or_guessed() {
    for (kind, value) in [
        ("NUMERIC", "0.1234567891"),
        ("NUMERIC", "1,500"),
        ("INT64", "1,5"),
        ("FLOAT64", "1,23.5"),
        ("INT64", "9223372036854775808"),
        ("DATE", "01/02/2024"),
        ("TIMESTAMP", "1709208000"),
        ("TIMESTAMP", "2024-02-29T12:00:00.1234567Z"),
        ("DATETIME", "2024-02-29T12:00:00+01:00"),
    ] {
        let loaded = csv(format!("n,v\n1,\"{value}\"\n")).load(&format!("n,v:{kind}"));
        assert_eq!(loaded.rows.len(), 0, "{value}");
        assert_says(&loaded.rejects[0], &["column \"v\"", value]);
    }
}

#[test]
fn thousand_with_a_point_is_not_read_as_one() {
    let loaded = csv("a;b\n1.000;x\n2.0;y\n").load("a:INT64,b");
    assert_eq!(loaded.rows, [["2", "y"]]);
    assert_says(&loaded.rejects[0], &["line 2", "1.000", "thousands"]);
}

#[test]
fn true_duplicates_are_kept() {
    csv("id,name\n1,Ada\n1,Ada\n").infer().assert_rows(&[["1", "Ada"]; 2]);
    ndjson("{\"id\":1}\n{\"id\":1}\n").infer().assert_rows(&[["1"]; 2]);
}

#[test]
fn printed_rows_load_back_unchanged() {
    let columns = [
        ("BOOL", ["true", "false"]),
        ("INT64", ["-9223372036854775808", "0"]),
        ("FLOAT64", ["NaN", "-0.0"]),
        ("FLOAT64", ["-inf", "5e-324"]),
        ("NUMERIC", ["99999999999999999999999999999.999999999", "-1e-9"]),
        ("BIGNUMERIC", ["1e-38", "-5e38"]),
        ("STRING", ["\"\u{1}\r\n\\😀", ""]),
        ("BYTES", ["AP8=", ""]),
        ("DATE", ["0001-01-01", "9999-12-31"]),
        ("TIME", ["00:00:00", "23:59:59.999999"]),
        ("DATETIME", ["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"]),
        ("TIMESTAMP", ["2024-02-29 12:00:00.25 Asia/Tokyo", "1969-12-31T23:59:59.5Z"]),
        ("JSON", ["{\n\"a\": [1.10, null]}", "\"text\""]),
        ("GEOGRAPHY", ["POINT(2.35 48.86)", r#"{"type":"Point","coordinates":[1,2]}"#]),
        ("INTERVAL", ["P1Y2M3DT4H5M6.5S", "0-0 0 -0:0:0.5"]),
        ("RANGE<DATE>", ["[2024-01-01, UNBOUNDED)", "[UNBOUNDED, UNBOUNDED)"]),
        ("INT64:REPEATED", ["[1,9007199254740993]", "[]"]),
    ];
    let schema = columns.iter().enumerate().map(|(at, (kind, _))| format!("c{at}:{kind}"));
    let schema = schema.collect::<Vec<_>>().join(",");
    let row = |at: usize| columns.map(|(_, it)| format!("\"{}\"", it[at].replace('"', "\"\"")));
    let content = [row(0).join(","), row(1).join(","), ",".repeat(columns.len() - 1)].join("\n");
    let first =
        csv(content).with(|it| (it.header, it.keep_empty_rows) = (Some(false), true)).load(&schema);
    assert_eq!((first.rows.len(), &first.rejects), (3, &vec![]));

    let second = ndjson(&first.ndjson).load(&schema);
    assert_eq!(second.rejects, []);
    assert_eq!(second.ndjson, first.ndjson);
}
