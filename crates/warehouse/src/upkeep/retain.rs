//! Drops the rows that no snapshot within the retention has.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::ArrowError;
use arrow_select::filter::filter_record_batch;
use arrow_select::zip::zip;
use roaring::RoaringTreemap;
use rowonce_rows::change::ChangeType;
use rowonce_rows::schema::fold_name;
use rowonce_store::Txn;
use rowonce_transport::Result;

use super::Effort;
use super::tending::{Edit, Tending};
use crate::log::columns::{Extra, positions};
use crate::log::{Moment, conform};
use crate::merge::{Verdict, count_within};
use crate::snapshot::Snapshot;
use crate::stored::damaged;

/// A batch is rewritten once one of this many of its rows can go.
const WORTH_A_REWRITE: u64 = 4;
/// A thrifty pass merges again once the log has grown by one part in this many.
const WORTH_A_MERGE: u64 = 8;

impl Tending<'_> {
    /// The log must be compacted up to the horizon. Returns where it begins from now on.
    pub(super) async fn apply_retention(&mut self, horizon: Moment, effort: Effort) -> Result<u64> {
        let (head, last) = (self.history.head, self.record.retained);
        let is_revised = horizon.revision > head.oldest_mark;
        // A process with a shorter retention may have gone further.
        if horizon.latest(self.record.dropping) != horizon || horizon.revision < head.oldest_mark {
            return Ok(head.start);
        }
        let snapshot = self.history.at(horizon)?;
        let least = if effort == Effort::Eager { 0 } else { self.record.kept_rows / WORTH_A_MERGE };
        if !is_revised && (snapshot.is_dense() || horizon.rows <= last.rows + least) {
            return Ok(head.start);
        }
        self.record.dropping = horizon;
        self.record.kept_rows =
            if snapshot.is_dense() { 0 } else { self.drop_dead(&snapshot).await? };
        self.record.retained = horizon;
        let passed = self.history.clears().filter(|clear| clear.revision <= horizon.revision);
        self.record.last_clear = passed.fold(self.record.last_clear, Moment::latest);
        // The revisions up to here are now part of the batches.
        let mut txn = Txn::new();
        txn.trim(self.log(), snapshot.start, horizon.revision);
        self.commit(txn).await?;
        self.done.dropped_rows += snapshot.start - head.start;
        Ok(snapshot.start)
    }

    /// Returns how many rows of the snapshot's positions must be kept.
    async fn drop_dead(&mut self, snapshot: &Snapshot) -> Result<u64> {
        let verdict = Arc::new(self.warehouse.merge(snapshot).await?);
        let (shared, key) = (verdict.clone(), snapshot.shape.key.clone());
        let apply = Arc::new(move |batch| without_dead(batch, &shared, &key).map_err(damaged));
        let edit = Edit { apply, valid_from: snapshot.moment };
        let cleared_end = snapshot.cleared.last().map_or(0, |(position, _)| *position);

        let Range { start, end } = snapshot.positions();
        for slice in self.slices(start..end, u32::MAX).await? {
            // The horizon may lie inside a batch.
            let whole = slice.position..slice.position + slice.batch_rows;
            let count = |set| count_within(set, whole.clone());
            let (dead, stored) = (count(&verdict.dead), slice.batch_rows - count(&verdict.gaps));
            // A cleared partition must leave the batches before its revision is forgotten.
            let must = whole.start < cleared_end && dead + count(&verdict.cleared_winners) > 0;
            if must || dead > 0 && dead * WORTH_A_REWRITE >= stored {
                self.rewrite(whole, Some(edit.clone())).await?;
                self.done.dropped_rows += dead;
            }
        }
        Ok(end - start - verdict.gaps.len() - verdict.dead.len())
    }
}

fn without_dead(
    batch: RecordBatch,
    verdict: &Verdict,
    key: &[String],
) -> std::result::Result<RecordBatch, ArrowError> {
    let among = |batch: &RecordBatch, set: &RoaringTreemap, wanted| {
        let rows = positions(batch).iter().map(|&at| set.contains(at) == wanted);
        BooleanArray::new(rows.collect(), None)
    };
    let batch = filter_record_batch(&batch, &among(&batch, &verdict.dead, false))?;
    let cleared = among(&batch, &verdict.cleared_winners, true);
    if cleared.true_count() == 0 {
        return Ok(batch);
    }
    // These rows become deletes, which keep their key and their rank.
    let (schema, rows) = (batch.schema(), batch.num_rows());
    let kept = key.iter().map(|name| &name[..]).chain(Extra::ALL.map(Extra::name));
    let kept: Vec<_> = kept.map(fold_name).collect();
    let is_kept = |index: &usize| kept.contains(&fold_name(schema.field(*index).name()));
    let kept: Vec<_> = (0..batch.num_columns()).filter(is_kept).collect();
    let mut deletes = conform(&batch.project(&kept)?, &schema)?.columns().to_vec();
    let types = std::iter::repeat_n(ChangeType::Delete.name(), rows);
    deletes[schema.index_of(Extra::ChangeType.name())?] =
        Arc::new(StringArray::from_iter_values(types));
    let columns = deletes.iter().zip(batch.columns()).map(|(new, old)| zip(&cleared, new, old));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(
        schema,
        columns.collect::<std::result::Result<_, _>>()?,
        &options,
    )
}
