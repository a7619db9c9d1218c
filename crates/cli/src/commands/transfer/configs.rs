//! `rowonce transfer create`, `ls`, `show`, `update` and `rm`

use anyhow::{Result, bail};
use prost_types::FieldMask;
use prost_types::value::Kind;
use rowonce::{Code, Status};
use rowonce_api::name::last_id;
use rowonce_api::reflect::to_json;
use rowonce_transfer::{Likeness, Transfers};
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::transfer::{
    CreateTransferConfigRequest, DeleteTransferConfigRequest, ScheduleOptions, TransferConfig,
    TransferState, UpdateTransferConfigRequest,
};

use super::api::Home;
use super::fields::Fields;
use super::{Api, print_facts, print_grid, print_json, print_json_list, time_text};
use crate::{Usage, output};

#[derive(clap::Args)]
pub(super) struct Create {
    /// The data source, as `rowonce transfer sources` lists it
    #[arg(required_unless_present = "data_source")]
    source: Option<String>,

    /// The dataset of its tables, which is created if it is missing
    #[arg(value_name = "DATASET", required_unless_present = "dataset", conflicts_with = "dataset")]
    into: Option<String>,

    #[arg(long, alias = "source", hide = true, conflicts_with = "source")]
    data_source: Option<String>,

    /// Where a new dataset is [default: us]
    #[arg(long)]
    location: Option<String>,

    #[command(flatten)]
    fields: Fields,
}

#[derive(clap::Args)]
pub(super) struct Update {
    /// The config's display name, id or resource name
    config: String,

    /// Remove a parameter
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,

    #[command(flatten)]
    fields: Fields,
}

pub(super) async fn create(api: &Api, mut args: Create) -> Result<()> {
    let source = api.source(&args.source.or(args.data_source).unwrap_or_default()).await?;
    args.fields.dataset = args.into.or(args.fields.dataset);
    let mut config = TransferConfig {
        params: Some(args.fields.params(&source)?),
        data_source_id: source.data_source_id,
        ..TransferConfig::default()
    };
    args.fields.apply(&mut config);
    check_twins(api, &config).await?;
    let request = CreateTransferConfigRequest {
        parent: format!("{}/locations/{}", api.parent, args.location.as_deref().unwrap_or("-")),
        transfer_config: Some(config),
        authorization_code: args.fields.authorization_code.unwrap_or_default(),
        ..<_>::default()
    };
    let config: TransferConfig = api.ask(request).await.map_err(as_usage)?;
    output::note(format_args!("Created a transfer to {} in {}", dataset(&config), api.destination));
    if config.next_run_time.is_some() {
        let condition = match (&api.home, &config.data_source_id[..]) {
            (Home::Server(_), _) => "",
            (_, "local_files") => "; scheduled runs need `rowonce serve --files-root DIR`",
            _ => "; scheduled runs need `rowonce serve`",
        };
        output::note(format_args!(
            "Its first run is due at {}{condition}",
            time_text(config.next_run_time)
        ));
    }
    if api.is_json { print_json(&config) } else { output::line(config.name) }
}

pub(super) async fn update(api: &Api, Update { config, unset, fields }: Update) -> Result<()> {
    let stored = api.config(&config).await?;
    let mut config = TransferConfig { name: stored.name, ..TransferConfig::default() };
    let mut paths = fields.apply(&mut config);
    if fields.has_params() || !unset.is_empty() {
        let mut params = stored.params.unwrap_or_default();
        for id in unset {
            // A secret is not among them, and would stay if it were only left out.
            if params.fields.remove(&id).is_none() {
                params.fields.insert(id, Kind::NullValue(0).into());
            }
        }
        params.fields.extend(fields.params(&api.source(&stored.data_source_id).await?)?.fields);
        config.params = Some(params);
        paths.push("params");
    }
    paths.extend(fields.authorization_code.as_ref().map(|_| "authorization_code"));
    if paths.is_empty() {
        return Err(Usage("name something to change, such as --schedule or --param".into()).into());
    }
    let request = UpdateTransferConfigRequest {
        transfer_config: Some(config),
        update_mask: Some(FieldMask { paths: paths.into_iter().map(String::from).collect() }),
        authorization_code: fields.authorization_code.unwrap_or_default(),
        ..<_>::default()
    };
    print(api, &api.ask(request).await.map_err(as_usage)?)
}

pub(super) async fn show(api: &Api, config: &str) -> Result<()> {
    print(api, &api.config(config).await?)
}

/// Returns its name.
pub(super) async fn remove(api: &Api, config: &str) -> Result<String> {
    let name = api.config(config).await?.name;
    api.ask::<_, ()>(DeleteTransferConfigRequest { name: name.clone() }).await?;
    Ok(name)
}

pub(super) async fn list(api: &Api, sources: Vec<String>) -> Result<()> {
    let configs = api.configs(&sources).await?;
    if api.is_json {
        return print_json_list(&configs);
    }
    if configs.is_empty() {
        let place = &api.destination;
        output::note(format_args!(
            "No configs at {place}; `rowonce transfer create SOURCE DATASET` makes one"
        ));
        return Ok(());
    }
    let row = |it: &TransferConfig| {
        let (id, name) = (last_id(&it.name).into(), it.display_name.clone());
        [id, name, it.data_source_id.clone(), dataset(it), timing(it).0, next_run(it), state(it)]
    };
    let titles = ["id", "name", "source", "dataset", "schedule", "next run", "state"];
    print_grid(titles, configs.iter().map(row))
}

fn print(api: &Api, config: &TransferConfig) -> Result<()> {
    if api.is_json {
        return print_json(config);
    }
    let ((schedule, options), days) = (timing(config), config.data_refresh_window_days);
    let facts = [
        ("config", config.name.clone()),
        ("name", config.display_name.clone()),
        ("source", config.data_source_id.clone()),
        ("dataset", dataset(config)),
        ("schedule", schedule),
        ("from", time_text(options.start_time)),
        ("until", time_text(options.end_time)),
        ("refresh window", if days > 0 { format!("{days} days") } else { String::new() }),
        ("next run", next_run(config)),
        ("state", state(config)),
        ("last error", config.error.as_ref().map(|it| it.to_string()).unwrap_or_default()),
        ("owner", config.owner_info.clone().and_then(|it| it.email).unwrap_or_default()),
    ];
    let params = to_json(config)?["params"].take();
    let params = params.as_object().into_iter().flatten();
    let params = params.map(|(id, value)| (format!("params.{id}"), value.to_string()));
    print_facts(facts.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(params))
}

async fn check_twins(api: &Api, new: &TransferConfig) -> Result<()> {
    for old in api.configs(&[]).await? {
        let id = last_id(&old.name);
        let doubt = match Likeness::of(&old, new) {
            Some(Likeness::Twin) => bail!(
                "the config {id} has the same name, source and dataset, and with both, rows could \
                 be loaded twice; change it by `rowonce transfer update {id}`, remove it by \
                 `rowonce transfer rm {id}`, or give this one another --name"
            ),
            Some(Likeness::SameWork) => "seems to load the same into the same tables",
            Some(Likeness::SameName) => "has this name too, so both now go by their ids",
            None => continue,
        };
        output::note(format_args!(
            "warning: the config {id} {doubt}; `rowonce transfer rm {id}` removes it"
        ));
    }
    Ok(())
}

fn as_usage(status: Status) -> anyhow::Error {
    match status.code() {
        Code::InvalidArgument => Usage(status.message).into(),
        _ => status.into(),
    }
}

/// The schedule in words, and its bounds.
fn timing(config: &TransferConfig) -> (String, ScheduleOptions) {
    let mut config = config.clone();
    Transfers::flatten_schedule(&mut config);
    let options = config.schedule_options.unwrap_or_default();
    let words = match &config.schedule[..] {
        _ if options.disable_auto_scheduling => "on demand",
        "" => "the source's default",
        own => own,
    };
    (words.into(), options)
}

fn dataset(config: &TransferConfig) -> String {
    config.destination.clone().map(|Destination::DestinationDatasetId(id)| id).unwrap_or_default()
}

fn next_run(config: &TransferConfig) -> String {
    if config.disabled { "disabled".into() } else { time_text(config.next_run_time) }
}

fn state(config: &TransferConfig) -> String {
    match config.state() {
        TransferState::Unspecified => String::new(),
        state => state.as_str_name().into(),
    }
}
