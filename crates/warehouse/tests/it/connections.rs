//! Multiplexing, displacement, and the ways in which a connection ends.

use std::time::Duration;

use futures_util::StreamExt;
use rowonce_store::Txn;
use rowonce_transport::WriteApi;
use rowonce_wire::Code;
use rowonce_wire::storage::GetWriteStreamRequest;
use rowonce_wire::storage::append_rows_request::Rows;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::write_stream::Type::{Buffered, Committed};
use serde_json::{Value, json};

use crate::support::{Fixture, id_request, ids, outcome, request};
use crate::write_streams::finalize;

/// Changes the one stored record under a prefix, as time or another call would.
pub(crate) async fn edit_record(fixture: &Fixture, prefix: &str, edit: impl FnOnce(&mut Value)) {
    let [record] = &fixture.store.list(prefix, prefix, 2).await.unwrap()[..] else {
        panic!("there is not exactly one record under {prefix}");
    };
    let (mut value, mut txn) = (serde_json::from_slice(&record.value).unwrap(), Txn::new());
    edit(&mut value);
    txn.put(&record.key, value.to_string());
    _ = fixture.store.commit(txn).await.unwrap();
}

#[tokio::test]
async fn multiplexed_appends_reach_their_tables_and_share_syncs() {
    let fixture = Fixture::new().await;
    let numbers = fixture.create_table("numbers", "id:INT64").await;
    let words = fixture.create_table("words", "word:STRING").await;
    let streams = [&numbers, &words].map(|table| table.default_stream().to_string());
    let (mut connection, syncs) = (fixture.connect(), fixture.store.groups_committed());
    for id in 0..50 {
        connection.send(id_request(&streams[0], None, &[id]));
        connection.send(request(&streams[1], "word:STRING", &[json!({"word": "w"})]));
    }
    for stream in streams.iter().cycle().take(100) {
        let response = connection.receive().await.unwrap();
        assert_eq!(response.write_stream, *stream);
        outcome(response).unwrap();
    }
    assert!(fixture.store.groups_committed() - syncs < 50);
    assert_eq!(fixture.read(&numbers).await, ids(0..50));
    assert_eq!(fixture.read(&words).await.len(), 50);
}

#[tokio::test]
async fn connection_can_go_round_more_tables_than_it_remembers() {
    let (fixture, mut tables) = (Fixture::new().await, Vec::new());
    for index in 0..140 {
        tables.push(fixture.create_table(&format!("t{index}"), "id:INT64").await);
    }
    let mut connection = fixture.connect();
    for id in 0..2 {
        tables.iter().for_each(|it| connection.send(id_request(&it.default_stream(), None, &[id])));
    }
    for _ in 0..2 * tables.len() {
        outcome(connection.receive().await.unwrap()).unwrap();
    }
    for table in &tables {
        assert_eq!(fixture.read(table).await, ids(0..2));
    }
}

#[tokio::test]
async fn only_default_streams_switch_and_then_name_stream_and_schema() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("a", "id:INT64,more:INT64").await;
    let created = fixture.create_stream(&table, Committed).await;
    let (a, b) =
        (table.default_stream(), fixture.create_table("b", "id:INT64").await.default_stream());
    let to = |stream: &dyn ToString| id_request(&stream.to_string(), None, &[1]);
    let mut without_schema = to(&b);
    let Some(Rows::ProtoRows(data)) = &mut without_schema.rows else { unreachable!() };
    data.writer_schema = None;
    for mut requests in [
        vec![to(&"")],
        vec![without_schema.clone()],
        vec![to(&a), without_schema],
        vec![to(&a), to(&b), to(&"")],
        vec![to(&a), to(&created)],
        vec![to(&created), to(&a)],
        vec![to(&created), request(&created, "more:INT64", &[json!({})])],
    ] {
        let (last, mut connection) = (requests.pop().unwrap(), fixture.connect());
        for request in requests {
            connection.append(request).await.unwrap();
        }
        assert_eq!(connection.call(last).await.unwrap_err().code(), Code::InvalidArgument);
        assert!(connection.responses.next().await.is_none());
    }
}

#[tokio::test]
async fn second_connection_displaces_the_first_even_with_a_probe() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let stream = fixture.create_stream(&table, Committed).await;
    let (mut first, mut second) = (fixture.connect(), fixture.connect());
    first.append(id_request(&stream, Some(0), &[0])).await.unwrap();
    let end = second.append(id_request(&stream, Some(1 << 40), &[9])).await.unwrap_err();
    assert!(end.message.contains("expected offset 1,"));

    let displaced = first.call(id_request(&stream, Some(1), &[9])).await.unwrap_err();
    assert_eq!(displaced.code(), Code::Aborted);
    assert_eq!(second.append(id_request(&stream, Some(1), &[1])).await, Ok(Some(1)));
    assert_eq!(fixture.read(&table).await, ids(0..2));
}

#[tokio::test]
async fn new_connection_takes_over_even_if_the_clock_was_set_back() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let stream = fixture.create_stream(&table, Committed).await;
    edit_record(&fixture, "streams/", |it| it["connection"] = json!("f".repeat(30))).await;
    assert_eq!(fixture.connect().append(id_request(&stream, Some(0), &[0])).await, Ok(Some(0)));
}

#[tokio::test]
async fn displaced_connection_learns_that_its_stream_is_finalized() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, mut first) = (fixture.create_stream(&table, Buffered).await, fixture.connect());
    first.append(id_request(&stream, None, &[0])).await.unwrap();
    fixture.connect().append(id_request(&stream, None, &[1])).await.unwrap();
    finalize(&fixture, &stream).await.unwrap();
    let status = first.call(id_request(&stream, None, &[2])).await.unwrap_err();
    assert_eq!(status.cause(), Some(Cause::StreamFinalized));
}

#[tokio::test(flavor = "multi_thread")]
async fn resending_over_abandoned_connections_stores_each_row_once() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let stream = fixture.create_stream(&table, Committed).await;
    let (mut acknowledged, mut abandoned) = (0, Vec::new());
    while acknowledged < 200 {
        let mut connection = fixture.connect();
        let window = acknowledged..200.min(acknowledged + 40);
        window.clone().for_each(|id| connection.send(id_request(&stream, Some(id), &[id])));
        for _ in window.take(7) {
            match connection.receive().await.map(outcome) {
                Ok(Ok(offset)) => assert_eq!(offset, Some(acknowledged)),
                Ok(Err(status)) => assert_eq!(status.code(), Code::AlreadyExists),
                Err(status) => panic!("the latest connection was ended: {status}"),
            }
            acknowledged += 1;
        }
        abandoned.push(connection);
    }
    assert_eq!(fixture.read(&table).await, ids(0..200));
}

#[tokio::test]
async fn idle_connection_is_closed_in_the_words_that_java_knows() {
    let fixture = Fixture::with_options(|it| it.idle_close = Duration::from_millis(20)).await;
    let stream = fixture.create_table("t", "id:INT64").await.default_stream();
    let mut connection = fixture.connect();
    connection.append(id_request(&stream, None, &[1])).await.unwrap();
    let text = "Closing the stream because it has been inactive for 0.02 seconds.";
    let status = connection.receive().await.unwrap_err();
    assert_eq!(
        (status.code(), status.message),
        (Code::Aborted, format!("{text} Entity: {stream}"))
    );
    assert_eq!(fixture.connect().receive().await.unwrap_err().message, text);
}

#[tokio::test]
async fn stream_expires_under_a_connection_that_holds_it() {
    let expiry = Duration::from_millis(200);
    let fixture = Fixture::with_options(|it| it.stream_expiry = Some(expiry)).await;
    let table = fixture.create_table("t", "id:INT64").await;
    // On a busy machine a stream can expire before its first append.
    let (stream, mut holder) = loop {
        let (stream, mut holder) =
            (fixture.create_stream(&table, Committed).await, fixture.connect());
        if holder.call(id_request(&stream, None, &[1])).await.is_ok() {
            break (stream, holder);
        }
    };
    let get = GetWriteStreamRequest { name: stream.clone(), ..Default::default() };
    while fixture.warehouse.get_write_stream(get.clone()).await.is_ok() {}

    let status = holder.call(id_request(&stream, None, &[2])).await.unwrap_err();
    assert_eq!((status.code(), status.cause()), (Code::NotFound, Some(Cause::StreamNotFound)));
    assert_eq!(fixture.read(&table).await, ids([1]));
}
