//! What becomes of missing values.

use jiff::Timestamp;
use rowonce_wire::storage::append_rows_request::MissingValueInterpretation::{
    DefaultValue, NullValue, Unspecified,
};
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use crate::support::{Fixture, bad_rows, id_request, request};

fn column(name: &str, kind: &str, mode: &str, default: &str) -> Value {
    json!({"name": name, "type": kind, "mode": mode, "defaultValueExpression": default})
}

/// A table of `id` and these columns.
async fn table_with(columns: &[Value]) -> (Fixture, TableName) {
    let columns = [&[json!({"name": "id", "type": "INT64"})], columns].concat();
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", &json!(columns).to_string()).await;
    (fixture, table)
}

#[tokio::test]
async fn unset_value_follows_the_request_then_the_connection_then_is_null() {
    let columns = ["a", "b", "unsent"].map(|name| column(name, "INT64", "NULLABLE", "5"));
    let (fixture, table) = table_with(&columns).await;
    let (mut connection, mut expected) = (fixture.connect(), Vec::new());
    for (for_a, for_all, a, b) in [
        (None, Unspecified, None, None),
        (Some(DefaultValue), Unspecified, Some(5), None),
        (None, Unspecified, None, None),
        (Some(NullValue), DefaultValue, None, Some(5)),
        (None, Unspecified, Some(5), Some(5)),
        (None, NullValue, None, None),
    ] {
        let rows = [json!({}), json!({"a": 0, "b": 1})];
        let mut request = request(&table.default_stream(), "a:INT64,b:INT64", &rows);
        request.missing_value_interpretations.extend(for_a.map(|it| ("A".into(), it.into())));
        request.set_default_missing_value_interpretation(for_all);
        connection.append(request).await.unwrap();
        let row = |a, b| json!({"id": null, "a": a, "b": b, "unsent": 5});
        expected.extend([row(a, b), row(Some(0), Some(1))]);
    }
    assert_eq!(fixture.read(&table).await, expected);
}

#[tokio::test]
async fn required_column_may_be_missing_only_where_its_default_applies() {
    let (fixture, table) = table_with(&[column("v", "STRING", "REQUIRED", "'d'")]).await;
    let (stream, mut connection) = (table.default_stream(), fixture.connect());
    connection.append(id_request(&stream, None, &[1])).await.unwrap();
    let mut unset = request(&stream, "v:STRING", &[json!({"v": "x"}), json!({})]);
    assert_eq!(bad_rows(&connection.call(unset.clone()).await.unwrap()), [1]);
    unset.set_default_missing_value_interpretation(DefaultValue);
    connection.append(unset).await.unwrap();
    let values: Vec<_> = fixture.read(&table).await.iter().map(|row| row["v"].clone()).collect();
    assert_eq!(values, ["d", "x", "d"]);
}

#[tokio::test]
async fn time_functions_give_one_moment_and_the_others_a_value_for_each_row() {
    let (fixture, table) = table_with(&[
        column("at", "TIMESTAMP", "NULLABLE", "CURRENT_TIMESTAMP()"),
        column("day", "DATE", "NULLABLE", "current_date"),
        column("time", "TIME", "NULLABLE", "CURRENT_TIME()"),
        column("east", "DATETIME", "NULLABLE", "CURRENT_DATETIME('+09:00')"),
        column("uuid", "STRING", "REQUIRED", "GENERATE_UUID()"),
        column("random", "FLOAT64", "NULLABLE", "RAND()"),
    ])
    .await;
    let before = Timestamp::now().as_microsecond();
    fixture.connect().append(id_request(&table.default_stream(), None, &[1, 2])).await.unwrap();
    let rows = fixture.read(&table).await;
    let text = |name: &str| rows[0][name].as_str().unwrap();
    let at: Timestamp = text("at").parse().unwrap();
    assert!((before..=Timestamp::now().as_microsecond()).contains(&at.as_microsecond()));
    assert_eq!(format!("{}T{}Z", text("day"), text("time")), text("at"));
    assert_eq!(format!("{}+09:00", text("east")).parse::<Timestamp>().unwrap(), at);
    assert_eq!(rows[0]["at"], rows[1]["at"]);
    assert_eq!(text("uuid").split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert_eq!(&text("uuid")[14..15], "4");
    assert!(rows[0]["uuid"] != rows[1]["uuid"] && rows[0]["random"] != rows[1]["random"]);
    assert!((0.0..1.0).contains(&rows[0]["random"].as_f64().unwrap()));
}

#[tokio::test]
async fn patch_refuses_defaults_that_no_append_could_apply() {
    let (fixture, table) = table_with(&[]).await;
    let nested = json!({"name": "v", "type": "STRUCT", "fields": [column("inner", "INT64", "NULLABLE", "1")]});
    for (added, named) in
        [(column("v", "STRING", "NULLABLE", "SESSION_USER()"), "SESSION_USER"), (nested, "inner")]
    {
        let schema = json!([{"name": "id", "type": "INT64"}, added]).to_string();
        let status = fixture.patch_schema(&table, &schema).await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message.contains(named));
    }
}

#[tokio::test]
async fn defaults_count_towards_the_decoded_size() {
    let long = format!("'{}'", "x".repeat(100_000));
    let (fixture, table) = table_with(&[column("v", "STRING", "NULLABLE", &long)]).await;
    let refused =
        fixture.connect().append(id_request(&table.default_stream(), None, &[1; 2000])).await;
    assert!(refused.unwrap_err().message.starts_with("AppendRows request too large"));
}
