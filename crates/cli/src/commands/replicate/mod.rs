//! `rowonce replicate`

mod checks;
mod history;
mod progress;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use rowonce::{Checkpoints, LocalStore};
use rowonce_replicate::source::{Source, Start};
use rowonce_replicate::state::{JobState, Object};
use rowonce_replicate::{Backfill, Failure, Mode, Replicator, Until};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::progress::Progress;
use crate::database::{self, Database, Particulars};
use crate::global::Global;
use crate::output::{self, count};
use crate::signal;

const STORE_ID: &str = "store-id";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: database::Args,

    /// Keep every change as a row, instead of merging them
    #[arg(long)]
    append_only: bool,

    /// Only check the database's settings and rights, and print what fixes them
    #[arg(long, conflicts_with_all = ["once", "drop", "recover"])]
    check: bool,

    /// Exit once all that was committed before the start is copied
    #[arg(long)]
    once: bool,

    /// Remove the stream, with its slot and publication. The copies stay
    #[arg(long, conflicts_with_all = ["once", "recover"])]
    drop: bool,

    /// Go on after changes were lost from the log, and copy the tables again. It goes on at the
    /// oldest change that is left, or else `now`, at FILE:OFFSET, gtid:SET or scn:NUMBER
    #[arg(long, value_name = "POSITION", value_parser = parse_start, require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "next")]
    recover: Option<Start>,

    /// Copy columns that an earlier run excluded, and this one does not
    #[arg(long)]
    reselect: bool,

    /// Follow only changes, and copy no table unless `objects start-backfill` asks for it
    #[arg(long)]
    no_backfill: bool,

    /// How many tables are copied at once
    #[arg(long, default_value_t = 4, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=50))]
    max_backfills: u8,

    #[command(flatten)]
    particulars: Particulars,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let stop = signal::stop()?;
    let (client, store) = global.client_and_store().await?;
    let mode = if args.append_only { Mode::AppendOnly } else { Mode::Merge };
    let mut database = Database::new(args.database, mode, &client, global)?;
    database.spec.max_backfills = args.max_backfills.into();
    if args.no_backfill {
        database.spec.backfill = Backfill::None;
    }
    if args.particulars.has_small_chunks() {
        database.spec.save_backfills_every = Duration::ZERO;
    }
    let id = stream_id(&database, &store, global).await?;
    let source = database.source(&args.particulars, id)?;
    if args.check {
        return checks::print(&source.check().await, global.json);
    }
    let (place, dataset, destination) = (database.place(), &database.dataset, client.destination());
    let checkpoints = Arc::new(store.clone());
    let replicator =
        Replicator::new((*client).clone(), checkpoints, source.clone(), database.spec.clone());
    if args.drop {
        output::note(format_args!(
            "Removing the stream from {place} to {dataset} at {destination}"
        ));
        drop_stream(&replicator, &*source, global.json).await?;
        return history::forget(&database, &store).await;
    }

    output::note(format_args!("Writing to {dataset} at {destination}, from {place}"));
    // A stream that has run is retried through whatever is wrong now.
    if replicator.state().stream().await?.is_none() {
        checks::require(&source.check().await)?;
        database.check_exclusions(&args.particulars, |_| true).await?;
        let tables = source.tables().await?;
        history::check_rivals(&database, &tables, &store, &client).await?;
        ensure!(
            !tables.is_empty() || !args.once,
            "{place} has no table to replicate; check the URL, --include and the user's rights"
        );
    }
    history::check_selection(
        &database,
        &args.particulars,
        replicator.state(),
        &store,
        args.reselect,
    )
    .await?;
    if let Some(start) = &args.recover {
        replicator.position(start).await?;
    }
    if !args.once && global.is_local() {
        store.warehouse().spawn_upkeep();
    }
    let mut progress = Progress::new(&replicator).await?;
    let until = if args.once { Until::CaughtUp } else { Until::Stopped };
    let mut is_interrupted = false;
    let stop = async {
        stop.await;
        is_interrupted = true;
    };
    let outcome = tokio::select! {
        outcome = replicator.run_in_view(until, stop) => outcome,
        never = progress.follow() => never,
    };
    let objects = progress.finish().await?;
    if let Some(slot) =
        database.slot(&args.particulars, id).filter(|_| outcome.is_ok() && !objects.is_empty())
    {
        output::note(format_args!(
            "warning: the slot {slot} remains, and makes PostgreSQL keep its WAL; run this again \
             to go on, or with --drop to remove it"
        ));
    }
    outcome.map_err(|failure| match failure {
        Failure::PositionLost(problem) => {
            anyhow!("FAILED_PERMANENTLY: {problem}; see --recover")
        }
        other => other.into(),
    })?;

    ensure!(
        !(args.once && is_interrupted),
        "it was stopped before it had caught up; run it again to go on"
    );

    let status = replicator.status().borrow().clone();
    let is_broken = |it: &&Object| {
        let is_stopped = it.halt.is_some() || it.job.state == JobState::Failed;
        it.gap.is_some() || is_stopped && it.dropped.is_none()
    };
    let broken: Vec<_> =
        objects.iter().filter(is_broken).map(|it| it.table.id.to_string()).collect();
    output::line(match global.json {
        true => json!({
            "dataset": dataset.to_string(),
            "destination": destination,
            "tables": objects.len(),
            "backfilled": status.backfilled_rows,
            "changes": status.changes,
            "adjusted": status.adjusted_values,
            "tables_with_errors": broken,
            "warnings": objects.iter().flat_map(|it| &it.table.warnings).collect::<Vec<_>>(),
        })
        .to_string(),
        false => format!(
            "Copied {} and {} of {}",
            count(status.backfilled_rows, "row"),
            count(status.changes, "change"),
            count(objects.len() as u64, "table")
        ),
    })?;
    if args.once
        && let Some(first) = broken.first()
    {
        let tables = count(broken.len() as u64, "table");
        bail!(
            "{tables} with errors, {first} first; `rowonce objects ls` shows them, and --exclude leaves them out"
        );
    }
    Ok(())
}

/// The source goes first, so that a failure there can be tried again.
async fn drop_stream(replicator: &Replicator, source: &dyn Source, as_json: bool) -> Result<()> {
    let existed = replicator.state().stream().await?.is_some();
    let removed = source.release().await?;
    replicator.state().erase().await?;
    if !existed && removed.is_empty() {
        for sql in source.leftovers().await? {
            output::note(format_args!(
                "warning: the slot of a stream of another --data folder, dataset or spelling of the \
                 URL is idle, and keeps WAL. If that stream is gone for good, run: {sql}"
            ));
        }
    }
    output::line(match (as_json, existed || !removed.is_empty()) {
        (true, _) => json!({"dropped": existed, "removed": removed}).to_string(),
        (false, true) => {
            let parts = removed.iter().map(|what| format!(", {what}"));
            format!("Removed the stream{}", parts.collect::<String>())
        }
        (false, false) => "There was no such stream in this --data folder".into(),
    })
}

/// For a remote destination it does not depend on the store, so that `--drop` still finds the slot
/// after the store is lost. Embedded stores are different destinations, though they look alike.
async fn stream_id(database: &Database, store: &LocalStore, global: &Global) -> Result<u64> {
    let mut seed = 0;
    if global.is_local() {
        let new = format!("1:{:016x}", fastrand::u64(..));
        let failed = |error| anyhow!("{error}");
        store.compare_and_swap(STORE_ID, None, Some(new.as_bytes())).await.map_err(failed)?;
        seed =
            xxh3_64_with_seed(&store.get(STORE_ID).await.map_err(failed)?.unwrap_or_default(), 0);
    }
    Ok(xxh3_64_with_seed(database.spec.name.as_bytes(), seed))
}

fn parse_start(text: &str) -> Result<Start, &'static str> {
    let form = "write now, FILE:OFFSET, gtid:SET or scn:NUMBER";
    match text.split_once(':') {
        None if text == "next" => Ok(Start::NextAvailable),
        None if text == "now" => Ok(Start::MostRecent),
        None => Err(form),
        Some(("gtid", set)) => Ok(Start::Gtids(set.into())),
        Some(("scn", number)) => number.parse().map(Start::Scn).or(Err(form)),
        Some((file, offset)) => {
            Ok(Start::Binlog { file: file.into(), offset: offset.parse().or(Err(form))? })
        }
    }
}
