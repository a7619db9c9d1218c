//! What becomes of each NSON value in each column.

use rowonce_wire::nosql::{ErrorCode, Put};
use rowonce_wire::nson::Value::{self, Array, Binary, JsonNull, Long, Map, Null};
use serde_json::json;

use crate::nosql_support::{Nosql, Result, assert_refused, id, map, put};
use crate::support::{Fixture, table_name};

const ILLEGAL: ErrorCode = ErrorCode::ILLEGAL_ARGUMENT;

fn number(text: &str) -> Value {
    Value::Number(text.into())
}

fn time(text: &str) -> Value {
    Value::Timestamp(text.into())
}

fn object(name: &str, value: impl Into<Value>) -> Value {
    Map(map([(name, value.into())]))
}

/// Puts the value into a column of this type, and gets it.
async fn through(nosql: &Nosql, kind: &str, value: Value) -> Result<Value> {
    nosql.ddl("DROP TABLE IF EXISTS t").await.unwrap();
    nosql.ddl(&format!("CREATE TABLE t(id INTEGER PRIMARY KEY, v {kind})")).await.unwrap();
    nosql.put("t", put(map([("id", 1.into()), ("v", value)]))).await?;
    Ok(nosql.row("t", 1).await.value.remove(1).1)
}

#[tokio::test]
async fn a_value_comes_back_as_it_was_put() {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    let (bytes, instant) = (Binary(vec![0, 255].into()), time("2024-02-29T01:02:03.123456Z"));
    let long = "0.1234567890123456789012345678901";
    let mixed = vec![JsonNull, 1.into(), 1.0.into(), Long(1 << 60), number(long), "é\"\n".into()];
    for (kind, value) in [
        ("BOOLEAN", true.into()),
        ("INTEGER", i32::MIN.into()),
        ("LONG", Long(1)),
        ("LONG", Null),
        ("DOUBLE", 0.1.into()),
        ("JSON", 1e300.into()),
        ("JSON", 1e-5.into()),
        ("JSON", number("1.10")),
        ("DOUBLE", f64::MIN_POSITIVE.into()),
        ("FLOAT", f64::NEG_INFINITY.into()),
        ("NUMBER", number(long)),
        ("STRING", "".into()),
        ("BINARY(2)", bytes.clone()),
        ("TIMESTAMP(9)", instant.clone()),
        ("ENUM(a, b)", "b".into()),
        ("JSON", JsonNull),
        ("JSON", Null),
        ("JSON", "null".into()),
        ("JSON", object("a", Array(mixed.clone()))),
        ("ARRAY(JSON)", Array(mixed)),
        ("ARRAY(INTEGER)", Array(vec![1.into(), 2.into()])),
        ("ARRAY(ARRAY(LONG))", Array(vec![Array(vec![Long(1)]), Array(vec![])])),
        ("ARRAY(MAP(BINARY))", Array(vec![object("k", bytes)])),
        ("MAP(RECORD(t TIMESTAMP(6)))", object("k", object("t", instant))),
        ("MAP(NUMBER)", object("k", number("1.5"))),
        ("ARRAY(RECORD(n INTEGER))", Array(vec![object("n", 1), object("n", Null)])),
        ("RECORD(j JSON)", object("j", JsonNull)),
    ] {
        assert_eq!(through(&nosql, kind, value.clone()).await, Ok(value), "{kind}");
    }
}

#[tokio::test]
async fn a_value_changes_its_type_only_where_nothing_is_lost() {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    for (kind, value, expected) in [
        ("LONG", 1e18.into(), Long(10i64.pow(18))),
        ("INTEGER", number("1E+3"), 1000.into()),
        ("DOUBLE", Long(1 << 60), 2f64.powi(60).into()),
        ("DOUBLE", number("0.10"), 0.1.into()),
        ("NUMBER", 0.1.into(), number("0.1")),
        ("TIMESTAMP(0)", 1000.into(), time("1970-01-01T00:00:01Z")),
        ("TIMESTAMP(0)", "2024-01-01T00:00:00.000000000".into(), time("2024-01-01T00:00:00Z")),
        ("RECORD(n LONG DEFAULT 7)", Map(Vec::new()), object("n", Long(7))),
    ] {
        assert_eq!(through(&nosql, kind, value).await, Ok(expected), "{kind}");
    }
    for (kind, value, part) in [
        ("INTEGER", Long(1 << 31), "v is INTEGER, which cannot hold 2147483648"),
        ("LONG", 1.5.into(), "cannot hold 1.5"),
        ("LONG", "1".into(), "type STRING"),
        ("DOUBLE", Long((1 << 60) + 1), "exactly"),
        ("DOUBLE", number("1E-999"), "exactly"),
        ("NUMBER", number("1E+50"), "1E+50"),
        ("NUMBER", number("1E-39"), "1E-39"),
        ("JSON", number("1,2"), "type NUMBER"),
        ("JSON", object("a", f64::NAN), "v.a is NaN"),
        ("STRING", 1.into(), "type INTEGER"),
        ("STRING NOT NULL", Null, "needs a value"),
        ("BINARY(2)", Binary(vec![1].into()), "1 bytes"),
        ("TIMESTAMP(3)", time("2024-01-01T00:00:00.0001Z"), "keeps 3 digits"),
        ("TIMESTAMP(9)", time("2024-01-01T00:00:00.0000001Z"), "keeps 6 digits"),
        ("ENUM(a)", "b".into(), "ENUM(a)"),
        ("ARRAY(LONG)", Array(vec![1.into(), Null]), "v[1] is NULL"),
        ("MAP(LONG)", object("k", "x"), "v.k is LONG"),
    ] {
        assert_refused(through(&nosql, kind, value).await, ILLEGAL, part);
    }
    let large = through(&nosql, "STRING", "x".repeat(10 << 20).into()).await;
    assert_refused(large, ErrorCode::ROW_SIZE_LIMIT, "10 MiB");
}

#[tokio::test]
async fn missing_fields_take_defaults_unless_the_match_must_be_exact() {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    let ddl = r#"CREATE TABLE t(id INTEGER PRIMARY KEY, s STRING DEFAULT "a'\"\\\n", n NUMBER
        DEFAULT 1e-30, t TIMESTAMP(0) DEFAULT '2024-01-01T00:00:00', b BOOLEAN DEFAULT TRUE, x LONG)"#;
    nosql.ddl(ddl).await.unwrap();
    let loose = map([("ID", 1.into()), ("b", Null), ("other", 1.into())]);
    nosql.put("t", put(loose.clone())).await.unwrap();
    let n = format!("0.{}1", "0".repeat(29));
    let row = json!({"id": 1, "s": "a'\"\\\n", "n": n, "t": "2024-01-01T00:00:00Z", "b": null, "x": null});
    assert_eq!(fixture.read(&table_name("t")).await, [row]);

    let exact = |row| Put { exact_match: true, ..put(row) };
    assert_refused(nosql.put("t", exact(loose)).await, ILLEGAL, "other is unknown");
    assert_refused(nosql.put("t", exact(id(1))).await, ILLEGAL, "s is missing");
    assert!(nosql.put("t", exact(nosql.row("t", 1).await.value)).await.unwrap().success);
    let twice = map([("id", 1.into()), ("Id", 2.into())]);
    assert_refused(nosql.put("t", put(twice)).await, ILLEGAL, "twice");
    assert_refused(nosql.put("t", put(Vec::new())).await, ILLEGAL, "id needs a value");
    assert_refused(nosql.get("t", Vec::new()).await, ILLEGAL, "exactly these fields: id");
}

#[tokio::test]
async fn a_row_of_bigquerys_own_types_can_be_got_and_put_back() {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    let schema = json!([
        {"name": "id", "type": "INT64"},
        {"name": "n", "type": "NUMERIC", "precision": "4", "scale": "2"},
        {"name": "d", "type": "DATE"},
        {"name": "t", "type": "TIME"},
        {"name": "dt", "type": "DATETIME"},
        {"name": "g", "type": "GEOGRAPHY"},
        {"name": "i", "type": "INTERVAL"},
        {"name": "r", "type": "RANGE", "rangeElementType": {"type": "DATE"}},
        {"name": "js", "type": "JSON", "mode": "REPEATED"},
    ]);
    let table = fixture.create_keyed_table("t", &schema.to_string(), &["id"]).await;
    let row = json!({
        "id": 1, "n": "1.25", "d": "2024-02-29", "t": "01:02:03.5", "dt": "2024-02-29T01:02:03",
        "g": "POINT(1 2)", "i": "1-2 3 4:5:6", "r": {"start": "2024-01-01"}, "js": [[1], {"a": 2}],
    });
    fixture.append(&table, &[row]).await;
    let (before, mut got) = (fixture.read(&table).await, nosql.row("t", 1).await.value);
    assert_eq!(got[..3], map([("id", Long(1)), ("n", number("1.25")), ("d", "2024-02-29".into())]));
    nosql.put("t", put(got.clone())).await.unwrap();
    assert_eq!(fixture.read(&table).await, before);

    got[1].1 = number("1.255");
    assert_refused(nosql.put("t", put(got)).await, ILLEGAL, "1.255 exactly");
    let fine = map([("id", 1.into()), ("t", "01:02:03.1234567".into())]);
    assert_refused(nosql.put("t", put(fine)).await, ILLEGAL, "01:02:03.1234567");
}
