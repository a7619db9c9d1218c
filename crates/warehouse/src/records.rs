//! What the warehouse keeps in the store's records, and under which keys. Values are JSON.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowonce_append::stream::{Stream, StreamKind};
use rowonce_rows::Schema;
use rowonce_store::{Record, Txn, Version};
use rowonce_transport::{Page, Result, Settings};
use rowonce_wire::{Code, DatasetName, Status, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::log::Moment;
use crate::nosql::Declared;
use crate::{Options, Warehouse, settings, store_status};

/// The retention in seconds, if one was ever set.
pub(crate) const RETENTION_KEY: &str = "retention";
/// Creating a table rewrites it, which is how deleting a dataset notices a new table.
pub(crate) const CATALOG_KEY: &str = "catalog";
pub(crate) const DATASETS_PREFIX: &str = "datasets/";
pub(crate) const TABLES_PREFIX: &str = "tables/";
pub(crate) const STAGINGS_PREFIX: &str = "stagings/";
pub(crate) const SESSIONS_PREFIX: &str = "sessions/";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CatalogRecord {
    /// Creation times never repeat, since a load tells tables of one name apart by them.
    pub(crate) last_created_millis: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DatasetRecord {
    pub(crate) created_millis: i64,
    pub(crate) settings: Settings,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    /// Names its log and its streams. A table that is created again gets another.
    pub(crate) id: String,
    pub(crate) created_millis: i64,
    pub(crate) changed_millis: i64,
    pub(crate) schema: Schema,
    pub(crate) settings: Settings,
    /// Set before the first upsert or delete is stored. Until then, no read has to merge.
    pub(crate) has_changes: bool,
    /// Rises when the schema is replaced by one that earlier streams may not suit.
    pub(crate) generation: u32,
    /// Set when a partition is cleared, after which not every position holds a row.
    pub(crate) has_gaps: bool,
    /// How many marks its log has had.
    pub(crate) revision: u64,
    /// What its DDL said, if it was made by DDL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) declared: Option<Declared>,
    /// Whether its change stream is switched off.
    #[serde(default)]
    pub(crate) is_muted: bool,
    /// NoSQL's read units, write units, gigabytes and mode. They are only echoed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) limits: Option<[i32; 4]>,
    /// Set before the first row with a time to live is stored.
    #[serde(default)]
    pub(crate) has_expiries: bool,
    /// Until when other writers let a NoSQL write go first, which has lost to them repeatedly.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) held_until_micros: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StreamRecord {
    pub(crate) state: Stream,
    pub(crate) created_micros: i64,
    /// Of the last change.
    pub(crate) active_micros: i64,
    pub(crate) committed_micros: Option<i64>,
    /// That of its table when it was created.
    pub(crate) generation: u32,
    /// Names the connection that appended last, so that an earlier one finds itself displaced.
    pub(crate) connection: Option<String>,
}

/// A read session that is too long to be spelled out in its name.
#[derive(Serialize, Deserialize)]
pub(crate) struct SessionRecord {
    pub(crate) expires_micros: i64,
    pub(crate) json: String,
}

/// Stands for the batches that a job has staged, in the segment that its key names.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagingRecord {
    pub(crate) log: String,
    pub(crate) active_micros: i64,
}

/// How far the retention has been applied to a table's log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct UpkeepRecord {
    /// The last horizon that a pass began to apply.
    pub(crate) dropping: Moment,
    /// The last one that a pass finished applying.
    pub(crate) retained: Moment,
    /// How many rows before that had to be kept.
    pub(crate) kept_rows: u64,
    /// The last clear before the horizon, which consumer groups must not miss when its mark goes.
    #[serde(default)]
    pub(crate) last_clear: Moment,
}

/// A record as it was read.
#[derive(Clone)]
pub(crate) struct Read<T> {
    pub(crate) key: String,
    pub(crate) version: Version,
    pub(crate) value: T,
}

pub(crate) fn datasets_prefix(project: &str) -> String {
    format!("{DATASETS_PREFIX}{project}/")
}

pub(crate) fn dataset_key(name: &DatasetName) -> String {
    datasets_prefix(name.project()) + name.id()
}

pub(crate) fn tables_prefix(name: &DatasetName) -> String {
    format!("{TABLES_PREFIX}{}/{}/", name.project(), name.id())
}

pub(crate) fn table_key(name: &TableName) -> String {
    tables_prefix(name.dataset()) + name.id()
}

pub(crate) fn upkeep_key(log: &str) -> String {
    format!("upkeep/{log}")
}

impl TableRecord {
    /// Whether it must be treated as gone, though upkeep may not have removed it yet.
    pub(crate) fn has_expired(&self) -> bool {
        settings::has_expired(&self.settings)
    }

    /// Follows what a user can change, and not what writes note in the record.
    pub(crate) fn etag(&self) -> String {
        let described = (&self.id, self.changed_millis, &self.schema, &self.settings);
        let described = serde_json::to_vec(&described).expect("a record has only string keys");
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&described))
    }

    pub(crate) fn streams_prefix(&self) -> String {
        format!("streams/{}/", self.id)
    }

    pub(crate) fn primary_key(&self) -> Vec<String> {
        rowonce_transport::primary_key(&self.settings)
    }

    /// The leading columns of the primary key that decide a row's partition in a change stream.
    pub(crate) fn shard_key(&self) -> Vec<String> {
        let mut key = self.primary_key();
        key.truncate(self.declaration().map_or(usize::MAX, |declared| declared.shard_columns));
        key
    }

    /// Whether a consumer group may read it.
    pub(crate) fn is_streaming(&self) -> bool {
        !self.is_muted
    }

    /// The dotted paths of the INT64 columns and fields that DDL declared as INTEGER.
    pub(crate) fn integer_columns(&self) -> Vec<String> {
        self.declaration().map(Declared::integer_columns).unwrap_or_default()
    }

    /// What its DDL said, unless a job has replaced the schema since.
    pub(crate) fn declaration(&self) -> Option<&Declared> {
        self.declared.as_ref().filter(|_| self.generation == 0)
    }
}

impl StreamRecord {
    /// Whether it must be treated as gone, though upkeep may not have removed it yet.
    pub(crate) fn has_expired(&self, table: &TableRecord, options: &Options) -> bool {
        let days = if self.state.kind() == StreamKind::Buffered { 7 } else { 3 };
        let idle = options.stream_expiry.unwrap_or(Duration::from_secs(days * 86_400));
        let idle_micros = i128::from(now_micros() - self.active_micros);
        self.generation != table.generation || idle_micros > idle.as_micros().cast_signed()
    }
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

pub(crate) fn now_micros() -> i64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_1970.as_micros().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn timestamp(micros: i64) -> prost_types::Timestamp {
    let nanos = micros.rem_euclid(1_000_000) as i32 * 1000;
    prost_types::Timestamp { seconds: micros.div_euclid(1_000_000), nanos }
}
