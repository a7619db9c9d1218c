//! Why a member's call fails.

use rowonce_wire::nosql::{self, ErrorCode, Fault};

/// Why a call failed. Unless it says otherwise, the member can go on with another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The service refused the call.
    #[error(transparent)]
    Refused(nosql::Error),
    /// The member is out of its group: it was evicted or replaced, or the group was deleted. Every
    /// call but a join and a close fails so.
    #[error(transparent)]
    Expelled(nosql::Error),
    /// No attempt succeeded in time. The call may have taken effect, and is safe to repeat.
    #[error("no success in {attempts} attempt(s), and it is safe to try again: {last}")]
    TimedOut {
        /// How many requests were sent.
        attempts: u32,
        /// How the last one failed.
        last: nosql::Error,
    },
    /// A table's name could not be turned into its OCID.
    #[error("cannot look up the table {name}: {cause}")]
    Table {
        /// The name as it was given.
        name: String,
        /// The service's answer.
        cause: nosql::Error,
    },
    /// The bundle cannot be committed by this member.
    #[error(
        "the bundle is another consumer's, or from before a reset or a rejoin; nothing was \
         committed, and its events will be delivered again"
    )]
    StaleBundle,
    /// The member has not joined.
    #[error("the consumer has not joined its group; join first")]
    NotJoined,
    /// The member was closed.
    #[error("the consumer is closed; build a new one")]
    Closed,
    /// The service's answer does not fit the request.
    #[error("the service's answer has no {missing}; check that it supports change streams")]
    BadResponse {
        /// What was expected.
        missing: &'static str,
    },
}

impl Error {
    /// The exact cause, which only rowonce gives.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Refused(cause) | Self::Expelled(cause) | Self::Table { cause, .. } => cause.fault,
            Self::StaleBundle => Some(Fault::StaleCursor),
            _ => None,
        }
    }
}

impl From<Error> for nosql::Error {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Refused(cause) | Error::Expelled(cause) => return cause,
            Error::Table { ref cause, .. } => cause.code,
            Error::TimedOut { .. } => ErrorCode::REQUEST_TIMEOUT,
            Error::StaleBundle | Error::NotJoined | Error::Closed => ErrorCode::ILLEGAL_STATE,
            Error::BadResponse { .. } => ErrorCode::BAD_ENDPOINT,
        };
        let mut converted = Self::new(code, &error);
        converted.fault = error.fault();
        converted
    }
}
