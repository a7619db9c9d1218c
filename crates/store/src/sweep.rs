//! Removes files that no batch refers to, which a process leaves when it dies at a bad moment.

use std::time::Duration;

use crate::body::created_micros;
use crate::sql::{self, Db};
use crate::txn::{Write, now_micros};
use crate::{Error, Store, Txn};

const NAMES_PER_SNAPSHOT: usize = 1000;

impl Store {
    /// Removes the files older than `grace` that no batch refers to, and counts them.
    ///
    /// Any grace is safe: a transaction that names such a file later fails as [`Error::Swept`].
    pub async fn sweep(&self, grace: Duration) -> Result<u64, Error> {
        let before = now_micros().saturating_sub(grace.as_micros().try_into().unwrap_or(i64::MAX));
        let mut names = self.inner.objects.names().await?;
        names.retain(|name| created_micros(name).is_some_and(|at| at <= before));
        let orphans = self.unneeded(names).await?;
        let Some(newest_micros) = orphans.iter().filter_map(|name| created_micros(name)).max()
        else {
            return Ok(0);
        };
        let fence = Txn { writes: vec![Write::Sweep { newest_micros }], ..Txn::new() };
        let _unguarded = self.commit(fence).await?;

        // One may have been committed before the fence, but none can be from now on.
        let mut removed = 0;
        for name in self.unneeded(orphans).await? {
            removed += u64::from(self.inner.objects.delete(&name).await.is_ok());
        }
        Ok(removed)
    }

    async fn unneeded(&self, names: Vec<String>) -> Result<Vec<String>, Error> {
        let mut unneeded = Vec::new();
        for names in names.chunks(NAMES_PER_SNAPSHOT).map(<[_]>::to_vec) {
            let find = move |db: &dyn Db| {
                let (is_pinned, mut unused) = (sql::is_pinned(db)?, Vec::new());
                for name in &names {
                    if !is_pinned && !sql::is_used(db, name)? {
                        unused.push(name.clone());
                    }
                }
                Ok(unused)
            };
            unneeded.extend(self.read(find).await?);
        }
        Ok(unneeded)
    }
}
