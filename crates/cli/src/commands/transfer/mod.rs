//! `rowonce transfer`

mod api;
mod configs;
mod fields;
mod runs;
mod settings;
mod sources;
mod wait;

use anyhow::Result;
use api::Api;
use jiff::Timestamp;
use prost::Name;
use rowonce::{Code, Status};
use rowonce_api::reflect::to_json;
use serde_json::{Value, json};
pub(crate) use settings::Settings;

use crate::global::Global;
use crate::grid::Grid;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the data sources, or describe the parameters of one
    Sources {
        /// A data source's id
        source: Option<String>,
    },
    /// Create a config
    Create(configs::Create),
    /// List the configs
    #[command(alias = "list")]
    Ls {
        /// Only those of this data source
        #[arg(long, alias = "data-source", value_name = "ID")]
        source: Vec<String>,
    },
    /// Print a config, or one of its runs
    Show(Target),
    /// Change a config. What is not named stays
    Update(configs::Update),
    /// Delete a config with its runs, or only the run that is named. Tables stay
    #[command(alias = "delete")]
    Rm {
        #[command(flatten)]
        target: Target,
        /// Succeed if it does not exist
        #[arg(long, short)]
        force: bool,
    },
    /// Start a run now, or a backfill
    Run(runs::Start),
    /// List a config's runs, the latest first
    Runs(runs::List),
    /// Print a run's log
    Logs(runs::Logs),
    /// Cancel a run, or all of a config's that have not ended
    Cancel(Target),
}

#[derive(clap::Args)]
struct Target {
    /// The config's display name, id or resource name, or a run's resource name
    config: String,
    /// The id of one of its runs
    run: Option<String>,
}

pub(crate) async fn run(Args { command, settings }: Args, global: &Global) -> Result<()> {
    let waits = matches!(command, Command::Run(runs::Start { wait: true, .. }));
    let api = &Api::open(global, settings, waits).await?;
    match command {
        Command::Sources { source } => sources::show(api, source).await,
        Command::Create(args) => configs::create(api, args).await,
        Command::Ls { source } => configs::list(api, source).await,
        Command::Show(target) if target.is_config() => configs::show(api, &target.config).await,
        Command::Show(Target { config, run }) => runs::show(api, &config, run).await,
        Command::Update(args) => configs::update(api, args).await,
        Command::Rm { target, force } => remove(api, target, force).await,
        Command::Run(args) => runs::start(api, args).await,
        Command::Runs(args) => runs::list(api, args).await,
        Command::Logs(args) => runs::logs(api, args).await,
        Command::Cancel(Target { config, run }) => runs::cancel(api, &config, run).await,
    }
}

impl Target {
    fn is_config(&self) -> bool {
        self.run.is_none() && !self.config.contains("/runs/")
    }
}

async fn remove(api: &Api, target: Target, force: bool) -> Result<()> {
    let outcome = match target.is_config() {
        true => configs::remove(api, &target.config).await,
        false => runs::remove(api, &target.config, target.run.clone()).await,
    };
    let is_missing = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|it: &Status| it.code() == Code::NotFound)
    };
    let name = match outcome {
        Err(error) if force && is_missing(&error) => None,
        outcome => Some(outcome?),
    };
    output::line(match (api.is_json, name) {
        (true, name) => {
            json!({"name": name, "destination": api.destination, "removed": name.is_some()})
                .to_string()
        }
        (false, Some(name)) if target.is_config() => {
            format!("Removed {name}, with its runs and logs; its tables stay")
        }
        (false, Some(name)) => format!("Removed {name}"),
        (false, None) => {
            format!(
                "There was no {:?} in {} ({})",
                target.run.unwrap_or(target.config),
                api.destination,
                api.parent
            )
        }
    })
}

/// As the REST API writes it.
fn print_json(resource: &impl Name) -> Result<()> {
    output::line(to_json(resource)?)
}

fn print_json_list(resources: &[impl Name]) -> Result<()> {
    output::line(resources.iter().map(to_json).collect::<Result<Value, _>>()?)
}

fn print_grid<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let rows: Vec<_> = rows.map(Vec::from).collect();
    output::write(Grid::new(titles.map(|title| (title, false))).lines(&rows).as_bytes())
}

/// One line for each that has a value.
fn print_facts<K: AsRef<str>>(facts: impl IntoIterator<Item = (K, String)>) -> Result<()> {
    let facts: Vec<_> = facts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let width = facts.iter().map(|(name, _)| name.as_ref().len()).max().unwrap_or(0);
    facts.iter().try_for_each(|(name, value)| {
        output::line(output::printable(&format!("{:width$}  {value}", name.as_ref())))
    })
}

/// To the second. Empty for none.
fn time_text(time: Option<prost_types::Timestamp>) -> String {
    crate::time::text(time.map(|time| time.seconds))
}

fn proto_time(time: Timestamp) -> prost_types::Timestamp {
    let mut time =
        prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() };
    time.normalize();
    time
}
