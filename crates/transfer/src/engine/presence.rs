//! Which processes are alive, among those of an embedded store, which share a clock.
//!
//! A process that holds runs keeps a lease. It also keeps a file locked, so a restart
//! need not wait for that lease to end. Taking a live process for dead costs only work, since its
//! claims then guard nothing that it saves.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use rowonce_api::Result;

use crate::store::{Store, key};
use crate::time::{DAY, Micros, SECOND};

const LEASE: Micros = 10 * SECOND;
const RENEW_AFTER: Micros = 2 * SECOND;

pub(crate) struct Presence {
    id: String,
    store: Store,
    folder: Option<PathBuf>,
    locked: OnceLock<Option<File>>,
}

impl Presence {
    pub(crate) fn new(store: &Store, folder: Option<PathBuf>) -> Self {
        let id = format!("{:016x}", fastrand::u64(..));
        Self { id, store: store.clone(), folder, locked: OnceLock::new() }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Mostly it only reads.
    pub(crate) async fn renew(&self, now: Micros) -> Result<()> {
        self.locked.get_or_init(|| self.lock().ok());
        let (key, mut txn) = (key::lease(&self.id), self.store.begin());
        while txn.get::<Micros>(&key).await?.is_none_or(|end| end < now + LEASE - RENEW_AFTER) {
            txn.put(&key, &(now + LEASE));
            if txn.commit().await? {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn is_alive(&self, process: &str, now: Micros) -> Result<bool> {
        let lease = self.store.get::<Micros>(&key::lease(process)).await?;
        Ok(lease.is_some_and(|end| end > now) && !self.has_unlocked(process))
    }

    /// Removes the traces of this process, and of those that have died.
    pub(super) async fn leave(&self, now: Micros) -> Result<()> {
        let leases = self.store.all::<Micros>(key::LEASES).await?;
        for (process, end) in leases {
            let is_gone = process == self.id || self.has_unlocked(&process);
            if is_gone || end + DAY < now {
                let (key, mut txn) = (key::lease(&process), self.store.begin());
                txn.get::<Micros>(&key).await?;
                txn.remove::<Micros>(&key);
                txn.commit().await?;
            }
            if let Some(folder) = self.folder.as_ref().filter(|_| is_gone) {
                fs::remove_file(folder.join(&process)).ok();
            }
        }
        Ok(())
    }

    /// Without the file, others go by the lease.
    fn lock(&self) -> io::Result<File> {
        let folder = self.folder.as_ref().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        // It must never be seen unlocked.
        let file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().lock()?;
        Ok(file.persist(folder.join(&self.id))?)
    }

    fn has_unlocked(&self, process: &str) -> bool {
        let file = self.folder.as_ref().and_then(|folder| File::open(folder.join(process)).ok());
        file.is_some_and(|file| file.try_lock_shared().is_ok())
    }
}
