//! Why a writer stops.

use std::time::Duration;

use rowonce_wire::storage::RowError;
use rowonce_wire::{Status, StreamName};

/// A failure that ends a writer. What was checkpointed before it holds.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum Error {
    /// The destination's answer will not change by trying again.
    #[error("{0}")]
    Refused(Status),
    #[error("gave up after retrying for {} s: {last}", after.as_secs())]
    GaveUp { after: Duration, last: Status },
    #[error("the destination refused {}", describe(.0))]
    BadRows(Vec<RowError>),
    #[error("another writer has taken over this work; let it finish, and run only one at a time")]
    Superseded,
    #[error("stream {0} is gone, with rows that were not yet visible; start again to resend them")]
    StreamLost(StreamName),
    #[error(
        "stream {0} is gone, so nothing tells whether its last rows were stored; \
         look for them in the table, and start over only if they are missing"
    )]
    OutcomeUnknown(StreamName),
    #[error("this write is committed and takes no more rows; start another")]
    AlreadyCommitted,
    #[error("the saved checkpoint {0}")]
    BadCheckpoint(String),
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
