//! `rowonce groups`

use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::{HumanCount, HumanDuration};
use rowonce::Client;
use rowonce::consumer::{Fault, GroupInfo, GroupMember, GroupTable};
use serde_json::{Value, json};

use crate::global::Global;
use crate::grid::Grid;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,

    /// The groups' compartment. In rowonce, a dataset [default: all for `ls`, otherwise nosql]
    #[arg(long, global = true, env = "ROWONCE_COMPARTMENT", value_name = "ID")]
    compartment: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the groups, with their members, lag and oldest uncommitted event
    #[command(alias = "list")]
    Ls,
    /// Print a group's tables and members
    Show {
        /// The group's id
        group: String,
    },
    /// Erase a group and its commits
    #[command(alias = "rm")]
    Delete {
        /// The group's id
        group: String,
        /// Do so even if it has members, which then fail
        #[arg(long, short, alias = "force-stop")]
        force: bool,
    },
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let (client, compartment) = (global.client().await?, args.compartment.as_deref());
    match args.command {
        Command::Ls => list(&client, compartment, global.json).await,
        Command::Show { group } => show(&client, &group, compartment, global.json).await,
        Command::Delete { group, force } => {
            delete(&client, &group, compartment, force, global.json).await
        }
    }
}

async fn list(client: &Client, compartment: Option<&str>, as_json: bool) -> Result<()> {
    let groups = client.groups(compartment).await?;
    if as_json {
        return output::line(groups.iter().map(to_json).collect::<Value>());
    }
    if groups.is_empty() {
        let place = client.destination();
        output::note(format_args!("No groups at {place}; `rowonce tail --group` makes one"));
        return Ok(());
    }
    let row = |group: &GroupInfo| {
        let tables: Vec<_> = group.tables.iter().map(table_with_state).collect();
        vec![
            group.id.clone(),
            group.compartment.clone(),
            group.members.len().to_string(),
            HumanCount(group.lag()).to_string(),
            oldest(group),
            tables.join(", "),
        ]
    };
    let mut grid = Grid::new([
        ("group", false),
        ("compartment", false),
        ("members", true),
        ("lag", true),
        ("oldest uncommitted", false),
        ("tables", false),
    ]);
    output::write(grid.lines(&groups.iter().map(row).collect::<Vec<_>>()).as_bytes())
}

async fn show(client: &Client, id: &str, compartment: Option<&str>, as_json: bool) -> Result<()> {
    let group = client.group(id, compartment).await.map_err(|error| match error.fault() {
        Some(Fault::UnknownGroup) => anyhow!(
            "there is no group {id} in {}; `rowonce groups ls` lists those of every compartment",
            client.destination()
        ),
        _ => error.into(),
    })?;
    if as_json {
        return output::line(to_json(&group));
    }
    let mut text = format!(
        "group               {}\ncompartment         {}\nlag                 {}\n\
         oldest uncommitted  {}\nredelivered         {}\n\n",
        output::printable(&group.id),
        output::printable(&group.compartment),
        output::count(group.lag(), "event"),
        oldest(&group),
        output::count(group.redeliveries, "time"),
    );
    let table = |it: &GroupTable| vec![table_with_state(it), HumanCount(it.lag).to_string()];
    let tables: Vec<_> = group.tables.iter().map(table).collect();
    text += &Grid::new([("table", false), ("lag", true)]).lines(&tables);
    let member = |it: &GroupMember| {
        vec![
            it.static_id.clone().unwrap_or_else(|| it.id.clone()),
            it.partitions.to_string(),
            HumanCount(it.lag).to_string(),
            age(it.silent_ms),
        ]
    };
    let members: Vec<_> = group.members.iter().map(member).collect();
    let titles = [("member", false), ("partitions", true), ("lag", true), ("silent for", false)];
    text += "\n";
    text +=
        &if members.is_empty() { "No members\n".into() } else { Grid::new(titles).lines(&members) };
    output::write(text.as_bytes())
}

async fn delete(
    client: &Client,
    id: &str,
    compartment: Option<&str>,
    force: bool,
    as_json: bool,
) -> Result<()> {
    let destination = client.destination();
    output::note(format_args!("Deleting the group {id} at {destination}"));
    // Deleting an unknown group succeeds, which must not hide a mistyped name.
    let found = client.group(id, compartment).await;
    let existed = !found.is_err_and(|error| error.fault() == Some(Fault::UnknownGroup));
    client.delete_group(id, compartment, force).await.map_err(|error| match error.fault() {
        Some(Fault::GroupInUse) => anyhow!("the group {id} has members; stop them, or add --force"),
        _ => error.into(),
    })?;
    output::line(match (as_json, existed) {
        (true, _) => {
            json!({"group": id, "destination": destination, "deleted": existed}).to_string()
        }
        (false, true) => format!("Deleted the group {}", output::printable(id)),
        (false, false) => format!("There was no group {}", output::printable(id)),
    })
}

fn to_json(group: &GroupInfo) -> Value {
    let table = |it: &GroupTable| {
        let stopped = it.fault.map(Fault::name);
        json!({"table": table_name(it), "ocid": it.ocid, "lag": it.lag, "stopped": stopped})
    };
    let member = |it: &GroupMember| {
        json!({
            "id": it.id,
            "static_id": it.static_id,
            "partitions": it.partitions,
            "lag": it.lag,
            "silent_ms": it.silent_ms,
        })
    };
    json!({
        "group": group.id,
        "compartment": group.compartment,
        "lag": group.lag(),
        "oldest_uncommitted_ms": group.oldest_uncommitted_ms,
        "redeliveries": group.redeliveries,
        "tables": group.tables.iter().map(table).collect::<Value>(),
        "members": group.members.iter().map(member).collect::<Value>(),
    })
}

fn table_name(table: &GroupTable) -> String {
    format!("{}.{}", table.compartment, table.name)
}

fn table_with_state(table: &GroupTable) -> String {
    match table.fault {
        Some(fault) => format!("{} (stopped: {})", table_name(table), fault.name()),
        None => table_name(table),
    }
}

fn oldest(group: &GroupInfo) -> String {
    group.oldest_uncommitted_ms.map_or_else(|| "none".into(), age)
}

fn age(millis: u64) -> String {
    HumanDuration(Duration::from_millis(millis)).to_string()
}
