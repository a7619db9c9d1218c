use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use object_store::ObjectStoreExt;
use rowonce_store::{Error, Store};

use crate::site::Site;
use crate::{commit, publish, read, stage};

pub(super) async fn a_copy_goes_to_a_folder_and_back_with_staged_rows_and_versions(site: &Site) {
    let (first, second) = (Site::embedded(), Site::embedded());
    let (source, large) = (first.open().await, vec![7; 1 << 20]);
    stage(&source, "s", 0, "abc").await;
    stage(&source, "pending", 0, large.clone()).await;
    let _ =
        commit(&source, |txn| txn.put("é", "1").mark("log", "m").publish("log", "s", 0..3)).await;
    let (record, marks) = (source.get("é").await.unwrap().unwrap(), source.marks("log").await);

    let (middle, last) = (site.open().await, second.open().await);
    let copied = source.copy_to(&middle).await.unwrap();
    assert_eq!((copied.records, copied.batches, copied.bytes), (1, 2, 3 + (1 << 20)));
    assert_eq!(middle.copy_to(&last).await, Ok(copied));
    assert_eq!((last.get("é").await, last.marks("log").await), (Ok(Some(record)), marks));
    assert_eq!(read(&last, 0).await.unwrap(), b"abc");
    publish(&last, "pending", 0..1 << 20).await;
    assert!(read(&last, 3).await.unwrap() == large);
    assert!(matches!(source.copy_to(&middle).await, Err(Error::Unsuitable { .. })));
}

pub(super) async fn a_copy_is_of_one_moment_while_files_are_replaced_and_swept(site: &Site) {
    const ROWS: u64 = 300_000;
    let (store, is_done) = (site.open().await, AtomicBool::new(false));
    stage(&store, "s", 0, vec![0; ROWS as usize]).await;
    let _ = commit(&store, |txn| txn.publish("log", "s", 0..ROWS).put("round", vec![0])).await;
    let churn = async {
        for round in (1..=u8::MAX).take_while(|_| !is_done.load(Ordering::SeqCst)) {
            let body = store.prepare(vec![round; ROWS as usize].into()).await.unwrap();
            let _ =
                commit(&store, |it| it.replace("log", 0..ROWS, body, 1).put("round", vec![round]))
                    .await;
            store.sweep(Duration::ZERO).await.unwrap();
        }
    };
    let copy = async {
        for _ in 0..3 {
            let folder = Site::embedded();
            let copy = folder.open().await;
            store.copy_to(&copy).await.unwrap();
            let round = copy.get("round").await.unwrap().unwrap().value[0];
            assert!(read(&copy, 0).await.unwrap() == vec![round; ROWS as usize]);
            assert_eq!(store.check().await.unwrap().damage, []);
        }
        is_done.store(true, Ordering::SeqCst);
    };
    tokio::join!(churn, copy);
}

pub(super) async fn a_check_names_each_piece_of_damage_and_no_copy_is_made_of_it(site: &Site) {
    let store = site.open().await;
    stage(&store, "s", 0, "abc").await;
    stage(&store, "s", 3, "def").await;
    stage(&store, "large", 0, vec![7; 1 << 20]).await;
    let _ = commit(&store, |txn| txn.put("a", "1").publish("log", "s", 0..6)).await;
    let checked = store.check().await.unwrap();
    assert_eq!((checked.records, checked.batches, checked.damage), (1, 3, vec![]));

    let file = site.batch_files().await.remove(0);
    site.objects().delete(&file).await.unwrap();
    site.tamper("UPDATE records SET checksum = 0");
    site.tamper("UPDATE batches SET checksum = 0 WHERE segment = 's' AND first_row = 0");
    site.tamper("DELETE FROM batches WHERE first_row = 3");
    let damage = store.check().await.unwrap().damage;
    let parts = ["record \"a\"", "a batch in the database", "row 3", file.filename().unwrap()];
    assert_eq!(damage.len(), parts.len(), "{damage:?}");
    for (damage, part) in damage.iter().zip(parts) {
        assert!(damage.what.contains(part), "{damage:?}");
    }
    let folder = Site::embedded();
    let copy: Store = folder.open().await;
    assert!(matches!(store.copy_to(&copy).await, Err(Error::Damaged { .. })));
    assert_eq!(copy.check().await.unwrap().batches, 0);
}
