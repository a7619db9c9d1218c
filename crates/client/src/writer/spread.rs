//! Which of a writer's streams takes the next request.

use std::time::{Duration, Instant};

use super::options::Options;

/// Each stream has an equal share of the pipe. A further one opens only when the others have used
/// theirs, so a destination that keeps up never sees it.
pub(super) struct Spread {
    least: usize,
    most: usize,
    share_bytes: usize,
    /// On a slower link, streams would split it so finely that their replies came too late.
    least_bytes_per_second: f64,
    is_link_fast_enough: bool,
    /// Since when the next acknowledgement has been awaited.
    waiting_since: Option<Instant>,
}

impl Spread {
    pub(super) fn new(options: &Options) -> Self {
        let (least, most) = (options.streams, options.max_streams);
        let patience = options.core.reply_timeout.max(Duration::from_millis(1)) / 4;
        Self {
            least,
            most,
            share_bytes: options.core.max_bytes_in_flight.saturating_mul(least).div_ceil(most),
            least_bytes_per_second: options.batch_bytes as f64 * most as f64
                / patience.as_secs_f64(),
            is_link_fast_enough: false,
            waiting_since: None,
        }
    }

    /// None if the request had better wait for an acknowledgement.
    pub(super) fn choose(&self, queued_bytes: impl Fn(usize) -> usize) -> Option<usize> {
        let emptiest = |lanes: usize| (0..lanes).min_by_key(|&lane| queued_bytes(lane));
        let has_room = |&lane: &usize| queued_bytes(lane) < self.share_bytes;
        let usual = emptiest(self.least).filter(|lane| self.least == self.most || has_room(lane));
        let further = || (self.least..self.most).find(has_room).or_else(|| emptiest(self.most));
        usual.or_else(|| self.is_link_fast_enough.then(further)?)
    }

    pub(super) fn handle_queued(&mut self, now: Instant) {
        self.waiting_since.get_or_insert(now);
    }

    pub(super) fn handle_acknowledged(&mut self, bytes: usize, is_last: bool, now: Instant) {
        let waited = self.waiting_since.map_or(Duration::MAX, |since| now - since);
        self.is_link_fast_enough |=
            bytes as f64 >= self.least_bytes_per_second * waited.as_secs_f64();
        self.waiting_since = (!is_last).then_some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_an_acknowledgement_in(seconds: u64) -> Spread {
        let mut spread = Spread {
            least: 1,
            most: 3,
            share_bytes: 100,
            least_bytes_per_second: 10.0,
            is_link_fast_enough: false,
            waiting_since: None,
        };
        let start = Instant::now();
        spread.handle_queued(start);
        spread.handle_acknowledged(50, false, start + Duration::from_secs(seconds));
        spread
    }

    #[test]
    fn a_stream_opens_only_when_the_earlier_ones_are_full() {
        let spread = after_an_acknowledgement_in(5);
        let choices = [[99, 0, 0], [100, 0, 0], [100, 99, 0], [100, 100, 0], [120, 100, 110]];
        let chosen = choices.map(|queued| spread.choose(|lane| queued[lane]));
        assert_eq!(chosen, [0, 1, 1, 2, 1].map(Some));
    }

    #[test]
    fn a_very_slow_link_keeps_one_stream() {
        let spread = after_an_acknowledgement_in(6);
        assert_eq!(spread.choose(|lane| [99, 0, 0][lane]), Some(0));
        assert_eq!(spread.choose(|lane| [100, 0, 0][lane]), None);
    }
}
