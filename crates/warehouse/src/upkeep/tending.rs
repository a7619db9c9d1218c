//! Rewrites one table's log. Of the passes that try so at once, one goes on and the rest give way.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use rowonce_store::{Error, Outcome, Slice, Txn};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status, TableName};

use super::{Effort, Upkeep};
use crate::log::columns::{Extra, log_schema};
use crate::log::{CompactedWriter, LogReader, Moment};
use crate::records::{Read, UpkeepRecord, upkeep_key};
use crate::snapshot::History;
use crate::{Warehouse, store_status, workers};

pub(super) struct Tending<'a> {
    pub(super) warehouse: &'a Warehouse,
    /// Every transaction rewrites it, so that none rests on a log that another has changed.
    pub(super) record: Read<UpkeepRecord>,
    /// Read after the record. Rows that came later are left for the next pass.
    pub(super) history: History,
    pub(super) done: &'a mut Upkeep,
}

/// Changes rows on their way into a new batch, which then serves no moment before `valid_from`.
#[derive(Clone)]
pub(super) struct Edit {
    pub(super) apply: Arc<dyn Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync>,
    pub(super) valid_from: Moment,
}

impl Warehouse {
    pub(super) async fn tend(
        &self,
        name: &TableName,
        log: &str,
        effort: Effort,
        done: &mut Upkeep,
    ) -> Result<()> {
        let Some(node) = &self.node else { return self.tend_now(name, log, effort, done).await };
        let Some(lease) = node.acquire("upkeep", log).await.map_err(store_status)? else {
            return Ok(());
        };
        self.under(&lease).tend_now(name, log, effort, done).await
    }

    async fn tend_now(
        &self,
        name: &TableName,
        log: &str,
        effort: Effort,
        done: &mut Upkeep,
    ) -> Result<()> {
        let horizon_micros = self.options.horizon_micros(self.store_micros().await?);
        let Some(record) = self.read(&upkeep_key(log)).await? else { return Ok(()) };
        let history = match self.history_of(name, log).await {
            Err(status) if status.code() == Code::NotFound => return Ok(()),
            history => history?,
        };
        let mut tending = Tending { warehouse: self, record, history, done };
        let Err(status) = tending.run(horizon_micros, effort).await else { return Ok(()) };
        // Whatever failed, it is no fault if the table has gone or another pass has been at work.
        let current = self.read::<UpkeepRecord>(&tending.record.key).await?;
        let was_alone = current.is_some_and(|it| it.version == tending.record.version);
        if was_alone && status.code() != Code::Aborted { Err(status) } else { Ok(()) }
    }
}

impl Tending<'_> {
    async fn run(&mut self, horizon_micros: i64, effort: Effort) -> Result<()> {
        let (head, compactions) = (self.history.head, self.done.compactions);
        let horizon = match effort != Effort::Quick && self.history.may_drop_at(horizon_micros) {
            true => Some(self.warehouse.moment_at(&self.history, horizon_micros).await?),
            false => None,
        };
        let is_due = effort == Effort::Eager
            || horizon.is_some_and(|horizon| horizon.rows > head.compacted)
            || self.warehouse.is_tail_due(self.log(), &head).await?;
        if is_due {
            self.compact_tail().await?;
        }
        let start = match horizon {
            Some(horizon) => self.apply_retention(horizon, effort).await?,
            None => head.start,
        };
        if effort != Effort::Quick {
            self.warehouse.drop_stale_indexes(&self.history).await?;
        }
        if effort == Effort::Eager || self.done.compactions > compactions {
            self.join_small(start..if is_due { head.rows } else { head.compacted }).await?;
        }
        Ok(())
    }

    pub(super) fn log(&self) -> &str {
        &self.history.table.id
    }

    pub(super) async fn slices(&self, positions: Range<u64>, limit: u32) -> Result<Vec<Slice>> {
        self.warehouse.store.read_log(self.log(), positions, limit).await.map_err(store_status)
    }

    /// Replaces these positions by one compacted batch. No clear of the table may lie among them.
    pub(super) async fn rewrite(
        &mut self,
        positions: Range<u64>,
        edit: Option<Edit>,
    ) -> Result<()> {
        let store = &self.warehouse.store;
        let columns = self.history.last_with(positions.start)?.shape.schema;
        let schema = log_schema(&columns, |_| true, &Extra::ALL);
        let mut reader = LogReader::new(store, self.log(), positions.clone(), schema.clone());
        let mut writer = workers::run(|| CompactedWriter::new(schema)).await??;
        while let Some(batch) = reader.next().await? {
            let edit = edit.clone();
            let write = move |writer: &mut CompactedWriter| match edit {
                Some(edit) => writer.write(&(edit.apply)(batch)?),
                None => writer.write(&batch),
            };
            (writer, ()) = workers::with(writer, write).await?;
        }
        let valid_from =
            reader.valid_from().latest(edit.map(|it| it.valid_from).unwrap_or_default());
        let (bytes, weight) = workers::run(move || writer.finish(valid_from)).await??;
        let (body, mut txn) = (store.prepare(bytes).await.map_err(store_status)?, Txn::new());
        txn.replace(self.log(), positions, body.clone(), weight);
        match self.commit(txn).await {
            Ok(()) => self.done.compactions += 1,
            Err(status) => {
                // After any other failure the outcome is unknown, so the file is left to the sweep.
                if status.code() == Code::Aborted {
                    store.abandon(body).await;
                }
                return Err(status);
            }
        }
        Ok(())
    }

    /// Fails as `ABORTED` if it lost to another pass.
    pub(super) async fn commit(&mut self, mut txn: Txn) -> Result<()> {
        let mut record = self.record.clone();
        record.rewrite(&mut txn);
        match self.warehouse.store.commit(txn).await {
            Ok(Outcome::Committed) => {
                self.record = record;
                Ok(())
            }
            Ok(Outcome::Conflict) | Err(Error::Swept | Error::Fenced) => {
                Err(Status::new(Code::Aborted, "another pass of upkeep came first"))
            }
            Err(error) => Err(store_status(error)),
        }
    }
}
