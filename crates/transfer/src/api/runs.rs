//! Starting, cancelling and deleting runs.

use std::time::Duration;

use prost::Message;
use rowonce_api::{Result, invalid, refused, required};
use rowonce_wire::CancelTransferRunRequest;
use rowonce_wire::transfer::start_manual_transfer_runs_request::Time;
use rowonce_wire::transfer::{
    DeleteTransferRunRequest, GetTransferRunRequest, ScheduleTransferRunsRequest,
    ScheduleTransferRunsResponse, StartManualTransferRunsRequest, StartManualTransferRunsResponse,
    TransferRun, TransferState,
};
use tokio::time::{Instant, timeout};

use super::{find_config, find_run};
use crate::name::{self, Name};
use crate::scheduler::Request;
use crate::service::Service;
use crate::store::SavedRun;
use crate::time::{self, Micros};

/// Each run has a copy of the parameters.
const MAX_BACKFILL_BYTES: usize = 64 << 20;
/// How long deleting a running run waits for it to stop.
const STOP_WITHIN: Duration = Duration::from_secs(10);

impl Service {
    pub(super) async fn schedule_runs(
        &self,
        request: ScheduleTransferRunsRequest,
    ) -> Result<ScheduleTransferRunsResponse> {
        let dates = Request::Dates(
            time("start_time", request.start_time)?,
            time("end_time", request.end_time)?,
        );
        Ok(ScheduleTransferRunsResponse { runs: self.make_runs(&request.parent, dates).await? })
    }

    pub(super) async fn start_manual_runs(
        &self,
        request: StartManualTransferRunsRequest,
    ) -> Result<StartManualTransferRunsResponse> {
        let asked = match request.time {
            Some(Time::RequestedRunTime(at)) => Request::One(time("requested_run_time", Some(at))?),
            Some(Time::RequestedTimeRange(range)) => Request::Matches(
                time("requested_time_range.start_time", range.start_time)?
                    ..time("requested_time_range.end_time", range.end_time)?,
            ),
            None => return Err(required("requested_run_time or requested_time_range")),
        };
        Ok(StartManualTransferRunsResponse { runs: self.make_runs(&request.parent, asked).await? })
    }

    pub(super) async fn get_run(&self, request: GetTransferRunRequest) -> Result<TransferRun> {
        let name = Name::parse("name", &request.name, name::RUN)?;
        Ok(find_run(&mut self.store.begin(), &name).await?.1.run)
    }

    pub(super) async fn cancel_run(
        &self,
        request: CancelTransferRunRequest,
    ) -> Result<TransferRun> {
        let (name, mut txn) = (Name::parse("name", &request.name, name::RUN)?, self.store.begin());
        loop {
            let ((mut config, mut run), now) = (find_run(&mut txn, &name).await?, self.now());
            match run.run.state() {
                TransferState::Running => config.agenda.handle_cancel(now),
                TransferState::Pending => {
                    let why = "The run was cancelled before its start";
                    txn.call_off(&mut config, &mut run, why, self.is_reported(), now);
                }
                TransferState::Cancelled => {}
                ended => {
                    return Err(refused(format_args!(
                        "the run has {}; only one that is PENDING or RUNNING can be cancelled",
                        ended.as_str_name()
                    )));
                }
            }
            txn.save_config(&config);
            if txn.commit().await? {
                return Ok(run.run);
            }
        }
    }

    pub(super) async fn delete_run(&self, request: DeleteTransferRunRequest) -> Result<()> {
        let (name, mut txn) = (Name::parse("name", &request.name, name::RUN)?, self.store.begin());
        let (deadline, mut changes) = (Instant::now() + STOP_WITHIN, self.store.changes());
        loop {
            let ((mut config, run), now) = (find_run(&mut txn, &name).await?, self.now());
            let state = run.run.state();
            if state == TransferState::Pending {
                config.agenda.handle_end(run.origin(), now);
            }
            match state {
                TransferState::Running => config.agenda.handle_cancel(now),
                _ => txn.forget_run(&config, &run).await?,
            }
            txn.save_config(&config);
            match txn.commit().await? {
                false => {}
                true if state != TransferState::Running => return self.store.sweep().await,
                true if Instant::now() < deadline => {
                    _ = timeout(self.options.tick, changes.changed()).await
                }
                true => {
                    return Err(refused("the run is still stopping; delete it when it has ended"));
                }
            }
        }
    }

    async fn make_runs(&self, parent: &str, request: Request) -> Result<Vec<TransferRun>> {
        let (name, mut txn) = (Name::parse("parent", parent, name::CONFIG)?, self.store.begin());
        if self.options.keeps_runs {
            self.show_presence().await?;
        }
        let reserved_for = self.options.keeps_runs.then(|| self.presence.id().to_owned());
        loop {
            let (mut config, now) = (find_config(&mut txn, &name).await?, self.now());
            let source = &config.config.data_source_id;
            if self.catalog.get(source)?.metadata.manual_runs_disabled {
                return Err(invalid(format_args!(
                    "manual_runs_disabled is set for {source}, so it runs only on its schedule"
                )));
            }
            self.check_enrolled(name.project, source).await?;
            if config.config.disabled {
                return Err(refused("the config is disabled; set `disabled` to false first"));
            }
            let timetable = self.timetable(&config)?;
            let planned = config.agenda.handle_request(&request, timetable.as_ref(), now)?;
            let most = MAX_BACKFILL_BYTES / config.config.encoded_len();
            if planned.len() > most {
                return Err(invalid(format_args!(
                    "with params this large, a backfill may have {most} runs; shorten its range"
                )));
            }
            let mut runs = Vec::new();
            for planned in planned {
                let mut run = SavedRun::new(&config, planned, now);
                run.reserved_for = reserved_for.clone();
                txn.save_run(&mut config, &mut run, TransferState::Pending, now);
                runs.push(run.run);
            }
            txn.save_config(&config);
            if txn.commit().await? {
                return Ok(runs);
            }
        }
    }
}

fn time(field: &str, given: Option<prost_types::Timestamp>) -> Result<Micros> {
    time::given(field, given)?.ok_or_else(|| required(field))
}
