//! Looks at input 16 bytes at a time, with whatever vector instructions the target always has.

use wide::bytemuck::cast;
use wide::{i8x16, i16x8, i32x4, u8x16, u16x8};

/// Sixteen bytes. Each test gives one bit per byte, the first byte's being the lowest.
#[derive(Clone, Copy)]
pub(crate) struct Lanes(u8x16);

impl Lanes {
    #[inline(always)]
    pub(crate) fn new(bytes: [u8; 16]) -> Self {
        Self(u8x16::from_array(bytes))
    }

    #[inline(always)]
    pub(crate) fn any_of<const N: usize>(self, bytes: [u8; N]) -> u32 {
        let equal = |found, &byte| found | self.0.simd_eq(u8x16::splat(byte));
        bytes.iter().fold(u8x16::splat(0), equal).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn same_as(self, bytes: [u8; 16]) -> u32 {
        self.0.simd_eq(u8x16::from_array(bytes)).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn non_ascii(self) -> u32 {
        self.0.to_bitmask()
    }

    /// The bytes below `least` or above `most`, which are ASCII.
    #[inline(always)]
    pub(crate) fn outside(self, least: u8, most: u8) -> u32 {
        // Moving the range to the bottom of the signed bytes leaves one comparison.
        let moved: i8x16 = cast(self.0 + u8x16::splat(0x80 - least));
        moved.simd_gt(i8x16::splat(i8::MIN + (most - least).cast_signed())).to_bitmask()
    }

    /// [`Self::json_stops`] and [`Self::non_ascii`] at once.
    #[inline(always)]
    pub(crate) fn json_stops_or_non_ascii(self) -> u32 {
        let flipped: i8x16 = cast(self.0 ^ u8x16::splat(2));
        let backslashes: i8x16 = cast(self.0.simd_eq(u8x16::splat(b'\\')));
        (flipped.simd_lt(i8x16::splat(0x21)) | backslashes).to_bitmask()
    }

    /// Quotes, backslashes and control characters: what ends plain text in a JSON string.
    #[inline(always)]
    pub(crate) fn json_stops(self) -> u32 {
        // Flipping bit 1 moves the quote to 0x20, right above the control characters.
        let flipped = self.0 ^ u8x16::splat(2);
        let low = flipped.min(u8x16::splat(0x20)).simd_eq(flipped);
        (low | self.0.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
    }

    /// How far each byte lies above `least`, and whether it lies between that and `most`.
    #[inline(always)]
    pub(crate) fn between(self, least: [u8; 16], most: [u8; 16]) -> (Self, u32) {
        let [least, most] = [least, most].map(u8x16::from_array);
        let values = self.0 - least;
        (Self(values), values.min(most - least).simd_eq(values).to_bitmask())
    }

    #[inline(always)]
    pub(crate) fn keep(self, mask: Self) -> Self {
        Self(self.0 & mask.0)
    }

    /// Its own bits where `mask` has ones, and elsewhere those of `other`.
    #[inline(always)]
    pub(crate) fn blend(self, mask: Self, other: Self) -> Self {
        Self((self.0 ^ other.0) & mask.0 ^ other.0)
    }

    /// Joins digit values, the first being the most significant.
    #[inline(always)]
    pub(crate) fn sixteen_digits(self) -> u64 {
        let twos: i16x8 = cast((self.pairs() * u16x8::splat(10 << 8 | 1)) >> 8);
        let fours = twos.dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]));
        let [high, low, ..] =
            Self::join(fours, fours, [10_000, 1, 10_000, 1, 10_000, 1, 10_000, 1]);
        u64::from(high) * 100_000_000 + u64::from(low)
    }

    /// The weighted sum of each four bytes.
    #[inline(always)]
    pub(crate) fn weigh(self, weights: [i16; 16]) -> i32x4 {
        let every_other =
            |first| i16x8::from_array(std::array::from_fn(|i| weights[2 * i + first]));
        let [even, odd]: [i16x8; 2] = cast([self.pairs() & u16x8::splat(0xff), self.pairs() >> 8]);
        even.dot(every_other(0)) + odd.dot(every_other(1))
    }

    /// The weighted sum of each two of these eight numbers, which are from 0 to 32,767.
    #[inline(always)]
    pub(crate) fn join(first: i32x4, second: i32x4, weights: [i16; 8]) -> [u32; 4] {
        cast(i16x8::from_i32x8_saturate(cast([first, second])).dot(i16x8::from_array(weights)))
    }

    /// Each two bytes as a number, the first being the lower.
    #[inline(always)]
    fn pairs(self) -> u16x8 {
        let pairs: u16x8 = cast(self.0);
        if cfg!(target_endian = "big") { pairs << 8 | pairs >> 8 } else { pairs }
    }
}

/// The `N` bytes at `at`, with zeros for those past the end.
#[inline(always)]
pub(crate) fn chunk<const N: usize>(input: &[u8], at: usize) -> [u8; N] {
    match exact_chunk(input, at) {
        Some(bytes) => *bytes,
        None => padded(input, at),
    }
}

#[inline(always)]
pub(crate) fn exact_chunk<const N: usize>(input: &[u8], at: usize) -> Option<&[u8; N]> {
    input.get(at..at.wrapping_add(N))?.try_into().ok()
}

#[cold]
#[inline(never)]
pub(crate) fn padded<const N: usize>(input: &[u8], at: usize) -> [u8; N] {
    let rest = input.get(at..).unwrap_or_default();
    let (mut bytes, length) = ([0; N], rest.len().min(N));
    bytes[..length].copy_from_slice(&rest[..length]);
    bytes
}

#[inline]
pub(crate) fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

#[cfg(test)]
mod tests {
    use super::Lanes;

    fn bits(bytes: [u8; 16], test: impl Fn(usize, u8) -> bool) -> u32 {
        (0..16).map(|at| u32::from(test(at, bytes[at])) << at).sum()
    }

    #[test]
    fn vectors_find_what_a_loop_over_bytes_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let is_stop = |byte| byte < 0x20 || byte == b'"' || byte == b'\\';
        for _ in 0..5000 {
            let [bytes, other]: [[u8; 16]; 2] = [(); 2].map(|()| random.u128(..).to_le_bytes());
            let (lanes, least) = (Lanes::new(bytes), random.u8(1..0x80));
            let (most, sought) = (random.u8(least..0x80), [other[0], bytes[3]]);
            assert_eq!(lanes.any_of(sought), bits(bytes, |_, byte| sought.contains(&byte)));
            assert_eq!(lanes.same_as(other), bits(bytes, |at, byte| byte == other[at]));
            assert_eq!(lanes.non_ascii(), bits(bytes, |_, byte| !byte.is_ascii()));
            assert_eq!(lanes.json_stops(), bits(bytes, |_, byte| is_stop(byte)));
            assert_eq!(lanes.json_stops_or_non_ascii(), lanes.json_stops() | lanes.non_ascii());
            let within = bits(bytes, |_, byte| (least..=most).contains(&byte));
            assert_eq!(lanes.outside(least, most), !within & 0xffff);
            assert_eq!(lanes.between([least; 16], [most; 16]).1, within);
        }
    }

    #[test]
    fn vectors_join_digits_as_a_loop_does() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let digits: [u8; 16] = std::array::from_fn(|_| random.u8(..10));
            let weights: [i16; 16] = std::array::from_fn(|_| random.i16(..));
            let number = digits.iter().fold(0, |number, &digit| number * 10 + u64::from(digit));
            assert_eq!(Lanes::new(digits).sixteen_digits(), number);
            let weighed = |at: usize| i32::from(digits[at]) * i32::from(weights[at]);
            let sums = [0, 4, 8, 12].map(|first| (first..first + 4).map(weighed).sum::<i32>());
            assert_eq!(Lanes::new(digits).weigh(weights).to_array(), sums);
        }
    }
}
