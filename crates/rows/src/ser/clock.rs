//! Times that serialize as a few integers: the standard library's, chrono's `TimeDelta`, and those
//! of the `time` crate without its feature `serde-human-readable`.

use serde::Serialize;

use super::capture;
use super::slot::{Outcome, Slot};
use crate::plan::Kind;
use crate::value::civil::{DAY, SECOND, days_from_civil};
use crate::value::{self, Interval};

impl Slot<'_> {
    #[inline]
    pub(super) fn is_clock(&self) -> bool {
        use Kind::*;
        matches!(self.column.kind, Date | Time | DateTime | Timestamp | Interval)
    }

    pub(super) fn open_clock(&mut self) {
        self.column.details.parts.clear();
    }

    #[inline(never)]
    pub(super) fn clock_part<T: Serialize + ?Sized>(self, part: &T) -> Outcome {
        let part = capture::integer(part).ok_or_else(|| self.column.mismatch())?;
        self.column.details.parts.push(part);
        Ok(())
    }

    /// Writes a `SystemTime`, whose parts are seconds and nanoseconds.
    pub(super) fn close_system_time(self) -> Outcome {
        let micros = match self.column.details.parts[..] {
            [seconds, nanos] => i64::try_from(duration(seconds, nanos)).ok(),
            _ => None,
        };
        self.write_wire_form(micros.filter(is_timestamp))
    }

    pub(super) fn close_clock(self) -> Outcome {
        let wire_form = match (self.column.kind, &self.column.details.parts[..]) {
            (Kind::Interval, &[seconds, nanos]) => {
                let interval = Interval::checked(0, 0, duration(seconds, nanos))?;
                self.column.write_interval(interval, self.out);
                return Ok(());
            }
            (Kind::Date, &[year, ordinal]) => date(year, ordinal),
            (Kind::Time, parts) => time(parts).map(value::pack_time),
            (Kind::DateTime, parts) => datetime(parts).map(value::pack_datetime),
            (Kind::Timestamp, parts) => timestamp(parts).filter(is_timestamp),
            _ => None,
        };
        self.write_wire_form(wire_form)
    }

    fn write_wire_form(self, wire_form: Option<i64>) -> Outcome {
        let refuse = || self.column.mismatch().found(format!("{:?}", self.column.details.parts));
        self.out.varint(self.column.tag, wire_form.ok_or_else(refuse)?);
        Ok(())
    }
}

#[inline]
pub(super) fn is_timestamp(micros: &i64) -> bool {
    (value::MIN_TIMESTAMP..=value::MAX_TIMESTAMP).contains(micros)
}

fn duration(seconds: i64, nanos: i64) -> i128 {
    (i128::from(seconds) * 1_000_000_000 + i128::from(nanos)) / 1000
}

fn date(year: i64, ordinal: i64) -> Option<i64> {
    let days = i64::from(days_from_civil(year, 1, 1)? - 1).checked_add(ordinal)?;
    (ordinal > 0 && days <= days_from_civil(year, 12, 31)?.into()).then_some(days)
}

fn time(parts: &[i64]) -> Option<i64> {
    let &[hour @ 0..24, minute @ 0..60, second @ 0..60, nanos @ 0..1_000_000_000] = parts else {
        return None;
    };
    Some((hour * 3600 + minute * 60 + second) * SECOND + nanos / 1000)
}

fn datetime(parts: &[i64]) -> Option<i64> {
    let (&[year, ordinal], clock) = parts.split_first_chunk()?;
    Some(date(year, ordinal)? * DAY + time(clock)?)
}

fn timestamp(parts: &[i64]) -> Option<i64> {
    let (local, offset) = parts.split_at_checked(6)?;
    let offset_seconds = match *offset {
        [] => 0,
        [hours @ -25..26, minutes @ -59..60, seconds @ -59..60] => {
            hours * 3600 + minutes * 60 + seconds
        }
        _ => return None,
    };
    Some(datetime(local)? - offset_seconds * SECOND)
}
