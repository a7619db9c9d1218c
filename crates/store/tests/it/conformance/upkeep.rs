use std::time::Duration;

use rowonce_store::{Error, Outcome, Store, Txn};

use crate::site::Site;
use crate::{commit, publish, read, stage};

async fn replace(store: &Store, first: u64, rows: &'static str) {
    let (positions, body) = (first..first + rows.len() as u64, store.prepare(rows.into()).await);
    let outcome = commit(store, |txn| txn.replace("log", positions, body.unwrap(), 9)).await;
    assert_eq!(outcome, Outcome::Committed);
}

async fn stored_batches(store: &Store) -> u64 {
    store.check().await.unwrap().batches
}

pub(super) async fn a_replacement_keeps_positions_and_frees_a_batch_with_its_last_row(site: &Site) {
    let store = site.open().await;
    stage(&store, "s", 0, "abc").await;
    stage(&store, "s", 3, "def").await;
    publish(&store, "s", 0..5).await;
    let before = store.read_log("log", 0..5, 9).await.unwrap();

    replace(&store, 0, "ABCD").await;
    assert_eq!(read(&store, 0).await.unwrap(), b"ABCDe");
    assert!(store.read_batches(&before).await.unwrap().is_empty());
    publish(&store, "s", 5..6).await;
    assert_eq!((read(&store, 3).await.unwrap(), stored_batches(&store).await), (b"Def".into(), 2));

    replace(&store, 4, "EF").await;
    assert_eq!(
        (read(&store, 0).await.unwrap(), stored_batches(&store).await),
        (b"ABCDEF".into(), 2)
    );
    let head = store.head("log").await.unwrap();
    assert_eq!((head.rows, head.bytes, head.compacted), (6, 6, 6));
    assert!(store.uncompacted().await.unwrap().is_empty());
}

pub(super) async fn dropping_staged_rows_spares_the_published_ones_until_they_are_replaced(
    site: &Site,
) {
    let store = site.open().await;
    for (first_row, rows) in [(0, "ab"), (2, "cde"), (5, "fg")] {
        stage(&store, "s", first_row, rows).await;
    }
    publish(&store, "s", 0..4).await;
    replace(&store, 0, "ABC").await;
    let _ = commit(&store, |txn| txn.drop_staged("log", "s")).await;
    assert_eq!((read(&store, 0).await.unwrap(), stored_batches(&store).await), (b"ABCd".into(), 2));
    replace(&store, 0, "WXYZ").await;
    assert_eq!(stored_batches(&store).await, 1);
}

pub(super) async fn marks_and_times_lie_between_rows_and_trimmed_rows_are_an_error(site: &Site) {
    let store = site.open().await;
    stage(&store, "s", 0, "abcd").await;
    for row in 0..4 {
        let _ = commit(&store, |txn| txn.mark("log", "m").publish("log", "s", row..row + 1)).await;
    }
    let (_, marks) = store.marks("log").await.unwrap();
    assert_eq!(marks.iter().map(|mark| mark.position).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(store.find_time("log", marks[1].at_micros).await.unwrap(), 2..2);
    replace(&store, 1, "BC").await;
    assert_eq!(store.find_time("log", marks[1].at_micros).await.unwrap(), 1..3);

    let _ = commit(&store, |txn| txn.trim("log", 3, 4)).await;
    assert_eq!(store.marks("log").await.unwrap().1, marks[3..]);
    assert_eq!(read(&store, 3).await.unwrap(), b"d");
    assert_eq!(read(&store, 2).await, Err(Error::Trimmed { position: 2, start: 3 }));
}

pub(super) async fn the_sweep_takes_only_old_orphans_and_they_can_no_longer_be_committed(
    site: &Site,
) {
    let store = site.open().await;
    stage(&store, "s", 0, vec![1; 1 << 20]).await;
    let orphan = store.prepare(vec![2; 1 << 20].into()).await.unwrap();

    assert_eq!(store.sweep(Duration::from_secs(3600)).await, Ok(0));
    assert_eq!(store.sweep(Duration::ZERO).await, Ok(1));
    assert_eq!(site.batch_files().await.len(), 1);
    let mut late = Txn::new();
    late.stage("log", "late", 0..1, orphan);
    assert_eq!(store.commit(late).await, Err(Error::Swept));
    stage(&store, "new", 0, vec![3; 1 << 20]).await;
}
