//! Cursors that are forged, stale or foreign.

use bytes::Bytes;
use rowonce::consumer::{Fault as Cause, Start};
use rowonce_transport::NosqlApi;
use rowonce_wire::nosql::{
    ConsumerRequest, CreateConsumer, Error, Operation, PollRequest, Request, Response, TableStart,
};

use crate::consumer::*;
use crate::*;

impl Setup {
    /// The cursor in the answer to a call that no `Consumer` would make.
    async fn send(&self, operation: Operation) -> Result<Bytes, Error> {
        Ok(match self.warehouse.store().warehouse().call(Request::new(operation)).await? {
            Response::Consumer { cursor } => cursor.unwrap_or_default(),
            Response::Poll(polled) => polled.cursor.unwrap(),
            other => panic!("{other:?}"),
        })
    }

    async fn table_start(&self, remove: bool) -> Vec<TableStart> {
        let ocid = self.client.streamed_table(TABLE, None).await.unwrap().ocid().into();
        vec![TableStart { ocid, start: Start::Earliest, remove }]
    }

    /// That of an automatic member, which any call may commit, behind the first three events.
    async fn cursor(&self) -> Bytes {
        let tables = self.table_start(false).await;
        let (group, static_id) = (GROUP.into(), Some("a".into()));
        let create = CreateConsumer { group, tables, static_id, ..CreateConsumer::default() };
        let cursor = self.send(Operation::Consumer(ConsumerRequest::Create(create))).await.unwrap();
        self.send(Operation::Poll(PollRequest { cursor, limit: 3, wait_ms: 0 })).await.unwrap()
    }

    /// Presents it in every call. A close may succeed, since closing twice does.
    async fn assert_refused(&self, cursor: Bytes, cause: Cause) {
        let (cursor, tables) = (|| cursor.clone(), self.table_start(true).await);
        for operation in [
            Operation::Poll(PollRequest { cursor: cursor(), limit: 3, wait_ms: 0 }),
            Operation::Consumer(ConsumerRequest::Commit { cursor: cursor() }),
            Operation::Consumer(ConsumerRequest::Update { cursor: cursor(), tables }),
        ] {
            let error = self.send(operation.clone()).await.unwrap_err();
            assert_eq!(error.fault, Some(cause), "{operation:?}: {error}");
            assert!(error.message.contains("; "), "it names the way out: {error}");
        }
        self.send(Operation::Consumer(ConsumerRequest::Reset { cursor: cursor() })).await.ok();
        self.send(Operation::Consumer(ConsumerRequest::Close { cursor: cursor() })).await.ok();
        let group = self.client.group(GROUP, None).await.unwrap();
        assert_eq!((group.tables.len(), group.lag()), (1, 5), "nothing has moved");
    }
}

#[tokio::test]
async fn a_forged_cursor_moves_nothing() {
    let setup = Setup::filled(5).await;
    let cursor = setup.cursor().await;
    for at in 0..cursor.len() {
        let mut forged = cursor.to_vec();
        forged[at] ^= 1;
        setup.assert_refused(forged.into(), Cause::BadCursor).await;
        setup.assert_refused(cursor.slice(..at), Cause::BadCursor).await;
    }
    setup.send(Operation::Consumer(ConsumerRequest::Commit { cursor })).await.unwrap();
    assert_eq!(setup.lag().await, 2, "the true one still works");
}

#[tokio::test]
async fn a_cursor_of_another_store_moves_nothing() {
    let (setup, other) = (Setup::filled(5).await, Setup::filled(5).await);
    setup.cursor().await;
    setup.assert_refused(other.cursor().await, Cause::BadCursor).await;
}

#[tokio::test]
async fn a_cursor_from_before_a_delete_a_takeover_or_a_reset_moves_nothing() {
    let setup = Setup::filled(5).await;
    let of_deleted = setup.cursor().await;
    setup.client.delete_group(GROUP, None, true).await.unwrap();
    let of_replaced = setup.cursor().await;
    setup.assert_refused(of_deleted, Cause::UnknownGroup).await;

    let before_reset = setup.cursor().await;
    setup.assert_refused(of_replaced, Cause::Fenced).await;

    let reset = ConsumerRequest::Reset { cursor: before_reset.clone() };
    setup.send(Operation::Consumer(reset)).await.unwrap();
    setup.assert_refused(before_reset, Cause::StaleCursor).await;
}

#[tokio::test]
async fn a_bundle_of_another_consumer_or_from_before_a_reset_commits_nothing() {
    let setup = Setup::filled(5).await;
    let other = setup.client.consumer("other").table(TABLE, Start::Earliest).manual_commit();
    let foreign = other.build().await.unwrap().poll(5, PATIENCE).await.unwrap();
    let mut consumer = setup.manual().await;
    let stale = consumer.poll(5, PATIENCE).await.unwrap();
    assert_eq!(cause(consumer.commit_bundle(&foreign).await), Cause::StaleCursor);
    consumer.reset().await.unwrap();
    assert_eq!(cause(consumer.commit_bundle(&stale).await), Cause::StaleCursor);

    let before_force = consumer.poll(5, PATIENCE).await.unwrap();
    setup.member().force_reset().build().await.unwrap().close().await.unwrap();
    assert_eq!(cause(consumer.commit_bundle(&before_force).await), Cause::StaleCursor);
    let groups = setup.client.groups(None).await.unwrap();
    assert_eq!(groups.iter().map(|group| group.lag()).collect::<Vec<_>>(), [5, 5]);
    assert_eq!(rest(&mut consumer).await, [0, 1, 2, 3, 4]);
}
