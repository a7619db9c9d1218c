//! TIMESTAMP: a DATETIME in a zone.

use std::sync::LazyLock;

use jiff::tz::{AmbiguousOffset, TimeZoneDatabase};

use super::ValueError;
use super::civil::{self, DAY, HOUR, MINUTE, SECOND};
use super::cursor::Cursor;

/// 0001-01-01T00:00:00Z, in microseconds from 1970. Also the first DATETIME.
pub const MIN_TIMESTAMP: i64 = -62_135_596_800_000_000;
/// 9999-12-31T23:59:59.999999Z, in microseconds from 1970. Also the last DATETIME.
pub const MAX_TIMESTAMP: i64 = 253_402_300_799_999_999;

/// Reads a DATETIME and an optional zone, as microseconds from 1970 in UTC.
///
/// The zone is `Z`, an offset (`-8`, `+0530`, `+05:30`, `+05:30:00`), or a space and an IANA name;
/// without one it is UTC. A local time that a change of clocks skips or repeats takes the offset
/// from before the change. Second 60 rolls into the next minute. A zone in brackets after an
/// offset, as RFC 9557 writes it, is ignored, since the offset already fixes the instant.
pub fn parse_timestamp(text: &[u8]) -> Result<i64, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Timestamp);
    let local = civil::read_datetime(&mut cursor, 60)?;
    let offset = match cursor.rest {
        [] | b" UTC" => 0,
        [b'Z' | b'z' | b'+' | b'-', ..] | [b' ', b'+' | b'-', ..] | b" Z" => {
            read_offset(cursor.rest)?
        }
        [b' ', name @ ..] => named_offset(name, local).ok_or(ValueError::Zone)?,
        _ => return Err(ValueError::Timestamp),
    };
    let micros = local - offset;
    cursor.require((MIN_TIMESTAMP..=MAX_TIMESTAMP).contains(&micros)).map(|()| micros)
}

fn read_offset(text: &[u8]) -> Result<i64, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Zone);
    cursor.eat(b' ');
    let mut offset = 0;
    if !cursor.eat(b'Z') {
        let sign = cursor.sign();
        let (hours, minutes, seconds) = if let Some(digits) = cursor.rest.first_chunk::<4>()
            && digits.iter().all(u8::is_ascii_digit)
        {
            let both = cursor.number(4, 4)?;
            (both / 100, both % 100, 0)
        } else {
            let hours = cursor.number(1, 2)?;
            let mut part = || if cursor.eat(b':') { cursor.number(1, 2) } else { Ok(0) };
            (hours, part()?, part()?)
        };
        cursor.require(hours < 24 && minutes < 60 && seconds < 60)?;
        offset = sign * (hours * HOUR + minutes * MINUTE + seconds * SECOND);
    }
    while cursor.eat(b'[') {
        cursor.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-:=!.".contains(byte));
        cursor.expect(b']')?;
    }
    cursor.finish().map(|()| offset)
}

fn named_offset(name: &[u8], local: i64) -> Option<i64> {
    // The bundled rules, not the machine's: the same text is the same instant everywhere.
    static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
    let zone = ZONES.get(str::from_utf8(name).ok()?).ok().filter(|zone| !zone.is_unknown())?;
    let (year, month, day) = civil::civil_from_days(local.div_euclid(DAY));
    let time = local.rem_euclid(DAY);
    let date = jiff::civil::Date::new(year as i16, month as i8, day as i8).ok()?;
    let clock =
        date.at((time / HOUR) as i8, (time / MINUTE % 60) as i8, (time / SECOND % 60) as i8, 0);
    let (AmbiguousOffset::Unambiguous { offset }
    | AmbiguousOffset::Gap { before: offset, .. }
    | AmbiguousOffset::Fold { before: offset, .. }) = zone.to_ambiguous_timestamp(clock).offset();
    Some(i64::from(offset.seconds()) * SECOND)
}
