//! Columns that appear while a writer runs, and values that rows leave out.

use rowonce::writer::MissingValue;
use rowonce::{Error, MemoryCheckpoints};

use crate::*;

const WITH_DEFAULTS: &str = r#"[
    {"name": "a", "type": "STRING", "defaultValueExpression": "'A'"},
    {"name": "b", "type": "INT64", "mode": "REQUIRED", "defaultValueExpression": "7"}
]"#;

#[tokio::test]
async fn values_keep_their_columns_when_one_is_added_and_the_connection_is_cut() {
    #[derive(serde::Serialize)]
    struct Row {
        b: &'static str,
        a: &'static str,
    }
    let setup = Setup::new("a:STRING,b:STRING").await;
    let writer = setup.client.writer(TABLE).ordered().await.unwrap();
    setup.warehouse.faults().add(Fault::LoseReply.on(Call::Append).times(u64::MAX));
    writer.write(&Row { b: "B", a: "A" }).await.unwrap();
    until(async || writer.stats().retries > 0).await;
    setup.client.add_columns(TABLE, &"c:STRING".parse().unwrap()).await.unwrap();
    setup.warehouse.faults().clear();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, [json!({"a": "A", "b": "B", "c": null})]);
}

#[tokio::test]
async fn a_row_may_use_a_column_the_moment_it_exists() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().exactly_once(MemoryCheckpoints::new()).await.unwrap();
    writer.write(&id(0)).await.unwrap();
    assert!(matches!(writer.write(&json!({"note": "too early"})).await, Err(Error::BadRow(_))));
    setup.client.add_columns(TABLE, &"note:STRING".parse().unwrap()).await.unwrap();
    writer.write(&json!({"id": 1, "note": "new"})).await.unwrap();
    writer.finish([]).await.unwrap();
    assert_eq!(
        setup.rows().await,
        [json!({"id": 0, "note": null}), json!({"id": 1, "note": "new"})]
    );
}

#[tokio::test]
async fn a_writer_learns_of_a_new_column_from_a_response() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().ignore_unknown_fields().at_least_once().await.unwrap();
    let row = json!({"id": 0, "note": "kept"});
    let write = async || writer.write_acked(&row).await.unwrap().await.unwrap();
    write().await;
    setup.client.add_columns(TABLE, &"note:STRING".parse().unwrap()).await.unwrap();
    write().await;
    assert_eq!(writer.schema().fields().len(), 2);
    write().await;
    assert_eq!(setup.rows().await.last(), Some(&row));
}

#[tokio::test]
async fn concurrent_additions_of_columns_all_hold() {
    let setup = Setup::with_ids().await;
    let add =
        async |columns: &str| setup.client.add_columns(TABLE, &columns.parse().unwrap()).await;
    let added = tokio::join!(add("a:INT64"), add("b:INT64"), add("a:INT64"));
    assert!(added.0.is_ok() && added.1.is_ok() && added.2.is_ok(), "{added:?}");
    assert_eq!(setup.client.table(TABLE).await.unwrap().schema.fields().len(), 3);
    assert!(add("a:STRING").await.unwrap_err().to_string().contains("twice"));
    assert!(add("c:INT64:REQUIRED").await.unwrap_err().to_string().contains("NULLABLE"));
}

#[tokio::test]
async fn missing_values_follow_each_writers_settings_even_on_a_shared_connection() {
    let setup = Setup::new(WITH_DEFAULTS).await;
    let open = async |writer: WriterBuilder<Value>| writer.multiplexed().at_least_once().await;
    let plain = open(setup.writer()).await.unwrap();
    let all = open(setup.writer().missing_values(MissingValue::Default)).await.unwrap();
    let one = open(setup.writer().missing_value("B", MissingValue::Default)).await.unwrap();
    let other = open(setup.writer().missing_value("a", MissingValue::Default)).await.unwrap();
    assert!(plain.write(&json!({})).await.is_err());
    let rows = [
        (&all, json!({})),
        (&one, json!({})),
        (&other, json!({"b": 1})),
        (&plain, json!({"b": 2})),
    ];
    for (writer, row) in rows {
        writer.write_acked(&row).await.unwrap().await.unwrap();
    }
    let expected =
        json!([{"a": "A", "b": 7}, {"a": null, "b": 7}, {"a": "A", "b": 1}, {"a": null, "b": 2}]);
    assert_eq!(json!(setup.rows().await), expected);

    let typo = open(setup.writer().missing_value("c", MissingValue::Null)).await;
    assert!(typo.unwrap_err().to_string().contains("no column"));
}

#[tokio::test]
async fn batches_that_race_to_a_new_column_lose_only_their_bad_rows() {
    use arrow_array::{ArrayRef, RecordBatch, StringArray};
    let (setup, (letters, on_bad_row)) = (Setup::with_ids().await, dead_letters());
    let writer = setup.writer().on_bad_row(on_bad_row).ordered().await.unwrap();
    setup.warehouse.client().add_columns(TABLE, &"new:STRING".parse().unwrap()).await.unwrap();
    let column = || Arc::new(StringArray::from(vec!["bad", "1"])) as ArrayRef;
    let rows = RecordBatch::try_from_iter([("id", column()), ("new", column())]).unwrap();
    let write = || writer.write_batch(&rows);
    tokio::try_join!(write(), write(), write()).unwrap();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, vec![json!({"id": 1, "new": "1"}); 3]);
    assert_eq!(letters.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn made_up_names_do_not_cost_a_call_each() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().on_bad_row(drop).ordered().await.unwrap();
    for n in 0..1000 {
        writer.write(&json!({ format!("key{n}"): 1 })).await.unwrap();
    }
    assert!(setup.warehouse.faults().calls(Call::Get) < 500);
}
