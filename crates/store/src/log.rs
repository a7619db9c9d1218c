//! What a reader learns about a log.

use std::ops::Range;

use bytes::Bytes;

/// The bounds of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// How many rows were ever published, which is the position of the next one.
    pub rows: u64,
    /// The stored size of the published batches.
    pub bytes: u64,
    /// When it last gained rows or a mark, in microseconds since 1970; zero if never.
    pub published_at_micros: i64,
    /// The rows before this position are trimmed away.
    pub start: u64,
    /// The end of the furthest range that was replaced or trimmed.
    pub compacted: u64,
    /// How many marks it has ever had, which is the number of the last one.
    pub marks: u64,
    /// The marks before this one are trimmed away. Zero if it was never trimmed.
    pub oldest_mark: u64,
}

/// Consecutive published rows that lie in one batch.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The log position of the first row.
    pub position: u64,
    /// Which rows of the batch these are.
    pub rows: Range<u64>,
    /// How many rows the whole batch stands for.
    pub batch_rows: u64,
    /// The stored size of the whole batch.
    pub batch_bytes: u64,
    /// When the rows were published; for a compacted batch, when the last of its rows was.
    pub published_at_micros: i64,
    /// For a compacted batch, what [`Txn::replace`](crate::Txn::replace) was told.
    pub weight: Option<u64>,
    pub(crate) batch_id: i64,
}

/// An event between two rows of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Counts a log's marks from one.
    pub number: u64,
    /// The position of the first row after it.
    pub position: u64,
    /// When it was committed, on the same clock as the rows.
    pub at_micros: i64,
    /// What it says.
    pub value: Bytes,
}

impl Slice {
    /// The log positions of its rows.
    pub fn positions(&self) -> Range<u64> {
        self.position..self.position + (self.rows.end - self.rows.start)
    }
}
