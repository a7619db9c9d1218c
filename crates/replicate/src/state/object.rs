//! A stream object: one table of the source, and how it is being replicated.

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::{Job, StateError, now_nanos};
use crate::filter::Filter;
use crate::source::{Table, TableId};

/// One table of a stream. Times are nanoseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The source's table as it was last seen, with the selected columns.
    pub table: Table,
    /// The full name of its table in the destination. Empty if it can have none.
    pub destination: String,
    /// When the stream first saw it.
    pub created_nanos: i64,
    /// When this record last changed.
    pub updated_nanos: i64,
    /// Its backfill.
    pub job: Job,
    /// Why its changes are not being written. A backfill that succeeds ends that.
    pub halt: Option<Problem>,
    /// Why the destination may differ from the source. A whole backfill ends that.
    pub gap: Option<Problem>,
    /// Set while the source has no such table.
    pub dropped: Option<Problem>,
    /// When the destination's table was created, in milliseconds, once it is known to be ours.
    pub destination_created: Option<i64>,
    /// Whether that table may have rows whose deletes the log does not have.
    pub(crate) has_past: bool,
    /// Changes up to here are in a backfill, or in the next one, and are not written.
    pub(crate) floor: Order,
    /// The snapshot of the last whole backfill.
    pub(crate) filled_at: Option<Order>,
}

/// An error that is shown on a stream, an object or a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// For programs, such as `BAD_ROW`.
    pub reason: String,
    /// The cause and the way out.
    pub message: String,
    /// When it arose, in nanoseconds since 1970.
    pub time_nanos: i64,
}

/// A source's order within the stream's epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) epoch: u64,
    pub(crate) order: u64,
}

/// How far the backfill of a keyed table has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Its first snapshot. Later ones show no less, and the log has all that they show more.
    pub(crate) snapshot: Order,
    pub(crate) taken_ms: i64,
    pub(crate) resume: Option<String>,
}

impl Object {
    pub(crate) fn new(table: Table, destination: String) -> Self {
        let now = now_nanos();
        Self {
            table,
            destination,
            created_nanos: now,
            updated_nanos: now,
            job: Job::default(),
            halt: None,
            gap: None,
            dropped: None,
            destination_created: None,
            has_past: false,
            floor: Order::default(),
            filled_at: None,
        }
    }

    /// The id of a table's object, which has the form of a UUID.
    pub fn id_of(table: &TableId) -> String {
        Uuid::from_u128(xxh3_128(format!("{}\0{}", table.schema, table.name).as_bytes()))
            .to_string()
    }

    /// Its id within its stream.
    pub fn id(&self) -> String {
        Self::id_of(&self.table.id)
    }

    /// What is wrong with it, apart from its job's errors.
    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        [&self.halt, &self.gap, &self.dropped].into_iter().flatten()
    }

    pub(crate) fn note_gap(&mut self, why: &str) {
        self.gap = Some(Problem::new("BACKFILL_NEEDED", format!("{why}; start a backfill")));
    }

    /// Spells the filter's columns as the table does.
    pub(super) fn resolve(&self, mut filter: Filter) -> Result<Filter, StateError> {
        let names = || self.table.columns.iter().map(|column| &column.name);
        for column in filter.columns() {
            let found = names().find(|name| *name == column);
            let found = found.or_else(|| names().find(|name| name.eq_ignore_ascii_case(column)));
            let missing = || format!("{} has no replicated column {column:?}", self.table.id);
            *column = found.ok_or_else(|| StateError::BadFilter(missing()))?.clone();
        }
        Ok(filter)
    }
}

impl Problem {
    /// One that arises now.
    pub fn new(reason: &str, message: impl ToString) -> Self {
        Self { reason: reason.into(), message: message.to_string(), time_nanos: now_nanos() }
    }

    /// Tells it from every other, and stays the same.
    pub fn uuid(&self) -> String {
        Uuid::from_u128(xxh3_128(format!("{} {}", self.time_nanos, self.message).as_bytes()))
            .to_string()
    }
}
