//! The 256-bit integer behind a BIGNUMERIC.

use std::fmt;

/// A signed 256-bit integer: a BIGNUMERIC times 10^38.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct I256([u8; 32]);

impl I256 {
    /// Takes little-endian two's complement.
    pub const fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Gives little-endian two's complement.
    pub const fn to_le_bytes(self) -> [u8; 32] {
        self.0
    }

    /// Writes the decimal that has `scale` of these digits after its point, with no trailing zeros.
    pub(crate) fn write_scaled(self, scale: i32, out: &mut dyn fmt::Write) -> fmt::Result {
        const GROUP: u64 = 10u64.pow(19);
        let (negative, mut rest) = self.into_parts();
        // Room for the longest fraction that Arrow allows, and a zero before it.
        let mut digits = [b'0'; 7 * 19];
        for group in digits.rchunks_mut(19) {
            let mut value;
            (rest, value) = rest.div_rem(GROUP);
            for digit in group.iter_mut().rev() {
                (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
            }
            if rest == Magnitude::ZERO {
                break;
            }
        }
        let digits = str::from_utf8(&digits).expect("digits are ASCII");
        let (whole, fraction) = digits.split_at(digits.len() - scale.clamp(0, 127) as usize);
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let zeros = if whole.is_empty() { 1 } else { scale.min(0).unsigned_abs() as usize };
        let [sign, point] = [("-", negative), (".", !fraction.is_empty())]
            .map(|(text, is_there)| if is_there { text } else { "" });
        write!(out, "{sign}{whole}{:0<zeros$}{point}{fraction}", "")
    }

    pub(super) fn from_parts(negative: bool, magnitude: Magnitude) -> Option<Self> {
        let limbs = if negative { magnitude.negated() } else { magnitude }.0;
        let mut bytes = [0; 32];
        bytes.copy_from_slice(limbs.map(u64::to_le_bytes).as_flattened());
        let value = Self(bytes);
        (value.is_negative() == negative || magnitude == Magnitude::ZERO).then_some(value)
    }

    pub(super) fn into_parts(self) -> (bool, Magnitude) {
        let (limbs, _) = self.0.as_chunks();
        let bits = Magnitude(std::array::from_fn(|index| u64::from_le_bytes(limbs[index])));
        if self.is_negative() { (true, bits.negated()) } else { (false, bits) }
    }

    pub(super) fn to_i128(self) -> Option<i128> {
        let low = i128::from_le_bytes(*self.0.first_chunk()?);
        (Self::from(low) == self).then_some(low)
    }

    fn is_negative(self) -> bool {
        self.0[31] >= 0x80
    }
}

impl From<i128> for I256 {
    fn from(value: i128) -> Self {
        let mut bytes = [if value < 0 { 0xff } else { 0 }; 32];
        bytes[..16].copy_from_slice(&value.to_le_bytes());
        Self(bytes)
    }
}

/// An unsigned 256-bit integer, least significant limb first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Magnitude([u64; 4]);

impl Magnitude {
    pub(super) const ZERO: Self = Self([0; 4]);

    /// `self * factor + addend`, unless that overflows.
    pub(super) fn mul_add(self, factor: u64, addend: u64) -> Option<Self> {
        let mut carry = addend;
        let limbs = self.0.map(|limb| {
            let wide = u128::from(limb) * u128::from(factor) + u128::from(carry);
            carry = (wide >> 64) as u64;
            wide as u64
        });
        (carry == 0).then_some(Self(limbs))
    }

    /// Appends decimal zeros, unless that overflows.
    pub(super) fn scale_up(mut self, mut zeros: u32) -> Option<Self> {
        while zeros > 0 {
            let step = zeros.min(19);
            self = self.mul_add(10u64.pow(step), 0)?;
            zeros -= step;
        }
        Some(self)
    }

    /// Drops decimal digits, and says whether they were all zeros.
    pub(super) fn scale_down(mut self, mut digits: u32) -> (Self, bool) {
        let mut exact = true;
        while digits > 0 {
            let step = digits.min(19);
            let (quotient, remainder) = self.div_rem(10u64.pow(step));
            self = quotient;
            exact &= remainder == 0;
            digits -= step;
        }
        (self, exact)
    }

    pub(super) fn div_rem(mut self, divisor: u64) -> (Self, u64) {
        let mut remainder = 0;
        for limb in self.0.iter_mut().rev() {
            let wide = u128::from(remainder) << 64 | u128::from(*limb);
            *limb = (wide / u128::from(divisor)) as u64;
            remainder = (wide % u128::from(divisor)) as u64;
        }
        (self, remainder)
    }

    pub(super) fn is_odd(self) -> bool {
        self.0[0] & 1 == 1
    }

    fn negated(self) -> Self {
        Self(self.0.map(|limb| !limb)).mul_add(1, 1).unwrap_or(Self::ZERO)
    }
}
