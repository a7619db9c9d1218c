//! Runs at fixed times of chosen days. An interval that starts again each day is one too.

use jiff::Timestamp;
use jiff::civil::{Date, date};
use jiff::tz::Offset;

use crate::{MINUTES_A_DAY, SECONDS_A_DAY};

/// Stands for `last` in a set of ordinals or dates.
pub(crate) const LAST: u32 = 31;

/// Weekdays and leap years repeat in 28 years, and two rounds hold each gap of one.
const SAMPLE: (Date, usize) = (date(2001, 1, 1), 2 * 28 * 366);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Calendar {
    days: Days,
    months: Set,
    /// Minutes of the day: sorted, and at least one.
    times: Vec<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Days {
    Dates(Set),
    Weekdays { ordinals: Set, weekdays: Set },
}

/// Numbers below 32. Everything in one counts from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Set(u32);

impl Calendar {
    pub(crate) fn new(days: Days, months: Set, times: impl IntoIterator<Item = u32>) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort_unstable();
        Self { days, months, times }
    }

    /// The first run at or after a Unix second.
    pub(crate) fn first_from(&self, second: i64) -> Option<i64> {
        let today = Offset::UTC.to_datetime(Timestamp::from_second(second).ok()?).date();
        let midnight = second - second.rem_euclid(SECONDS_A_DAY);
        self.days_from(today, usize::MAX).find_map(|day| {
            let at = |time: &u32| midnight + day * SECONDS_A_DAY + i64::from(*time) * 60;
            self.times.get(self.times.partition_point(|time| at(time) < second)).map(at)
        })
    }

    pub(crate) fn shortest_gap_minutes(&self) -> u64 {
        let mut days = self.days_from(SAMPLE.0, SAMPLE.1);
        let (mut last, mut fewest_days) = (days.next().unwrap_or(0), SAMPLE.1 as u64);
        while fewest_days > 1
            && let Some(day) = days.next()
        {
            (last, fewest_days) = (day, fewest_days.min(day.abs_diff(last)));
        }
        let first_to_last = self.times[self.times.len() - 1] - self.times[0];
        let overnight = fewest_days * u64::from(MINUTES_A_DAY) - u64::from(first_to_last);
        self.times.windows(2).map(|pair| u64::from(pair[1] - pair[0])).fold(overnight, u64::min)
    }

    /// Which of `count` days from `first` on have runs, counted from 0.
    fn days_from(&self, first: Date, count: usize) -> impl Iterator<Item = i64> {
        let dates = std::iter::successors(Some(first), |date| date.tomorrow().ok()).take(count);
        dates.zip(0..).filter(|&(date, _)| self.has(date)).map(|(_, index)| index)
    }

    fn has(&self, date: Date) -> bool {
        if !self.months.has(date.month() as u32 - 1) {
            return false;
        }
        let (before, after) = (date.day() as u32 - 1, (date.days_in_month() - date.day()) as u32);
        match self.days {
            Days::Dates(dates) => dates.has(before) || (after == 0 && dates.has(LAST)),
            Days::Weekdays { ordinals, weekdays } => {
                weekdays.has(date.weekday().to_monday_zero_offset() as u32)
                    && (ordinals.has(before / 7) || (after < 7 && ordinals.has(LAST)))
            }
        }
    }
}

impl Days {
    pub(crate) const ALL: Self = Self::on(Set::ALL);

    pub(crate) const fn on(weekdays: Set) -> Self {
        Self::Weekdays { ordinals: Set::ALL, weekdays }
    }

    pub(crate) fn any_date_exists(dates: Set, months: Set) -> bool {
        let leap_length = |month: u32| date(2000, month as i8 + 1, 1).days_in_month() as u32;
        let earliest = dates.0.trailing_zeros();
        (0..12).any(|month| months.has(month) && earliest < leap_length(month))
    }
}

impl Set {
    pub(crate) const ALL: Self = Self(u32::MAX);

    pub(crate) fn has(self, member: u32) -> bool {
        self.0 >> member & 1 == 1
    }
}

impl FromIterator<u32> for Set {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Self {
        Self(members.into_iter().fold(0, |bits, member| bits | 1 << member))
    }
}
