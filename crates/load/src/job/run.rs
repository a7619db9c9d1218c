//! The course of a load. Plain rows go through an atomic writer, with a checkpoint now and then.

use std::sync::Arc;
use std::time::Instant;

use rowonce_client::writer::{AtomicWriter, Committed, WriterBuilder};
use rowonce_client::{Checkpoints, Error};
use rowonce_transport::Table;

use super::feed::Feed;
use super::saved::Saved;
use super::target::Target;
use super::{Event, Load, LoadError, Outcome, Pass, Report, repeats, staged, upsert};

pub(super) async fn write(
    load: &Load,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<Report, LoadError> {
    let mut target = Target::survey(load).await?;
    let mut table = target.table(load).await?;
    if !target.additions.is_empty() {
        check_first(load, &target).await?;
        target.is_checked = true;
        table = target.widen(load).await?;
    }
    let ended = match load.is_staged() {
        true => staged::write(load, &target, &table, checkpoints.clone()).await,
        false => fill(load, &target, &table, checkpoints.clone()).await,
    };
    match ended {
        Ok((Outcome::AlreadyLoaded, _)) => {
            Ok(report(target, Outcome::AlreadyLoaded, Saved::default()))
        }
        Ok((outcome, totals)) => {
            repeats::remember(load, &target, &table, &*checkpoints).await;
            Ok(report(target, outcome, totals))
        }
        Err(error) => {
            if target.existing.is_none() && !error.is_resumable() {
                // If this fails too, an empty table is left, and the first error matters more.
                let _ = load.client.delete_table_if_empty(&table).await;
            }
            Err(error)
        }
    }
}

/// Adds the rows to this table, and returns the totals of whichever runs did that.
pub(super) async fn fill(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<(Outcome, Saved), LoadError> {
    if !load.key.is_empty() {
        return upsert::fill(load, target, table, checkpoints).await;
    }
    let writer =
        named_writer(load, target, table).again(load.again).atomic(checkpoints.clone()).await?;
    let saved = Saved::parse(writer.position())?;
    match writer.committed() {
        Some(Committed::Earlier) => Ok((Outcome::AlreadyLoaded, saved)),
        Some(Committed::OnOpening) => {
            load.tell(Event::Resumed { rows: saved.written });
            Ok((Outcome::Loaded, saved))
        }
        None => {
            repeats::warn(load, target, table, &*checkpoints).await;
            Ok((Outcome::Loaded, send(load, target, writer, saved).await?))
        }
    }
}

pub(super) fn named_writer(load: &Load, target: &Target, table: &Table) -> WriterBuilder<()> {
    let kind = if load.key.is_empty() { "load" } else { "upsert" };
    writer(load, table).name(format!("{kind}/{}", identity(target, table)))
}

fn writer(load: &Load, table: &Table) -> WriterBuilder<()> {
    let on_event = load.on_event.clone();
    let writer = (load.client.writer(&table.name.path()))
        .on_retry(move |status, delay| on_event(Event::Retrying { status, delay }));
    if let Some(most) = load.max_streams { writer.max_streams(most) } else { writer }
}

/// What makes two runs the same load.
pub(super) fn identity(target: &Target, table: &Table) -> String {
    format!("{}{:032x}", identity_prefix(table), target.bound.fingerprint())
}

/// A table that is created again is another.
pub(super) fn identity_prefix(table: &Table) -> String {
    format!("{}/{}/", table.name, table.created_millis.unwrap_or_default())
}

pub(super) async fn conclude(
    load: &Load,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<Option<Report>, LoadError> {
    let Some(table) = load.client.find_table(&load.table).await? else { return Ok(None) };
    let totals = match load.is_staged() {
        true => staged::conclude(load, &table, checkpoints).await?,
        false => conclude_append(load, &table, checkpoints).await?,
    };
    Ok(totals.map(|Saved { written, rejected, .. }| Report {
        table: table.name,
        schema: table.schema,
        outcome: Outcome::Loaded,
        written,
        rejected,
        preview: None,
    }))
}

async fn conclude_append(
    load: &Load,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<Option<Saved>, LoadError> {
    const WRITERS: &str = "writers/";
    let prefix = format!("{WRITERS}load/{}", identity_prefix(table));
    let keys = checkpoints.list(&prefix).await.map_err(|it| Error::Checkpoint(it.to_string()))?;
    for key in keys {
        let writer = writer(load, table).name(&key[WRITERS.len()..]);
        let writer = writer.atomic(checkpoints.clone()).await?;
        if writer.committed().is_some() {
            return Saved::parse(writer.position()).map(Some);
        }
    }
    Ok(None)
}

/// Fails as sending the rows would. Only the sending pass tells of the records that it leaves out.
pub(super) async fn check_first(load: &Load, target: &Target) -> Result<(), LoadError> {
    let on_event = load.on_event.clone();
    let quiet = load.clone().on_event(move |event| match event {
        Event::Read { .. } | Event::Rejected(_) => {}
        _ => on_event(event),
    });
    let mut totals = Saved::default();
    let mut feed = start_feed(&quiet, target, Pass::Check, totals);
    while feed.next(&mut totals).await.is_some() {}
    feed.finish().await
}

async fn send(
    load: &Load,
    target: &Target,
    mut writer: AtomicWriter<()>,
    mut progress: Saved,
) -> Result<Saved, LoadError> {
    if progress.streams > 0 {
        load.tell(Event::Resumed { rows: progress.written });
    }
    let mut feed = start_feed(load, target, Pass::Encode, progress);
    let (mut last_saved, earlier_streams) = (Instant::now(), progress.streams);
    while let Some(rows) = feed.next(&mut progress).await {
        writer.write_encoded(target.bound.plan(), rows).await?;
        if last_saved.elapsed() >= progress.interval(load.checkpoint_interval) {
            writer.flush().await?;
            progress.streams = earlier_streams + writer.stats().streams.max(1) as u32;
            writer.checkpoint(progress.to_bytes()).await?;
            load.tell(Event::Saved { rows: progress.written });
            last_saved = Instant::now();
        }
    }
    feed.finish().await?;
    writer.finish(progress.to_bytes()).await?;
    Ok(progress)
}

pub(super) fn start_feed(load: &Load, target: &Target, pass: Pass, from: Saved) -> Feed {
    target.notes_told.call_once(|| {
        target.bound.notes().iter().for_each(|note| load.tell(Event::Note(note)));
    });
    load.tell(Event::Began { pass, total_bytes: target.input.total_bytes() });
    Feed::start(load, &target.bound, from)
}

pub(super) fn report(target: Target, outcome: Outcome, totals: Saved) -> Report {
    let Saved { written, rejected, .. } = totals;
    Report { table: target.name, schema: target.schema, outcome, written, rejected, preview: None }
}
