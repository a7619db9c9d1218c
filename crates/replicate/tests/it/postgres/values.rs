//! Each type arrives exactly, and the same by backfill and by log.

use rowonce_replicate::Mode;
use rowonce_replicate::source::{Kind, Source, Start};
use serde_json::{Value, json};

use super::{Database, batches, table};

/// Defaults that would change the text of values, were they not overridden.
const SETUP: &str = "
    ALTER DATABASE @ SET timezone = 'Asia/Kolkata'; ALTER DATABASE @ SET datestyle = 'German';
    ALTER DATABASE @ SET intervalstyle = 'sql_standard'; ALTER DATABASE @ SET bytea_output = 'escape';
    ALTER DATABASE @ SET extra_float_digits = -5;
    CREATE TYPE mood AS ENUM ('lo', 'hi'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(6, 2); CREATE DOMAIN cheap AS price; CREATE DOMAIN ints AS int[];";

/// Each case is a type, a value in SQL, and what the destination prints.
async fn check(cases: &[(&str, &str, Value)]) {
    let columns = cases.iter().enumerate().map(|(at, case)| format!("c{at} {}", case.0));
    let columns = columns.collect::<Vec<_>>().join(", ");
    let values = cases.iter().map(|case| case.1).collect::<Vec<_>>().join(", ");
    let database = Database::new(&format!(
        "{SETUP} CREATE TABLE t (id int PRIMARY KEY, {columns});
         INSERT INTO t VALUES (1, {values}); INSERT INTO t VALUES (3);"
    ));
    let rig = database.synced(Mode::Merge).await;
    database
        .converge(&rig, &format!("INSERT INTO t VALUES (2, {values}); INSERT INTO t VALUES (4)"))
        .await;
    let rows = rig.rows("public_t").await;
    assert_eq!(rows.len(), 4);
    for row in rows {
        for (at, (of, sql, expected)) in cases.iter().enumerate() {
            let expected = if row["id"].as_i64() < Some(3) { expected } else { &Value::Null };
            assert_eq!(&row[format!("c{at}")], expected, "{sql}::{of} in row {}", row["id"]);
        }
    }
}

#[tokio::test]
async fn scalars_are_exact() {
    check(&[
        ("bool", "false", json!(false)),
        ("int", "0", json!(0)),
        ("text", "''", json!("")),
        ("text", r"E'\\N'", json!("\\N")),
        ("text", r"E'a\tb\nc\\d\r\b\f\x0bé😀'", json!("a\tb\nc\\d\r\u{8}\u{c}\u{b}é😀")),
        ("char(3)", "'a'", json!("a  ")),
        ("int8", "-9223372036854775808", json!("-9223372036854775808")),
        ("oid", "4294967295", json!(4_294_967_295u32)),
        ("float8", "0.1::float8 + 0.2", json!(0.1 + 0.2)),
        ("real", "'-Infinity'", json!("-Infinity")),
        ("float8", "'NaN'", json!("NaN")),
        ("numeric(38, 9)", "-1.000000001", json!("-1.000000001")),
        ("numeric(40, 20)", "1e-20", json!("0.00000000000000000001")),
        ("numeric(90, 0)", "1e80", json!(format!("1{}", "0".repeat(80)))),
        ("numeric", "1.50", json!("1.50")),
        ("numeric", "'NaN'", json!("NaN")),
        ("cheap", "12.5", json!("12.5")),
        ("money", "-1234.56", json!(-1234.56)),
        ("bytea", r"'\x00ff5c'", json!("AP9c")),
        ("bytea", "''", json!("")),
        ("varbit", "B'010'", json!("MDEw")),
        ("date", "'0001-01-01'", json!("0001-01-01")),
        ("time", "'03:04:05.678901'", json!("03:04:05.678901")),
        ("timestamp", "'2024-01-02 03:04:05.678901'", json!("2024-01-02T03:04:05.678901Z")),
        ("timestamptz", "'1900-01-02 03:04:05+02'", json!("1900-01-02T01:04:05Z")),
        ("interval", "'-14 months 3 days -00:00:00.5'", json!("-1-2 3 -0:0:0.5")),
        ("interval", "'0'", json!("0-0 0 0:0:0")),
        ("jsonb", r#"'{"a": 9007199254740993}'"#, json!({"a": 9_007_199_254_740_993u64})),
        ("json", r#"E'[\n"\\u00e9"]'"#, json!(["é"])),
        ("mood", "'hi'", json!("hi")),
        ("pair", "(1, 'a b')", json!("(1,\"a b\")")),
        ("inet", "'10.0.0.0/8'", json!("10.0.0.0/8")),
        ("point", "'(1,2)'", json!("(1,2)")),
        ("tstzrange", "'[2024-01-01 0:0Z,)'", json!("[\"2024-01-01 00:00:00+00\",)")),
    ])
    .await;
}

#[tokio::test]
async fn what_bigquery_cannot_hold_is_clamped_or_null() {
    check(&[
        ("date", "'infinity'", json!("9999-12-31")),
        ("date", "'-infinity'", json!("0001-01-01")),
        ("date", "'0044-03-15 BC'", json!("0001-01-01")),
        ("date", "'10000-01-01'", json!("9999-12-31")),
        ("timestamp", "'-infinity'", json!("0001-01-01T00:00:00Z")),
        ("timestamptz", "'0044-03-15 BC'", json!("0001-01-01T00:00:00Z")),
        ("time", "'24:00:00'", json!("23:59:59.999999")),
        ("timetz", "'01:00:00+05:30'", json!("19:30:00")),
        ("timetz", "'23:00:00.000001-02'", json!("01:00:00.000001")),
        ("numeric(5, 2)", "'NaN'", Value::Null),
        ("interval", "'20000 years'", Value::Null),
        ("json", r#"'"\ud800"'"#, json!(r#""\ud800""#)),
    ])
    .await;
}

#[tokio::test]
async fn arrays_become_json_with_their_nulls() {
    check(&[
        ("text[]", r#"'{a,NULL,"null","NULL",""}'"#, json!(["a", null, "null", "NULL", ""])),
        ("text[]", r#"ARRAY['a"\,{}', E'\n']"#, json!(["a\"\\,{}", "\n"])),
        ("int[]", "'[0:1]={1,2}'", json!([1, 2])),
        ("int[]", "'{{1,2},{3,NULL}}'", json!([[1, 2], [3, null]])),
        ("ints", "'{}'", json!([])),
        ("bool[]", "'{t,f}'", json!([true, false])),
        ("float8[]", "'{1.5,NaN,1e300}'", json!([1.5, "NaN", 1e300])),
        ("price[]", "'{1.5}'", json!([1.5])),
        ("bytea[]", r"ARRAY['\x00ff'::bytea]", json!(["AP8="])),
        ("jsonb[]", r#"ARRAY['{"a": "b"}'::jsonb, '1']"#, json!([{"a": "b"}, 1])),
        ("mood[]", "'{lo,hi}'", json!(["lo", "hi"])),
        ("timestamp[]", "'{2024-01-02,infinity}'", json!(["2024-01-02T00:00:00Z", "infinity"])),
        ("box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", json!(["(1,1),(0,0)", "(2,2),(0,0)"])),
    ])
    .await;
}

#[tokio::test]
async fn adjusted_values_are_counted() {
    let database = Database::new("CREATE TABLE t (a timestamptz, b numeric(5, 2), c date)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t VALUES ('infinity', 'NaN', '2024-01-01')");
    let batches = batches(&source, &from).await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.rows.adjusted).sum::<u64>(), 2);
    let rows: Vec<_> =
        batches.iter().flat_map(|batch| batch.rows.iter()).map(super::text).collect();
    assert_eq!(rows, ["9999-12-31T23:59:59.999Z,~,2024-01-01"]);
}

#[tokio::test]
async fn a_decimal_gets_the_narrowest_type_that_holds_it() {
    let columns = "a numeric(38, 9), b numeric(30, 0), c numeric(77, 38), d numeric, e cheap";
    let database = Database::new(&format!("{SETUP} CREATE TABLE t ({columns})"));
    let table = table(&database.source(Mode::Merge), "t").await;
    let kinds: Vec<_> = table.columns.iter().filter_map(|column| column.kind).collect();
    assert_eq!(kinds, [Kind::Numeric, Kind::BigNumeric, Kind::String, Kind::String, Kind::Numeric]);
    assert_eq!(table.columns[0].source_type, "numeric(38,9)");
}
