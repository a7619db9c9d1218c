//! Removes files that no batch refers to, which a process leaves when it dies at a bad moment.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;

use crate::body::{FOLDER, created_micros};
use crate::error::Cause;
use crate::txn::{Write, now_micros};
use crate::{Error, Store, Txn, sqlite};

impl Store {
    /// Removes the files older than `grace` that no batch refers to, and counts them.
    ///
    /// Any grace is safe: a transaction that names such a file later fails as [`Error::Swept`].
    pub async fn sweep(&self, grace: Duration) -> Result<u64, Error> {
        let before = now_micros().saturating_sub(grace.as_micros().try_into().unwrap_or(i64::MAX));
        let folder = self.directory().join(FOLDER);
        let find = move |db: &Connection| {
            let mut orphans = Vec::new();
            for entry in fs::read_dir(folder)? {
                let name = format!("{FOLDER}/{}", entry?.file_name().display());
                match created_micros(&name) {
                    Some(at) if at <= before && !sqlite::is_used(db, &name)? => {
                        orphans.push((at, name));
                    }
                    _ => {}
                }
            }
            Ok(orphans)
        };
        let orphans = self.read(find).await?;
        let Some(&(newest_micros, _)) = orphans.iter().max() else { return Ok(0) };
        let mut fence = Txn::new();
        fence.writes.push(Write::Fence { newest_micros });
        let _unguarded = self.commit(fence).await?;

        // One may have been committed before the fence, but none can be from now on.
        let directory = self.directory().to_owned();
        let remove = move |db: &Connection| -> Result<u64, Cause> {
            let mut removed = 0;
            for (_, name) in orphans {
                let is_used = sqlite::is_used(db, &name)?;
                removed += u64::from(!is_used && fs::remove_file(directory.join(name)).is_ok());
            }
            Ok(removed)
        };
        self.read(remove).await
    }
}
