//! `rowonce cat`

mod csv;

use std::io::{self, IsTerminal};

use anyhow::Result;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rowonce::arrow::{Printer, RecordBatch};
use rowonce::{Field, Mode, Scan, Type};

use super::explain_missing;
use crate::global::Global;
use crate::grid::Grid;
use crate::{Usage, output};

const ROW_GROUP_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table
    table: String,

    /// [default: table on a terminal, otherwise ndjson]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Print only the rows for which this SQL condition holds, such as "day >= '2024-01-01'"
    #[arg(long = "where", value_name = "PREDICATE", allow_hyphen_values = true)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    predicate: Option<String>,

    /// Print at most this many rows
    #[arg(long, short = 'n', alias = "max-rows", value_name = "N")]
    limit: Option<usize>,

    /// In CSV, put ' before each cell that a spreadsheet would run as a formula
    #[arg(long)]
    guard_formulas: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Aligned columns, for people
    Table,
    /// One JSON object on each line, which `load` reads back unchanged
    #[value(alias = "jsonl")]
    Ndjson,
    /// With a header. NULL is an empty field, and the empty string is ""
    Csv,
    /// A Parquet file
    Parquet,
}

/// A scan that ends at a limit.
struct Rows {
    scan: Scan,
    left: usize,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let format = match (args.format, io::stdout().is_terminal()) {
        (Some(Format::Parquet), true) => {
            return Err(Usage("Parquet is not text; send it to a file with > FILE".into()).into());
        }
        (Some(format), _) => format,
        (None, true) if !global.json => Format::Table,
        (None, _) => Format::Ndjson,
    };
    if args.guard_formulas && format != Format::Csv {
        return Err(Usage("--guard-formulas is for CSV; add --format csv".into()).into());
    }
    let client = global.client().await?;
    let scan = client.scan_where(&args.table, args.predicate.as_deref().unwrap_or_default()).await;
    let scan =
        scan.map_err(|error| explain_missing(&client, &format!("table {}", args.table), error))?;
    let printer = Printer::new(scan.schema());
    let rows = Rows { scan, left: args.limit.unwrap_or(usize::MAX) };
    match format {
        Format::Table => table(rows, &printer).await,
        Format::Ndjson => ndjson(rows, &printer).await,
        Format::Csv => csv(rows, &printer, args.guard_formulas).await,
        Format::Parquet => parquet(rows).await,
    }
}

impl Rows {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch = if self.left > 0 { self.scan.next_batch().await? } else { None };
        let batch = batch.map(|batch| batch.slice(0, batch.num_rows().min(self.left)));
        Ok(batch.inspect(|batch| self.left -= batch.num_rows()))
    }
}

async fn table(mut rows: Rows, printer: &Printer) -> Result<()> {
    let mut grid =
        Grid::new(rows.scan.schema().fields().iter().map(|it| (&*it.name, is_number(it))));
    while let Some(batch) = rows.next().await? {
        let with_nulls =
            |row: Vec<Option<_>>| row.into_iter().map(|it| it.unwrap_or("NULL".into())).collect();
        let cells: Vec<_> = printer.cells(&batch)?.into_iter().map(with_nulls).collect();
        output::write(grid.lines(&cells).as_bytes())?;
    }
    // A table without rows still shows its columns.
    output::write(grid.lines(&[]).as_bytes())
}

async fn ndjson(mut rows: Rows, printer: &Printer) -> Result<()> {
    let mut text = Vec::new();
    while let Some(batch) = rows.next().await? {
        text.clear();
        printer.write_ndjson(&batch, &mut text)?;
        output::write(&text)?;
    }
    Ok(())
}

async fn csv(mut rows: Rows, printer: &Printer, guards_formulas: bool) -> Result<()> {
    let mut writer = csv::Writer::new(rows.scan.schema().fields(), guards_formulas);
    output::write(writer.header().as_bytes())?;
    while let Some(batch) = rows.next().await? {
        let lines: String = printer.cells(&batch)?.into_iter().map(|row| writer.row(row)).collect();
        output::write(lines.as_bytes())?;
    }
    if writer.has_bare_row {
        output::note("some rows are all NULL; to load them back, pass --keep-empty-rows");
    }
    Ok(())
}

async fn parquet(mut rows: Rows) -> Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.scan.arrow_schema(), Some(properties))?;
    while let Some(batch) = rows.next().await? {
        writer.write(&batch)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush()?;
        }
        // The writer counts what it has written, and never looks at it again.
        output::write(&std::mem::take(writer.inner_mut()))?;
    }
    output::write(&writer.into_inner()?)
}

fn is_number(field: &Field) -> bool {
    field.mode != Mode::Repeated
        && matches!(field.kind, Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric)
}
