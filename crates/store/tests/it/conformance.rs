use futures_util::future::join_all;
use rowonce_store::{Outcome, Store, Txn};

use crate::{batch_files, commit, new_store, publish, read, stage};

#[tokio::test]
async fn a_failed_guard_writes_nothing() {
    let (store, _directory) = new_store().await;
    assert_eq!(commit(&store, |txn| txn.guard("a", None).put("a", "1")).await, Outcome::Committed);
    let again = commit(&store, |txn| txn.put("b", "2").guard("a", None).put("a", "2")).await;
    assert_eq!(again, Outcome::Conflict);
    assert_eq!(store.get("a").await.unwrap().unwrap().value, "1");
    assert_eq!(store.get("b").await.unwrap(), None);
}

#[tokio::test]
async fn a_recreated_record_does_not_satisfy_an_old_guard() {
    let (store, _directory) = new_store().await;
    let _ = commit(&store, |txn| txn.put("a", "1")).await;
    let old = store.get("a").await.unwrap().unwrap();
    let _ = commit(&store, |txn| txn.delete("a")).await;
    let _ = commit(&store, |txn| txn.put("a", "1")).await;
    assert_eq!(commit(&store, |txn| txn.guard_unchanged(&old)).await, Outcome::Conflict);
}

#[tokio::test]
async fn a_repeated_transaction_applies_once() {
    let (store, _directory) = new_store().await;
    stage(&store, "s", 0, "abc").await;
    let mut txn = Txn::new();
    txn.guard_log_end("log", 0).publish("log", "s", 0..3);
    assert_eq!(store.commit(txn.clone()).await, Ok(Outcome::Committed));
    assert_eq!(store.commit(txn).await, Ok(Outcome::Committed));
    assert_eq!(read(&store, 0).await.unwrap(), b"abc");
    assert_eq!(commit(&store, |txn| txn.guard_log_end("log", 0)).await, Outcome::Conflict);
}

#[tokio::test]
async fn lists_page_in_key_order_within_their_prefix() {
    let (store, _directory) = new_store().await;
    for key in ["t/é", "t/b", "s/a", "t/a", "t0", "t/%"] {
        let _ = commit(&store, |txn| txn.put(key, "")).await;
    }
    let keys = async |after, limit| -> Vec<String> {
        let records = store.list("t/", after, limit).await.unwrap();
        records.into_iter().map(|record| record.key).collect()
    };
    assert_eq!(keys("", 2).await, ["t/%", "t/a"]);
    assert_eq!(keys("t/a", 9).await, ["t/b", "t/é"]);

    let _ = commit(&store, |txn| txn.delete_prefix("t/")).await;
    assert!(keys("", 9).await.is_empty());
    assert_eq!(store.list("", "", 9).await.unwrap().len(), 2);
}

#[tokio::test]
async fn readers_see_published_rows_only_in_publishing_order() {
    let (store, _directory) = new_store().await;
    stage(&store, "lower", 0, "abc").await;
    stage(&store, "lower", 3, "def").await;
    stage(&store, "upper", 0, "XY").await;
    assert_eq!(read(&store, 0).await.unwrap(), b"");

    publish(&store, "lower", 0..2).await;
    publish(&store, "upper", 0..2).await;
    publish(&store, "lower", 2..5).await;
    for from in 0..=7 {
        assert_eq!(read(&store, from).await.unwrap(), b"abXYcde"[from as usize..]);
    }
    let head = store.head("log").await.unwrap();
    assert_eq!((head.rows, head.bytes), (7, 8));
}

#[tokio::test]
async fn an_impossible_write_fails_its_own_transaction_only() {
    let (store, _directory) = new_store().await;
    stage(&store, "s", 0, "abc").await;
    let (mut bad, mut good) = (Txn::new(), Txn::new());
    bad.put("bad", "").publish("log", "s", 0..4);
    good.put("good", "");
    let (bad, good) = tokio::join!(store.commit(bad), store.commit(good));
    assert!(bad.is_err());
    assert_eq!(good, Ok(Outcome::Committed));
    assert_eq!(store.get("bad").await.unwrap(), None);
    assert_eq!(store.head("log").await.unwrap().rows, 0);
}

#[tokio::test]
async fn large_batches_survive_reopening_and_leave_with_their_log() {
    let (store, directory) = new_store().await;
    let large = vec![7; 2 << 20];
    stage(&store, "s", 0, large.clone()).await;
    publish(&store, "s", 0..large.len() as u64).await;
    drop(store);

    let store = Store::open(directory.path()).await.unwrap();
    assert_eq!(batch_files(&directory).len(), 1);
    assert!(read(&store, 0).await.unwrap() == large);
    let _ = commit(&store, |txn| txn.drop_log("log")).await;
    assert_eq!(batch_files(&directory).len(), 0);
    assert_eq!(store.head("log").await.unwrap().rows, 0);
}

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

#[tokio::test(flavor = "multi_thread")]
async fn handles_that_open_and_write_at_once_lose_no_update() {
    let directory = tempfile::TempDir::new().unwrap();
    let count_to_20 = async |_| {
        let store = Store::open(directory.path()).await.unwrap();
        let mut done = 0;
        while done < 20 {
            let record = store.get("n").await.unwrap();
            let next = vec![record.as_ref().map_or(1, |record| record.value[0] + 1)];
            let version = record.map(|record| record.version);
            let outcome = commit(&store, |txn| txn.guard("n", version).put("n", next)).await;
            done += u8::from(outcome == Outcome::Committed);
        }
        store
    };
    let stores = join_all((0..4).map(count_to_20)).await;
    assert_eq!(stores[0].get("n").await.unwrap().unwrap().value[..], [80]);
}
