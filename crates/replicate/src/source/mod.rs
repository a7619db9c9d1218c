//! What the engine asks of a database.
//!
//! A source numbers its transactions by an *order*: a `u64` that rises strictly with each commit,
//! and is the same whenever the log is read again. A snapshot has an order too: it shows exactly
//! the transactions up to and including that.

mod check;
mod config;
mod error;
mod log;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "oracle")]
pub mod oracle;
#[cfg(feature = "postgres")]
pub mod postgres;
mod reader;
mod rows;
#[cfg(any(feature = "mysql", feature = "oracle"))]
mod spool;
mod table;
mod tls;

pub use check::{Check, Verdict};
pub use config::{Connection, Engine, Secret, Tls, TlsMode};
pub use error::{Error, ErrorKind, Result};
pub use log::{Change, Event, Events, Feed};
pub use reader::{Server, TableReader};
use rowonce_transport::async_trait;
pub use rows::{Row, Rows};
use serde::{Deserialize, Serialize};
pub use table::{Column, Kind, Shape, Table, TableId};
use tokio::sync::mpsc;

use crate::filter::Filter;
use crate::{Mode, Selection};

/// A database, as one stream sees it. It connects when it is called, and any call may be cancelled.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Tells this database from others, so that two never write to one table. It has no secret.
    fn origin(&self) -> String;

    /// Each requirement, met or not. It changes nothing, and a failed login is a failed check.
    async fn check(&self) -> Vec<Check>;

    /// The selected tables as they are now, with all their columns. It is called every few seconds.
    async fn tables(&self) -> Result<Vec<Table>>;

    /// Where to read the log from. It first creates what the source manages itself, such as a slot.
    /// Only [`Start::NextAvailable`] looks at `saved`, and returns it if nothing after it is lost.
    async fn start(&self, start: &Start, saved: Option<&Position>) -> Result<Position>;

    /// An order that no transaction committed so far exceeds, and every later one does. Even on an
    /// idle database, [`Self::follow`] soon reports a position with at least this order.
    async fn current_order(&self) -> Result<u64>;

    /// Feeds the selected tables' transactions after `from`, in order, until the feed is closed.
    /// It fails as [`ErrorKind::PositionLost`] if any of them is gone. It may be called again from
    /// any position that is not before the last durable one, right after it was cancelled.
    async fn follow(&self, from: &Position, feed: Feed) -> Result<()>;

    /// Opens a snapshot of one table. Its order is at least what [`Self::current_order`] last gave.
    async fn snapshot(&self, table: &TableId) -> Result<Box<dyn Snapshot>>;

    /// Removes what [`Self::start`] created, and says what that was.
    async fn release(&self) -> Result<Vec<String>>;

    /// For each stream that is not running, the SQL that removes what it keeps in the database.
    async fn leftovers(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// One table at one moment.
#[async_trait]
pub trait Snapshot: Send {
    /// The order of the last transaction that it shows.
    fn order(&self) -> u64;

    /// The table's description at that moment, as [`Source::tables`] would have given it.
    fn table(&self) -> &Table;

    /// Sends each row once, in any order and in pieces of about a megabyte, until `out` is closed.
    async fn copy(self: Box<Self>, copy: Copy, out: mpsc::Sender<Piece>) -> Result<()>;
}

/// What a stream wants of its source.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The tables. Columns are left to the engine.
    pub selection: Selection,
    /// Append-only mode needs each change as it was made, while merging needs only the outcome.
    pub mode: Mode,
    /// About how many rows of a backfill lie between two [`Piece::Resume`].
    pub chunk_rows: u64,
    /// Under a lease, a number for the stream. The connection of a frozen node that read the log
    /// under the same number is then ended.
    pub successor_of: Option<u64>,
}

/// Which rows of a snapshot to read.
#[derive(Clone, Debug, Default)]
pub struct Copy {
    /// The cells of each row, in this order.
    pub columns: Vec<String>,
    /// Its columns are the table's own.
    pub filter: Option<Filter>,
    /// A [`Piece::Resume`] of an earlier snapshot of the same table.
    pub resume: Option<String>,
}

/// Part of a copy.
#[derive(Debug)]
pub enum Piece {
    /// More rows.
    Rows(Rows),
    /// Stands for keys whose rows have all been sent, so that a later snapshot may leave them out.
    /// Only a table with a key has them.
    Resume(String),
}

/// A place between two transactions of the log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Every transaction up to this order lies before it, and all others after it.
    pub order: u64,
    /// What the source needs to go on from here. It is stored, so it begins with a version.
    pub token: String,
}

/// Where a stream begins, or goes on after a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// A new stream: now, or for a slot that exists, where that stands.
    First,
    /// At the saved position if it is still there, and else at the oldest that is.
    NextAvailable,
    /// Now.
    MostRecent,
    /// At a place in MySQL's binary log.
    Binlog {
        /// The file's name.
        file: String,
        /// The offset in it.
        offset: u64,
    },
    /// After this set of GTIDs.
    Gtids(String),
    /// At this system change number of Oracle's.
    Scn(u64),
}

impl Scope {
    /// With chunks of the usual size.
    pub fn new(selection: Selection, mode: Mode) -> Self {
        Self { selection, mode, chunk_rows: 250_000, successor_of: None }
    }
}
