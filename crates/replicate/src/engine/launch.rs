//! Starts a session's backfills in their turn, and takes their outcomes.

use std::time::Duration;

use tokio::task::JoinError;
use tokio::time::Instant;

use super::backfill::Backfill;
use super::fault::{Fault, Result};
use super::session::{Session, joined};
use super::sink::{Sink, Task};
use crate::source::{ErrorKind, TableId};
use crate::state::{StateError, now_nanos};

const RETRY_BACKFILL_AFTER: Duration = Duration::from_secs(2);

impl Session {
    /// Starts the backfills whose turn it is: those that were cut off, then the oldest requests.
    pub(super) async fn launch(&mut self) -> Result<()> {
        let active = self.sinks.iter().filter(|sink| sink.task.is_some()).count();
        let now = Instant::now();
        let waits = |sink: &Sink| {
            sink.object.job.is_running() && sink.task.is_none() && sink.next_try <= now
        };
        let mut waiting: Vec<_> =
            (0..self.sinks.len()).filter(|&at| waits(&self.sinks[at])).collect();
        let job = |at: usize| &self.sinks[at].object.job;
        waiting.sort_by_key(|&at| (std::cmp::Reverse(job(at).state as u8), job(at).started_nanos));
        waiting.truncate(self.context.spec.max_backfills.max(1).saturating_sub(active));
        for at in waiting {
            let launched = self.launch_one(at).await;
            self.contain(at, launched).await?;
        }
        Ok(())
    }

    async fn launch_one(&mut self, at: usize) -> Result<()> {
        let (context, shares) = (self.context.clone(), self.shares_connections());
        let sink = &mut self.sinks[at];
        let Some(target) = sink.target.clone() else { return Ok(()) };
        // Opening completes what an earlier process left to flush, before a truncate can come.
        sink.open(&context, shares).await?;
        sink.checkpoint().await?;
        let (id, run) = (sink.object.id(), sink.object.job.run);
        sink.object = match context.state.update(&id, |it| Ok(it.job.handle_active(run)?)).await {
            // Whoever has changed it has rung the bell, or is about to.
            Err(StateError::Refused(_)) => {
                self.survey.reload();
                return Ok(());
            }
            object => object?,
        };
        let (object, keyed) = (sink.object.clone(), sink.keyed_writer());
        let (table, epoch) = (object.table.id.clone(), self.stream.value.epoch);
        let backfill = Backfill { context, object, target, epoch };
        let handle = self.backfills.spawn(async move { (table, run, backfill.run(keyed).await) });
        sink.task = Some(Task { handle, run, began_at: self.reached.clone() });
        Ok(())
    }

    pub(super) async fn conclude(
        &mut self,
        ended: Result<(TableId, u64, Result<()>), JoinError>,
    ) -> Result<()> {
        if ended.as_ref().is_err_and(JoinError::is_cancelled) {
            return Ok(());
        }
        let (table, run, outcome) = joined(ended);
        let is_current = |at: &usize| self.sinks[*at].task.as_ref().is_some_and(|it| it.run == run);
        let Some(at) = self.by_table.get(&table).copied().filter(is_current) else { return Ok(()) };
        let problem = match outcome {
            Ok(()) | Err(Fault::State(StateError::Refused(_))) => None,
            Err(Fault::Table(problem)) => Some(problem),
            // It may concern this table alone, as a lock does. If not, the log fails too.
            Err(Fault::Source(error)) if error.kind == ErrorKind::Unavailable => {
                self.sinks[at].next_try = Instant::now() + RETRY_BACKFILL_AFTER;
                let why = Fault::Source(error).problem();
                self.change(at, |_, object| object.job.handle_delayed(run, why.clone())).await?;
                self.sinks[at].task = None;
                return Ok(());
            }
            Err(Fault::Source(error)) if error.kind == ErrorKind::Refused => {
                Some(Fault::Source(error).problem())
            }
            Err(fault) => return Err(fault),
        };
        let (id, seen) = (self.sinks[at].object.id(), self.sinks[at].object.table.clone());
        // A failure that comes of DDL is none: the job starts anew, or ends with its table.
        if problem.is_some() {
            self.refresh().await?;
        }
        let fail = |object: &mut crate::state::Object| {
            if let Some(problem) = problem.clone().filter(|_| object.table == seen) {
                object.job.handle_failed(run, problem, now_nanos()).ok();
            }
        };
        let object = self.settling().update(&id, fail).await?;
        if object.job.is_running() {
            self.survey.hurry();
        }
        self.adopt(at, object).await;
        self.sinks[at].task = None;
        Ok(())
    }
}
