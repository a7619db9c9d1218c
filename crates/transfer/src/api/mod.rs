//! The methods of the API.

mod configs;
mod dataset;
mod form;
mod grants;
mod lists;
mod runs;
mod secrets;
mod sources;

use prost::Name;
use rowonce_api::{Result, invalid, reflect};
use rowonce_wire::{Code, Status};

use crate::name;
use crate::service::Service;
use crate::store::{SavedConfig, SavedRun, Txn, key};

impl Service {
    pub(crate) async fn answer(&self, method: &str, request: &[u8]) -> Result<Vec<u8>> {
        Ok(rowonce_api::dispatch! {
            self, method, read(request);
            "ListDataSources" => list_sources,
            "GetDataSource" => get_source,
            "CheckValidCreds" => check_valid_creds,
            "EnrollDataSources" => enroll,
            "UnenrollDataSources" => unenroll,
            "CreateTransferConfig" => create_config,
            "ListTransferConfigs" => list_configs,
            "GetTransferConfig" => get_config,
            "UpdateTransferConfig" => update_config,
            "DeleteTransferConfig" => delete_config,
            "ScheduleTransferRuns" => schedule_runs,
            "StartManualTransferRuns" => start_manual_runs,
            "ListTransferRuns" => list_runs,
            "GetTransferRun" => get_run,
            "DeleteTransferRun" => delete_run,
            "CancelTransferRun" => cancel_run,
            "ListTransferLogs" => list_logs,
        })
    }
}

fn read<Q: Name + Default>(request: &[u8]) -> Result<Q> {
    reflect::refuse_unsupported::<Q>(request, "leave it out")?;
    Q::decode(request).map_err(invalid)
}

/// The config in the name of a config or a run.
async fn find_config(txn: &mut Txn<'_>, name: &name::Name<'_>) -> Result<SavedConfig> {
    let is_there = |saved: &SavedConfig| {
        name.location.as_ref().is_none_or(|location| *location == saved.config.dataset_region)
    };
    let found = txn.config(&name.config()).await?.filter(is_there);
    found.ok_or_else(|| missing("config", name.text.split("/runs/").next().unwrap_or_default()))
}

async fn find_run(txn: &mut Txn<'_>, name: &name::Name<'_>) -> Result<(SavedConfig, SavedRun)> {
    let config = find_config(txn, name).await?;
    let run = txn.get(&key::run(&name.config(), name.ids[1])).await?;
    Ok((config, run.ok_or_else(|| missing("run", name.text))?))
}

fn missing(kind: &str, name: &str) -> Status {
    Status::new(
        Code::NotFound,
        format_args!("there is no transfer {kind} {name}; list them to see"),
    )
}
