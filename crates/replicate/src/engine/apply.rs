//! Writes the events of the log to their tables.

use std::sync::Arc;

use super::fault::{Fault, Result};
use super::layout::Layout;
use super::session::{Session, Transaction};
use super::sink::{Mark, Skipped};
use super::target::Style;
use crate::source::{Change, Event, Events, Rows, Shape};
use crate::state::{JobState, Order, now_nanos};

impl Session {
    pub(super) async fn apply(&mut self, Events { events, rows }: Events) -> Result<()> {
        let (mut changes, mut touched, mut lag_ms) = (0, Vec::new(), 0);
        // Most changes are of the same table as the one before.
        let mut last: Option<(Arc<Shape>, Option<usize>)> = None;
        for event in events {
            match event {
                Event::Begin { order, time_ms } => {
                    let order = Order { epoch: self.stream.value.epoch, order };
                    let serial = self.transaction.serial + 1;
                    (self.transaction, last) = (Transaction { serial, order, time_ms }, None);
                }
                Event::Reached(position) => self.reached = position,
                Event::Altered => self.survey.hurry(),
                Event::Change(shape, change) => {
                    let found = match &last {
                        Some((known, found)) if Arc::ptr_eq(known, &shape) => *found,
                        _ => self.find(&shape.table).await?,
                    };
                    if let Some(at) = found {
                        if !self.sinks[at].has_unsent() {
                            touched.push(at);
                        }
                        match self.write(at, &shape, change, &rows).await {
                            Ok(is_written) => changes += u64::from(is_written),
                            Err(fault) => self.contain(at, Err(fault)).await?,
                        }
                    }
                    last = Some((shape, found));
                }
                Event::Truncate(ref table)
                | Event::Rewritten(ref table)
                | Event::Unreadable(ref table, _) => {
                    if let Some(at) = self.find(table).await? {
                        let outcome = self.upset(at, &event).await;
                        self.contain(at, outcome).await?;
                    }
                }
            }
        }
        for at in touched {
            let sent = self.sinks[at].send().await;
            self.contain(at, sent).await?;
        }
        if changes > 0 {
            lag_ms = (now_nanos() / 1_000_000 - self.transaction.time_ms).max(0).cast_unsigned();
        }
        self.context.status.send_modify(|status| {
            (status.changes, status.lag_ms) = (status.changes + changes, lag_ms);
            status.adjusted_values += rows.adjusted;
        });
        Ok(())
    }

    /// Returns whether the change was written.
    async fn write(
        &mut self,
        at: usize,
        shape: &Arc<Shape>,
        change: Change,
        rows: &Rows,
    ) -> Result<bool> {
        let mark = self.count(at);
        if !self.admit(at, mark).await? {
            return Ok(false);
        }
        if self.sinks[at].layout.as_ref().is_none_or(|(known, _)| !Arc::ptr_eq(known, shape)) {
            // Boxed, to keep the usual change's future small.
            Box::pin(self.lay_out(at, shape)).await?;
            // The catalog may have called for a backfill.
            if !self.admit(at, mark).await? {
                return Ok(false);
            }
        }
        if self.sinks[at].encode(change, rows, mark, self.transaction.time_ms)? {
            return Ok(true);
        }
        if self.sinks[at].style() == Some(Style::History) {
            let message =
                "a column of its copy has another type; remove that copy, then start a backfill";
            return Err(Fault::table("DESTINATION_UNFIT", message));
        }
        let (settling, id) = (self.settling(), self.sinks[at].object.id());
        let object =
            settling.start_over(&id, "it had another key or other types for a while").await?;
        self.adopt(at, object).await;
        Ok(false)
    }

    /// Deals with an event that concerns a whole table.
    async fn upset(&mut self, at: usize, event: &Event) -> Result<()> {
        let mark = self.count(at);
        let is_copied = self.sinks[at].object.filled_at >= Some(mark.order);
        if let Event::Rewritten(_) = event {
            self.refresh().await?;
        }
        if !self.admit(at, mark).await? {
            return Ok(());
        }
        match event {
            Event::Truncate(_) => {
                // The rest of an earlier snapshot would bring rows back.
                if self.sinks[at].style() == Some(Style::Keyed)
                    && self.sinks[at].object.job.is_running()
                {
                    self.change(at, |_, object| object.job.handle_restart()).await?;
                }
                self.sinks[at].truncate(&self.context, mark, self.transaction.time_ms).await
            }
            // A later snapshot has the outcome of whatever happened.
            _ if is_copied && self.sinks[at].style() == Some(Style::Keyed) => Ok(()),
            Event::Unreadable(_, why) => Err(Fault::table("UNREADABLE_CHANGE", why)),
            _ => {
                let why = "its rows were changed in a way that the log does not show";
                self.change(at, |settling, object| settling.outdate(object, why)).await?;
                self.sinks[at].done = mark;
                Ok(())
            }
        }
    }

    fn count(&mut self, at: usize) -> Mark {
        let (Transaction { serial, order, .. }, counted) =
            (self.transaction, &mut self.sinks[at].counted);
        *counted = (serial, if counted.0 == serial { counted.1 + 1 } else { 1 });
        Mark { order, event: counted.1 }
    }

    /// Whether an event is to be written now. If so, its table's writer is open.
    async fn admit(&mut self, at: usize, mark: Mark) -> Result<bool> {
        let shares = self.shares_connections();
        let sink = &mut self.sinks[at];
        if sink.target.is_none() || mark.order <= sink.object.floor {
            return Ok(false);
        }
        if !sink.is_open() {
            Box::pin(sink.open(&self.context, shares)).await?;
        }
        if mark <= sink.done {
            return Ok(false);
        }
        if sink.skipped.is_none() && !sink.is_handing_over() {
            return Ok(true);
        }
        let first = || Skipped { from: self.reached.clone(), last: mark.order };
        let skipped = sink.skipped.get_or_insert_with(first);
        skipped.last = skipped.last.max(mark.order);
        Ok(false)
    }

    /// Leaves the sink without a layout if the shape does not fit its table.
    async fn lay_out(&mut self, at: usize, shape: &Arc<Shape>) -> Result<()> {
        let context = self.context.clone();
        let selected = |name: &str| context.spec.selection.has_column(&shape.table, name);
        let cells = shape.columns.iter().map(|(name, kind)| Some((&name[..], (*kind)?)));
        let cells: Vec<_> = cells.map(|cell| cell.filter(|(name, _)| selected(name))).collect();
        self.sinks[at].send().await?;
        let known = self.sinks[at].object.table.columns.iter().map(|it| (&it.name[..], it.kind));
        if !known.eq(cells.iter().flatten().map(|&(name, kind)| (name, Some(kind)))) {
            self.refresh().await?;
        }
        // Unless a backfill has this change or will have it, its column was renamed and back.
        let object = &self.sinks[at].object;
        let in_catalog = |name: &str| object.table.columns.iter().any(|it| it.name == name);
        let in_shape = |name: &str| cells.iter().flatten().any(|cell| cell.0 == name);
        if cells.iter().flatten().any(|cell| !in_catalog(cell.0))
            && object.table.columns.iter().any(|it| !in_shape(&it.name))
            && object.filled_at < Some(self.transaction.order)
            && object.job.state != JobState::Pending
        {
            let why = "a column had another name for a while";
            self.change(at, |settling, object| settling.outdate(object, why)).await?;
        }
        let sink = &mut self.sinks[at];
        sink.layout = None;
        let Some(target) = &mut sink.target else { return Ok(()) };
        if let Some(missing) = target.missing(cells.iter().flatten().copied()) {
            target.extend(&context.client, missing).await?;
            sink.layout = Layout::new(target, &cells).map(|layout| (shape.clone(), layout));
        }
        Ok(())
    }
}
