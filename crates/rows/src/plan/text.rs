//! Writes a column's value from its text, with every check that the server would make.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::{Column, Kind};
use crate::output::{Output, Room, Tag};
use crate::value::prefix::{self, Window};
use crate::value::{self, I256, Interval, ValueError};
use crate::{RangeOf, RowError, scan};

impl Column {
    /// Writes a value in its usual spelling from the start of `text`, and returns its length.
    ///
    /// `ends` judges the byte after the value. `None` writes nothing, and leaves the verdict to
    /// [`Self::write_text`]. Callers pass a constant `kind`, so only one arm is compiled in.
    #[inline(always)]
    pub(crate) fn write_prefix(
        &self,
        kind: Kind,
        text: &Window,
        ends: impl Fn(u8) -> bool,
        out: &mut Output,
    ) -> Option<usize> {
        let (read, written) = kind.put_prefix(text, ends, self.tag, out.field_room())?;
        out.len += written;
        Some(read)
    }

    /// Writes a value in any spelling. BYTES are base64.
    pub(crate) fn write_text(&self, text: &[u8], out: &mut Output) -> Result<(), RowError> {
        self.parse_and_write(text, out).map_err(|error| error.found(text))
    }

    /// Checks the size of a STRING in characters, or of a BYTES in bytes.
    pub(crate) fn check_length(&self, length: impl FnOnce() -> usize) -> Result<(), RowError> {
        match self.details.max_length {
            Some(most) if length() as u64 > most => {
                let unit = if self.kind == Kind::String { "characters" } else { "bytes" };
                Err(RowError::expecting(format_args!("at most {most} {unit}")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn write_interval(&self, interval: Interval, out: &mut Output) {
        const LONGEST: usize = "-10000-11 -3660000 -87840000:59:59.999999".len();
        let start = out.open(self.tag);
        let mut room = out.room(LONGEST);
        write!(room, "{interval}").expect("a checked interval is no longer than LONGEST");
        out.len = start + LONGEST - room.len();
        out.close(self.tag, start);
    }

    fn parse_and_write(&self, text: &[u8], out: &mut Output) -> Result<(), RowError> {
        let tag = self.tag;
        match self.kind {
            Kind::Bool => out.bool(tag, value::parse_bool(text)?),
            Kind::Int64 => {
                let exact = |error| value::parse_whole_decimal(text).ok_or(error);
                out.varint(tag, value::parse_int64(text).or_else(exact)?);
            }
            Kind::Float64 => out.double(tag, value::parse_float64(text)?),
            Kind::Numeric => {
                let mut number = value::parse_numeric(text)?;
                if let Some((digits, rounding)) = self.details.digits {
                    number = value::fit_numeric(number, digits, rounding)?;
                }
                out.numeric(tag, number);
            }
            Kind::BigNumeric => {
                let mut number = value::parse_bignumeric(text)?;
                if let Some((digits, rounding)) = self.details.digits {
                    number = value::fit_bignumeric(number, digits, rounding)?;
                }
                out.leading_bytes(tag, &number.to_le_bytes(), shortest_length(number));
            }
            Kind::String if !scan::is_utf8(text) => return Err(ValueError::Utf8.into()),
            Kind::String => {
                self.check_length(|| text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count())?;
                out.bytes(tag, text);
            }
            Kind::Bytes => self.write_base64(text.trim_ascii_end(), out)?,
            Kind::Date => out.varint(tag, value::parse_date(text)?.into()),
            Kind::Time => out.varint(tag, value::pack_time(value::parse_time(text)?)),
            Kind::DateTime => out.varint(tag, value::pack_datetime(value::parse_datetime(text)?)),
            Kind::Timestamp => out.varint(tag, value::parse_timestamp(text)?),
            Kind::Json => value::check_json(text).map(|()| out.bytes(tag, text))?,
            Kind::Geography => value::check_geography(text).map(|()| out.bytes(tag, text))?,
            Kind::Interval => self.write_interval(value::parse_interval(text)?, out),
            Kind::Range | Kind::Struct | Kind::Array => match self.details.range_of {
                Some(of) => self.write_range(text, of, out)?,
                None => return Err(self.mismatch()),
            },
        }
        Ok(())
    }

    fn write_base64(&self, text: &[u8], out: &mut Output) -> Result<(), RowError> {
        let start = out.open(self.tag);
        let room = out.room(base64::decoded_len_estimate(text.len()));
        let length =
            STANDARD_PAD_INDIFFERENT.decode_slice(text, room).or(Err(ValueError::Base64))?;
        self.check_length(|| length)?;
        out.len += length;
        out.close(self.tag, start);
        Ok(())
    }

    fn write_range(&self, text: &[u8], of: RangeOf, out: &mut Output) -> Result<(), ValueError> {
        let bounds: [_; 2] = value::parse_range(text, of)?.into();
        let start = out.open(self.tag);
        for (field, bound) in self.fields.iter().zip(bounds) {
            match (bound, of) {
                (Some(micros), RangeOf::DateTime) => {
                    out.varint(field.tag, value::pack_datetime(micros))
                }
                (Some(bound), _) => out.varint(field.tag, bound),
                (None, _) => {}
            }
        }
        out.close(self.tag, start);
        Ok(())
    }
}

impl Kind {
    /// [`Column::write_prefix`] into `room`. Returns the lengths of the text and of the field.
    #[inline(always)]
    pub(crate) fn put_prefix(
        self,
        text: &Window,
        ends: impl Fn(u8) -> bool,
        tag: Tag,
        room: &mut Room,
    ) -> Option<(usize, usize)> {
        macro_rules! attempt {
            ($read:path, $write:ident) => {{
                let (value, length) = $read(text)?;
                if !ends(*text.get(length)?) {
                    return None;
                }
                Some((length, tag.$write(room, value.into())))
            }};
        }
        match self {
            Self::Bool => attempt!(prefix::boolean, bool),
            Self::Int64 => attempt!(prefix::int64, varint),
            Self::Float64 => attempt!(prefix::float64, double),
            Self::Numeric => attempt!(prefix::numeric, numeric),
            Self::Date => attempt!(prefix::date, varint),
            Self::DateTime => attempt!(prefix::datetime, varint),
            Self::Timestamp => attempt!(prefix::timestamp, varint),
            _ => None,
        }
    }
}

impl From<ValueError> for RowError {
    fn from(error: ValueError) -> Self {
        Self::expecting(error)
    }
}

/// How many bytes remain once those that only repeat the sign are dropped.
fn shortest_length(number: I256) -> usize {
    let repeats_sign = |pair: &&[u8]| pair[1] == (pair[0].cast_signed() >> 7).cast_unsigned();
    32 - number.to_le_bytes().windows(2).rev().take_while(repeats_sign).count()
}
