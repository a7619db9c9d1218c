//! The life cycle of a backfill job. It does no I/O and reads no clock.

use serde::{Deserialize, Serialize};

use super::{Problem, Progress};
use crate::filter::Filter;

/// An object's backfill. Times are nanoseconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Where it stands.
    pub state: JobState,
    /// Who started it last.
    pub trigger: Option<Trigger>,
    /// When it was last started.
    pub started_nanos: Option<i64>,
    /// When that run ended.
    pub ended_nanos: Option<i64>,
    /// Why it failed, is unsupported, or had to be tried again.
    pub errors: Vec<Problem>,
    /// The rows of a partial backfill.
    pub filter: Option<Filter>,
    /// How many rows this run has saved.
    pub rows: u64,
    /// Counts its starts, so that news of an earlier run changes nothing.
    pub(crate) run: u64,
    /// What a run that is cut off resumes from.
    pub(crate) progress: Option<Progress>,
    /// Set once its rows may be becoming visible all at once, when it is too late to stop.
    pub(crate) is_committing: bool,
}

/// As Datastream names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum JobState {
    /// It was never asked for.
    #[default]
    NotStarted,
    /// It waits for its turn, or for the stream to run.
    Pending,
    /// Rows are being copied.
    Active,
    /// A user stopped it.
    Stopped,
    /// It cannot go on.
    Failed,
    /// Its rows are durable in the destination.
    Completed,
    /// The table cannot be replicated as it is.
    Unsupported,
}

/// Who started a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Trigger {
    /// The stream.
    Automatic,
    /// A user.
    Manual,
}

/// A step that the job's state does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum Refusal {
    #[error("the backfill is {} already; stop it first to start it anew", .0.name())]
    Running(JobState),
    #[error("the backfill is {}; only one that is PENDING or ACTIVE can be stopped", .0.name())]
    NotRunning(JobState),
    #[error("the backfill is committing its rows and will be COMPLETED in a moment")]
    Committing,
    #[error("the backfill has been stopped or started anew since")]
    Overtaken,
}

impl Job {
    /// Whether it is pending or active.
    pub fn is_running(&self) -> bool {
        matches!(self.state, JobState::Pending | JobState::Active)
    }

    pub(crate) fn handle_start(
        &mut self,
        trigger: Trigger,
        filter: Option<Filter>,
        now: i64,
    ) -> Result<(), Refusal> {
        if self.is_running() {
            return Err(Refusal::Running(self.state));
        }
        self.begin(trigger, filter, now);
        Ok(())
    }

    /// The table has changed so that all of it must be copied, whatever is being copied now.
    pub(crate) fn handle_outdated(&mut self, now: i64) {
        let trigger = self.trigger.filter(|_| self.is_running());
        self.begin(trigger.unwrap_or(Trigger::Automatic), None, now);
    }

    /// A run must not go on from its snapshot. It keeps its filter.
    pub(crate) fn handle_restart(&mut self) {
        if self.is_running() {
            (self.state, self.run, self.rows) = (JobState::Pending, self.run + 1, 0);
            (self.progress, self.is_committing) = (None, false);
        }
    }

    pub(crate) fn handle_stop(&mut self, now: i64) -> Result<(), Refusal> {
        match self.state {
            JobState::Active if self.is_committing => return Err(Refusal::Committing),
            JobState::Pending | JobState::Active => self.end(JobState::Stopped, None, now),
            other => return Err(Refusal::NotRunning(other)),
        }
        Ok(())
    }

    pub(crate) fn handle_active(&mut self, run: u64) -> Result<(), Refusal> {
        self.check(run).map(|()| self.state = JobState::Active)
    }

    pub(crate) fn handle_progress(
        &mut self,
        run: u64,
        progress: Option<Progress>,
        rows: u64,
    ) -> Result<(), Refusal> {
        self.check(run).map(|()| (self.progress, self.rows) = (progress, rows))
    }

    /// The run will be tried again. A problem that lasts keeps the time at which it arose.
    pub(crate) fn handle_delayed(&mut self, run: u64, why: Problem) {
        if self.check(run).is_ok() && self.errors.iter().all(|it| it.message != why.message) {
            self.errors = vec![why];
        }
    }

    pub(crate) fn handle_committing(&mut self, run: u64, rows: u64) -> Result<(), Refusal> {
        self.check(run).map(|()| (self.is_committing, self.rows) = (true, rows))
    }

    pub(crate) fn handle_completed(
        &mut self,
        run: u64,
        rows: u64,
        now: i64,
    ) -> Result<(), Refusal> {
        self.check(run)?;
        self.rows = rows;
        self.end(JobState::Completed, None, now);
        Ok(())
    }

    pub(crate) fn handle_failed(
        &mut self,
        run: u64,
        why: Problem,
        now: i64,
    ) -> Result<(), Refusal> {
        self.check(run).map(|()| self.end(JobState::Failed, Some(why), now))
    }

    pub(crate) fn handle_unsupported(&mut self, why: Problem, now: i64) {
        self.end(JobState::Unsupported, Some(why), now);
    }

    /// What made it unsupported is gone, and no backfill is asked for.
    pub(crate) fn handle_supported(&mut self) {
        if self.state == JobState::Unsupported {
            (self.state, self.errors) = (JobState::NotStarted, Vec::new());
        }
    }

    fn check(&self, run: u64) -> Result<(), Refusal> {
        if self.is_running() && self.run == run { Ok(()) } else { Err(Refusal::Overtaken) }
    }

    fn begin(&mut self, trigger: Trigger, filter: Option<Filter>, now: i64) {
        let (state, trigger, run) = (JobState::Pending, Some(trigger), self.run + 1);
        *self = Self { state, trigger, filter, run, started_nanos: Some(now), ..Self::default() };
    }

    fn end(&mut self, state: JobState, why: Option<Problem>, now: i64) {
        if self.is_running() {
            self.ended_nanos = Some(now);
        }
        (self.state, self.errors) = (state, why.into_iter().collect());
        (self.progress, self.is_committing) = (None, false);
    }
}

impl JobState {
    /// Such as `NOT_STARTED`.
    pub fn name(self) -> &'static str {
        ["NOT_STARTED", "PENDING", "ACTIVE", "STOPPED", "FAILED", "COMPLETED", "UNSUPPORTED"]
            [self as usize]
    }
}

#[cfg(test)]
mod tests {
    use JobState::*;

    use super::*;

    #[test]
    fn start_and_stop_follow_datastreams_table() {
        for state in [NotStarted, Pending, Active, Stopped, Failed, Completed, Unsupported] {
            let job = Job { state, rows: 9, ..Job::default() };
            let (mut started, mut stopped) = (job.clone(), job.clone());
            let start = started.handle_start(Trigger::Manual, None, 1);
            let stop = stopped.handle_stop(2);
            if matches!(state, Pending | Active) {
                assert_eq!((start, started), (Err(Refusal::Running(state)), job));
                assert_eq!((stop, stopped.state, stopped.ended_nanos), (Ok(()), Stopped, Some(2)));
            } else {
                assert_eq!((start, started.state, started.rows), (Ok(()), Pending, 0));
                assert_eq!((stop, stopped), (Err(Refusal::NotRunning(state)), job));
            }
        }
    }

    #[test]
    fn news_of_a_stopped_run_changes_nothing() {
        let mut job = Job::default();
        job.handle_start(Trigger::Automatic, None, 1).unwrap();
        let first = job.run;
        job.handle_active(first).unwrap();
        job.handle_stop(2).unwrap();
        assert_eq!(job.handle_completed(first, 5, 3), Err(Refusal::Overtaken));
        job.handle_start(Trigger::Manual, None, 4).unwrap();
        assert_eq!(job.handle_committing(first, 5), Err(Refusal::Overtaken));
        assert_eq!((job.state, job.started_nanos, job.ended_nanos), (Pending, Some(4), None));
    }

    #[test]
    fn a_commit_cannot_be_stopped() {
        let mut job = Job::default();
        job.handle_outdated(1);
        job.handle_active(job.run).unwrap();
        job.handle_committing(job.run, 5).unwrap();
        assert_eq!(job.handle_stop(2), Err(Refusal::Committing));
        job.handle_completed(job.run, 5, 3).unwrap();
        assert_eq!((job.state, job.trigger), (Completed, Some(Trigger::Automatic)));
    }
}
