//! A consumer as a stream.

use futures_util::{FutureExt, StreamExt};
use rowonce::consumer::{Fault as Cause, RecordStream};

use crate::consumer::*;
use crate::*;

async fn take(records: &mut RecordStream, count: usize) -> Vec<Value> {
    records.take(count).map(|record| record.unwrap().row().unwrap().unwrap()).collect().await
}

#[tokio::test]
async fn automatic_commit_never_passes_what_was_handed_out() {
    // A close commits a batch that was handed out whole; a drop only the batches before it.
    for (taken, lag_if_dropped, lag_if_closed) in [(1, 9, 9), (3, 9, 6), (4, 6, 6), (6, 6, 3)] {
        let setup = Setup::filled(9).await;
        let mut records = setup.member().build().await.unwrap().into_stream(3);
        assert_eq!(take(&mut records, taken).await, ids(0..taken as u64));
        assert_eq!(setup.lag().await, lag_if_dropped, "after {taken}");
        records.close().await.unwrap();
        assert_eq!(setup.lag().await, lag_if_closed, "after {taken}");
    }
}

#[tokio::test]
async fn a_manual_commit_covers_only_whole_batches() {
    let setup = Setup::filled(9).await;
    let mut records = setup.manual().await.into_stream(3);
    for (more, lag) in [(0, 9), (2, 9), (2, 6), (2, 3), (1, 3)] {
        take(&mut records, more).await;
        records.commit().await.unwrap();
        assert_eq!(setup.lag().await, lag);
    }
    assert_eq!(rest(&mut records.into_consumer().await.unwrap()).await, [6, 7, 8]);
}

#[tokio::test]
async fn it_waits_for_more_through_a_cancellation_and_ends_after_an_error() {
    let setup = Setup::filled(1).await;
    let mut records = setup.member().build().await.unwrap().into_stream(10);
    take(&mut records, 1).await;
    assert!(records.next().now_or_never().is_none());
    records.commit().await.unwrap();
    setup.append(TABLE, 1..3).await;
    let mut records = tokio::spawn(async move {
        assert_eq!(take(&mut records, 2).await, ids(1..3));
        records
    })
    .await
    .unwrap();

    setup.client.delete_group(GROUP, None, true).await.unwrap();
    assert_eq!(cause(records.next().await.unwrap()), Cause::UnknownGroup);
    assert!(records.next().await.is_none());
}
