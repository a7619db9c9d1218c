//! An index of a keyed table: each key's latest row, and the changes that had no effect.
//!
//! It is derived from the log, and only once a consumer group or a row operation needs it, so that
//! other tables pay nothing. From then on, the work is in proportion to the new rows.

mod entry;
mod step;

use std::ops::Range;

use arrow_array::RecordBatch;
use rowonce_rows::Schema;
use rowonce_rows::arrow::NsonPrinter;
use rowonce_store::Txn;
use rowonce_transport::Result;
use rowonce_wire::nson::Writer;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub(crate) use entry::Latest;

use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema};
use crate::records::Read;
use crate::snapshot::{History, Snapshot};
use crate::stored::damaged;
use crate::{Warehouse, invalid, store_status};

const PAGE: u32 = 16;

/// The index of one key over the rows since a table was last cleared.
#[derive(Clone)]
pub(crate) struct KeyIndex {
    warehouse: Warehouse,
    snapshot: Snapshot,
    /// The snapshot's schema, as the log is read.
    schema: Schema,
    key: Vec<usize>,
    id: String,
}

/// How far an index has come.
#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    start: u64,
    columns: Vec<String>,
    rows: u64,
}

/// A change that left its key's row as it was.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Idle {
    pub(crate) position: u64,
    /// The change that it repeats. Without one, it was outranked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats: Option<u64>,
}

impl KeyIndex {
    /// The snapshot's table must have a primary key.
    pub(crate) fn new(warehouse: &Warehouse, snapshot: &Snapshot) -> Result<Self> {
        let shape = &snapshot.shape;
        let key = shape.schema.key_columns(&shape.key).map_err(invalid)?;
        Ok(Self {
            warehouse: warehouse.clone(),
            snapshot: snapshot.clone(),
            schema: shape.schema.relaxed(|_| true),
            key,
            id: format!("{:x}-{:x}", snapshot.start, xxh3_64(shape.key.join("/").as_bytes())),
        })
    }

    /// Indexes all of the snapshot. Each step is stored, so a call that is cancelled is not in vain.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        while self.advance(self.snapshot.moment.rows).await? < self.snapshot.moment.rows {}
        Ok(())
    }

    /// The latest row of the key that each row of `keys` has, which may be later than the snapshot.
    /// The batch begins with the table's columns, as [`log_schema`] has them.
    pub(crate) async fn find(&self, keys: &RecordBatch) -> Result<Vec<Option<Latest>>> {
        let mut printer = NsonPrinter::new(&self.schema, keys, &[]).map_err(damaged)?;
        let mut scratch = Vec::new();
        let hash = |row| hash(&mut printer, row, &self.key, &mut scratch);
        self.entries(&(0..keys.num_rows()).map(hash).collect::<Result<Vec<_>>>()?).await
    }

    /// The row that `latest` stands for, with all extra columns, unless it is deleted or cleared.
    /// Upkeep may have dropped it if the key has changed since it was found.
    pub(crate) async fn read(&self, latest: &Latest) -> Result<Option<RecordBatch>> {
        if latest.is_delete {
            return Ok(None);
        }
        let row = self.reader(latest.position..latest.position + 1).next().await?;
        let is_deleted = |row: &RecordBatch| Extra::ChangeType.text(row).value(0) == "DELETE";
        Ok(row.filter(|row| !is_deleted(row) && !self.snapshot.cleared_rows(row)[0]))
    }

    /// The idle changes among positions that are indexed, in order.
    pub(crate) async fn idle_changes(&self, positions: Range<u64>) -> Result<Vec<Idle>> {
        let (mut found, mut end) = (Vec::new(), positions.start);
        while end < positions.end {
            let (prefix, after) = (self.idle_prefix(), idle_name(end));
            let page = self.warehouse.read_page::<Vec<Idle>>(&prefix, &after, 1).await?;
            let Some(Read { value: changes, .. }) = page.into_iter().next() else { break };
            end = changes.last().map_or(positions.end, |last| last.position + 1);
            found.extend(changes.into_iter().filter(|idle| positions.contains(&idle.position)));
        }
        Ok(found)
    }

    async fn entries(&self, hashes: &[u128]) -> Result<Vec<Option<Latest>>> {
        let keys = hashes.iter().map(|&hash| self.entry_key(hash)).collect();
        let records = self.warehouse.store.get_each(keys).await.map_err(store_status)?;
        let decode = |record: rowonce_store::Record| Latest::decode(&record.value);
        records.into_iter().map(|record| record.map(decode).transpose()).collect()
    }

    fn reader(&self, positions: Range<u64>) -> LogReader {
        let schema = log_schema(&self.schema, |_| true, &Extra::ALL);
        LogReader::new(&self.warehouse.store, &self.snapshot.log, positions, schema)
    }

    fn entry_key(&self, hash: u128) -> String {
        format!("{}{}/{hash:032x}", entries_prefix(&self.snapshot.log), self.id)
    }

    fn idle_prefix(&self) -> String {
        format!("{}{}/idle/", entries_prefix(&self.snapshot.log), self.id)
    }
}

impl Warehouse {
    /// Removes the indexes of rows that the retention has dropped, and of a key that was replaced.
    pub(crate) async fn drop_stale_indexes(&self, history: &History) -> Result<()> {
        let log = &history.table.id;
        for index in self.read_page::<Progress>(&progress_prefix(log), "", PAGE).await? {
            if index.start < history.head.start
                || index.start < history.head.rows
                    && index.columns != history.last_with(index.start)?.shape.key
            {
                let mut txn = Txn::new();
                history.table.guard(txn.delete(&index.key));
                txn.delete_prefix(&format!("{}{}/", entries_prefix(log), index.name()));
                self.commit(txn).await?;
            }
        }
        Ok(())
    }
}

pub(crate) fn drop_indexes(txn: &mut Txn, log: &str) {
    txn.delete_prefix(&progress_prefix(log)).delete_prefix(&entries_prefix(log));
}

/// Of the values' NSON, which unlike Arrow's forms will never change.
pub(crate) fn hash(
    printer: &mut NsonPrinter,
    row: usize,
    columns: &[usize],
    scratch: &mut Vec<u8>,
) -> Result<u128> {
    scratch.clear();
    let mut writer = Writer::from(std::mem::take(scratch));
    printer.write(row, columns, &mut writer).map_err(invalid)?;
    *scratch = writer.into_bytes();
    Ok(xxh3_128(scratch))
}

fn progress_prefix(log: &str) -> String {
    format!("indexes/{log}/")
}

fn entries_prefix(log: &str) -> String {
    format!("keys/{log}/")
}

/// A list of idle changes is named for the position after its last one.
fn idle_name(end: u64) -> String {
    format!("{end:016x}")
}
