//! Where a writer's handles meet its driver: the batch that is being filled, and the queue behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use rowonce_rows::{Batch, Plan, RowError, Schema};
use rowonce_wire::ProtoRows;
use tokio::sync::Notify;

use super::encoding::{Change, Encoding, Numbering};
use super::misses::Misses;
use super::options::Options;
use super::report::{BadRow, Outcome, Stats};
use super::request::{Layout, Request, RowNumbers};
use super::row::Row;
use crate::client::now;
use crate::{Error, Result};

pub(super) struct Inbox {
    options: Arc<Options>,
    work: Arc<Notify>,
    layout: Arc<Layout>,
    /// That of the last rows which came encoded with another plan.
    other_layout: Option<Arc<Layout>>,
    encoding: Encoding,
    pub(super) numbering: Numbering,
    batch: Batch,
    numbers: RowNumbers,
    acks: Vec<(u64, Outcome)>,
    pub(super) linger_until: Option<Instant>,
    pub(super) queue: VecDeque<Command>,
    /// Requests that are queued or in flight, and their bytes.
    pending: (usize, usize),
    /// Whether a row can be taken with no further check.
    is_open: bool,
    next_id: u64,
    pub(super) misses: Misses,
    ending: Option<Error>,
    pub(super) stats: Stats,
}

pub(super) enum Command {
    /// With the rows that want an acknowledgement, by number.
    Rows(Request, Vec<(u64, Outcome)>),
    Flush(Outcome),
    Checkpoint(Bytes, Outcome),
    Finish(Bytes, Outcome),
    /// The last handle is gone.
    Abandon,
}

pub(super) enum Offer {
    Accepted,
    NotNow,
    /// With the id of the layout that refused it.
    Refused(RowError, u64),
    TooLarge(usize),
}

impl Inbox {
    pub(super) fn new(options: Arc<Options>, work: Arc<Notify>, schema: &Schema) -> Result<Self> {
        let encoding = Encoding::new(schema, &options)?;
        Ok(Self {
            options,
            work,
            layout: Arc::new(Layout::new(0, encoding.plan.clone())),
            encoding,
            numbering: Numbering::default(),
            other_layout: None,
            batch: Batch::new(),
            numbers: RowNumbers::default(),
            acks: Vec::new(),
            linger_until: None,
            queue: VecDeque::new(),
            pending: (0, 0),
            is_open: false,
            next_id: 1,
            misses: Misses::default(),
            ending: None,
            stats: Stats::default(),
        })
    }

    pub(super) fn end(&mut self, error: Error) {
        if matches!(self.ending, None | Some(Error::Closed)) {
            self.ending = Some(error);
        }
        self.is_open = false;
        // This ends the driver, if it is not the driver that has ended.
        self.queue = [Command::Abandon].into();
        self.work.notify_one();
        self.acks.clear();
    }

    pub(super) fn layout_id(&self) -> u64 {
        self.layout.id
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.encoding.table
    }

    #[cfg(feature = "arrow")]
    pub(super) fn layout(&self) -> Arc<Layout> {
        self.layout.clone()
    }

    pub(super) fn ending(&self) -> Error {
        self.ending.clone().unwrap_or(Error::Closed)
    }

    #[inline]
    pub(super) fn offer(
        &mut self,
        row: &impl Row,
        change: Option<Change>,
        ack: &mut Option<Outcome>,
    ) -> Offer {
        if !self.is_open {
            return Offer::NotNow;
        }
        let (before, bytes_before) = (self.batch.mark(), self.batch.byte_len());
        let encoded = match change {
            None => self.encoding.encode(row, &mut self.batch),
            Some((change, number)) => {
                let number = number.unwrap_or_else(|| self.numbering.next());
                self.encoding.encode_change(row, change, number, &mut self.batch)
            }
        };
        if let Err(error) = encoded {
            return Offer::Refused(error, self.layout.id);
        }
        let bytes = self.batch.byte_len();
        if bytes > self.layout.max_bytes {
            self.batch.truncate(before);
            self.seal();
            let fits_alone = bytes - bytes_before <= self.layout.max_bytes;
            return if fits_alone { Offer::NotNow } else { Offer::TooLarge(bytes - bytes_before) };
        }
        if self.batch.len() == 1 {
            self.begin_batch();
        }
        if let Some(ack) = ack.take() {
            self.acks.push((self.stats.rows, ack));
        }
        self.stats.rows += 1;
        if bytes >= self.options.batch_bytes || self.batch.len() >= self.layout.max_rows {
            self.seal();
        }
        Offer::Accepted
    }

    /// Takes all of the rows or none, split where a request would be too large. `skipped` has the
    /// places of rows among them that were refused. Returns the number of the first of either.
    pub(super) fn offer_encoded(
        &mut self,
        plan: &Plan,
        rows: &ProtoRows,
        skipped: &[u64],
    ) -> Result<u64> {
        let layout = self.layout_for(plan);
        let mut parts = vec![rows.clone()];
        if rows.len() > layout.max_rows || rows.frames().len() > layout.max_bytes {
            parts = self.split(rows, &layout)?;
        }
        self.seal();
        let first = self.stats.rows;
        let mut numbers =
            RowNumbers { first, skipped: skipped.iter().map(|at| first + at).collect() };
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let rest = numbers.from(part.len() as u64);
            self.enqueue(layout.clone(), part.into_shared(), std::mem::replace(&mut numbers, rest));
        }
        self.stats.rows += (rows.len() + skipped.len()) as u64;
        self.stats.rejected += skipped.len() as u64;
        Ok(first)
    }

    /// Queues a command behind all rows so far.
    pub(super) fn command(&mut self, command: Command) -> Result<()> {
        if let Some(error) = &self.ending {
            return Err(error.clone());
        }
        self.seal();
        if matches!(command, Command::Finish(..) | Command::Abandon) {
            (self.ending, self.is_open) = (Some(Error::Closed), false);
        }
        self.queue.push_back(command);
        self.work.notify_one();
        Ok(())
    }

    /// Turns the batch into a request.
    pub(super) fn seal(&mut self) {
        if self.linger_until.take().is_some() {
            let (rows, numbers) = (self.batch.take(), std::mem::take(&mut self.numbers));
            self.enqueue(self.layout.clone(), rows, numbers);
        }
    }

    /// Gives back the room that a request took.
    pub(super) fn release(&mut self, bytes: usize) {
        self.pending = (self.pending.0 - 1, self.pending.1 - bytes);
    }

    /// Encodes later rows for this schema. Earlier ones keep theirs, which stays valid.
    pub(super) fn follow_schema(&mut self, schema: &Schema) {
        // A schema that has lost the key cannot be followed, and the destination will say so.
        if schema != self.schema()
            && let Ok(encoding) = Encoding::new(schema, &self.options)
        {
            tracing::debug!(columns = schema.fields().len(), "the table's schema has changed");
            self.seal();
            self.layout = Arc::new(Layout::new(self.take_id(), encoding.plan.clone()));
            self.encoding = encoding;
        }
    }

    pub(super) fn reopen(&mut self) -> Result<bool> {
        if let Some(error) = &self.ending {
            return Err(error.clone());
        }
        let (limits, streams) = (&self.options.core, self.options.streams);
        self.is_open = self.pending.0 < limits.max_requests_in_flight.saturating_mul(streams)
            && self.pending.1 < limits.max_bytes_in_flight.saturating_mul(streams);
        Ok(self.is_open)
    }

    fn begin_batch(&mut self) {
        self.numbers = RowNumbers::starting_at(self.stats.rows);
        self.linger_until = Some(now() + self.options.linger);
        self.work.notify_one();
    }

    fn enqueue(&mut self, layout: Arc<Layout>, rows: ProtoRows, numbers: RowNumbers) {
        self.pending = (self.pending.0 + 1, self.pending.1 + rows.frames().len());
        let request = Request { id: self.take_id(), layout, rows, numbers, ordinal: None };
        self.queue.push_back(Command::Rows(request, std::mem::take(&mut self.acks)));
        self.is_open = false;
        self.work.notify_one();
    }

    /// Counts a row that is refused here, and returns its number.
    pub(super) fn skip_row(&mut self) -> u64 {
        let number = self.stats.rows;
        if !self.batch.is_empty() {
            self.numbers.skipped.push(number);
        }
        self.stats.rows += 1;
        self.stats.rejected += 1;
        number
    }

    fn layout_for(&mut self, plan: &Plan) -> Arc<Layout> {
        let known = [Some(&self.layout), self.other_layout.as_ref()].into_iter().flatten();
        if let Some(layout) = known.into_iter().find(|known| known.plan.schema() == plan.schema()) {
            return layout.clone();
        }
        let layout = Arc::new(Layout::new(self.take_id(), plan.clone()));
        self.other_layout.insert(layout).clone()
    }

    fn split(&self, rows: &ProtoRows, layout: &Layout) -> Result<Vec<ProtoRows>> {
        const FRAME_BYTES: usize = 5;
        let (mut parts, mut part) = (Vec::new(), ProtoRows::default());
        for (number, row) in (self.stats.rows..).zip(rows.iter()) {
            let bytes = row.len() + FRAME_BYTES;
            if bytes > layout.max_bytes {
                let (table, reason) = (self.options.table.clone(), too_large(bytes));
                return Err(BadRow { table, number, column: None, reason, json: None }.into());
            }
            if part.len() == layout.max_rows || part.frames().len() + bytes > layout.max_bytes {
                parts.push(std::mem::take(&mut part));
            }
            part.push(row);
        }
        parts.push(part);
        Ok(parts)
    }

    fn take_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }
}

pub(super) fn too_large(bytes: usize) -> String {
    format!("it takes {bytes} bytes, and a request holds 20 MiB; store its large values elsewhere")
}
