//! `rowonce load`

mod bq;
mod layout;
mod preview;
mod reading;
mod schema;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub(crate) use bq::respell;
use rowonce::Client;
use rowonce::load::{Load, Outcome, Report};
use serde_json::json;

use crate::global::Global;
use crate::output::{self, count, short_name};
use crate::progress::Progress;
use crate::{Usage, time};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as dataset.table, or one partition of it, as 'dataset.table$20240229'. It and its
    /// dataset are created if they are missing
    table: String,

    /// Files, folders, patterns with *, s3://, gs:// or az:// URLs, or - for standard input. Their
    /// rows are stored in this order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The columns, as a BigQuery JSON schema file or as name:TYPE,... [default: the table's own,
    /// or inferred from all records]
    #[arg(long, value_name = "FILE|a:INT64,b:STRING")]
    schema: Option<String>,

    /// Put the rows in place of the table's own, in one step. Its columns stay
    #[arg(long, alias = "replace-data")]
    replace: bool,

    /// Load the rows as upserts by this primary key. The last row of each key wins
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    key: Vec<String>,

    /// Give the table the columns that it lacks, instead of refusing them
    #[arg(long)]
    add_columns: bool,

    /// What `bq` calls --add-columns.
    #[arg(long, hide = true, value_parser = parse_schema_update)]
    schema_update_option: Vec<bool>,

    /// Load the files once more, though they have been loaded
    #[arg(long)]
    again: bool,

    /// Leave out up to this many bad records instead of failing
    #[arg(long, default_value_t = 0, value_name = "N")]
    max_bad_records: u64,

    /// Write the bad records to this file as NDJSON, each with its line and reason
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Check every record, and show the dialect, the schema and the first rows, but write nothing
    #[arg(long)]
    dry_run: bool,

    /// How often progress is saved
    #[arg(long, env = "ROWONCE_CHECKPOINT_INTERVAL", value_name = "TIME")]
    #[arg(default_value = "10s", value_parser = time::duration)]
    checkpoint_interval: Duration,

    /// The most connections that rows travel on at once, 1 to 64 [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    max_streams: Option<u8>,

    /// Report each checkpoint
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    reading: reading::Reading,

    #[command(flatten)]
    layout: layout::Layout,

    #[command(flatten)]
    _refused: bq::Refused,
}

pub(crate) async fn run(mut args: Args, global: &Global) -> Result<()> {
    let schema = match &args.schema {
        Some(given) => Some(schema::read(given)?),
        None => schema::take_last(&mut args.files)?,
    };
    if let Some(flag) = args.layout.only_for_google().filter(|_| global.kind() != "bigquery") {
        let problem = format!("{flag} has no effect on rowonce's own tables; leave it out");
        return Err(Usage(problem).into());
    }
    let (client, store) = global.client_and_store().await?;
    let load = Load::new(&client, &args.table, args.files.iter().flat_map(|it| split_urls(it)));
    let decorator = args.table.find('$').map_or("", |at| &args.table[at..]);
    let table = short_name(&client, &load.table_name()?) + decorator;
    let verb = if args.dry_run { "Checking a load" } else { "Loading" };
    output::note(format_args!("{verb} into {table} at {}", client.destination()));

    let progress = Arc::new(Progress::new(args.verbose));
    let shown = progress.clone();
    let mut load = load
        .read_options(args.reading.options())
        .add_columns(args.add_columns || !args.schema_update_option.is_empty())
        .key(args.key.iter().map(|column| column.trim()))
        .table_settings(args.layout.settings())
        .again(args.again)
        .replace(args.replace)
        .max_bad_records(args.max_bad_records)
        .checkpoint_interval(args.checkpoint_interval)
        .on_event(move |event| shown.show(event));
    if let Some(schema) = schema {
        load = load.schema(schema);
    }
    if let Some(streams) = args.max_streams {
        load = load.max_streams(streams.into());
    }
    if let Some(path) = &args.rejects {
        load = load.rejects(path);
    }
    let start = Instant::now();
    let report = if args.dry_run { load.dry_run_with(store).await } else { load.run(store).await };
    progress.clear();
    let report = report?;

    let summary = summary(&report, &table, args.rejects.as_deref(), start.elapsed());
    if global.json {
        output::note(summary);
        return output::line(to_json(&report, &client)?);
    }
    if let Some(seen) = &report.preview {
        preview::print(seen, &report.schema)?;
    }
    output::line(output::printable(&summary))
}

/// `bq` takes several URLs as one argument, with commas between them.
fn split_urls(argument: &Path) -> Vec<PathBuf> {
    match argument.to_str().filter(|text| text.split(',').all(|url| url.contains("://"))) {
        Some(urls) => urls.split(',').map(Into::into).collect(),
        None => vec![argument.into()],
    }
}

fn parse_schema_update(option: &str) -> Result<bool, &'static str> {
    let is_addition = option.eq_ignore_ascii_case("ALLOW_FIELD_ADDITION");
    is_addition
        .then_some(true)
        .ok_or("only ALLOW_FIELD_ADDITION is supported; no column is relaxed")
}

fn summary(report: &Report, table: &str, rejects: Option<&Path>, took: Duration) -> String {
    let rows = count(report.written, "row");
    let done = match report.outcome {
        Outcome::AlreadyLoaded => format!(
            "Nothing was written: an earlier run already loaded these files into {table}; --again \
             loads them once more"
        ),
        Outcome::Checked if report.preview.as_ref().is_some_and(|it| it.has_finished) => format!(
            "Nothing was written: the files hold {rows}, which an earlier run already loaded into \
             {table}, so a load needs --again to write them once more"
        ),
        Outcome::Checked => format!("Nothing was written: the files hold {rows} for {table}"),
        _ => format!("Loaded {rows} into {table} in {:.2} s", took.as_secs_f64()),
    };
    let rejected = count(report.rejected, "record");
    match rejects {
        _ if report.rejected == 0 => done,
        Some(path) => format!("{done}; {rejected} rejected, see {}", path.display()),
        None => format!("{done}; {rejected} rejected (--dry-run --rejects FILE lists them)"),
    }
}

fn to_json(report: &Report, client: &Client) -> Result<serde_json::Value> {
    let mut json = json!({
        "table": report.table.to_string(),
        "destination": client.destination(),
        "read": report.read(),
        "written": report.written,
        "rejected": report.rejected,
    });
    match report.outcome {
        Outcome::AlreadyLoaded => json["skipped"] = "already loaded".into(),
        Outcome::Checked => json["skipped"] = "dry run".into(),
        _ => {}
    }
    if let Some(seen) = &report.preview {
        preview::add_to_json(seen, &report.schema, &mut json)?;
    }
    Ok(json)
}
