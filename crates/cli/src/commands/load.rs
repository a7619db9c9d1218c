//! `rowonce load`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rowonce::load::{Format, Load, Outcome, ReadOptions, Report};
use rowonce::{Client, Schema};
use serde_json::json;

use super::show;
use crate::global::Global;
use crate::output::{self, count, short_name};
use crate::progress::Progress;
use crate::{Usage, duration};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table. It and its dataset are created if they are missing
    table: String,

    /// The files, in the order in which their rows are stored
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The columns, as a BigQuery JSON schema file or as name:TYPE,... [default: the table's own,
    /// or inferred from all records]
    #[arg(long, value_name = "FILE|a:INT64,b:STRING")]
    schema: Option<String>,

    /// Put the rows in place of the table's own, in one step. Its columns stay
    #[arg(long)]
    replace: bool,

    /// Load the files once more, though they have been loaded
    #[arg(long)]
    again: bool,

    /// Leave out up to this many bad records instead of failing
    #[arg(long, default_value_t = 0, value_name = "N")]
    max_bad_records: u64,

    /// Write the bad records to this file as NDJSON, each with its line and reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Check every record and print the schema, but write no rows
    #[arg(long)]
    dry_run: bool,

    /// How often progress is saved
    #[arg(long, env = "ROWONCE_CHECKPOINT_INTERVAL", value_name = "TIME")]
    #[arg(default_value = "10s", value_parser = duration::parse)]
    checkpoint_interval: Duration,

    /// Report each checkpoint
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the files (detected unless given)")]
struct Reading {
    /// How the records are written
    #[arg(long, alias = "source-format", ignore_case = true)]
    format: Option<FormatFlag>,

    /// The character between CSV fields, or `tab`
    #[arg(long, alias = "field-delimiter", short = 'F', value_name = "CHAR")]
    #[arg(value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The first row of each CSV file names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row of each CSV file is data
    #[arg(long)]
    no_header: bool,

    /// How many rows at the top of each file are not data, the header included
    #[arg(long, value_name = "N")]
    skip_leading_rows: Option<u64>,

    /// An unquoted CSV field that means NULL, such as NA. May be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null_marker: Vec<String>,

    /// Drop keys and fields that the table has no column for
    #[arg(long)]
    ignore_unknown_values: bool,

    /// What `bq` needs to be told, and rowonce always does.
    #[arg(long, alias = "allow-quoted-newlines", hide = true, overrides_with = "autodetect")]
    autodetect: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatFlag {
    Csv,
    Tsv,
    #[value(alias = "jsonl", alias = "newline_delimited_json")]
    Ndjson,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let schema = args.schema.as_deref().map(read_schema).transpose()?;
    let (client, store) = global.client_and_store().await?;
    let table = short_name(&client, &client.table_name(&args.table)?);
    let verb = if args.dry_run { "Checking a load" } else { "Loading" };
    output::note(format_args!("{verb} into {table} at {}", client.destination()));

    let progress = Arc::new(Progress::new(args.verbose));
    let shown = progress.clone();
    let mut load = Load::new(&client, &args.table, &args.files)
        .read_options(args.reading.options())
        .again(args.again)
        .replace(args.replace)
        .max_bad_records(args.max_bad_records)
        .checkpoint_interval(args.checkpoint_interval)
        .on_event(move |event| shown.show(event));
    if let Some(schema) = schema {
        load = load.schema(schema);
    }
    if let Some(path) = &args.rejects {
        load = load.rejects(path);
    }
    let start = Instant::now();
    let report = if args.dry_run { load.dry_run().await } else { load.run(store).await };
    progress.clear();
    let report = report?;

    let summary = summary(&report, &table, args.rejects.as_deref(), start.elapsed());
    if global.json {
        output::note(summary);
        return output::line(to_json(&report, &client));
    }
    if report.outcome == Outcome::Checked {
        output::line(show::columns(&report.schema))?;
    }
    output::line(output::printable(&summary))
}

impl Reading {
    fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.format.map(|format| match format {
            FormatFlag::Csv | FormatFlag::Tsv => Format::Csv,
            FormatFlag::Ndjson => Format::Ndjson,
        });
        let tab = (self.format == Some(FormatFlag::Tsv)).then_some(b'\t');
        options.delimiter = self.delimiter.or(tab);
        options.header = (self.header || self.no_header).then_some(self.header);
        options.skip_leading_rows = self.skip_leading_rows;
        options.null_markers = self.null_marker.clone();
        options.ignore_unknown_values = self.ignore_unknown_values;
        options
    }
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

fn read_schema(argument: &str) -> Result<Schema> {
    let is_json = argument.trim_start().starts_with(['[', '{']);
    let is_file = Path::new(argument).exists() || !is_json && argument.contains(['/', '.']);
    if !is_file {
        return Ok(argument.parse().map_err(|error| Usage(format!("--schema: {error}")))?);
    }
    let text = std::fs::read_to_string(argument).map_err(|error| {
        anyhow!("cannot read the schema {argument}: {error}; check its path, and that it is UTF-8")
    })?;
    text.parse().map_err(|error| anyhow!("{argument}: {error}"))
}

fn summary(report: &Report, table: &str, rejects: Option<&Path>, took: Duration) -> String {
    let rows = count(report.written, "row");
    let done = match report.outcome {
        Outcome::AlreadyLoaded => format!(
            "Nothing was written: these files are already loaded into {table}; --again loads them \
             once more"
        ),
        Outcome::Checked => format!("Nothing was written: a load would add {rows} to {table}"),
        _ => format!("Loaded {rows} into {table} in {:.2} s", took.as_secs_f64()),
    };
    let rejected = count(report.rejected, "record");
    match rejects {
        _ if report.rejected == 0 => done,
        Some(path) => format!("{done}; {rejected} rejected, see {}", path.display()),
        None => format!("{done}; {rejected} rejected (--dry-run --rejects FILE lists them)"),
    }
}

fn to_json(report: &Report, client: &Client) -> serde_json::Value {
    let mut json = json!({
        "table": report.table.to_string(),
        "destination": client.destination(),
        "read": report.read(),
        "written": report.written,
        "rejected": report.rejected,
    });
    match report.outcome {
        Outcome::AlreadyLoaded => json["skipped"] = "already loaded".into(),
        Outcome::Checked => {
            (json["skipped"], json["schema"]) = ("dry run".into(), json!(report.schema))
        }
        _ => {}
    }
    json
}
