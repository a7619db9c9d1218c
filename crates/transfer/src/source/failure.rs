//! Why an attempt at a run did not succeed.

use std::fmt::Display;

use rowonce_client::Error;
use rowonce_wire::{Code, Status};

/// Its message becomes the run's `error_status` and an ERROR in its log, so it holds no secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", status.message)]
pub struct Failure {
    /// The cause and the way out.
    pub status: Status,
    /// Whether another attempt is made.
    pub is_transient: bool,
}

impl Failure {
    /// One that trying again will not change.
    pub fn permanent(code: Code, problem: impl Display) -> Self {
        Status::new(code, problem).into()
    }

    /// One that may pass.
    pub fn transient(problem: impl Display) -> Self {
        Self { status: Status::new(Code::Unavailable, problem), is_transient: true }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self { is_transient: status.code() == Code::Unavailable, status }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::GaveUp { .. }
            | Error::Timeout(_)
            | Error::Superseded
            | Error::StreamLost(_)
            | Error::Checkpoint(_)
            | Error::Closed => Self::transient(error),
            Error::OutcomeUnknown(_) | Error::Protocol(_) => Self::permanent(Code::Internal, error),
            _ => Self::permanent(error.code().unwrap_or(Code::InvalidArgument), error),
        }
    }
}
