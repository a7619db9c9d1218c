//! Reading a table without the log, as a scheduled transfer does.

use rowonce_transport::async_trait;

use super::{Connection, Error, Result, Scope, Snapshot, TableId};
use crate::{Mode, Selection};

/// A database whose tables can be read with no right to its log, and with the log turned off.
#[async_trait]
pub trait TableReader: Send + Sync {
    /// One table at one moment. Its order means nothing. Its description has no problem, and only
    /// those warnings that bear on reading it.
    async fn read(&self, table: &TableId) -> Result<Box<dyn Snapshot>>;
}

/// What kind of server a connection leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    /// PostgreSQL.
    Postgres,
    /// MySQL or MariaDB.
    Mysql,
    /// Oracle, by the name of a service.
    Oracle,
    /// Oracle, by the name of an instance.
    OracleSid,
}

impl Server {
    /// It connects only when it is used.
    #[allow(unreachable_patterns, unused, reason = "that depends on the features")]
    pub fn reader(self, connection: Connection) -> Result<Box<dyn TableReader>> {
        let scope = Scope::new(Selection::default(), Mode::Merge);
        match self {
            #[cfg(feature = "postgres")]
            Self::Postgres => {
                Ok(Box::new(super::postgres::Postgres::new(connection, <_>::default(), scope)))
            }
            #[cfg(feature = "mysql")]
            Self::Mysql => {
                Ok(Box::new(super::mysql::Mysql::new(connection, <_>::default(), scope)))
            }
            #[cfg(feature = "oracle")]
            Self::Oracle | Self::OracleSid => {
                let is_sid = self == Self::OracleSid;
                Ok(Box::new(super::oracle::Oracle::for_reading(connection, is_sid, scope)))
            }
            _ => Err(Error::refused(
                "SOURCE_NOT_BUILT",
                "this rowonce was built without that database; build it with its default features",
            )),
        }
    }
}
