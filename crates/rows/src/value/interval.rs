//! INTERVAL.

use std::fmt;

use super::ValueError;
use super::civil::{HOUR, MINUTE, SECOND};
use super::cursor::Cursor;

/// An INTERVAL: three parts that never carry into each other. Displays in BigQuery's canonical form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    /// Years and months, within ±120,000.
    pub months: i32,
    /// Days, within ±3,660,000.
    pub days: i32,
    /// The time part, within ±87,840,000 hours.
    pub micros: i64,
}

/// Reads BigQuery's `[±]Y-M [±]D [±]H:M:S[.F]`, or ISO 8601's `P1Y2M3W4DT5H6M7.5S`.
///
/// In the ISO form the whole and each part may have a sign.
pub fn parse_interval(text: &[u8]) -> Result<Interval, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Interval);
    let sign = i128::from(cursor.sign());
    let [months, days, micros] = if cursor.eat(b'P') {
        read_iso(&mut cursor)?.map(|part| sign * part)
    } else {
        read_canonical(&mut cursor, sign)?
    };
    cursor.finish()?;
    Interval::checked(months, days, micros)
}

impl Interval {
    /// Builds an interval, or refuses parts beyond BigQuery's limits.
    pub fn checked(months: i128, days: i128, micros: i128) -> Result<Self, ValueError> {
        if months.unsigned_abs() > 120_000
            || days.unsigned_abs() > 3_660_000
            || micros.unsigned_abs() > 87_840_000 * HOUR as u128
        {
            return Err(ValueError::IntervalRange);
        }
        Ok(Self { months: months as i32, days: days as i32, micros: micros as i64 })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |negative| if negative { "-" } else { "" };
        let (months, micros) = (self.months.unsigned_abs(), self.micros.unsigned_abs());
        write!(f, "{}{}-{} {} ", sign(self.months < 0), months / 12, months % 12, self.days)?;
        let seconds = micros / 1_000_000;
        let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
        write!(f, "{}{hours}:{minutes}:{}", sign(self.micros < 0), seconds % 60)?;
        match micros % 1_000_000 {
            0 => Ok(()),
            fraction if fraction % 1000 == 0 => write!(f, ".{:03}", fraction / 1000),
            fraction => write!(f, ".{fraction:06}"),
        }
    }
}

fn read_canonical(cursor: &mut Cursor, sign: i128) -> Result<[i128; 3], ValueError> {
    let years = number_before(cursor, b'-')?;
    let months = number_before(cursor, b' ')?;
    let days = i128::from(cursor.sign()) * number_before(cursor, b' ')?;
    let time_sign = i128::from(cursor.sign());
    let hours = number_before(cursor, b':')?;
    let minutes = number_before(cursor, b':')?;
    let seconds = cursor.number(1, 2)?;
    cursor.require(months < 12 && minutes < 60 && seconds < 60)?;
    let micros = (hours * 60 + minutes) * i128::from(MINUTE)
        + i128::from(seconds * SECOND + cursor.fraction()?);
    Ok([sign * (years * 12 + months), days, time_sign * micros])
}

fn number_before(cursor: &mut Cursor, separator: u8) -> Result<i128, ValueError> {
    let number = cursor.number(1, 18)?;
    cursor.expect(separator).map(|()| number.into())
}

fn read_iso(cursor: &mut Cursor) -> Result<[i128; 3], ValueError> {
    // Each unit's letter, the part that it adds to, and its size there.
    const DATE_UNITS: &[(u8, usize, i64)] =
        &[(b'Y', 0, 12), (b'M', 0, 1), (b'W', 1, 7), (b'D', 1, 1)];
    const TIME_UNITS: &[(u8, usize, i64)] =
        &[(b'H', 2, HOUR), (b'M', 2, MINUTE), (b'S', 2, SECOND)];
    let (mut parts, mut units, mut in_time) = ([0; 3], DATE_UNITS.iter(), false);
    loop {
        if !in_time && cursor.eat(b'T') {
            (units, in_time) = (TIME_UNITS.iter(), true);
        }
        let (sign, count, fraction) = (cursor.sign(), cursor.number(1, 18)?, cursor.fraction()?);
        let &(letter, part, size) = units.find(|unit| cursor.eat(unit.0)).ok_or(cursor.error)?;
        cursor.require(fraction == 0 || letter == b'S')?;
        parts[part] += i128::from(sign * count) * i128::from(size) + i128::from(sign * fraction);
        if cursor.rest.is_empty() {
            return Ok(parts);
        }
    }
}
