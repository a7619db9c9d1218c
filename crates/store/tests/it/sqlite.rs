//! What only the embedded store does.

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use rowonce_store::Outcome;

use crate::{batch_files, commit, new_store, stage};

#[tokio::test]
async fn transactions_that_wait_together_share_a_sync() {
    let (store, directory) = new_store().await;
    // Holding the write lock keeps the first group waiting until all others are queued.
    let other = rusqlite::Connection::open(directory.path().join("store.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let put = async |key: u32| commit(&store, |txn| txn.put(&key.to_string(), "")).await;
    let mut all = Box::pin(tokio::task::unconstrained(join_all((0..25).map(put))));
    assert!(futures_util::FutureExt::now_or_never(&mut all).is_none());
    other.execute_batch("ROLLBACK").unwrap();

    assert_eq!(all.await, [Outcome::Committed; 25]);
    assert!(store.groups_committed() <= 2, "{} syncs", store.groups_committed());
}

#[tokio::test]
async fn the_sweep_takes_unfinished_files_and_spares_those_of_others() {
    let (store, directory) = new_store().await;
    stage(&store, "s", 0, vec![1; 1 << 20]).await;
    let unfinished = format!("{}#1", batch_files(&directory)[0].display());
    fs::write(unfinished, "cut short").unwrap();
    fs::write(directory.path().join("batches/notes.txt"), "not ours").unwrap();
    assert_eq!(store.sweep(Duration::ZERO).await, Ok(1));
    assert_eq!(batch_files(&directory).len(), 2);
}
