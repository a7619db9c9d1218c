//! What a writer tells its user: acknowledgements, bad rows and counters.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rowonce_wire::TableName;
use tokio::sync::oneshot;
use tokio::time::Sleep;

use super::shared::Shared;
use crate::{Error, Result};

/// Dropping it reports whatever has ended the writer.
pub(super) type Outcome = oneshot::Sender<Result<()>>;

/// Resolves when the destination has stored a row, or with the reason why it has not.
///
/// An exactly-once or atomic writer's row is visible only after its checkpoint or commit. Dropping
/// an `Ack` changes nothing for the row.
pub struct Ack {
    receiver: oneshot::Receiver<Result<()>>,
    shared: Arc<Shared>,
    /// Runs from the first poll, if the writer has a timeout.
    deadline: Option<Pin<Box<Sleep>>>,
}

/// A row that the table does not take.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// The table.
    pub table: TableName,
    /// Which row this is of all that the writer was given, from 0.
    pub number: u64,
    /// The path of the column at fault, such as `items[2].price`, if there is one.
    pub column: Option<String>,
    /// What is wrong.
    pub reason: String,
    /// The row as JSON, if it can be written as such.
    pub json: Option<String>,
}

/// A writer's counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Rows that it was given, good or bad.
    pub rows: u64,
    /// Rows that the destination has acknowledged.
    pub acknowledged: u64,
    /// Rows that the writer or the destination refused.
    pub rejected: u64,
    /// Requests sent, resends included.
    pub requests: u64,
    /// The bytes of their rows.
    pub bytes: u64,
    /// Failures that were retried.
    pub retries: u64,
    /// Connections opened.
    pub connections: u64,
    /// Checkpoints completed.
    pub checkpoints: u64,
    /// Streams that it has created.
    pub streams: u64,
}

impl Ack {
    pub(super) fn new(receiver: oneshot::Receiver<Result<()>>, shared: &Arc<Shared>) -> Self {
        Self { receiver, shared: shared.clone(), deadline: None }
    }
}

impl Future for Ack {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        if let Poll::Ready(outcome) = Pin::new(&mut self.receiver).poll(context) {
            return Poll::Ready(outcome.unwrap_or_else(|_| Err(self.shared.inbox.lock().ending())));
        }
        let Some(limit) = self.shared.options.timeout else { return Poll::Pending };
        let deadline = self.deadline.get_or_insert_with(|| Box::pin(tokio::time::sleep(limit)));
        deadline.as_mut().poll(context).map(|()| Err(Error::Timeout(limit)))
    }
}

impl fmt::Debug for Ack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ack").finish_non_exhaustive()
    }
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {} for {}: {}", self.number, self.table, self.reason)
    }
}

impl std::error::Error for BadRow {}
