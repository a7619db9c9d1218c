//! Reads and writes the store's records as typed values.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use rowonce_store::{Record, Txn, Version};
use rowonce_transport::{Page, Result};
use rowonce_wire::{Code, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Warehouse, store_status};

/// A record as it was read.
#[derive(Clone)]
pub(crate) struct Read<T> {
    pub(crate) key: String,
    pub(crate) version: Version,
    pub(crate) value: T,
}

/// Walks over the records whose keys have a prefix.
pub(crate) struct Pages<T> {
    prefix: String,
    size: u32,
    after: String,
    value: PhantomData<fn() -> T>,
}

impl Warehouse {
    pub(crate) async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Read<T>>> {
        self.store.get(key).await.map_err(store_status)?.map(Read::parse).transpose()
    }

    pub(crate) async fn read_page<T: DeserializeOwned>(
        &self,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Read<T>>> {
        let records = self.store.list(prefix, &format!("{prefix}{after}"), limit).await;
        records.map_err(store_status)?.into_iter().map(Read::parse).collect()
    }

    /// The same, with the `after` of the next page if there is one.
    pub(crate) async fn read_paged<T: DeserializeOwned>(
        &self,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Page<Read<T>>> {
        let mut items = self.read_page(prefix, after, limit + 1).await?;
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next = items.last().filter(|_| has_more).map(|last| last.key[prefix.len()..].into());
        Ok(Page { items, next })
    }
}

impl<T: DeserializeOwned> Pages<T> {
    pub(crate) fn new(prefix: impl Into<String>, size: u32) -> Self {
        Self { prefix: prefix.into(), size, after: String::new(), value: PhantomData }
    }

    pub(crate) async fn next(&mut self, warehouse: &Warehouse) -> Result<Option<Vec<Read<T>>>> {
        let page = warehouse.read_page(&self.prefix, &self.after, self.size).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.after = last.key[self.prefix.len()..].into();
        Ok(Some(page))
    }
}

impl<T> Read<T> {
    /// The last part of its key.
    pub(crate) fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    /// Makes the transaction depend on nobody having changed the record.
    pub(crate) fn guard(&self, txn: &mut Txn) {
        txn.guard(&self.key, Some(self.version));
    }

    /// Guards the record and writes it. From then on it stands for what the transaction stores.
    pub(crate) fn rewrite(&mut self, txn: &mut Txn)
    where
        T: Serialize,
    {
        self.guard(txn);
        put(txn, &self.key, &self.value);
        self.version = txn.id();
    }

    pub(crate) fn parse(Record { key, version, value }: Record) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        Ok(Self { value: parse_json(&key, &value)?, key, version })
    }
}

impl<T> Deref for Read<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Read<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

pub(crate) fn parse_json<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T> {
    serde_json::from_slice(value).map_err(|error| {
        let problem = format!("the record {key:?} cannot be read ({error})");
        Status::new(Code::DataLoss, format!("{problem}; restore the store from a copy"))
    })
}

pub(crate) fn put(txn: &mut Txn, key: &str, value: &impl Serialize) {
    txn.put(key, serde_json::to_vec(value).expect("a record has only string keys"));
}
