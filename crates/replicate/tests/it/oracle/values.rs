//! Each type has its kind, and a value has the same text from a snapshot and from the log.

use rowonce_replicate::source::{Copy, Kind, Source};
use rowonce_rows::value;

use super::script::INSERT;
use super::server::Server;
use super::{copy, first, follow};

/// A value in the log and in a snapshot, and its cell. A cell that ends in `!` was adjusted.
type Case<'a> = (&'a str, &'a str, &'a str);

async fn agree(declared: &str, kind: Kind, cases: &[Case<'_>]) {
    let server = Server::new();
    let source = server.source();
    let from = first(&source).await;
    server.write(|script| {
        script.create("A", &[&format!("C {declared}")]);
        for (logged, ..) in cases {
            script.run(INSERT, "A", &format!(r#"insert into "S"."A"("C") values ({logged});"#));
        }
        script.store("A", &cases.iter().map(|it| it.1).collect::<Vec<_>>());
    });
    let column = source.tables().await.unwrap().remove(0).columns.remove(0);
    assert_eq!((column.source_type.as_str(), column.kind), (declared, Some(kind)));

    let cells: Vec<_> = cases.iter().map(|it| it.2.trim_end_matches('!')).collect();
    let fed = follow(&source, &from).await.unwrap();
    assert_eq!(fed.changes(), cells.iter().map(|it| format!("A +{it}")).collect::<Vec<_>>());
    assert_eq!(fed.adjusted as usize, cases.iter().filter(|it| it.2.ends_with('!')).count());
    assert_eq!(copy(&source, "A", Copy::default()).await.unwrap().0, cells);
    for cell in cells.iter().filter(|&&it| it != "NULL") {
        let text = cell.as_bytes();
        let error = match kind {
            Kind::Int64 => value::parse_int64(text).err(),
            Kind::Float64 => value::parse_float64(text).err(),
            Kind::Numeric => value::parse_numeric(text).err(),
            Kind::BigNumeric => value::parse_bignumeric(text).err(),
            Kind::DateTime => value::parse_datetime(text).err(),
            Kind::Timestamp => value::parse_timestamp(text).err(),
            _ => None,
        };
        assert_eq!(error, None, "{cell}");
    }
}

#[tokio::test]
async fn numbers_are_exact() {
    let big = "9007199254740993";
    let integers = [("'0'", "0", "0"), ("NULL", "", "NULL"), ("'9007199254740993'", big, big)];
    agree("NUMBER(18,0)", Kind::Int64, &integers).await;
    agree("NUMBER(3,-2)", Kind::Int64, &[("'-1.2E+04'", "-12000", "-12000")]).await;
    agree("NUMBER(18,-2)", Kind::Numeric, &[("'1E+19'", "1E+19", "10000000000000000000")]).await;
    agree("NUMBER(19,0)", Kind::Numeric, &integers).await;
    agree("NUMBER(*,0)", Kind::BigNumeric, &integers).await;
    let fractions = [("'-.50'", "-.5", "-0.5"), ("'10.00'", "10", "10"), ("'.05'", ".05", "0.05")];
    agree("NUMBER(10,2)", Kind::Numeric, &fractions).await;
    agree("NUMBER(38,10)", Kind::BigNumeric, &fractions).await;
    agree("NUMBER(2,40)", Kind::String, &[("'1E-40'", "1E-40", &format!("0.{:0>40}", 1))]).await;
    let huge = format!("{:0<126}", 15);
    agree("NUMBER", Kind::String, &[("'1.5000E+125'", "1.5E+125", &huge), fractions[0]]).await;
    agree("FLOAT(126)", Kind::Float64, &[("'12.5'", "12.5", "12.5")]).await;
    agree("BINARY_FLOAT", Kind::Float64, &[("'1.0E-001'", "1.00000001E-001", "1e-1")]).await;
    let doubles = [
        ("'1.0E-001'", "1.0000000000000001E-001", "1e-1"),
        ("'-Inf'", "-Inf", "-inf"),
        ("'Nan'", "Nan", "NaN"),
    ];
    agree("BINARY_DOUBLE", Kind::Float64, &doubles).await;
}

#[tokio::test]
async fn o8_text_is_kept_and_the_empty_string_is_null() {
    agree("VARCHAR2(9)", Kind::String, &[("' a''b '", " a'b ", " a'b "), ("''", "", "NULL")]).await;
    agree("CHAR(3)", Kind::String, &[("'a  '", "a  ", "a  ")]).await;
    agree("NVARCHAR2(9)", Kind::String, &[(r"UNISTR('\00E9')||UNISTR('x')", "éx", "éx")]).await;
    agree("RAW(4)", Kind::String, &[("HEXTORAW('00ff')", "00FF", "00FF")]).await;
    agree("ROWID", Kind::String, &[("'AAAR5s'", "AAAR5s", "AAAR5s")]).await;
    agree("CLOB", Kind::String, &[("EMPTY_CLOB()", "not streamed", "NULL")]).await;
    agree("BLOB", Kind::Bytes, &[("HEXTORAW('00')", "not streamed", "NULL")]).await;
    let months = [("TO_YMINTERVAL('-01-02')", "-000000001-02", "-1-02")];
    agree("INTERVAL YEAR(2) TO MONTH", Kind::String, &months).await;
    let seconds = [("TO_DSINTERVAL('+03 04:05:10.500000')", "+3 04:05:10.5", "+3 04:05:10.5")];
    agree("INTERVAL DAY(2) TO SECOND(6)", Kind::String, &seconds).await;
}

#[tokio::test]
async fn times_are_in_utc_and_what_bigquery_cannot_hold_is_counted() {
    for (stored, cell) in [
        (" 2024-02-29 23:59:58", "2024-02-29T23:59:58"),
        ("-0044-03-15 12:00:00", "0001-01-01T00:00:00!"),
        (" 1500-02-29 00:00:00", "NULL!"),
    ] {
        let logged = format!("TO_DATE('{stored}', 'SYYYY-MM-DD HH24:MI:SS')");
        agree("DATE", Kind::DateTime, &[(&logged, stored, cell)]).await;
    }
    let whole = " 2024-05-01 12:00:00.000000000";
    let plain = [("TO_TIMESTAMP(' 2024-05-01 12:00:00.')", whole, "2024-05-01T12:00:00")];
    agree("TIMESTAMP(0)", Kind::Timestamp, &plain).await;
    agree("TIMESTAMP(6) WITH LOCAL TIME ZONE", Kind::Timestamp, &plain).await;
    for (stored, cell) in [
        (" 2024-05-01 01:00:00.250000000 +05:30", "2024-04-30T19:30:00.25"),
        (" 2024-05-01 01:00:00.123456789 -00:30", "2024-05-01T01:30:00.123456!"),
        (" 9999-12-31 23:00:00.000000000 -08:00", "9999-12-31T23:59:59.999!"),
        (" 0001-01-01 00:00:00.000000000 +01:00", "0001-01-01T00:00:00!"),
    ] {
        let logged = format!("TO_TIMESTAMP_TZ('{stored}')");
        agree("TIMESTAMP(9) WITH TIME ZONE", Kind::Timestamp, &[(&logged, stored, cell)]).await;
    }
}

#[tokio::test]
async fn a_value_in_an_unknown_form_is_never_guessed() {
    for (declared, logged) in [
        ("NUMBER", "'1,5'"),
        ("NUMBER", "'~'"),
        ("NUMBER", "'1E999999999'"),
        ("NUMBER", "HEXTORAW('c102')"),
        ("VARCHAR2(9)", "Unsupported Type"),
        ("RAW(4)", "HEXTORAW('0g')"),
        ("DATE", "TO_DATE('2024-01-02 00:00:00', 'YYYY-DD-MM HH24:MI:SS')"),
        ("DATE", "TO_DATE('24-01-02 00:00:00')"),
        ("DATE", "TO_DATE('2023-02-29 00:00:00')"),
        ("TIMESTAMP(6) WITH TIME ZONE", "TO_TIMESTAMP_TZ('2024-01-02 00:00:00.')"),
        ("TIMESTAMP(6) WITH TIME ZONE", "TO_TIMESTAMP_TZ('2024-01-02 00:00:00. CET')"),
    ] {
        let server = Server::new();
        let source = server.source();
        let from = first(&source).await;
        server.write(|script| {
            script.create("A", &["N NUMBER", &format!("C {declared}")]);
            script.run(
                INSERT,
                "A",
                &format!(r#"insert into "S"."A"("N","C") values ('7',{logged})"#),
            );
            script.add(1, "a");
        });
        let fed = follow(&source, &from).await.unwrap();
        let [unreadable, "T +1,a"] = fed.changes()[..] else { panic!("{logged}: {fed:?}") };
        assert!(unreadable.contains(&format!("its value of C is no {declared};")), "{unreadable}");
    }
}
