//! What can go wrong in a store, in words for the person who runs it.

use std::io;

use rusqlite::ErrorCode;

use crate::FORMAT;

/// A failure of the store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum Error {
    #[error("the disk that holds {place} is full; free some space and try again")]
    Full { place: String },
    #[error(
        "the store in {place} has format {found}, but this rowonce reads up to format {FORMAT}; upgrade rowonce"
    )]
    NewerFormat { place: String, found: i64 },
    #[error(
        "the store in {place} is damaged: {what}; restore it from a copy, or remove the table and load it afresh"
    )]
    Damaged { place: String, what: String },
    #[error(
        "another process keeps the store in {place} locked; let it finish, or end it if it is stopped"
    )]
    Locked { place: String },
    #[error(
        "cannot use the store in {place}: {cause}; check that it is a writable folder with free space"
    )]
    Io { place: String, cause: String },
    #[error("cannot use {place}: {cause}")]
    Unavailable { place: String, cause: String },
    #[error("cannot keep a store in {place}: {problem}")]
    Unsuitable { place: String, problem: String },
    #[error("this node has lost its lease, and another does the work now")]
    Fenced,
    #[error("a batch waited so long for its commit that its file was swept; send it again")]
    Swept,
    #[error("row {position} is older than the table's retention; the rows now begin at {start}")]
    Trimmed { position: u64, start: u64 },
    #[error("the store is closing; try again once it is open")]
    Closed,
}

/// A failure that does not yet know which store it happened in.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Object(#[from] object_store::Error),
    #[error("{0}")]
    Damaged(String),
    #[error("format {0}")]
    NewerFormat(i64),
    /// The store is sound, but cannot do this.
    #[error(transparent)]
    Refused(Error),
    /// The connection is lost or of no more use, and another may succeed.
    #[cfg(feature = "cluster")]
    #[error("{0}")]
    Interrupted(String),
    /// A server that was just found to be out of reach.
    #[error("{0}")]
    Down(String),
    /// What another attempt would not change.
    #[error("{0}")]
    Unsuitable(String),
}

impl Cause {
    pub(crate) fn mistyped() -> Self {
        Self::Damaged("a value has another type than its column".into())
    }

    /// Whether it is the fault of the connection, which must then be closed.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(self, Self::Down(_)) || self.is_worth_a_retry()
    }

    pub(crate) fn is_worth_a_retry(&self) -> bool {
        #[cfg(feature = "cluster")]
        if let Self::Interrupted(_) = self {
            return true;
        }
        false
    }

    pub(crate) fn in_store(self, place: &str) -> Error {
        let place = place.to_owned();
        match (self.sqlite_code(), self.io_error()) {
            (Some(ErrorCode::DiskFull), _) => Error::Full { place },
            (Some(ErrorCode::DatabaseBusy), _) => Error::Locked { place },
            (_, Some(io)) if is_full(io) => Error::Full { place },
            (_, Some(io)) => Error::Io { place, cause: io.to_string() },
            _ if self.is_damage() => Error::Damaged { place, what: self.to_string() },
            _ if self.is_passing() => Error::Unavailable { place, cause: self.to_string() },
            _ => match self {
                Self::NewerFormat(found) => Error::NewerFormat { place, found },
                Self::Refused(error) => error,
                Self::Unsuitable(problem) => Error::Unsuitable { place, problem },
                other => Error::Io { place, cause: other.to_string() },
            },
        }
    }

    pub(crate) fn sqlite_code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self.sqlite_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            || matches!(self, Self::Damaged(_))
    }

    /// The innermost I/O error, since the outer ones only repeat it with a temporary file's name.
    fn io_error(&self) -> Option<&io::Error> {
        let outermost: &(dyn std::error::Error + 'static) = match self {
            Self::Io(error) => error,
            Self::Object(error) => error,
            _ => return None,
        };
        let chain = std::iter::successors(Some(outermost), |error| error.source());
        chain.filter_map(|error| error.downcast_ref()).last()
    }
}

/// An error's message with that of its first cause, which the outer ones tend to leave out.
pub(crate) fn with_root(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last();
    let (message, root) = (error.to_string(), root.unwrap_or(error).to_string());
    if message.contains(&root) { message } else { format!("{message}: {root}") }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
