//! One run of a backfill job.

use std::sync::Arc;

use rowonce_client::writer::{AtLeastOnceWriter, AtomicWriter};
use rowonce_rows::{Batch, Plan};
use rowonce_wire::ProtoRows;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Context;
use super::catalog::selected;
use super::fault::{Fault, Result};
use super::layout::{Effect, Layout, Stamp};
use super::sink::{hands_over, parse_position, position, writer};
use super::sweep::delete_keys;
use super::target::{Style, Target};
use crate::source::{Copy, Piece, Snapshot, Table};
use crate::state::{Object, Order, Progress, Refusal, StateError, Trigger, now_nanos};

/// Google forgets deletes after about two days, and an older snapshot could bring their rows back.
const MAX_SNAPSHOT_AGE_MS: i64 = 86_400_000;

pub(super) struct Backfill {
    pub(super) context: Arc<Context>,
    pub(super) object: Object,
    pub(super) target: Target,
    pub(super) epoch: u64,
}

/// What an atomic backfill saves with its commit.
#[derive(Serialize, Deserialize)]
struct Committed {
    run: u64,
    snapshot: Order,
    rows: u64,
}

/// A copy that is under way. Reading and encoding overlap with the caller's writing.
struct Copying {
    steps: mpsc::Receiver<Step>,
    tasks: JoinSet<Result<()>>,
    plan: Plan,
}

enum Step {
    Rows(ProtoRows),
    Resume(String),
}

impl Backfill {
    /// Ends without an error and with the job still active if the table has changed meanwhile.
    pub(super) async fn run(self, keyed: Option<AtLeastOnceWriter<()>>) -> Result<()> {
        if self.target.style == Style::Keyless && self.object.job.filter.is_some() {
            let message = "a table without a key cannot be backfilled in part, since nothing tells \
                           which rows it has already; start the backfill without a filter";
            return Err(Fault::table("FILTER_NEEDS_KEY", message));
        }
        // In whole seconds, so that no later change seems earlier where commit times are that coarse.
        let taken_ms = now_nanos() / 1_000_000_000 * 1000;
        let snapshot = self.context.source.snapshot(&self.object.table.id).await?;
        if !is_alike(&selected(&self.context.spec, snapshot.table().clone()), &self.object.table) {
            return Ok(());
        }
        // A snapshot can be long in coming, and a job that was stopped meanwhile must copy nothing.
        self.update(|object| object.job.handle_active(self.object.job.run)).await?;
        let order = Order { epoch: self.epoch, order: snapshot.order() };
        let fresh = Progress { snapshot: order, taken_ms, resume: None };
        match keyed {
            Some(writer) => self.merge(snapshot, fresh, &writer).await,
            None => self.append(snapshot, &fresh).await,
        }
    }

    /// Learns whether a run that was cut off in its commit has made it, and completes the job then.
    pub(super) async fn recover(&self) -> Result<Object> {
        let builder = writer(&self.context, &self.target, "backfill", &self.object);
        let last = builder.atomic(self.context.state.checkpoints()).await?;
        let saved = last.position().filter(|_| last.committed().is_some());
        match saved.map(parse_position::<Committed>).transpose()? {
            Some(done) if done.run == self.object.job.run => {
                self.complete(done.snapshot, done.rows).await
            }
            _ => {
                self.update(|object| {
                    object.job.handle_restart();
                    if self.target.style == Style::Keyless {
                        object.note_gap("its rows were being replaced when the stream was cut off");
                    }
                    Ok(())
                })
                .await
            }
        }
    }

    async fn merge(
        &self,
        snapshot: Box<dyn Snapshot>,
        fresh: Progress,
        writer: &AtLeastOnceWriter<()>,
    ) -> Result<()> {
        let (job, spec) = (&self.object.job, &self.context.spec);
        let is_stale = |it: &Progress| now_nanos() / 1_000_000 - it.taken_ms > MAX_SNAPSHOT_AGE_MS;
        let (mut progress, mut rows) = job.progress.clone().map_or((fresh, 0), |it| (it, job.rows));
        let stamp = |progress: &Progress, is_sweep| {
            Stamp::of_backfill(
                &self.target,
                progress.snapshot,
                job.run,
                is_sweep,
                progress.taken_ms,
            )
        };
        let mut copying = self.copy(snapshot, progress.resume.clone(), stamp(&progress, false))?;
        let mut saved_at = Instant::now();
        while let Some(step) = copying.next().await? {
            match step {
                _ if is_stale(&progress) => return self.restart().await,
                Step::Rows(encoded) => {
                    rows += self.count(&encoded);
                    writer.write_encoded(&copying.plan, encoded).await?;
                }
                Step::Resume(token) if saved_at.elapsed() >= spec.save_backfills_every => {
                    writer.flush().await?;
                    (progress.resume, saved_at) = (Some(token), Instant::now());
                    self.update(|it| it.job.handle_progress(job.run, Some(progress.clone()), rows))
                        .await?;
                }
                Step::Resume(_) => {}
            }
        }
        writer.flush().await?;
        if job.filter.is_none() && self.may_have_rows() {
            let (client, table) = (&self.context.client, (&self.target, &self.object.table));
            let spared = stamp(&progress, false).uuid();
            delete_keys(client, table, writer, Some(&spared), &stamp(&progress, true)).await?;
        }
        self.complete(progress.snapshot, rows).await.map(drop)
    }

    /// Has the job start again from its first row, under a new snapshot.
    async fn restart(&self) -> Result<()> {
        let restart = |object: &mut Object| {
            object.job.handle_active(self.object.job.run)?;
            object.job.handle_restart();
            Ok(())
        };
        self.update(restart).await.map(drop)
    }

    async fn append(&self, snapshot: Box<dyn Snapshot>, at: &Progress) -> Result<()> {
        let (context, run) = (&self.context, self.object.job.run);
        let builder = writer(context, &self.target, "backfill", &self.object).again(true);
        let writer: AtomicWriter<()> = builder.atomic(context.state.checkpoints()).await?;
        let stamp = Stamp::of_backfill(&self.target, at.snapshot, run, false, at.taken_ms);
        let (mut copying, mut rows) = (self.copy(snapshot, None, stamp)?, 0);
        while let Some(step) = copying.next().await? {
            if let Step::Rows(encoded) = step {
                rows += self.count(&encoded);
                writer.write_encoded(&copying.plan, encoded).await?;
            }
        }
        writer.flush().await?;
        self.update(|object| object.job.handle_committing(run, rows)).await?;
        if self.target.style == Style::Keyless && self.may_have_rows() {
            let job =
                format!("rowonce_{}_{:x}_run_{run}", self.object.id(), self.object.created_nanos);
            context.client.truncate(&self.target.name, &job).await?;
        }
        writer.finish(position(&Committed { run, snapshot: at.snapshot, rows })).await?;
        self.complete(at.snapshot, rows).await.map(drop)
    }

    fn copy(
        &self,
        snapshot: Box<dyn Snapshot>,
        resume: Option<String>,
        stamp: Stamp,
    ) -> Result<Copying> {
        let table = &self.object.table;
        let cells: Vec<_> = table.columns.iter().map(|it| Some((&it.name[..], it.kind?))).collect();
        let changed =
            || Fault::table("DESTINATION_CHANGED", format!("{} has changed", self.target.name));
        let mut layout = Layout::new(&self.target, &cells).ok_or_else(changed)?;
        let (plan, context) = (layout.plan.clone(), self.context.clone());
        let columns = table.columns.iter().map(|column| column.name.clone()).collect();
        let copy = Copy { columns, filter: self.object.job.filter.clone(), resume };
        let ((read, mut pieces), (encoded, steps)) = (mpsc::channel(2), mpsc::channel(1));
        let mut tasks = JoinSet::new();
        tasks.spawn(async move { Ok(snapshot.copy(copy, read).await?) });
        tasks.spawn_blocking(move || {
            let mut batch = Batch::new();
            while let Some(piece) = pieces.blocking_recv() {
                let step = match piece {
                    Piece::Resume(token) => Step::Resume(token),
                    Piece::Rows(rows) => {
                        context.status.send_modify(|it| it.adjusted_values += rows.adjusted);
                        rows.iter().try_for_each(|row| {
                            layout.encode(row, Effect::Insert, &stamp, &mut batch)
                        })?;
                        Step::Rows(batch.take())
                    }
                };
                if encoded.blocking_send(step).is_err() {
                    break;
                }
            }
            Ok(())
        });
        Ok(Copying { steps, tasks, plan })
    }

    /// Whether the table may have rows that neither this run nor the log will account for.
    fn may_have_rows(&self) -> bool {
        let job = &self.object.job;
        self.object.has_past || job.run > 1 || job.trigger == Some(Trigger::Manual)
    }

    fn count(&self, rows: &ProtoRows) -> u64 {
        let count = rows.len() as u64;
        self.context.status.send_modify(|status| status.backfilled_rows += count);
        count
    }

    async fn complete(&self, snapshot: Order, rows: u64) -> Result<Object> {
        self.update(|object| {
            if hands_over(self.target.style, object) {
                object.floor = object.floor.max(snapshot);
            }
            if object.job.filter.is_none() {
                (object.filled_at, object.gap) = (Some(snapshot), None);
            }
            object.job.handle_completed(self.object.job.run, rows, now_nanos())
        })
        .await
    }

    async fn update(&self, change: impl Fn(&mut Object) -> Result<(), Refusal>) -> Result<Object> {
        let change = |object: &mut Object| change(object).map_err(StateError::from);
        Ok(self.context.state.update(&self.object.id(), change).await?)
    }
}

impl Copying {
    /// `None` only once every row has been read and encoded.
    async fn next(&mut self) -> Result<Option<Step>> {
        if let Some(step) = self.steps.recv().await {
            return Ok(Some(step));
        }
        while let Some(outcome) = self.tasks.join_next().await {
            super::session::joined(outcome)?;
        }
        Ok(None)
    }
}

fn is_alike(a: &Table, b: &Table) -> bool {
    let form = |table: &Table| Table { warnings: Vec::new(), ..table.clone() };
    form(a) == form(b)
}
