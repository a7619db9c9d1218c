//! The flags that set the fields of a config.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rowonce_api::reflect::from_json;
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::transfer::{DataSource, TransferConfig};
use serde_json::{Map, Value, json};

use super::proto_time;
use crate::global::read_file;
use crate::time::instant;
use crate::{Usage, secret};

#[derive(clap::Args)]
pub(super) struct Fields {
    /// What to call it
    #[arg(long, alias = "display-name")]
    name: Option<String>,

    /// The dataset of its tables
    #[arg(long, alias = "target-dataset", value_name = "ID")]
    pub(super) dataset: Option<String>,

    /// A parameter. Repeat that of a list for each element, or give the list in JSON
    #[arg(long, short, value_name = "KEY=VALUE")]
    param: Vec<String>,

    /// A parameter whose value is in a file, such as a password
    #[arg(long, value_name = "KEY=FILE")]
    param_file: Vec<String>,

    /// A parameter whose value is in an environment variable
    #[arg(long, value_name = "KEY=VARIABLE")]
    param_env: Vec<String>,

    /// Parameters as a JSON object, or @FILE for one in a file
    #[arg(long, value_name = "JSON")]
    params: Option<String>,

    /// When it runs, in UTC, such as "every day 02:00" [default: the data source's]
    #[arg(long)]
    schedule: Option<String>,

    /// Run only when asked to
    #[arg(long, alias = "no-auto-scheduling", conflicts_with = "schedule")]
    on_demand: bool,

    /// Schedule no run before this time
    #[arg(long, alias = "schedule-start-time", value_name = "TIME", value_parser = bound)]
    start_time: Option<Bound>,

    /// Schedule no run from this time on. `none` removes either bound
    #[arg(long, alias = "schedule-end-time", value_name = "TIME", value_parser = bound)]
    end_time: Option<Bound>,

    /// How many days each scheduled run reloads, if the data source lets a config choose
    #[arg(long, value_name = "DAYS")]
    refresh_window_days: Option<i32>,

    /// Make no runs until it is enabled
    #[arg(long, alias = "disabled")]
    disable: bool,

    /// Make runs again
    #[arg(long, conflicts_with = "disable")]
    enable: bool,

    /// An OAuth code, whose user becomes the owner
    #[arg(long, alias = "auth-code", value_name = "CODE")]
    pub(super) authorization_code: Option<String>,
}

#[derive(Clone, Copy)]
struct Bound(Option<Timestamp>);

impl Fields {
    /// Sets all but the parameters, and returns the paths of what it has set.
    pub(super) fn apply(&self, config: &mut TransferConfig) -> Vec<&'static str> {
        let mut paths = Vec::new();
        if let Some(name) = &self.name {
            config.display_name = name.clone();
            paths.push("display_name");
        }
        if let Some(id) = &self.dataset {
            config.destination = Some(Destination::DestinationDatasetId(id.clone()));
            paths.push("destination_dataset_id");
        }
        if let Some(schedule) = &self.schedule {
            config.schedule = schedule.clone();
            paths.push("schedule");
        }
        if self.on_demand || self.schedule.is_some() {
            config.schedule_options.get_or_insert_default().disable_auto_scheduling =
                self.on_demand;
            paths.push("schedule_options.disable_auto_scheduling");
        }
        if let Some(Bound(time)) = self.start_time {
            config.schedule_options.get_or_insert_default().start_time = time.map(proto_time);
            paths.push("schedule_options.start_time");
        }
        if let Some(Bound(time)) = self.end_time {
            config.schedule_options.get_or_insert_default().end_time = time.map(proto_time);
            paths.push("schedule_options.end_time");
        }
        if let Some(days) = self.refresh_window_days {
            config.data_refresh_window_days = days;
            paths.push("data_refresh_window_days");
        }
        if self.disable || self.enable {
            config.disabled = self.disable;
            paths.push("disabled");
        }
        paths
    }

    pub(super) fn has_params(&self) -> bool {
        let lists = [&self.param, &self.param_file, &self.param_env];
        self.params.is_some() || lists.iter().any(|list| !list.is_empty())
    }

    /// No error quotes a value, which may be a secret.
    pub(super) fn params(&self, source: &DataSource) -> Result<prost_types::Struct> {
        let json = match self.params.as_deref().unwrap_or("{}") {
            text if text.starts_with('@') => read_file(Path::new(&text[1..]))?,
            text => text.into(),
        };
        let mut params: Map<String, Value> = serde_json::from_slice(&json).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Usage(format!("--params must be a JSON object; see line {line}, column {column}"))
        })?;
        let mut seen = BTreeSet::new();
        for (id, text) in self.pairs()? {
            let kind = source.parameters.iter().find(|it| it.param_id == id).map(|it| it.r#type());
            let is_first = seen.insert(id);
            let value = params.entry(id).or_insert(Value::Null);
            match (kind, value) {
                (Some(Type::List), Value::Array(list)) if !is_first => {
                    list.extend(elements(id, text)?)
                }
                (Some(Type::List), value) => *value = elements(id, text)?.into(),
                (_, value) if is_first => *value = text.into(),
                _ => return Err(Usage(format!("the parameter {id} is given twice")).into()),
            }
        }
        let config: TransferConfig = from_json(json!({ "params": params }))?;
        Ok(config.params.unwrap_or_default())
    }

    fn pairs(&self) -> Result<Vec<(&str, String)>> {
        let mut pairs = Vec::new();
        for pair in &self.param {
            let (id, text) = split("--param takes KEY=VALUE", pair)?;
            pairs.push((id, text.into()));
        }
        for pair in &self.param_file {
            let (id, path) = split("--param-file takes KEY=FILE", pair)?;
            let text = secret::read(Path::new(path))?;
            pairs.push((id, text.trim_end_matches(['\r', '\n']).into()));
        }
        for pair in &self.param_env {
            let (id, variable) = split("--param-env takes KEY=VARIABLE", pair)?;
            let unset =
                |_| Usage(format!("the variable that --param-env names for {id} is not set"));
            pairs.push((id, std::env::var(variable).map_err(unset)?));
        }
        Ok(pairs)
    }
}

fn split<'a>(rule: &str, pair: &'a str) -> Result<(&'a str, &'a str), Usage> {
    pair.split_once('=').ok_or_else(|| Usage(format!("{rule}, and one has no `=`")))
}

fn elements(id: &str, text: String) -> Result<Vec<Value>, Usage> {
    match text.starts_with('[') {
        true => serde_json::from_str(&text)
            .map_err(|_| Usage(format!("the parameter {id} starts with `[`, but is no JSON list"))),
        false => Ok(vec![text.into()]),
    }
}

fn bound(text: &str) -> Result<Bound, &'static str> {
    if text == "none" { Ok(Bound(None)) } else { instant(text).map(|time| Bound(Some(time))) }
}
