//! Queues the writes to each family of tables, so that those which wait together share a commit.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use rowonce_store::{Txn, now_micros};
use rowonce_wire::nosql::{Error, ErrorCode};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::Result;
use super::round::{Job, Outcome, Round};
use crate::Warehouse;
use crate::log::columns::weight;
use crate::records::{Read, TableRecord};

const MAX_QUEUED: usize = 10_000;
/// A round takes no further job once it has this much.
const ROUND_ROWS: usize = 2000;
const ROUND_BYTES: usize = 4 << 20;
/// After so many lost rounds, other writers are asked to wait.
const LOSSES_BEFORE_HOLD: u32 = 2;
/// A hold doubles with each further loss. It ends early with its holder's commit.
const FIRST_HOLD_MICROS: i64 = 50_000;
const MAX_HOLD_MICROS: i64 = 1_600_000;
const HOLD_POLL: Duration = Duration::from_millis(1);

/// A queue exists for as long as a task works on it.
#[derive(Default)]
pub(crate) struct Lanes(Mutex<HashMap<String, VecDeque<Waiting>>>);

struct Waiting {
    job: Job,
    deadline: Instant,
    reply: oneshot::Sender<Result<Outcome>>,
}

/// Works off one queue.
struct Worker {
    warehouse: Warehouse,
    /// None once the queue has been given up.
    family: Option<String>,
}

impl Warehouse {
    /// Applies a job whole or not at all. It is not begun after `timeout`.
    pub(super) async fn write_in_lane(&self, job: Job, timeout: Duration) -> Result<Outcome> {
        let (family, (reply, outcome)) = (job.family()?, oneshot::channel());
        let is_new = {
            let mut lanes = self.nosql_lanes.0.lock();
            let is_new = !lanes.contains_key(&family);
            let queue = lanes.entry(family.clone()).or_default();
            if queue.len() == MAX_QUEUED {
                let problem = format!("{MAX_QUEUED} writes are waiting for {family}; slow down");
                return Err(Error::new(ErrorCode::WRITE_THROTTLED, problem));
            }
            queue.push_back(Waiting { job, deadline: Instant::now() + timeout, reply });
            is_new
        };
        if is_new {
            tokio::spawn(Worker { warehouse: self.clone(), family: Some(family) }.run());
        }
        let stopped = "the server is stopping; the write may have taken effect";
        outcome.await.unwrap_or_else(|_| Err(Error::new(ErrorCode::UNKNOWN_ERROR, stopped)))
    }

    /// Reads a table's record for a write, once it has no hold but the caller's own.
    pub(crate) async fn read_past_hold(
        &self,
        key: &str,
        own_hold: Option<i64>,
    ) -> rowonce_transport::Result<Option<Read<TableRecord>>> {
        loop {
            let table = self.read::<TableRecord>(key).await?;
            if !table.as_ref().is_some_and(|it| it.is_held() && it.held_until_micros != own_hold) {
                return Ok(table);
            }
            sleep(HOLD_POLL).await;
        }
    }
}

impl TableRecord {
    /// A hold that would last too long is from before the clock was set back.
    fn is_held(&self) -> bool {
        let left = self.held_until_micros.map(|until| until - now_micros());
        left.is_some_and(|left| (1..=MAX_HOLD_MICROS).contains(&left))
    }
}

impl Worker {
    async fn run(mut self) {
        while let Some(waiting) = self.next_round() {
            self.settle(waiting).await;
        }
    }

    fn next_round(&mut self) -> Option<Vec<Waiting>> {
        let mut lanes = self.warehouse.nosql_lanes.0.lock();
        let queue = lanes.get_mut(self.family.as_ref()?)?;
        let (mut round, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < ROUND_ROWS
            && bytes < ROUND_BYTES
            && let Some(next) = queue.pop_front()
        {
            let Job { parts, steps } = &next.job;
            rows += steps.len();
            bytes += parts.iter().map(|part| weight(&part.rows)).sum::<usize>();
            bytes += steps.iter().flat_map(|step| &step.metadata).map(String::len).sum::<usize>();
            round.push(next);
        }
        if round.is_empty() {
            lanes.remove(&self.family.take()?);
            return None;
        }
        Some(round)
    }

    async fn settle(&self, mut waiting: Vec<Waiting>) {
        let mut own_hold = None;
        for losses in 0.. {
            for late in waiting.extract_if(.., |it| it.deadline <= Instant::now()) {
                let problem = "the table was too busy, and nothing was written; try again";
                late.reply.send(Err(Error::new(ErrorCode::REQUEST_TIMEOUT, problem))).ok();
            }
            let jobs: Vec<_> = waiting.iter().map(|it| &it.job).collect();
            let outcomes = match self.attempt(&jobs, losses, &mut own_hold).await {
                Ok(Some(outcomes)) => outcomes,
                Ok(None) => continue,
                Err(error) => vec![Err(error); jobs.len()],
            };
            return waiting
                .into_iter()
                .zip(outcomes)
                .for_each(|(it, outcome)| drop(it.reply.send(outcome)));
        }
    }

    async fn attempt(
        &self,
        jobs: &[&Job],
        losses: u32,
        own_hold: &mut Option<i64>,
    ) -> Result<Option<Vec<Result<Outcome>>>> {
        let keys = jobs.iter().flat_map(|job| &job.parts).map(|part| &part.found.table.key);
        let mut tables = Vec::new();
        for key in keys.collect::<BTreeSet<_>>() {
            tables.extend(self.warehouse.read_past_hold(key, *own_hold).await?);
        }
        // A round rests on the end of the log, so a steady stream of appends would always beat it.
        // Rewriting the table's record fails the appends under way, which then find the hold there.
        if let Some(doublings) = losses.checked_sub(LOSSES_BEFORE_HOLD) {
            let length = MAX_HOLD_MICROS.min(FIRST_HOLD_MICROS << doublings.min(8));
            let (until, mut txn) = (Some(now_micros() + length), Txn::new());
            for mut table in tables {
                table.held_until_micros = until;
                table.rewrite(&mut txn);
            }
            if !self.warehouse.commit(txn).await? {
                return Ok(None);
            }
            *own_hold = until;
        }
        Round::run(&self.warehouse, jobs, now_micros()).await
    }
}

impl Drop for Worker {
    /// Fails the writes that wait, if the task ends before its queue does.
    fn drop(&mut self) {
        self.family
            .iter()
            .for_each(|family| drop(self.warehouse.nosql_lanes.0.lock().remove(family)));
    }
}
