//! Conversions that lose nothing, or fail.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::Error;

/// A decimal as `digits` times ten to the `exponent`, with no zeros at the end of the digits.
struct Decimal {
    is_negative: bool,
    digits: u128,
    exponent: i64,
}

impl Decimal {
    /// `None` also if the digits are too many.
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let is_negative = mantissa.starts_with('-');
        let mantissa = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (mut digits, mut zeros) = (0_u128, 0_u32);
        for digit in whole.chars().chain(fraction.chars()) {
            match digit.to_digit(10)? {
                0 if digits == 0 => {}
                0 => zeros += 1,
                digit => {
                    let shift = 10_u128.checked_pow(std::mem::take(&mut zeros) + 1)?;
                    digits = digits.checked_mul(shift)?.checked_add(digit.into())?;
                }
            }
        }
        let written = i64::from(exponent.parse::<i32>().ok()?);
        let exponent = written + i64::from(zeros) - fraction.len() as i64;
        Some(Self { is_negative, digits, exponent: if digits == 0 { 0 } else { exponent } })
    }

    fn shifted(&self, places: i64) -> Option<u128> {
        self.digits.checked_mul(10_u128.checked_pow(places.try_into().ok()?)?)
    }
}

pub(super) fn integer<T: TryFrom<u128> + TryFrom<i128>>(text: &str) -> Option<T> {
    let decimal = Decimal::parse(text)?;
    let magnitude = decimal.shifted(decimal.exponent)?;
    match decimal.is_negative {
        true => T::try_from(0_i128.checked_sub_unsigned(magnitude)?).ok(),
        false => T::try_from(magnitude).ok(),
    }
}

pub(super) fn whole<T: FromStr>(value: f64) -> Option<T> {
    // Adding zero drops the sign of a negative zero.
    (value.fract() == 0.0).then(|| format!("{:.0}", value + 0.0))?.parse().ok()
}

/// It has 96 bits of digits, of which up to 28 follow the point.
pub(super) fn fits_rust_decimal(text: &str) -> bool {
    let decimal = Decimal::parse(text).filter(|decimal| decimal.exponent >= -28);
    decimal.and_then(|it| it.shifted(it.exponent.max(0))).is_some_and(|digits| digits < 1 << 96)
}

pub(super) fn non_finite_name(value: f64) -> Option<&'static str> {
    match value {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => value.is_nan().then_some("NaN"),
    }
}

/// What the time crate makes an instant from. The last three are the offset.
pub(super) fn time_parts(timestamp: &str) -> Result<[i32; 9], Error> {
    let time = civil(timestamp)?;
    let [year, day] = [time.year(), time.day_of_year()].map(i32::from);
    let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(i32::from);
    Ok([year, day, hour, minute, second, time.subsec_nanosecond(), 0, 0, 0])
}

/// Seconds and nanoseconds since 1970.
pub(super) fn epoch_parts(timestamp: &str) -> Result<[i64; 2], Error> {
    // jiff's instants end a day before the last one that a table can hold.
    let epoch = jiff::tz::Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH);
    let since = civil(timestamp)?.duration_since(epoch);
    match since.is_negative() {
        true => Err(Error::Mismatch(format!("serde's SystemTime cannot hold {timestamp}"))),
        false => Ok([since.as_secs(), since.subsec_nanos().into()]),
    }
}

fn civil(timestamp: &str) -> Result<DateTime, Error> {
    let time = timestamp.strip_suffix('Z').and_then(|text| text.parse().ok());
    time.ok_or_else(|| Error::Mismatch(format!("{timestamp:.80} is not a time in UTC")))
}
