//! Lets the streams of a session share one merge, and bounds how many merges run.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use roaring::RoaringTreemap;
use rowonce_transport::Result;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::log::Moment;
use crate::snapshot::Snapshot;

const MAX_RUNNING: usize = 2;
const MAX_CACHED: usize = 16;
const MAX_CACHED_BYTES: usize = 8 << 20;

type Slot = Arc<OnceCell<Arc<RoaringTreemap>>>;

pub(crate) struct Merges {
    turns: Semaphore,
    /// By log and moment, the most recently used last.
    recent: Mutex<VecDeque<(String, Moment, Slot)>>,
}

impl Default for Merges {
    fn default() -> Self {
        Self { turns: Semaphore::new(MAX_RUNNING), recent: Mutex::default() }
    }
}

impl Merges {
    pub(super) async fn turn(&self) -> SemaphorePermit<'_> {
        self.turns.acquire().await.expect("it is never closed")
    }

    pub(super) async fn cached(
        &self,
        snapshot: &Snapshot,
        merge: impl Future<Output = Result<RoaringTreemap>>,
    ) -> Result<Arc<RoaringTreemap>> {
        let slot = self.slot(snapshot);
        slot.get_or_try_init(|| async { merge.await.map(Arc::new) }).await.cloned()
    }

    fn slot(&self, snapshot: &Snapshot) -> Slot {
        let mut recent = self.recent.lock();
        let found = recent.iter().position(|it| it.0 == snapshot.log && it.1 == snapshot.moment);
        let slot = found.and_then(|index| recent.remove(index)).map(|it| it.2).unwrap_or_default();
        let bytes = |it: &(_, _, Slot)| it.2.get().map_or(0, |set| set.serialized_size());
        while recent.len() >= MAX_CACHED
            || recent.iter().map(bytes).sum::<usize>() > MAX_CACHED_BYTES
        {
            recent.pop_front();
        }
        recent.push_back((snapshot.log.clone(), snapshot.moment, slot.clone()));
        slot
    }
}
