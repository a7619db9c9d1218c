//! Why a step of the engine has failed, and who must act on it.

use rowonce_rows::RowError;
use rowonce_wire::Code;

use super::Failure;
use crate::source::{self, ErrorKind};
use crate::state::{Problem, StateError};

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
