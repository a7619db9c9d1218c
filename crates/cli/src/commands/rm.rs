//! `rowonce rm`

use anyhow::Result;
use rowonce::Code;

use super::explain_missing;
use crate::global::Global;
use crate::output::{self, short_name};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table
    table: String,

    /// Succeed if the table does not exist
    #[arg(long, short)]
    force: bool,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let name = client.table_name(&args.table)?;
    let (table, destination) = (short_name(&client, &name), client.destination());
    output::note(format_args!("Removing {table} at {destination}"));
    let removed = match client.delete_table(&args.table).await {
        Ok(()) => true,
        Err(error) if args.force && error.code() == Some(Code::NotFound) => false,
        Err(error) => return Err(explain_missing(&client, &format!("table {table}"), error)),
    };
    let name = name.to_string();
    output::line(match (global.json, removed) {
        (true, _) => {
            serde_json::json!({"table": name, "destination": destination, "removed": removed})
                .to_string()
        }
        (false, true) => format!("Removed {table}"),
        (false, false) => format!("There was no {table}"),
    })
}
