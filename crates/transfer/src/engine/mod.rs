//! Does what the configs' agendas say.
//!
//! Each duty looks at the head of one index, so an idle process reads a few keys at each tick and
//! writes nothing, however many configs there are.

mod attempt;
mod claims;
mod firing;
mod presence;
mod runner;
mod webhook;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use presence::Presence;
use rowonce_api::Result;
use runner::Runner;
use tokio::sync::watch;
pub use webhook::Webhook;

use crate::name::{self, Name};
use crate::service::Service;
use crate::store::{SavedRun, key};
use crate::time::Micros;

/// After a failure, so that a store that is down does not fill the log.
const FAILURE_PAUSE: Duration = Duration::from_secs(2);

impl Service {
    pub(crate) async fn serve(self: &Arc<Self>, stop: impl Future<Output = ()>) {
        let mut runner = Runner::new(self.clone());
        let running = async {
            let mut changes = self.store.changes();
            loop {
                let next = runner.start_any().await;
                tokio::select! {
                    () = self.rest("start runs", next, &mut changes) => {}
                    () = runner.attempt_ended() => {}
                }
            }
        };
        let sweep = || async { self.store.sweep().await.map(|()| None) };
        tokio::select! {
            () = stop => {}
            () = running => {}
            () = self.repeat("fire slots", || self.fire_due()) => {}
            () = self.repeat("report runs", || self.report_due()) => {}
            () = self.repeat("remove what was deleted", sweep) => {}
        }
        runner.close().await;
    }

    pub(crate) async fn finish(
        self: &Arc<Self>,
        runs: &[String],
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let (mut runner, mut stop) = (Runner::new(self.clone()), pin!(stop));
        let (outcome, is_stopped) = tokio::select! {
            () = &mut stop => (Ok(()), true),
            outcome = self.work_through(runs, &mut runner) => (outcome, false),
        };
        runner.close().await;
        self.store.sweep().await?;
        if self.options.webhook.is_some() && !is_stopped {
            tokio::select! {
                () = stop => {}
                reported = self.report_due() => reported.map(drop)?,
            }
        }
        outcome
    }

    async fn work_through(&self, runs: &[String], runner: &mut Runner) -> Result<()> {
        let mut changes = self.store.changes();
        for run in runs {
            let name = Name::parse("name", run, name::RUN)?;
            let (config, key) = (name.config(), key::run(&name.config(), name.ids[1]));
            while self.store.get::<SavedRun>(&key).await?.is_some_and(|run| !run.has_ended()) {
                self.show_presence().await?;
                match runner.start_for(&config).await? {
                    true => runner.attempt_ended().await,
                    false => self.rest("wait", Ok(None), &mut changes).await,
                }
            }
        }
        Ok(())
    }

    /// A duty says when it is next needed, if it knows.
    async fn repeat<F>(&self, what: &str, duty: impl Fn() -> F)
    where
        F: Future<Output = Result<Option<Micros>>>,
    {
        let mut changes = self.store.changes();
        loop {
            self.rest(what, duty().await, &mut changes).await;
        }
    }

    async fn rest(
        &self,
        what: &str,
        next: Result<Option<Micros>>,
        changes: &mut watch::Receiver<()>,
    ) {
        match next {
            Ok(next) => {
                let left = next.map(|at| Duration::from_micros((at - self.now()).max(0) as u64));
                let pause = left.map_or(self.options.tick, |left| left.min(self.options.tick));
                tokio::time::timeout(pause, changes.changed()).await.ok();
            }
            Err(status) => {
                tracing::warn!(%status, "transfers cannot {what}");
                tokio::time::sleep(FAILURE_PAUSE).await;
            }
        }
    }
}
