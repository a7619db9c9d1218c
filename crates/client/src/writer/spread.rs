//! Which of a writer's streams takes the next request.

use std::time::{Duration, Instant};

use super::options::Options;

/// Each stream has an equal share of the pipe. A further one opens only when the others have used
/// theirs, so a destination that keeps up never sees it.
pub(super) struct Spread {
    least: usize,
    most: usize,
    /// As many as the link has been seen to carry.
    allowed: usize,
    share_bytes: usize,
    /// Streams that split the link more finely would get their replies too late.
    least_bytes_per_second: f64,
    /// Since when requests have been under way, and how many bytes of them are acknowledged.
    busy: Option<(Instant, usize)>,
}

impl Spread {
    pub(super) fn new(options: &Options) -> Self {
        let (least, most) = (options.streams, options.max_streams);
        let patience = options.core.reply_timeout.max(Duration::from_millis(1)) / 4;
        Self {
            least,
            most,
            allowed: least,
            share_bytes: options.core.max_bytes_in_flight.saturating_mul(least).div_ceil(most),
            least_bytes_per_second: options.batch_bytes as f64 / patience.as_secs_f64(),
            busy: None,
        }
    }

    /// None if the request had better wait for an acknowledgement.
    pub(super) fn choose(&self, queued_bytes: impl Fn(usize) -> usize) -> Option<usize> {
        let emptiest = |lanes: usize| (0..lanes).min_by_key(|&lane| queued_bytes(lane));
        let has_room = |&lane: &usize| queued_bytes(lane) < self.share_bytes;
        let usual = emptiest(self.least).filter(has_room);
        let with_room = usual.or_else(|| (self.least..self.allowed).find(has_room));
        with_room.or_else(|| emptiest(self.most).filter(|_| self.allowed == self.most))
    }

    pub(super) fn handle_queued(&mut self, now: Instant) {
        self.busy.get_or_insert((now, 0));
    }

    pub(super) fn handle_acknowledged(&mut self, bytes: usize, is_last: bool, now: Instant) {
        let Some((since, earlier)) = self.busy else { return };
        let total = earlier.saturating_add(bytes);
        let carried = total as f64 / (now - since).as_secs_f64() / self.least_bytes_per_second;
        self.allowed = (carried as usize).clamp(self.allowed, self.most);
        self.busy = (!is_last).then_some((since, total));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_acknowledgements(most: usize, at_seconds: &[u64]) -> Spread {
        let mut spread = Spread {
            least: 1,
            most,
            allowed: 1,
            share_bytes: 100,
            least_bytes_per_second: 10.0,
            busy: None,
        };
        let start = Instant::now();
        spread.handle_queued(start);
        for &seconds in at_seconds {
            spread.handle_acknowledged(150, false, start + Duration::from_secs(seconds));
        }
        spread
    }

    #[test]
    fn a_stream_opens_only_when_the_earlier_ones_are_full() {
        let spread = after_acknowledgements(3, &[5]);
        let choices = [[99, 0, 0], [100, 0, 0], [100, 99, 0], [100, 100, 0], [120, 100, 110]];
        let chosen = choices.map(|queued| spread.choose(|lane| queued[lane]));
        assert_eq!(chosen, [0, 1, 1, 2, 1].map(Some));
    }

    #[test]
    fn a_very_slow_link_keeps_one_stream() {
        let spread = after_acknowledgements(3, &[8]);
        assert_eq!(spread.choose(|lane| [99, 0, 0][lane]), Some(0));
        assert_eq!(spread.choose(|lane| [100, 0, 0][lane]), None);
    }

    #[test]
    fn a_link_gets_as_many_streams_as_it_carries_however_many_may_open() {
        assert_eq!(after_acknowledgements(64, &[5]).allowed, 3);
        // Three streams on one link are answered together, which makes it no faster.
        assert_eq!(after_acknowledgements(64, &[5, 20, 20, 20]).allowed, 3);
        assert_eq!(after_acknowledgements(64, &[5, 10, 10, 10]).allowed, 6);
    }
}
