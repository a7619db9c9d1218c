//! The layer beneath the writers.

use rowonce::ApiVersion;
use rowonce::storage::append_rows_request::{ProtoData, Rows};
use rowonce::storage::encode::{Batch, Plan, SerdeEncoder};
use rowonce::storage::write_stream::Type;
use rowonce::storage::{AppendError, AppendRowsRequest, AppendRowsStream, ProtoSchema};

use crate::*;

type Reasons = Arc<Mutex<Vec<Option<Code>>>>;

fn plan() -> Plan {
    Plan::new(&"id:INT64".parse().unwrap())
}

fn template(stream: &str) -> AppendRowsRequest {
    let writer_schema = Some(ProtoSchema { proto_descriptor: Some(plan().descriptor().clone()) });
    let rows = Some(Rows::ProtoRows(ProtoData { writer_schema, rows: None }));
    AppendRowsRequest { write_stream: stream.into(), rows, ..Default::default() }
}

/// The row with this id, at the same offset.
fn row(number: u64) -> AppendRowsRequest {
    let mut batch = Batch::new();
    SerdeEncoder::new(&plan()).encode(&id(number), &mut batch).unwrap();
    let rows = Some(Rows::ProtoRows(ProtoData { writer_schema: None, rows: Some(batch.take()) }));
    AppendRowsRequest { offset: Some(number.cast_signed()), rows, ..Default::default() }
}

async fn open(setup: &Setup, api: ApiVersion, kind: Type) -> (AppendRowsStream, String, Reasons) {
    let client = setup.warehouse.client_with(Client::builder().api(api));
    let name = client.create_write_stream(TABLE, kind).await.unwrap().name;
    let stream = AppendRowsStream::new(&client, template(&name), &[]).unwrap();
    let reasons = Reasons::default();
    let noted = reasons.clone();
    stream.add_close_callback(move |why| noted.lock().unwrap().push(why.map(Status::code)));
    (stream, name, reasons)
}

#[tokio::test]
async fn futures_resolve_in_order_and_a_refusal_leaves_the_stream_open() {
    let setup = Setup::with_ids().await;
    let (stream, ..) = open(&setup, ApiVersion::V1, Type::Committed).await;
    assert!(!stream.is_active());
    let mut codes = Vec::new();
    for future in [0, 0, 5, 1].map(|number| stream.send(row(number))) {
        codes.push(match future.await {
            Ok(_) => Code::Ok,
            Err(AppendError::Rejected { status, .. }) => status.code(),
            Err(other) => panic!("{other}"),
        });
    }
    assert_eq!(codes, [Code::Ok, Code::AlreadyExists, Code::OutOfRange, Code::Ok]);
    assert!(stream.is_active());
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn buffered_and_pending_streams_are_driven_through_the_client() {
    let setup = Setup::with_ids().await;
    let (stream, buffered, _) = open(&setup, ApiVersion::V1Beta2, Type::Buffered).await;
    stream.send(row(0)).await.unwrap();
    stream.send(row(1)).await.unwrap();
    setup.client.flush_rows(&buffered, 0).await.unwrap();
    assert_eq!(setup.rows().await, [id(0)]);

    let (stream, pending, _) = open(&setup, ApiVersion::V1, Type::Pending).await;
    stream.send(row(0)).await.unwrap();
    assert_eq!(setup.client.finalize_write_stream(&pending).await.unwrap(), 1);
    let committed = setup.client.batch_commit_write_streams(TABLE, [&pending]).await.unwrap();
    assert_eq!(
        setup.client.write_stream(&pending).await.unwrap().commit_time,
        committed.commit_time
    );
    assert_eq!(setup.rows().await, [id(0), id(0)]);
}

#[tokio::test]
async fn close_resolves_futures_stops_tasks_and_tells_each_callback_once() {
    let (setup, tasks) = (Setup::with_ids().await, tokio::runtime::Handle::current().metrics());
    let (stream, _, reasons) = open(&setup, ApiVersion::V1, Type::Committed).await;
    let tasks_before = tasks.num_alive_tasks();
    setup.fail(Call::Append, Fault::Silence);
    let pending = [stream.send(row(0)), stream.send(row(1))];
    until(async || setup.warehouse.faults().pending() == 0).await;

    let reason = Status::new(Code::Aborted, "enough");
    stream.close(Some(reason.clone()));
    stream.close(None);
    for future in pending.into_iter().chain([stream.send(row(2))]) {
        assert_eq!(future.await, Err(AppendError::Closed(Some(reason.clone()))));
    }
    let late = reasons.clone();
    stream.add_close_callback(move |why| late.lock().unwrap().push(why.map(Status::code)));
    assert!(!stream.is_active());
    until(async || tasks.num_alive_tasks() <= tasks_before).await;
    drop(stream);
    assert_eq!(*reasons.lock().unwrap(), [Some(Code::Aborted); 2]);
}

#[tokio::test]
async fn after_a_failed_connection_v1_connects_again() {
    let setup = Setup::with_ids().await;
    let (stream, _, reasons) = open(&setup, ApiVersion::V1, Type::Committed).await;
    setup.fail(Call::Append, Fault::Cut);
    for future in [stream.send(row(0)), stream.send(row(1))] {
        assert!(matches!(future.await, Err(AppendError::Connection(_))));
    }
    assert!(!stream.is_active());
    stream.send(row(0)).await.unwrap();
    assert_eq!(*reasons.lock().unwrap(), []);
    drop(stream);
    assert_eq!(*reasons.lock().unwrap(), [None]);
}

#[tokio::test]
async fn after_a_failed_connection_v1beta2_is_closed() {
    let setup = Setup::with_ids().await;
    let (stream, _, reasons) = open(&setup, ApiVersion::V1Beta2, Type::Committed).await;
    setup.fail(Call::Append, Fault::Cut);
    assert!(matches!(stream.send(row(0)).await, Err(AppendError::Connection(_))));
    assert_eq!(*reasons.lock().unwrap(), [Some(Code::Unavailable)]);
    assert!(matches!(stream.send(row(0)).await, Err(AppendError::Closed(Some(_)))));
}

#[tokio::test]
async fn an_incomplete_template_a_bad_header_or_another_stream_is_refused() {
    let setup = Setup::with_ids().await;
    let (stream, name, _) = open(&setup, ApiVersion::V1, Type::Committed).await;
    let new = |template, metadata| AppendRowsStream::new(&setup.client, template, metadata);
    assert!(new(template(""), &[]).is_err());
    assert!(new(AppendRowsRequest { rows: None, ..template(&name) }, &[]).is_err());
    assert!(new(template(&name), &[("x-note", "two\nlines")]).is_err());
    let elsewhere = AppendRowsRequest { write_stream: format!("{name}x"), ..row(0) };
    assert!(matches!(stream.send(elsewhere).await, Err(AppendError::NotSent(_))));
}
