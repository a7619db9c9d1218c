//! Calls a source, and watches over it: its log, its deadline, and reasons to stop it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use rowonce_api::{Result, invalid};
use rowonce_wire::transfer::TransferMessage;
use rowonce_wire::{Code, DatasetName};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::claims::Claimed;
use crate::scheduler::Outcome;
use crate::service::Service;
use crate::source::{Attempt, Failure, Run};
use crate::store::{SavedConfig, Scope, key, log_entry};
use crate::time::{self, SECOND};

/// How long a source that is overdue, or has lost its claim, gets to return.
const GRACE: Duration = Duration::from_secs(5);

/// The messages of an attempt, numbered as they are taken from its source.
struct Log {
    run: Run,
    taken: u32,
}

impl Service {
    pub(super) async fn attempt(self: Arc<Self>, claimed: Claimed, closing: watch::Receiver<bool>) {
        let is_cancelled = claimed.config.agenda.current().is_some_and(|it| it.is_cancelled);
        let stop = watch::Sender::new(is_cancelled);
        let (outcome, messages) = match self.prepare(&claimed, stop.subscribe()).await {
            Ok(run) => {
                let mut log = Log { run, taken: 0 };
                let lost = claimed.lease.as_ref().map(|lease| lease.lost());
                let outcome = tokio::select! {
                    Some(()) = OptionFuture::from(lost) => Outcome::Interrupted,
                    outcome = self.supervise(&claimed, &mut log, &stop, closing) => outcome,
                };
                (outcome, log.take())
            }
            Err(status) => (Outcome::Returned(Err(status.into())), Vec::new()),
        };
        let lease = claimed.lease.as_deref();
        if let Err(status) = self.settle(&claimed.claim, lease, outcome, &messages).await {
            tracing::warn!(run = claimed.run.run.name, %status, "the end of an attempt is not saved");
        }
    }

    async fn prepare(&self, claimed: &Claimed, stop: watch::Receiver<bool>) -> Result<Run> {
        let Claimed { claim, config, run, lease } = claimed;
        let store = self.store.under(lease.as_deref());
        let scope = |prefix: String| Arc::new(Scope::new(&store, &prefix, claim));
        Ok(Run(Arc::new(Attempt {
            name: run.run.name.clone(),
            run_time: time::instant(time::from_proto(run.run.run_time)),
            client: lease.as_ref().map_or_else(|| self.client.clone(), |lease| lease.client()),
            dataset: DatasetName::new(config.project(), run.dataset()).map_err(invalid)?,
            params: self.unseal(&config.config.name, run.run.params.as_ref(), &run.sealed).await?,
            // Under no lease: a secret that its issuer has rotated must be saved by whoever got it.
            credentials: config.grant.as_ref().map(|key| self.credentials(key)),
            state: scope(key::run_state(&claim.config, &claim.run)),
            config_state: scope(key::config_state(&claim.config)),
            is_last: (config.agenda.current())
                .is_some_and(|it| it.is_last_attempt(self.options.attempts)),
            stop,
            news: <_>::default(),
        })))
    }

    async fn supervise(
        self: &Arc<Self>,
        claimed @ Claimed { claim, config, .. }: &Claimed,
        log: &mut Log,
        stop: &watch::Sender<bool>,
        mut closing: watch::Receiver<bool>,
    ) -> Outcome {
        // A task of its own, so that a panic fails only the run. It ends with this set.
        let mut work = JoinSet::new();
        work.spawn(self.clone().call_source(config.clone(), log.run.clone()));
        let patience = self.catalog.metadata(&config.config.data_source_id).update_deadline_seconds;
        let (mut heard_at, mut changes) = (self.now(), self.store.changes());
        let (mut tick, mut is_closing) = (Instant::now() + self.options.tick, false);
        let given_up = loop {
            tokio::select! {
                Some(ended) = work.join_next() => {
                    let panicked = |panic| Err(Failure::permanent(Code::Internal, panic));
                    return match ended.unwrap_or_else(panicked) {
                        Err(_) if is_closing => Outcome::Interrupted,
                        returned => Outcome::Returned(returned),
                    };
                }
                _ = closing.changed(), if !is_closing => is_closing = true,
                _ = changes.changed() => {}
                () = sleep_until(tick) => {
                    if std::mem::take(&mut log.run.0.news.lock().is_alive) {
                        heard_at = self.now();
                    }
                    if patience > 0 && self.now() - heard_at > i64::from(patience) * SECOND {
                        break Outcome::Returned(Err(overdue(patience)));
                    }
                    if let Err(status) = self.keep_up(claimed, &log.take()).await {
                        tracing::warn!(run = log.run.name(), %status, "its log is not saved");
                    }
                    tick = Instant::now() + self.options.tick;
                }
            }
            let is_cancelled =
                match self.store.get::<SavedConfig>(&key::config(&claim.config)).await {
                    Ok(Some(config)) if config.claim().as_ref() == Some(claim) => {
                        config.agenda.current().is_some_and(|it| it.is_cancelled)
                    }
                    Ok(_) => break Outcome::Interrupted,
                    Err(_) => false,
                };
            if is_cancelled || is_closing {
                stop.send_replace(true);
            }
        };
        stop.send_replace(true);
        match tokio::time::timeout(GRACE, work.join_next()).await {
            Ok(Some(Ok(Ok(())))) => Outcome::Returned(Ok(())),
            _ => given_up,
        }
    }

    async fn call_source(
        self: Arc<Self>,
        config: SavedConfig,
        run: Run,
    ) -> std::result::Result<(), Failure> {
        let source = &self.catalog.get(&config.config.data_source_id)?.source;
        self.ensure_dataset(&run.0.client, run.dataset(), &config.config.dataset_region).await?;
        source.run(&run).await
    }

    /// Shows that the process lives, and saves messages.
    async fn keep_up(
        &self,
        Claimed { claim, lease, .. }: &Claimed,
        messages: &[(u32, TransferMessage)],
    ) -> Result<()> {
        self.show_presence().await?;
        let (key, mut txn) = (key::claim(&claim.config), self.store.begin());
        if !messages.is_empty() && txn.get::<String>(&key).await? == Some(claim.token()) {
            txn.log_attempt(claim, messages);
            txn.commit_under(lease.as_deref()).await?;
        }
        Ok(())
    }
}

impl Log {
    fn take(&mut self) -> Vec<(u32, TransferMessage)> {
        let messages = std::mem::take(&mut self.run.0.news.lock().messages);
        let numbered = messages.into_iter().map(|(at, severity, text)| {
            self.taken += 1;
            (self.taken, log_entry(at.as_microsecond(), severity, &text))
        });
        numbered.collect()
    }
}

fn overdue(seconds: i32) -> Failure {
    let problem = format!(
        "the data source made no progress for {seconds} s, its update_deadline_seconds; \
         check that it answers, and start the run again"
    );
    Failure::permanent(Code::DeadlineExceeded, problem)
}
