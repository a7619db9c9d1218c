//! Numbers, times and addresses, written as the server writes them.

use std::io::Write;

use crate::source::mysql::cursor::{Cursor, Parsed, invalid};

/// The bytes that a decimal takes for up to nine digits.
const DECIMAL_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

pub(super) fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Rewrites Rust's shortest `{:e}` form, which keeps its exponent only if that is far from zero.
pub(super) fn write_float(scientific: &str, out: &mut Vec<u8>) {
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return out.extend_from_slice(scientific.as_bytes());
    };
    let digits: Vec<_> = mantissa.bytes().filter(u8::is_ascii_digit).collect();
    let point = exponent.parse::<isize>().unwrap_or(0) + 1;
    if point < -14 || (point > 15 && digits.len() as isize <= point) {
        return out.extend_from_slice(scientific.as_bytes());
    }
    out.extend(mantissa.starts_with('-').then_some(b'-'));
    for place in point.min(1) - 1..point.max(digits.len() as isize) {
        if place == point {
            out.push(b'.');
        }
        out.push(usize::try_from(place).ok().and_then(|at| digits.get(at)).map_or(b'0', |&it| it));
    }
}

/// A decimal is big-endian groups of nine digits, all inverted if it is negative.
pub(super) fn write_decimal(
    data: &mut Cursor,
    precision: u8,
    scale: u8,
    out: &mut Vec<u8>,
) -> Parsed<()> {
    let whole =
        precision.checked_sub(scale).ok_or_else(|| invalid("a decimal's scale is wrong"))?;
    let is_negative = data.0.first().is_some_and(|first| first & 0x80 == 0);
    let mut is_first = true;
    let mut group = |digits: u8, out: &mut Vec<u8>| {
        let len = DECIMAL_BYTES[usize::from(digits)];
        if len > 0 {
            let inverted = if is_negative { (1 << (8 * len)) - 1 } else { 0 };
            let sign = u64::from(std::mem::take(&mut is_first)) << (8 * len - 1);
            write_padded(data.be(len)? ^ inverted ^ sign, digits, out);
        }
        Parsed::Ok(())
    };
    let start = out.len();
    out.push(b'0');
    group(whole % 9, out)?;
    (0..whole / 9).try_for_each(|_| group(9, out))?;
    let zeros = out[start..out.len() - 1].iter().take_while(|&&digit| digit == b'0').count();
    out.drain(start..start + zeros);
    out.extend((scale > 0).then_some(b'.'));
    (0..scale / 9).try_for_each(|_| group(9, out))?;
    group(scale % 9, out)?;
    if is_negative && out[start..].iter().any(|digit| (b'1'..=b'9').contains(digit)) {
        out.insert(start, b'-');
    }
    Ok(())
}

pub(super) fn write_date(year: u64, month: u64, day: u64, out: &mut Vec<u8>) {
    write_padded(year, 4, out);
    for part in [month, day] {
        out.push(b'-');
        write_padded(part, 2, out);
    }
}

/// From the server's packed form: the day, the time of day, and 24 bits of microseconds.
pub(super) fn write_datetime(packed: u64, digits: u8, out: &mut Vec<u8>) {
    let months = packed >> 46;
    write_date(months / 13, months % 13, packed >> 41 & 31, out);
    out.push(b' ');
    write_time((packed & ((1 << 41) - 1)) as i64, digits, out);
}

/// From the same form, which for a negative time is negated as a whole.
pub(super) fn write_time(packed: i64, digits: u8, out: &mut Vec<u8>) {
    out.extend((packed < 0).then_some(b'-'));
    let packed = packed.unsigned_abs();
    let hours = packed >> 36 & 1023;
    write_padded(hours, if hours < 100 { 2 } else { hours.ilog10() as u8 + 1 }, out);
    for part in [packed >> 30 & 63, packed >> 24 & 63] {
        out.push(b':');
        write_padded(part, 2, out);
    }
    if digits > 0 {
        out.push(b'.');
        write_padded((packed & 0xff_ffff) / 10_u64.pow(6 - u32::from(digits)), digits, out);
    }
}

/// Unlike RFC 5952, MariaDB shortens even a single group of zeros.
pub(super) fn write_inet6(address: [u8; 16], out: &mut Vec<u8>) {
    let groups = std::net::Ipv6Addr::from(address).segments();
    let run = |start: usize| groups[start..].iter().take_while(|&&group| group == 0).count();
    let start = (0..8).rev().max_by_key(|&start| run(start)).unwrap_or(0);
    let join = |groups: &[u16]| {
        groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":")
    };
    let [.., a, b, c, d] = address;
    // Writing to a vector cannot fail.
    _ = match (start, run(start)) {
        (_, 0) => write!(out, "{}", join(&groups)),
        (0, 6) => write!(out, "::{a}.{b}.{c}.{d}"),
        (0, 5) if groups[5] == 0xffff => write!(out, "::ffff:{a}.{b}.{c}.{d}"),
        (_, len) => write!(out, "{}::{}", join(&groups[..start]), join(&groups[start + len..])),
    };
}

fn write_padded(mut number: u64, digits: u8, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + usize::from(digits), b'0');
    for digit in out[start..].iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
}
