//! The threads that commit: whatever queued up during one sync shares the next.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Cause;
use crate::pool::Pool;
use crate::sql::{self, Applied};
use crate::txn::Write;
use crate::wake::Bells;
use crate::{Error, Txn};

/// Bounds both a queue and one group.
const MAX_GROUP: usize = 512;
const FORGET_EVERY: Duration = Duration::from_secs(10);

type Waiting = (Txn, oneshot::Sender<Result<Applied, Error>>);

pub(crate) struct Committer {
    // Fields drop in order: closing a queue ends its thread, which is then joined.
    queues: Vec<mpsc::Sender<Waiting>>,
    _threads: Vec<JoinOnDrop>,
    shared: Arc<Shared>,
}

struct Shared {
    connections: Pool,
    place: String,
    bells: Arc<Bells>,
    groups: AtomicU64,
}

/// Lets SQLite close its files before the process ends.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Committer {
    pub(crate) fn start(
        connections: Pool,
        count: usize,
        place: &str,
        bells: Arc<Bells>,
    ) -> Result<Self, Cause> {
        let shared = Arc::new(Shared { connections, place: place.into(), bells, groups: 0.into() });
        let mut committer = Self { queues: Vec::new(), _threads: Vec::new(), shared };
        for _ in 0..count {
            let ((queue, waiting), shared) = (mpsc::channel(MAX_GROUP), committer.shared.clone());
            let thread = thread::Builder::new().name("rowonce-commit".into());
            committer._threads.push(JoinOnDrop(Some(thread.spawn(move || shared.run(waiting))?)));
            committer.queues.push(queue);
        }
        Ok(committer)
    }

    pub(crate) async fn submit(&self, txn: Txn) -> Result<Applied, Error> {
        if self.queues.is_empty() {
            return Err(Error::Io {
                place: self.shared.place.clone(),
                cause: "it is read-only".into(),
            });
        }
        // Those that would wait for one another's locks had better share a sync.
        let subject = txn.writes.iter().find_map(Write::log);
        let subject =
            subject.or_else(|| txn.writes.iter().find_map(Write::key)).unwrap_or_default();
        let queue = &self.queues[xxh3_64(subject.as_bytes()) as usize % self.queues.len()];
        let (reply, result) = oneshot::channel();
        queue.send((txn, reply)).await.map_err(|_| Error::Closed)?;
        result.await.map_err(|_| Error::Closed)?
    }

    pub(crate) fn groups_committed(&self) -> u64 {
        self.shared.groups.load(Ordering::Relaxed)
    }
}

impl Shared {
    fn run(&self, mut waiting: mpsc::Receiver<Waiting>) {
        let (mut group, mut forgot_at) = (Vec::new(), None::<Instant>);
        while waiting.blocking_recv_many(&mut group, MAX_GROUP) > 0 {
            let (mut txns, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
            if forgot_at.is_none_or(|at| at.elapsed() > FORGET_EVERY) {
                txns.push(Txn { writes: vec![Write::ForgetOldTxns], ..Txn::new() });
                forgot_at = Some(Instant::now());
            }
            let results = self.commit(&txns);
            self.groups.fetch_add(1, Ordering::Relaxed);
            for (caller, result) in callers.into_iter().zip(results) {
                caller.send(result).ok();
            }
            txns.iter().for_each(|txn| self.bells.ring(txn));
        }
    }

    /// The pool repeats a group whose connection failed. Those that had committed are recognised.
    fn commit(&self, txns: &[Txn]) -> Vec<Result<Applied, Error>> {
        let named = |cause: Cause| cause.in_store(&self.place);
        match self.connections.run(|db| sql::commit(db, txns)) {
            Ok(results) => results.into_iter().map(|result| result.map_err(named)).collect(),
            // The database does not say whose statement it refused.
            Err(Cause::Unsuitable(_)) if txns.len() > 1 => {
                txns.iter().flat_map(|txn| self.commit(slice::from_ref(txn))).collect()
            }
            Err(cause) => {
                let error = named(cause);
                txns.iter().map(|_| Err(error.clone())).collect()
            }
        }
    }
}

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
