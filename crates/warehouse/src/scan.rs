//! Streams the visible rows of a snapshot in commit order, filtered and projected.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;
use roaring::RoaringTreemap;
use rowonce_rows::Schema;
use rowonce_rows::arrow::arrow_schema;
use rowonce_rows::schema::fold_name;
use rowonce_transport::Result;

use crate::log::columns::{Extra, log_schema, positions};
use crate::log::{LogReader, conform, too_old};
use crate::merge::count_within;
use crate::snapshot::Snapshot;
use crate::sql::Predicate;
use crate::stored::damaged;
use crate::{Warehouse, store_status, workers};

/// A table within either bound is merged just to count its rows.
const MAX_COUNTED_ROWS: u64 = 1_000_000;
const MAX_COUNTED_BYTES: u64 = 8 << 20;

/// Which rows and columns of a snapshot to give.
#[derive(Clone)]
pub(crate) struct Selection {
    /// Any of the snapshot's columns, and of their fields, in any order. It may be empty.
    pub(crate) columns: Schema,
    pub(crate) predicate: Option<Arc<Predicate>>,
}

pub(crate) struct Scan {
    warehouse: Warehouse,
    snapshot: Snapshot,
    reader: LogReader,
    sieve: Arc<Sieve>,
    to_skip: u64,
}

struct Sieve {
    hidden: Arc<RoaringTreemap>,
    predicate: Option<Arc<Predicate>>,
    output: SchemaRef,
}

impl Warehouse {
    /// Scans the rows at `positions`, without the first `offset` of those that it would give.
    /// For the whole table, pass [`Snapshot::positions`].
    pub(crate) async fn scan(
        &self,
        snapshot: Snapshot,
        Selection { columns, predicate }: Selection,
        mut positions: Range<u64>,
        offset: u64,
    ) -> Result<Scan> {
        let hidden = match self.hidden(&snapshot).await {
            Ok(hidden) => hidden,
            Err(status) => return self.check_readable(&snapshot).await.and(Err(status)),
        };
        let mut to_skip = offset;
        // Without a predicate, the offset is found without reading a row.
        if predicate.is_none() {
            let skipped = offset.min(visible(&hidden, positions.clone()));
            positions.start = seek(&hidden, positions.clone(), skipped);
            to_skip -= skipped;
        }
        let tested = predicate.iter().flat_map(|predicate| predicate.columns());
        let names = columns.fields().iter().map(|field| &field.name[..]).chain(tested);
        let names: HashSet<_> = names.map(fold_name).collect();
        let is_wanted = |name: &str| names.contains(&fold_name(name));
        let schema = log_schema(&snapshot.shape.schema, is_wanted, &[Extra::Position]);
        let reader = LogReader::new(&self.store, &snapshot.log, positions, schema);
        let sieve = Arc::new(Sieve { hidden, predicate, output: arrow_schema(&columns) });
        Ok(Scan { warehouse: self.clone(), snapshot, reader, sieve, to_skip })
    }

    /// How many rows the snapshot has. For a keyed table, that takes a merge.
    pub(crate) async fn count(&self, snapshot: &Snapshot) -> Result<u64> {
        Ok(visible(&*self.hidden(snapshot).await?, snapshot.positions()))
    }

    /// The count where that is cheap, and otherwise the number of positions, which is no less.
    pub(crate) async fn estimate_rows(&self, snapshot: &Snapshot) -> Result<u64> {
        let positions = snapshot.moment.rows - snapshot.start;
        if !self.is_cheap_to_merge(snapshot).await? {
            return Ok(positions);
        }
        // A damaged table can still be described. Reading it reports the damage.
        Ok(self.count(snapshot).await.unwrap_or(positions))
    }

    pub(crate) async fn is_cheap_to_merge(&self, snapshot: &Snapshot) -> Result<bool> {
        let bytes = self.store.head(&snapshot.log).await.map_err(store_status)?.bytes;
        Ok(snapshot.moment.rows - snapshot.start <= MAX_COUNTED_ROWS || bytes <= MAX_COUNTED_BYTES)
    }

    /// Tells a snapshot that has gone from one that is damaged.
    async fn check_readable(&self, snapshot: &Snapshot) -> Result<()> {
        self.same_table(&snapshot.name, &snapshot.log).await?;
        let head = self.store.head(&snapshot.log).await.map_err(store_status)?;
        if snapshot.moment.revision < head.oldest_mark { Err(too_old()) } else { Ok(()) }
    }
}

impl Scan {
    /// The next rows, at least one, in stored form. After an error the scan is spent.
    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let batch = match self.reader.next_as_of(self.snapshot.moment).await {
                Ok(Some(batch)) => batch,
                Ok(None) => return Ok(None),
                Err(status) => {
                    return self.warehouse.check_readable(&self.snapshot).await.and(Err(status));
                }
            };
            let sieve = self.sieve.clone();
            let batch = workers::run(move || sieve.apply(batch)).await??;
            let skipped = self.to_skip.min(batch.num_rows() as u64) as usize;
            self.to_skip -= skipped as u64;
            if skipped < batch.num_rows() {
                return Ok(Some(batch.slice(skipped, batch.num_rows() - skipped)));
            }
        }
    }

    /// Once the scan has ended: whether its offset lay beyond its last row.
    pub(crate) fn overshot(&self) -> bool {
        self.to_skip > 0
    }
}

impl Sieve {
    fn apply(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if !self.hidden.is_empty() {
            let shown = positions(&batch).iter().map(|&at| !self.hidden.contains(at));
            let shown = BooleanArray::new(shown.collect(), None);
            batch = filter_record_batch(&batch, &shown).map_err(damaged)?;
        }
        if let Some(predicate) = &self.predicate {
            batch = filter_record_batch(&batch, &predicate.test(&batch)?).map_err(damaged)?;
        }
        conform(&batch, &self.output).map_err(damaged)
    }
}

fn visible(hidden: &RoaringTreemap, positions: Range<u64>) -> u64 {
    positions.end - positions.start - count_within(hidden, positions)
}

/// The first position that has `rows` visible rows of the range before it.
fn seek(hidden: &RoaringTreemap, Range { start, mut end }: Range<u64>, rows: u64) -> u64 {
    let mut first = start;
    while first < end {
        let middle = first.midpoint(end);
        match visible(hidden, start..middle) < rows {
            true => first = middle + 1,
            false => end = middle,
        }
    }
    first
}
