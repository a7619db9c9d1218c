//! The four stream types, offsets, and what survives a restart.

use rowonce_transport::{Result, TableApi, WriteApi};
use rowonce_wire::storage::append_rows_request::Rows;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::write_stream::Type::{Buffered, Committed, Pending};
use rowonce_wire::storage::{
    BatchCommitWriteStreamsRequest, FinalizeWriteStreamRequest, FlushRowsRequest,
    GetWriteStreamRequest, WriteStreamView,
};
use rowonce_wire::{Code, TableName};

use crate::support::{Fixture, id_request, ids, outcome};

pub(crate) async fn finalize(fixture: &Fixture, stream: &str) -> Result<i64> {
    let request = FinalizeWriteStreamRequest { name: stream.into() };
    Ok(fixture.warehouse.finalize_write_stream(request).await?.row_count)
}

async fn flush(fixture: &Fixture, stream: &str, offset: Option<i64>) -> Result<i64> {
    let request = FlushRowsRequest { write_stream: stream.into(), offset };
    Ok(fixture.warehouse.flush_rows(request).await?.offset)
}

/// The causes of the commit's errors.
async fn commit(fixture: &Fixture, table: &TableName, streams: &[&str]) -> Vec<Cause> {
    let write_streams = streams.iter().map(ToString::to_string).collect();
    let request = BatchCommitWriteStreamsRequest { parent: table.path(), write_streams };
    let response = fixture.warehouse.batch_commit_write_streams(request).await.unwrap();
    assert_eq!(response.commit_time.is_some(), response.stream_errors.is_empty());
    response.stream_errors.iter().map(|error| error.code()).collect()
}

#[tokio::test]
async fn default_stream_exists_under_both_spellings() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    for (id, spelling) in [(1, "_default"), (2, "streams/_default")] {
        let name = format!("{}/{spelling}", table.path());
        let get = GetWriteStreamRequest { name: name.clone(), view: WriteStreamView::Full.into() };
        let stream = fixture.warehouse.get_write_stream(get).await.unwrap();
        assert_eq!(stream.table_schema.unwrap().fields[0].name, "id");
        assert_eq!(stream.location, "us");

        let response = fixture.connect().call(id_request(&name, None, &[id])).await.unwrap();
        assert_eq!(response.write_stream, name);
        assert_eq!(outcome(response), Ok(None));
    }
    assert_eq!(fixture.read(&table).await, ids([1, 2]));
}

#[tokio::test]
async fn default_stream_takes_no_offset_finalize_or_flush() {
    let fixture = Fixture::new().await;
    let stream = fixture.create_table("t", "id:INT64").await.default_stream().to_string();
    for refused in [
        fixture.connect().append(id_request(&stream, Some(0), &[1])).await.unwrap_err(),
        finalize(&fixture, &stream).await.unwrap_err(),
        flush(&fixture, &stream, Some(0)).await.unwrap_err(),
    ] {
        assert_eq!(refused.code(), Code::InvalidArgument);
    }
}

#[tokio::test]
async fn append_must_start_at_the_end_of_its_stream() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    for kind in [Committed, Pending, Buffered] {
        let (stream, mut connection) =
            (fixture.create_stream(&table, kind).await, fixture.connect());
        for (offset, rows) in [(0, &[1, 2][..]), (0, &[1, 2]), (1, &[2, 3]), (5, &[3]), (2, &[3])] {
            connection.send(id_request(&stream, Some(offset), rows));
        }
        assert_eq!(outcome(connection.receive().await.unwrap()), Ok(Some(0)));
        for (code, cause, place, offset) in [
            (Code::AlreadyExists, Cause::OffsetAlreadyExists, "within", 0),
            (Code::AlreadyExists, Cause::OffsetAlreadyExists, "within", 1),
            (Code::OutOfRange, Cause::OffsetOutOfRange, "beyond", 5),
        ] {
            let status = outcome(connection.receive().await.unwrap()).unwrap_err();
            let text =
                format!("The offset is {place} stream, expected offset 2, received {offset}");
            assert_eq!(status.message, format!("{text} Entity: {stream}"));
            let detail = status.storage_error().unwrap();
            assert_eq!((status.code(), detail.code()), (code, cause));
            assert_eq!((detail.error_message, detail.entity), (text, stream.clone()));
        }
        assert_eq!(outcome(connection.receive().await.unwrap()), Ok(Some(2)));
        assert_eq!(finalize(&fixture, &stream).await, Ok(3));
    }
    assert_eq!(fixture.read(&table).await, ids([1, 2, 3]));
}

#[tokio::test]
async fn acknowledged_rows_are_visible_without_a_finalize() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, mut connection) =
        (fixture.create_stream(&table, Committed).await, fixture.connect());
    assert_eq!(connection.append(id_request(&stream, Some(0), &[7])).await, Ok(Some(0)));
    assert_eq!(fixture.read(&table).await, ids([7]));
}

#[tokio::test]
async fn pending_streams_commit_one_after_another() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    for round in [0, 2] {
        let (stream, mut connection) =
            (fixture.create_stream(&table, Pending).await, fixture.connect());
        connection.append(id_request(&stream, None, &[round])).await.unwrap();
        let mut bare = id_request(&"", None, &[round + 1]);
        let Some(Rows::ProtoRows(data)) = &mut bare.rows else { unreachable!() };
        data.writer_schema = None;
        assert_eq!(connection.append(bare).await, Ok(Some(1)));
        assert_eq!(finalize(&fixture, &stream).await, Ok(2));
        assert_eq!(fixture.read(&table).await, ids(0..round));
        assert_eq!(commit(&fixture, &table, &[&stream]).await, []);
        assert_eq!(fixture.read(&table).await, ids(0..round + 2));
    }
}

#[tokio::test]
async fn batch_commit_takes_all_streams_or_none() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let ready = fixture.create_stream(&table, Pending).await;
    fixture.connect().append(id_request(&ready, None, &[1])).await.unwrap();
    finalize(&fixture, &ready).await.unwrap();
    for (other, cause) in [
        (fixture.create_stream(&table, Pending).await, Cause::InvalidStreamState),
        (fixture.create_stream(&table, Committed).await, Cause::InvalidStreamType),
        (format!("{}/streams/none", table.path()), Cause::StreamNotFound),
    ] {
        assert_eq!(commit(&fixture, &table, &[&ready, &other]).await, [cause]);
        assert_eq!(fixture.read(&table).await, ids([]));
    }
    assert_eq!(commit(&fixture, &table, &[&ready]).await, []);
    assert_eq!(commit(&fixture, &table, &[&ready]).await, [Cause::StreamAlreadyCommitted]);
    assert_eq!(fixture.read(&table).await, ids([1]));
}

#[tokio::test]
async fn buffered_rows_are_visible_up_to_the_flushed_offset() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, mut connection) =
        (fixture.create_stream(&table, Buffered).await, fixture.connect());
    connection.append(id_request(&stream, Some(0), &[0, 1, 2])).await.unwrap();
    assert_eq!(flush(&fixture, &stream, None).await, Ok(0));
    assert_eq!(fixture.read(&table).await, ids([0]));
    assert_eq!(flush(&fixture, &stream, Some(3)).await.unwrap_err().code(), Code::OutOfRange);
    connection.append(id_request(&stream, Some(3), &[3, 4])).await.unwrap();
    assert_eq!(flush(&fixture, &stream, Some(3)).await, Ok(3));
    assert_eq!(finalize(&fixture, &stream).await, Ok(5));
    assert_eq!(fixture.read(&table).await, ids(0..4));
}

#[tokio::test]
async fn append_to_a_finalized_stream_ends_the_connection() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (stream, mut holder) = (fixture.create_stream(&table, Committed).await, fixture.connect());
    holder.append(id_request(&stream, None, &[1])).await.unwrap();
    finalize(&fixture, &stream).await.unwrap();
    for mut connection in [holder, fixture.connect()] {
        let status = connection.call(id_request(&stream, None, &[2])).await.unwrap_err();
        assert_eq!(status.cause(), Some(Cause::StreamFinalized));
        assert!(status.message.ends_with(&format!(" Entity: {stream}")));
    }
    assert_eq!(fixture.read(&table).await, ids([1]));
}

#[tokio::test]
async fn streams_and_offsets_survive_a_restart() {
    let mut fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let mut streams = Vec::new();
    for (id, kind) in [(0, Committed), (2, Buffered), (4, Pending)] {
        let stream = fixture.create_stream(&table, kind).await;
        fixture.connect().append(id_request(&stream, Some(0), &[id])).await.unwrap();
        streams.push((id, stream));
    }
    fixture = fixture.restart().await;
    for (id, stream) in &streams {
        let mut connection = fixture.connect();
        let repeat = connection.append(id_request(stream, Some(0), &[*id])).await;
        assert_eq!(repeat.unwrap_err().code(), Code::AlreadyExists);
        assert_eq!(connection.append(id_request(stream, Some(1), &[id + 1])).await, Ok(Some(1)));
    }
    flush(&fixture, &streams[1].1, Some(1)).await.unwrap();
    finalize(&fixture, &streams[2].1).await.unwrap();
    fixture = fixture.restart().await;
    assert_eq!(commit(&fixture, &table, &[&streams[2].1]).await, []);
    assert_eq!(fixture.read(&table).await, ids(0..6));
}

#[tokio::test]
async fn rows_never_reach_another_table_of_the_same_name() {
    let fixture = Fixture::new().await;
    let (table, mut connection) = (fixture.create_table("t", "id:INT64").await, fixture.connect());
    let request = || id_request(&table.default_stream(), None, &[1]);
    connection.append(request()).await.unwrap();
    fixture.warehouse.delete_table(&table).await.unwrap();
    let missing = fixture.connect().call(request()).await.unwrap_err();
    fixture.create_table("t", "id:INT64").await;
    for status in [missing, connection.call(request()).await.unwrap_err()] {
        assert_eq!((status.code(), status.cause()), (Code::NotFound, Some(Cause::TableNotFound)));
    }
    assert_eq!(fixture.read(&table).await, ids([]));
}
