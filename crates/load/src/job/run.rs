//! Sends the rows through an atomic writer, with a checkpoint now and then.

use std::sync::Arc;
use std::time::Instant;

use rowonce_client::Checkpoints;
use rowonce_client::writer::{AtomicWriter, Committed};
use rowonce_transport::Table;

use super::feed::Feed;
use super::saved::Saved;
use super::target::Target;
use super::{Event, Load, LoadError, Outcome, Pass, Report, replace};

pub(super) async fn write(
    load: &Load,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<Report, LoadError> {
    let mut target = Target::survey(load).await?;
    let table = target.table(load).await?;
    let ended = match load.replace {
        true => replace::write(load, &target, &table, checkpoints).await,
        false => fill(load, &target, &table, checkpoints).await,
    };
    match ended {
        Ok((Outcome::AlreadyLoaded, _)) => {
            Ok(report(target, Outcome::AlreadyLoaded, Saved::default()))
        }
        Ok((outcome, totals)) => Ok(report(target, outcome, totals)),
        Err(error) => {
            // The table stays after any other failure, because the next run resumes into it.
            if target.existing.is_none() && !matches!(error, LoadError::Client(_)) {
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
    let on_event = load.on_event.clone();
    let writer = (load.client.writer(&table.name.path()).again(load.again))
        .name(format!("load/{}", identity(target, table)))
        .on_retry(move |status, delay| on_event(Event::Retrying { status, delay }));
    let writer = writer.atomic(checkpoints).await?;
    let saved = Saved::parse(writer.position())?;
    match writer.committed() {
        Some(Committed::Earlier) => Ok((Outcome::AlreadyLoaded, saved)),
        Some(Committed::OnOpening) => {
            load.tell(Event::Resumed { rows: saved.written });
            Ok((Outcome::Loaded, saved))
        }
        None => Ok((Outcome::Loaded, send(load, target, writer, saved).await?)),
    }
}

/// What makes two runs the same load. A table that is created again is another.
pub(super) fn identity(target: &Target, table: &Table) -> String {
    let created = table.created_millis.unwrap_or_default();
    format!("{}/{created}/{:032x}", table.name, target.input.fingerprint())
}

pub(super) async fn check(load: &Load) -> Result<Report, LoadError> {
    let target = Target::survey(load).await?;
    let mut totals = Saved::default();
    let mut feed = start_feed(load, &target, totals);
    while feed.next(&mut totals).await.is_some() {}
    feed.finish().await?;
    Ok(report(target, Outcome::Checked, totals))
}

async fn send(
    load: &Load,
    target: &Target,
    mut writer: AtomicWriter<()>,
    mut progress: Saved,
) -> Result<Saved, LoadError> {
    if progress.checkpoints > 0 {
        load.tell(Event::Resumed { rows: progress.written });
    }
    let mut feed = start_feed(load, target, progress);
    let mut last_saved = Instant::now();
    while let Some(rows) = feed.next(&mut progress).await {
        writer.write_encoded(target.bound.plan(), rows).await?;
        if last_saved.elapsed() >= progress.interval(load.checkpoint_interval) {
            progress.checkpoints += 1;
            writer.checkpoint(progress.to_bytes()).await?;
            load.tell(Event::Saved { rows: progress.written });
            last_saved = Instant::now();
        }
    }
    feed.finish().await?;
    writer.finish(progress.to_bytes()).await?;
    Ok(progress)
}

fn start_feed(load: &Load, target: &Target, from: Saved) -> Feed {
    target.bound.notes().iter().for_each(|note| load.tell(Event::Note(note)));
    load.tell(Event::Began { pass: Pass::Encode, total_bytes: target.input.total_bytes() });
    Feed::start(load, &target.bound, from)
}

fn report(target: Target, outcome: Outcome, totals: Saved) -> Report {
    let Saved { written, rejected, .. } = totals;
    Report { table: target.name, schema: target.schema, outcome, written, rejected }
}
