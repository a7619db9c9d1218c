//! `rowonce show`

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use rowonce::{Field, Schema, Type};

use super::explain_missing;
use crate::global::Global;
use crate::grid::Grid;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table
    table: String,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let missing = |error| explain_missing(&client, &format!("table {}", args.table), error);
    let table = client.table(&args.table).await.map_err(missing)?;
    if global.json {
        return output::line(serde_json::to_string(&table)?);
    }
    let facts = [
        ("table", table.name.to_string()),
        ("at", client.destination().into()),
        ("rows", HumanCount(table.rows.unwrap_or(0)).to_string()),
        ("size", HumanBytes(table.bytes.unwrap_or(0)).to_string()),
        ("created", time(table.created_millis)),
        ("modified", time(table.modified_millis)),
    ];
    for (label, fact) in facts {
        output::line(format_args!("{label:10}{}", output::printable(&fact)))?;
    }
    output::write(format!("\n{}", columns(&table.schema)).as_bytes())
}

/// A line for each column, and for each field inside one.
pub(super) fn columns(schema: &Schema) -> String {
    let mut rows = Vec::new();
    push_rows(schema.fields(), "", &mut rows);
    let titles = ["column", "type", "mode", "description"];
    let has_descriptions = rows.iter().any(|row| !row[3].is_empty());
    let titles = &titles[..if has_descriptions { 4 } else { 3 }];
    Grid::new(titles.iter().map(|&title| (title, false))).lines(&rows)
}

pub(super) fn time(millis: Option<i64>) -> String {
    crate::time::text(millis.map(|millis| millis / 1000))
}

fn push_rows(fields: &[Field], parent: &str, rows: &mut Vec<Vec<String>>) {
    for field in fields {
        let path = format!("{parent}{}", field.name);
        let description = field.description.clone().unwrap_or_default();
        rows.push(vec![path.clone(), field.type_name(), field.mode.name().into(), description]);
        if let Type::Struct(inner) = &field.kind {
            push_rows(inner, &format!("{path}."), rows);
        }
    }
}
