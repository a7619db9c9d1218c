//! Looks at input 16 bytes at a time, with whatever vector instructions the target always has.

use wide::u8x16;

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

    #[inline(always)]
    pub(crate) fn digits(self) -> u32 {
        let values = self.0 - u8x16::splat(b'0');
        values.min(u8x16::splat(9)).simd_eq(values).to_bitmask()
    }

    /// Quotes, backslashes and control characters: what ends plain text in a JSON string.
    #[inline(always)]
    pub(crate) fn json_stops(self) -> u32 {
        // Flipping bit 1 moves the quote to 0x20, right above the control characters.
        let flipped = self.0 ^ u8x16::splat(2);
        let low = flipped.min(u8x16::splat(0x20)).simd_eq(flipped);
        (low | self.0.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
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
