//! Why a writer stops.

use std::time::Duration;

use rowonce_wire::storage::RowError;
use rowonce_wire::{Status, StreamName};

/// A failure that ends a writer. What was checkpointed before it holds.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The destination's answer will not change by trying again, or a save has failed.
    #[error("{0}")]
    Refused(Status),
    /// Retries made no progress for [`Config::retry_for`](super::Config::retry_for).
    #[error("gave up after retrying for {} s: {last}", after.as_secs())]
    GaveUp {
        /// How long it retried.
        after: Duration,
        /// The last failure.
        last: Status,
    },
    /// Rows were refused, and [`Config::skip_bad_rows`](super::Config::skip_bad_rows) is off.
    #[error("the destination refused {}", describe(.0))]
    BadRows(Vec<RowError>),
    /// Another writer has saved over this one's state, or finalized its stream.
    #[error("another writer has taken over this work; let it finish, and run only one at a time")]
    Superseded,
    /// Rows were lost before they became visible. A successor resumes before them.
    #[error("stream {0} is gone, with rows that were not yet visible; start again to resend them")]
    StreamLost(StreamName),
    /// The destination can no longer tell whether an append, a flush or a commit happened.
    #[error(
        "stream {0} is gone, so nothing tells whether its last rows were stored; \
         look for them in the table, then go on behind the last row there under a new writer \
         name, or repeat an atomic write with `again` if its rows are missing"
    )]
    OutcomeUnknown(StreamName),
    /// Rows were handed to an atomic write after its commit.
    #[error("this write is committed and takes no more rows; start another")]
    AlreadyCommitted,
    /// The saved state is damaged, in a newer format, or of another mode.
    #[error("the saved checkpoint {0}")]
    BadCheckpoint(String),
    /// The destination gave an answer that the API rules out.
    #[error("the destination broke the protocol: {0}")]
    Protocol(String),
}

fn describe(errors: &[RowError]) -> String {
    match errors {
        [] => "a request".into(),
        [only] => format!("row {} of a request: {}", only.index, only.message),
        [first, ..] => format!("{} rows, first of all: {}", errors.len(), first.message),
    }
}
