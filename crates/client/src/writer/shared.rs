//! What a writer's handles share with its driver, and the calls on it that may wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rowonce_rows::{RowError, Schema};
use tokio::sync::Notify;

use super::encoding::Change;
use super::inbox::{Inbox, Offer, too_large};
use super::options::Options;
use super::report::{BadRow, Outcome};
use super::row::Row;
use crate::client::now;
use crate::{Client, Error, Result};

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) options: Arc<Options>,
    pub(super) inbox: Mutex<Inbox>,
    /// For writes: there may be room, or the writer has ended.
    pub(super) room: Notify,
    /// For the driver: there is a command, or a batch has begun to linger.
    pub(super) work: Arc<Notify>,
    /// Whether its rows may be what made a shared connection fail.
    pub(super) is_suspect: AtomicBool,
}

impl Shared {
    pub(super) fn new(client: Client, options: Arc<Options>, schema: &Schema) -> Result<Self> {
        let work = Arc::new(Notify::new());
        let inbox = Inbox::new(options.clone(), work.clone(), schema)?;
        let (inbox, is_suspect) = (Mutex::new(inbox), false.into());
        Ok(Self { client, options, inbox, room: Notify::new(), work, is_suspect })
    }

    pub(super) async fn within_timeout<T>(
        &self,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(limit) = self.options.timeout else { return call.await };
        tokio::time::timeout(limit, call).await.unwrap_or(Err(Error::Timeout(limit)))
    }

    /// Runs `offer` once there is room. It never waits after that, which makes it safe to cancel.
    pub(super) async fn with_room<T>(&self, offer: impl FnOnce(&mut Inbox) -> T) -> Result<T> {
        // A caller that never waits otherwise would starve the driver on a single thread.
        tokio::task::yield_now().await;
        loop {
            let room = self.room.notified();
            {
                let mut inbox = self.inbox.lock();
                if inbox.reopen()? {
                    return Ok(offer(&mut inbox));
                }
            }
            room.await;
        }
    }

    /// The whole way of a row that was not accepted at once.
    pub(super) async fn submit(
        &self,
        row: &impl Row,
        change: Option<Change>,
        mut ack: Option<Outcome>,
    ) -> Result<()> {
        let (column, reason) = loop {
            match self.with_room(|inbox| inbox.offer(row, change, &mut ack)).await? {
                Offer::Accepted => return Ok(()),
                Offer::NotNow => {}
                Offer::TooLarge(bytes) => break (None, too_large(bytes)),
                Offer::Refused(error, layout) if self.has_newer_schema(&error, layout).await? => {}
                Offer::Refused(error, _) => {
                    break (error.column().map(Into::into), error.to_string());
                }
            }
        };
        let (number, schema) = {
            let mut inbox = self.inbox.lock();
            (inbox.skip_row(), inbox.schema().clone())
        };
        let (table, json) = (self.options.table.clone(), row.to_json(&schema));
        self.report_bad_row(BadRow { table, number, column, reason, json }, ack)
    }

    /// Whether a row that this layout refused deserves another try. For an unknown column, it may
    /// read the table's schema again.
    pub(super) async fn has_newer_schema(&self, error: &RowError, layout: u64) -> Result<bool> {
        let Some(name) = error.column().filter(|_| error.is_unknown_column()) else {
            return Ok(false);
        };
        let changes = self.client.table_changes().load(Ordering::Relaxed);
        {
            let mut inbox = self.inbox.lock();
            if inbox.layout_id() != layout || !inbox.misses.is_worth_a_look(name, changes, now()) {
                return Ok(inbox.layout_id() != layout);
            }
        }
        let table = super::calls::describe(&self.client, &self.options.table).await?;
        let mut inbox = self.inbox.lock();
        // Unless another task has been faster, in which case this answer may be the older one.
        if inbox.layout_id() == layout {
            inbox.follow_schema(&table.schema);
        }
        if inbox.layout_id() == layout {
            inbox.misses.note(name, now());
        }
        Ok(inbox.layout_id() != layout)
    }

    /// Hands a row to the dead-letter callback, or fails with it if there is none.
    pub(super) fn report_bad_row(&self, bad: BadRow, ack: Option<Outcome>) -> Result<()> {
        tracing::debug!(row = bad.number, column = bad.column, "a row was refused");
        ack.map(|ack| ack.send(Err(bad.clone().into())));
        match &self.options.on_bad_row {
            Some(callback) => callback(bad).inspect_err(|error| self.end(error.clone())),
            None => Err(bad.into()),
        }
    }

    /// Fails every call that waits, and every later one.
    pub(super) fn end(&self, error: Error) {
        let mut inbox = self.inbox.lock();
        inbox.end(error);
        self.room.notify_waiters();
    }
}
