//! What can go wrong in a store, in words for the person who runs it.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::FORMAT;

/// A failure of the store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum Error {
    #[error("the disk that holds {} is full; free some space and try again", directory.display())]
    Full { directory: PathBuf },
    #[error(
        "the store in {} has format {found}, but this rowonce reads up to format {FORMAT}; upgrade rowonce",
        directory.display()
    )]
    NewerFormat { directory: PathBuf, found: i64 },
    #[error(
        "the store in {} is damaged: {what}; restore it from a copy, or remove the table and load it afresh",
        directory.display()
    )]
    Damaged { directory: PathBuf, what: String },
    #[error(
        "another process keeps the store in {} locked; let it finish, or end it if it is stopped",
        directory.display()
    )]
    Locked { directory: PathBuf },
    #[error(
        "cannot use the store in {}: {cause}; check that it is a writable folder with free space",
        directory.display()
    )]
    Io { directory: PathBuf, cause: String },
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
}

impl Cause {
    pub(crate) fn in_store(self, directory: &Path) -> Error {
        let directory = directory.to_owned();
        match (self.sqlite_code(), self.io_error()) {
            (Some(ErrorCode::DiskFull), _) => Error::Full { directory },
            (Some(ErrorCode::DatabaseBusy), _) => Error::Locked { directory },
            (_, Some(io)) if is_full(io) => Error::Full { directory },
            (_, Some(io)) => Error::Io { directory, cause: io.to_string() },
            _ if self.is_damage() => Error::Damaged { directory, what: self.to_string() },
            _ => match self {
                Self::NewerFormat(found) => Error::NewerFormat { directory, found },
                Self::Refused(error) => error,
                other => Error::Io { directory, cause: other.to_string() },
            },
        }
    }

    pub(crate) fn sqlite_code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    fn is_damage(&self) -> bool {
        use rusqlite::Error::{IntegralValueOutOfRange, InvalidColumnType};
        matches!(self.sqlite_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            || matches!(
                self,
                Self::Damaged(_)
                    | Self::Sqlite(InvalidColumnType(..) | IntegralValueOutOfRange(..))
            )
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

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
