//! What a source reads from its log.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::{Position, Rows, Shape, TableId};

/// Where a source sends its log, and learns how much of it is no longer needed.
#[derive(Debug)]
pub struct Feed {
    /// Send as soon as the log has no more for now, or a batch [is full](Events::is_full). While a
    /// send waits, the connection must be kept alive.
    pub events: mpsc::Sender<Events>,
    /// The log before this position may be released, and nothing after it.
    pub durable: watch::Receiver<Position>,
}

/// Consecutive events. A transaction may span any number of these.
#[derive(Debug, Default)]
pub struct Events {
    /// In the order of the log.
    pub events: Vec<Event>,
    /// The rows that the changes refer to.
    pub rows: Rows,
}

/// One step of the log. Only committed work appears, and a replay gives the same events.
#[derive(Clone, Debug)]
pub enum Event {
    /// Opens a transaction. All events but `Reached` lie within one.
    Begin {
        /// That of its commit.
        order: u64,
        /// When it was committed, in milliseconds since 1970.
        time_ms: i64,
    },
    /// A change of one row.
    Change(Arc<Shape>, Change),
    /// All rows of the table were removed.
    Truncate(TableId),
    /// DDL that left the rows as they were, such as CREATE TABLE: the catalog is worth a look.
    Altered,
    /// The table's rows may have changed without row events, so it must be copied again.
    Rewritten(TableId),
    /// A change of this table cannot be read, for this reason and with this way out. It stops only
    /// that table.
    Unreadable(TableId, String),
    /// Closes the open transaction, if there is one. It is also how an idle source reports progress,
    /// at once for a transaction of no interest and at least every few seconds.
    Reached(Position),
}

/// The indexes of a change's rows. A new row is whole. An old row has at least its key, and is whole
/// if the table has no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "SQL says it all")]
pub enum Change {
    Insert {
        new: usize,
    },
    /// There need be no old row if the table has a key and that has not changed.
    Update {
        old: Option<usize>,
        new: usize,
    },
    Delete {
        old: usize,
    },
}

impl Events {
    /// Whether it is time to send them, even in the middle of a transaction.
    pub fn is_full(&self) -> bool {
        self.rows.byte_len() >= 512 << 10 || self.events.len() >= 16_384
    }
}
