//! A load by key: upserts whose sequence numbers are the same in every run of it.
//!
//! A row's number is the time at which the load first began, and then its place in the input. So
//! the last row of a key wins, a replay changes nothing, and a load that began later outranks it.

use std::sync::Arc;
use std::time::Instant;

use rowonce_client::Checkpoints;
use rowonce_client::writer::{SequenceNumber, clock};
use rowonce_transport::Table;
use serde::{Deserialize, Serialize};

use super::saved::{self, Saved};
use super::target::{self, Target};
use super::{Event, Load, LoadError, Outcome, Pass, run};

#[derive(Serialize, Deserialize)]
struct Upserting {
    /// Seconds and nanoseconds, as in the numbers of the library's own writers.
    epoch: [u64; 2],
    progress: Saved,
    is_done: bool,
}

pub(super) async fn fill(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<(Outcome, Saved), LoadError> {
    let plan = target::changes(load, &target.schema)?;
    let mut writer = run::named_writer(load, target, table).resumable_upsert(checkpoints).await?;
    let earlier: Option<Upserting> = writer.position().map(saved::decode).transpose()?;
    let mut state = match earlier {
        Some(Upserting { is_done: true, progress, .. }) if !load.again => {
            return Ok((Outcome::AlreadyLoaded, progress));
        }
        Some(unfinished @ Upserting { is_done: false, .. }) => {
            load.tell(Event::Resumed { rows: unfinished.progress.written });
            unfinished
        }
        _ => Upserting { epoch: clock(), progress: Saved::default(), is_done: false },
    };
    // Nothing takes an upsert back, except from a staging table.
    if !target.is_checked && table.name == target.name {
        run::check_first(load, target).await?;
    }
    writer.checkpoint(saved::encode(&state)).await?;

    let mut feed = run::start_feed(load, target, Pass::Encode, state.progress);
    let ([seconds, nanos], mut last_saved) = (state.epoch, Instant::now());
    while let Some(rows) = feed.next(&mut state.progress).await {
        let first = state.progress.written - rows.len() as u64;
        writer.upsert_encoded(&plan, &rows, SequenceNumber([seconds, nanos, 0, first])).await?;
        if last_saved.elapsed() >= load.checkpoint_interval {
            writer.checkpoint(saved::encode(&state)).await?;
            load.tell(Event::Saved { rows: state.progress.written });
            last_saved = Instant::now();
        }
    }
    feed.finish().await?;
    state.is_done = true;
    writer.finish(saved::encode(&state)).await?;
    Ok((Outcome::Loaded, state.progress))
}

/// Whether a writer's saved position is that of a finished load.
pub(super) fn is_done(position: &[u8]) -> Result<bool, LoadError> {
    saved::decode(position).map(|state: Upserting| state.is_done)
}
