//! The order in which one commit publishes the rows of several streams.

use std::ops::Range;

use rowonce_store::Txn;
use rowonce_transport::Result;

use crate::{Warehouse, store_status};

impl Warehouse {
    /// Publishes these rows of each segment: by their batches' ordinals if every batch has one,
    /// and otherwise segment by segment. Nothing may be staged in the segments any more.
    pub(crate) async fn publish_interleaved(
        &self,
        txn: &mut Txn,
        log: &str,
        segments: Vec<(&str, Range<u64>)>,
    ) -> Result<()> {
        let runs = match segments.len() {
            0 | 1 => None,
            _ => self.runs_by_ordinal(log, &segments).await?,
        };
        for (segment, rows) in runs.unwrap_or(segments) {
            txn.publish(log, segment, rows);
        }
        Ok(())
    }

    async fn runs_by_ordinal<'a>(
        &self,
        log: &str,
        segments: &[(&'a str, Range<u64>)],
    ) -> Result<Option<Vec<(&'a str, Range<u64>)>>> {
        let mut batches = Vec::new();
        for (segment, rows) in segments {
            let (mut next, mut highest) = (rows.start, 0);
            for (batch, ordinal) in self.store.ordinals(log, segment).await.map_err(store_status)? {
                // Whatever a client claims, a stream's own rows keep their order.
                highest = ordinal.max(highest);
                if batch.start == next {
                    next = batch.end;
                    batches.push((highest, *segment, batch));
                }
            }
            if next != rows.end {
                return Ok(None);
            }
        }
        batches.sort_by_key(|&(ordinal, ..)| ordinal);
        let mut runs: Vec<(&str, Range<u64>)> = Vec::new();
        for (_, segment, rows) in batches {
            match runs.last_mut() {
                Some((last, run)) if *last == segment => run.end = rows.end,
                _ => runs.push((segment, rows)),
            }
        }
        Ok(Some(runs))
    }
}
