//! Requests that are too large, and clients that take more than their share.

use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rowonce_transport::{AppendOptions, TableApi, WriteApi};
use rowonce_wire::descriptor::{DescriptorProto, Type};
use rowonce_wire::{Code, MAX_REQUEST_BYTES, ProtoRows};
use serde_json::json;
use tokio::sync::oneshot;

use crate::proto_rows::descriptor;
use crate::support::{Fixture, id_request, outcome, proto_request, request};

/// A row of about this size, nearly all of it in a field that no descriptor has.
fn padded(bytes: usize) -> ProtoRows {
    let mut row = Vec::new();
    prost::encoding::bytes::encode(99, &vec![0; bytes], &mut row);
    [row].iter().collect::<ProtoRows>().into_shared()
}

#[tokio::test]
async fn empty_oversized_and_over_expanding_requests_are_refused_in_band() {
    let fixture = Fixture::new().await;
    let columns: String = (0..200).map(|index| format!(",c{index}:BIGNUMERIC")).collect();
    let table = fixture.create_table("t", &format!("id:INT64{columns}")).await;
    let (stream, mut connection) = (table.default_stream().to_string(), fixture.connect());
    let with = |rows| proto_request(&stream, Some(descriptor(&[("id", Type::Int64)])), rows);
    for (request, text) in [
        (with(ProtoRows::default()), "Rows must be specified."),
        (with(padded(MAX_REQUEST_BYTES)), "AppendRows request too large: "),
        (with(std::iter::repeat_n([], 100_000).collect()), "AppendRows request too large: "),
    ] {
        let status = connection.append(request).await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message.starts_with(text));
    }
    connection.append(with(padded(15 << 20))).await.unwrap();
    assert_eq!(fixture.read(&table).await.len(), 1);
}

#[tokio::test]
async fn oversized_descriptor_ends_the_connection() {
    let fixture = Fixture::new().await;
    let stream = fixture.create_table("t", "id:INT64").await.default_stream().to_string();
    let nested_type = vec![DescriptorProto::default(); 200_000];
    let descriptor = DescriptorProto { nested_type, ..descriptor(&[("id", Type::Int64)]) };
    let status = fixture.connect().call(proto_request(&stream, Some(descriptor), padded(1))).await;
    assert!(status.unwrap_err().message.starts_with("The writer_schema takes more than"));
}

#[tokio::test]
async fn large_and_small_appends_keep_their_order() {
    let fixture = Fixture::new().await;
    let schema = "id:INT64,text:STRING";
    let (table, mut connection) = (fixture.create_table("t", schema).await, fixture.connect());
    let text = |id: usize| "x".repeat([1 << 20, 1, 20_000][id % 3]);
    let rows: Vec<_> = (0..12).map(|id| json!({"id": id, "text": text(id)})).collect();
    rows.chunks(1).for_each(|row| connection.send(request(&table.default_stream(), schema, row)));
    for _ in &rows {
        outcome(connection.receive().await.unwrap()).unwrap();
    }
    assert!(fixture.read(&table).await == rows);
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_that_together_exceed_the_budget_all_finish() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, descriptor) =
        (table.default_stream().to_string(), descriptor(&[("id", Type::Int64)]));
    let request = proto_request(&stream, Some(descriptor), padded(1 << 20));
    let write = async |_| {
        let mut connection = fixture.connect();
        (0..3).for_each(|_| connection.send(request.clone()));
        for _ in 0..3 {
            outcome(connection.receive().await.unwrap()).unwrap();
        }
    };
    join_all((0..500).map(write)).await;
    assert_eq!(fixture.warehouse.get_table(&table).await.unwrap().rows, Some(1500));
}

#[tokio::test]
async fn client_that_reads_no_replies_is_ended_and_holds_up_nobody() {
    let fixture = Fixture::with_options(|it| it.idle_close = Duration::from_millis(50)).await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, descriptor) =
        (table.default_stream().to_string(), descriptor(&[("id", Type::Int64)]));
    // Its unanswered requests would fill the budget many times over.
    let request = proto_request(&stream, Some(descriptor), padded(4 << 20));
    let (alive, dropped) = oneshot::channel::<()>();
    let endless = stream::repeat(request).inspect(move |_| assert!(!alive.is_closed()));
    let unread = fixture.warehouse.append_rows(AppendOptions::default(), endless.boxed());
    dropped.await.unwrap_err();
    fixture.connect().append(id_request(&stream, None, &[1])).await.unwrap();

    let mut replies: Vec<_> = unread.collect().await;
    let status = replies.pop().unwrap().unwrap_err();
    assert_eq!(status.code(), Code::Aborted);
    assert!(status.message.contains("its responses have not been read for 0.05 seconds"));
    let stored = fixture.warehouse.get_table(&table).await.unwrap().rows;
    assert_eq!(stored, Some(replies.len() as u64 + 1), "each stored request has its reply");
}
