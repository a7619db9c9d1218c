//! `rowonce cat`

use std::io::{self, IsTerminal};

use anyhow::Result;
use rowonce::arrow::Printer;
use rowonce::{Field, Mode, Type};

use super::explain_missing;
use crate::global::Global;
use crate::grid::Grid;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table
    table: String,

    /// [default: table on a terminal, otherwise ndjson]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Print at most this many rows
    #[arg(long, short = 'n', alias = "max-rows", value_name = "N")]
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Aligned columns, for people
    Table,
    /// One JSON object on each line, which `load` reads back unchanged
    #[value(alias = "jsonl")]
    Ndjson,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let missing = |error| explain_missing(&client, &format!("table {}", args.table), error);
    let mut scan = client.scan(&args.table).await.map_err(missing)?;
    let for_people = io::stdout().is_terminal() && !global.json;
    let is_table = args.format.map_or(for_people, |format| format == Format::Table);
    let printer = Printer::new(scan.schema());
    let mut grid = Grid::new(scan.schema().fields().iter().map(|f| (&*f.name, is_number(f))));

    let (mut left, mut text) = (args.limit.unwrap_or(usize::MAX), Vec::new());
    while left > 0
        && let Some(batch) = scan.next_batch().await?
    {
        let batch = batch.slice(0, batch.num_rows().min(left));
        left -= batch.num_rows();
        text.clear();
        if is_table {
            let rows: Vec<_> = printer.cells(&batch)?.into_iter().map(with_nulls).collect();
            text.extend(grid.lines(&rows).bytes());
        } else {
            printer.write_ndjson(&batch, &mut text)?;
        }
        output::write(&text)?;
    }
    // A table without rows still shows its columns.
    if is_table { output::write(grid.lines(&[]).as_bytes()) } else { Ok(()) }
}

fn is_number(field: &Field) -> bool {
    field.mode != Mode::Repeated
        && matches!(field.kind, Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric)
}

fn with_nulls(cells: Vec<Option<String>>) -> Vec<String> {
    cells.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect()
}
