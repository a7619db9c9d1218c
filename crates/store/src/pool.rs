//! Connections that are used again, each by one thread at a time.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Cause;
use crate::sql::{Database, Db};

/// Enough to outwait the locks of a frozen node.
const MAX_ATTEMPTS: u32 = 6;

pub(crate) struct Pool {
    database: Arc<dyn Database>,
    idle: Mutex<Vec<Box<dyn Db>>>,
    max_idle: usize,
    turns: Arc<Semaphore>,
}

impl Pool {
    pub(crate) fn new(database: &Arc<dyn Database>, turns: usize, max_idle: usize) -> Self {
        let turns = Arc::new(Semaphore::new(turns));
        Self { database: database.clone(), idle: Mutex::default(), max_idle, turns }
    }

    /// Bounds the connections, and the threads that wait for them.
    pub(crate) async fn turn(&self) -> OwnedSemaphorePermit {
        self.turns.clone().acquire_owned().await.expect("it is never closed")
    }

    pub(crate) fn connect(&self) -> Result<Box<dyn Db>, Cause> {
        self.database.connect()
    }

    /// Runs `work`, and again on a new connection if that may help.
    pub(crate) fn run<T>(&self, work: impl Fn(&dyn Db) -> Result<T, Cause>) -> Result<T, Cause> {
        let mut attempts = 0;
        loop {
            let reused = self.idle.lock().pop();
            let db = reused.map_or_else(|| self.connect(), Ok)?;
            attempts += 1;
            match work(&*db) {
                Err(cause) if cause.is_passing() => {
                    // The others have probably met the same fate.
                    let stale = std::mem::take(&mut *self.idle.lock());
                    drop(stale);
                    if !cause.is_worth_a_retry() || attempts == MAX_ATTEMPTS {
                        return Err(cause);
                    }
                }
                outcome @ (Ok(_) | Err(Cause::Refused(_))) => {
                    self.put_back(db);
                    return outcome;
                }
                failure => return failure,
            }
        }
    }

    /// Runs `work` once, if a connection is idle. After a failure, [`Self::run`] finds the cause.
    pub(crate) fn try_idle<T>(&self, work: impl Fn(&dyn Db) -> Result<T, Cause>) -> Option<T> {
        let db = self.idle.lock().pop()?;
        let found = work(&*db).ok()?;
        self.put_back(db);
        Some(found)
    }

    pub(crate) fn put_back(&self, db: Box<dyn Db>) {
        let mut idle = self.idle.lock();
        if idle.len() < self.max_idle {
            idle.push(db);
        }
    }
}
