//! What a running stream reports, and why it ends.

use rowonce_rows::RowError;
use rowonce_wire::Code;
use serde::{Deserialize, Serialize};

use crate::source::{self, ErrorKind};
use crate::state::{Problem, StateError};

/// How a stream is doing. The counts are those of this run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// Whether it is reading its source.
    pub phase: Phase,
    /// Changes written from the log.
    pub changes: u64,
    /// Rows written by backfills.
    pub backfilled_rows: u64,
    /// Backfills that are pending or active.
    pub running_backfills: usize,
    /// Values that were clamped or made NULL, since BigQuery cannot hold them.
    pub adjusted_values: u64,
    /// The age of the last transaction when it was written. Zero while the source is idle.
    pub lag_ms: u64,
}

/// Whether a stream is reading its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It has not reached the log yet.
    #[default]
    Starting,
    /// It has, and its objects exist.
    Running,
    /// Something has failed, and it keeps trying.
    Retrying(Problem),
}

/// When a run ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Never, and it retries for as long as it takes.
    Stopped,
    /// Once no backfill runs, and all that was committed before the run is written.
    CaughtUp,
}

/// Why a run has ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Changes are gone from the source's log. It needs a new position.
    #[error(transparent)]
    PositionLost(Problem),
    /// Another process has taken the stream over, or erased it.
    #[error(transparent)]
    Superseded(Problem),
    /// Trying again did not help, or cannot.
    #[error(transparent)]
    Failed(Problem),
}

/// Why a step has failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Destination(rowonce_client::Error),
    #[error(transparent)]
    State(#[from] StateError),
    /// It concerns one table, and the others go on.
    #[error(transparent)]
    Table(Problem),
    #[error(transparent)]
    End(#[from] Failure),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Failure {
    /// The cause and the way out.
    pub fn problem(&self) -> &Problem {
        let (Self::PositionLost(problem) | Self::Superseded(problem) | Self::Failed(problem)) =
            self;
        problem
    }

    pub(super) fn superseded() -> Self {
        let message = "another process has taken this stream over or removed it; run only one";
        Self::Superseded(Problem::new("SUPERSEDED", message))
    }
}

impl Fault {
    pub(crate) fn table(reason: &str, message: impl ToString) -> Self {
        Self::Table(Problem::new(reason, message))
    }

    pub(crate) fn problem(&self) -> Problem {
        match self {
            Self::Source(error) => Problem::new(error.reason, error),
            Self::Destination(error) => Problem::new("DESTINATION_FAILED", error),
            Self::State(error) => Problem::new("STATE_FAILED", error),
            Self::Table(problem) => problem.clone(),
            Self::End(failure) => failure.problem().clone(),
        }
    }

    /// Whether someone must act before another try can succeed.
    pub(super) fn needs_help(&self) -> bool {
        match self {
            Self::Source(error) => error.kind != ErrorKind::Unavailable,
            Self::Destination(error) => {
                matches!(error.code(), Some(Code::PermissionDenied | Code::Unauthenticated))
            }
            Self::State(_) | Self::Table(_) | Self::End(_) => true,
        }
    }
}

impl From<rowonce_client::Error> for Fault {
    fn from(error: rowonce_client::Error) -> Self {
        use rowonce_client::Error::{BadRow, Config, Name, OutcomeUnknown, Schema};
        match &error {
            BadRow(_) => bad_row(error),
            Config(_) | Name(_) | Schema(_) | OutcomeUnknown(_) => {
                Self::table("DESTINATION_REFUSED", error)
            }
            _ if error.code() == Some(Code::InvalidArgument) => {
                Self::table("DESTINATION_REFUSED", error)
            }
            _ => Self::Destination(error),
        }
    }
}

impl From<RowError> for Fault {
    fn from(error: RowError) -> Self {
        bad_row(error)
    }
}

fn bad_row(error: impl std::fmt::Display) -> Fault {
    let way_out = "mend it at the source or exclude its column, then start a backfill";
    Fault::table("BAD_ROW", format!("BigQuery cannot hold a row: {error}; {way_out}"))
}
