//! The embedded store, as a destination and as a place for checkpoints.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rowonce_store::{Outcome, Store, Txn};
use rowonce_transport::{Backend, async_trait};
use rowonce_warehouse::{Warehouse, store_status};

use crate::{CheckpointError, Checkpoints, Result};

const PREFIX: &str = "checkpoints/";
const KEYS_PER_PAGE: u32 = 1000;

/// A folder with tables and [`Checkpoints`], which several processes may use at once. Cheap to
/// clone.
#[derive(Clone)]
pub struct LocalStore {
    store: Store,
    warehouse: Warehouse,
}

impl LocalStore {
    /// Opens the store in this folder, and creates both if they are missing.
    ///
    /// While it is open, a task compacts its tables and removes what has expired.
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self> {
        let store = Self::open_idle(directory, None).await?;
        store.warehouse.spawn_upkeep();
        Ok(store)
    }

    /// Opens it without that task, and stores a new retention. For the binary. No part of the API.
    #[doc(hidden)]
    pub async fn open_idle(
        directory: impl AsRef<Path>,
        retention: Option<Duration>,
    ) -> Result<Self> {
        let store = Store::open(directory).await.map_err(store_status)?;
        Ok(Self {
            warehouse: Warehouse::with_stored_retention(store.clone(), retention).await?,
            store,
        })
    }

    /// Its folder.
    pub fn directory(&self) -> &Path {
        self.store.directory()
    }

    /// For the binary. No part of the API.
    #[doc(hidden)]
    pub fn warehouse(&self) -> &Warehouse {
        &self.warehouse
    }

    pub(crate) fn backend(&self) -> Backend {
        Backend::new(self.warehouse.clone())
    }
}

#[async_trait]
impl Checkpoints for LocalStore {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        Ok(self.store.get(&format!("{PREFIX}{key}")).await?.map(|record| record.value.into()))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        let (prefix, mut after, mut keys) = (format!("{PREFIX}{prefix}"), String::new(), vec![]);
        loop {
            let page = self.store.list(&prefix, &after, KEYS_PER_PAGE).await?;
            let Some(last) = page.last() else { return Ok(keys) };
            after = last.key.clone();
            keys.extend(page.iter().map(|record| record.key[PREFIX.len()..].to_owned()));
        }
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        let key = format!("{PREFIX}{key}");
        loop {
            let current = self.store.get(&key).await?;
            if current.as_ref().map(|record| &record.value[..]) != expected {
                return Ok(false);
            }
            let mut txn = Txn::new();
            txn.guard(&key, current.map(|record| record.version));
            match new {
                Some(value) => txn.put(&key, value.to_vec()),
                None => txn.delete(&key),
            };
            if self.store.commit(txn).await? == Outcome::Committed {
                return Ok(true);
            }
        }
    }
}

impl fmt::Debug for LocalStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalStore").field(&self.directory()).finish()
    }
}
