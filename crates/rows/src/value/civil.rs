//! DATE, TIME and DATETIME in the proleptic Gregorian calendar, and their packed wire forms.

use super::ValueError;
use super::cursor::Cursor;

/// 0001-01-01, in days from 1970.
pub const MIN_DATE: i32 = -719_162;
/// 9999-12-31, in days from 1970.
pub const MAX_DATE: i32 = 2_932_896;

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Reads `YYYY-[M]M-[D]D` as days from 1970.
pub fn parse_date(text: &[u8]) -> Result<i32, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Date);
    let days = read_date(&mut cursor)?;
    cursor.finish().map(|()| days)
}

/// Reads `[H]H:[M]M[:[S]S[.F]]` as microseconds from midnight.
pub fn parse_time(text: &[u8]) -> Result<i64, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Time);
    let micros = read_time(&mut cursor, 59)?;
    cursor.finish().map(|()| micros)
}

/// Reads a date, then optionally a space or `T` and a time, as microseconds from 1970.
pub fn parse_datetime(text: &[u8]) -> Result<i64, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::DateTime);
    let micros = read_datetime(&mut cursor, 59)?;
    cursor.finish().map(|()| micros)
}

/// The wire form of a TIME, given as microseconds from midnight and less than a day.
#[inline]
pub fn pack_time(micros: i64) -> i64 {
    let (hour, minute, second) = (micros / HOUR, micros / MINUTE % 60, micros / SECOND % 60);
    hour << 32 | minute << 26 | second << 20 | (micros % SECOND)
}

/// The microseconds from midnight of a packed TIME. Refuses stray bits and impossible fields.
#[inline]
pub fn unpack_time(packed: i64) -> Result<i64, ValueError> {
    let (hour, minute, second) = (packed >> 32, packed >> 26 & 63, packed >> 20 & 63);
    let micros = packed & 0xf_ffff;
    if !(0..24).contains(&hour) || minute > 59 || second > 59 || micros >= SECOND {
        return Err(ValueError::Time);
    }
    Ok(hour * HOUR + minute * MINUTE + second * SECOND + micros)
}

/// The wire form of a DATETIME, given as microseconds from 1970 and within the years 1 to 9999.
#[inline]
pub fn pack_datetime(micros: i64) -> i64 {
    let (year, month, day) = civil_from_days(micros.div_euclid(DAY));
    year << 46 | month << 42 | day << 37 | pack_time(micros.rem_euclid(DAY))
}

/// The microseconds from 1970 of a packed DATETIME. Refuses stray bits and impossible fields.
#[inline]
pub fn unpack_datetime(packed: i64) -> Result<i64, ValueError> {
    let days = days_from_civil(packed >> 46, packed >> 42 & 15, packed >> 37 & 31);
    match (days, unpack_time(packed & ((1 << 37) - 1))) {
        (Some(days), Ok(micros)) => Ok(i64::from(days) * DAY + micros),
        _ => Err(ValueError::DateTime),
    }
}

/// Days from 1970, if there is such a day in the years 1 to 9999.
#[inline(always)]
pub(crate) fn days_from_civil(year: i64, month: i64, day: i64) -> Option<i32> {
    // Counting from March puts the leap day last.
    const DAYS_FROM_MARCH: [u16; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    const LENGTHS: [u8; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    let index = month as usize - 1;
    if day.wrapping_sub(1) as u64 >= u64::from(LENGTHS[index]) && !is_leap_day(year, month, day) {
        return None;
    }
    let years = year as u32 - u32::from(month < 3);
    let days = years * 1461 / 4 - years / 100 + years / 400 + u32::from(DAYS_FROM_MARCH[index]);
    Some(days as i32 + day as i32 - 719_469)
}

/// The year, month and day of a count of days from 1970.
#[inline]
pub(super) fn civil_from_days(days: i64) -> (i64, i64, i64) {
    // Quarter days from 0000-03-01 make centuries and years whole numbers long.
    let quarters = 4 * (days + 719_468) + 3;
    let (century, in_century) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (year, day_of_year) = (100 * century + in_century / 1461, in_century % 1461 / 4);
    let from_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * from_march + 2) / 5 + 1;
    if from_march < 10 { (year, from_march + 3, day) } else { (year + 1, from_march - 9, day) }
}

/// `last_second` is 60 where a leap second is allowed; it rolls into the next minute.
pub(super) fn read_datetime(cursor: &mut Cursor, last_second: i64) -> Result<i64, ValueError> {
    let midnight = i64::from(read_date(cursor)?) * DAY;
    match cursor.rest {
        [b' ' | b'T' | b't', b'0'..=b'9', ..] => {
            cursor.rest = &cursor.rest[1..];
            Ok(midnight + read_time(cursor, last_second)?)
        }
        _ => Ok(midnight),
    }
}

fn read_date(cursor: &mut Cursor) -> Result<i32, ValueError> {
    let year = cursor.number(4, 4)?;
    cursor.expect(b'-')?;
    let month = cursor.number(1, 2)?;
    cursor.expect(b'-')?;
    days_from_civil(year, month, cursor.number(1, 2)?).ok_or(cursor.error)
}

fn read_time(cursor: &mut Cursor, last_second: i64) -> Result<i64, ValueError> {
    let hour = cursor.number(1, 2)?;
    cursor.expect(b':')?;
    let minute = cursor.number(1, 2)?;
    let (second, micros) =
        if cursor.eat(b':') { (cursor.number(1, 2)?, cursor.fraction()?) } else { (0, 0) };
    cursor.require(hour < 24 && minute < 60 && second <= last_second)?;
    Ok(hour * HOUR + minute * MINUTE + second * SECOND + micros)
}

#[cold]
fn is_leap_day(year: i64, month: i64, day: i64) -> bool {
    (month, day) == (2, 29) && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}
