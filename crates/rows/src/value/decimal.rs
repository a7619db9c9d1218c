//! NUMERIC and BIGNUMERIC, in integer arithmetic throughout.

use super::ValueError;
use super::cursor::Cursor;
use super::i256::{I256, Magnitude};
use crate::schema::Rounding;

/// The largest NUMERIC, times 10^9. The smallest is its negative.
pub const MAX_NUMERIC: i128 = 10i128.pow(38) - 1;

/// Reads a decimal such as `-1.5`, `.5` or `15e-1`, and gives it times 10^9.
pub fn parse_numeric(text: &[u8]) -> Result<i128, ValueError> {
    let value = parse_scaled(text, 9)?.and_then(I256::to_i128);
    value
        .filter(|value| (-MAX_NUMERIC..=MAX_NUMERIC).contains(value))
        .ok_or(ValueError::NumericRange)
}

/// Reads a decimal as [`parse_numeric`] does, and gives it times 10^38.
pub fn parse_bignumeric(text: &[u8]) -> Result<I256, ValueError> {
    parse_scaled(text, 38)?.ok_or(ValueError::BigNumericRange)
}

/// Rounds a NUMERIC to a column's `(precision, scale)`, or refuses one that is too large for it.
///
/// The result is still times 10^9.
pub fn fit_numeric(value: i128, digits: (u8, u8), rounding: Rounding) -> Result<i128, ValueError> {
    fit(value.into(), 9, digits, rounding)?.to_i128().ok_or(ValueError::NumericRange)
}

/// Does for a BIGNUMERIC what [`fit_numeric`] does. The result is still times 10^38.
pub fn fit_bignumeric(
    value: I256,
    digits: (u8, u8),
    rounding: Rounding,
) -> Result<I256, ValueError> {
    fit(value, 38, digits, rounding)
}

/// Reads an INT64 in any decimal notation, such as `1.0` or `1e3`, if it is whole.
pub(crate) fn parse_whole_decimal(text: &[u8]) -> Option<i64> {
    parse_scaled(text, 0).ok()??.to_i128()?.try_into().ok()
}

/// The number times 10^`scale`, or `None` if that is not whole or exceeds 256 bits.
fn parse_scaled(text: &[u8], scale: i64) -> Result<Option<I256>, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Decimal);
    let negative = cursor.sign() < 0;
    let whole = cursor.take_while(u8::is_ascii_digit);
    let fraction = if cursor.eat(b'.') { cursor.take_while(u8::is_ascii_digit) } else { &[] };
    cursor.require(whole.len() + fraction.len() > 0)?;
    let exponent = if cursor.eat(b'e') { cursor.sign() * cursor.number(1, 18)? } else { 0 };
    cursor.finish()?;

    let digits = whole.iter().chain(fraction);
    let trailing_zeros = digits.clone().rev().take_while(|&&digit| digit == b'0').count();
    let significant = whole.len() + fraction.len() - trailing_zeros;
    if significant == 0 {
        return Ok(Some(I256::default()));
    }
    let zeros = scale + exponent + trailing_zeros as i64 - fraction.len() as i64;
    Ok(u32::try_from(zeros).ok().and_then(|zeros| {
        let push = |value: Magnitude, digit: &u8| value.mul_add(10, u64::from(digit - b'0'));
        let magnitude = digits.take(significant).try_fold(Magnitude::ZERO, push)?;
        I256::from_parts(negative, magnitude.scale_up(zeros)?)
    }))
}

fn fit(
    value: I256,
    stored_scale: u8,
    (precision, scale): (u8, u8),
    rounding: Rounding,
) -> Result<I256, ValueError> {
    let too_large = ValueError::Precision { whole: precision.saturating_sub(scale) };
    let (negative, mut magnitude) = value.into_parts();
    let dropped = u32::from(stored_scale.saturating_sub(scale));
    if dropped > 0 {
        let (with_next_digit, exact) = magnitude.scale_down(dropped - 1);
        let (kept, next_digit) = with_next_digit.div_rem(10);
        let tie_stays = exact && rounding == Rounding::HalfEven && !kept.is_odd();
        let up = next_digit > 5 || next_digit == 5 && !tie_stays;
        magnitude = kept.mul_add(1, up.into()).ok_or(too_large)?;
    }
    if magnitude.scale_down(precision.into()).0 != Magnitude::ZERO {
        return Err(too_large);
    }
    magnitude
        .scale_up(dropped)
        .and_then(|scaled| I256::from_parts(negative, scaled))
        .ok_or(too_large)
}
