//! The pages of scheduled transfers.

mod backfill;
mod config;
mod draft;
mod form;
mod list;
mod params;
mod run;

pub(super) use config::config;
pub(super) use form::form;
pub(super) use list::{list, sources};
use rowonce_transfer::Transfers;
use rowonce_transport::Result;
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::transfer::{
    DataSource, GetDataSourceRequest, GetTransferConfigRequest, TransferConfig, TransferState,
};
pub(super) use run::run;

use super::link::Link;
use super::visit::Visit;
use super::widgets::{Badge, Time};

pub(super) const LIST: &str = "/console/transfers";
pub(super) const SOURCES: &str = "/console/transfers/sources";
pub(super) const FORM: &str = "/console/transfers/form";
pub(super) const CONFIG: &str = "/console/transfer";
pub(super) const RUN: &str = "/console/transfer/run";

/// How a config stands.
struct Summary {
    title: String,
    link: Link,
    source: String,
    dataset: String,
    schedule: String,
    next_run: Time,
    state: Badge,
}

impl Summary {
    /// `source` is missing if it is no longer declared or enrolled.
    fn new(visit: &Visit, config: &TransferConfig, source: Option<&DataSource>) -> Self {
        let schedule = match (config.schedule.trim(), source) {
            _ if is_on_demand(config) => "On demand",
            ("", Some(source)) => &source.default_schedule,
            (own, _) => own,
        };
        Self {
            title: title(config),
            link: visit.link(CONFIG).with("name", &config.name),
            source: source.map_or(&config.data_source_id, |it| &it.display_name).clone(),
            dataset: dataset(config).into(),
            schedule: schedule.into(),
            next_run: Time::exact(config.next_run_time.map(|it| it.seconds)),
            state: Badge::new(match config.state() {
                _ if config.disabled => "DISABLED",
                TransferState::Unspecified => "NO_RUNS_YET",
                state => state.as_str_name(),
            }),
        }
    }
}

fn service(visit: &Visit) -> Result<&Transfers> {
    visit.app.console.transfers.as_ref().ok_or_else(|| super::absent("transfers"))
}

async fn read_config(visit: &Visit, name: &str) -> Result<TransferConfig> {
    let mut config = service(visit)?.ask(GetTransferConfigRequest { name: name.into() }).await?;
    Transfers::flatten_schedule(&mut config);
    Ok(config)
}

async fn read_source(visit: &Visit, id: &str) -> Result<DataSource> {
    let name = format!("projects/{}/dataSources/{id}", visit.project);
    service(visit)?.ask(GetDataSourceRequest { name }).await
}

fn title(config: &TransferConfig) -> String {
    match config.display_name.trim() {
        "" => format!("{} to {}", config.data_source_id, dataset(config)),
        name => name.into(),
    }
}

fn dataset(config: &TransferConfig) -> &str {
    config.destination.as_ref().map_or("", |Destination::DestinationDatasetId(id)| id)
}

fn is_on_demand(config: &TransferConfig) -> bool {
    config.schedule_options.is_some_and(|it| it.disable_auto_scheduling)
}
