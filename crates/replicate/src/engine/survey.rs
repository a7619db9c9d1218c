//! Keeps a session's objects in line with the source's catalog and with their users.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::selected;
use super::fault::{Fault, Result};
use super::session::Session;
use super::settle::Settling;
use super::sink::{Sink, position};
use super::target::name_of;
use crate::source::{Table, TableId};
use crate::state::{JobState, Object, now_nanos};

const CATALOG_EVERY: Duration = Duration::from_secs(3);
/// A large catalog is read for at most one part in this many of the time.
const CATALOG_SHARE: u32 = 30;
const LONGEST_CATALOG_PAUSE: Duration = Duration::from_secs(15);
const BELL_EVERY: Duration = Duration::from_millis(100);
const SETTLED_AT_ONCE: usize = 16;

pub(super) struct Survey {
    /// The catalog that was read last has every table of the transactions up to this order.
    pub(super) order: u64,
    catalog_due: Instant,
    bell_due: Instant,
    bell: Option<u64>,
    needs_reload: bool,
    is_reselected: bool,
    /// Tables that had changes in the log, and were gone by the time these were read.
    orphans: HashSet<TableId>,
}

impl Survey {
    pub(super) fn new(order: u64) -> Self {
        Self {
            order,
            catalog_due: Instant::now(),
            bell_due: Instant::now(),
            bell: None,
            needs_reload: false,
            is_reselected: false,
            orphans: HashSet::new(),
        }
    }

    /// Has the catalog read at the next tick.
    pub(super) fn hurry(&mut self) {
        self.catalog_due = Instant::now();
    }

    /// Has the objects read at the next tick.
    pub(super) fn reload(&mut self) {
        self.needs_reload = true;
    }
}

impl Session {
    /// Opens the objects as they are stored, and makes those that are missing.
    pub(super) async fn take_stock(&mut self) -> Result<()> {
        let (context, stream) = (self.context.clone(), self.stream.value.clone());
        let selection = xxh3_64(&position(&context.spec.selection));
        self.survey.is_reselected = stream.selection != Some(selection);
        self.survey.bell = context.state.bell().await?;
        for object in context.state.objects().await? {
            let (id, table) = (object.id(), &object.table.id);
            let name = name_of(context.client.project(), &context.spec.datasets, table);
            let has_moved = name.is_ok_and(|name| name.to_string() != object.destination);
            // Without a first selection, they are what is left of an earlier stream.
            if stream.selection.is_none() || has_moved || !context.spec.selection.has_table(table) {
                self.update_stream(|it| it.selection = it.selection.map(|_| !selection)).await?;
                context.state.erase_object(&id).await?;
                self.survey.is_reselected = true;
                continue;
            }
            let settling = self.settling();
            let mut object = settling.recover(object).await?;
            if stream.settled_epoch < stream.epoch {
                let why = "the stream went on at another position, and changes may be missing";
                let note = |object: &mut Object| {
                    object.has_past = true;
                    object.note_gap(why);
                    match context.spec.backfills_eagerly {
                        true => settling.refill(object, why),
                        false => object.job.handle_restart(),
                    }
                };
                object = settling.update(&id, note).await?;
            }
            self.add(object);
        }
        self.read_catalog(true).await?;
        self.survey.is_reselected = false;
        self.update_stream(|it| (it.selection, it.settled_epoch) = (Some(selection), it.epoch))
            .await
    }

    /// Follows users and the catalog, when a look is due.
    pub(super) async fn look_around(&mut self) -> Result<()> {
        if Instant::now() >= self.survey.bell_due {
            let bell = self.context.state.bell().await?;
            self.survey.needs_reload |= std::mem::replace(&mut self.survey.bell, bell) != bell;
            self.survey.bell_due = Instant::now() + BELL_EVERY;
        }
        if std::mem::take(&mut self.survey.needs_reload) {
            for object in self.context.state.objects().await? {
                if let Some(&at) = self.by_table.get(&object.table.id) {
                    self.adopt(at, object).await;
                }
            }
            self.survey.hurry();
        }
        if Instant::now() >= self.survey.catalog_due {
            self.refresh().await?;
        }
        Ok(())
    }

    pub(super) async fn refresh(&mut self) -> Result<()> {
        self.read_catalog(false).await
    }

    /// The sink for an event of the current transaction, if its table has one.
    pub(super) async fn find(&mut self, table: &TableId) -> Result<Option<usize>> {
        let known = self.by_table.get(table).copied();
        if known.is_some_and(|at| self.sinks[at].object.dropped.is_none())
            || !self.context.spec.selection.has_table(table)
        {
            return Ok(known);
        }
        if self.transaction.order.order > self.survey.order {
            self.survey.order = self.context.source.current_order().await?;
            self.refresh().await?;
        }
        let known = self.by_table.get(table).copied();
        if known.is_none() && self.survey.orphans.insert(table.clone()) {
            // It may have been renamed to one of those that count on the log alone.
            for at in 0..self.sinks.len() {
                let object = &self.sinks[at].object;
                if object.job.state == JobState::NotStarted
                    && self.context.spec.backfill.covers(&object.table.id)
                {
                    self.change(at, |settling, it| {
                        settling.outdate(it, "it may have been renamed")
                    })
                    .await?;
                }
            }
        }
        Ok(known)
    }

    /// Changes an object in the store and here.
    pub(super) async fn change(
        &mut self,
        at: usize,
        change: impl Fn(&Settling, &mut Object),
    ) -> Result<()> {
        let (settling, id) = (self.settling(), self.sinks[at].object.id());
        let object = settling.update(&id, |object| change(&settling, object)).await?;
        self.adopt(at, object).await;
        Ok(())
    }

    /// Takes an object as it is stored now, and ends a backfill that it no longer wants.
    pub(super) async fn adopt(&mut self, at: usize, object: Object) {
        let (sink, job) = (&mut self.sinks[at], &object.job);
        if let Some(task) = sink.task.take_if(|task| !job.is_running() || task.run != job.run) {
            task.handle.abort();
            // Until it has ended, it could still hand rows to the writer.
            while !task.handle.is_finished() {
                tokio::task::yield_now().await;
            }
            let is_covered = object.floor.epoch == self.stream.value.epoch
                && task.began_at.order <= object.floor.order;
            let earlier = |it: &&mut super::sink::Skipped| it.from.order < task.began_at.order;
            if let Some(skipped) = sink.skipped.as_mut().filter(earlier).filter(|_| is_covered) {
                skipped.from = task.began_at.clone();
            }
        }
        sink.skipped.take_if(|skipped| skipped.last <= object.floor || object.halt.is_some());
        if object.halt.is_some() {
            sink.retarget(None);
        }
        sink.object = object;
    }

    /// Stops one table for a failure of its own, and passes on any other.
    pub(super) async fn contain(&mut self, at: usize, outcome: Result<()>) -> Result<()> {
        let Err(Fault::Table(problem)) = outcome else { return outcome };
        // Earlier changes are kept where that is still possible.
        self.sinks[at].checkpoint().await.ok();
        let object = self.settling().halt(&self.sinks[at].object.id(), problem).await?;
        self.adopt(at, object).await;
        Ok(())
    }

    pub(super) fn settling(&self) -> Settling {
        let (epoch, is_reselected) = (self.stream.value.epoch, self.survey.is_reselected);
        Settling { context: self.context.clone(), epoch, is_reselected }
    }

    async fn read_catalog(&mut self, settles_all: bool) -> Result<()> {
        let (context, began) = (self.context.clone(), Instant::now());
        let mut tables = context.source.tables().await?;
        self.survey.catalog_due = Instant::now()
            + (began.elapsed() * CATALOG_SHARE).clamp(CATALOG_EVERY, LONGEST_CATALOG_PAUSE);
        tables.retain(|table| context.spec.selection.has_table(&table.id));
        tables.sort_by(|a, b| a.id.cmp(&b.id));
        // An object keeps its name in the destination against any table that comes later.
        let live =
            self.sinks.iter().map(|it| &it.object).filter(|it| it.destination_created.is_some());
        let mut taken: HashMap<_, _> =
            live.map(|it| (it.destination.clone(), it.table.id.clone())).collect();
        let mut seen = HashMap::new();
        for table in tables {
            let mut table = selected(&context.spec, table);
            let name = name_of(context.client.project(), &context.spec.datasets, &table.id);
            let name = name.map(|name| name.to_string());
            let problem = match &name {
                Err(error) => Some(format!("it can have no name in BigQuery: {error}")),
                Ok(name) => Some(&*taken.entry(name.clone()).or_insert_with(|| table.id.clone()))
                    .filter(|first| **first != table.id)
                    .map(|first| {
                        format!("it would be {name}, as {first} is; rename or exclude one")
                    }),
            };
            table.problem = table.problem.or(problem);
            if !self.by_table.contains_key(&table.id) {
                let object = self.newcomer(table.clone(), name.unwrap_or_default());
                context.state.create_object(&object).await?;
                self.add(object);
            }
            seen.insert(table.id.clone(), table);
        }

        let is_settled = |sink: &Sink| {
            let object = &sink.object;
            seen.get(&object.table.id) == object.dropped.is_none().then_some(&object.table)
                && (sink.target.is_some() || object.halt.is_some() && !object.job.is_running())
        };
        let due: Vec<_> = (0..self.sinks.len())
            .filter(|&at| settles_all || !is_settled(&self.sinks[at]))
            .collect();
        for some in due.chunks(SETTLED_AT_ONCE) {
            for &at in some {
                let sent = self.sinks[at].checkpoint().await;
                self.contain(at, sent).await?;
            }
            let settling = self.settling();
            let settle = |&at: &usize| {
                let object = &self.sinks[at].object;
                settling.settle(object.id(), seen.get(&object.table.id))
            };
            let settled = try_join_all(some.iter().map(settle).collect::<Vec<_>>()).await?;
            for (&at, (object, target)) in some.iter().zip(settled) {
                self.adopt(at, object).await;
                self.sinks[at].retarget(target);
            }
        }
        Ok(())
    }

    fn newcomer(&self, table: Table, destination: String) -> Object {
        let spec = &self.context.spec;
        let is_it = |sink: &Sink| {
            !table.identity.is_empty() && sink.object.table.identity == table.identity
        };
        let has_unseen_rows = self.survey.is_reselected
            || !table.is_logged_from_birth
            || !self.survey.orphans.is_empty()
            || self.stream.value.settled_epoch < self.stream.value.epoch
            || self.sinks.iter().any(is_it);
        let is_copied =
            (has_unseen_rows || spec.backfills_eagerly) && spec.backfill.covers(&table.id);
        let mut object = Object::new(table, destination);
        if is_copied {
            object.job.handle_outdated(now_nanos());
        }
        object
    }

    fn add(&mut self, object: Object) {
        self.by_table.insert(object.table.id.clone(), self.sinks.len());
        self.sinks.push(Sink::new(object));
    }
}
