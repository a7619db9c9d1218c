//! Wakes those who wait for a log to grow.

use tokio::sync::Notify;
use xxhash_rust::xxh3::xxh3_64;

use crate::txn::Write;
use crate::{Error, Head, Store, Txn};

const BELLS: usize = 64;

/// Logs share bells by hash, which needs no cleaning up and at worst wakes someone in vain.
pub(crate) struct Bells([Notify; BELLS]);

impl Default for Bells {
    fn default() -> Self {
        Self([const { Notify::const_new() }; BELLS])
    }
}

impl Bells {
    pub(crate) fn ring(&self, txn: &Txn) {
        for write in &txn.writes {
            if let Write::Publish { log, .. } | Write::Mark { log, .. } | Write::DropLog { log } =
                write
            {
                self.of(log).notify_waiters();
            }
        }
    }

    fn of(&self, log: &str) -> &Notify {
        &self.0[xxh3_64(log.as_bytes()) as usize % BELLS]
    }
}

impl Store {
    /// Returns once the log has other rows or marks than `seen` says. The caller sets the deadline.
    pub async fn wait(&self, log: &str, seen: Head) -> Result<(), Error> {
        loop {
            let rung = self.inner.bells.of(log).notified();
            let head = self.head(log).await?;
            if (head.rows, head.marks) != (seen.rows, seen.marks) {
                return Ok(());
            }
            tokio::time::timeout(self.inner.tuning.look_every, rung).await.ok();
        }
    }
}
