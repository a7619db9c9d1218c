//! The runs that a caller may ask for.

use std::ops::Range;

use rowonce_api::{Result, invalid};

use super::{Origin, Timetable};
use crate::time::{self, DAY, Micros, SECOND, instant};

/// How far a caller's clock may be from ours.
pub(super) const SKEW: Micros = 5 * SECOND;
const MAX_BACKFILL_DAYS: i64 = 180;
/// Holds the longest backfill of a schedule that runs every 15 minutes.
const MAX_BACKFILL_RUNS: usize = 20_000;

#[derive(Clone, Debug)]
pub(crate) enum Request {
    /// `requested_run_time`
    One(Micros),
    /// `requested_time_range`: a run for each match of the schedule.
    Matches(Range<Micros>),
    /// ScheduleTransferRuns: a run for each date from the first time's to the second's.
    Dates(Micros, Micros),
}

impl Request {
    pub(super) fn origin(&self) -> Origin {
        if matches!(self, Self::One(_)) { Origin::Manual } else { Origin::Backfill }
    }

    pub(super) fn run_times(
        &self,
        timetable: Option<&Timetable>,
        now: Micros,
    ) -> Result<Vec<Micros>> {
        match *self {
            Self::One(time) => check_past("requested_run_time", time, now).map(|()| vec![time]),
            Self::Dates(start, end) => {
                check_span("", start, end, end >= start, now)?;
                let dates = (time::floor(start, DAY)..=end).step_by(DAY as usize);
                Ok(dates.map(|midnight| midnight.max(start)).collect())
            }
            Self::Matches(Range { start, end }) => {
                check_span("requested_time_range.", start, end, end > start, now)?;
                let timetable = timetable.ok_or_else(|| {
                    invalid(
                        "requested_time_range needs a schedule, and this config runs on demand; \
                         give requested_run_time",
                    )
                })?;
                let matches = timetable.matches(start).take_while(|&time| time < end);
                let times: Vec<_> = matches.take(MAX_BACKFILL_RUNS + 1).collect();
                if times.len() > MAX_BACKFILL_RUNS {
                    return Err(invalid(format_args!(
                        "requested_time_range has more than {MAX_BACKFILL_RUNS} runs; shorten it"
                    )));
                }
                Ok(times)
            }
        }
    }
}

fn check_span(
    prefix: &str,
    start: Micros,
    end: Micros,
    is_ordered: bool,
    now: Micros,
) -> Result<()> {
    if !is_ordered {
        return Err(invalid(format_args!("{prefix}end_time must be after start_time")));
    }
    check_past(&format!("{prefix}end_time"), end, now)?;
    if end - start > MAX_BACKFILL_DAYS * DAY {
        return Err(invalid(format_args!(
            "{prefix}start_time and end_time may be {MAX_BACKFILL_DAYS} days apart; \
             backfill in several parts"
        )));
    }
    Ok(())
}

fn check_past(field: &str, time: Micros, now: Micros) -> Result<()> {
    if time > now + SKEW {
        let (time, now) = (instant(time), instant(time::floor(now, SECOND)));
        return Err(invalid(format_args!(
            "{field} must not be in the future; it is {time}, and the time is {now}"
        )));
    }
    Ok(())
}
