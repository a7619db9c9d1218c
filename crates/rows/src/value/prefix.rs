//! Fast readers for the usual spelling of each type, found at the start of a window of input.
//!
//! Each gives the value and the length of its text. `None` is no verdict: the caller then finds the
//! text's end and asks the full parser, which must agree wherever these answer. Numbers are taken
//! only as JSON spells them, so that JSON and CSV share this code.

use std::hint::select_unpredictable;

use super::civil::{SECOND, days_from_civil};
use super::{MAX_TIMESTAMP, MIN_TIMESTAMP};
use crate::scan::Lanes;

/// Long enough that a word read at any offset below 32 needs no bounds check.
pub(crate) const WINDOW: usize = 40;
pub(crate) type Window = [u8; WINDOW];

#[inline(always)]
pub(crate) fn boolean(text: &Window) -> Option<(bool, usize)> {
    let word = word(text, 0);
    let is_true = word as u32 == u32::from_le_bytes(*b"true");
    // Nothing may branch on the value itself, which no processor can predict.
    let spelling = select_unpredictable(is_true, FALSE, word & 0xff_ffff_ffff);
    (spelling == FALSE).then_some((is_true, 5 - usize::from(is_true)))
}

#[inline(always)]
pub(crate) fn int64(text: &Window) -> Option<(i64, usize)> {
    let whole = Whole::read(text)?;
    if matches!(text[whole.end & 31], b'.' | b'e' | b'E') {
        return None;
    }
    let value = i64::try_from(whole.value(text)).ok()?;
    Some((select_unpredictable(whole.negative, -value, value), whole.end))
}

#[inline(always)]
pub(crate) fn float64(text: &Window) -> Option<(f64, usize)> {
    let whole = Whole::read(text)?;
    let (mantissa, scale, end) = whole.with_fraction(text)?;
    let bits = nearest_double(mantissa, scale)? | u64::from(whole.negative) << 63;
    Some((f64::from_bits(bits), end))
}

#[inline(always)]
pub(crate) fn numeric(text: &Window) -> Option<(i128, usize)> {
    let whole = Whole::read(text)?;
    let (mantissa, scale, end) = whole.with_fraction(text)?;
    let value = i128::from(mantissa) * i128::from(*POWERS_OF_TEN.get(9usize.checked_sub(scale)?)?);
    Some((select_unpredictable(whole.negative, -value, value), end))
}

/// A NUMERIC that is all of a text of 4 to 8 digits and a point, as most prices are.
///
/// It stays in registers: loading a window just after copying text into it stalls the processor.
#[inline(always)]
pub(crate) fn short_numeric(text: &[u8]) -> Option<u64> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let (head, tail) = (text.first_chunk()?, text.last_chunk()?);
    let padding = 8 * 8usize.checked_sub(text.len())?;
    let [head, tail] = [head, tail].map(|half| u32::from_le_bytes(*half) ^ 0x3030_3030);
    // Each digit is now its own value, and the last is the top byte.
    let word = u64::from(head) << padding | u64::from(tail) << 32;
    let others = (word | word.wrapping_add(0x76 * ONES)) & (0x80 * ONES);
    let point = others.trailing_zeros() & 56;
    if others != 0x80 << point || (word >> point) as u8 != b'.' ^ 0x30 {
        return None;
    }
    let whole = (1 << point) - 1;
    let digits = (word & whole) << 8 | word & (!whole << 8);
    Some(eight_digits(digits) * POWERS_OF_TEN[2 + point as usize / 8])
}

#[inline(always)]
pub(crate) fn date(text: &Window) -> Option<(i32, usize)> {
    let is_date = Lanes::new(*text.first_chunk()?).digits() & 0x3ff == DATE_DIGITS;
    if !is_date || word(text, 0) & DASHES_MASK != DASHES {
        return None;
    }
    let (year, month, day) = date_fields(text);
    Some((days_from_civil(year, month, day)?, 10))
}

/// Gives the packed form.
#[inline(always)]
pub(crate) fn datetime(text: &Window) -> Option<(i64, usize)> {
    let (Clock { hour, minute, second, micros }, end) = clock(text)?;
    let (year, month, day) = date_fields(text);
    days_from_civil(year, month, day)?;
    let time = hour << 32 | minute << 26 | second << 20 | micros;
    Some((year << 46 | month << 42 | day << 37 | time, end))
}

#[inline(always)]
pub(crate) fn timestamp(text: &Window) -> Option<(i64, usize)> {
    let (Clock { hour, minute, second, micros }, end) = clock(text)?;
    let (year, month, day) = date_fields(text);
    let days = i64::from(days_from_civil(year, month, day)?);
    let local = (days * 86_400 + hour * 3600 + minute * 60 + second) * SECOND + micros;
    match word(text, end).to_le_bytes() {
        [b'Z', ..] => Some((local, end + 1)),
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

const FALSE: u64 = u64::from_le_bytes(*b"false\0\0\0");
const LOW_NIBBLES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
/// Where `YYYY-MM-DD` has digits, read from the right.
const DATE_DIGITS: u32 = 0b11_0110_1111;
const DATETIME_DIGITS: u32 = 0b1_1011_0110 << 10 | DATE_DIGITS;
const DASHES: u64 = u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
const DASHES_MASK: u64 = 0xff00_00ff_0000_0000;
const COLONS: u64 = u64::from_le_bytes(*b"\0\0:\0\0:\0\0");
const COLONS_MASK: u64 = 0x0000_ff00_00ff_0000;

const POWERS_OF_TEN: [u64; 20] = {
    let (mut powers, mut exponent) = ([1; 20], 1);
    while exponent < 20 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// For each power of ten, the top 64 bits of its reciprocal, and the shift that made them so.
const RECIPROCALS: [(u64, u32); 20] = {
    let (mut reciprocals, mut exponent) = ([(1 << 63, 63); 20], 1);
    while exponent < 20 {
        let shift = 64 + POWERS_OF_TEN[exponent].ilog2();
        reciprocals[exponent] =
            (((1u128 << shift) / POWERS_OF_TEN[exponent] as u128) as u64, shift);
        exponent += 1;
    }
    reciprocals
};

/// The sign and the digits before the point.
struct Whole {
    negative: bool,
    digits: usize,
    end: usize,
    /// One bit for each byte from `end` on that is no digit.
    stops: u64,
}

impl Whole {
    #[inline(always)]
    fn read(text: &Window) -> Option<Self> {
        let negative = text[0] == b'-';
        let stops = !u64::from(digit_bits(text) | u32::from(negative));
        let end = stops.trailing_zeros() as usize;
        let digits = end - usize::from(negative);
        let most = select_unpredictable(text[usize::from(negative)] == b'0', 1, 19);
        (digits.wrapping_sub(1) < most).then_some(Self { negative, digits, end, stops })
    }

    #[inline(always)]
    fn value(&self, text: &Window) -> u64 {
        number(text, usize::from(self.negative), self.digits)
    }

    /// All digits as one number, how many of them follow the point, and where they end.
    #[inline(always)]
    fn with_fraction(&self, text: &Window) -> Option<(u64, usize, usize)> {
        if text[self.end & 31] != b'.' {
            return (text[self.end & 31] | 0x20 != b'e').then(|| (self.value(text), 0, self.end));
        }
        let end = (self.stops & (self.stops - 1)).trailing_zeros() as usize;
        let scale = end - self.end - 1;
        if scale == 0 || scale > 18 || self.digits + scale > 19 || text[end & 31] | 0x20 == b'e' {
            return None;
        }
        let fraction = number(text, self.end + 1, scale);
        Some((self.value(text) * POWERS_OF_TEN[scale] + fraction, scale, end))
    }
}

/// The bits of the double nearest to `mantissa / 10^scale`, unless that is too close to call.
#[inline(always)]
fn nearest_double(mantissa: u64, scale: usize) -> Option<u64> {
    if mantissa == 0 {
        return Some(0);
    }
    let (reciprocal, shift) = *RECIPROCALS.get(scale)?;
    let zeros = mantissa.leading_zeros();
    let product = ((u128::from(mantissa << zeros) * u128::from(reciprocal)) >> 64) as u64;
    // The product has 63 or 64 bits, of which a double keeps 53. Two truncations left it up to 2
    // short, which matters only just below and at the halfway point.
    let spare = 10 + (product >> 63) as u32;
    let nudged = (product >> (spare - 1)) + 1;
    if product.wrapping_add(1 + (1 << (spare - 1))) & ((1 << spare) - 1) <= 1 {
        return None;
    }
    // The leading bit of the 53, and any carry out of them, adds itself to the exponent.
    let exponent = 1022 + 52 + 64 + spare - zeros - shift;
    Some((u64::from(exponent) << 52) + (nudged >> 1))
}

struct Clock {
    hour: i64,
    minute: i64,
    second: i64,
    micros: i64,
}

/// Checks the shape `YYYY-MM-DD[T ]HH:MM:SS[.F]`, and reads its time.
#[inline(always)]
fn clock(text: &Window) -> Option<(Clock, usize)> {
    let digits = digit_bits(text);
    let time = word(text, 11);
    let mismatch = u64::from(digits & 0x7_ffff ^ DATETIME_DIGITS)
        | (word(text, 0) & DASHES_MASK ^ DASHES)
        | (time & COLONS_MASK ^ COLONS);
    if mismatch != 0 || !matches!(text[10], b'T' | b' ') {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = pairs(time).map(i64::from);
    let (mut micros, mut end) = (0, 19);
    if text[19] == b'.' {
        let count = (digits >> 20).trailing_ones() as usize;
        if !(1..=6).contains(&count) {
            return None;
        }
        // Masking pads the fraction with zeros to six digits.
        micros = eight_digits((word(text, 20) & LOW_NIBBLES >> (64 - 8 * count)) << 16) as i64;
        end = 20 + count;
    }
    (hour < 24 && minute < 60 && second < 60)
        .then_some((Clock { hour, minute, second, micros }, end))
}

#[inline(always)]
fn date_fields(text: &Window) -> (i64, i64, i64) {
    let [century, _, year, _, _, month, _, _] = pairs(word(text, 0)).map(i64::from);
    (century * 100 + year, month, i64::from((text[8] & 15) * 10 + (text[9] & 15)))
}

/// In each byte, the two-digit number that starts there.
#[inline(always)]
fn pairs(word: u64) -> [u8; 8] {
    let digits = word & LOW_NIBBLES;
    (digits * 10 + (digits >> 8)).to_le_bytes()
}

/// The value of `count` digits, from 1 to 19.
#[inline(always)]
fn number(text: &Window, at: usize, count: usize) -> u64 {
    let part = |at, count: usize| eight_digits((word(text, at) & LOW_NIBBLES) << (64 - 8 * count));
    if count <= 8 {
        part(at, count)
    } else if count <= 13 {
        part(at, count - 8) * 100_000_000 + part(at + count - 8, 8)
    } else {
        // Doubles in full precision have 14 to 19 digits, which all take this one branch.
        let head = part(at, count - 13) * 100_000 + part(at + count - 13, 5);
        head * 100_000_000 + part(at + count - 8, 8)
    }
}

/// Joins eight digit values, the lowest byte being the most significant.
#[inline(always)]
pub(super) fn eight_digits(digits: u64) -> u64 {
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn digit_bits(text: &Window) -> u32 {
    let (halves, _) = text.as_chunks();
    Lanes::new(halves[0]).digits() | Lanes::new(halves[1]).digits() << 16
}

#[inline(always)]
fn word(text: &Window, at: usize) -> u64 {
    text[at & 31..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

#[cfg(test)]
mod tests {
    use super::short_numeric;
    use crate::value::parse_numeric;

    #[test]
    fn short_numeric_agrees_with_the_parser() {
        let (mut rng, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100_000 {
            let byte = |_| match rng.u8(..16) {
                0 => rng.u8(..),
                1 | 2 => b'.',
                _ => rng.u8(b'0'..=b'9'),
            };
            let text: Vec<u8> = (0..10).map(byte).collect();
            let text = &text[..rng.usize(..=10)];
            if let Some(value) = short_numeric(text) {
                assert_eq!(parse_numeric(text), Ok(value.into()), "{}", text.escape_ascii());
                answered += 1;
            }
        }
        assert!(answered > 10_000);
    }
}
