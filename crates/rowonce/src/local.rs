//! The embedded store, as a destination and as a place for checkpoints.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rowonce_client::{Ledger, Swap};
use rowonce_store::{Lease, Node, Outcome, Store, Txn};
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
        Self::over(Store::open(directory).await.map_err(store_status)?, retention).await
    }

    /// The same for a store of either back end. For the binary. No part of the API.
    #[doc(hidden)]
    pub async fn over(store: Store, retention: Option<Duration>) -> Result<Self> {
        Ok(Self {
            warehouse: Warehouse::with_stored_retention(store.clone(), retention).await?,
            store,
        })
    }

    /// For the binary. No part of the API.
    #[doc(hidden)]
    pub fn into_node(self, node: Node) -> Self {
        Self { warehouse: self.warehouse.into_node(node), ..self }
    }

    /// For the binary. No part of the API.
    #[doc(hidden)]
    pub fn under(&self, lease: &Lease) -> Self {
        Self { store: lease.store(), warehouse: self.warehouse.under(lease) }
    }

    /// Its folder, or its database. For the binary. No part of the API.
    #[doc(hidden)]
    pub fn place(&self) -> &str {
        self.store.place()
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
        self.swap_all(&[Swap::new(key, expected, new)]).await
    }
}

#[async_trait]
impl Ledger for LocalStore {
    async fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CheckpointError> {
        let keys = keys.iter().map(|key| format!("{PREFIX}{key}")).collect();
        let records = self.store.get_each(keys).await?;
        Ok(records.into_iter().map(|record| Some(record?.value.into())).collect())
    }

    async fn page(
        &self,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, CheckpointError> {
        let (prefix, after) = (format!("{PREFIX}{prefix}"), format!("{PREFIX}{after}"));
        let page = self.store.list(&prefix, &after, limit).await?;
        Ok(page.into_iter().map(|it| (it.key[PREFIX.len()..].into(), it.value.into())).collect())
    }

    async fn swap_all(&self, swaps: &[Swap]) -> Result<bool, CheckpointError> {
        let keys: Vec<_> = swaps.iter().map(|swap| format!("{PREFIX}{}", swap.key)).collect();
        loop {
            let (current, mut txn) = (self.store.get_each(keys.clone()).await?, Txn::new());
            for ((key, swap), current) in keys.iter().zip(swaps).zip(current) {
                if current.as_ref().map(|record| &record.value[..]) != swap.expected.as_deref() {
                    return Ok(false);
                }
                txn.guard(key, current.map(|record| record.version));
                match &swap.new {
                    new if *new == swap.expected => &mut txn,
                    Some(value) => txn.put(key, value.clone()),
                    None => txn.delete(key),
                };
            }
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
