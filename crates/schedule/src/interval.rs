//! Runs at even steps from an anchor.

use crate::calendar::Set;
use crate::{MINUTES_A_DAY, SECONDS_A_DAY};

const MINUTES_A_WEEK: u32 = 7 * MINUTES_A_DAY;
/// The weekday of Unix day 0.
const THURSDAY: i64 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Interval {
    minutes: u32,
    weekdays: Set,
}

impl Interval {
    /// `None` if weekdays are chosen, and from some anchor the steps would pass over one for ever.
    pub(crate) fn new(minutes: u32, weekdays: Set) -> Option<Self> {
        // The steps visit the week at strides of the greatest common divisor.
        let divides_both =
            |stride| MINUTES_A_WEEK.is_multiple_of(stride) && minutes.is_multiple_of(stride);
        let skips_days = || (MINUTES_A_DAY + 1..=MINUTES_A_WEEK).any(divides_both);
        (weekdays == Set::ALL || !skips_days()).then_some(Self { minutes, weekdays })
    }

    /// The first run at or after a Unix second, on the steps that pass through `anchor`.
    pub(crate) fn first_from(&self, anchor: i64, second: i64) -> i64 {
        let step = i64::from(self.minutes) * 60;
        let mut run = second + (anchor - second).rem_euclid(step);
        while !self.weekdays.has((run.div_euclid(SECONDS_A_DAY) + THURSDAY).rem_euclid(7) as u32) {
            run += step;
        }
        run
    }

    /// The least over all anchors.
    pub(crate) fn shortest_gap_minutes(&self) -> u64 {
        let (step, day) = (u64::from(self.minutes), u64::from(MINUTES_A_DAY));
        let joins_two_runs = |days: u64| {
            let later = |weekday| (weekday + (days % 7) as u32) % 7;
            (0..7).any(|weekday| self.weekdays.has(weekday) && self.weekdays.has(later(weekday)))
        };
        let mut gap = step;
        while !joins_two_runs(gap / day) && !joins_two_runs(gap.div_ceil(day)) {
            gap += step;
        }
        gap
    }
}
