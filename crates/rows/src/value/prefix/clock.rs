//! Dates and times with every field at its full width.

use super::number::leading;
use super::{Window, lanes, word};
use crate::scan::Lanes;
use crate::value::civil::{SECOND, days_from_civil};
use crate::value::{MAX_TIMESTAMP, MIN_TIMESTAMP};

#[inline(always)]
pub(crate) fn date(text: &Window) -> Option<(i32, usize)> {
    let date = date_values(text)?;
    let [year, month, day, _] = date.weigh(DATE_WEIGHTS).to_array().map(i64::from);
    Some((days_from_civil(year, month, day)?, 10))
}

/// Gives the packed form.
#[inline(always)]
pub(crate) fn datetime(text: &Window) -> Option<(i64, usize)> {
    let Clock { year, month, day, seconds, micros, end } = Clock::read(text)?;
    days_from_civil(year, month, day)?;
    let time = (seconds / 3600) << 12 | (seconds / 60 % 60) << 6 | (seconds % 60);
    Some((year << 46 | month << 42 | day << 37 | i64::from(time) << 20 | micros, end))
}

#[inline(always)]
pub(crate) fn timestamp(text: &Window) -> Option<(i64, usize)> {
    let Clock { year, month, day, seconds, micros, end } = Clock::read(text)?;
    let days = i64::from(days_from_civil(year, month, day)?);
    let local = (days * 86_400 + i64::from(seconds)) * SECOND + micros;
    if text[end & 31] == b'Z' {
        return Some((local, end + 1));
    }
    match word(text, end).to_le_bytes() {
        [b' ', b'U', b'T', b'C', ..] => Some((local, end + 4)),
        [
            sign @ (b'+' | b'-'),
            a @ b'0'..=b'1',
            b @ b'0'..=b'9',
            b':',
            c @ b'0'..=b'5',
            d @ b'0'..=b'9',
            ..,
        ] => {
            let [a, b, c, d] = [a, b, c, d].map(|digit| i64::from(digit - b'0'));
            let offset = (a * 600 + b * 60 + c * 10 + d) * 60 * SECOND;
            let utc = if sign == b'+' { local - offset } else { local + offset };
            (MIN_TIMESTAMP..=MAX_TIMESTAMP).contains(&utc).then_some((utc, end + 6))
        }
        _ => Some((local, end)),
    }
}

/// `YYYY-MM-DD[T ]HH:MM:SS[.F]`. The time is known to be valid, but not the date.
struct Clock {
    year: i64,
    month: i64,
    day: i64,
    /// From midnight.
    seconds: u32,
    micros: i64,
    end: usize,
}

impl Clock {
    #[inline(always)]
    fn read(text: &Window) -> Option<Self> {
        let date = date_values(text)?;
        let (time, in_range) = lanes(text, 11).between(*b"00:00:00.0000000", *b"29:59:59.9999999");
        if !matches!(text[10], b'T' | b' ') {
            return None;
        }
        // As a branch and not a count, the usual length lets the next value start at once.
        if in_range == 0x7fff {
            return Self::of_length(date, time, 15);
        }
        match in_range.trailing_ones() as usize {
            length @ (8 | 10..15) => Self::of_length(date, time, length),
            _ => None,
        }
    }

    #[inline(always)]
    fn of_length(date: Lanes, time: Lanes, length: usize) -> Option<Self> {
        // Masking pads the fraction with zeros to six digits.
        let time = time.keep(leading(length)).weigh(TIME_WEIGHTS);
        let [year_and_month, day, seconds, micros] =
            Lanes::join(date.weigh(DATE_WEIGHTS), time, [128, 1, 1, 0, 600, 1, 1000, 1]);
        (seconds < 86_400).then_some(Self {
            year: (year_and_month / 128).into(),
            month: (year_and_month % 128).into(),
            day: day.into(),
            seconds,
            micros: micros.into(),
            end: 11 + length,
        })
    }
}

/// Makes the year, the month and the day.
const DATE_WEIGHTS: [i16; 16] = [1000, 100, 10, 1, 0, 10, 1, 0, 10, 1, 0, 0, 0, 0, 0, 0];
/// Makes tens of minutes, the seconds beyond them, milliseconds and microseconds.
const TIME_WEIGHTS: [i16; 16] = [60, 6, 0, 1, 60, 0, 10, 1, 0, 100, 10, 1, 100, 10, 1, 0];

/// The digits of `YYYY-MM-DD`, each as its value.
#[inline(always)]
fn date_values(text: &Window) -> Option<Lanes> {
    let (least, most) = (*b"0000-00-00\0\0\0\0\0\0", *b"9999-19-39\xff\xff\xff\xff\xff\xff");
    let (values, in_range) = lanes(text, 0).between(least, most);
    (in_range == 0xffff).then_some(values)
}
