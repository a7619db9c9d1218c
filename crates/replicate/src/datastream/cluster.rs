//! What changes when several nodes serve one store: each takes its turn by a lease, and none may
//! take an unfinished operation for that of a dead process.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rowonce_api::lease::{ASK_EVERY, Lease};
use rowonce_wire::datastream::Stream;
use tokio::sync::{MutexGuard, watch};
use tokio::time::{sleep, timeout};

use super::records::Records;
use super::{Api, Result, life};

const STREAMS: &str = "streams";
const CHANGES: &str = "datastream-changes";
const LOCK_EVERY: Duration = Duration::from_millis(50);
/// More than an engine takes to drain, or a dead node's leases to be freed.
const DRAIN_WITHIN: Duration = Duration::from_secs(40);

/// The only process of a store needs no lease.
pub(super) type Held = Option<Box<dyn Lease>>;

impl Api {
    /// The records, to which nothing can be written once the lease has gone.
    pub(super) fn records_under(&self, held: &Held) -> Records {
        held.as_ref().map_or_else(|| self.records.clone(), |lease| Records(lease.ledger()))
    }

    /// Waits until no other node changes this resource.
    pub(super) async fn hold(&self, target: &str) -> Result<Held> {
        let Some(leases) = &self.leases else { return Ok(None) };
        loop {
            match leases.lock(CHANGES, target).await? {
                None => sleep(LOCK_EVERY).await,
                held => return Ok(held),
            }
        }
    }

    /// Held while a resource is added or removed, or made to name a profile. It is taken within a
    /// turn and so is never lost without it, which lets the turn's lease guard for both.
    pub(super) async fn hold_references(&self) -> Result<(Held, MutexGuard<'_, ()>)> {
        let own = self.references.lock().await;
        Ok((self.hold("references").await?, own))
    }

    /// Waits until this node is the one to run the stream. `None` if it is stopped first.
    pub(super) async fn lease(&self, name: &str, stop: &mut watch::Receiver<bool>) -> Option<Held> {
        let Some(leases) = &self.leases else { return Some(None) };
        loop {
            if let Ok(held @ Some(_)) = leases.acquire(STREAMS, name).await {
                return Some(held);
            }
            if timeout(ASK_EVERY, stop.wait_for(|&it| it)).await.is_ok() {
                return None;
            }
        }
    }

    /// Waits until no other node runs a stream that has been paused or deleted.
    pub(super) async fn await_drain(&self, name: &str) {
        let Some(leases) = &self.leases else { return };
        let is_draining = async || -> Result<bool> {
            let stream = self.records.find::<Stream>(name).await?;
            let is_active = stream.is_some_and(|it| life::is_active(it.state()));
            Ok(!is_active && leases.is_held(STREAMS, name).await?)
        };
        let drained = async {
            while is_draining().await != Ok(false) {
                sleep(LOCK_EVERY).await;
            }
        };
        timeout(DRAIN_WITHIN, drained).await.ok();
    }

    /// Offers to run the streams that other nodes start, and settles what dead ones left.
    pub(super) async fn watch_others(api: Weak<Self>) {
        let mut ended = HashSet::new();
        while let Some(api) = api.upgrade().filter(|api| !api.supervisor.is_closed()) {
            let outcome = api.watch_streams().await.and(api.settle_abandoned(&mut ended).await);
            if let Err(status) = outcome {
                tracing::debug!(%status, "Datastream's resources cannot be read");
            }
            drop(api);
            sleep(ASK_EVERY).await;
        }
    }

    /// The right to change a resource, if no live node is changing it.
    pub(super) async fn hold_if_idle(&self, target: &str) -> Result<Held> {
        let Some(leases) = &self.leases else { return Ok(None) };
        leases.lock(CHANGES, target).await
    }

    async fn watch_streams(self: &Arc<Self>) -> Result<()> {
        for name in self.records.names::<Stream>("").await? {
            if self.supervisor.has_task(&name) {
                continue;
            }
            let Ok(Some(stream)) = self.records.find::<Stream>(&name).await else { continue };
            if life::is_active(stream.state()) {
                self.restart(&name).await;
            } else if life::settled(stream.state()) != stream.state()
                && let held @ Some(_) = self.hold_if_idle(&name).await?
            {
                self.records_under(&held).settle(&name).await?;
            }
        }
        Ok(())
    }
}
