//! The text of each type of value.

use std::io::Write;

use arrow_buffer::i256;
use base64::Engine;

use crate::value::{self, DAY_MICROS, Interval, ValueError};

#[inline]
pub(super) fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest digits that read back as the same double; a string for what JSON has no number.
#[inline]
pub(super) fn float(value: f64, out: &mut Vec<u8>) {
    match value {
        f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
        f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
        _ if value.is_nan() => out.extend_from_slice(b"\"NaN\""),
        _ => out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes()),
    }
}

/// A JSON string.
#[inline]
pub(super) fn string(text: &str, out: &mut Vec<u8>) {
    // No early exit, so that the test is vectorised.
    let needs_escape = |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if text.bytes().fold(false, needs_escape) {
        return serde_json::to_writer(out, text).expect("a string can be written to memory");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Valid JSON as it is; or, if that takes several lines, without its white space.
pub(super) fn on_one_line(json: &[u8], out: &mut Vec<u8>) {
    let json = json.trim_ascii();
    if memchr::memchr2(b'\n', b'\r', json).is_none() {
        return out.extend_from_slice(json);
    }
    let (mut in_string, mut escaped) = (false, false);
    out.extend(json.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    }));
}

pub(super) fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    let written = base64::prelude::BASE64_STANDARD.encode_slice(bytes, &mut out[start..]);
    written.expect("room was made just above");
}

pub(super) fn numeric(scaled: i128, out: &mut Vec<u8>) {
    const ONE: u64 = 1_000_000_000;
    out.extend((scaled < 0).then_some(b'-'));
    let magnitude = scaled.unsigned_abs();
    // Dividing 64 bits by a constant is a multiplication; dividing 128 is a call.
    if let Ok(small) = u64::try_from(magnitude) {
        integer(small / ONE, out);
        fraction(&digits::<9>(small % ONE), out);
    } else {
        integer(magnitude / u128::from(ONE), out);
        fraction(&digits::<9>((magnitude % u128::from(ONE)) as u64), out);
    }
}

pub(super) fn big_numeric(scaled: i256, out: &mut Vec<u8>) {
    const GROUP: u128 = 10_u128.pow(19);
    out.extend(scaled.is_negative().then_some(b'-'));
    let (low, high) = scaled.wrapping_abs().to_parts();
    let mut limbs = [(high >> 64) as u64, high as u64, (low >> 64) as u64, low as u64];
    let mut groups = [[0; 19]; 5];
    for group in groups.iter_mut().rev() {
        let mut remainder = 0;
        for limb in &mut limbs {
            let dividend = remainder << 64 | u128::from(*limb);
            (*limb, remainder) = ((dividend / GROUP) as u64, dividend % GROUP);
        }
        *group = digits(remainder as u64);
    }
    let (whole, after_point) = groups.as_flattened().split_at(3 * 19);
    let first = whole.iter().position(|&digit| digit != b'0').unwrap_or(whole.len() - 1);
    out.extend_from_slice(&whole[first..]);
    fraction(after_point, out);
}

pub(super) fn date(days: i32, out: &mut Vec<u8>) -> Result<(), ValueError> {
    if !(value::MIN_DATE..=value::MAX_DATE).contains(&days) {
        return Err(ValueError::Date);
    }
    let packed = value::pack_datetime(i64::from(days) * DAY_MICROS) as u64;
    let mut text = *b"YYYY-MM-DD";
    text[..4].copy_from_slice(&digits::<4>(packed >> 46));
    text[5..7].copy_from_slice(&digits::<2>(packed >> 42 & 15));
    text[8..].copy_from_slice(&digits::<2>(packed >> 37 & 31));
    out.extend_from_slice(&text);
    Ok(())
}

pub(super) fn time(micros: i64, out: &mut Vec<u8>) -> Result<(), ValueError> {
    if !(0..DAY_MICROS).contains(&micros) {
        return Err(ValueError::Time);
    }
    let (seconds, micros) = (micros as u64 / 1_000_000, micros as u64 % 1_000_000);
    let mut text = *b"HH:MM:SS";
    text[..2].copy_from_slice(&digits::<2>(seconds / 3600));
    text[3..5].copy_from_slice(&digits::<2>(seconds / 60 % 60));
    text[6..].copy_from_slice(&digits::<2>(seconds % 60));
    out.extend_from_slice(&text);
    fraction(&digits::<6>(micros), out);
    Ok(())
}

pub(super) fn datetime(micros: i64, out: &mut Vec<u8>) -> Result<(), ValueError> {
    // An `i64` of microseconds has about 10^8 days, so the cast keeps them.
    date(micros.div_euclid(DAY_MICROS) as i32, out).map_err(|_| ValueError::DateTime)?;
    out.push(b'T');
    time(micros.rem_euclid(DAY_MICROS), out)
}

pub(super) fn interval(interval: Interval, out: &mut Vec<u8>) {
    _ = write!(out, "{interval}");
    if interval.micros % 1_000_000 != 0 {
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// A point and the digits without their trailing zeros, unless all are zeros.
#[inline(always)]
fn fraction(digits: &[u8], out: &mut Vec<u8>) {
    if let Some(last) = digits.iter().rposition(|&digit| digit != b'0') {
        // Copying all of them and cutting back is faster than a copy of varying length.
        let end = out.len() + last + 2;
        out.push(b'.');
        out.extend_from_slice(digits);
        out.truncate(end);
    }
}

/// The last `N` digits, with leading zeros.
#[inline]
fn digits<const N: usize>(mut number: u64) -> [u8; N] {
    let mut digits = [0; N];
    let (odd, pairs) = digits.as_rchunks_mut();
    for pair in pairs.iter_mut().rev() {
        (*pair, number) = (PAIRS[(number % 100) as usize], number / 100);
    }
    odd.fill(b'0' + (number % 10) as u8);
    digits
}

static PAIRS: [[u8; 2]; 100] = {
    let (mut pairs, mut number) = ([[0; 2]; 100], 0);
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};
