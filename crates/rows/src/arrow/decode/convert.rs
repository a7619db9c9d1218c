//! Turns any accepted protobuf value into its column's type, with every check.

use std::fmt::{Display, Write};
use std::ops::RangeInclusive;

use arrow_buffer::i256;

use super::column::Column;
use super::source::{Scalar, Source};
use crate::schema::Rounding;
use crate::value::{self, I256, Interval, ValueError};
use crate::{Field, Type};

pub(super) const DATES: RangeInclusive<i32> = value::MIN_DATE..=value::MAX_DATE;
pub(super) const TIMESTAMPS: RangeInclusive<i64> = value::MIN_TIMESTAMP..=value::MAX_TIMESTAMP;

/// Where one value goes.
pub(super) struct Target<'a> {
    pub(super) field: &'a Field,
    pub(super) column: &'a mut Column,
    pub(super) slot: usize,
    pub(super) scratch: &'a mut String,
}

/// The microseconds of a Timestamp or Duration message. Finer digits are dropped.
pub(super) fn micros(source: &Source, seconds: i64, nanos: i64) -> Result<Scalar<'static>, String> {
    let (name, signs_agree) = match source {
        Source::Timestamp => ("Timestamp", nanos >= 0),
        _ => ("Duration", seconds.signum() * nanos.signum() >= 0),
    };
    if !signs_agree || nanos.abs() >= 1_000_000_000 {
        return Err(format!("Invalid {name} of {seconds} seconds and {nanos} nanos"));
    }
    Ok(Scalar::Integer(i128::from(seconds) * 1_000_000 + i128::from(nanos / 1000)))
}

impl Target<'_> {
    /// Stores the value, or says what is wrong with it.
    pub(super) fn store(mut self, value: Scalar) -> Result<(), String> {
        match (&self.field.kind, value) {
            (Type::Numeric, _) => self.numeric(value).map_err(|error| self.refuse(value, error)),
            (Type::BigNumeric, _) => self.big(value).map_err(|error| self.refuse(value, error)),
            (_, Scalar::Text(text) | Scalar::Bytes(text)) => {
                self.text(text).map_err(|error| self.refuse(value, error))?;
                self.check_length(text)
            }
            (Type::Timestamp, Scalar::Integer(micros)) => {
                let valid = i64::try_from(micros).ok().filter(|it| TIMESTAMPS.contains(it));
                let refuse = || format!("Timestamp field value is out of range: {micros}");
                valid.map(|micros| self.set(micros.to_ne_bytes())).ok_or_else(refuse)
            }
            (_, Scalar::Integer(number)) => {
                self.integer(number).map_err(|error| self.refuse(value, error))
            }
            (_, Scalar::Float(number)) => {
                self.set(f64::from(number).to_ne_bytes());
                Ok(())
            }
            (_, Scalar::Double(number)) => {
                self.set(number.to_ne_bytes());
                Ok(())
            }
        }
    }

    /// Only BOOL takes a uint64 and only INTERVAL a Duration, so the others fit an `i64`.
    fn integer(&mut self, number: i128) -> Result<(), ValueError> {
        match self.field.kind {
            Type::Bool => self.set([u8::from(number != 0)]),
            Type::Date => {
                let days = i32::try_from(number).ok().filter(|days| DATES.contains(days));
                self.set(days.ok_or(ValueError::Date)?.to_ne_bytes());
            }
            Type::Time => self.set(value::unpack_time(number as i64)?.to_ne_bytes()),
            Type::DateTime => self.set(value::unpack_datetime(number as i64)?.to_ne_bytes()),
            Type::Interval => self.column.set_interval(self.slot, Interval::checked(0, 0, number)?),
            _ => self.set((number as i64).to_ne_bytes()),
        }
        Ok(())
    }

    fn text(&mut self, text: &[u8]) -> Result<(), ValueError> {
        match self.field.kind {
            Type::Date => self.set(value::parse_date(text)?.to_ne_bytes()),
            Type::Time => self.set(value::parse_time(text)?.to_ne_bytes()),
            Type::DateTime => self.set(value::parse_datetime(text)?.to_ne_bytes()),
            Type::Interval => self.column.set_interval(self.slot, value::parse_interval(text)?),
            ref kind => {
                match kind {
                    Type::Json => value::check_json(text)?,
                    Type::Geography => value::check_geography(text)?,
                    Type::String => _ = str::from_utf8(text).map_err(|_| ValueError::Utf8)?,
                    _ => {}
                }
                self.column.set_text(self.slot, text, text.len());
            }
        }
        Ok(())
    }

    fn check_length(&self, text: &[u8]) -> Result<(), String> {
        let Some(most) = self.field.max_length else { return Ok(()) };
        let length = match self.field.kind {
            Type::String => text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count(),
            _ => text.len(),
        };
        if length as u64 <= most {
            return Ok(());
        }
        let kind = &self.field.kind;
        Err(format!(
            "{kind}({most}) has maximum length {most} but got a value with length {length}"
        ))
    }

    fn numeric(&mut self, value: Scalar) -> Result<(), ValueError> {
        let mut scaled = match value {
            Scalar::Integer(number) => number * 1_000_000_000,
            Scalar::Bytes(bytes) => sign_extend(bytes)
                .map(i128::from_le_bytes)
                .filter(|scaled| scaled.unsigned_abs() <= value::MAX_NUMERIC.unsigned_abs())
                .ok_or(ValueError::NumericRange)?,
            Scalar::Text(text) => value::parse_numeric(text)?,
            Scalar::Float(number) => value::parse_numeric(self.digits(number, 9))?,
            Scalar::Double(number) => value::parse_numeric(self.digits(number, 9))?,
        };
        if let Some(digits) = self.field.digits {
            scaled = value::fit_numeric(scaled, digits, self.rounding())?;
        }
        self.set(scaled.to_ne_bytes());
        Ok(())
    }

    fn big(&mut self, value: Scalar) -> Result<(), ValueError> {
        let mut scaled = match value {
            Scalar::Integer(number) => value::parse_bignumeric(self.digits(number, 38))?,
            Scalar::Bytes(bytes) => {
                I256::from_le_bytes(sign_extend(bytes).ok_or(ValueError::BigNumericRange)?)
            }
            Scalar::Text(text) => value::parse_bignumeric(text)?,
            Scalar::Float(number) => value::parse_bignumeric(self.digits(number, 38))?,
            Scalar::Double(number) => value::parse_bignumeric(self.digits(number, 38))?,
        };
        if let Some(digits) = self.field.digits {
            scaled = value::fit_bignumeric(scaled, digits, self.rounding())?;
        }
        self.column.set_big(self.slot, i256::from_le_bytes(scaled.to_le_bytes()));
        Ok(())
    }

    /// The shortest decimal that denotes the number, so that 0.1 stays 0.1. One with more than
    /// `scale` digits after the point is rounded.
    fn digits(&mut self, number: impl Display, scale: usize) -> &[u8] {
        self.scratch.clear();
        _ = write!(self.scratch, "{number}");
        if self.scratch.split_once('.').is_some_and(|(_, fraction)| fraction.len() > scale) {
            self.scratch.clear();
            _ = write!(self.scratch, "{number:.scale$}");
        }
        self.scratch.as_bytes()
    }

    fn rounding(&self) -> Rounding {
        self.field.rounding.unwrap_or(Rounding::HalfAwayFromZero)
    }

    fn set<const N: usize>(&mut self, value: [u8; N]) {
        self.column.set(self.slot, value);
    }

    #[cold]
    fn refuse(&self, value: Scalar, expected: ValueError) -> String {
        const SHOWN_BYTES: usize = 40;
        let more = |bytes: &[u8]| if bytes.len() > SHOWN_BYTES { "..." } else { "" };
        let shown = match value {
            Scalar::Integer(number) => number.to_string(),
            Scalar::Float(number) => format!("{number:?}"),
            Scalar::Double(number) => format!("{number:?}"),
            Scalar::Text(text) => {
                let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
                format!("{start:?}{}", more(text))
            }
            Scalar::Bytes(bytes) => {
                format!("{:02x?}{}", &bytes[..bytes.len().min(SHOWN_BYTES)], more(bytes))
            }
        };
        format!("Invalid {} value: expected {expected}, but got {shown}", self.field.kind)
    }
}

/// Widens little-endian two's complement, or drops its padding. No bytes at all are no number.
fn sign_extend<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let (kept, padding) = bytes.split_at(bytes.len().min(N));
    let sign = if *kept.last()? < 0x80 { 0 } else { 0xff };
    let mut wide = [sign; N];
    wide[..kept.len()].copy_from_slice(kept);
    padding.iter().all(|&byte| byte == sign).then_some(wide)
}
