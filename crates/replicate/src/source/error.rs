//! Why a source fails.

/// The outcome of a call on a source.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, whose message names the cause and the way out, and never a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What the engine makes of it.
    pub kind: ErrorKind,
    /// For programs, such as `SLOT_MISSING`.
    pub reason: &'static str,
    /// For people.
    pub message: String,
}

/// What a failure means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// It may pass by itself: the server is away, or a snapshot is too old.
    Unavailable,
    /// Someone must change a setting or a right. A backfill fails, and a stream keeps trying.
    Refused,
    /// Changes are gone from the log, or cannot be read from it.
    PositionLost,
}

impl Error {
    /// One that may pass by itself.
    pub fn unavailable(message: impl ToString) -> Self {
        let (kind, reason) = (ErrorKind::Unavailable, "SOURCE_UNAVAILABLE");
        Self { kind, reason, message: message.to_string() }
    }

    /// One that someone must mend.
    pub fn refused(reason: &'static str, message: impl ToString) -> Self {
        Self { kind: ErrorKind::Refused, reason, message: message.to_string() }
    }

    /// A saved position that this source cannot read. Nothing is lost, so it is no gap.
    pub fn unreadable_position() -> Self {
        let message = "the saved position is from another kind of source or a newer rowonce; use \
                       that, or make the stream anew";
        Self::refused("POSITION_UNREADABLE", message)
    }

    /// A gap in the log. The engine adds how to recover.
    pub fn position_lost(reason: &'static str, message: impl ToString) -> Self {
        Self { kind: ErrorKind::PositionLost, reason, message: message.to_string() }
    }
}
