//! The guarded steps that begin and end an attempt.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rowonce_api::Result;
use rowonce_api::lease::Lease;
use rowonce_wire::transfer::transfer_message::MessageSeverity as Severity;
use rowonce_wire::transfer::{TransferMessage, TransferState};
use rowonce_wire::{Code, Status};

use crate::catalog::params_of;
use crate::scheduler::{Outcome, Verdict};
use crate::service::Service;
use crate::store::{Claim, Hold, Holds, SavedConfig, SavedRun, Txn, key, log_entry};
use crate::time::{self, Micros, SECOND};

/// The kind of lease that an attempt has in a cluster.
const ATTEMPTS: &str = "transfers";

/// What came of trying to start a config's next attempt.
pub(super) enum Start {
    Claimed(Box<Claimed>),
    /// This config's run has a table that is needed.
    BlockedBy(String),
    NotNow,
}

pub(super) struct Claimed {
    pub(super) claim: Claim,
    pub(super) config: SavedConfig,
    pub(super) run: SavedRun,
    pub(super) lease: Option<Box<dyn Lease>>,
}

impl Service {
    pub(super) async fn claim(&self, id: &str) -> Result<Start> {
        let (mut txn, mut lease) = (self.store.begin(), None);
        loop {
            let now = self.now();
            let is_ready = |it: &SavedConfig| it.agenda.poll_start().is_some_and(|at| at <= now);
            let Some(mut config) = txn.config(id).await?.filter(is_ready) else {
                return Ok(Start::NotNow);
            };
            let Some(mut run) = self.next_run(&mut txn, &mut config, now).await? else {
                txn.save_config(&config);
                return txn.commit().await.map(|_| Start::NotNow);
            };
            if let Some(process) =
                run.reserved_for.as_deref().filter(|it| *it != self.presence.id())
                && self.presence.is_alive(process, now).await?
            {
                return Ok(Start::NotNow);
            }
            if run.run.state() == TransferState::Pending {
                run.follow(&config);
                let key = key::holds(config.project(), run.dataset());
                let Holds { mut holds } = txn.get(&key).await?.unwrap_or_default();
                let wanted = Hold { config: id.into(), tables: self.tables(&run) };
                if let Some(other) = holds.iter().find(|other| other.excludes(&wanted)) {
                    return Ok(Start::BlockedBy(other.config.clone()));
                }
                holds.push(wanted);
                txn.put(&key, &Holds { holds });
                (run.run.start_time, run.sealed) = (time::to_proto(now), config.sealed.clone());
                txn.save_run(&mut config, &mut run, TransferState::Running, now);
            }
            if let (Some(leases), None) = (&self.options.leases, &lease) {
                lease = leases.acquire(ATTEMPTS, &self.lease_name(id)).await?;
                if lease.is_none() {
                    return Ok(Start::NotNow);
                }
            }
            self.show_presence().await?;
            config.agenda.handle_start(run.id(), self.presence.id(), now);
            txn.save_config(&config);
            if txn.commit_under(lease.as_deref()).await? {
                let claim = config.claim().expect("it has just been made");
                return Ok(Start::Claimed(Box::new(Claimed { claim, config, run, lease })));
            }
        }
    }

    /// Whether the process that made a claim is still at work. In a cluster its lease tells, which
    /// ends by the database's clock.
    pub(super) async fn is_upheld(&self, claim: &Claim) -> Result<bool> {
        match &self.options.leases {
            Some(leases) => leases.is_held(ATTEMPTS, &self.lease_name(&claim.config)).await,
            None => self.presence.is_alive(&claim.process, self.now()).await,
        }
    }

    /// Keeps the claims of this process upheld, where no leases do.
    pub(crate) async fn show_presence(&self) -> Result<()> {
        match self.options.leases {
            Some(_) => Ok(()),
            None => self.presence.renew(self.now()).await,
        }
    }

    /// Ends an attempt, with the last of its numbered messages, unless its claim is lost.
    pub(super) async fn settle(
        &self,
        claim: &Claim,
        lease: Option<&dyn Lease>,
        outcome: Outcome,
        messages: &[(u32, TransferMessage)],
    ) -> Result<()> {
        let mut txn = self.store.begin();
        while let Some(mut config) = txn.config(&claim.config).await?
            && config.claim().as_ref() == Some(claim)
            && let Some(mut run) = txn.get::<SavedRun>(&key::run(&claim.config, &claim.run)).await?
        {
            let now = self.now();
            let verdict = config.agenda.handle_outcome(outcome.clone(), self.options.attempts, now);
            let (severity, text) = announce(&verdict);
            txn.log_attempt(claim, messages);
            let last = log_entry(now, severity, &text);
            txn.log(&claim.config, &claim.run, (claim.attempt, u32::MAX), &last);
            let end = match verdict {
                Verdict::Succeeded => Some((TransferState::Succeeded, None)),
                Verdict::Failed(status) => Some((TransferState::Failed, Some(status.code()))),
                Verdict::Cancelled => Some((TransferState::Cancelled, Some(Code::Cancelled))),
                Verdict::Retry { .. } | Verdict::Resume => None,
            };
            if let Some((state, code)) = end {
                run.run.error_status = code.map(|code| Status::new(code, &last.message_text));
                txn.release(&config, &run).await?;
                txn.end_run(&mut config, &mut run, state, self.is_reported(), now);
            }
            txn.save_config(&config);
            if txn.commit_under(lease).await? {
                let (name, state) = (&run.run.name, run.run.state());
                match state {
                    TransferState::Failed => {
                        tracing::warn!(run = name, state = "FAILED", "{text:?}")
                    }
                    _ => tracing::info!(run = name, state = state.as_str_name(), "{text:?}"),
                }
                break;
            }
        }
        Ok(())
    }

    fn lease_name(&self, config: &str) -> String {
        format!("{}/{config}", self.options.realm)
    }

    /// The run that is RUNNING, or else the first pending one if it is due.
    async fn next_run(
        &self,
        txn: &mut Txn<'_>,
        config: &mut SavedConfig,
        now: Micros,
    ) -> Result<Option<SavedRun>> {
        if let Some(current) = config.agenda.current() {
            return txn.get(&key::run(&config.id(), &current.run)).await;
        }
        let first = self.store.entries::<String>(&key::queue(&config.id()), "", 1).await?.pop();
        let due = first.as_ref().map(|(place, _)| time::of_key(place));
        match first.filter(|_| due <= Some(now)) {
            Some((_, key)) => txn.get(&key).await,
            None => {
                config.agenda.handle_queue(due);
                Ok(None)
            }
        }
    }

    /// If that cannot be told, the run has the dataset to itself, and fails there with the cause.
    fn tables(&self, run: &SavedRun) -> Vec<String> {
        let tables = || {
            let source = &self.catalog.get(&run.run.data_source_id).ok()?.source;
            let run_time = time::instant(time::from_proto(run.run.run_time));
            Some(source.tables(&params_of(run.run.params.as_ref()).ok()?, run_time))
        };
        catch_unwind(AssertUnwindSafe(tables)).ok().flatten().unwrap_or_default()
    }
}

fn announce(verdict: &Verdict) -> (Severity, String) {
    match verdict {
        Verdict::Succeeded => (Severity::Info, "The run has succeeded".into()),
        Verdict::Failed(status) => (Severity::Error, status.to_string()),
        Verdict::Cancelled => (Severity::Warning, "The run was cancelled".into()),
        Verdict::Retry { cause, after } => {
            (Severity::Warning, format!("Trying again in {} s after this: {cause}", after / SECOND))
        }
        Verdict::Resume => {
            (Severity::Warning, "The process has stopped; the run goes on from where it was".into())
        }
    }
}
