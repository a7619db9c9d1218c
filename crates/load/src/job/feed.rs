//! Hands encoded chunks from the parsing threads to the task that sends them.

use rowonce_wire::ProtoRows;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::rejects::Rejects;
use super::saved::Saved;
use super::{Event, Load, LoadError, joined};
use crate::input::{Bound, Position};

/// The rows behind a saved position. Bad records are dealt with before their chunk is handed on.
pub(super) struct Feed {
    steps: mpsc::Receiver<Step>,
    reader: JoinHandle<Result<(), LoadError>>,
}

struct Step {
    rows: ProtoRows,
    end: Position,
    rejected_so_far: u64,
}

impl Feed {
    pub(super) fn start(load: &Load, bound: &Bound, from: Saved) -> Self {
        let (sender, steps) = mpsc::channel(1);
        let (load, bound) = (load.clone(), bound.clone());
        let reader = tokio::task::spawn_blocking(move || read(&load, &bound, from, &sender));
        Self { steps, reader }
    }

    /// The next rows, which `progress` then counts. After the last, [`Self::finish`] tells why.
    pub(super) async fn next(&mut self, progress: &mut Saved) -> Option<ProtoRows> {
        let Step { rows, end, rejected_so_far } = self.steps.recv().await?;
        (progress.next, progress.rejected) = (end, rejected_so_far);
        progress.written += rows.len() as u64;
        Some(rows)
    }

    /// Succeeds if the input was read to its end, and the rejects are on disk.
    pub(super) async fn finish(self) -> Result<(), LoadError> {
        joined(self.reader).await
    }
}

fn read(
    load: &Load,
    bound: &Bound,
    from: Saved,
    steps: &mpsc::Sender<Step>,
) -> Result<(), LoadError> {
    let mut rejects = Rejects::create(load)?;
    find_earlier_rejects(bound, from.rejected, &mut rejects)?;
    for chunk in bound.encode(from.next) {
        let chunk = chunk?;
        chunk.rejects.into_iter().try_for_each(|reject| rejects.add(reject))?;
        load.tell(Event::Read { file: chunk.end.file, rows: chunk.rows.len() as u64 });
        let step = Step { rows: chunk.rows, end: chunk.end, rejected_so_far: rejects.count() };
        steps.blocking_send(step).map_err(|_| rowonce_client::Error::Closed)?;
        load.tell(Event::Advanced { bytes: chunk.bytes_done });
    }
    rejects.sync()
}

/// Parses the saved part again, so that no state of the rejects file has to survive a crash.
fn find_earlier_rejects(bound: &Bound, count: u64, rejects: &mut Rejects) -> Result<(), LoadError> {
    if count == 0 {
        return Ok(());
    }
    for chunk in bound.encode(Position::default()) {
        for reject in chunk?.rejects {
            rejects.add(reject)?;
            if rejects.count() == count {
                return Ok(());
            }
        }
    }
    Err(LoadError::Progress("counts bad records that are good now; load into a new table"))
}
