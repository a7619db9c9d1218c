//! Instants as the records hold them.

use jiff::Timestamp;
use rowonce_api::{Result, invalid};
use rowonce_wire::time::{to_micros, to_timestamp};

/// Since 1970.
pub(crate) type Micros = i64;

pub(crate) const SECOND: Micros = 1_000_000;
pub(crate) const MINUTE: Micros = 60 * SECOND;
pub(crate) const DAY: Micros = 24 * 60 * MINUTE;

/// The years 1 to 9999.
const VALID: std::ops::Range<Micros> = -62_135_596_800 * SECOND..253_402_300_800 * SECOND;

pub(crate) fn to_proto(time: Micros) -> Option<prost_types::Timestamp> {
    Some(to_timestamp(time))
}

/// A time that the server has set.
pub(crate) fn from_proto(time: Option<prost_types::Timestamp>) -> Micros {
    time.map_or(0, to_micros)
}

/// A time in a request.
pub(crate) fn given(field: &str, time: Option<prost_types::Timestamp>) -> Result<Option<Micros>> {
    let (Some(valid), micros) = (time, from_proto(time)) else { return Ok(None) };
    match VALID.contains(&micros) && (0..1_000_000_000).contains(&valid.nanos) {
        true => Ok(Some(micros)),
        false => Err(invalid(format_args!("{field} must be a time in the years 1 to 9999"))),
    }
}

/// jiff's range ends a day early, which no schedule notices.
pub(crate) fn instant(time: Micros) -> Timestamp {
    Timestamp::from_microsecond(time).unwrap_or(Timestamp::MAX)
}

pub(crate) fn floor(time: Micros, unit: Micros) -> Micros {
    time - time.rem_euclid(unit)
}

/// A part of a key that sorts early times first.
pub(crate) fn ascending(time: Micros) -> String {
    format!("{:018}", time - VALID.start)
}

/// The time in a key that starts with [`ascending`].
pub(crate) fn of_key(key: &str) -> Micros {
    key.get(..18).and_then(|digits| digits.parse().ok()).unwrap_or(0) + VALID.start
}

/// A part of a key that sorts late times first.
pub(crate) fn descending(time: Micros) -> String {
    format!("{:018}", VALID.end - time)
}
