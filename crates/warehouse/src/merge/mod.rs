//! Works out which positions of a snapshot hold no visible row, reading only keys.

mod cache;
mod rank;
mod spool;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_row::{RowConverter, SortField};
use roaring::RoaringTreemap;
use rowonce_rows::schema::fold_name;
use rowonce_transport::Result;
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub(crate) use cache::Merges;
use spool::{Entry, Kind, Spool};

use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema, positions};
use crate::snapshot::Snapshot;
use crate::stored::damaged;
use crate::{Warehouse, workers};

/// What a key takes in the map of winners, with the map's spare room.
const KEY_BYTES: usize = 160;

/// What ranks a row, and what tells its time partition.
const EXTRAS: [Extra; 5] =
    [Extra::ChangeType, Extra::Sequence, Extra::Partition, Extra::Position, Extra::Committed];

/// The positions of a snapshot that a read skips, by the reason.
#[derive(Default)]
pub(crate) struct Verdict {
    /// Rows that upkeep has dropped already.
    pub(crate) gaps: RoaringTreemap,
    /// Rows that were replaced, outranked or cleared, and that nothing depends on.
    pub(crate) dead: RoaringTreemap,
    /// Deletes that must go on outranking later, lower changes.
    pub(crate) tombstones: RoaringTreemap,
    /// Upserts in a cleared partition. They act as tombstones.
    pub(crate) cleared_winners: RoaringTreemap,
}

/// The first pass, over the log.
struct Survey {
    snapshot: Snapshot,
    key: Vec<String>,
    seed: u64,
    next_position: u64,
    spool: Spool,
    verdict: Verdict,
}

impl Warehouse {
    /// The positions in the snapshot's range that hold no visible row.
    pub(crate) async fn hidden(&self, snapshot: &Snapshot) -> Result<Arc<RoaringTreemap>> {
        if snapshot.is_dense() {
            return Ok(Arc::default());
        }
        let merge = async {
            let Verdict { gaps, dead, tombstones, cleared_winners } = self.merge(snapshot).await?;
            workers::run(move || {
                let mut hidden = gaps | dead | tombstones | cleared_winners;
                hidden.optimize();
                hidden
            })
            .await
        };
        self.merges.cached(snapshot, merge).await
    }

    pub(crate) async fn merge(&self, snapshot: &Snapshot) -> Result<Verdict> {
        let _turn = self.merges.turn().await;
        let shape = &snapshot.shape;
        let key = shape.key.iter().filter(|_| shape.has_changes);
        let key = key.filter_map(|name| shape.schema.position(name));
        let key: Vec<_> = key.map(|index| shape.schema.fields()[index].name.clone()).collect();
        let by_time = snapshot.cleared.iter().filter_map(|(_, it)| it.column.as_ref());
        let names: Vec<_> = key.iter().chain(by_time).map(|name| fold_name(name)).collect();
        let schema = log_schema(&shape.schema, |it| names.contains(&fold_name(it)), &EXTRAS);

        let (directory, memory) = (self.store.directory(), self.options.merge_memory_bytes);
        let mut reader = LogReader::new(&self.store, &snapshot.log, snapshot.positions(), schema);
        let mut survey = Survey {
            snapshot: snapshot.clone(),
            key,
            seed: fastrand::u64(..),
            next_position: snapshot.start,
            spool: Spool::new(directory, memory / 4),
            verdict: Verdict::default(),
        };
        while let Some(batch) = reader.next_as_of(snapshot.moment).await? {
            (survey, ()) = workers::with(survey, move |survey| survey.add(&batch)).await?;
        }
        survey.verdict.gaps.insert_range(survey.next_position..snapshot.moment.rows);
        rank::rank(survey.spool, survey.verdict, (memory / KEY_BYTES).max(1), directory).await
    }
}

/// How many members of the set lie in the range.
pub(crate) fn count_within(set: &RoaringTreemap, Range { start, end }: Range<u64>) -> u64 {
    let before = |position: u64| position.checked_sub(1).map_or(0, |last| set.rank(last));
    before(end) - before(start)
}

impl Survey {
    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let cleared = self.snapshot.cleared_rows(batch);
        let (types, numbers) = (Extra::ChangeType.text(batch), Extra::Sequence.text(batch));
        let keys = self.keys(batch)?;
        let rows = positions(batch).iter().zip(cleared).zip(types.iter().zip(numbers));
        for (row, ((&position, is_cleared), (change, number))) in rows.enumerate() {
            if self.next_position < position {
                self.verdict.gaps.insert_range(self.next_position..position);
            }
            self.next_position = position + 1;
            let kind = match change {
                Some("DELETE") => Kind::Delete,
                Some("UPSERT") if is_cleared => Kind::Cleared,
                Some("UPSERT") => Kind::Upsert,
                _ if is_cleared => {
                    self.verdict.dead.insert(position);
                    continue;
                }
                _ => Kind::Insert,
            };
            if let Some(keys) = &keys {
                let key = xxh3_128_with_seed(keys.row(row).data(), self.seed);
                let number = number.map(str::parse).transpose().map_err(damaged)?;
                self.spool.push(Entry {
                    key,
                    number: number.unwrap_or_default(),
                    position,
                    kind,
                })?;
            }
        }
        Ok(())
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Option<arrow_row::Rows>> {
        let columns: Vec<_> =
            self.key.iter().filter_map(|name| batch.column_by_name(name)).cloned().collect();
        let fields = columns.iter().map(|it| SortField::new(it.data_type().clone())).collect();
        let convert = || RowConverter::new(fields)?.convert_columns(&columns);
        (!columns.is_empty()).then(convert).transpose().map_err(damaged)
    }
}
