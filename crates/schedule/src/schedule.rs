//! A schedule, and when it runs.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use crate::calendar::Calendar;
use crate::interval::Interval;
use crate::{Error, grammar};

/// When a transfer runs, in UTC. Parse it from text such as `every 6 hours` or `every mon 09:00`.
///
/// A plain interval counts from an *anchor*, such as a transfer's start time. Every other schedule
/// follows the clock. Runs fall on whole seconds, and end where [`Timestamp`] does, in year 9999.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schedule(Rule);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Rule {
    Interval(Interval),
    Calendar(Calendar),
}

impl Schedule {
    /// The first run strictly after an instant. A plain interval counts from that instant's minute.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let after = floor(after);
        self.first_from(after - after.rem_euclid(60), after + 1)
    }

    /// The first run strictly after an instant, of a schedule that starts at `anchor`. A plain
    /// interval first runs at the anchor itself.
    pub fn next_anchored(&self, anchor: Timestamp, after: Timestamp) -> Option<Timestamp> {
        self.first_from(floor(anchor), floor(anchor).max(floor(after) + 1))
    }

    /// The runs at or after `from`, of a schedule that starts at `anchor`.
    pub fn runs(&self, anchor: Timestamp, from: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.runs_from(floor(anchor), floor(anchor).max(ceiling(from)))
    }

    /// Like [`runs`](Self::runs), but also before the anchor, as a backfill needs.
    #[doc(hidden)]
    pub fn runs_around(
        &self,
        anchor: Timestamp,
        from: Timestamp,
    ) -> impl Iterator<Item = Timestamp> {
        self.runs_from(floor(anchor), ceiling(from))
    }

    /// The shortest time between two runs, whatever the anchor.
    #[doc(hidden)]
    pub fn shortest_gap(&self) -> Duration {
        Duration::from_mins(match &self.0 {
            Rule::Interval(interval) => interval.shortest_gap_minutes(),
            Rule::Calendar(calendar) => calendar.shortest_gap_minutes(),
        })
    }

    fn runs_from(&self, anchor: i64, second: i64) -> impl Iterator<Item = Timestamp> {
        let next = move |run: &Timestamp| self.first_from(anchor, run.as_second() + 1);
        std::iter::successors(self.first_from(anchor, second), next)
    }

    fn first_from(&self, anchor: i64, second: i64) -> Option<Timestamp> {
        let run = match &self.0 {
            Rule::Interval(interval) => interval.first_from(anchor, second),
            Rule::Calendar(calendar) => calendar.first_from(second)?,
        };
        Timestamp::from_second(run).ok()
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        grammar::parse(text).map(Self)
    }
}

fn floor(instant: Timestamp) -> i64 {
    instant.as_second() - i64::from(instant.subsec_nanosecond() < 0)
}

fn ceiling(instant: Timestamp) -> i64 {
    instant.as_second() + i64::from(instant.subsec_nanosecond() > 0)
}
