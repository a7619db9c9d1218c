//! Runs on the nodes of a cluster, whose clocks differ.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use jiff::SignedDuration;
use parking_lot::Mutex;
use rowonce::{CheckpointError, Checkpoints, ClientCalls, MemoryCheckpoints, async_trait};
use rowonce_api::lease::{Lease, Leases};
use rowonce_client::{Ledger, Swap};
use rowonce_transfer::Options;
use serde_json::json;

use crate::rig::{Process, Rig, until};

type Checked<T> = Result<T, CheckpointError>;

/// The lease of the only config.
struct Cluster {
    records: MemoryCheckpoints,
    client: ClientCalls,
    last: Mutex<Option<Guarded>>,
    looks: AtomicUsize,
}

#[derive(Clone)]
struct Guarded {
    records: MemoryCheckpoints,
    is_held: Arc<AtomicBool>,
}

struct Held(Guarded, ClientCalls);

#[tokio::test]
async fn a_run_moves_when_its_lease_is_lost_whatever_the_clocks_of_the_nodes_say() {
    let mut rig = Rig::new().await;
    let (records, client) = (rig.ledger.clone(), ClientCalls::clone(&rig.warehouse.client()));
    let cluster = Arc::new(Cluster { records, client, last: None.into(), looks: 0.into() });
    rig.options.leases = Some(cluster.clone());
    let (config, _frozen) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, old) = (rig.start(&config).await, rig.attempt().await);
    assert!(old.run.state().compare_and_swap("place", None, Some(b"1")).await.unwrap());

    let clock = rig.options.clock.clone();
    let clock = Arc::new(move || clock() + SignedDuration::from_mins(1));
    let ahead = Process::serving(rig.open(Options { clock, ..rig.options.clone() }));
    until(async || cluster.looks.load(Ordering::SeqCst) > 1).await;
    ahead.stop().await;
    assert!(rig.logs(&run, json!({})).await.is_empty());

    cluster.last.lock().as_ref().unwrap().is_held.store(false, Ordering::SeqCst);
    assert!(old.run.state().compare_and_swap("place", Some(b"1"), Some(b"2")).await.is_err());
    // Its outcome counts for nothing, so the run goes on.
    old.end(Ok(()));
    let new = rig.attempt().await;
    assert_eq!(new.run.state().get("place").await.unwrap().unwrap(), b"1");
    new.end(Ok(()));
    assert_eq!(rig.ended(&run).await["state"], "SUCCEEDED");
}

impl Cluster {
    fn is_taken(&self) -> bool {
        self.last.lock().as_ref().is_some_and(|it| it.is_held.load(Ordering::SeqCst))
    }
}

#[async_trait]
impl Leases for Cluster {
    async fn acquire(&self, kind: &str, name: &str) -> rowonce_api::Result<Option<Box<dyn Lease>>> {
        self.lock(kind, name).await
    }

    async fn lock(&self, _: &str, _: &str) -> rowonce_api::Result<Option<Box<dyn Lease>>> {
        if self.is_taken() {
            return Ok(None);
        }
        let guarded = Guarded { records: self.records.clone(), is_held: Arc::new(true.into()) };
        *self.last.lock() = Some(guarded.clone());
        Ok(Some(Box::new(Held(guarded, self.client.clone()))))
    }

    async fn is_held(&self, _: &str, _: &str) -> rowonce_api::Result<bool> {
        self.looks.fetch_add(1, Ordering::SeqCst);
        Ok(self.is_taken())
    }
}

/// Like a frozen node, it does not hear of its loss.
#[async_trait]
impl Lease for Held {
    fn ledger(&self) -> Arc<dyn Ledger> {
        Arc::new(self.0.clone())
    }

    fn client(&self) -> ClientCalls {
        self.1.clone()
    }

    async fn lost(&self) {
        pending().await
    }

    async fn unwanted(&self) {
        pending().await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.is_held.store(false, Ordering::SeqCst);
    }
}

#[async_trait]
impl Checkpoints for Guarded {
    async fn get(&self, key: &str) -> Checked<Option<Vec<u8>>> {
        self.records.get(key).await
    }

    async fn list(&self, prefix: &str) -> Checked<Vec<String>> {
        self.records.list(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Checked<bool> {
        self.swap_all(&[Swap::new(key, old, new)]).await
    }
}

#[async_trait]
impl Ledger for Guarded {
    async fn get_each(&self, keys: &[String]) -> Checked<Vec<Option<Vec<u8>>>> {
        self.records.get_each(keys).await
    }

    async fn page(&self, prefix: &str, after: &str, limit: u32) -> Checked<Vec<(String, Vec<u8>)>> {
        self.records.page(prefix, after, limit).await
    }

    async fn swap_all(&self, swaps: &[Swap]) -> Checked<bool> {
        match self.is_held.load(Ordering::SeqCst) {
            true => self.records.swap_all(swaps).await,
            false => Err("the lease has gone".into()),
        }
    }
}
