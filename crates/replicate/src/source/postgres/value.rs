//! PostgreSQL's text as a cell. Snapshots and the log both pass through here, so they agree.

use std::io::Write;

use rowonce_rows::value::{MAX_JSON_DEPTH, check_json, parse_interval, parse_time};

use super::array;
use super::types::{Scalar, Type};
use crate::source::{Kind, Rows};

const SECOND: i64 = 1_000_000;

/// Adds a value to the open row.
#[inline]
pub(super) fn push(rows: &mut Rows, of: Type, text: &[u8]) {
    let is_adjusted = match of {
        Type::Scalar(Scalar::Bool | Scalar::Integer | Scalar::Float | Scalar::Text) => {
            return rows.push(text);
        }
        Type::Scalar(scalar) if has_no_equal(scalar, text) => {
            rows.push_null();
            true
        }
        Type::Scalar(scalar) => rows.push_with(|out| write(out, scalar, text)),
        Type::Array(element, delimiter) => {
            rows.push_with(|out| array::write(out, element, delimiter, text))
        }
    };
    rows.adjusted += u64::from(is_adjusted);
}

/// Whether BigQuery's type has nothing near this value.
#[inline]
fn has_no_equal(of: Scalar, text: &[u8]) -> bool {
    match of {
        Scalar::Decimal(kind) => kind != Kind::String && !is_finite(text),
        Scalar::Interval => parse_interval(text).is_err(),
        _ => false,
    }
}

/// Whether a number is neither NaN nor infinite.
pub(super) fn is_finite(number: &[u8]) -> bool {
    number.last().is_some_and(u8::is_ascii_digit)
}

/// Appends a value, and says whether it had to be changed.
#[inline]
pub(super) fn write(out: &mut Vec<u8>, of: Scalar, text: &[u8]) -> bool {
    match of {
        Scalar::Timestamp => return write_timestamp(out, text),
        Scalar::Date if text.len() != 10 => {
            out.extend(if is_ancient(text) { b"0001-01-01" } else { b"9999-12-31" });
            return true;
        }
        Scalar::Time if text.starts_with(b"24") => {
            out.extend(b"23:59:59.999999");
            return true;
        }
        Scalar::TimeTz => return write_time_in_utc(out, text),
        Scalar::Json if !is_json(text) => {
            write_json_string(out, text);
            return true;
        }
        Scalar::Money(scale) => write_money(out, scale, text),
        Scalar::Bytea => {
            let nibble = |digit: u8| (digit & 15) + 9 * (digit >> 6 & 1);
            let pairs = text.get(2..).unwrap_or_default().as_chunks::<2>().0;
            out.extend(pairs.iter().map(|&[high, low]| nibble(high) << 4 | nibble(low)));
        }
        _ => out.extend_from_slice(text),
    }
    false
}

pub(super) fn write_json_string(out: &mut Vec<u8>, text: &[u8]) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a Vec takes any write");
}

#[inline]
fn write_timestamp(out: &mut Vec<u8>, text: &[u8]) -> bool {
    let local = text.strip_suffix(b"+00").unwrap_or(text);
    if local.len() < 19 || local[4] != b'-' || text.ends_with(b"BC") {
        let (first, last) = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999Z");
        out.extend(if is_ancient(text) { first } else { last }.as_bytes());
        return true;
    }
    let separator = out.len() + 10;
    out.extend_from_slice(local);
    out[separator] = b'T';
    out.push(b'Z');
    false
}

fn is_ancient(text: &[u8]) -> bool {
    text.starts_with(b"-") || text.ends_with(b"BC")
}

fn write_time_in_utc(out: &mut Vec<u8>, text: &[u8]) -> bool {
    let (time, zone) = text.split_at(memchr::memrchr2(b'+', b'-', text).unwrap_or(text.len()));
    let digits =
        |part: &[u8]| part.iter().fold(0, |sum, digit| (sum * 10 + i64::from(digit & 15)) % 100);
    let parts = zone.get(1..).unwrap_or_default().split(|&byte| byte == b':');
    let offset: i64 = parts.zip([3600, 60, 1]).map(|(part, unit)| digits(part) * unit).sum();
    let offset = if zone.starts_with(b"-") { -offset } else { offset };
    // Only 24:00:00 fails to parse.
    let local = parse_time(time).ok();
    let micros = (local.unwrap_or(-1) - offset * SECOND).rem_euclid(86_400 * SECOND);
    let (seconds, fraction) = (micros / SECOND, micros % SECOND);
    _ = write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction != 0 {
        _ = write!(out, ".{fraction:06}");
    }
    offset != 0 || local.is_none()
}

/// In any locale the digits are the amount in its smallest unit.
fn write_money(out: &mut Vec<u8>, scale: u8, text: &[u8]) {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    if memchr::memchr2(b'-', b'(', text).is_some() {
        out.push(b'-');
    }
    let whole = digits.clone().count().saturating_sub(scale.into());
    for (at, &digit) in digits.enumerate() {
        out.extend((at == whole).then_some(b'.'));
        out.push(digit);
    }
}

/// PostgreSQL has checked all but the depth and the pairing of surrogates.
fn is_json(text: &[u8]) -> bool {
    text.len() <= 2 * MAX_JSON_DEPTH && !text.contains(&b'\\') || check_json(text).is_ok()
}
