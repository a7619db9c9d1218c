//! BOOL, INT64 and FLOAT64.

use super::ValueError;
use super::cursor::Cursor;

/// Reads `true`, `t`, `yes`, `y` or `1`, or `false`, `f`, `no`, `n` or `0`, in any case.
pub fn parse_bool(text: &[u8]) -> Result<bool, ValueError> {
    let is_one_of =
        |words: [&str; 5]| words.iter().any(|w| text.eq_ignore_ascii_case(w.as_bytes()));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        Ok(true)
    } else if is_one_of(["false", "f", "no", "n", "0"]) {
        Ok(false)
    } else {
        Err(ValueError::Bool)
    }
}

/// Reads decimal digits with an optional sign.
pub fn parse_int64(text: &[u8]) -> Result<i64, ValueError> {
    let mut cursor = Cursor::new(text, ValueError::Int64);
    let sign = cursor.sign();
    let digits = cursor.take_while(u8::is_ascii_digit);
    cursor.require(!digits.is_empty() && cursor.rest.is_empty())?;
    let push =
        |value: i64, digit: &u8| value.checked_mul(10)?.checked_add(sign * i64::from(digit - b'0'));
    digits.iter().try_fold(0, push).ok_or(ValueError::Int64Range)
}

/// Reads a number as the nearest double, or `inf`, `Infinity` or `NaN` with any sign and case.
///
/// A finite number that is too large, such as `1e999`, is an error.
pub fn parse_float64(text: &[u8]) -> Result<f64, ValueError> {
    let parsed = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
    match parsed.ok_or(ValueError::Float64)? {
        value if value.is_nan() => Ok(f64::NAN),
        value if value.is_infinite() && text.iter().any(u8::is_ascii_digit) => {
            Err(ValueError::Float64Range)
        }
        value => Ok(value),
    }
}
