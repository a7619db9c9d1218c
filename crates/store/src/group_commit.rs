//! The thread that commits: whatever queued up during one sync shares the next.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::error::Cause;
use crate::sqlite::{self, Applied};
use crate::wake::Bells;
use crate::{Error, Txn};

/// Bounds both the queue and one group.
const MAX_GROUP: usize = 512;

type Waiting = (Txn, oneshot::Sender<Result<Applied, Error>>);

pub(crate) struct Committer {
    // Fields drop in order: closing the queue ends the thread, which is then joined.
    queue: mpsc::Sender<Waiting>,
    _thread: JoinOnDrop,
    groups: Arc<AtomicU64>,
}

/// Lets SQLite close its files before the process ends.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Committer {
    pub(crate) fn start(
        mut db: Connection,
        directory: Arc<Path>,
        bells: Arc<Bells>,
    ) -> Result<Self, Error> {
        let (queue, mut waiting) = mpsc::channel::<Waiting>(MAX_GROUP);
        let groups = Arc::new(AtomicU64::new(0));
        let (counter, location) = (groups.clone(), directory.clone());
        let commit_forever = move || {
            let mut group = Vec::new();
            while waiting.blocking_recv_many(&mut group, MAX_GROUP) > 0 {
                let (txns, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                let results = sqlite::commit(&mut db, &txns, &location);
                counter.fetch_add(1, Ordering::Relaxed);
                for (caller, result) in callers.into_iter().zip(results) {
                    caller.send(result).ok();
                }
                txns.iter().for_each(|txn| bells.ring(txn));
            }
        };
        let thread = thread::Builder::new().name("rowonce-commit".into()).spawn(commit_forever);
        let thread = thread.map_err(|error| Cause::from(error).in_store(&directory))?;
        Ok(Self { queue, _thread: JoinOnDrop(Some(thread)), groups })
    }

    pub(crate) async fn submit(&self, txn: Txn) -> Result<Applied, Error> {
        let (reply, result) = oneshot::channel();
        self.queue.send((txn, reply)).await.map_err(|_| Error::Closed)?;
        result.await.map_err(|_| Error::Closed)?
    }

    pub(crate) fn groups_committed(&self) -> u64 {
        self.groups.load(Ordering::Relaxed)
    }
}

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
