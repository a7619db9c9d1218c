//! Adds the next rows of the log to an index, in one guarded transaction.

use arrow_array::RecordBatch;
use rowonce_rows::arrow::NsonPrinter;
use rowonce_store::Txn;
use rowonce_transport::Result;

use super::entry::Change;
use super::{KeyIndex, Progress, hash, idle_name, progress_prefix};
use crate::log::columns::{Extra, positions};
use crate::records::put;
use crate::stored::damaged;
use crate::workers;

/// Bounds how long a step holds the store's write lock.
const STEP_ROWS: u64 = 8192;

impl KeyIndex {
    /// Takes a step if the index ends before `wanted`, and returns where it ends then.
    pub(crate) async fn advance(&self, wanted: u64) -> Result<u64> {
        let (warehouse, snapshot) = (&self.warehouse, &self.snapshot);
        let key = progress_prefix(&snapshot.log) + &self.id;
        // Callers that come together would all do the same step, and all but one in vain.
        let _turn = warehouse.index_turns.take(&key).await;
        let progress = warehouse.read::<Progress>(&key).await?;
        let first = progress.as_ref().map_or(snapshot.start, |progress| progress.rows);
        let limit = snapshot.moment.rows.min(first + STEP_ROWS);
        if first >= wanted.min(limit) {
            return Ok(first);
        }

        let mut txn = Txn::new();
        txn.guard(&key, progress.map(|progress| progress.version));
        warehouse.same_table(&snapshot.name, &snapshot.log).await?.guard(&mut txn);
        let mut rows = limit;
        if let Some(batch) = self.reader(first..limit).next().await? {
            rows = positions(&batch)[batch.num_rows() - 1] + 1;
            let index = self.clone();
            self.apply(workers::run(move || index.changes(&batch)).await??, &mut txn).await?;
        }
        let columns = snapshot.shape.key.clone();
        put(&mut txn, &key, &Progress { start: snapshot.start, columns, rows });
        Ok(if warehouse.commit(txn).await? { rows } else { first })
    }

    /// By key, which is the order of the store, and for each key in the order of the log.
    fn changes(&self, batch: &RecordBatch) -> Result<Vec<Change>> {
        let mut printer = NsonPrinter::new(&self.schema, batch, &[]).map_err(damaged)?;
        // A replay is one even if the table has gained columns in between.
        let mut sparse = NsonPrinter::new(&self.schema, batch, &[]).map_err(damaged)?.sparse();
        let (types, numbers) = (Extra::ChangeType.text(batch), Extra::Sequence.text(batch));
        let all: Vec<_> = (0..self.schema.fields().len()).collect();
        let (mut changes, mut scratch) = (Vec::with_capacity(batch.num_rows()), Vec::new());
        let rows = positions(batch).iter().zip(types.iter().zip(numbers));
        for (row, (&position, (kind, number))) in rows.enumerate() {
            let is_delete = kind == Some("DELETE");
            let digest = match number {
                None => 0,
                Some(_) if is_delete => 1,
                // A row that is too large to print is never taken for a replay.
                Some(_) => hash(&mut sparse, row, &all, &mut scratch).map_or(0, |it| it as u64),
            };
            let number = number.map(str::parse).transpose().map_err(damaged)?;
            let clears = self.snapshot.cleared.iter().map(|(at, _)| *at);
            changes.push(Change {
                key: hash(&mut printer, row, &self.key, &mut scratch)?,
                position,
                number: kind.map(|_| number.unwrap_or_default()),
                is_delete,
                digest,
                last_clear: clears.filter(|&at| at <= position).max().unwrap_or(0),
            });
        }
        changes.sort_by_key(|change| change.key);
        Ok(changes)
    }

    async fn apply(&self, changes: Vec<Change>, txn: &mut Txn) -> Result<()> {
        let by_key: Vec<_> = changes.chunk_by(|a, b| a.key == b.key).collect();
        let hashes: Vec<_> = by_key.iter().map(|changes| changes[0].key).collect();
        let mut idle = Vec::new();
        for (changes, mut entry) in by_key.into_iter().zip(self.entries(&hashes).await?) {
            idle.extend(changes.iter().filter_map(|change| change.apply(&mut entry)));
            if let Some(latest) = entry {
                txn.put(&self.entry_key(changes[0].key), latest.encode());
            }
        }
        idle.sort_by_key(|idle| idle.position);
        if let Some(last) = idle.last() {
            put(txn, &(self.idle_prefix() + &idle_name(last.position + 1)), &idle);
        }
        Ok(())
    }
}
