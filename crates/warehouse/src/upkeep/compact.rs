//! Chooses which batches to compact together.

use std::ops::Range;

use rowonce_store::{Head, Slice, now_micros};
use rowonce_transport::Result;

use super::COMPACT_AFTER;
use super::tending::Tending;
use crate::stored::damaged;
use crate::{Warehouse, micros, store_status};

/// The most decoded data in a compacted batch, unless one append alone had more.
const FULL_BYTES: u64 = 16 << 20;
/// Bounds how long one replacement holds the store's write lock.
const USUAL_SLICES: u32 = 2048;
/// Each step waits its turn behind the appends, so behind a backlog the steps grow to this.
const MAX_SLICES: u32 = 32_768;
/// So many small appended batches slow reads down, and are compacted without delay.
const CROWD: u32 = 512;
const SMALL_BYTES: u64 = 128 << 10;
/// The fewest compacted batches that are worth joining.
const MIN_JOINED: usize = 4;
/// What a compacted batch costs even without rows.
const LEAST_WEIGHT: u64 = 4096;

impl Warehouse {
    /// Whether the appended batches at the end of a log are many or old enough to compact.
    pub(super) async fn is_tail_due(&self, log: &str, head: &Head) -> Result<bool> {
        let tail = self.store.read_log(log, head.compacted..head.rows, CROWD).await;
        let tail = tail.map_err(store_status)?;
        let age = |slice: &Slice| now_micros() - slice.published_at_micros;
        let bytes: u64 = tail.iter().map(appended_bytes).sum();
        let is_crowded = tail.len() == CROWD as usize && bytes < u64::from(CROWD) * SMALL_BYTES;
        Ok(is_crowded || tail.first().is_some_and(|it| age(it) >= micros(COMPACT_AFTER)))
    }
}

impl Tending<'_> {
    /// Turns all appended batches into compacted ones.
    pub(super) async fn compact_tail(&mut self) -> Result<()> {
        let (mut position, mut limit) = (self.history.head.compacted, USUAL_SLICES);
        while position < self.history.head.rows {
            let era = position..self.history.last_with(position)?.moment.rows;
            let slices = self.slices(era, limit).await?;
            let last = slices.get(fitting(slices.iter().map(appended_bytes)).max(1) - 1);
            let end = last.ok_or_else(|| damaged("it is missing"))?.positions().end;
            self.rewrite(position..end, None).await?;
            (position, limit) = (end, MAX_SLICES.min(2 * limit));
        }
        Ok(())
    }

    /// Joins compacted batches until no more are worth it.
    pub(super) async fn join_small(&mut self, Range { mut start, end }: Range<u64>) -> Result<()> {
        while start < end {
            let era = start..self.history.last_with(start)?.moment.rows.min(end);
            let slices = self.slices(era.clone(), u32::MAX).await?;
            let weight = |slice: &Slice| slice.weight.unwrap_or(FULL_BYTES).max(LEAST_WEIGHT);
            let runs = runs(&slices.iter().map(weight).collect::<Vec<_>>());
            if runs.is_empty() {
                start = era.end;
            }
            for run in runs {
                let positions = slices[run.start].position..slices[run.end - 1].positions().end;
                self.rewrite(positions, None).await?;
            }
        }
        Ok(())
    }
}

/// Runs of neighbours that fit in one batch, and in which none has over half of the weight. Each
/// rewrite so at least doubles a row's batch, which bounds how often a row is rewritten.
fn runs(weights: &[u64]) -> Vec<Range<usize>> {
    let (mut runs, mut first) = (Vec::new(), 0);
    while first < weights.len() {
        let (mut total, mut largest, mut length) = (0, 0, None);
        let candidates = &weights[first..][..fitting(weights[first..].iter().copied())];
        for (count, &weight) in (1..).zip(candidates) {
            (total, largest) = (total + weight, largest.max(weight));
            if count >= MIN_JOINED && 2 * largest <= total {
                length = Some(count);
            }
        }
        runs.extend(length.map(|length| first..first + length));
        first += length.unwrap_or(1);
    }
    runs
}

/// How many of these sizes, from the first, fit in one batch.
fn fitting(sizes: impl Iterator<Item = u64>) -> usize {
    let mut total = 0;
    let fits = |size: &u64| {
        total += size;
        total <= FULL_BYTES
    };
    sizes.take(MAX_SLICES as usize).take_while(fits).count()
}

/// A slice's share of its batch.
fn appended_bytes(slice: &Slice) -> u64 {
    slice.batch_bytes * (slice.rows.end - slice.rows.start) / slice.batch_rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_small_batches_leave_few_and_are_rewritten_seldom() {
        let (mut weights, mut added, mut rewritten) = (Vec::new(), 0, 0);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            weights.push(LEAST_WEIGHT << random.u32(0..4));
            added += weights[weights.len() - 1];
            while let Some(run) = runs(&weights).pop() {
                let joined = weights[run.clone()].iter().sum();
                weights.splice(run, [joined]);
                rewritten += joined;
            }
            assert!(weights.len() as u64 <= 24 + 4 * added / FULL_BYTES, "{weights:?}");
        }
        assert!(rewritten <= 12 * added, "{rewritten} for {added}");
    }
}
