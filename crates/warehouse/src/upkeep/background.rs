//! Runs upkeep for as long as a warehouse is in use.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rowonce_transport::Result;
use rowonce_wire::Code;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::{COMPACT_AFTER, Effort, PASS_EVERY, Tables, Upkeep};
use crate::{Warehouse, store_status};

/// The least time between two looks at the logs, however many commits there are.
const PAUSE: Duration = Duration::from_millis(500);
/// How soon a node takes up the compaction that a dead one has left.
const LOOK_EVERY_IN_CLUSTER: Duration = Duration::from_secs(2);

/// How the handles of a warehouse reach its background task.
#[derive(Clone, Default)]
pub(crate) struct Signals {
    pub(crate) committed: Arc<Notify>,
    /// Never sends. The task ends when the last one is dropped.
    in_use: watch::Sender<()>,
}

impl Warehouse {
    /// Starts upkeep on the current tokio runtime. Failures are logged, and tried again later.
    /// A node also takes up the jobs of those that die.
    ///
    /// The task ends once every clone of this warehouse is dropped. The handle may be dropped too.
    pub fn spawn_upkeep(&self) -> JoinHandle<()> {
        let mut in_use = self.signals.in_use.subscribe();
        let mut own = self.clone();
        own.signals.in_use = watch::Sender::default();
        tokio::spawn(async move {
            tokio::select! {
                _dropped = in_use.changed() => {}
                () = own.keep_up() => {}
                () = own.adopt_jobs() => {}
            }
        })
    }

    async fn keep_up(&self) {
        let mut last_pass = None::<Instant>;
        // These wait for the next full pass, so that damage is not reported twice a second.
        let mut failed = HashSet::new();
        loop {
            sleep(PAUSE).await;
            let outcome = match last_pass.filter(|at| at.elapsed() < PASS_EVERY) {
                Some(_) => self.compact_due(&mut failed).await,
                None => {
                    let outcome = self.pass(Effort::Thrifty).await;
                    (last_pass, failed) = (Some(Instant::now()), HashSet::new());
                    outcome
                }
            };
            match outcome {
                Ok(done) if done == Upkeep::default() => {}
                Ok(done) => tracing::debug!(?done, "upkeep"),
                // The node reports that itself, and once.
                Err(_) if !self.is_in_touch() => {}
                Err(status) => tracing::warn!(%status, "upkeep failed"),
            }
            // Appended batches come of age without a commit, and other processes signal none.
            let wait = COMPACT_AFTER;
            let wait = if self.node.is_some() { wait.min(LOOK_EVERY_IN_CLUSTER) } else { wait };
            timeout(wait, self.signals.committed.notified()).await.ok();
        }
    }

    /// Looks only at logs with appended batches, which an idle store does not have.
    async fn compact_due(&self, failed: &mut HashSet<String>) -> Result<Upkeep> {
        let mut due = HashSet::new();
        for (log, head) in self.store.uncompacted().await.map_err(store_status)? {
            if !failed.contains(&log) && self.is_tail_due(&log, &head).await.unwrap_or(true) {
                due.insert(log);
            }
        }
        let (mut done, mut tables) = (Upkeep::default(), Tables::default());
        while !due.is_empty()
            && let Some((name, table)) = tables.next(self).await?
        {
            if due.remove(&table.id)
                && let Err(status) = self.tend(&name, &table.id, Effort::Quick, &mut done).await
            {
                tracing::warn!(table = %name, %status, "compaction failed");
                failed.extend((status.code() != Code::Unavailable).then_some(table.value.id));
            }
        }
        Ok(done)
    }
}
