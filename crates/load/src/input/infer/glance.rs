//! Reads the plainest values where they lie, without first finding their ends.
//!
//! A glance may overstate what a value rules out, but never understates it. So it can show that a
//! value changes nothing, and any other is left to [`Seen`].

use wide::u8x16;

use super::scalar::{Seen, after_plain_clock};

/// The text from the start of a value on. It is longer than any value that is read here.
pub(super) type Window = [u8; 48];

/// The most digits behind the point for which the power of ten is a double.
const MAX_PLACES: usize = 22;
const FIVES: [u64; MAX_PLACES + 1] = {
    let (mut powers, mut at) = ([1; MAX_PLACES + 1], 1);
    while at <= MAX_PLACES {
        (powers[at], at) = (5 * powers[at - 1], at + 1);
    }
    powers
};

/// The start of a window, which the caller must find to be a whole value.
#[derive(Clone, Copy)]
pub(super) struct Glance {
    pub(super) length: usize,
    pub(super) seen: Seen,
}

/// How a number is written.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    pub(super) whole: usize,
    pub(super) places: usize,
    pub(super) is_below_one: bool,
}

/// Whether a value that is read here may hold this byte.
pub(super) fn may_hold(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.: ".contains(&byte)
}

/// A number without an exponent, in a column that has shown `known`.
#[inline(always)]
pub(super) fn number(window: &Window, known: Seen) -> Option<(Glance, Digits)> {
    let sign = usize::from(window[0] == b'-');
    let text = &window[sign..];
    let others = !u64::from(mask(text.first_chunk()?, |lanes| {
        let values = lanes - u8x16::splat(b'0');
        values.min(u8x16::splat(9)).simd_eq(values)
    }));
    let (whole, is_below_one) = (others.trailing_zeros() as usize, text[0] == b'0');
    if !(1..=15).contains(&whole) | (is_below_one & (whole > 1)) {
        return None;
    } else if text[whole] != b'.' {
        let glance = Glance { length: sign + whole, seen: Seen::WHOLE };
        return Some((glance, Digits { whole, places: 0, is_below_one }));
    }
    let end = (others & (others - 1)).trailing_zeros() as usize;
    let places = end - whole - 1;
    let seen = if (1..=9).contains(&places) & (whole + places <= 15) {
        Seen::DECIMAL
    } else if whole > 8 || !(1..=MAX_PLACES).contains(&places) {
        return None;
    } else if known.covers(Seen::LONG_DECIMAL) {
        Seen::LONG_DECIMAL
    } else {
        is_double(significand(text, whole, places)?, places).then_some(Seen::DOUBLE)?
    };
    Some((Glance { length: sign + end, seen }, Digits { whole, places, is_below_one }))
}

/// `true` or `false`, in any case.
#[inline(always)]
pub(super) fn boolean(window: &Window) -> Option<Glance> {
    let word = u64::from_le_bytes(*window.first_chunk()?) | u64::from_le_bytes([0x20; 8]);
    // Which of the two it is cannot be predicted, so nothing branches on that.
    let is_false = usize::from(word as u8 == b'f');
    let (length, expected) = (4 + is_false, [*b"true\0\0\0\0", *b"false\0\0\0"][is_false]);
    let differences = (word ^ u64::from_le_bytes(expected)) << (64 - 8 * length);
    (differences == 0).then_some(Glance { length, seen: Seen::BOOL })
}

/// A date, perhaps with a time, perhaps in UTC.
#[inline(always)]
pub(super) fn moment(window: &Window) -> Option<Glance> {
    let Some(rest) = after_plain_clock(window) else {
        let mut midnight = *b"0000-00-00 00:00:00";
        midnight[..10].copy_from_slice(&window[..10]);
        return after_plain_clock(&midnight).map(|_| Glance { length: 10, seen: Seen::DATE });
    };
    let (zone, seen) = match rest {
        [b'Z', ..] => (1, Seen::TIMESTAMP),
        [b' ', b'U', b'T', b'C', ..] => (4, Seen::TIMESTAMP),
        [b'+', b'0', b'0', b':', b'0', b'0', ..] => (6, Seen::TIMESTAMP),
        [b'+', b'0', b'0', ..] => (3, Seen::TIMESTAMP),
        _ => (0, Seen::DATETIME),
    };
    Some(Glance { length: window.len() - rest.len() + zone, seen })
}

/// A bit for each byte that passes the test.
#[inline(always)]
pub(super) fn mask(text: &[u8; 32], test: impl Fn(u8x16) -> u8x16) -> u32 {
    let halves = text.as_chunks::<16>().0;
    let half = |index: usize| test(u8x16::from_array(halves[index])).to_bitmask();
    half(0) | half(1) << 16
}

/// The digits of a number as one integer, if that has at most 17.
#[inline(always)]
fn significand(text: &[u8], whole: usize, places: usize) -> Option<u64> {
    let mut all = u128::from(up_to_eight(text, whole)?);
    for done in [0, 8, 16] {
        let count = places.saturating_sub(done).min(8);
        let next = up_to_eight(&text[whole + 1 + done..], count)?;
        all = all * u128::from(FIVES[count] << count) + u128::from(next);
    }
    (all < 10u128.pow(17)).then_some(all as u64)
}

/// The value of the first `count` bytes, which are digits.
#[inline(always)]
fn up_to_eight(text: &[u8], count: usize) -> Option<u64> {
    let half_shift = 32 - 4 * count;
    let digits = u64::from_le_bytes(*text.first_chunk()?) << half_shift << half_shift;
    let pairs = (digits & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul((10 << 8) + 1) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul((100 << 16) + 1) >> 16;
    Some((fours & 0x0000_ffff_0000_ffff).wrapping_mul((10_000 << 32) + 1) >> 32)
}

/// Whether the double nearest to `digits / 10^places` surely prints with these digits: no other
/// number with as many is nearer to it, and none with fewer rounds to it.
#[inline(always)]
fn is_double(digits: u64, places: usize) -> bool {
    if digits < 10u64.pow(15) {
        return true;
    }
    // Rounding twice gives the nearest double or its neighbour.
    let gap = FIVES[places] as i64;
    let bits = (digits as i64 as f64 / (gap as f64 * (1i64 << places) as f64)).to_bits();
    let (fraction, shift) = (bits & ((1 << 52) - 1), 1075 - (bits >> 52) as i64 - places as i64);
    // The doubles around a power of two are unevenly spaced.
    if !(2..(1 << 52) - 2).contains(&fraction) || !(0..=55).contains(&shift) {
        return false;
    }
    // On this scale doubles are `gap` apart, and numbers with as many digits `step`. The products
    // overflow, but their difference does not.
    let step = 1i64 << shift;
    let error = (digits << shift).wrapping_sub((fraction | 1 << 52).wrapping_mul(gap as u64));
    let error = error as i64;
    let error = error - gap * (i64::from(2 * error > gap) - i64::from(2 * error < -gap));
    let shorter_below = error - (digits % 10) as i64 * step;
    let shorter_above = shorter_below + 10 * step;
    (2 * error.abs() < gap.min(step)) & (2 * shorter_below < -gap) & (2 * shorter_above > gap)
}

#[cfg(test)]
pub(super) mod tests {
    use fastrand::Rng;

    use super::*;

    pub(in super::super) const SORTS: u8 = 8;

    /// A value of this sort, with a typing error once in `rarity` times.
    pub(in super::super) fn sample(rng: &mut Rng, sort: u8, rarity: u32) -> Vec<u8> {
        let sign = if rng.u8(..4) == 0 { "-" } else { "" };
        let double = rng.f64() * 10f64.powi(rng.i32(-7..10));
        let mut text = match sort {
            0 => format!("{sign}{}", rng.u64(..) >> rng.u32(10..64)),
            1 => format!("{sign}{:.*}", rng.usize(1..5), rng.f64() * 2000.0),
            2 => format!("{sign}{double}"),
            3 => format!("{sign}{double:.*}", rng.usize(8..25)),
            4 => {
                let power = 2f64.powi(rng.i32(-20..27)).to_bits();
                format!("{:.*}", rng.usize(8..23), f64::from_bits(power - 4 + rng.u64(..9)))
            }
            5 => ["true", "false", "TRUE", "False"][rng.usize(..4)].into(),
            6 => format!("2023-{:02}-{:02}", rng.u8(1..=12), rng.u8(1..=29)),
            _ => {
                let ends = ["", "Z", ".125Z", ".123456 UTC", "+00", "+00:00", ".5"];
                format!("2023-01-21T13:45:09{}", ends[rng.usize(..ends.len())])
            }
        }
        .into_bytes();
        if rng.u32(..rarity) == 0 {
            let (last, typos) = (text.len() - 1, b"0123456789012345.-e:, \"\n\xff");
            let at = if rng.bool() { last } else { rng.usize(..=last) };
            text[at] = typos[rng.usize(..typos.len())];
        }
        text
    }

    #[test]
    fn a_glance_never_understates() {
        let (mut rng, mut doubles, mut others) = (Rng::with_seed(1), 0, 0);
        for _ in 0..200_000 {
            let sort = rng.u8(..SORTS);
            let (text, mut window) = (sample(&mut rng, sort, 2), [b','; 48]);
            window[..text.len()].copy_from_slice(&text);
            let known = if rng.u8(..8) == 0 { Seen::LONG_DECIMAL } else { Seen::DOUBLE };
            let number = number(&window, known).map(|(glance, _)| glance);
            let in_json = [Seen::of_json_number, Seen::of_field, Seen::of_json_string];
            for (glance, in_json) in [number, boolean(&window), moment(&window)].iter().zip(in_json)
            {
                let Some(Glance { length, seen }) = *glance else { continue };
                let value = &window[..length];
                assert!(seen.covers(Seen::of_field(value)), "{}", value.escape_ascii());
                assert!(seen.covers(in_json(value)), "{}", value.escape_ascii());
                assert!(value.iter().all(|&byte| may_hold(byte)));
                *(if seen == Seen::DOUBLE { &mut doubles } else { &mut others }) += 1;
            }
        }
        assert!(doubles > 20_000 && others > 50_000, "{doubles} and {others}");
    }
}
