//! Why a call failed.

use std::time::Duration;

use rowonce_append::writer::Error as Stop;
use rowonce_rows::SchemaError;
use rowonce_wire::nosql::Fault;
use rowonce_wire::{Code, NameError, Status, StreamName};

use crate::writer::BadRow;

/// The outcome of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message names the cause and the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table's or dataset's name is not valid.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A schema is not valid.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// A setting is not valid, or does not suit the table.
    #[error("{0}")]
    Config(String),
    /// The table does not take a row.
    #[error(transparent)]
    BadRow(Box<BadRow>),
    /// The destination's answer will not change by trying again.
    #[error(transparent)]
    Refused(#[from] Status),
    /// A job has ended without any effect.
    #[error("{0}")]
    JobFailed(Status),
    /// The destination kept failing for as long as the client retries.
    #[error("{}", Stop::GaveUp { after: *after, last: last.clone() })]
    #[non_exhaustive]
    GaveUp {
        /// How long that was.
        after: Duration,
        /// The last failure.
        last: Status,
    },
    /// The call reached the writer's timeout. The writer goes on with what it had accepted.
    #[error("the call did not end within {0:?}; the writer goes on with the rows it has accepted")]
    Timeout(Duration),
    /// Another writer has opened the same checkpoint since this one did.
    #[error("{}", Stop::Superseded)]
    Superseded,
    /// A stream expired with rows that were not visible yet. A new writer resumes before them.
    #[error("{}", Stop::StreamLost(.0.clone()))]
    StreamLost(StreamName),
    /// A stream expired before the outcome of its last call could be learned.
    #[error("{}", Stop::OutcomeUnknown(.0.clone()))]
    OutcomeUnknown(StreamName),
    /// The atomic write with this name is committed.
    #[error("{}", Stop::AlreadyCommitted)]
    AlreadyCommitted,
    /// The callback for bad rows could not take one.
    #[error("a bad row could not be set aside, so the writer has stopped: {0}")]
    DeadLetter(String),
    /// A checkpoint could not be read or saved.
    #[error("{0}")]
    Checkpoint(String),
    /// The destination answered something impossible.
    #[error("{}", Stop::Protocol(.0.clone()))]
    Protocol(String),
    /// The writer or stream was closed, or its runtime has shut down.
    #[error("this writer is closed; open another")]
    Closed,
    /// A consumer's group, or one of its tables, does not allow the call.
    #[error("{message}")]
    #[non_exhaustive]
    Consumer {
        /// The cause, which decides the way out.
        fault: Fault,
        /// The same for people.
        message: String,
    },
    /// An event is malformed, or does not fit the type that it was read as.
    #[error("{0}")]
    Decode(String),
}

impl Error {
    /// The gRPC code of the destination's answer, if that is what failed.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused(status) | Self::JobFailed(status) | Self::GaveUp { last: status, .. } => {
                Some(status.code())
            }
            _ => None,
        }
    }

    /// Why a consumer's call is not allowed, if that is what failed.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Consumer { fault, .. } => Some(*fault),
            _ => None,
        }
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Refused(status) => Self::Refused(status),
            Stop::GaveUp { after, last } => Self::GaveUp { after, last },
            Stop::Superseded => Self::Superseded,
            Stop::StreamLost(stream) => Self::StreamLost(stream),
            Stop::OutcomeUnknown(stream) => Self::OutcomeUnknown(stream),
            Stop::AlreadyCommitted => Self::AlreadyCommitted,
            Stop::BadCheckpoint(_) => Self::Checkpoint(stop.to_string()),
            Stop::Protocol(what) => Self::Protocol(what),
            other => Self::Protocol(other.to_string()),
        }
    }
}

impl From<BadRow> for Error {
    fn from(row: BadRow) -> Self {
        Self::BadRow(Box::new(row))
    }
}
