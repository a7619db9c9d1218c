//! Rows that the writer or the destination refuses.

use rowonce::{Error, MemoryCheckpoints};

use crate::*;

fn day(text: &str) -> Value {
    json!({ "d": text })
}

#[tokio::test]
async fn a_bad_row_fails_its_own_write_and_names_row_and_field() {
    let setup = Setup::new("d:DATE").await;
    let writer = setup.writer().ordered().await.unwrap();
    writer.write(&day("2024-01-01")).await.unwrap();
    let Err(Error::BadRow(bad)) = writer.write(&day("2024-13-01")).await else { panic!() };
    assert_eq!((bad.number, bad.column.as_deref()), (1, Some("d")));
    assert_eq!(bad.json.unwrap(), r#"{"d":"2024-13-01"}"#);
    writer.write(&day("2024-01-03")).await.unwrap();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, [day("2024-01-01"), day("2024-01-03")]);
}

#[tokio::test]
async fn a_row_that_the_destination_refuses_fails_the_writer() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().exactly_once(MemoryCheckpoints::new()).await.unwrap();
    setup.fail(Call::Append, Fault::RejectRow(0));
    writer.write(&id(7)).await.unwrap();
    writer.write(&id(8)).await.unwrap();
    let Err(Error::BadRow(bad)) = writer.finish([]).await else { panic!() };
    assert_eq!((bad.number, bad.json.unwrap()), (0, id(7).to_string()));
    assert_eq!(setup.rows().await, ids(0..0));
}

#[tokio::test]
async fn dead_letters_get_both_kinds_with_their_content_and_the_rest_are_stored() {
    let (setup, (letters, on_bad_row)) = (Setup::with_ids().await, dead_letters());
    let writer = setup.writer().batch_bytes(15).on_bad_row(on_bad_row);
    let writer = writer.linger(std::time::Duration::from_secs(3600)).ordered().await.unwrap();
    setup.fail(Call::Append, Fault::RejectRow(1));
    let mut acks = Vec::new();
    for row in [id(0), json!({"id": "x"}), id(50), id(1), id(2), id(3), id(4)] {
        acks.push(writer.write_acked(&row).await.unwrap());
    }
    let stats = writer.finish().await.unwrap();
    assert_eq!((stats.rows, stats.acknowledged, stats.rejected), (7, 5, 2));
    assert_eq!(setup.rows().await, ids(0..5));
    for (number, ack) in acks.into_iter().enumerate() {
        assert_eq!(ack.await.is_err(), [1, 2].contains(&number));
    }
    let letters = letters.lock().unwrap();
    let letters: Vec<_> =
        letters.iter().map(|it| (it.number, it.json.as_deref().unwrap())).collect();
    assert_eq!(letters, [(1, r#"{"id":"x"}"#), (2, r#"{"id":50}"#)]);
}

#[tokio::test]
async fn the_destinations_own_check_names_the_field() {
    use rowonce::storage::encode::{Batch, JsonEncoder, Plan};
    let (setup, (letters, on_bad_row)) = (Setup::new("d:DATE").await, dead_letters());
    let (as_text, mut batch) = (Plan::new(&"d:STRING".parse().unwrap()), Batch::new());
    for text in ["2024-01-01", "2024-13-01", "2024-01-03"] {
        JsonEncoder::new(&as_text).encode(day(text).to_string().as_bytes(), &mut batch).unwrap();
    }
    let writer = setup.writer().on_bad_row(on_bad_row).ordered().await.unwrap();
    writer.write_encoded(&as_text, batch.take()).await.unwrap();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, [day("2024-01-01"), day("2024-01-03")]);
    let bad = letters.lock().unwrap().pop().unwrap();
    assert_eq!((bad.number, bad.column.as_deref()), (1, Some("d")));
}

#[tokio::test]
async fn a_dead_letter_that_is_not_taken_stops_the_checkpoint() {
    let (setup, state) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let writer = setup.writer().try_on_bad_row(|_| Err("the disk is full"));
    let mut writer = writer.exactly_once(state.clone()).await.unwrap();
    assert!(matches!(writer.write(&json!({"id": "x"})).await, Err(Error::DeadLetter(_))));
    assert!(writer.checkpoint("1").await.unwrap_err().to_string().contains("the disk is full"));
    assert_eq!(setup.writer().exactly_once(state).await.unwrap().position(), None);
}
