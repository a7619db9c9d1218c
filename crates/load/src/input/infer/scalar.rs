//! Which types can hold a set of values without changing any.

use std::ops::BitOrAssign;

use rowonce_rows::{Type, value};
use wide::u8x16;

use crate::input::csv::spelling::number::split_digits;

/// Facts about some values. The facts of two sets are joined with `|`, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::input) struct Seen(u16);

// Each of these says that some value rules the type out.
const BOOL: u16 = 1;
const INT64: u16 = 1 << 1;
const FLOAT64: u16 = 1 << 2;
const NUMERIC: u16 = 1 << 3;
const BIGNUMERIC: u16 = 1 << 4;
const DATE: u16 = 1 << 5;
const TIME: u16 = 1 << 6;
const DATETIME: u16 = 1 << 7;
const TIMESTAMP: u16 = 1 << 8;
const ALL: u16 = (1 << 9) - 1;

/// `12E3` may be a code, and is a number only beside a `FRACTION`.
const CODE: u16 = 1 << 9;
const FRACTION: u16 = 1 << 10;
/// `Nan` may be a name, and is a number only beside `DIGITS`.
const WORD: u16 = 1 << 11;
const DIGITS: u16 = 1 << 12;

/// In order of preference.
const TYPES: [(u16, Type); 9] = [
    (BOOL, Type::Bool),
    (INT64, Type::Int64),
    (FLOAT64, Type::Float64),
    (NUMERIC, Type::Numeric),
    (BIGNUMERIC, Type::BigNumeric),
    (DATE, Type::Date),
    (TIME, Type::Time),
    (DATETIME, Type::DateTime),
    (TIMESTAMP, Type::Timestamp),
];

impl Seen {
    pub(super) const TEXT: Self = Self(ALL);
    pub(super) const BOOL: Self = Self::only(BOOL);
    /// A whole number of up to 15 digits.
    pub(super) const WHOLE: Self =
        Self(Self::only(INT64 | FLOAT64 | NUMERIC | BIGNUMERIC).0 | DIGITS);
    /// A number of up to 15 digits, 1 to 9 of them behind the point.
    pub(super) const DECIMAL: Self = Self(Self::WHOLE.0 | INT64 | FRACTION);
    /// A number with more digits, which a double holds.
    pub(super) const DOUBLE: Self = Self(Self::DECIMAL.0 | NUMERIC);
    /// One which only BIGNUMERIC holds.
    pub(super) const LONG_DECIMAL: Self = Self(Self::DOUBLE.0 | FLOAT64);
    pub(super) const DATE: Self = Self::only(DATE | DATETIME);
    pub(super) const DATETIME: Self = Self::only(DATETIME);
    pub(super) const TIMESTAMP: Self = Self::only(TIMESTAMP);

    /// A CSV field, trimmed and not empty.
    #[inline]
    pub(in crate::input) fn of_field(text: &[u8]) -> Self {
        match text {
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] | [_, b':', ..] | [_, _, b':', ..] => {
                Self::of_time(text)
            }
            [b'0'..=b'9' | b'.', ..] | [b'-', b'0'..=b'9' | b'.', ..] => Self::of_number(text),
            _ => Self::of_word(text),
        }
    }

    /// The content of a JSON string. It is a number only beside other numbers, and only if it is
    /// one that JSON cannot write bare, as `cat` prints them.
    pub(super) fn of_json_string(text: &[u8]) -> Self {
        let is_beyond_doubles =
            || value::parse_int64(text).is_ok_and(|number| number.unsigned_abs() >= 1 << 53);
        match text {
            b"NaN" | b"Infinity" | b"-Infinity" => Self(Self::only(FLOAT64).0 | WORD),
            [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if is_beyond_doubles() => {
                Self(Self::only(INT64).0 | WORD)
            }
            _ => Self::of_time(text),
        }
    }

    /// Text that may be a date or a time.
    fn of_time(text: &[u8]) -> Self {
        match after_plain_clock(text) {
            Some([]) => return Self::DATETIME,
            Some(b"Z" | b" UTC" | b"+00:00" | b"+00") => return Self::TIMESTAMP,
            _ => {}
        }
        let fits = |fits: bool, types| if fits { Self::only(types) } else { Self::TEXT };
        match text {
            [_, _, _, _, b'-', _, _, b'-', _, _] => {
                fits(value::parse_date(text).is_ok(), DATE | DATETIME)
            }
            // A leap second would move to the next minute, and a zone's name would be lost.
            [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, rest @ ..]
                if !rest.starts_with(b":60") =>
            {
                let is_clock = |byte: &&u8| matches!(byte, b'0'..=b'9' | b':' | b'.');
                match &rest[rest.iter().take_while(is_clock).count()..] {
                    [] => fits(value::parse_datetime(text).is_ok(), DATETIME),
                    [.., b']'] => Self::TEXT,
                    b"Z" | b" UTC" | [b'+' | b'-', ..] | [b' ', b'+' | b'-', ..] => {
                        fits(value::parse_timestamp(text).is_ok(), TIMESTAMP)
                    }
                    _ => Self::TEXT,
                }
            }
            // Without seconds it could as well be a score or a duration.
            [_, b':', _, _, b':', _, _, ..] | [_, _, b':', _, _, b':', _, _, ..] => {
                fits(value::parse_time(text).is_ok(), TIME)
            }
            _ => Self::TEXT,
        }
    }

    /// A JSON number, which is never a code.
    #[inline]
    pub(super) fn of_json_number(text: &[u8]) -> Self {
        Self(Self::of_digits(text, true).0 & !CODE)
    }

    /// A value that fits this type and no other.
    pub(super) fn of_kind(kind: &Type) -> Self {
        TYPES.iter().find(|(_, own)| own == kind).map_or(Self::TEXT, |&(bit, _)| Self::only(bit))
    }

    /// The same number, if it is one only beside a fraction.
    pub(super) fn as_code(self) -> Self {
        Self(self.0 & !FRACTION | CODE)
    }

    #[inline]
    pub(super) fn has_digits(self) -> bool {
        self.0 & DIGITS != 0
    }

    #[inline]
    pub(super) fn is_whole(self) -> bool {
        self.0 & (DIGITS | INT64) == DIGITS
    }

    /// Whether only STRING is left, so that further values can change nothing.
    #[inline]
    pub(super) fn is_text(self) -> bool {
        self.0 & ALL == ALL
    }

    pub(in crate::input) fn is_typed(self) -> bool {
        self.kind() != Type::String
    }

    #[inline]
    pub(super) fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub(super) fn kind(self) -> Type {
        let has = |fact| self.0 & fact != 0;
        if self.0 == 0 || has(CODE) && !has(FRACTION) || has(WORD) && !has(DIGITS) {
            return Type::String;
        }
        TYPES.into_iter().find(|(bit, _)| !has(*bit)).map_or(Type::String, |(_, kind)| kind)
    }

    const fn only(types: u16) -> Self {
        Self(ALL & !types)
    }

    fn of_word(text: &[u8]) -> Self {
        let is = |text: &[u8], word: &str| text.eq_ignore_ascii_case(word.as_bytes());
        let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
        if is(text, "true") || is(text, "false") {
            Self::BOOL
        } else if is(text, "nan") || is(unsigned, "inf") || is(unsigned, "infinity") {
            Self(Self::only(FLOAT64).0 | WORD)
        } else {
            Self::TEXT
        }
    }

    #[inline]
    fn of_number(text: &[u8]) -> Self {
        Self::of_digits(text, false)
    }

    #[inline]
    fn of_digits(text: &[u8], is_json: bool) -> Self {
        let (whole, rest) = split_digits(text.strip_prefix(b"-").unwrap_or(text));
        if whole.len() > 1 && whole[0] == b'0' {
            return Self::TEXT;
        }
        let (fraction, rest) = match rest {
            [] if !whole.is_empty() => return Self::of_integer(text, whole.len()),
            [b'.', rest @ ..] if rest.first().is_some_and(u8::is_ascii_digit) => split_digits(rest),
            [b'e' | b'E', ..]
                if !whole.is_empty() && (is_json || whole != b"0" || rest.contains(&b'-')) =>
            {
                (&[][..], rest)
            }
            _ => return Self::TEXT,
        };
        let (exponent, is_code) = match rest {
            [] if fraction.len() <= 9 && whole.len() + fraction.len() <= 15 => {
                return Self::DECIMAL;
            }
            [] => (0, false),
            [b'e' | b'E', digits @ ..] if digits.len() <= 5 => match value::parse_int64(digits) {
                Ok(exponent) => (exponent, fraction.is_empty() && digits[0].is_ascii_digit()),
                Err(_) => return Self::TEXT,
            },
            _ => return Self::TEXT,
        };

        let digits = || whole.iter().chain(fraction);
        let leading = digits().take_while(|&&digit| digit == b'0').count();
        let trailing = digits().rev().take_while(|&&digit| digit == b'0').count();
        let significant = (whole.len() + fraction.len()).saturating_sub(leading + trailing);
        let (before, after) = match significant {
            0 => (0, 0),
            _ => (
                whole.len() as i64 - leading as i64 + exponent,
                fraction.len() as i64 - trailing as i64 - exponent,
            ),
        };
        let is_double = match significant {
            ..=15 if before.abs() < 300 => true,
            ..=17 => survives_a_double(text, digits().skip(leading).take(significant)),
            _ => false,
        };
        let types = (u16::from(is_double) * FLOAT64)
            | (u16::from(before <= 29 && after <= 9) * NUMERIC)
            | (u16::from(before <= 38 && after <= 38) * BIGNUMERIC);
        Self(Self::only(types).0 | DIGITS | if is_code { CODE } else { FRACTION })
    }

    #[inline]
    fn of_integer(text: &[u8], digits: usize) -> Self {
        let types = match digits {
            ..=15 => INT64 | FLOAT64 | NUMERIC | BIGNUMERIC,
            16..=29 => match value::parse_int64(text) {
                Ok(number) if number.unsigned_abs() <= 1 << 53 => {
                    INT64 | FLOAT64 | NUMERIC | BIGNUMERIC
                }
                Ok(_) => INT64 | NUMERIC | BIGNUMERIC,
                Err(_) => NUMERIC | BIGNUMERIC,
            },
            30..=38 => BIGNUMERIC,
            _ => 0,
        };
        Self(Self::only(types).0 | DIGITS)
    }
}

impl BitOrAssign for Seen {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What follows a date and time that are valid at a glance, as nearly all are.
#[inline(always)]
pub(super) fn after_plain_clock(text: &[u8]) -> Option<&[u8]> {
    let (start, rest) = text.split_first_chunk::<19>()?;
    let (least, most) = (b"1000-00-00 00:00:00", b"9999-19-39T29:59:59");
    let is_within = |text: &[u8; 16], least: &[u8; 16], most: &[u8; 16]| {
        let lanes = u8x16::from_array(*text);
        lanes.max(u8x16::from_array(*least)).min(u8x16::from_array(*most)).simd_eq(lanes)
    };
    let head = is_within(start.first_chunk()?, least.first_chunk()?, most.first_chunk()?);
    let tail = is_within(start.last_chunk()?, least.last_chunk()?, most.last_chunk()?);
    let is_shaped = (head & tail).to_bitmask() == 0xffff;
    let pair = |at: usize| 10 * (start[at] & 15) + (start[at + 1] & 15);
    let last_day =
        *[0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(usize::from(pair(5)))?;
    let is_valid = (1..=last_day).contains(&pair(8)) && pair(11) < 24;
    (is_shaped && is_valid && matches!(start[10], b' ' | b'T')).then_some(())?;
    match rest.strip_prefix(b".").map(split_digits) {
        Some((fraction, rest)) => (1..=6).contains(&fraction.len()).then_some(rest),
        None => Some(rest),
    }
}

/// Whether the nearest double prints with the same significant digits.
fn survives_a_double<'a>(text: &[u8], digits: impl Iterator<Item = &'a u8>) -> bool {
    let Ok(double) = value::parse_float64(text) else { return false };
    let mut buffer = zmij::Buffer::new();
    let printed = buffer.format(double);
    // Most such numbers were printed from a double in just this way.
    if printed.as_bytes() == text {
        return true;
    }
    let printed = printed.bytes().take_while(|&byte| byte != b'e');
    let mut printed = printed.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
    digits.copied().all(|digit| printed.next() == Some(digit)) && printed.all(|digit| digit == b'0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortcuts_agree_with_the_parsers() {
        let (mut rng, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut text = b"2023-01-21 13:45:09.125".to_vec();
            for _ in 0..rng.usize(..4) {
                text[rng.usize(..23)] =
                    if rng.u8(..4) == 0 { rng.u8(..) } else { rng.u8(b'0'..=b'9') };
            }
            if after_plain_clock(&text) == Some(b"") {
                assert!(value::parse_datetime(&text).is_ok(), "{}", text.escape_ascii());
                answered += 1;
            }
            text.retain(|byte| !b"-: ".contains(byte));
            let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
            assert_eq!(split_digits(&text).0.len(), digits, "{}", text.escape_ascii());
        }
        assert!(answered > 5000);
    }
}
