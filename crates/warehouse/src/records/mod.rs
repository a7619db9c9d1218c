//! What the warehouse keeps in the store's records, and under which keys. Values are JSON.

mod access;

use std::time::Duration;

pub(crate) use access::{Pages, Read, parse_json, put};
use rowonce_append::stream::{Stream, StreamKind};
use rowonce_rows::Schema;
use rowonce_store::now_micros;
use rowonce_transport::Settings;
use rowonce_wire::{DatasetName, TableName};
use serde::{Deserialize, Serialize};

use crate::log::Moment;
use crate::nosql::Declared;
use crate::{Options, settings};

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
