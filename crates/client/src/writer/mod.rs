//! Writers: one type for each promise.

#[cfg(feature = "arrow")]
mod arrow;
mod builder;
mod calls;
mod changes;
mod driver;
mod encoding;
mod inbox;
mod link;
mod misses;
pub mod mode;
mod options;
mod pool;
mod report;
mod request;
pub mod row;
mod shared;
mod spread;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use builder::WriterBuilder;
use bytes::Bytes;
use encoding::Change;
#[doc(hidden)]
pub use encoding::clock;
use inbox::{Command, Offer};
use mode::{
    Appending, AtLeastOnce, Atomic, ExactlyOnce, Ordered, Resumable, ResumableUpsert, Upsert,
    Volatile,
};
pub use options::MissingValue;
pub(crate) use pool::Pools;
pub use report::{Ack, BadRow, Stats};
use row::{Json, Message, Row, Value};
pub use rowonce_append::writer::Committed;
use rowonce_append::writer::Opened;
pub use rowonce_rows::change::{ChangeType, SequenceNumber, SequenceNumberError};
use rowonce_rows::{MessageType, Plan, Schema};
use rowonce_wire::{ProtoRows, TableName};
use serde::Serialize;
use shared::Shared;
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
/// A writer of upserts and deletes, which it orders by the clock.
pub type UpsertWriter<T> = Writer<T, Upsert>;
/// A writer of upserts and deletes whose table converges on its source, through any crash.
pub type ResumableUpsertWriter<T> = Writer<T, ResumableUpsert>;

/// Writes rows of type `T` to one table, with the promise of the [`mode`] `M`.
///
/// A write returns once its row is *accepted*: checked, encoded and queued. It waits only while the
/// pipe is full. A write that is cancelled or times out has accepted nothing, and no cancellation
/// loses a row that was accepted. Clones share the writer, so many tasks can write at once.
///
/// End it with `finish`. If it is dropped instead, an exactly-once or atomic writer discards what
/// follows its last checkpoint, and the others send what they have accepted while the runtime lives.
///
/// ```
/// # #[tokio::main] async fn main() -> rowonce::Result<()> {
/// # let warehouse = rowonce::testing::TestWarehouse::new().await?;
/// # let (client, state) = (warehouse.client(), rowonce::MemoryCheckpoints::new());
/// # client.create_table("d.t", &"id:INT64".parse()?).await?;
/// let mut first = client.writer::<()>("d.t").exactly_once(state.clone()).await?;
/// first.write_json(r#"{"id": 1}"#).await?;
/// first.checkpoint("next: 2").await?;
/// first.write_json(r#"{"id": 2}"#).await?;
/// drop(first);
///
/// let second = client.writer::<()>("d.t").exactly_once(state).await?;
/// assert_eq!(second.position(), Some(&b"next: 2"[..]));
/// assert_eq!(client.table("d.t").await?.rows, Some(1));
/// # Ok(()) }
/// ```
pub struct Writer<T: ?Sized, M> {
    handle: Arc<Handle>,
    types: PhantomData<fn(&T) -> M>,
}

/// Tells the driver when the last clone is gone.
struct Handle {
    shared: Arc<Shared>,
    opened: Opened,
}

impl<T: ?Sized, M: Appending> Writer<T, M> {
    /// Accepts one row.
    ///
    /// A row that the table cannot take is an [`Error::BadRow`], after which the writer goes on,
    /// unless [`on_bad_row`](WriterBuilder::on_bad_row) takes it.
    #[inline]
    pub fn write(&self, row: &T) -> impl Future<Output = Result<()>>
    where
        T: Serialize,
    {
        self.write_row(Value(row))
    }

    /// Like [`Self::write`], with a future for the destination's acknowledgement of this row.
    pub async fn write_acked(&self, row: &T) -> Result<Ack>
    where
        T: Serialize,
    {
        self.write_row_acked(Value(row)).await
    }

    /// Like [`Self::write`], for the text of one JSON object. Numbers keep all their digits.
    #[inline]
    pub async fn write_json(&self, object: impl AsRef<[u8]>) -> Result<()> {
        self.write_row(Json(object.as_ref())).await
    }

    /// Like [`Self::write`], for a prost message of this type.
    pub async fn write_message(&self, of: &MessageType, row: &impl prost::Message) -> Result<()> {
        self.write_row(Message(of, row)).await
    }

    /// Like [`Self::write`], for a row in any [form](row).
    #[inline]
    pub async fn write_row(&self, row: impl Row) -> Result<()> {
        self.submit(&row, None, None).await
    }

    /// Like [`Self::write_acked`], for a row in any [form](row).
    pub async fn write_row_acked(&self, row: impl Row) -> Result<Ack> {
        self.submit_acked(&row, None).await
    }

    /// Accepts rows that were encoded with this plan elsewhere, such as on other threads.
    pub async fn write_encoded(&self, plan: &Plan, rows: ProtoRows) -> Result<()> {
        let (shared, rows) = (self.shared(), rows.into_shared());
        let accept = shared.with_room(|inbox| inbox.offer_encoded(plan, &rows, &[]));
        shared.within_timeout(accept).await?.map(drop)
    }
}

impl<T: ?Sized, M> Writer<T, M> {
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
    async fn submit(
        &self,
        row: &impl Row,
        change: Option<Change>,
        mut ack: Option<report::Outcome>,
    ) -> Result<()> {
        let shared = self.shared();
        let offer = shared.inbox.lock().offer(row, change, &mut ack);
        match offer {
            Offer::Accepted => Ok(()),
            // Boxed, to keep the usual write's future small.
            _ => Box::pin(shared.within_timeout(shared.submit(row, change, ack))).await,
        }
    }

    async fn submit_acked(&self, row: &impl Row, change: Option<Change>) -> Result<Ack> {
        let (outcome, receiver) = oneshot::channel();
        self.submit(row, change, Some(outcome)).await?;
        Ok(Ack::new(receiver, self.shared()))
    }

    async fn command(&self, command: impl FnOnce(report::Outcome) -> Command) -> Result<()> {
        let (outcome, receiver) = oneshot::channel();
        self.shared().inbox.lock().command(command(outcome))?;
        Ack::new(receiver, self.shared()).await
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
    ///
    /// It covers the rows of all clones. Each must have written all that lies before `position`, and
    /// none may write what lies behind it until this call has begun, or a restart doubles that row.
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

impl<T: ?Sized> Writer<T, ResumableUpsert> {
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
