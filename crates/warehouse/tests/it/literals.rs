//! SQL constants, seen as the defaults of columns.

use rowonce_rows::Schema;
use rowonce_transport::{Result, Table, TableApi};
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use crate::support::{Fixture, id_request, table_name};

/// A table with `id`, and a column `v` of this type and default.
async fn create(fixture: &Fixture, id: usize, kind: &Value, default: &str) -> Result<TableName> {
    let mut column = if kind.is_string() { json!({ "type": kind }) } else { kind.clone() };
    (column["name"], column["defaultValueExpression"]) = (json!("v"), json!(default));
    let schema = json!([{"name": "id", "type": "INT64"}, column]).to_string();
    let table = Table::new(table_name(&format!("t{id}")), schema.parse::<Schema>().unwrap());
    fixture.warehouse.create_table(&table).await.map(|table| table.name)
}

fn record() -> Value {
    json!({"type": "STRUCT", "fields": [
        {"name": "a", "type": "INT64"},
        {"name": "b", "type": "STRING", "mode": "REPEATED"},
    ]})
}

#[tokio::test]
async fn every_type_has_constants() {
    let array = json!({"type": "INT64", "mode": "REPEATED"});
    let range = json!({"type": "RANGE", "rangeElementType": {"type": "DATE"}});
    let cases = [
        (json!("BOOL"), "TRUE", json!(true)),
        (json!("INT64"), "-9223372036854775808", json!("-9223372036854775808")),
        (json!("INT64"), "-(-0x1F)", json!(31)),
        (json!("INT64"), "CAST('12' AS INT64)", json!(12)),
        (json!("INT64"), "CAST(NULL AS INT64)", json!(null)),
        (json!("FLOAT64"), ".5e1", json!(5.0)),
        (json!("FLOAT64"), "CAST('-inf' AS FLOAT64)", json!("-Infinity")),
        (json!("NUMERIC"), "4.1", json!("4.1")),
        (json!("NUMERIC"), "-NUMERIC '1.25'", json!("-1.25")),
        (json!("BIGNUMERIC"), "BIGNUMERIC '0.0000000000001'", json!("0.0000000000001")),
        (json!("STRING"), r"'it\'s \x41\u00e9\101\n'", json!("it's AéA\n")),
        (json!("STRING"), r#"r"a\d""#, json!(r"a\d")),
        (json!("STRING"), r#""""a"b""""#, json!("a\"b")),
        (json!("BYTES"), r"b'\xff\000a'", json!("/wBh")),
        (json!("DATE"), "DATE '2024-02-29'", json!("2024-02-29")),
        (json!("DATE"), "'2024-2-9'", json!("2024-02-09")),
        (json!("TIME"), "TIME '01:02:03.5'", json!("01:02:03.5")),
        (json!("DATETIME"), "DATE '2024-02-29'", json!("2024-02-29T00:00:00")),
        (json!("TIMESTAMP"), "TIMESTAMP '2024-02-29 12:00:00+01'", json!("2024-02-29T11:00:00Z")),
        (json!("JSON"), r#"JSON '{"a":[1]}'"#, json!({"a": [1]})),
        (json!("GEOGRAPHY"), "ST_GEOGPOINT(1, -2.5)", json!("POINT(1 -2.5)")),
        (json!("INTERVAL"), "INTERVAL -5 QUARTER", json!("-1-3 0 0:0:0")),
        (json!("INTERVAL"), "INTERVAL '8 -20 17' MONTH TO HOUR", json!("0-8 -20 17:0:0")),
        (json!("INTERVAL"), "INTERVAL '-1:2:3.5' HOUR TO SECOND", json!("0-0 0 -1:2:3.5")),
        (
            range,
            "RANGE<DATE> '[2024-01-01, UNBOUNDED)'",
            json!({"start": "2024-01-01", "end": null}),
        ),
        (array.clone(), "[1, -2]", json!([1, -2])),
        (array.clone(), "ARRAY<INT64>[3]", json!([3])),
        (array, "[]", json!([])),
        (record(), "STRUCT(1 AS a, ['x'] AS b)", json!({"a": 1, "b": ["x"]})),
        (record(), "(NULL, [])", json!({"a": null, "b": []})),
    ];
    let fixture = Fixture::new().await;
    for (id, (kind, default, expected)) in cases.into_iter().enumerate() {
        let table = create(&fixture, id, &kind, default).await.unwrap();
        fixture.connect().append(id_request(&table.default_stream(), None, &[1, 2])).await.unwrap();
        let rows = [1, 2].map(|id| json!({"id": id, "v": expected}));
        assert_eq!(fixture.read(&table).await, rows, "{default}");
    }
}

#[tokio::test]
async fn default_that_does_not_suit_its_column_is_refused_by_name() {
    let cases = [
        (json!("INT64"), "'1'"),
        (json!("INT64"), "1.5"),
        (json!("INT64"), "9223372036854775808"),
        (json!("INT64"), "1 + 1"),
        (json!("INT64"), "1 2"),
        (json!("INT64"), "id"),
        (json!("INT64"), "[1]"),
        (json!("INT64"), "(SELECT 1)"),
        (json!("INT64"), "RAND()"),
        (json!("FLOAT64"), "CAST('1.5' AS INT64)"),
        (json!("STRING"), "SESSION_USER()"),
        (json!("STRING"), r"'\q'"),
        (json!("STRING"), "b'a'"),
        (json!({"type": "STRING", "maxLength": "2"}), "'abc'"),
        (json!({"type": "STRING", "maxLength": "2"}), "GENERATE_UUID()"),
        (json!({"type": "INT64", "mode": "REPEATED"}), "[1, NULL]"),
        (json!("DATE"), "DATE '2023-02-29'"),
        (json!("DATE"), "CURRENT_TIMESTAMP()"),
        (json!("DATE"), "CURRENT_DATE('Nowhere/Land')"),
        (json!("JSON"), "JSON '{'"),
        (json!("INTERVAL"), "INTERVAL '1.5' DAY"),
        (record(), "STRUCT(1)"),
    ];
    let fixture = Fixture::new().await;
    for (kind, default) in cases {
        let status = create(&fixture, 0, &kind, default).await.expect_err(default);
        assert_eq!(status.code(), Code::InvalidArgument);
        assert!(status.message.contains(default), "{status}");
    }
}

#[tokio::test]
async fn expression_is_bounded_in_size_and_depth() {
    let fixture = Fixture::new().await;
    for default in [
        format!("{}1{}", "(".repeat(5000), ")".repeat(5000)),
        format!("{}1", "- ".repeat(1500)),
        format!("{}1", "1+".repeat(999)),
        format!("{}1", "1+".repeat(40_000)),
        format!("{}1", "CAST(".repeat(39)),
        format!("'{}'", "a".repeat(2 << 20)),
    ] {
        let status = create(&fixture, 0, &json!("INT64"), &default).await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message.len() < 2000);
    }
}
