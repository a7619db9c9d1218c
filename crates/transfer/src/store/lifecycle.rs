//! The steps in a run's life, each with all that changes along with it.
//!
//! They change the config in memory, and the caller saves it.

use rowonce_api::Result;
use rowonce_wire::transfer::transfer_message::MessageSeverity;
use rowonce_wire::transfer::transfer_run::Destination;
use rowonce_wire::transfer::{TransferMessage, TransferRun, TransferState};
use rowonce_wire::{Code, Status};

use super::{Claim, Holds, Report, SavedConfig, SavedRun, Txn, key, log_entry};
use crate::name::new_id;
use crate::scheduler::Planned;
use crate::time::{self, Micros};

impl SavedRun {
    pub(crate) fn new(config: &SavedConfig, planned: Planned, now: Micros) -> Self {
        let run = TransferRun {
            name: format!("{}/runs/{}", config.config.name, new_id(now)),
            run_time: time::to_proto(planned.run_time),
            schedule_time: time::to_proto(planned.schedule_time),
            data_source_id: config.config.data_source_id.clone(),
            ..TransferRun::default()
        };
        let mut run =
            Self { run, serial: planned.serial, origin: planned.origin.into(), ..Self::default() };
        run.follow(config);
        run
    }

    /// Takes the config's parameters and dataset as they are now.
    pub(crate) fn follow(&mut self, config: &SavedConfig) {
        self.run.params = config.config.params.clone();
        self.run.destination = Some(Destination::DestinationDatasetId(config.dataset().into()));
    }
}

impl Txn<'_> {
    pub(crate) async fn config(&mut self, config: &str) -> Result<Option<SavedConfig>> {
        self.get(&key::config(config)).await
    }

    pub(crate) fn save_config(&mut self, config: &SavedConfig) {
        self.put(&key::config(&config.id()), config);
    }

    pub(crate) fn save_run(
        &mut self,
        config: &mut SavedConfig,
        run: &mut SavedRun,
        state: TransferState,
        now: Micros,
    ) {
        run.run.set_state(state);
        run.run.update_time = time::to_proto(now);
        config.config.set_state(state);
        self.put(&run.key(), run);
    }

    /// Ends a run as its `error_status` says.
    pub(crate) fn end_run(
        &mut self,
        config: &mut SavedConfig,
        run: &mut SavedRun,
        state: TransferState,
        is_reported: bool,
        now: Micros,
    ) {
        (run.run.end_time, run.sealed, run.reserved_for) = (time::to_proto(now), Vec::new(), None);
        config.agenda.handle_end(run.origin(), now);
        config.has_succeeded |= state == TransferState::Succeeded;
        if state != TransferState::Cancelled {
            config.config.error = run.run.error_status.clone();
        }
        self.save_run(config, run, state, now);
        if is_reported {
            let report = Report { run: run.run.clone(), tries: 0 };
            self.put(&report.key(now), &report);
        }
    }

    /// Ends a run that has not begun.
    pub(crate) fn call_off(
        &mut self,
        config: &mut SavedConfig,
        run: &mut SavedRun,
        why: &str,
        is_reported: bool,
        now: Micros,
    ) {
        run.run.error_status = Some(Status::new(Code::Cancelled, why));
        let message = log_entry(now, MessageSeverity::Warning, why);
        self.log(&config.id(), run.id(), (0, 0), &message);
        self.end_run(config, run, TransferState::Cancelled, is_reported, now);
    }

    /// Removes a run that has been read and is not RUNNING, and its log.
    pub(crate) async fn forget_run(&mut self, config: &SavedConfig, run: &SavedRun) -> Result<()> {
        self.remove::<SavedRun>(&run.key());
        self.discard(&key::logs(&config.id(), run.id())).await
    }

    /// Frees the tables of a run that has been RUNNING, and drops what its attempts have shared.
    pub(crate) async fn release(&mut self, config: &SavedConfig, run: &SavedRun) -> Result<()> {
        let (id, key) = (config.id(), key::holds(config.project(), run.dataset()));
        let mut holds = self.get::<Holds>(&key).await?.unwrap_or_default();
        holds.holds.retain(|hold| hold.config != id);
        match holds.holds.is_empty() {
            true => self.remove::<Holds>(&key),
            false => self.put(&key, &holds),
        }
        self.discard(&key::run_state(&id, run.id())).await
    }

    pub(crate) fn log_attempt(&mut self, claim: &Claim, messages: &[(u32, TransferMessage)]) {
        for (number, message) in messages {
            self.log(&claim.config, &claim.run, (claim.attempt, *number), message);
        }
    }

    /// Messages are ordered by the number of their attempt, and then by their own.
    pub(crate) fn log(
        &mut self,
        config: &str,
        run: &str,
        (attempt, number): (u32, u32),
        message: &TransferMessage,
    ) {
        let prefix = key::logs_of(config, run, message.severity);
        self.put(&format!("{prefix}{attempt:08x}{number:08x}"), message);
    }
}
