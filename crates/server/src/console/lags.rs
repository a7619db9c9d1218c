//! The past lag of consumer groups, which only this process remembers.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use rowonce_warehouse::GroupName;

use super::chart::{SPANS, Span};
use crate::App;

/// Less than the shortest step of a chart, so that each step has a sample.
const SAMPLE_EVERY: Duration = Duration::from_secs(4);
/// Further groups are sampled only while someone looks at them.
const MAX_SAMPLED: usize = 200;
const MAX_REMEMBERED: usize = 2 * MAX_SAMPLED;

#[derive(Default)]
pub(super) struct Lags(Mutex<HashMap<GroupName, History>>);

#[derive(Default)]
struct History {
    first_seconds: i64,
    last_seconds: i64,
    /// For each span, the highest lag by step.
    peaks: [BTreeMap<i64, u64>; SPANS.len()],
}

/// Runs until the server drains.
pub(crate) async fn sample_lags(app: App) {
    let sample = async {
        loop {
            tokio::time::sleep(SAMPLE_EVERY).await;
            match app.warehouse.group_lags(MAX_SAMPLED).await {
                Ok(lags) => {
                    let now = Timestamp::now().as_second();
                    lags.into_iter().for_each(|(name, lag)| app.console.lags.note(name, lag, now));
                }
                Err(status) => tracing::debug!(%status, "the lag of groups cannot be sampled"),
            }
        }
    };
    tokio::select! {
        () = sample => {}
        () = app.drain_begun() => {}
    }
}

impl Lags {
    pub(super) fn note(&self, group: GroupName, lag: u64, now_seconds: i64) {
        let mut all = self.0.lock();
        if all.len() >= MAX_REMEMBERED
            && !all.contains_key(&group)
            && let Some((stalest, _)) = all.iter().min_by_key(|it| it.1.last_seconds)
        {
            let stalest = stalest.clone();
            all.remove(&stalest);
        }
        let new = || History { first_seconds: now_seconds, ..History::default() };
        let history = all.entry(group).or_insert_with(new);
        history.last_seconds = now_seconds;
        for (span, peaks) in SPANS.iter().zip(&mut history.peaks) {
            let steps = span.steps_until(now_seconds);
            peaks.retain(|step, _| steps.contains(step));
            let peak = peaks.entry(*steps.end()).or_default();
            *peak = lag.max(*peak);
        }
    }

    /// For how long the group has been watched.
    pub(super) fn reach_seconds(&self, group: &GroupName) -> i64 {
        self.0.lock().get(group).map_or(0, |it| it.last_seconds - it.first_seconds)
    }

    /// One for each step of the span.
    pub(super) fn peaks(
        &self,
        group: &GroupName,
        span: Span,
        now_seconds: i64,
    ) -> Vec<Option<u64>> {
        let (all, at) = (self.0.lock(), SPANS.iter().position(|&it| it == span));
        let peaks = all.get(group).zip(at).map(|(history, at)| &history.peaks[at]);
        span.steps_until(now_seconds).map(|step| peaks?.get(&step).copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use rowonce_wire::DatasetName;

    use super::*;

    fn group(id: usize) -> GroupName {
        (DatasetName::new("p", "d").unwrap(), id.to_string())
    }

    #[test]
    fn a_step_keeps_its_highest_lag_until_it_leaves_the_span() {
        let lags = Lags::default();
        for (lag, at) in [(9, 600), (2, 604), (5, 610)] {
            lags.note(group(0), lag, at);
        }
        assert_eq!(lags.peaks(&group(0), SPANS[0], 610)[56..], [None, Some(9), None, Some(5)]);
        lags.note(group(0), 0, 905);
        assert_eq!(lags.0.lock()[&group(0)].peaks[0].len(), 2);
        assert_eq!(lags.peaks(&group(0), SPANS[1], 905)[54], Some(9));
    }

    #[test]
    fn the_group_that_was_seen_longest_ago_makes_room() {
        let lags = Lags::default();
        (0..=MAX_REMEMBERED).for_each(|id| lags.note(group(id), 1, id as i64));
        let all = lags.0.lock();
        assert_eq!((all.len(), all.contains_key(&group(0))), (MAX_REMEMBERED, false));
    }
}
