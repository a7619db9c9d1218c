//! Single values that are off the inlined path, most for not being in their column's own form.

use std::fmt::{Display, LowerExp};

use super::capture;
use super::clock::is_timestamp;
use super::slot::{Outcome, Slot};
use crate::json::Reader;
use crate::json::syntax::Source;
use crate::plan::Kind;
use crate::value::prefix::{self, WINDOW};
use crate::value::{self, Interval};
use crate::{RowError, output};

impl Slot<'_> {
    #[inline(never)]
    pub(super) fn other_integer(self, number: i64) -> Outcome {
        let tag = self.column.tag;
        match self.column.plain {
            Some(Kind::Int64) => self.out.varint(tag, number),
            Some(Kind::Timestamp) if is_timestamp(&number) => self.out.varint(tag, number),
            Some(Kind::Float64) => self.out.double(tag, number as f64),
            Some(Kind::Numeric) => self.out.numeric(tag, i128::from(number) * 1_000_000_000),
            Some(Kind::Date)
                if (value::MIN_DATE.into()..=value::MAX_DATE.into()).contains(&number) =>
            {
                self.out.varint(tag, number);
            }
            _ => return self.literal(&number),
        }
        Ok(())
    }

    /// Any decimal of up to `exact_digits` digits survives a trip through this type of float. A
    /// longer one may have been changed by it, so no exact column takes it.
    #[inline(never)]
    pub(super) fn other_float<F>(self, number: F, exact_digits: usize) -> Outcome
    where
        F: Display + LowerExp,
    {
        if !matches!(self.column.kind, Kind::Int64 | Kind::Numeric | Kind::BigNumeric) {
            return self.literal(&number);
        }
        self.with_buffer(|slot, text| {
            capture::display(&format_args!("{number:e}"), text).map_err(capture::display_failed)?;
            let mantissa = text.iter().take_while(|&&byte| byte != b'e');
            let written = if mantissa.filter(|byte| byte.is_ascii_digit()).count() > exact_digits {
                Err(RowError::expecting(
                    "text or a decimal type, as a float this long is not exact",
                ))
            } else {
                slot.column.write_text(text, slot.out)
            };
            written.map_err(|error| error.found(number.to_string()))
        })
    }

    /// Writes a number or a boolean by way of its text.
    #[inline(never)]
    pub(super) fn literal(self, value: &dyn Display) -> Outcome {
        // `true` and `1234` happen to be base64.
        if matches!(self.column.kind, Kind::Bytes | Kind::Interval) {
            return Err(self.column.mismatch().found(value.to_string()));
        }
        self.display(value)
    }

    pub(super) fn display<T: Display + ?Sized>(self, value: &T) -> Outcome {
        self.with_buffer(|slot, text| {
            capture::display(value, text).map_err(capture::display_failed)?;
            slot.other_text(text)
        })
    }

    #[inline(never)]
    pub(super) fn any_string(self, text: &[u8]) -> Outcome {
        self.out.bytes(self.column.tag, text);
        Ok(())
    }

    #[inline(never)]
    pub(super) fn numeric_text(self, text: &[u8]) -> Outcome {
        match prefix::short_numeric(text) {
            Some(value) if self.out.has_room() => {
                self.out.numeric(self.column.tag, value.cast_signed().into())
            }
            _ => return self.other_text(text),
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn other_text(mut self, text: &[u8]) -> Outcome {
        if self.usual_text(text) {
            return Ok(());
        }
        if !self.is_clock() {
            return self.column.write_text(text, self.out);
        }
        let (column, out) = (self.column, self.out);
        out.with_scratch(|out, cut| {
            cut_to_micros(text, cut);
            if (Slot { column, out }).usual_text(cut) {
                return Ok(());
            }
            if column.kind == Kind::Interval
                && let Some(micros) = decimal_seconds(text)
            {
                column.write_interval(Interval::checked(0, 0, micros)?, out);
                return Ok(());
            }
            column.write_text(cut, out).map_err(|error| error.found(text))
        })
    }

    /// Writes the value of JSON text as the JSON encoder would.
    pub(super) fn json(self, text: &[u8]) -> Outcome {
        let ignore_unknown = self.column.details.ignore_unknown;
        let reader =
            Reader { source: Source::document(text), ignore_unknown, keeps_json_null: false };
        reader.document(self.column, self.out).map_err(RowError::without_offset)
    }

    /// Lends `work` the column's own buffer, with whatever it last held.
    pub(super) fn with_buffer(self, work: impl FnOnce(Slot, &mut Vec<u8>) -> Outcome) -> Outcome {
        let mut buffer = std::mem::take(&mut self.column.details.buffer);
        let outcome = work(Slot { column: self.column, out: self.out }, &mut buffer);
        self.column.details.buffer = buffer;
        outcome
    }

    /// Writes text that is in its type's usual spelling, and says whether it was.
    #[inline(always)]
    fn usual_text(&mut self, text: &[u8]) -> bool {
        if text.len() > 32 {
            return false;
        }
        let mut window = [0; WINDOW];
        output::copy_short(&mut window, text);
        let (column, start) = (&*self.column, self.out.len);
        let mut write = |kind| column.write_prefix(kind, &window, |_| true, self.out);
        let length = match column.plain {
            Some(Kind::Numeric) => write(Kind::Numeric),
            Some(Kind::Timestamp) => write(Kind::Timestamp),
            Some(Kind::DateTime) => write(Kind::DateTime),
            Some(Kind::Date) => write(Kind::Date),
            _ => None,
        };
        if length != Some(text.len()) {
            self.out.len = start;
        }
        length == Some(text.len())
    }
}

/// Copies a time without the digits that follow the sixth of its fraction.
fn cut_to_micros(text: &[u8], cut: &mut Vec<u8>) {
    let fraction = text.iter().position(|&byte| byte == b'.').map_or(text.len(), |at| at + 1);
    let digits = text[fraction..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    cut.extend_from_slice(&text[..fraction + digits.min(6)]);
    cut.extend_from_slice(&text[fraction + digits..]);
}

/// The microseconds of a `time::Duration`, which is written as seconds with nine decimals.
fn decimal_seconds(text: &[u8]) -> Option<i128> {
    let [b'.', ..] = text.last_chunk::<10>()? else { return None };
    value::parse_numeric(text).ok().map(|nanos| nanos / 1000)
}
