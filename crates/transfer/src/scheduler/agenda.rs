//! What one config has to do next.

use rowonce_api::{Result, refused};
use rowonce_wire::{Code, Status};

use super::request::SKEW;
use super::{Request, Timetable};
use crate::source::Failure;
use crate::time::{self, DAY, MINUTE, Micros, SECOND};

/// How long a run is kept after its end.
pub(crate) const RETENTION: Micros = 90 * DAY;
/// While this many scheduled runs wait, further missed slots stay slots.
pub(super) const MAX_BACKLOG: u32 = 100;
const MAX_MANUAL_RUNS: u32 = 10_000;
const BACKFILL_SPACING: Micros = 15 * SECOND;
const MAX_RETRY_DELAY: Micros = 10 * MINUTE;

/// The runs of a config go one at a time, by their schedule time and then their serial number.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Agenda {
    #[prost(int64, optional, tag = "1")]
    next_slot: Option<Micros>,
    #[prost(int64, optional, tag = "2")]
    last_slot: Option<Micros>,
    #[prost(uint64, tag = "3")]
    runs_made: u64,
    /// These three count the runs that have not ended.
    #[prost(uint32, tag = "4")]
    scheduled: u32,
    #[prost(uint32, tag = "5")]
    manual: u32,
    #[prost(uint32, tag = "6")]
    backfilled: u32,
    /// No pending run may start before this.
    #[prost(int64, optional, tag = "7")]
    queue_at: Option<Micros>,
    /// No run is to be forgotten before this.
    #[prost(int64, optional, tag = "8")]
    expire_at: Option<Micros>,
    #[prost(message, optional, tag = "9")]
    current: Option<Current>,
}

/// The run that is RUNNING.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Current {
    #[prost(string, tag = "1")]
    pub(crate) run: String,
    #[prost(int64, tag = "2")]
    since: Micros,
    /// The process that is making an attempt, if one is.
    #[prost(string, optional, tag = "3")]
    pub(crate) holder: Option<String>,
    /// When the next attempt is due, if none is.
    #[prost(int64, tag = "4")]
    resume_at: Micros,
    #[prost(uint32, tag = "5")]
    pub(crate) attempts: u32,
    #[prost(uint32, tag = "6")]
    failures: u32,
    #[prost(bool, tag = "7")]
    pub(crate) is_cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(crate) enum Origin {
    Scheduled = 0,
    Manual = 1,
    Backfill = 2,
}

/// A run to make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Planned {
    pub(crate) serial: u64,
    pub(crate) origin: Origin,
    pub(crate) run_time: Micros,
    pub(crate) schedule_time: Micros,
    /// Whether its slot came while another run was running.
    pub(crate) overlaps: bool,
}

/// How an attempt has ended.
#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Returned(std::result::Result<(), Failure>),
    /// Its process has stopped, or was killed.
    Interrupted,
}

/// What that means for its run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    Succeeded,
    Failed(Status),
    Cancelled,
    Retry { cause: Status, after: Micros },
    Resume,
}

impl Current {
    /// Whether any failure of the attempt ends the run.
    pub(crate) fn is_last_attempt(&self, most_attempts: u32) -> bool {
        self.failures + 1 >= most_attempts
    }
}

impl Agenda {
    /// A config is created or changed. It has no timetable while it is disabled or on demand.
    pub(crate) fn handle_timetable(
        &mut self,
        old: Option<&Timetable>,
        new: Option<&Timetable>,
        now: Micros,
    ) {
        self.next_slot = new.and_then(|new| {
            let now = time::floor(now, SECOND);
            let from = match self.next_slot {
                // What was missed is still made up.
                Some(slot) if old.is_some_and(|old| old.has_schedule_of(new)) => slot.min(now),
                // A start time of "now" is a little past when it arrives.
                _ if new.anchor >= now - SKEW => new.anchor,
                _ => now,
            };
            new.first_from(self.last_slot.map_or(from, |last| from.max(last + 1)))
        });
    }

    /// The runs of the slots that are due.
    pub(crate) fn poll_runs(&mut self, timetable: &Timetable, now: Micros) -> Vec<Planned> {
        let mut runs = Vec::new();
        while let Some(slot) = self.firing_at().filter(|&slot| slot <= now) {
            (self.last_slot, self.next_slot) = (Some(slot), timetable.first_from(slot + 1));
            // A slot that is made up later met no run, even if one was left unfinished.
            let overlaps =
                now - slot < MINUTE && self.current.as_ref().is_some_and(|it| it.since <= slot);
            for day in 0..timetable.days {
                let run = self.plan(Origin::Scheduled, slot - day * DAY, slot);
                runs.push(Planned { overlaps, ..run });
            }
        }
        runs
    }

    /// Lets the slots that are due pass without runs.
    pub(crate) fn handle_pause(&mut self, timetable: Option<&Timetable>, now: Micros) {
        if self.next_slot.is_some_and(|slot| slot <= now) {
            self.next_slot = timetable.and_then(|it| it.first_from(now + 1));
        }
    }

    pub(crate) fn handle_request(
        &mut self,
        request: &Request,
        timetable: Option<&Timetable>,
        now: Micros,
    ) -> Result<Vec<Planned>> {
        let (times, origin) = (request.run_times(timetable, now)?, request.origin());
        if origin == Origin::Backfill && self.backfilled > 0 {
            return Err(refused(format_args!(
                "a config has one backfill at a time, and {} runs of the last have not ended; \
                 wait for them, or cancel them",
                self.backfilled
            )));
        }
        if origin == Origin::Manual && self.manual >= MAX_MANUAL_RUNS {
            let full = format!("{MAX_MANUAL_RUNS} manual runs are waiting; wait for them");
            return Err(Status::new(Code::ResourceExhausted, full));
        }
        let plan =
            |(time, place): (_, i64)| self.plan(origin, time, now + place * BACKFILL_SPACING);
        Ok(times.into_iter().zip(0..).map(plan).collect())
    }

    /// The first pending run turns out to have this schedule time.
    pub(crate) fn handle_queue(&mut self, first: Option<Micros>) {
        self.queue_at = first;
    }

    /// A process begins an attempt at the current run, or else at the first pending one.
    pub(crate) fn handle_start(&mut self, run: &str, process: &str, now: Micros) {
        let fresh = || Current { run: run.into(), since: now, ..Current::default() };
        let current = self.current.get_or_insert_with(fresh);
        current.holder = Some(process.into());
        current.attempts += 1;
    }

    /// The current run is to stop. Only an attempt can tell whether it has begun to commit.
    pub(crate) fn handle_cancel(&mut self, now: Micros) {
        if let Some(current) = self.current.as_mut().filter(|it| !it.is_cancelled) {
            (current.is_cancelled, current.resume_at) = (true, now);
        }
    }

    pub(crate) fn handle_outcome(
        &mut self,
        outcome: Outcome,
        most_attempts: u32,
        now: Micros,
    ) -> Verdict {
        let current = self.current.as_mut().expect("an attempt is at the current run");
        current.holder = None;
        let verdict = match outcome {
            Outcome::Interrupted => {
                current.resume_at = now;
                return Verdict::Resume;
            }
            Outcome::Returned(Err(Failure { status, is_transient: true }))
                if !current.is_last_attempt(most_attempts) =>
            {
                let after = (SECOND << (2 * current.failures.min(10))).min(MAX_RETRY_DELAY);
                (current.failures, current.resume_at) = (current.failures + 1, now + after);
                return Verdict::Retry { cause: status, after };
            }
            Outcome::Returned(Ok(())) => Verdict::Succeeded,
            Outcome::Returned(Err(_)) if current.is_cancelled => Verdict::Cancelled,
            Outcome::Returned(Err(failure)) => Verdict::Failed(failure.status),
        };
        self.current = None;
        // Behind the configs that have waited meanwhile.
        self.queue_at = self.queue_at.map(|at| at.max(now));
        verdict
    }

    /// A run has ended, or is deleted before its start.
    pub(crate) fn handle_end(&mut self, origin: Origin, now: Micros) {
        *self.count(origin) -= 1;
        if self.scheduled + self.manual + self.backfilled == 0 {
            self.queue_at = None;
        }
        self.expire_at.get_or_insert(now + RETENTION);
    }

    /// The runs that were too old are gone, and the oldest that is left ended at this time.
    pub(crate) fn handle_expired(&mut self, oldest_end: Option<Micros>) {
        self.expire_at = oldest_end.map(|end| end + RETENTION);
    }

    /// When slots are to be fired, or runs to be forgotten.
    pub(crate) fn poll_timeout(&self) -> Option<Micros> {
        self.firing_at().into_iter().chain(self.expire_at).min()
    }

    /// When an attempt may start.
    pub(crate) fn poll_start(&self) -> Option<Micros> {
        match &self.current {
            Some(current) => current.holder.is_none().then_some(current.resume_at),
            None => self.queue_at,
        }
    }

    pub(crate) fn has_expired_runs(&self, now: Micros) -> bool {
        self.expire_at.is_some_and(|at| at <= now)
    }

    pub(crate) fn next_run_time(&self) -> Option<Micros> {
        self.next_slot
    }

    pub(crate) fn current(&self) -> Option<&Current> {
        self.current.as_ref()
    }

    fn firing_at(&self) -> Option<Micros> {
        self.next_slot.filter(|_| self.scheduled < MAX_BACKLOG)
    }

    fn plan(&mut self, origin: Origin, run_time: Micros, schedule_time: Micros) -> Planned {
        *self.count(origin) += 1;
        self.runs_made += 1;
        self.queue_at = Some(self.queue_at.map_or(schedule_time, |at| at.min(schedule_time)));
        Planned { serial: self.runs_made, origin, run_time, schedule_time, overlaps: false }
    }

    fn count(&mut self, origin: Origin) -> &mut u32 {
        match origin {
            Origin::Scheduled => &mut self.scheduled,
            Origin::Manual => &mut self.manual,
            Origin::Backfill => &mut self.backfilled,
        }
    }
}
