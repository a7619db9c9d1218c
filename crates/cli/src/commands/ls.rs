//! `rowonce ls`

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use rowonce::{Client, Table};

use super::{explain_missing, show};
use crate::global::Global;
use crate::grid::Grid;
use crate::output::{self, short_name};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// List only this dataset's tables [default: those of all the project's datasets]
    dataset: Option<String>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let datasets = match args.dataset {
        Some(dataset) => vec![dataset],
        None => client.datasets().await?.iter().map(|dataset| dataset.name.path()).collect(),
    };
    let mut tables = Vec::new();
    for dataset in datasets {
        let missing = |error| explain_missing(&client, &format!("dataset {dataset}"), error);
        for name in client.tables(&dataset).await.map_err(missing)? {
            tables.extend(client.find_table(&name.path()).await?);
        }
    }
    if global.json {
        return output::line(serde_json::to_string(&tables)?);
    }
    if tables.is_empty() {
        let place = client.destination();
        output::note(format_args!("No tables at {place}; `rowonce load TABLE FILE` makes one"));
        return Ok(());
    }
    let rows: Vec<_> = tables.iter().map(|table| row(&client, table)).collect();
    let titles = [("table", false), ("rows", true), ("size", true), ("modified", false)];
    output::write(Grid::new(titles).lines(&rows).as_bytes())
}

fn row(client: &Client, table: &Table) -> Vec<String> {
    vec![
        short_name(client, &table.name),
        HumanCount(table.rows.unwrap_or(0)).to_string(),
        HumanBytes(table.bytes.unwrap_or(0)).to_string(),
        show::time(table.modified_millis),
    ]
}
