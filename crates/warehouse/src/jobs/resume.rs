//! Takes up the jobs that a process has left unfinished.

use std::collections::HashSet;
use std::time::Duration;

use rowonce_store::Node;
use rowonce_transport::Result;

use super::LEASE_KIND;
use super::record::UNFINISHED_PREFIX;
use crate::{Warehouse, store_status};

const LOOK_EVERY: Duration = Duration::from_secs(1);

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
