//! Which rows with `_CHANGE_TYPE` and `_CHANGE_SEQUENCE_NUMBER` are taken.

use rowonce_rows::Schema;
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::Rows;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::write_stream::Type::Committed;
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use crate::support::{Fixture, bad_rows, json_request, request};

const BAD_TYPE: &str = "The given value is not a valid CHANGE_TYPE";

async fn keyed() -> (Fixture, TableName) {
    let schema = json!([
        {"name": "id", "type": "INT64"},
        {"name": "name", "type": "STRING", "mode": "REQUIRED"},
    ]);
    let fixture = Fixture::new().await;
    let table = fixture.create_keyed_table("t", &schema.to_string(), &["id"]).await;
    (fixture, table)
}

fn changes(stream: &impl ToString, rows: &[Value]) -> AppendRowsRequest {
    let schema: Schema = "id:INT64,name:STRING".parse().unwrap();
    json_request(&stream.to_string(), &schema.with_change_columns(), rows)
}

fn row(change: Option<&str>) -> Value {
    json!({"id": 1, "name": "n", "_CHANGE_TYPE": change})
}

async fn has_changes(fixture: &Fixture) -> bool {
    let record = fixture.store.get("tables/p/d/t").await.unwrap().unwrap();
    serde_json::from_slice::<Value>(&record.value).unwrap()["has_changes"] == true
}

#[tokio::test]
async fn each_faulty_change_is_a_row_error() {
    let (fixture, table) = keyed().await;
    let numbered =
        |number| json!({"id": 1, "_CHANGE_TYPE": "DELETE", "_CHANGE_SEQUENCE_NUMBER": number});
    let rows = [
        (true, row(Some("UPSERT"))),
        (true, json!({"id": 1, "_CHANGE_TYPE": "delete"})),
        (true, numbered("ffffffffffffffff/0/A/b")),
        (false, json!({"id": 1, "_CHANGE_TYPE": "UPSERT"})),
        (false, json!({"name": "n", "_CHANGE_TYPE": "UPSERT"})),
        (false, json!({"_CHANGE_TYPE": "DELETE"})),
        (false, row(Some("MERGE"))),
        (false, row(Some(""))),
        (false, row(Some("INSERT"))),
        (false, row(None)),
        (false, numbered("")),
        (false, numbered("1/2/3/4/5")),
        (false, numbered("10000000000000000")),
        (false, numbered("G")),
    ];
    let expected: Vec<_> = (0..).zip(&rows).filter(|(_, it)| !it.0).map(|(at, _)| at).collect();
    let (rows, stream) = (rows.map(|(_, row)| row), table.default_stream());
    let mut connection = fixture.connect();
    assert_eq!(bad_rows(&connection.call(changes(&stream, &rows)).await.unwrap()), expected);
    assert!(!has_changes(&fixture).await);
    connection.append(changes(&stream, &rows[..3])).await.unwrap();
    assert!(has_changes(&fixture).await);
}

#[tokio::test]
async fn connection_keeps_to_inserts_or_to_changes() {
    let (fixture, table) = keyed().await;
    let stream = table.default_stream();
    for (first, other) in [(Some("UPSERT"), None), (Some("INSERT"), Some("DELETE"))] {
        let mut connection = fixture.connect();
        connection.send(changes(&stream, &[row(first)]));
        connection.send(changes(&stream, &[row(other), row(first)]));
        assert!(connection.receive().await.unwrap().row_errors.is_empty());
        let mixed = connection.receive().await.unwrap();
        assert_eq!(bad_rows(&mixed), [0]);
        assert!(mixed.row_errors[0].message.starts_with(BAD_TYPE));

        let plain = request(&stream, "name:STRING", &[json!({"name": "n"})]);
        assert_eq!(connection.append(plain).await.is_ok(), first == Some("INSERT"));
    }
}

#[tokio::test]
async fn created_stream_takes_inserts_only() {
    let (fixture, table) = keyed().await;
    let (stream, mut connection) =
        (fixture.create_stream(&table, Committed).await, fixture.connect());
    let rows = [row(Some("UPSERT")), row(Some("INSERT")), row(None), json!({"id": 1})];
    assert_eq!(bad_rows(&connection.call(changes(&stream, &rows)).await.unwrap()), [0, 3]);
    connection.append(changes(&stream, &rows[1..3])).await.unwrap();
    assert!(!has_changes(&fixture).await);
    assert_eq!(fixture.read(&table).await, vec![json!({"id": 1, "name": "n"}); 2]);
}

#[tokio::test]
async fn deletes_need_only_the_key_and_a_pseudo_column_in_any_case() {
    let (fixture, table) = keyed().await;
    let mut delete =
        changes(&table.default_stream(), &[json!({"id": 1, "_CHANGE_TYPE": "DELETE"})]);
    let Some(Rows::ProtoRows(data)) = &mut delete.rows else { unreachable!() };
    let fields = &mut data.writer_schema.as_mut().unwrap().proto_descriptor.as_mut().unwrap().field;
    fields[2].name = Some("_change_type".into());
    fields.retain(|field| matches!(field.name(), "id" | "_change_type"));
    fixture.connect().append(delete).await.unwrap();
}

#[tokio::test]
async fn changes_need_a_primary_key_and_at_most_2000_columns() {
    let fixture = Fixture::new().await;
    let plain = fixture.create_table("plain", "id:INT64,name:STRING").await;
    let status = fixture.connect().call(changes(&plain.default_stream(), &[row(None)])).await;
    assert_eq!(status.unwrap_err().cause(), Some(Cause::SchemaMismatchExtraFields));

    let more: String = (0..1999).map(|index| format!(",c{index}:INT64")).collect();
    let wide =
        fixture.create_keyed_table("wide", &format!("id:INT64,name:STRING{more}"), &["id"]).await;
    let status = fixture.connect().call(changes(&wide.default_stream(), &[row(None)])).await;
    assert_eq!(status.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn accepted_changes_decide_what_is_read() {
    let (fixture, table) = keyed().await;
    let change = |id, name, change, number| json!({"id": id, "name": name, "_CHANGE_TYPE": change, "_CHANGE_SEQUENCE_NUMBER": number});
    fixture
        .append_changes(&table, &[change(1, "new", "upsert", "b"), change(2, "x", "Upsert", "1")])
        .await;
    fixture
        .append_changes(&table, &[change(1, "old", "UPSERT", "A"), change(2, "x", "delete", "2")])
        .await;
    assert_eq!(fixture.read(&table).await, [json!({"id": 1, "name": "new"})]);
}
