//! The windows that were read last, which the next polls and other members share.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_transport::Result;
use tokio::sync::Semaphore;

use super::window::Window;
use crate::log::LogReader;
use crate::turns::Turns;

const MAX_WINDOWS: usize = 256;
const MAX_BYTES: usize = 32 << 20;
/// Each read holds a stored batch in memory.
const MAX_READS: usize = 4;
/// Each holds a compacted batch in memory.
const MAX_PARKED: usize = 2;

pub(super) struct Windows {
    /// With the id of their source, the most recently used last.
    recent: Mutex<VecDeque<(String, Arc<Window>)>>,
    parked: Mutex<VecDeque<Parked>>,
    turns: Turns,
    reads: Semaphore,
}

/// The reader of a window, kept for the window after it.
pub(super) struct Parked {
    pub(super) source: String,
    /// What it has yet to read.
    pub(super) positions: Range<u64>,
    pub(super) reader: LogReader,
}

impl Default for Windows {
    fn default() -> Self {
        let reads = Semaphore::new(MAX_READS);
        Self { recent: Mutex::default(), parked: Mutex::default(), turns: Turns::default(), reads }
    }
}

impl Windows {
    pub(super) async fn cached(
        &self,
        source: String,
        position: u64,
        read: impl Future<Output = Result<Window>>,
    ) -> Result<Arc<Window>> {
        if let Some(window) = self.find(&source, position) {
            return Ok(window);
        }
        // An append wakes all members at once, and one reads for them all.
        let _turn = self.turns.take(&format!("{source}@{position}")).await;
        if let Some(window) = self.find(&source, position) {
            return Ok(window);
        }
        let _read = self.reads.acquire().await.expect("it is never closed");
        let window = Arc::new(read.await?);
        let mut recent = self.recent.lock();
        recent.push_back((source, window.clone()));
        let mut bytes: usize = recent.iter().map(|(_, window)| window.bytes()).sum();
        while (recent.len() > MAX_WINDOWS || bytes > MAX_BYTES)
            && let Some((_, oldest)) = recent.pop_front()
        {
            bytes -= oldest.bytes();
        }
        Ok(window)
    }

    /// Whether no window is being read.
    pub(super) fn is_idle(&self) -> bool {
        self.reads.available_permits() == MAX_READS
    }

    pub(super) fn park(&self, reader: Parked) {
        let mut parked = self.parked.lock();
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(reader);
    }

    /// A reader that begins at the first of these positions, and does not pass their end.
    pub(super) fn unpark(&self, source: &str, wanted: Range<u64>) -> Option<Parked> {
        let mut parked = self.parked.lock();
        let fits = |it: &Parked| {
            it.positions.start == wanted.start
                && it.positions.end <= wanted.end
                && it.source == source
        };
        parked.iter().position(fits).and_then(|index| parked.remove(index))
    }

    fn find(&self, source: &str, position: u64) -> Option<Arc<Window>> {
        let mut recent = self.recent.lock();
        let has = |(id, window): &(String, Arc<Window>)| {
            window.positions.contains(&position) && id == source
        };
        let found = recent.iter().rposition(has).and_then(|index| recent.remove(index))?;
        recent.push_back(found);
        recent.back().map(|(_, window)| window.clone())
    }
}
