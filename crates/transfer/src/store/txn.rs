//! A change that holds only if all that it has read is still so.

use std::collections::BTreeMap;

use rowonce_api::lease::Lease;
use rowonce_api::{Result, unavailable};
use rowonce_client::Swap;
use rowonce_wire::{Code, Status};

use super::{FORMAT, Record, Store, key};

const MAX_CONFLICTS: u32 = 1000;

type Value = Option<Vec<u8>>;

/// It sees its own writes. A key that is written unread must be absent.
pub(crate) struct Txn<'a> {
    store: &'a Store,
    /// Each key's value before and after.
    values: BTreeMap<String, (Value, Value)>,
    conflicts: u32,
}

impl<'a> Txn<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store, values: BTreeMap::new(), conflicts: 0 }
    }

    pub(crate) async fn get<R: Record>(&mut self, key: &str) -> Result<Option<R>> {
        if !self.values.contains_key(key) {
            let stored = self.store.bytes(key).await?;
            self.values.insert(key.into(), (stored.clone(), stored));
        }
        self.values[key].1.as_ref().map(|bytes| FORMAT.decode(key, bytes)).transpose()
    }

    pub(crate) fn put<R: Record>(&mut self, key: &str, record: &R) {
        self.remove::<R>(key);
        self.set(key.into(), FORMAT.encode(record));
        for (key, value) in record.index_entries() {
            self.set(key, FORMAT.encode(&value));
        }
    }

    pub(crate) fn remove<R: Record>(&mut self, key: &str) {
        let old = self.values.get_mut(key).and_then(|(_, after)| after.take());
        let old = old.and_then(|bytes| FORMAT.decode::<R>(key, &bytes).ok());
        for (key, value) in old.iter().flat_map(Record::index_entries) {
            self.values.entry(key).or_insert_with(|| (Some(FORMAT.encode(&value)), None)).1 = None;
        }
    }

    /// Has [`Store::sweep`] remove all keys under a prefix that is never used again.
    pub(crate) async fn discard(&mut self, prefix: &str) -> Result<()> {
        let key = key::trash(prefix);
        self.get::<String>(&key).await?;
        self.put(&key, &String::new());
        Ok(())
    }

    /// Says whether it held. If not, it is empty again, for the caller to start over.
    pub(crate) async fn commit(&mut self) -> Result<bool> {
        self.commit_under(None).await
    }

    /// The same, but it fails if the lease has gone.
    pub(crate) async fn commit_under(&mut self, lease: Option<&dyn Lease>) -> Result<bool> {
        let swap = |(key, (expected, new)): (String, _)| Swap {
            key: self.store.full(&key),
            expected,
            new,
        };
        let swaps: Vec<_> = std::mem::take(&mut self.values).into_iter().map(swap).collect();
        if swaps.iter().all(|swap| swap.expected == swap.new) {
            return Ok(true);
        }
        if self.store.under(lease).ledger.swap_all(&swaps).await.map_err(unavailable)? {
            self.store.changes.send_replace(());
            return Ok(true);
        }
        self.conflicts += 1;
        match self.conflicts {
            ..MAX_CONFLICTS => Ok(false),
            _ => Err(Status::new(Code::Aborted, "others keep changing this config; try again")),
        }
    }

    fn set(&mut self, key: String, bytes: Vec<u8>) {
        self.values.entry(key).or_default().1 = Some(bytes);
    }
}
