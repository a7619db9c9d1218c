//! A table as it was at one moment.
//!
//! Whatever changes how rows are read is a *revision*: a mark in the table's log, which the store
//! gives its position and time as it commits.

use std::ops::Range;

use arrow_array::RecordBatch;
use rowonce_rows::Schema;
use rowonce_store::{Head, Mark, Txn};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status, TableName};
use serde::{Deserialize, Serialize};

use crate::log::columns::{Extra, log_schema, positions};
use crate::log::{LogReader, Moment, too_old};
use crate::partition::Partition;
use crate::records::{Read, TableRecord, parse_json, table_key};
use crate::{Warehouse, invalid, store_status};

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) name: TableName,
    pub(crate) log: String,
    pub(crate) moment: Moment,
    pub(crate) shape: Shape,
    /// Rows before this position were cleared with the whole table.
    pub(crate) start: u64,
    /// Partitions whose rows before a position were cleared.
    pub(crate) cleared: Vec<(u64, Partition)>,
}

/// What of a table's record decides how its rows are read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(crate) schema: Schema,
    pub(crate) key: Vec<String>,
    pub(crate) has_changes: bool,
    pub(crate) has_gaps: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cleared {
    Table,
    Partition(Partition),
}

#[derive(Serialize, Deserialize)]
struct Revision {
    /// The shape up to here, if it changes.
    before: Option<Shape>,
    cleared: Option<Cleared>,
}

/// A table's record, log and revisions, all of one moment.
pub(crate) struct History {
    name: TableName,
    pub(crate) table: Read<TableRecord>,
    pub(crate) head: Head,
    revisions: Vec<(Mark, Revision)>,
}

impl Warehouse {
    /// The table as it is now, or as it was at a time within the retention.
    pub(crate) async fn snapshot(&self, name: &TableName, micros: Option<i64>) -> Result<Snapshot> {
        let Some(micros) = micros else { return self.history(name).await?.latest() };
        let now = self.store_micros().await?;
        if micros > now {
            return Err(invalid("the snapshot time is in the future"));
        }
        if micros < self.options.horizon_micros(now) {
            return Err(too_old());
        }
        let mut history = self.history(name).await?;
        // Until the log has a later commit, one that is under way may yet land before this time.
        if history.head.published_at_micros <= micros {
            self.store.await_commits(&history.table.id).await.map_err(store_status)?;
            history = self.history_of(name, &history.table.id).await?;
        }
        if micros / 1000 < history.table.created_millis {
            return Err(invalid(format!("{name} did not exist yet at the snapshot time")));
        }
        history.at(self.moment_at(&history, micros).await?)
    }

    pub(crate) async fn history(&self, name: &TableName) -> Result<History> {
        let table = self.table(name).await?;
        self.history_of(name, &table.id).await
    }

    /// Fails unless the table is still the one with this log.
    pub(crate) async fn history_of(&self, name: &TableName, log: &str) -> Result<History> {
        let mut seen = None;
        loop {
            // In this order, the record knows of every change that the log has.
            let (head, marks) = self.store.marks(log).await.map_err(store_status)?;
            let table = self.same_table(name, log).await?;
            if table.revision == head.marks {
                let parse = |mark: Mark| Ok((mark.clone(), parse_json(&table.key, &mark.value)?));
                let revisions = marks.into_iter().map(parse).collect::<Result<_>>()?;
                return Ok(History { name: name.clone(), table, head, revisions });
            }
            if seen.replace(head.marks) == Some(head.marks) {
                return Err(crate::stored::damaged("its table's revisions are missing"));
            }
        }
    }

    /// The record of the table with this log.
    pub(crate) async fn same_table(
        &self,
        name: &TableName,
        log: &str,
    ) -> Result<Read<TableRecord>> {
        let table = self.read::<TableRecord>(&table_key(name)).await?;
        let gone = || Status::new(Code::NotFound, format!("{name} was deleted while in use"));
        table.filter(|table| table.id == log && !table.has_expired()).ok_or_else(gone)
    }

    pub(crate) async fn moment_at(&self, history: &History, micros: i64) -> Result<Moment> {
        let passed = history.revisions.iter().rfind(|(mark, _)| mark.at_micros <= micros);
        let (log, end) = (&history.table.id, history.head.rows);
        // Only a compacted batch has rows of several times.
        let unsure = self.store.find_time(log, micros).await.map_err(store_status)?;
        let mut rows = unsure.end.min(end);
        let schema =
            log_schema(&Schema::default(), |_| false, &[Extra::Position, Extra::Committed]);
        let mut reader = LogReader::new(&self.store, log, unsure.start..rows, schema);
        while let Some(batch) = reader.next().await? {
            let early = Extra::Committed.times(&batch).values().partition_point(|&at| at <= micros);
            if let Some(&position) = positions(&batch).get(early) {
                rows = position;
                break;
            }
        }
        // Dropped rows leave no time behind, so the search may have run past the next revision.
        let next = history.revisions.iter().find(|(mark, _)| mark.at_micros > micros);
        let rows = next.map_or(rows, |(mark, _)| rows.min(mark.position));
        Ok(Moment { rows, revision: passed.map_or(0, |(mark, _)| mark.number) })
    }
}

impl History {
    /// When rows were last added or cleared, or the schema changed. Zero if never.
    pub(crate) fn last_change_micros(&self) -> i64 {
        self.head
            .published_at_micros
            .max(self.revisions.last().map_or(0, |(mark, _)| mark.at_micros))
    }

    pub(crate) fn latest(&self) -> Result<Snapshot> {
        self.at(Moment { rows: self.head.rows, revision: self.head.marks })
    }

    pub(crate) fn at(&self, moment: Moment) -> Result<Snapshot> {
        if moment.revision < self.head.oldest_mark {
            return Err(too_old());
        }
        let passed = self.revisions.partition_point(|(mark, _)| mark.number <= moment.revision);
        let (passed, later) = self.revisions.split_at(passed);
        let first = passed.last().map_or(0, |(mark, _)| mark.position);
        let last = later.first().map_or(self.head.rows, |(mark, _)| mark.position);
        if moment.revision > self.head.marks || !(first..=last).contains(&moment.rows) {
            return Err(invalid(format!("{} never had such a snapshot", self.name)));
        }
        let (mut start, mut cleared) = (self.head.start, Vec::new());
        for (mark, revision) in passed {
            match &revision.cleared {
                Some(Cleared::Table) => (start, cleared) = (mark.position, Vec::new()),
                // Upkeep has applied the oldest revision to the batches.
                Some(Cleared::Partition(_)) if mark.number == self.head.oldest_mark => {}
                Some(Cleared::Partition(it)) => cleared.push((mark.position, it.clone())),
                None => {}
            }
        }
        let shape = later.iter().find_map(|(_, revision)| revision.before.clone());
        let shape = shape.unwrap_or_else(|| self.table.shape());
        let (name, log) = (self.name.clone(), self.table.id.clone());
        Ok(Snapshot { name, log, moment, shape, start, cleared })
    }

    /// Where the table or a partition was cleared, with the revision that did it, in order.
    pub(crate) fn clears(&self) -> impl Iterator<Item = Moment> {
        let clears = self.revisions.iter().filter(|(_, revision)| revision.cleared.is_some());
        clears.map(|(mark, _)| Moment { rows: mark.position, revision: mark.number })
    }

    /// False if a retention that begins at this time surely frees nothing.
    pub(crate) fn may_drop_at(&self, micros: i64) -> bool {
        let is_due =
            |(mark, _): &(Mark, _)| mark.number > self.head.oldest_mark && mark.at_micros <= micros;
        self.revisions.iter().any(is_due)
            || self.table.has_changes && micros / 1000 >= self.table.created_millis
    }

    /// The last snapshot before the row at `position` was cleared with the whole table, if ever.
    pub(crate) fn last_with(&self, position: u64) -> Result<Snapshot> {
        let clears = |(mark, revision): &&(Mark, Revision)| {
            mark.position > position && matches!(revision.cleared, Some(Cleared::Table))
        };
        match self.revisions.iter().find(clears) {
            Some((mark, _)) => self.at(Moment { rows: mark.position, revision: mark.number - 1 }),
            None => self.latest(),
        }
    }
}

impl Snapshot {
    pub(crate) fn positions(&self) -> Range<u64> {
        self.start..self.moment.rows
    }

    /// Whether every position holds a visible row.
    pub(crate) fn is_dense(&self) -> bool {
        !self.shape.has_changes && !self.shape.has_gaps
    }

    /// Whether each row of a batch of the log was cleared with its partition.
    pub(crate) fn cleared_rows(&self, batch: &RecordBatch) -> Vec<bool> {
        let mut cleared = vec![false; batch.num_rows()];
        for (before, partition) in &self.cleared {
            let earlier = batch.slice(0, positions(batch).partition_point(|at| at < before));
            cleared.iter_mut().zip(partition.holds(&earlier)).for_each(|(row, is)| *row |= is);
        }
        cleared
    }
}

impl TableRecord {
    pub(crate) fn shape(&self) -> Shape {
        let &Self { has_changes, has_gaps, .. } = self;
        Shape { schema: self.schema.clone(), key: self.primary_key(), has_changes, has_gaps }
    }

    /// Adds a revision if the shape has changed or rows are cleared. Rewrite the record after it.
    pub(crate) fn revise(&mut self, txn: &mut Txn, before: Shape, cleared: Option<Cleared>) {
        let before = Some(before).filter(|before| *before != self.shape());
        if before.is_some() || cleared.is_some() {
            let revision = serde_json::to_vec(&Revision { before, cleared });
            txn.mark(&self.id, revision.expect("a revision has only string keys"));
            self.revision += 1;
        }
    }
}
