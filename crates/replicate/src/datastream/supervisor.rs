//! Runs an engine for each stream that is RUNNING or FAILED, and notes on the stream how it fares.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use rowonce_api::lease::{ASK_EVERY, Lease};
use rowonce_wire::datastream::Stream;
use rowonce_wire::datastream::stream::State;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use xxhash_rust::xxh3::xxh3_64;

use super::cluster::Held;
use super::locks::Locks;
use super::plan::{self, Plan};
use super::records::Records;
use super::{Api, Result, connection, life, objects, refused};
use crate::source::{Connection, Scope, Source};
use crate::state::Problem;
use crate::{Failure, Phase, Replicator, Until};

/// Between two attempts at a stream whose engine cannot even start.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// How soon a change that another server made in the same store is noticed.
const LOOK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Supervisor {
    /// Held while a stream's task is replaced, so that it never has two.
    replacing: Locks,
    tasks: Mutex<Tasks>,
}

#[derive(Default)]
struct Tasks {
    by_stream: HashMap<String, Task>,
    is_closed: bool,
}

struct Task {
    stop: watch::Sender<bool>,
    handle: JoinHandle<()>,
}

/// All that an engine is made from.
type Inputs = (Stream, Connection);

/// What an engine saves its state by. Under a lease, nothing is saved once that has gone.
struct Post {
    records: Records,
    lease: Held,
}

impl Supervisor {
    pub(super) fn is_closed(&self) -> bool {
        self.tasks.lock().is_closed
    }

    pub(super) fn has_task(&self, name: &str) -> bool {
        self.tasks.lock().by_stream.get(name).is_some_and(|task| !task.handle.is_finished())
    }

    pub(super) async fn shutdown(&self) {
        let tasks = {
            let mut tasks = self.tasks.lock();
            tasks.is_closed = true;
            std::mem::take(&mut tasks.by_stream)
        };
        futures_util::future::join_all(tasks.into_values().map(Task::drain)).await;
    }
}

impl Task {
    /// The engine limits how long this takes.
    async fn drain(self) {
        self.stop.send_replace(true);
        self.handle.await.ok();
    }
}

impl Api {
    pub(super) async fn resume_streams(self: &Arc<Self>) -> Result<()> {
        for name in self.records.names::<Stream>("").await? {
            match self.records.settle(&name).await {
                Ok(_) => self.restart(&name).await,
                Err(status) => tracing::error!(stream = name, %status, "it cannot be resumed"),
            }
        }
        Ok(())
    }

    /// Drains the stream's engine if it has one, and starts another if its state asks for that.
    pub(super) async fn restart(self: &Arc<Self>, name: &str) {
        let _replacing = self.supervisor.replacing.lock(name).await;
        let old = self.supervisor.tasks.lock().by_stream.remove(name);
        if let Some(old) = old {
            old.drain().await;
        }
        self.await_drain(name).await;
        let mut tasks = self.supervisor.tasks.lock();
        tasks.by_stream.retain(|_, task| !task.handle.is_finished());
        if !tasks.is_closed {
            let (stop, stopping) = watch::channel(false);
            let handle = tokio::spawn(self.clone().supervise(name.into(), stopping));
            tasks.by_stream.insert(name.into(), Task { stop, handle });
        }
    }

    pub(super) async fn source(&self, plan: &Plan) -> Result<Arc<dyn Source>> {
        let mut scope = Scope::new(plan.spec.selection.clone(), plan.spec.mode);
        scope.successor_of = self.leases.is_some().then(|| xxh3_64(plan.spec.name.as_bytes()));
        connection::source(&plan.config, self.connection(&plan.source_profile).await?, scope)
    }

    pub(super) async fn replicator(&self, plan: &Plan, records: &Records) -> Result<Replicator> {
        let (checkpoints, source) = (records.0.clone(), self.source(plan).await?);
        Ok(Replicator::new(self.client.clone(), checkpoints, source, plan.spec.clone()))
    }

    async fn connection(&self, profile: &str) -> Result<Connection> {
        let whole = self.unseal(&self.saved_profile(profile).await?).await?;
        let read = connection::read(&whole)?;
        read.map(|it| it.1).ok_or_else(|| refused(format_args!("{profile} is no source")))
    }

    async fn supervise(self: Arc<Self>, name: String, mut stop: watch::Receiver<bool>) {
        while !*stop.borrow() {
            let Some(lease) = self.lease(&name, &mut stop).await else { return };
            let post = Arc::new(Post { records: self.records_under(&lease), lease });
            // In a task of its own, so that a panic shows on the stream and is retried.
            let attempt = self.clone().attempt(name.clone(), post.clone(), stop.clone());
            let (state, problem) = match tokio::spawn(attempt).await {
                Ok(Ok(None)) => return,
                Ok(Ok(Some(Ok(())))) => continue,
                Ok(Ok(Some(Err(Failure::Superseded(problem))))) => {
                    return tracing::warn!(stream = name, %problem, "another process runs it now");
                }
                Ok(Ok(Some(Err(Failure::PositionLost(problem))))) => {
                    (State::FailedPermanently, problem)
                }
                Ok(Ok(Some(Err(Failure::Failed(problem))))) => (State::Failed, problem),
                Ok(Err(status)) => (State::Failed, Problem::new("CANNOT_START", status)),
                Err(panic) => (State::Failed, Problem::new("INTERNAL_ERROR", panic)),
            };
            tracing::error!(stream = name, state = state.as_str_name(), %problem, "it has failed");
            if post.report(&name, state, Some(&problem)).await && !life::is_active(state) {
                return;
            }
            drop(post);
            tokio::select! {
                () = sleep(RETRY_AFTER) => {}
                _ = stop.wait_for(|&it| it) => return,
            }
        }
    }

    /// Runs one engine, until it fails, is stopped or is out of date. `None` if none is wanted.
    async fn attempt(
        self: Arc<Self>,
        name: String,
        post: Arc<Post>,
        mut stop: watch::Receiver<bool>,
    ) -> Result<Option<std::result::Result<(), Failure>>> {
        let Some(inputs) = self.inputs(&name).await? else { return Ok(None) };
        let (plan, lease) = (Plan::new(&inputs.0)?, post.lease.as_deref());
        let client = lease.map_or_else(|| self.client.clone(), Lease::client);
        let (checkpoints, source) = (post.records.0.clone(), self.source(&plan).await?);
        let replicator = Replicator::new(client, checkpoints, source, plan.spec);
        let is_outdated = |now: Option<Inputs>| {
            now.is_none_or(|now| {
                plan::settings(&now.0) != plan::settings(&inputs.0) || now.1 != inputs.1
            })
        };
        let outdated = async {
            while !self.inputs(&name).await.is_ok_and(is_outdated) {
                sleep(if lease.is_some() { ASK_EVERY } else { LOOK_EVERY }).await;
            }
        };
        let end = async {
            tokio::select! {
                _ = stop.wait_for(|&it| it) => {}
                () = outdated => {}
                Some(()) = OptionFuture::from(lease.map(Lease::unwanted)) => {}
            }
        };
        tracing::info!(stream = name, "replicating");
        tokio::select! {
            biased;
            Some(()) = OptionFuture::from(lease.map(Lease::lost)) => Ok(Some(Ok(()))),
            outcome = replicator.run_in_view(Until::Stopped, end) => Ok(Some(outcome)),
            never = post.mirror(&name, &replicator) => match never {},
        }
    }

    async fn inputs(&self, name: &str) -> Result<Option<Inputs>> {
        let stream = self.records.find::<Stream>(name).await?;
        let Some(stream) = stream.filter(|it| life::is_active(it.state())) else { return Ok(None) };
        let connection = self.connection(plan::profile_names(&stream)[0]).await?;
        Ok(Some((stream, connection)))
    }
}

impl Post {
    /// Keeps the stream's state and errors as the engine's phase says.
    async fn mirror(&self, name: &str, replicator: &Replicator) -> Infallible {
        let (mut status, mut saved) = (replicator.status(), Phase::Starting);
        loop {
            let phase = status.borrow_and_update().phase.clone();
            let is_saved = match &phase {
                _ if phase == saved => true,
                Phase::Starting => true,
                Phase::Running => self.report(name, State::Running, None).await,
                Phase::Retrying(problem) => self.report(name, State::Failed, Some(problem)).await,
            };
            if is_saved {
                saved = phase;
                status.changed().await.expect("the replicator holds the sender");
            } else {
                sleep(LOOK_EVERY).await;
            }
        }
    }

    /// Says whether it was saved. A stream that has been paused meanwhile stays as it is.
    async fn report(&self, name: &str, state: State, problem: Option<&Problem>) -> bool {
        let report = |stream: &mut Stream| {
            if life::is_active(stream.state()) {
                stream.set_state(state);
                // An error that lasts keeps its time and its id.
                if stream.errors.first().map(|it| &it.message) != problem.map(|it| &it.message) {
                    stream.errors = problem.into_iter().map(objects::error).collect();
                }
            }
            Ok(())
        };
        let saved = self.records.update(name, report).await;
        saved
            .inspect_err(|status| tracing::warn!(stream = name, %status, "its state is not saved"))
            .is_ok()
    }
}
