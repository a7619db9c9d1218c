//! Tests of the store on real files, and on real PostgreSQL and MinIO.

mod conformance;
mod damage;
mod postgres_minio_faults;
mod site;
mod sqlite;

use std::time::{Duration, Instant};

use bytes::Bytes;
use rowonce_store::{Error, Outcome, Store, Txn};
use tempfile::TempDir;

async fn new_store() -> (Store, TempDir) {
    let directory = TempDir::new().unwrap();
    (Store::open(directory.path()).await.unwrap(), directory)
}

async fn commit(store: &Store, build: impl FnOnce(&mut Txn) -> &mut Txn) -> Outcome {
    let mut txn = Txn::new();
    build(&mut txn);
    store.commit(txn).await.unwrap()
}

/// Stages a batch in which each byte stands for a row.
async fn stage(store: &Store, segment: &str, first_row: u64, rows: impl Into<Bytes>) {
    let rows: Bytes = rows.into();
    let range = first_row..first_row + rows.len() as u64;
    let body = store.prepare(rows).await.unwrap();
    assert_eq!(
        commit(store, |txn| txn.stage("log", segment, range, body)).await,
        Outcome::Committed
    );
}

async fn publish(store: &Store, segment: &str, rows: std::ops::Range<u64>) {
    assert_eq!(commit(store, |txn| txn.publish("log", segment, rows)).await, Outcome::Committed);
}

async fn read(store: &Store, from: u64) -> Result<Vec<u8>, Error> {
    let mut rows = Vec::new();
    for slice in store.read_log("log", from..u64::MAX, u32::MAX).await? {
        assert_eq!(slice.position, from + rows.len() as u64);
        let batch = store.read_batches(std::slice::from_ref(&slice)).await?.remove(0);
        rows.extend(&batch[slice.rows.start as usize..slice.rows.end as usize]);
    }
    Ok(rows)
}

async fn until<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "it never came about");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn batch_files(directory: &TempDir) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(directory.path().join("batches")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}
