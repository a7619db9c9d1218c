//! Row restrictions.

use rowonce_transport::Result;
use rowonce_wire::{Code, TableName};
use serde_json::json;

use crate::sessions::{Ask, read_session};
use crate::support::Fixture;

const COLUMNS: &str = r#"[
    {"name":"id","type":"INT64"}, {"name":"i","type":"INT64"}, {"name":"f","type":"FLOAT64"},
    {"name":"n","type":"NUMERIC","precision":"4","scale":"2"},
    {"name":"s","type":"STRING","maxLength":"5"}, {"name":"b","type":"BOOL"},
    {"name":"d","type":"DATE"}, {"name":"ts","type":"TIMESTAMP"}, {"name":"y","type":"BYTES"},
    {"name":"j","type":"JSON"}, {"name":"list","type":"INT64","mode":"REPEATED"},
    {"name":"r","type":"RECORD","fields":[{"name":"x","type":"INT64","mode":"REQUIRED"}]}
]"#;

async fn filled() -> (Fixture, TableName) {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", COLUMNS).await;
    let rows = [
        json!({"id": 1, "i": 1, "f": "-0.0", "n": "1.5", "s": "a%c", "b": true, "d": "2024-02-29",
               "ts": "2024-02-29T12:00:00Z", "y": "YQ==", "r": {"x": 0}, "j": 1}),
        json!({"id": 2, "i": -2, "f": "NaN", "n": "-2", "s": "abc", "b": false, "d": "2024-03-01",
               "r": {"x": 5}}),
        json!({"id": 3}),
    ];
    fixture.append(&table, &rows).await;
    (fixture, table)
}

async fn matching(fixture: &Fixture, table: &TableName, restriction: &str) -> Result<Vec<i64>> {
    let ask = Ask { fields: &["id"], restriction, ..Ask::default() };
    let session = ask.open(&fixture.warehouse, table).await?;
    let rows = read_session(&fixture.warehouse, &session, &"id:INT64".parse().unwrap()).await;
    Ok(rows.unwrap().iter().map(|row| row["id"].as_i64().unwrap()).collect())
}

#[tokio::test]
async fn a_row_is_read_only_where_the_predicate_is_true() {
    let (fixture, table) = filled().await;
    let cases: &[(&str, &[i64])] = &[
        ("i = 1", &[1]),
        ("i <> 1", &[2]),
        ("NOT (i = 1)", &[2]),
        ("-2 >= `I`", &[2]),
        ("i < 1.5", &[1, 2]),
        ("i < 1e300", &[1, 2]),
        ("i = n", &[2]),
        ("i = NULL OR NOT i = NULL", &[]),
        ("i BETWEEN -2 AND 0", &[2]),
        ("i NOT BETWEEN 0 AND NULL", &[2]),
        ("i IN (1, 7)", &[1]),
        ("i NOT IN (1, 7)", &[2]),
        ("i IN (1, NULL)", &[1]),
        ("i NOT IN (1, NULL)", &[]),
        ("i IN (id, -2.0)", &[1, 2]),
        ("i IN UNNEST([1, 2])", &[1]),
        ("i NOT IN UNNEST([])", &[1, 2, 3]),
        ("f = 0", &[1]),
        ("f != 0", &[2]),
        ("f >= 0 OR f < 0", &[1]),
        ("f IN (0, CAST('NaN' AS FLOAT64))", &[1]),
        ("n > 1.499 AND n < 1000", &[1]),
        ("n > 1.4999999999999", &[1]),
        ("n = NUMERIC '-2'", &[2]),
        ("s < 'longer than five'", &[1, 2]),
        ("s LIKE 'a_c'", &[1, 2]),
        (r"s LIKE r'a\%c'", &[1]),
        ("s NOT LIKE \"%b%\"", &[1]),
        ("y = b'a'", &[1]),
        ("b", &[1]),
        ("NOT b", &[2]),
        ("b IS NOT TRUE", &[2, 3]),
        ("b IS FALSE", &[2]),
        ("(i > 0) IS NULL", &[3]),
        ("b OR id = 3", &[1, 3]),
        ("NOT (b AND id = 1)", &[2, 3]),
        ("d = DATE '2024-02-29'", &[1]),
        ("d > '2024-02-29'", &[2]),
        ("d < DATETIME '2024-02-29 00:00:01'", &[1]),
        ("d = CAST('2024-03-01' AS DATE)", &[2]),
        ("ts = TIMESTAMP '2024-02-29 13:00:00+01'", &[1]),
        ("r.x = 0", &[1]),
        ("`r`.`x` IS NULL", &[3]),
        ("`r.x` > 0", &[2]),
        ("r IS NOT NULL", &[1, 2]),
        ("j IS NULL", &[2, 3]),
        ("list IS NULL", &[]),
        ("1 = 1 AND 'a' < 'b' AND TRUE AND NULL IS NULL", &[1, 2, 3]),
        ("NULL", &[]),
    ];
    for _form in ["appended", "compacted"] {
        for &(restriction, expected) in cases {
            let found = matching(&fixture, &table, restriction).await;
            assert_eq!(found, Ok(expected.to_vec()), "{restriction}");
        }
        fixture.warehouse.upkeep().await.unwrap();
    }
}

#[tokio::test]
async fn what_is_not_understood_is_refused_by_name() {
    let (fixture, table) = filled().await;
    for (restriction, named) in [
        ("nope = 1", "nope"),
        ("_CHANGE_TYPE IS NULL", "_CHANGE_TYPE"),
        ("LOWER(s) = 'a'", "LOWER"),
        ("i + 1 = 2", "operator +"),
        ("i IN (SELECT 1)", "subquery"),
        ("CAST(i AS STRING) = '1'", "CAST"),
        ("i = 'one'", "STRING"),
        ("i = s", "cannot be compared"),
        ("j = JSON '1'", "JSON"),
        ("list = 1", "REPEATED"),
        ("i LIKE '1'", "LIKE"),
        ("i", "BOOL"),
        ("d = '2024-02-30'", "2024-02-30"),
        ("i = 1; DROP TABLE t", ";"),
        ("i =", "not valid"),
        ("s = 'open", "not valid"),
    ] {
        let status = matching(&fixture, &table, restriction).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument, "{restriction}");
        assert!(status.message.contains(named), "{restriction}: {status}");
    }
}

#[tokio::test]
async fn deep_or_endless_nesting_is_refused() {
    let (fixture, table) = filled().await;
    let openers =
        ["(", "NOT ", "NOT (", "-", "CAST(", "f(", "CASE ", "[", "INTERVAL ", "i IN (", "(SELECT "];
    let tails = [" IS NULL", " + 1", " = b", ".x", "[0]", " IS TRUE", " OR b AND"];
    for count in [39, 600, 100_000, 2_000_000] {
        let nested = openers.map(|opener| opener.repeat(count) + "?,");
        let chained = tails.map(|tail| format!("i{}", tail.repeat(count.max(101))));
        for restriction in nested.iter().chain(&chained) {
            let status = matching(&fixture, &table, restriction).await.unwrap_err();
            assert_eq!(status.code(), Code::InvalidArgument, "{restriction:.40}");
            assert!(status.message.len() < 600);
        }
    }
}

#[tokio::test]
async fn a_long_restriction_works_and_keeps_the_names_short() {
    let (fixture, table) = filled().await;
    let numbers = |count| (2..count).map(|number: i32| number.to_string());
    let list = format!("id IN ({})", numbers(20_000).collect::<Vec<_>>().join(","));
    let chain = format!("id = {}", numbers(400).collect::<Vec<_>>().join(" OR id = "));
    for restriction in [&list, &chain] {
        assert_eq!(matching(&fixture, &table, restriction).await.unwrap(), [2, 3]);
        let session = Ask { restriction, ..Ask::default() }.open(&fixture.warehouse, &table).await;
        assert!(session.unwrap().streams[0].name.len() < 200);
    }
}
