//! From Oracle's text to a cell. Snapshots and the log both come through here, so they agree.

use std::fmt::LowerExp;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::redo::{Function, Value};
use super::types::{self, Type};
use crate::source::Rows;

/// The text of a value in the log, if it is written as values of this type are.
pub(super) fn text_of<'a>(of: Type, value: &'a Value<'_>) -> Option<&'a str> {
    use Function as F;
    match (of, value) {
        (Type::Number(_) | Type::BinaryFloat | Type::BinaryDouble, Value::Text(text))
        | (Type::Text { .. } | Type::RowId, Value::Text(text))
        | (Type::Raw, Value::Call(F::HexToRaw, text, None))
        | (Type::Date, Value::Call(F::ToDate, text, None))
        | (Type::Timestamp | Type::Local, Value::Call(F::ToTimestamp, text, None))
        | (Type::Zoned | Type::Local, Value::Call(F::ToTimestampTz, text, None))
        | (Type::Months, Value::Call(F::ToYmInterval, text, None))
        | (Type::Seconds, Value::Call(F::ToDsInterval, text, None)) => Some(text),
        (Type::Date, Value::Call(F::ToDate, text, Some(format)))
            if format == types::DATE || *format == types::DATE[1..] =>
        {
            Some(text)
        }
        _ => None,
    }
}

/// Adds a cell. None if the text is no value of this type.
pub(super) fn push(of: Type, value: &[u8], rows: &mut Rows) -> Option<()> {
    let text = || str::from_utf8(value).ok().map(str::trim);
    match of {
        _ if value.is_empty() => rows.push_null(),
        Type::Text { .. } | Type::RowId | Type::Clob | Type::Blob => rows.push(value),
        Type::Number(_) => rows.push(decimal(text()?)?.as_bytes()),
        Type::BinaryFloat => rows.push(float::<f32>(text()?)?.as_bytes()),
        Type::BinaryDouble => rows.push(float::<f64>(text()?)?.as_bytes()),
        Type::Raw if value.len().is_multiple_of(2) && value.iter().all(u8::is_ascii_hexdigit) => {
            rows.push(&value.to_ascii_uppercase());
        }
        Type::Raw => return None,
        Type::Months | Type::Seconds => rows.push(interval(of, text()?)?.as_bytes()),
        Type::Date | Type::Timestamp | Type::Zoned | Type::Local => {
            let (time, is_adjusted) = time(of, text()?)?;
            rows.adjusted += u64::from(is_adjusted);
            match time {
                Some(time) => rows.push(time.to_string().as_bytes()),
                None => rows.push_null(),
            }
        }
    }
    Some(())
}

/// Plain digits with no needless zero, from such as `-.50` and `1.0E+125`.
fn decimal(text: &str) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = text.split_once(['E', 'e']).unwrap_or((text, "0"));
    let exponent = exponent.parse::<isize>().ok().filter(|it| (-200..=200).contains(it))?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if !is_digits(&all) {
        return None;
    }
    let digits = all.trim_start_matches('0');
    let point = digits.len() as isize - fraction.len() as isize + exponent;
    let digits = digits.trim_end_matches('0');
    let zeros = |count: usize| "0".repeat(count);
    Some(match point.unsigned_abs() {
        _ if digits.is_empty() => "0".into(),
        count if point <= 0 => format!("{sign}0.{}{digits}", zeros(count)),
        at if at >= digits.len() => format!("{sign}{digits}{}", zeros(at - digits.len())),
        at => format!("{sign}{}.{}", &digits[..at], &digits[at..]),
    })
}

/// The shortest digits that give the same number.
fn float<T: FromStr + LowerExp>(text: &str) -> Option<String> {
    text.parse::<T>().ok().map(|number| format!("{number:e}"))
}

/// `+1-02` or `-3 04:05:06.5`, whatever the column's precision.
fn interval(of: Type, text: &str) -> Option<String> {
    let (sign, rest) = text.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))?;
    if of == Type::Months {
        let [years, months] = numbers(rest, '-')?;
        return Some(format!("{sign}{years}-{months:02}"));
    }
    let (days, clock) = rest.split_once(' ')?;
    let ([days], ([hours, minutes, seconds], nanos)) = (numbers(days, ' ')?, clock_of(clock)?);
    let fraction = format!(".{nanos:09}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(format!("{sign}{days} {hours:02}:{minutes:02}:{seconds:02}{fraction}"))
}

/// The time in UTC, and whether BigQuery cannot hold it as it was.
fn time(of: Type, text: &str) -> Option<(Option<DateTime>, bool)> {
    let mut parts = text.split_ascii_whitespace();
    let (date, clock) = (parts.next()?, parts.next()?);
    let offset = match (of, parts.next()) {
        (Type::Zoned | Type::Local, Some(zone)) => offset_of(zone)?,
        (Type::Date | Type::Timestamp | Type::Local, None) => 0,
        _ => return None,
    };
    let (sign, date) = date.strip_prefix('-').map_or((1, date), |rest| (-1, rest));
    let ([year, month, day], ([hour, minute, second], nanos)) =
        (numbers(date, '-')?, clock_of(clock)?);
    // A year of two digits would mean that the session's formats were not ours.
    if parts.next().is_some() || date.find('-') != Some(4) {
        return None;
    }
    let first = DateTime::constant(1, 1, 1, 0, 0, 0, 0);
    if sign * year < 1 {
        return Some((Some(first), true));
    }
    let small = |number| i8::try_from(number).ok();
    let (month, day) = (small(month)?, small(day)?);
    let (hour, minute, second) = (small(hour)?, small(minute)?, small(second)?);
    let finer = nanos % 1000;
    let Ok(local) = DateTime::new(year as i16, month, day, hour, minute, second, nanos - finer)
    else {
        // Oracle's calendar is Julian until 1582, and has leap days that BigQuery's lacks.
        return (year < 1582 && year % 100 == 0 && (month, day) == (2, 29)).then_some((None, true));
    };
    Some(match local.checked_sub(SignedDuration::from_mins(offset)) {
        Ok(utc) if utc < first => (Some(first), true),
        Ok(utc) => (Some(utc), finer != 0),
        Err(_) => (Some(DateTime::constant(9999, 12, 31, 23, 59, 59, 999_000_000)), true),
    })
}

/// In minutes.
fn offset_of(zone: &str) -> Option<i64> {
    let (sign, rest) = match zone.split_at_checked(1)? {
        ("+", rest) => (1, rest),
        ("-", rest) => (-1, rest),
        _ => return None,
    };
    let [hours @ 0..=15, minutes @ 0..60] = numbers(rest, ':')? else { return None };
    Some(i64::from(sign * (hours * 60 + minutes)))
}

/// With nanoseconds. A type without a fraction still has the point.
fn clock_of(text: &str) -> Option<([i32; 3], i32)> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [nanos] = numbers(&format!("{fraction:0<9}"), ' ').filter(|_| fraction.len() <= 9)?;
    Some((numbers(clock, ':')?, nanos))
}

fn numbers<const N: usize>(text: &str, separator: char) -> Option<[i32; N]> {
    let mut parts = text.split(separator);
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = parts.next().filter(|part| is_digits(part))?.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
