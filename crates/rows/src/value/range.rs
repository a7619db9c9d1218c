//! RANGE.

use super::{ValueError, parse_date, parse_datetime, parse_timestamp};
use crate::schema::RangeOf;

/// Reads `[start, end)`, and gives the bounds as their own parsers do: days or microseconds.
///
/// A bound written `UNBOUNDED` or `NULL`, in any case, is `None`. The start must be before the end.
pub fn parse_range(text: &[u8], of: RangeOf) -> Result<(Option<i64>, Option<i64>), ValueError> {
    let [b'[', bounds @ .., b')'] = text else { return Err(ValueError::Range) };
    let comma = memchr::memchr(b',', bounds).ok_or(ValueError::Range)?;
    match (parse_bound(&bounds[..comma], of)?, parse_bound(&bounds[comma + 1..], of)?) {
        (Some(start), Some(end)) if start >= end => Err(ValueError::RangeOrder),
        bounds => Ok(bounds),
    }
}

fn parse_bound(text: &[u8], of: RangeOf) -> Result<Option<i64>, ValueError> {
    let text = text.trim_ascii();
    if text.eq_ignore_ascii_case(b"UNBOUNDED") || text.eq_ignore_ascii_case(b"NULL") {
        return Ok(None);
    }
    Ok(Some(match of {
        RangeOf::Date => parse_date(text)?.into(),
        RangeOf::DateTime => parse_datetime(text)?,
        RangeOf::Timestamp => parse_timestamp(text)?,
    }))
}
