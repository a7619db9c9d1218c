//! Integers and decimals of up to 19 digits, without an exponent.

use std::hint::select_unpredictable;

use super::{Window, lanes, word};
use crate::scan::Lanes;

#[inline(always)]
pub(crate) fn int64(text: &Window) -> Option<(i64, usize)> {
    let Decimal { negative, mantissa, scale, end, .. } = match Extent::whole(text, 1) {
        short if short.end < 16 => short.read_short(text)?,
        _ => Extent::whole(text, 2).read_long(text)?,
    };
    let value = i64::try_from(drop_zeros(mantissa, scale)).ok()?;
    (text[end & 31] != b'.').then_some((select_unpredictable(negative, -value, value), end))
}

#[inline(always)]
pub(crate) fn float64(text: &Window) -> Option<(f64, usize)> {
    let (bits, Decimal { negative, end, .. }) = if Extent::is_short(text) {
        let it = Extent::decimal(text, 1)?.read_short(text)?;
        // The mantissa is even and below 2^54. So both sides are exact, and the quotient is nearest.
        ((it.mantissa.cast_signed() as f64 / EXACT_POWERS[it.scale & 15]).to_bits(), it)
    } else {
        let it = Extent::decimal(text, 2)?.read_long(text)?;
        (nearest_double(it.mantissa, it.scale)?, it)
    };
    Some((f64::from_bits(bits | u64::from(negative) << 63), end))
}

#[inline(always)]
pub(crate) fn numeric(text: &Window) -> Option<(i128, usize)> {
    let Decimal { negative, mantissa, scale, decimals, end } = if Extent::is_short(text) {
        Extent::decimal(text, 1)?.read_short(text)?
    } else {
        Extent::decimal(text, 2)?.read_long(text)?
    };
    let value = match scale.checked_sub(9) {
        Some(_) if decimals > 9 => return None,
        Some(zeros) => i128::from(drop_zeros(mantissa, zeros)),
        None => i128::from(mantissa) * i128::from(POWERS_OF_TEN[9 - scale]),
    };
    Some((select_unpredictable(negative, -value, value), end))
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
    // With the point at a constant place for cents, the shifts and masks are constants too.
    if others == 0x80 << 40 {
        return without_point(word, 40);
    }
    let point = others.trailing_zeros() & 56;
    if others == 0x80 << point { without_point(word, point) } else { None }
}

/// `word` has digit values in all bytes but the one at bit `point`.
#[inline(always)]
fn without_point(word: u64, point: u32) -> Option<u64> {
    let whole = (1 << point) - 1;
    let digits = (word & whole) << 8 | word & (!whole << 8);
    let value = eight_digits(digits) * POWERS_OF_TEN[2 + point as usize / 8];
    ((word >> point) as u8 == b'.' ^ 0x30).then_some(value)
}

/// A number as `mantissa / 10^scale`.
///
/// The mantissa is its digits padded with zeros to 16 or 19. Digits that stay where the text has
/// them need no shifting into place, and are joined all at once.
struct Decimal {
    negative: bool,
    mantissa: u64,
    /// At most 18.
    scale: usize,
    /// How many digits follow the point.
    decimals: usize,
    end: usize,
}

/// Where the parts of a number lie. Each way to find them looks at 16 bytes times `halves`.
#[derive(Clone, Copy)]
struct Extent {
    sign: usize,
    /// How many digits come before the point, and after it.
    whole: usize,
    decimals: usize,
    may_have_point: bool,
    end: usize,
}

impl Extent {
    #[inline(always)]
    fn is_short(text: &Window) -> bool {
        outside(text, 1, b'-') != 0
    }

    #[inline(always)]
    fn whole(text: &Window, halves: usize) -> Self {
        let sign = usize::from(text[0] == b'-');
        let end = (outside(text, halves, b'0') ^ sign as u32).trailing_zeros() as usize;
        Self { sign, whole: end - sign, decimals: 0, may_have_point: false, end }
    }

    #[inline(always)]
    fn decimal(text: &Window, halves: usize) -> Option<Self> {
        // The next value waits for the end, so that is found in one step: from `-` to `9` there is
        // only the point, a slash and the digits.
        let stops = outside(text, halves, b'-');
        let end = stops.trailing_zeros() as usize;
        let Self { sign, whole, end: point, .. } = Self::whole(text, halves);
        let mut decimals = 0;
        if point != end {
            let others = outside(text, halves, b'0') ^ sign as u32;
            let second = (others & others.wrapping_sub(1)).trailing_zeros() as usize;
            decimals = end - point - 1;
            if text[point & 31] != b'.' || second != end || decimals == 0 {
                return None;
            }
        }
        Some(Self { sign, whole, decimals, may_have_point: true, end })
    }

    /// For at most 15 digits.
    #[inline(always)]
    fn read_short(self, text: &Window) -> Option<Decimal> {
        let Self { sign, whole, decimals, end, .. } = self;
        let mut digits = lanes(text, sign);
        if self.may_have_point {
            digits = digits.blend(leading(whole), lanes(text, sign + 1));
        }
        let mantissa = digits.keep(leading(whole + decimals)).sixteen_digits();
        if mantissa < LEAST_MANTISSAS[whole & 31] || text[end & 31] | 0x20 == b'e' {
            return None;
        }
        let scale = 16usize.wrapping_sub(whole);
        Some(Decimal { negative: sign == 1, mantissa, scale, decimals, end })
    }

    #[inline(always)]
    fn read_long(self, text: &Window) -> Option<Decimal> {
        let Self { sign, whole, decimals, .. } = self;
        if whole + decimals > 19 || whole > 16 && decimals > 0 {
            return None;
        }
        let head = self.read_short(text)?;
        let kept = u64::from_le_bytes(*DIGIT_MASKS[48 - (whole + decimals)..].first_chunk()?);
        let tail = word(text, sign + 16 + usize::from(decimals > 0)) & kept;
        let tail = (tail.wrapping_mul(10 << 8 | 1) >> 8 & 0xff) * 10 + (tail >> 16);
        Some(Decimal { mantissa: head.mantissa * 1000 + tail, scale: 19 - whole, ..head })
    }
}

/// A bit for each byte that is below `least` or above `9`.
#[inline(always)]
fn outside(text: &Window, halves: usize, least: u8) -> u32 {
    let half = |at| lanes(text, at).outside(least, b'9') << at;
    if halves == 1 { half(0) } else { half(0) | half(16) }
}

/// The mask that turns the first `count` digits into their values, and the other bytes into zeros.
#[inline(always)]
pub(super) fn leading(count: usize) -> Lanes {
    Lanes::new(*DIGIT_MASKS[32 - (count & 31)..].first_chunk().expect("it starts in the first 33"))
}

const DIGIT_MASKS: [u8; 64] = {
    let (mut masks, mut index) = ([0; 64], 0);
    while index < 32 {
        masks[index] = 0x0f;
        index += 1;
    }
    masks
};

/// The least that the first 16 digits may be, by how many come before the point. There must be
/// one, and only a single one may be a zero.
const LEAST_MANTISSAS: [u64; 32] = {
    let mut least = [POWERS_OF_TEN[15]; 32];
    (least[0], least[1]) = (u64::MAX, 0);
    least
};

/// Divides by `10^zeros`, which leaves no remainder.
#[inline(always)]
fn drop_zeros(number: u64, zeros: usize) -> u64 {
    /// The inverses of the powers of five, modulo 2^64.
    const INVERSES: [u64; 32] = {
        let (mut inverses, mut exponent) = ([1u64; 32], 1);
        while exponent < 32 {
            inverses[exponent] = inverses[exponent - 1].wrapping_mul(0xcccc_cccc_cccc_cccd);
            exponent += 1;
        }
        inverses
    };
    (number >> zeros).wrapping_mul(INVERSES[zeros & 31])
}

const EXACT_POWERS: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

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

/// Joins eight digit values, the lowest byte being the most significant.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
