//! Runs a stream: backfills beside the log, into any destination.
//!
//! A keyed table gets upserts and deletes, numbered by the source's order, so neither a replay nor
//! a race with a backfill can change its outcome. Other tables get appends through an exactly-once
//! writer, whose position says which changes they have.

mod apply;
mod backfill;
pub(crate) mod catalog;
pub(crate) mod fault;
mod launch;
pub(crate) mod layout;
mod pulse;
mod session;
mod settle;
mod sink;
mod status;
mod survey;
mod sweep;
pub(crate) mod target;

use std::sync::Arc;
use std::time::Duration;

use rowonce_client::{Checkpoints, Client};
pub use status::{Failure, Phase, Status, Until};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use self::fault::{Fault, Result};
use self::session::Session;
use crate::Spec;
use crate::source::{ErrorKind, Source, Start};
use crate::state::{Problem, State, Stored, Stream, now_nanos};

const STREAM: &str = "stream";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a run that is to catch up bears with failures that may pass.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a run may take to drain. What it has not saved by then is read again next time.
const DRAIN: Duration = Duration::from_secs(15);

/// One stream. Cheap to clone.
#[derive(Clone)]
pub struct Replicator(Arc<Context>);

struct Context {
    client: Client,
    state: State,
    source: Arc<dyn Source>,
    spec: Spec,
    status: watch::Sender<Status>,
}

impl Replicator {
    /// The source must have been given the spec's selection and mode.
    pub fn new(
        client: Client,
        checkpoints: Arc<dyn Checkpoints>,
        source: Arc<dyn Source>,
        spec: Spec,
    ) -> Self {
        let state = State::new(checkpoints, &spec.name);
        Self(Arc::new(Context { client, state, source, spec, status: Default::default() }))
    }

    /// Its position and its objects.
    pub fn state(&self) -> &State {
        &self.0.state
    }

    /// How it is doing.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.status.subscribe()
    }

    /// Sets where the next run begins. If that is not where the last one ended, every object notes
    /// the gap until it is backfilled.
    pub async fn position(&self, start: &Start) -> Result<(), Problem> {
        self.0.take_over(Some(start), fastrand::u64(..)).await.map(drop).map_err(|it| it.problem())
    }

    /// Replicates until `until` says so or `stop` completes, and retries what may pass. It takes
    /// over from any other process, and may itself be killed at any moment.
    pub async fn run(&self, until: Until, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        let stopping = watch::Sender::new(false);
        let drain = async {
            stop.await;
            stopping.send_replace(true);
            sleep(DRAIN).await;
        };
        tokio::select! {
            outcome = self.keep_running(until, stopping.subscribe()) => outcome,
            () = drain => Ok(()),
        }
    }

    async fn keep_running(
        &self,
        until: Until,
        mut stop: watch::Receiver<bool>,
    ) -> Result<(), Failure> {
        let (context, owner) = (&self.0, fastrand::u64(..));
        let (mut pause, mut failing_since, mut has_owned) = (FIRST_PAUSE, None, false);
        context.status.send_replace(Status::default());
        loop {
            let began = Instant::now();
            let attempt = async {
                let stream = context.state.get::<Stream>(STREAM).await?;
                if has_owned && stream.is_none_or(|stream| stream.value.owner != owner) {
                    return Err(Failure::superseded().into());
                }
                let stream = context.take_over(None, owner).await?;
                has_owned = true;
                Session::open(context.clone(), stream).await
            };
            let outcome = tokio::select! {
                session = attempt => session,
                () = stopped(&mut stop) => return Ok(()),
            };
            let fault = match async { outcome?.run(until, &mut stop).await }.await {
                Ok(()) => return Ok(()),
                Err(Fault::End(failure)) => return Err(failure),
                Err(Fault::Source(error)) if error.kind == ErrorKind::PositionLost => {
                    let way_out = "recover the stream at a new position, then backfill its tables";
                    let problem = Problem::new(error.reason, format!("{error}; {way_out}"));
                    return Err(Failure::PositionLost(problem));
                }
                Err(fault) => fault,
            };
            if began.elapsed() > PATIENCE {
                (pause, failing_since) = (FIRST_PAUSE, None);
            }
            let failing_for = failing_since.get_or_insert_with(Instant::now).elapsed();
            if until == Until::CaughtUp && (fault.needs_help() || failing_for > PATIENCE) {
                return Err(Failure::Failed(fault.problem()));
            }
            tracing::warn!(stream = context.spec.name, %fault, ?pause, "retrying");
            context.report_retry(fault.problem());
            tokio::select! {
                () = sleep(pause) => pause = LONGEST_PAUSE.min(2 * pause),
                () = stopped(&mut stop) => return Ok(()),
            }
        }
    }
}

impl Context {
    /// Saves the stream's record as `owner`'s, which stops whoever had it.
    async fn take_over(&self, start: Option<&Start>, owner: u64) -> Result<Stored<Stream>> {
        loop {
            let old = self.state.get::<Stream>(STREAM).await?;
            // With the time in it, an epoch outranks even those of state that was lost.
            let epoch = now_nanos().cast_unsigned() / 1_000_000;
            let mut stream = match &old {
                Some(old) => Stream { owner, ..old.value.clone() },
                None => Stream {
                    uid: fastrand::u64(..),
                    owner,
                    epoch,
                    settled_epoch: epoch,
                    selection: None,
                    mode: self.spec.mode,
                    position: self.source.start(start.unwrap_or(&Start::First), None).await?,
                },
            };
            if stream.mode != self.spec.mode {
                let message = "a stream cannot change between merging and append-only; run it as \
                               before, or make another into another dataset";
                return Err(Failure::Failed(Problem::new("MODE_CHANGED", message)).into());
            }
            if let Some(start) = start.filter(|start| old.is_some() && **start != Start::First) {
                let position = self.source.start(start, Some(&stream.position)).await?;
                if position != stream.position {
                    (stream.position, stream.epoch) = (position, epoch.max(stream.epoch + 1));
                }
            }
            if let Some(Some(stored)) = self.state.swap(STREAM, old.as_ref(), Some(&stream)).await?
            {
                return Ok(stored);
            }
        }
    }

    /// A problem that lasts keeps the time at which it arose.
    fn report_retry(&self, problem: Problem) {
        self.status.send_if_modified(|status| {
            let is_known =
                matches!(&status.phase, Phase::Retrying(it) if it.message == problem.message);
            if !is_known {
                status.phase = Phase::Retrying(problem);
            }
            !is_known
        });
    }
}

async fn stopped(stop: &mut watch::Receiver<bool>) {
    stop.wait_for(|&is_stopping| is_stopping).await.ok();
}
