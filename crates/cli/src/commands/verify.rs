//! `rowonce verify`

use anyhow::{Result, bail, ensure};
use rowonce_replicate::{Comparison, Difference, DifferenceKind, Mode, verify};

use crate::database::{self, Database, Particulars};
use crate::global::Global;
use crate::output::{self, count, printable};

const MAX_VALUE_CHARS: usize = 80;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: database::Args,

    /// How many keys are listed for each table
    #[arg(long, short = 'n', default_value_t = 100, value_name = "N")]
    limit: usize,

    #[command(flatten)]
    particulars: Particulars,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    let database = Database::new(args.database, Mode::Merge, &client, global)?;
    let source = database.source(&args.particulars, fastrand::u64(..))?;
    let tables = verify(&client, &*source, &database.spec, args.limit).await?;
    ensure!(
        !tables.is_empty(),
        "{} has no table to compare; check the URL, --include and the user's rights",
        database.place()
    );
    match global.json {
        true => output::line(serde_json::to_string(&tables)?)?,
        false => {
            tables.iter().flat_map(lines).try_for_each(|line| output::line(printable(&line)))?
        }
    }
    match tables.iter().filter(|table| !table.is_equal()).count() {
        0 => Ok(()),
        unequal => {
            let way_out = match tables.iter().any(|table| table.differing > 0) {
                true => {
                    "if the stream has caught up and the source is quiet, `rowonce objects \
                     start-backfill` copies a table again"
                }
                false => "give the dataset, --include and --exclude as `replicate` had them",
            };
            bail!("{unequal} of {} not equal; {way_out}", count(tables.len() as u64, "table"))
        }
    }
}

fn lines(table: &Comparison) -> Vec<String> {
    let (name, rows) = (&table.table, count(table.source_rows, "row"));
    let head = match (&table.error, table.differing) {
        (Some(error), _) => format!("{name}: not compared: {error}"),
        (None, 0) => format!("{name}: {rows}, all equal"),
        (None, keys) => {
            format!(
                "{name}: {rows}, and {} in the copy; differs at {}",
                table.destination_rows,
                count(keys, "key")
            )
        }
    };
    let unlisted = table.differing - table.differences.len() as u64;
    let more = (unlisted > 0).then(|| format!("  and {unlisted} more"));
    [head].into_iter().chain(table.differences.iter().map(line)).chain(more).collect()
}

fn line(difference: &Difference) -> String {
    let key = difference.key.iter().map(|(name, value)| format!("{name}={}", shown(value)));
    let key = key.collect::<Vec<_>>().join(", ");
    let columns = difference.columns.iter().map(|it| {
        format!(
            "{} is {} in the source and {} in the copy",
            it.column,
            shown(&it.source),
            shown(&it.destination)
        )
    });
    match difference.kind {
        DifferenceKind::Missing => format!("  {key}: missing from the copy"),
        DifferenceKind::Extra => format!("  {key}: only in the copy"),
        DifferenceKind::Changed => format!("  {key}: {}", columns.collect::<Vec<_>>().join("; ")),
    }
}

fn shown(value: &Option<String>) -> String {
    match value {
        None => "NULL".into(),
        Some(text) if text.parse::<f64>().is_ok() => text.clone(),
        Some(text) if text.chars().count() > MAX_VALUE_CHARS => {
            format!("\"{text:.MAX_VALUE_CHARS$}…\"")
        }
        Some(text) => format!("\"{text}\""),
    }
}
