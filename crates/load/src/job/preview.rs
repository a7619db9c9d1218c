//! A dry run: what a load would do.

use std::sync::Arc;

use rowonce_client::Checkpoints;
use rowonce_rows::arrow::Decoder;
use rowonce_wire::ProtoRows;

use super::saved::Saved;
use super::target::Target;
use super::{
    Event, Load, LoadError, Outcome, Pass, Preview, Report, layout, repeats, run, staged, upsert,
};
use crate::input::Format;

const ROWS: usize = 10;

pub(super) async fn check(
    load: &Load,
    checkpoints: Option<Arc<dyn Checkpoints>>,
) -> Result<Report, LoadError> {
    let target = Target::survey(load).await?;
    if target.existing.is_none() {
        layout::new_table(load, &target.schema)?;
    } else if !target.additions.is_empty() {
        load.tell(Event::Note(&format!("a load would add {}", target.additions.join(", "))));
    }
    let (mut first, mut totals) = (ProtoRows::default(), Saved::default());
    let mut feed = run::start_feed(load, &target, Pass::Encode, totals);
    while let Some(rows) = feed.next(&mut totals).await {
        rows.iter().take(ROWS - first.len()).for_each(|row| first.push(row));
    }
    feed.finish().await?;
    let decoder = Decoder::new(&target.schema, target.bound.plan().descriptor()).ok();
    let rows = decoder.and_then(|decoder| decoder.decode(&first).ok());
    let has_finished = match &checkpoints {
        Some(checkpoints) => has_finished(load, &target, checkpoints.clone()).await?,
        None => false,
    };
    if let (false, Some(table), Some(checkpoints)) = (has_finished, &target.existing, &checkpoints)
    {
        repeats::warn(load, &target, table, &**checkpoints).await;
    }
    let preview = Preview { dialects: dialects(&target), rows, has_finished };
    Ok(Report { preview: Some(preview), ..run::report(target, Outcome::Checked, totals) })
}

pub(super) async fn has_finished(
    load: &Load,
    target: &Target,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<bool, LoadError> {
    let Some(table) = &target.existing else { return Ok(false) };
    if load.is_staged() {
        return staged::has_finished(load, target, table, checkpoints).await;
    }
    match run::named_writer(load, target, table).peek(&*checkpoints).await? {
        (_, Some(position)) if !load.key.is_empty() => upsert::is_done(&position),
        (is_committed, _) => Ok(is_committed),
    }
}

fn dialects(target: &Target) -> Vec<(String, String)> {
    let describe = |(index, (path, format)): (usize, (&std::path::Path, Format))| {
        let name = match format {
            Format::Csv => "CSV",
            Format::Ndjson | Format::Json => "JSON",
            Format::Parquet => "Parquet",
            Format::Avro => "Avro",
            Format::Arrow => "Arrow",
        };
        let fields = target.bound.csv_dialect(index).map(ToString::to_string);
        let parts = [name.into(), target.input.describe_source(index), fields.unwrap_or_default()];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        (path.display().to_string(), parts.join(", "))
    };
    target.input.formats().enumerate().map(describe).collect()
}
