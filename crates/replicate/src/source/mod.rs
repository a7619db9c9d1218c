//! What the engine asks of a database.
//!
//! A source numbers its transactions by an *order*: a `u64` that rises strictly with each commit,
//! and is the same whenever the log is read again. A snapshot has an order too: it shows exactly
//! the transactions up to and including that.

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
mod table;
mod tls;

use rowonce_transport::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

pub use config::{Connection, Secret, Tls, TlsMode};
pub use error::{Error, ErrorKind, Result};
pub use log::{Change, Event, Events, Feed};
pub use reader::{Server, TableReader};
pub use rows::{Row, Rows};
pub use table::{Column, Kind, Shape, Table, TableId};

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

/// One requirement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Such as `POSTGRES_VALIDATE_WAL_LEVEL`.
    pub code: &'static str,
    /// What is required, in a few words.
    pub description: String,
    /// Whether it is met.
    pub verdict: Verdict,
    /// What was found, unless it passed.
    pub message: String,
    /// The exact SQL or setting that meets it, unless it passed.
    pub fix: String,
}

/// Whether a requirement is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is.
    Passed,
    /// The stream can run, with a risk or without some table.
    Warning,
    /// The stream cannot run.
    Failed,
    /// An earlier failure kept it from being checked.
    NotExecuted,
}

impl Scope {
    /// With chunks of the usual size.
    pub fn new(selection: Selection, mode: Mode) -> Self {
        Self { selection, mode, chunk_rows: 250_000, successor_of: None }
    }
}

impl Check {
    /// One that has passed, unless [`Self::unmet`] follows.
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        let (description, verdict) = (description.into(), Verdict::Passed);
        Self { code, description, verdict, message: String::new(), fix: String::new() }
    }

    /// The same requirement, not met.
    pub fn unmet(
        self,
        verdict: Verdict,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict, message: message.into(), fix: fix.into(), ..self }
    }
}
