//! Keyed tables.

use rowonce::writer::ChangeType::{Delete, Upsert};
use rowonce::writer::row::Json;
use rowonce::{Error, MemoryCheckpoints};

use crate::*;

fn keyed(warehouse: &TestWarehouse) -> WriterBuilder<Value> {
    let schema = "id:INT64,state:STRING:REQUIRED".parse().unwrap();
    warehouse.client().writer(TABLE).create_with(&schema).primary_key(["id"])
}

fn row(id: u64, state: impl ToString) -> Value {
    json!({"id": id, "state": state.to_string()})
}

#[tokio::test]
async fn the_last_change_wins_through_resends_and_parallel_streams() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let writer = keyed(&warehouse).streams(3).batch_bytes(1).upsert().await.unwrap();
    for after in [2, 20, 40] {
        warehouse.faults().add(Fault::LoseReply.on(Call::Append).after(after));
    }
    for step in 0..60 {
        writer.upsert(&row(step % 3, step)).await.unwrap();
    }
    writer.delete(&id(1)).await.unwrap();
    writer.finish().await.unwrap();
    let mut rows = warehouse.rows(TABLE).await.unwrap();
    rows.sort_by_key(|row| row["id"].as_u64());
    assert_eq!(rows, [row(0, 57), row(2, 59)]);
}

#[tokio::test]
async fn a_later_change_by_an_older_writer_still_wins_by_the_clock() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let older = keyed(&warehouse).upsert().await.unwrap();
    let newer = keyed(&warehouse).upsert().await.unwrap();
    for (writer, state) in [(newer, "first"), (older, "second")] {
        writer.upsert(&row(1, state)).await.unwrap();
        writer.finish().await.unwrap();
    }
    assert_eq!(warehouse.rows(TABLE).await.unwrap(), [row(1, "second")]);
}

#[tokio::test]
async fn a_stalled_predecessor_cannot_undo_its_successor() {
    let (warehouse, state) = (TestWarehouse::new().await.unwrap(), MemoryCheckpoints::new());
    let mut stalled = keyed(&warehouse).resumable_upsert(state.clone()).await.unwrap();
    stalled.checkpoint("1").await.unwrap();
    let successor = keyed(&warehouse).resumable_upsert(state).await.unwrap();
    assert_eq!(successor.position(), Some(&b"1"[..]));
    successor.upsert(&row(1, "new")).await.unwrap();
    successor.finish("2").await.unwrap();

    for _ in 0..3 {
        stalled.upsert(&row(1, "stale")).await.unwrap();
    }
    assert!(matches!(stalled.checkpoint("2").await, Err(Error::Superseded)));
    assert_eq!(warehouse.rows(TABLE).await.unwrap(), [row(1, "new")]);
}

#[tokio::test]
async fn the_sources_own_numbers_decide_whatever_the_order_of_arrival() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let writer = keyed(&warehouse).upsert().await.unwrap();
    for (change, number, json) in [
        (Upsert, 0xab, r#"{"id":1,"state":"high"}"#),
        (Upsert, 0xb, r#"{"id":1,"state":"low"}"#),
        (Delete, 5, r#"{"id":2}"#),
        (Upsert, 4, r#"{"id":2,"state":"outranked"}"#),
    ] {
        writer.apply(change, Some(number.into()), Json(json.as_bytes())).await.unwrap();
    }
    writer.finish().await.unwrap();
    assert_eq!(warehouse.rows(TABLE).await.unwrap(), [row(1, "high")]);
}

#[tokio::test]
async fn a_change_needs_its_key_and_a_writer_the_tables_own() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let keyless = keyed(&warehouse).primary_key([""; 0]).upsert().await.unwrap_err();
    assert!(keyless.to_string().contains("primary_key"));
    assert_eq!(warehouse.client().find_table(TABLE).await.unwrap(), None);

    let writer = keyed(&warehouse).upsert().await.unwrap();
    let Err(Error::BadRow(bad)) = writer.delete(&json!({"state": "x"})).await else { panic!() };
    assert_eq!(bad.column.as_deref(), Some("id"));
    let other = keyed(&warehouse).primary_key(["state"]).upsert().await.unwrap_err();
    assert!(other.to_string().contains(r#"["id"]"#), "{other}");
}

#[tokio::test]
async fn a_resumable_writer_outranks_what_was_written_by_the_clock_just_before() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let by_clock = keyed(&warehouse).upsert().await.unwrap();
    by_clock.upsert(&row(1, "old")).await.unwrap();
    by_clock.finish().await.unwrap();
    let resumable = keyed(&warehouse).resumable_upsert(MemoryCheckpoints::new()).await.unwrap();
    resumable.upsert(&row(1, "new")).await.unwrap();
    resumable.finish([]).await.unwrap();
    assert_eq!(warehouse.rows(TABLE).await.unwrap(), [row(1, "new")]);
}
