//! Writers: one type for each promise.

mod builder;
mod calls;
mod driver;
mod inbox;
mod input;
mod link;
pub mod mode;
mod report;
mod request;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use builder::WriterBuilder;
use bytes::Bytes;
use inbox::{Command, Offer, Shared};
use input::{Input, Json, Serde};
use mode::{AtLeastOnce, Atomic, ExactlyOnce, Ordered, Resumable, Volatile};
pub use report::{Ack, BadRow, Stats};
pub use rowonce_append::writer::Committed;
use rowonce_append::writer::Opened;
use rowonce_rows::{Plan, Schema};
use rowonce_wire::{ProtoRows, TableName};
use serde::Serialize;
use tokio::sync::oneshot;

use crate::{Error, Result};

/// A writer whose acknowledged rows are stored. A resend may store a row twice.
pub type AtLeastOnceWriter<T> = Writer<T, AtLeastOnce>;
/// A writer whose rows are stored once and in order, through any reconnect.
pub type OrderedWriter<T> = Writer<T, Ordered>;
/// A writer whose rows become visible at checkpoints, once, through any crash.
pub type ExactlyOnceWriter<T> = Writer<T, ExactlyOnce>;
/// A writer whose rows become visible all together, once, through any crash.
pub type AtomicWriter<T> = Writer<T, Atomic>;

/// Writes rows of type `T` to one table, with the promise of the [`mode`] `M`.
///
/// A write returns once its row is *accepted*: checked, encoded and queued. It waits only while the
/// pipe is full. A write that is cancelled or times out has accepted nothing, and no cancellation
/// loses a row that was accepted. Clones share the writer, so many tasks can write at once.
///
/// End it with `finish`. If it is dropped instead, an exactly-once or atomic writer discards what
/// follows its last checkpoint, and the others send what they have accepted while the runtime lives.
pub struct Writer<T: ?Sized, M> {
    handle: Arc<Handle>,
    types: PhantomData<fn(&T) -> M>,
}

/// Tells the driver when the last clone is gone.
struct Handle {
    shared: Arc<Shared>,
    opened: Opened,
}

impl<T: Serialize + ?Sized, M> Writer<T, M> {
    /// Accepts one row.
    ///
    /// A row that the table cannot take is an [`Error::BadRow`], after which the writer goes on,
    /// unless [`on_bad_row`](WriterBuilder::on_bad_row) takes it.
    #[inline]
    pub async fn write(&self, row: &T) -> Result<()> {
        self.submit(&Serde(row), None).await
    }

    /// Like [`Self::write`], with a future for the destination's acknowledgement of this row.
    pub async fn write_acked(&self, row: &T) -> Result<Ack> {
        self.submit_acked(&Serde(row)).await
    }
}

impl<T: ?Sized, M> Writer<T, M> {
    /// Like `write`, for the text of one JSON object. Numbers keep all their digits.
    #[inline]
    pub async fn write_json(&self, object: impl AsRef<[u8]>) -> Result<()> {
        self.submit(&Json(object.as_ref()), None).await
    }

    /// Like [`Self::write_json`], with a future for the acknowledgement.
    pub async fn write_json_acked(&self, object: impl AsRef<[u8]>) -> Result<Ack> {
        self.submit_acked(&Json(object.as_ref())).await
    }

    /// Accepts rows that were encoded with this plan elsewhere, such as on other threads.
    pub async fn write_encoded(&self, plan: &Plan, rows: ProtoRows) -> Result<()> {
        let shared = self.shared();
        let rows = rows.into_shared();
        shared.within_timeout(shared.with_room(|inbox| inbox.offer_encoded(plan, &rows))).await?
    }

    /// Sends the accepted rows now, and waits until the destination has acknowledged them.
    pub async fn flush(&self) -> Result<()> {
        self.command(Command::Flush).await
    }

    /// The table.
    pub fn table(&self) -> &TableName {
        &self.shared().options.table
    }

    /// The table's columns, as the writer knows them now.
    pub fn schema(&self) -> Schema {
        self.shared().inbox.lock().schema().clone()
    }

    /// The counters so far.
    pub fn stats(&self) -> Stats {
        self.shared().inbox.lock().stats.clone()
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.handle.shared
    }

    #[inline]
    async fn submit(&self, row: &impl Input, mut ack: Option<report::Outcome>) -> Result<()> {
        let shared = self.shared();
        let offer = shared.inbox.lock().offer(row, &mut ack);
        match offer {
            Offer::Accepted => Ok(()),
            // Boxed, to keep the usual write's future small.
            _ => Box::pin(shared.within_timeout(shared.submit(row, ack))).await,
        }
    }

    async fn submit_acked(&self, row: &impl Input) -> Result<Ack> {
        let (outcome, receiver) = oneshot::channel();
        self.submit(row, Some(outcome)).await?;
        Ok(Ack { receiver, shared: self.shared().clone() })
    }

    async fn command(&self, command: impl FnOnce(report::Outcome) -> Command) -> Result<()> {
        let (outcome, receiver) = oneshot::channel();
        self.shared().inbox.lock().command(command(outcome))?;
        self.shared().within_timeout(Ack { receiver, shared: self.shared().clone() }).await
    }

    async fn end(self, position: Bytes) -> Result<Stats> {
        self.command(|outcome| Command::Finish(position, outcome)).await?;
        Ok(self.stats())
    }
}

impl<T: ?Sized, M: Volatile> Writer<T, M> {
    /// Waits until every accepted row is stored, and closes the writer and its clones.
    pub async fn finish(self) -> Result<Stats> {
        self.end(Bytes::new()).await
    }
}

impl<T: ?Sized, M: Resumable> Writer<T, M> {
    /// Where the source must start: the position of the last checkpoint before this writer opened,
    /// or `None` at the very beginning.
    pub fn position(&self) -> Option<&[u8]> {
        self.handle.opened.position.as_deref()
    }

    /// Higher than that of every earlier writer with this name, and at least the Unix time.
    pub fn epoch(&self) -> u64 {
        self.handle.opened.epoch
    }

    /// Saves that all rows accepted so far are written, and that the source goes on at `position`.
    ///
    /// Acknowledge the source only after it returns. If it is cancelled, it completes all the same.
    pub async fn checkpoint(&mut self, position: impl AsRef<[u8]>) -> Result<()> {
        let position = Bytes::copy_from_slice(position.as_ref());
        self.command(|outcome| Command::Checkpoint(position, outcome)).await
    }
}

impl<T: ?Sized> Writer<T, ExactlyOnce> {
    /// Makes a last checkpoint, and closes the writer and its clones.
    pub async fn finish(self, position: impl AsRef<[u8]>) -> Result<Stats> {
        self.end(Bytes::copy_from_slice(position.as_ref())).await
    }
}

impl<T: ?Sized> Writer<T, Atomic> {
    /// Set if the write with this name is committed already, so that no rows may follow.
    pub fn committed(&self) -> Option<Committed> {
        self.handle.opened.committed
    }

    /// Commits all rows, with those that earlier writers checkpointed, and saves `position`.
    pub async fn finish(self, position: impl AsRef<[u8]>) -> Result<Stats> {
        self.end(Bytes::copy_from_slice(position.as_ref())).await
    }
}

impl<T: ?Sized, M> Clone for Writer<T, M> {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), types: PhantomData }
    }
}

impl<T: ?Sized, M> fmt::Debug for Writer<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("table", self.table()).finish_non_exhaustive()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // It fails only if the writer has ended already.
        let _: Result<(), Error> = self.shared.inbox.lock().command(Command::Abandon);
    }
}
