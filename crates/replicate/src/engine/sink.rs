//! Where one object's changes go, and which of them it has.

use std::sync::Arc;

use rowonce_client::writer::{AtLeastOnceWriter, ExactlyOnceWriter, WriterBuilder};
use rowonce_rows::Batch;
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Context;
use super::fault::{Fault, Result};
use super::layout::{Effect, Layout, Stamp};
use super::sweep::delete_keys;
use super::target::{Style, Target};
use crate::source::{Change, Position, Rows, Shape};
use crate::state::{Object, Order, Problem, StateError, Trigger};

/// For each table. It bounds memory while many are busy.
const MAX_BYTES_IN_FLIGHT: usize = 8 << 20;

pub(super) struct Sink {
    pub(super) object: Object,
    /// None while the object is halted.
    pub(super) target: Option<Target>,
    pub(super) layout: Option<(Arc<Shape>, Layout)>,
    pub(super) skipped: Option<Skipped>,
    pub(super) task: Option<Task>,
    /// No backfill is launched before this.
    pub(super) next_try: Instant,
    /// The last event that it has dealt with.
    pub(super) done: Mark,
    /// The transaction that it saw last, by the session's count, and its events in that.
    pub(super) counted: (u64, u64),
    /// Whether it has written since its last checkpoint.
    pub(super) is_dirty: bool,
    writer: Option<Writer>,
    batch: Batch,
    stamp: Stamp,
}

/// One event of a table, in the order of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) order: Order,
    /// Counts the table's events in the transaction, from one.
    pub(super) event: u64,
}

/// Events that were passed over while a backfill might come to have them. Those that it turns out
/// not to have are read from the log again.
pub(super) struct Skipped {
    /// Lies before the first of them.
    pub(super) from: Position,
    pub(super) last: Order,
}

/// A backfill that is under way.
pub(super) struct Task {
    pub(super) handle: AbortHandle,
    pub(super) run: u64,
    /// Where the log stood when it began, which is not after its snapshot.
    pub(super) began_at: Position,
}

enum Writer {
    Keyed(AtLeastOnceWriter<()>),
    Appended(ExactlyOnceWriter<()>),
}

impl Sink {
    pub(super) fn new(object: Object) -> Self {
        Self {
            object,
            target: None,
            layout: None,
            skipped: None,
            task: None,
            next_try: Instant::now(),
            done: Mark::default(),
            counted: (0, 0),
            is_dirty: false,
            writer: None,
            batch: Batch::new(),
            stamp: Stamp::default(),
        }
    }

    /// Takes the table as it is now. Call it with nothing left to send.
    pub(super) fn retarget(&mut self, target: Option<Target>) {
        let created = |target: &Option<Target>| target.as_ref().map(|it| it.created_millis);
        if created(&target) != created(&self.target) {
            (self.writer, self.is_dirty) = (None, false);
        }
        (self.target, self.layout) = (target, None);
        self.batch.clear();
    }

    pub(super) fn style(&self) -> Option<Style> {
        self.target.as_ref().map(|target| target.style)
    }

    /// Whether each change must end up either in its backfill or after it, and never in both.
    pub(super) fn is_handing_over(&self) -> bool {
        self.style().is_some_and(|style| hands_over(style, &self.object))
    }

    /// Opens the writer, which for a table of appends tells what that has.
    pub(super) async fn open(&mut self, context: &Arc<Context>, shares: bool) -> Result<()> {
        let Some(target) = self.target.as_ref().filter(|_| self.writer.is_none()) else {
            return Ok(());
        };
        let builder = writer(context, target, "changes", &self.object);
        self.writer = Some(match target.style {
            Style::Keyed if shares => Writer::Keyed(builder.multiplexed().at_least_once().await?),
            Style::Keyed => Writer::Keyed(builder.at_least_once().await?),
            Style::Keyless | Style::History => {
                // Streams are flushed one by one, so with several a later change could show first.
                let builder = builder.max_streams(1);
                let writer = builder.exactly_once(context.state.checkpoints()).await?;
                if let Some(position) = writer.position() {
                    self.done = self.done.max(parse_position(position)?);
                }
                Writer::Appended(writer)
            }
        });
        Ok(())
    }

    pub(super) fn is_open(&self) -> bool {
        self.writer.is_some()
    }

    /// A backfill shares it, so that one flush settles all that was sent to the table.
    pub(super) fn keyed_writer(&self) -> Option<AtLeastOnceWriter<()>> {
        match &self.writer {
            Some(Writer::Keyed(writer)) => Some(writer.clone()),
            _ => None,
        }
    }

    /// Encodes a change of the current layout. False if it lacks its key.
    pub(super) fn encode(
        &mut self,
        change: Change,
        rows: &Rows,
        mark: Mark,
        time_ms: i64,
    ) -> Result<bool> {
        let (Some(target), Some((_, layout))) = (&self.target, &mut self.layout) else {
            return Ok(false);
        };
        let halves = match change {
            Change::Insert { new } => [None, Some((new, Effect::Insert))],
            Change::Delete { old } => [Some((old, Effect::Delete)), None],
            Change::Update { old: None, .. } if target.style == Style::Keyless => return Ok(false),
            Change::Update { old, new } => {
                let old = old.filter(|&old| layout.moves(rows.row(old), rows.row(new)));
                [old.map(|old| (old, Effect::UpdateDelete)), Some((new, Effect::UpdateInsert))]
            }
        };
        if !halves.iter().flatten().all(|&(row, _)| layout.has_key(rows.row(row))) {
            return Ok(false);
        }
        for (half, (row, effect)) in (0..).zip(halves).filter_map(|(half, it)| Some((half, it?))) {
            self.stamp.set(target, mark.number(half), time_ms);
            layout.encode(rows.row(row), effect, &self.stamp, &mut self.batch)?;
        }
        (self.done, self.is_dirty) = (mark, true);
        Ok(true)
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.batch.is_empty()
    }

    pub(super) async fn send(&mut self) -> Result<()> {
        let Some((_, layout)) = self.layout.as_ref().filter(|_| self.has_unsent()) else {
            return Ok(());
        };
        let rows = self.batch.take();
        // Thousands of idle tables must not each keep a buffer.
        self.batch = Batch::new();
        match self.writer.as_ref().expect("it is opened before anything is encoded") {
            Writer::Keyed(writer) => Ok(writer.write_encoded(&layout.plan, rows).await?),
            Writer::Appended(writer) => Ok(writer.write_encoded(&layout.plan, rows).await?),
        }
    }

    /// Makes all that it has dealt with durable and visible.
    pub(super) async fn checkpoint(&mut self) -> Result<()> {
        self.send().await?;
        match self.writer.as_mut().filter(|_| self.is_dirty) {
            Some(Writer::Keyed(writer)) => writer.flush().await?,
            Some(Writer::Appended(writer)) => writer.checkpoint(position(&self.done)).await?,
            None => {}
        }
        self.is_dirty = false;
        Ok(())
    }

    pub(super) async fn truncate(
        &mut self,
        context: &Context,
        mark: Mark,
        time_ms: i64,
    ) -> Result<()> {
        self.checkpoint().await?;
        let Some(target) = &self.target else { return Ok(()) };
        if let Some(writer) = self.keyed_writer() {
            self.stamp.set(target, mark.number(0), time_ms);
            let table = (target, &self.object.table);
            delete_keys(&context.client, table, &writer, None, &self.stamp).await?;
        } else if target.style == Style::Keyless {
            let [epoch, order, step, _] = mark.number(0);
            let job = format!("rowonce_{}_{epoch:x}_{order:x}_{step:x}", self.object.id());
            context.client.truncate(&target.name, &job).await?;
        }
        (self.done, self.is_dirty) = (mark, true);
        self.checkpoint().await
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

impl Mark {
    /// An event has two steps, since an update may be a delete and an insert.
    fn number(self, half: u64) -> [u64; 4] {
        [self.order.epoch, self.order.order, 2 * self.event + half, 0]
    }
}

/// A history hands over only at its beginning. A later backfill adds to it and takes nothing away.
pub(super) fn hands_over(style: Style, object: &Object) -> bool {
    let is_first = object.job.trigger == Some(Trigger::Automatic) && object.filled_at.is_none();
    object.job.is_running() && (style == Style::Keyless || style == Style::History && is_first)
}

pub(super) fn writer(
    context: &Arc<Context>,
    target: &Target,
    role: &str,
    object: &Object,
) -> WriterBuilder<()> {
    let name = format!("{}/{}/{role}", object.id(), target.created_millis);
    let reporter = Arc::downgrade(context);
    let builder = context.client.writer(&target.name).name(context.state.writer_name(&name));
    builder.max_bytes_in_flight(MAX_BYTES_IN_FLIGHT).on_retry(move |status, _| {
        if let Some(context) = reporter.upgrade() {
            context.report_retry(Problem::new("DESTINATION_FAILED", status));
        }
    })
}

/// A writer's checkpoint has its own version, which covers this.
pub(super) fn position(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a position has only numbers")
}

pub(super) fn parse_position<T: serde::de::DeserializeOwned>(position: &[u8]) -> Result<T> {
    let damaged = |_| StateError::Store("a writer's position is damaged; restore the state".into());
    serde_json::from_slice(position).map_err(damaged).map_err(Fault::from)
}
