//! Decides when jobs run, and takes up those that a process has left unfinished.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use rowonce_store::Node;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use tokio::sync::{Semaphore, watch};

use super::record::{JobRecord, UNFINISHED_PREFIX};
use crate::{Warehouse, store_status};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Each may sort, so their number bounds memory.
const RUNNING_AT_ONCE: usize = 2;
const MAX_UNFINISHED: usize = 1000;
const LEASE_KIND: &str = "jobs";
const WATCH_EVERY: Duration = Duration::from_millis(200);

/// The unfinished jobs of this process. A sender is dropped when its job ends.
pub(crate) struct Runs {
    unfinished: Mutex<HashMap<String, watch::Receiver<()>>>,
    turns: Semaphore,
}

impl Default for Runs {
    fn default() -> Self {
        Self { unfinished: Mutex::default(), turns: Semaphore::new(RUNNING_AT_ONCE) }
    }
}

impl Runs {
    pub(super) fn check_room(&self) -> Result<()> {
        if self.unfinished.lock().len() >= MAX_UNFINISHED {
            let problem =
                format!("{MAX_UNFINISHED} jobs are waiting; try again once some are done");
            return Err(Status::new(Code::ResourceExhausted, problem));
        }
        Ok(())
    }
}

impl Warehouse {
    /// Runs the jobs that were unfinished when an earlier process ended. A node leaves that to its
    /// upkeep, since the others may be running them.
    pub async fn resume_jobs(&self) -> Result<()> {
        if self.node.is_none() {
            for key in self.unfinished_jobs().await? {
                self.ensure_running(key, true);
            }
        }
        Ok(())
    }

    /// Keeps running the jobs that no node has a lease for. Never returns.
    pub(crate) async fn adopt_jobs(&self) {
        let Some(node) = &self.node else { return std::future::pending().await };
        let mut earlier = HashSet::new();
        loop {
            let unleased = self.unleased_jobs(node).await.unwrap_or_else(|status| {
                tracing::debug!(%status, "unfinished jobs cannot be listed");
                HashSet::new()
            });
            // One that is seen so for the first time may be new, and about to get its lease.
            for key in unleased.intersection(&earlier) {
                self.ensure_running(key.clone(), true);
            }
            earlier = unleased;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    pub(super) fn ensure_running(&self, key: String, is_resumed: bool) -> watch::Receiver<()> {
        let mut unfinished = self.runs.unfinished.lock();
        unfinished.entry(key.clone()).or_insert_with(|| self.spawn_job(key, is_resumed)).clone()
    }

    /// In a cluster, a job that another node is running is only watched.
    async fn run_in_turn(&self, key: &str, is_resumed: bool) -> Result<()> {
        // It may have ended since it was found unfinished.
        let unfinished = async || -> Result<_> {
            Ok(self.read::<JobRecord>(key).await?.filter(|job| !job.is_done()))
        };
        let mut lease = None;
        while let (Some(node), None) = (&self.node, &lease) {
            lease = node.lock(LEASE_KIND, key).await.map_err(store_status)?;
            if lease.is_none() {
                tokio::time::sleep(WATCH_EVERY).await;
                if unfinished().await?.is_none() {
                    return Ok(());
                }
            }
        }
        let _turn = self.runs.turns.acquire().await;
        let own = lease.as_ref().map_or_else(|| self.clone(), |lease| self.under(lease));
        match unfinished().await? {
            Some(job) => own.run_job(job, is_resumed).await,
            None => Ok(()),
        }
    }

    fn spawn_job(&self, key: String, is_resumed: bool) -> watch::Receiver<()> {
        let (warehouse, (running, run)) = (self.clone(), watch::channel(()));
        tokio::spawn(async move {
            let (own, own_key) = (warehouse.clone(), key.clone());
            // In a task of its own, so that even after a panic the job is no longer listed.
            let outcome = tokio::spawn(async move { own.run_in_turn(&own_key, is_resumed).await });
            if let Ok(Err(status)) = outcome.await {
                tracing::warn!(job = key, %status, "the end of a job could not be stored");
            }
            warehouse.runs.unfinished.lock().remove(&key);
            drop(running);
        });
        run
    }

    async fn unleased_jobs(&self, node: &Node) -> Result<HashSet<String>> {
        let mut unleased = HashSet::new();
        for key in self.unfinished_jobs().await? {
            let is_own = self.runs.unfinished.lock().contains_key(&key);
            if !is_own && !node.is_held(LEASE_KIND, &key).await.map_err(store_status)? {
                unleased.insert(key);
            }
        }
        Ok(unleased)
    }

    /// Their keys.
    async fn unfinished_jobs(&self) -> Result<Vec<String>> {
        let records = self.store.list(UNFINISHED_PREFIX, "", u32::MAX).await;
        let records = records.map_err(store_status)?;
        Ok(records.iter().map(|it| it.key[UNFINISHED_PREFIX.len()..].into()).collect())
    }
}
