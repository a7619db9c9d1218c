//! Why a load failed.

use std::io;
use std::path::PathBuf;

use rowonce_wire::TableName;

use crate::input::{InputError, Reject};

/// A load that did not finish. Displays as one sentence with the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what each field is")]
pub enum LoadError {
    /// The files cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The destination or the checkpoints failed.
    #[error(transparent)]
    Client(#[from] rowonce_client::Error),
    /// This record is one more than may be left out.
    #[error("{reject}; nothing was loaded, so {}", remedy(*allowed))]
    #[non_exhaustive]
    BadRecord { reject: Box<Reject>, allowed: u64 },
    /// The table exists, and the given schema is not its own.
    #[error(
        "{table} exists with other columns than the schema gives: {difference}; leave out --schema \
         to use the table's own, or load into another table"
    )]
    #[non_exhaustive]
    OtherSchema { table: TableName, difference: String },
    /// The table's key, partitioning or columns are not what the load needs.
    #[error("{table} {problem}")]
    #[non_exhaustive]
    Table { table: TableName, problem: String },
    /// The rejects file cannot be written.
    #[error("cannot write the rejects to {path}: {error}; check its folder and the free space")]
    #[non_exhaustive]
    Rejects { path: PathBuf, error: io::Error },
    /// The saved progress cannot be used.
    #[error("the saved progress of this load {0}")]
    Progress(&'static str),
}

impl LoadError {
    /// Whether the next run goes on with what this one has left at the destination.
    pub(super) fn is_resumable(&self) -> bool {
        matches!(self, Self::Client(error) if !matches!(error, rowonce_client::Error::JobFailed(_)))
    }
}

fn remedy(allowed: u64) -> String {
    match allowed {
        0 => "fix the record, or set it aside with --max-bad-records N --rejects FILE".into(),
        _ => format!("fix the records, or raise --max-bad-records above {allowed}"),
    }
}
