//! What a single value means, and what it is in a column of a given type.

use rowonce_rows::value::{DAY_MICROS, I256, Interval, ValueError};
use rowonce_rows::{Datum, RowError, Type};
use uuid::Uuid;

use super::shape::{Scalar, Unit, Zone};
use super::tape::Token;
use super::wkb;
use crate::input::{Format, ReadOptions};

/// A value as the encoder takes it.
pub(super) enum Value<'a> {
    Datum(Datum<'a>),
    /// Text that is not on the tape.
    Spelled(Vec<u8>),
}

/// What the user has allowed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Rules {
    pub(super) cuts_nanoseconds: bool,
    /// Whether an INT64 column takes a date or a time, as a count of the file's unit.
    pub(super) counts_times: bool,
}

impl Rules {
    pub(super) fn new(format: Format, options: &ReadOptions) -> Self {
        let counts_times = format == Format::Avro && options.use_avro_logical_types == Some(false);
        Self { cuts_nanoseconds: options.cut_nanoseconds, counts_times }
    }
}

impl Value<'_> {
    pub(super) fn datum(&self) -> Datum<'_> {
        match self {
            Self::Datum(datum) => *datum,
            Self::Spelled(text) => Datum::Text(text),
        }
    }
}

/// The value, unchanged, in the form that a column of this type checks.
#[inline]
pub(super) fn for_column<'a>(
    scalar: Scalar,
    token: Token<'a>,
    column: &Type,
    rules: Rules,
) -> Result<Value<'a>, RowError> {
    let scalar = match (scalar, column) {
        (Scalar::Uuid, Type::Bytes) => Scalar::Bytes,
        (Scalar::Instant(unit, Zone::Local), Type::Timestamp) => Scalar::Instant(unit, Zone::Utc),
        (Scalar::Instant(unit, Zone::Unsaid), Type::DateTime | Type::Date) => {
            Scalar::Instant(unit, Zone::Local)
        }
        (Scalar::Date(_) | Scalar::Time(_) | Scalar::Instant(..), Type::Int64)
            if rules.counts_times =>
        {
            Scalar::Integer
        }
        _ => scalar,
    };
    let datum = match read(scalar, token, rules.cuts_nanoseconds)? {
        Value::Datum(datum) => datum,
        spelled => return Ok(spelled),
    };
    let refuse = |expected| Err(RowError::expecting(expected).found(datum.to_string()));
    Ok(Value::Datum(match (datum, column) {
        (Datum::Bytes(bytes), Type::Geography) => match wkb::to_wkt(bytes) {
            Some(text) => return Ok(Value::Spelled(text.into())),
            None => return refuse("a geography as text, or as WKB of two dimensions"),
        },
        (Datum::Bytes(bytes), Type::String) => Datum::Text(bytes),
        (Datum::DateTime(at), Type::Date) if at % DAY_MICROS == 0 => Datum::Date(at / DAY_MICROS),
        (
            Datum::Integer(_) | Datum::Float(_) | Datum::Double(_) | Datum::Decimal(..),
            Type::Date | Type::Time | Type::DateTime | Type::Timestamp,
        ) => return refuse("a date or a time, as a bare number has no unit"),
        (Datum::Integer(_) | Datum::Decimal(..), Type::Float64) if !survives_as_double(datum) => {
            return refuse("a number that a FLOAT64 holds with all its digits");
        }
        _ => datum,
    }))
}

/// The value in its own type. One with nanoseconds is text, which no column of times takes.
#[inline]
pub(super) fn read(
    scalar: Scalar,
    token: Token,
    cuts_nanoseconds: bool,
) -> Result<Value, RowError> {
    let clock = |datum, nanos| with_nanos(datum, if cuts_nanoseconds { 0 } else { nanos });
    Ok(Value::Datum(match (token, scalar) {
        (Token::Null, _) => Datum::Null,
        (Token::Bool(value), _) => Datum::Bool(value),
        (Token::Float(number), _) => Datum::Float(number),
        (Token::Double(number), _) => Datum::Double(number),
        (Token::Integer(digits), Scalar::Decimal { scale, .. }) => {
            Datum::Decimal(digits.into(), scale.into())
        }
        (Token::Integer(count), Scalar::Date(unit)) => match micros(count, unit) {
            (at, 0) if at % DAY_MICROS == 0 => Datum::Date(at / DAY_MICROS),
            _ if unit == Unit::Day => Datum::Date(count as i64),
            (at, _) => Datum::DateTime(at),
        },
        (Token::Integer(count), Scalar::Time(unit) | Scalar::Instant(unit, _)) => {
            let (at, nanos) = micros(count, unit);
            let datum = match scalar {
                Scalar::Time(_) => Datum::Time(at),
                Scalar::Instant(_, Zone::Local) => Datum::DateTime(at),
                _ => Datum::Timestamp(at),
            };
            return Ok(clock(datum, nanos));
        }
        (Token::Integer(count), Scalar::Duration(unit)) => {
            return interval([0, 0, count * unit.nanos()], cuts_nanoseconds);
        }
        (Token::Integer(number), _) => Datum::Integer(number),
        (Token::Bytes(bytes), Scalar::Decimal { scale, .. }) => {
            Datum::Decimal(digits(bytes)?, scale.into())
        }
        (Token::Bytes(bytes), Scalar::Uuid) => {
            let uuid =
                Uuid::from_slice(bytes).map_err(|_| RowError::expecting("a UUID of 16 bytes"))?;
            return Ok(Value::Spelled(uuid.to_string().into()));
        }
        (Token::Bytes(bytes), Scalar::Bytes) => Datum::Bytes(bytes),
        (Token::Bytes(text), _) => Datum::Text(text),
        (Token::Group(mut parts), Scalar::Interval(unit)) => {
            let parts = [1, 1, unit.nanos()].map(|factor| match parts.next() {
                Some(Token::Integer(count)) => Some(count * factor),
                _ => None,
            });
            let [Some(months), Some(days), Some(nanos)] = parts else {
                return Err(ValueError::Interval.into());
            };
            return interval([months, days, nanos], cuts_nanoseconds);
        }
        (Token::Group(_), _) => Datum::Record,
    }))
}

/// With the nanoseconds that are left over. One too large to count is too large for any column.
fn micros(count: i128, unit: Unit) -> (i64, i128) {
    let (micros, rest) = match unit {
        Unit::Nano => (count.div_euclid(1000), count.rem_euclid(1000)),
        _ => (count * (unit.nanos() / 1000), 0),
    };
    (micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64, rest)
}

fn interval(
    [months, days, nanos]: [i128; 3],
    cuts_nanoseconds: bool,
) -> Result<Value<'static>, RowError> {
    let interval = Interval::checked(months, days, nanos / 1000)?;
    if cuts_nanoseconds || nanos % 1000 == 0 {
        return Ok(Value::Datum(Datum::Interval(interval)));
    }
    let (sign, seconds) = (if nanos < 0 { "-" } else { "" }, nanos.abs() / 1_000_000_000);
    let dates = Interval { micros: 0, ..interval }.to_string();
    let (dates, fraction) = (dates.trim_end_matches("0:0:0"), nanos.abs() % 1_000_000_000);
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    Ok(Value::Spelled(format!("{dates}{sign}{hours}:{minutes}:{seconds}.{fraction:09}").into()))
}

fn with_nanos(datum: Datum, nanos: i128) -> Value {
    if nanos == 0 {
        return Value::Datum(datum);
    }
    let text = datum.to_string();
    let (time, zone) = text.split_at(text.trim_end_matches('Z').len());
    let zeros = if time.contains('.') { "" } else { ".000000" };
    Value::Spelled(format!("{time}{zeros}{nanos:03}{zone}").into())
}

/// Reads big-endian two's complement.
fn digits(bytes: &[u8]) -> Result<I256, RowError> {
    let sign =
        |bytes: &[u8]| if bytes.first().is_some_and(|&high| high >= 0x80) { 0xff } else { 0 };
    let (padding, bytes) = bytes.split_at(bytes.len().saturating_sub(32));
    if padding.iter().any(|&byte| byte != sign(bytes)) {
        return Err(RowError::expecting("a decimal of at most 76 digits"));
    }
    let mut wide = [sign(bytes); 32];
    wide.iter_mut().zip(bytes.iter().rev()).for_each(|(to, from)| *to = *from);
    Ok(I256::from_le_bytes(wide))
}

/// Whether the nearest double prints as the same number.
fn survives_as_double(number: Datum) -> bool {
    if let Datum::Integer(number) = number {
        return number as f64 as i128 == number;
    }
    let text = number.to_string();
    text.parse::<f64>().is_ok_and(|double| double.to_string() == text)
}
