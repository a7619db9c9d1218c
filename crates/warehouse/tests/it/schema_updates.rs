//! Tables that change under open connections.

use rowonce_wire::Code;
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::write_stream::Type::Committed;
use serde_json::json;

use crate::connections::edit_record;
use crate::support::{Fixture, bad_rows, id_request, ids, outcome, request};

#[tokio::test]
async fn next_successful_response_alone_has_the_updated_schema() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, mut connection) =
        (fixture.create_stream(&table, Committed).await, fixture.connect());
    let mut columns_told = async |offset| {
        let response = connection.call(id_request(&stream, Some(offset), &[offset])).await;
        response.unwrap().updated_schema.map(|schema| schema.fields.len())
    };
    assert_eq!(columns_told(0).await, None);
    fixture.patch_schema(&table, "id:INT64,more:STRING").await.unwrap();
    assert_eq!(columns_told(0).await, None, "a duplicate is no success");
    assert_eq!(columns_told(1).await, Some(2));
    assert_eq!(columns_told(2).await, None);
}

#[tokio::test]
async fn values_keep_their_columns_when_resent_after_a_schema_update() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "a:STRING,b:STRING").await;
    let stream = fixture.create_stream(&table, Committed).await;
    let row = request(&stream, "b:STRING,a:STRING", &[json!({"a": "A", "b": "B"})]);
    let (row, cut) = (AppendRowsRequest { offset: Some(0), ..row }, fixture.connect());
    cut.send(row.clone());
    fixture.patch_schema(&table, "a:STRING,b:STRING,c:STRING").await.unwrap();
    drop(cut);
    // The cut connection may yet come second, and displace the next one.
    while fixture.connect().call(row.clone()).await.is_err_and(|it| it.code() == Code::Aborted) {}
    assert_eq!(fixture.read(&table).await, [json!({"a": "A", "b": "B", "c": null})]);
}

#[tokio::test]
async fn default_stream_takes_a_new_column_at_once() {
    let fixture = Fixture::new().await;
    let (table, mut connection) = (fixture.create_table("t", "id:INT64").await, fixture.connect());
    let (stream, wider) = (table.default_stream(), "id:INT64,more:STRING");
    connection.append(id_request(&stream, None, &[1])).await.unwrap();
    fixture.patch_schema(&table, wider).await.unwrap();
    connection.append(request(&stream, wider, &[json!({"id": 2, "more": "x"})])).await.unwrap();
    connection.append(id_request(&stream, None, &[3])).await.unwrap();
    let more: Vec<_> = fixture.read(&table).await.iter().map(|row| row["more"].clone()).collect();
    assert_eq!(more, [json!(null), json!("x"), json!(null)]);
}

#[tokio::test]
async fn rows_are_judged_by_the_table_as_it_is_at_their_commit() {
    let fixture = Fixture::new().await;
    let strict = json!([{"name": "id", "type": "INT64", "mode": "REQUIRED"}]).to_string();
    let (table, mut connection) = (fixture.create_table("t", &strict).await, fixture.connect());
    let empty = || request(&table.default_stream(), "id:INT64", &[json!({})]);
    assert_eq!(bad_rows(&connection.call(empty()).await.unwrap()), [0]);
    let later = json!([
        {"name": "id", "type": "INT64"},
        {"name": "more", "type": "INT64", "defaultValueExpression": "5"},
    ]);
    fixture.patch_schema(&table, &later.to_string()).await.unwrap();
    (0..3).for_each(|_| connection.send(empty()));
    for _ in 0..3 {
        outcome(connection.receive().await.unwrap()).unwrap();
    }
    assert_eq!(fixture.read(&table).await, vec![json!({"id": null, "more": 5}); 3]);
}

#[tokio::test]
async fn connection_ends_when_its_table_has_another_generation() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let created = fixture.create_stream(&table, Committed).await;
    let mut open = Vec::new();
    for (stream, code) in
        [(table.default_stream().to_string(), Code::Aborted), (created, Code::NotFound)]
    {
        let mut connection = fixture.connect();
        connection.append(id_request(&stream, None, &[1])).await.unwrap();
        open.push((connection, stream, code));
    }
    edit_record(&fixture, "tables/", |table| table["generation"] = json!(1)).await;
    for (mut connection, stream, code) in open {
        assert_eq!(
            connection.call(id_request(&stream, None, &[2])).await.unwrap_err().code(),
            code
        );
    }
    assert_eq!(fixture.read(&table).await, ids([1, 1]));
}
