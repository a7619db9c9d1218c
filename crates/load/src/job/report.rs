//! What a load tells its user.

use std::time::Duration;

use rowonce_rows::Schema;
use rowonce_rows::arrow::RecordBatch;
use rowonce_wire::{Status, TableName};

use crate::input::Reject;

/// How a load ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The table.
    pub table: TableName,
    /// Its columns.
    pub schema: Schema,
    /// What was done.
    pub outcome: Outcome,
    /// Records that became rows, with those of the runs that this one resumed.
    pub written: u64,
    /// Records that were left out, counted likewise.
    pub rejected: u64,
    /// What a dry run has seen.
    pub preview: Option<Preview>,
}

/// How the files are read, and what becomes of their first records.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Preview {
    /// Each file's name, and how it is written, in words.
    pub dialects: Vec<(String, String)>,
    /// Up to ten rows, unless they are too large for one batch.
    pub rows: Option<RecordBatch>,
    /// Whether an earlier run has finished this load. Only a dry run with checkpoints can tell.
    pub has_finished: bool,
}

/// What a run did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It committed the rows.
    Loaded,
    /// Nothing, because an earlier run finished this load. The counts are zero.
    AlreadyLoaded,
    /// It was a dry run. The counts are what a load would have reached.
    Checked,
}

/// A step of a running load.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants say what each field is")]
pub enum Event<'a> {
    /// A pass over the files begins.
    #[non_exhaustive]
    Began { pass: Pass, total_bytes: u64 },
    /// The current pass has done this many bytes.
    #[non_exhaustive]
    Advanced { bytes: u64 },
    /// This many more rows have been read from the file of this index, and are on their way.
    #[non_exhaustive]
    Read { file: usize, rows: u64 },
    /// A decision that the user should know of, such as a renamed column.
    Note(&'a str),
    /// The table was created with these columns.
    Created(&'a Schema),
    /// The table was given these columns or nested fields, by their paths.
    Added(&'a [String]),
    /// Earlier runs saved this many rows, which are not sent again.
    #[non_exhaustive]
    Resumed { rows: u64 },
    /// This many rows are saved, and survive a crash.
    #[non_exhaustive]
    Saved { rows: u64 },
    /// A record is left out. A resumed load tells of the earlier ones again.
    Rejected(&'a Reject),
    /// A call failed, and is made again after the delay.
    #[non_exhaustive]
    Retrying { status: &'a Status, delay: Duration },
}

/// A pass over the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// Hashes them, to recognise the load.
    Fingerprint,
    /// Finds the columns and their types.
    Infer,
    /// Checks every record, before a change that could not be undone.
    Check,
    /// Encodes and sends the rows.
    Encode,
}

impl Report {
    /// How many records were read: those written and those rejected.
    pub fn read(&self) -> u64 {
        self.written + self.rejected
    }
}
