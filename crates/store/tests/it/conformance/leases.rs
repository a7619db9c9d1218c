use rowonce_store::{Error, Outcome, Txn};

use crate::site::Site;
use crate::{commit, until};

pub(super) async fn a_lease_has_one_holder_and_fences_the_last(site: &Site) {
    let store = site.open().await;
    let (first, second) = (store.join().await.unwrap(), store.join().await.unwrap());
    let lease = first.lock("kind", "a").await.unwrap().unwrap();
    assert!(second.lock("kind", "a").await.unwrap().is_none());
    assert_eq!(commit(&lease.store(), |txn| txn.put("by", "first")).await, Outcome::Committed);

    first.leave().await.unwrap();
    let next = until(async || second.lock("kind", "a").await.unwrap()).await;
    let mut late = Txn::new();
    late.put("by", "nobody");
    assert_eq!(lease.store().commit(late).await, Err(Error::Fenced));
    assert_eq!(store.get("by").await.unwrap().unwrap().value, "first");

    drop(lease);
    assert_eq!(commit(&next.store(), |txn| txn.put("by", "second")).await, Outcome::Committed);
    drop(next);
    until(async || (!second.is_held("kind", "a").await.unwrap()).then_some(())).await;
}

pub(super) async fn a_node_that_joins_is_handed_its_share(site: &Site) {
    let store = site.open().await;
    let first = store.join().await.unwrap();
    let a = first.acquire("kind", "a").await.unwrap().unwrap();
    let b = first.acquire("kind", "b").await.unwrap().unwrap();
    let second = store.join().await.unwrap();
    let name = tokio::select! {
        () = a.unwanted() => "a",
        () = b.unwanted() => "b",
    };
    let _kept = [("a", a), ("b", b)].into_iter().filter(|it| it.0 != name).collect::<Vec<_>>();
    until(async || (!first.is_held("kind", name).await.unwrap()).then_some(())).await;
    assert!(first.acquire("kind", name).await.unwrap().is_none(), "it is left to the other");
    assert!(second.acquire("kind", name).await.unwrap().is_some());
}
