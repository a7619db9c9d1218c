//! `rowonce objects`

use std::sync::Arc;

use anyhow::{Result, bail};
use rowonce::LocalStore;
use rowonce_replicate::filter::Filter;
use rowonce_replicate::state::{Object, State, Trigger};
use rowonce_transport::remote::Remote;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Usage;
use crate::global::Global;
use crate::grid::Grid;
use crate::output::{self, printable};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,

    /// Only the streams whose name has this text, such as their dataset or their id
    #[arg(long, global = true, value_name = "TEXT", default_value = "", hide_default_value = true)]
    stream: String,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the tables that are replicated, with their backfills and errors
    #[command(alias = "list")]
    Ls,
    /// Copy a table again from its first row, beside its changes
    StartBackfill {
        /// SCHEMA.TABLE, TABLE, the copy as dataset.table, or the object's id
        object: String,
        /// Only the rows that meet this condition, such as "id > 7 AND state IN ('a', 'b')"
        #[arg(long = "where", value_name = "CONDITION")]
        condition: Option<String>,
    },
    /// Stop a backfill that is pending or active
    StopBackfill {
        /// SCHEMA.TABLE, TABLE, the copy as dataset.table, or the object's id
        object: String,
    },
}

/// An object of `replicate`, or of a server's stream.
#[derive(Serialize)]
struct Listed {
    stream: String,
    id: String,
    table: String,
    state: String,
    trigger: Option<String>,
    errors: Vec<String>,
    warnings: Vec<String>,
    /// Whether a `replicate` runs its stream. A server's streams tell that themselves.
    running: Option<bool>,
    #[serde(skip)]
    copy: String,
    #[serde(skip)]
    home: Home,
}

#[derive(Clone)]
enum Home {
    Store(State),
    Server(Remote),
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let (client, store) = global.client_and_store().await?;
    let mut objects = in_store(store, &args.stream, global).await?;
    if let Some(server) = global.server()? {
        objects.extend(on_server(&server, client.project(), &args.stream).await?);
    }
    objects.sort_by(|a, b| (&a.stream, &a.table).cmp(&(&b.stream, &b.table)));
    let changed = match args.command {
        Command::Ls => return list(&objects, client.destination(), global.json),
        Command::StartBackfill { object, condition } => {
            let filter = condition.as_deref().map(Filter::parse).transpose();
            let filter = filter.map_err(|error| Usage(error.to_string()))?;
            let Listed { stream, id, home, running, .. } = choose(objects, &object)?;
            match &home {
                Home::Store(state) => {
                    let object = state.start_backfill(&id, filter).await?;
                    if running == Some(false) {
                        output::note("The backfill is done by the next `rowonce replicate`");
                    }
                    Listed { running, ..Listed::of(&stream, state, object) }
                }
                Home::Server(server) => {
                    let filter = condition.map(|it| json!({"eventFilter": {"sqlWhereClause": it}}));
                    call(server, &stream, &id, "startBackfillJob", filter).await?
                }
            }
        }
        Command::StopBackfill { object } => {
            let Listed { stream, id, home, running, .. } = choose(objects, &object)?;
            match &home {
                Home::Store(state) => Listed {
                    running,
                    ..Listed::of(&stream, state, state.stop_backfill(&id).await?)
                },
                Home::Server(server) => call(server, &stream, &id, "stopBackfillJob", None).await?,
            }
        }
    };
    output::line(match global.json {
        true => serde_json::to_string(&changed)?,
        false => format!("The backfill of {} is {}", printable(&changed.table), changed.state),
    })
}

/// The streams of `replicate` to this kind of endpoint, and those that `serve` keeps in the store.
async fn in_store(store: LocalStore, wanted: &str, global: &Global) -> Result<Vec<Listed>> {
    let (mut objects, kind) = (Vec::new(), format!("{} ", global.kind()));
    for name in State::names(&store).await? {
        let served = Some(&name[..]).filter(|it| it.starts_with("projects/") && global.is_local());
        if let Some(shown) = name.strip_prefix(&kind).or(served).filter(|it| it.contains(wanted)) {
            let state = State::new(Arc::new(store.clone()), &name);
            let running = state.status().await?.is_some();
            let running = name.starts_with(&kind).then_some(running);
            let listed = |it| Listed { running, ..Listed::of(shown, &state, it) };
            objects.extend(state.objects().await?.into_iter().map(listed));
        }
    }
    Ok(objects)
}

async fn on_server(server: &Remote, project: &str, wanted: &str) -> Result<Vec<Listed>> {
    let mut objects = Vec::new();
    for stream in
        pages(server, &format!("projects/{project}/locations/-/streams"), "streams").await?
    {
        if let Some(name) = stream["name"].as_str().filter(|name| name.contains(wanted)) {
            let found = pages(server, &format!("{name}/objects"), "streamObjects").await?;
            objects.extend(found.iter().map(|it| Listed::of_resource(name, server, it)));
        }
    }
    Ok(objects)
}

async fn pages(server: &Remote, collection: &str, field: &str) -> Result<Vec<Value>> {
    let (mut all, mut token) = (Vec::new(), String::new());
    loop {
        let token_query =
            url::form_urlencoded::byte_serialize(token.as_bytes()).collect::<String>();
        let path = format!("v1/{collection}?pageSize=1000&pageToken={token_query}");
        let mut page = server.call_json(&path, None).await?;
        all.append(page[field].as_array_mut().unwrap_or(&mut Vec::new()));
        match page["nextPageToken"].as_str() {
            None | Some("") => return Ok(all),
            Some(next) => token = next.into(),
        }
    }
}

async fn call(
    server: &Remote,
    stream: &str,
    id: &str,
    method: &str,
    body: Option<Value>,
) -> Result<Listed> {
    let (path, body) = (format!("v1/{stream}/objects/{id}:{method}"), body.unwrap_or(json!({})));
    Ok(Listed::of_resource(stream, server, &server.call_json(&path, Some(&body)).await?["object"]))
}

fn choose(mut objects: Vec<Listed>, wanted: &str) -> Result<Listed> {
    let is_copy = |it: &Listed| it.copy == wanted || it.copy.ends_with(&format!(".{wanted}"));
    let is_exact = |it: &Listed| it.id == wanted || it.table == wanted;
    match objects.iter().any(is_exact) {
        true => objects.retain(is_exact),
        false => objects.retain(|it| {
            is_copy(it) || it.table.split_once('.').is_some_and(|(_, name)| name == wanted)
        }),
    }
    match &objects[..] {
        [] => bail!("no stream has a table {wanted}; `rowonce objects ls` lists them"),
        [_] => Ok(objects.remove(0)),
        [a, b, ..] => bail!(
            "{wanted} may be {} of {}, or {} of {}; name its schema, or add --stream",
            a.table,
            a.stream,
            b.table,
            b.stream
        ),
    }
}

fn list(objects: &[Listed], place: &str, as_json: bool) -> Result<()> {
    if as_json {
        return output::line(serde_json::to_string(objects)?);
    }
    if objects.is_empty() {
        output::note(format_args!(
            "No objects at {place}; `rowonce replicate DATABASE_URL DATASET` makes one for each table"
        ));
    }
    for of_stream in objects.chunk_by(|a, b| a.stream == b.stream) {
        let row = |it: &Listed| {
            vec![it.table.clone(), it.state.clone(), it.trigger.clone().unwrap_or_default()]
        };
        let mut grid = Grid::new([("table", false), ("backfill", false), ("trigger", false)]);
        let rows = grid.lines(&of_stream.iter().map(row).collect::<Vec<_>>());
        let Listed { stream, running, .. } = &of_stream[0];
        let state = running.map_or("", |is| if is { " (running)" } else { " (not running)" });
        output::write(format!("{}{state}\n{rows}", printable(stream)).as_bytes())?;
        for object in of_stream {
            let line = |error| output::line(printable(&output::about(&object.table, error)));
            let warnings = object.warnings.iter().map(|warning| format!("warning: {warning}"));
            object.errors.iter().cloned().chain(warnings).try_for_each(line)?;
        }
    }
    Ok(())
}

impl Listed {
    fn of(stream: &str, state: &State, object: Object) -> Self {
        let trigger =
            |trigger| if trigger == Trigger::Manual { "MANUAL" } else { "AUTOMATIC" }.into();
        let errors = object.errors().chain(&object.job.errors).map(|it| it.message.clone());
        Self {
            stream: stream.into(),
            id: object.id(),
            table: object.table.id.to_string(),
            state: object.job.state.name().into(),
            trigger: object.job.trigger.map(trigger),
            errors: distinct(errors),
            warnings: object.table.warnings.clone(),
            running: None,
            copy: object.destination,
            home: Home::Store(state.clone()),
        }
    }

    fn of_resource(stream: &str, server: &Remote, object: &Value) -> Self {
        let (job, text) =
            (&object["backfillJob"], |value: &Value| value.as_str().map(String::from));
        let errors = [&object["errors"], &job["errors"]].into_iter().filter_map(Value::as_array);
        Self {
            stream: stream.into(),
            id: object["name"]
                .as_str()
                .and_then(|it| it.rsplit('/').next())
                .unwrap_or_default()
                .into(),
            table: text(&object["displayName"]).unwrap_or_default(),
            state: text(&job["state"]).unwrap_or("NOT_STARTED".into()),
            trigger: text(&job["trigger"]),
            errors: distinct(errors.flatten().filter_map(|error| text(&error["message"]))),
            warnings: Vec::new(),
            running: None,
            copy: String::new(),
            home: Home::Server(server.clone()),
        }
    }
}

/// An error that stops a table is also its job's.
fn distinct(messages: impl Iterator<Item = String>) -> Vec<String> {
    messages.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
