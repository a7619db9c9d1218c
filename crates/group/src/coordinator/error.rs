//! Why the coordinator refuses a call.

use rowonce_wire::nosql::{self, ErrorCode, Fault};

use super::limits::{INTERVALS_MS, MAX_MEMBERS, MAX_TABLES};

/// Why the coordinator refused a call. A refused call moves no position.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a cursor, or not one that this group gave out.
    #[error("the cursor is not valid: {reason}; build a new consumer")]
    BadCursor {
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The cursor is from another group, or from an earlier one of this name.
    #[error("the cursor's group has been deleted, or is not this one; build a new consumer")]
    UnknownGroup,
    /// The member has left the group.
    #[error(
        "this consumer has left its group: it was closed, or was silent for longer than its max \
         poll interval; join again, and poll more often or raise the interval"
    )]
    Evicted,
    /// A newer instance has the member's static id.
    #[error(
        "another consumer has joined with this one's member id and taken its place; stop this \
         one, or give each its own id"
    )]
    Replaced,
    /// The cursor was overtaken. The member is still in the group.
    #[error("the cursor is stale, so nothing was changed: {reason}")]
    Fenced {
        /// What overtook it, and how to go on.
        reason: &'static str,
    },
    /// The group has live members, and the delete was not forced.
    #[error("the group has {members} live member(s); close them first, or force the delete")]
    InUse {
        /// How many.
        members: usize,
    },
    /// Events that the group has not read are no longer kept.
    #[error(
        "the group fell behind the retention of {table}: it needs position {needed}, and the \
         oldest kept is {retained}; join with a force reset to choose a new start"
    )]
    FellBehind {
        /// The table's id.
        table: String,
        /// The first position that the member has yet to look at.
        needed: u64,
        /// The first position that the table keeps.
        retained: u64,
    },
    /// The member must commit before it gets more.
    #[error("this consumer holds {limit} uncommitted events, its limit; commit or reset first")]
    TooManyUncommitted {
        /// The member's limit.
        limit: u32,
    },
    /// The group is full.
    #[error("a group has at most {MAX_MEMBERS} members; close one, or wait until one times out")]
    TooManyMembers,
    /// The group would have too many tables.
    #[error("a group reads at most {MAX_TABLES} tables; spread them over several groups")]
    TooManyTables,
    /// A join named no table.
    #[error("a consumer needs at least one table; add one")]
    NoTables,
    /// An id is empty, too long or unprintable.
    #[error(
        "the {what} ({bytes} bytes) is not valid; use 1 to {max_bytes} bytes with no control \
         characters"
    )]
    BadId {
        /// Which id.
        what: &'static str,
        /// Its length.
        bytes: usize,
        /// The limit.
        max_bytes: usize,
    },
    /// The max poll interval is out of range.
    #[error(
        "a max poll interval of {interval_ms} ms is out of range; use {} to {} ms",
        INTERVALS_MS.start(),
        INTERVALS_MS.end()
    )]
    BadInterval {
        /// What was asked for.
        interval_ms: u64,
    },
}

impl From<Error> for nosql::Error {
    fn from(error: Error) -> Self {
        let fault = match error {
            Error::BadCursor { .. } => Fault::BadCursor,
            Error::UnknownGroup => Fault::UnknownGroup,
            Error::Evicted => Fault::Evicted,
            Error::Replaced => Fault::Fenced,
            Error::Fenced { .. } => Fault::StaleCursor,
            Error::InUse { .. } => Fault::GroupInUse,
            Error::FellBehind { .. } => Fault::FellBehind,
            Error::TooManyUncommitted { .. } | Error::TooManyMembers => {
                return Self::new(ErrorCode::ILLEGAL_STATE, error);
            }
            Error::TooManyTables
            | Error::NoTables
            | Error::BadId { .. }
            | Error::BadInterval { .. } => return Self::new(ErrorCode::ILLEGAL_ARGUMENT, error),
        };
        Self::fault(fault, error)
    }
}
