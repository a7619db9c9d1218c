use futures_util::future::join_all;
use rowonce_store::{Error, Outcome, Txn};

use crate::site::Site;
use crate::{commit, publish, read, stage};

pub(super) async fn a_failed_guard_writes_nothing(site: &Site) {
    let store = site.open().await;
    assert_eq!(commit(&store, |txn| txn.guard("a", None).put("a", "1")).await, Outcome::Committed);
    let again = commit(&store, |txn| txn.put("b", "2").guard("a", None).put("a", "2")).await;
    assert_eq!(again, Outcome::Conflict);
    assert_eq!(store.get("a").await.unwrap().unwrap().value, "1");
    assert_eq!(store.get("b").await.unwrap(), None);
}

pub(super) async fn a_recreated_record_does_not_satisfy_an_old_guard(site: &Site) {
    let store = site.open().await;
    let _ = commit(&store, |txn| txn.put("a", "1")).await;
    let old = store.get("a").await.unwrap().unwrap();
    let _ = commit(&store, |txn| txn.delete("a")).await;
    let _ = commit(&store, |txn| txn.put("a", "1")).await;
    assert_eq!(commit(&store, |txn| txn.guard_unchanged(&old)).await, Outcome::Conflict);
}

pub(super) async fn a_repeated_transaction_applies_once(site: &Site) {
    let store = site.open().await;
    stage(&store, "s", 0, "abc").await;
    let mut txn = Txn::new();
    txn.guard_log_end("log", 0).publish("log", "s", 0..3);
    assert_eq!(store.commit(txn.clone()).await, Ok(Outcome::Committed));
    assert_eq!(store.commit(txn).await, Ok(Outcome::Committed));
    assert_eq!(read(&store, 0).await.unwrap(), b"abc");
    assert_eq!(commit(&store, |txn| txn.guard_log_end("log", 0)).await, Outcome::Conflict);
}

pub(super) async fn lists_page_in_key_order_within_their_prefix(site: &Site) {
    let store = site.open().await;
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

pub(super) async fn readers_see_published_rows_only_in_publishing_order(site: &Site) {
    let store = site.open().await;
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

pub(super) async fn ordinals_are_those_of_one_segment_in_the_order_of_its_rows(site: &Site) {
    let (store, largest) = (site.open().await, i64::MAX as u64);
    for (segment, rows, ordinal) in
        [("s", 0..2, Some(largest)), ("s", 2..4, None), ("s", 4..6, Some(0)), ("t", 0..2, Some(1))]
    {
        let body = store.prepare("ab".into()).await.unwrap();
        let staged = commit(&store, |txn| txn.stage_at("log", segment, rows, body, ordinal)).await;
        assert_eq!(staged, Outcome::Committed);
    }
    assert_eq!(store.ordinals("log", "s").await.unwrap(), [(0..2, largest), (4..6, 0)]);
}

pub(super) async fn an_impossible_write_fails_its_own_transaction_only(site: &Site) {
    let store = site.open().await;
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

pub(super) async fn large_batches_survive_reopening_and_leave_with_their_log(site: &Site) {
    let store = site.open().await;
    let large = vec![7; 2 << 20];
    stage(&store, "s", 0, large.clone()).await;
    publish(&store, "s", 0..large.len() as u64).await;
    drop(store);

    let store = site.open().await;
    assert_eq!(site.batch_files().await.len(), 1);
    assert!(read(&store, 0).await.unwrap() == large);
    let _ = commit(&store, |txn| txn.drop_log("log")).await;
    assert_eq!(site.batch_files().await.len(), 0);
    assert_eq!(store.head("log").await.unwrap().rows, 0);
}

pub(super) async fn handles_that_open_and_write_at_once_lose_no_update(site: &Site) {
    let count_to_20 = async |_| {
        let store = site.open().await;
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

pub(super) async fn rows_that_several_handles_publish_at_once_each_get_a_position(site: &Site) {
    let write = async |letter: u8| {
        let (store, segment) = (site.open().await, letter.to_string());
        stage(&store, &segment, 0, vec![letter; 15]).await;
        for row in 0..15 {
            publish(&store, &segment, row..row + 1).await;
        }
        store
    };
    let mut rows = read(&join_all(b"abc".map(write)).await[0], 0).await.unwrap();
    rows.sort();
    assert_eq!(rows, b"abc".map(|letter| [letter; 15]).concat());
}

pub(super) async fn of_two_that_guard_what_the_other_writes_only_one_holds(site: &Site) {
    let (first, second) = (site.open().await, site.open().await);
    for round in 0..25 {
        let (a, b) = (format!("a{round}"), format!("b{round}"));
        let outcomes = tokio::join!(
            commit(&first, |txn| txn.guard(&a, None).put(&b, "")),
            commit(&second, |txn| txn.guard(&b, None).put(&a, "")),
        );
        assert_ne!(outcomes.0, outcomes.1);
    }
}

pub(super) async fn a_key_may_hold_any_text(site: &Site) {
    let (store, key) = (site.open().await, "nul\0 '?1' \\x00 \u{10fffe}");
    let _ = commit(&store, |txn| txn.put(key, "\0")).await;
    assert_eq!(store.list("nul", "", 9).await.unwrap()[0].key, key);
}

pub(super) async fn a_newer_format_is_refused(site: &Site) {
    let store = site.open().await;
    site.tamper("UPDATE meta SET value = 2 WHERE name = 'format'");
    assert!(matches!(site.try_open().await, Err(Error::NewerFormat { found: 2, .. })));
    assert!(matches!(store.commit(Txn::new()).await, Err(Error::NewerFormat { found: 2, .. })));
}
