//! Walks JSON text and a tree of columns together. Each step returns the position after it.

use rowonce_wire::MAX_REQUEST_BYTES;

use super::syntax::{Malformed, Source};
use crate::RowError;
use crate::output::Output;
use crate::plan::{Column, Kind};
use crate::scan::{self, Lanes};
use crate::value::prefix::WINDOW;

pub(crate) struct Reader<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) ignore_unknown: bool,
    /// Whether `null` in a JSON column is JSON's own value.
    pub(crate) keeps_json_null: bool,
}

type Step = Result<usize, RowError>;

impl Reader<'_> {
    /// Writes the one value that the whole text holds.
    pub(crate) fn document(&self, column: &mut Column, out: &mut Output) -> Result<(), RowError> {
        let end = self.any_value(column, self.source.skip_space(0), out)?;
        match self.source.skip_space(end) {
            end if end == self.source.bytes.len() => Ok(()),
            end => Err(self.unexpected(end, "nothing after the JSON value")),
        }
    }

    /// Writes any value, without the shortcuts of [`Self::value`].
    #[inline]
    pub(super) fn any_value(&self, column: &mut Column, at: usize, out: &mut Output) -> Step {
        match (column.kind, self.source.byte(at)) {
            (Kind::Struct | Kind::Range, b'{') => self.object(column, at, out),
            (Kind::Array, b'[') => self.array(&mut column.fields[0], at, out),
            _ => self.leaf(column, at, out),
        }
    }

    #[cold]
    pub(super) fn unexpected(&self, at: usize, expected: &'static str) -> RowError {
        let rest = self.source.bytes.get(at..).unwrap_or_default();
        let shown = rest.iter().take(24).take_while(|byte| !matches!(byte, b'\n' | b'\r')).count();
        match shown {
            0 => RowError::expecting(format_args!("{expected}, but the line ends")).at(at),
            _ => RowError::expecting(expected).found(&rest[..shown]).at(at),
        }
    }

    #[inline(never)]
    fn object(&self, record: &mut Column, mut at: usize, out: &mut Output) -> Step {
        let source = self.source;
        let start = record.open_record(out);
        let (opening, number) = (at, record.records);
        at = source.skip_space(at + 1);
        if source.byte(at) == b'}' {
            at += 1;
        } else {
            let (mut previous, mut expected) = (usize::MAX, 0);
            loop {
                let index;
                (index, at) = match record.fields.get(expected) {
                    Some(field) if has_key(source.bytes, at, field) => {
                        (Some(expected), source.skip_space(at + field.json_key.len()))
                    }
                    _ => self.other_key(record, previous, at)?,
                };
                if let Some(index) = index {
                    let field = &mut record.fields[index];
                    (previous, expected) = (index, field.successor);
                    if let Err(error) = field.fill(number) {
                        return Err(error.at(at).within(field.name()));
                    }
                    at = self.value(field, at, out).map_err(|error| error.within(field.name()))?;
                } else {
                    at = self.check(source.skip_value(at))?;
                }
                let more;
                (at, more) = self.check(source.after_item(at, b'}'))?;
                if !more {
                    break;
                }
            }
        }
        record.close_record(start, out).map_err(|error| error.at(opening))?;
        Ok(at)
    }

    #[inline(never)]
    fn array(&self, element: &mut Column, mut at: usize, out: &mut Output) -> Step {
        at = self.source.skip_space(at + 1);
        if self.source.byte(at) == b']' {
            return Ok(at + 1);
        }
        let (mut index, mut more) = (0, true);
        while more {
            at = self.value(element, at, out).map_err(|error| error.in_element(index))?;
            // Elements can take many times the room of their text, so this cannot wait for the end.
            if out.len > self.source.output_limit {
                return Err(too_large().at(at));
            }
            (at, more) = self.check(self.source.after_item(at, b']'))?;
            index += 1;
        }
        Ok(at)
    }

    /// Reads a key that was not the expected one, and expects it after `previous` from now on.
    #[inline(always)]
    fn other_key(
        &self,
        record: &mut Column,
        previous: usize,
        at: usize,
    ) -> Result<(Option<usize>, usize), RowError> {
        let (index, end) = match self.known_key(record, at) {
            Some(known) => known,
            None => self.any_key(record, at)?,
        };
        if let (Some(index), Some(previous)) = (index, record.fields.get_mut(previous)) {
            previous.successor = index;
        }
        Ok((index, self.check(self.source.skip_colon(end))?))
    }

    /// Finds a key of under 16 bytes, without escapes, that has been seen before.
    #[inline(always)]
    fn known_key(&self, record: &Column, at: usize) -> Option<(Option<usize>, usize)> {
        let [b'"', text @ ..] = scan::exact_chunk::<17>(self.source.bytes, at)? else {
            return None;
        };
        let length = Lanes::new(*text).json_stops().trailing_zeros() as usize;
        if *text.get(length)? != b'"' {
            return None;
        }
        let head = u128::from_le_bytes(*text) & ((1 << (8 * length)) - 1);
        let index =
            record.details.names.recall(&text[..length], [head as u64, (head >> 64) as u64])?;
        (index.is_some() || self.ignore_unknown).then_some((index, at + length + 2))
    }

    #[inline(never)]
    fn any_key(&self, record: &mut Column, at: usize) -> Result<(Option<usize>, usize), RowError> {
        self.check(self.source.expect_key(at))?;
        let details = &mut *record.details;
        details.key.clear();
        let end =
            self.check(self.source.string(at, |piece| details.key.extend_from_slice(piece)))?;
        match details.names.find(&details.key) {
            None if !self.ignore_unknown => Err(RowError::unknown_column(&details.key).at(at)),
            index => Ok((index, end)),
        }
    }

    /// Writes any value, trying its usual spelling first.
    #[inline(always)]
    fn value(&self, column: &mut Column, at: usize, out: &mut Output) -> Step {
        let padded;
        let text = match scan::exact_chunk::<{ WINDOW + 1 }>(self.source.bytes, at) {
            Some(text) => text,
            None => {
                padded = scan::padded(self.source.bytes, at);
                &padded
            }
        };
        let ([first, inside @ ..], [whole @ .., _]) = (text, text);
        let quoted = *first == b'"';
        macro_rules! bare {
            ($kind:expr) => {
                column.write_prefix($kind, whole, |_| true, out)
            };
        }
        macro_rules! in_quotes {
            ($kind:expr) => {
                column
                    .write_prefix($kind, inside, |next| next == b'"', out)
                    .map(|length| length + 2)
            };
        }
        let length = match column.plain {
            Some(Kind::String) if quoted => return self.string(column, inside, at, out),
            Some(Kind::Bool) => bare!(Kind::Bool),
            Some(Kind::Int64) if quoted => in_quotes!(Kind::Int64),
            Some(Kind::Int64) => bare!(Kind::Int64),
            Some(Kind::Float64) => bare!(Kind::Float64),
            Some(Kind::Numeric) if quoted => in_quotes!(Kind::Numeric),
            Some(Kind::Numeric) => bare!(Kind::Numeric),
            Some(Kind::Date) if quoted => in_quotes!(Kind::Date),
            Some(Kind::DateTime) if quoted => in_quotes!(Kind::DateTime),
            Some(Kind::Timestamp) if quoted => in_quotes!(Kind::Timestamp),
            _ => None,
        };
        match length {
            Some(length) => Ok(at + length),
            None if text.starts_with(b"null")
                && column.is_nullable()
                && !self.is_null_a_value(column) =>
            {
                Ok(at + 4)
            }
            None => self.any_value(column, at, out),
        }
    }

    /// Writes a STRING. `inside` is the input after its opening quote, which is at `at`.
    #[inline(always)]
    fn string(&self, column: &Column, inside: &[u8; WINDOW], at: usize, out: &mut Output) -> Step {
        let (halves, _) = inside.as_chunks();
        let stops = |half| Lanes::new(half).json_stops() | Lanes::new(half).non_ascii();
        let length = (stops(halves[0]) | stops(halves[1]) << 16).trailing_zeros() as usize;
        match inside.first_chunk::<32>() {
            Some(text) if inside[length] == b'"' => {
                out.leading_bytes(column.tag, text, length);
                Ok(at + length + 2)
            }
            _ => self.any_string(column, at, out),
        }
    }

    #[inline(never)]
    fn any_string(&self, column: &Column, at: usize, out: &mut Output) -> Step {
        let start = out.open(column.tag);
        let end = self.check(self.source.string(at, |piece| out.extend(piece)))?;
        out.close(column.tag, start);
        Ok(end)
    }

    /// Writes a value that is not walked any further, or says why the column cannot take it.
    #[inline(never)]
    fn leaf(&self, column: &Column, at: usize, out: &mut Output) -> Step {
        let (kind, first) = (column.kind, self.source.byte(at));
        if first == b'"' && kind != Kind::Json {
            return out.with_scratch(|out, text| {
                let end =
                    self.check(self.source.string(at, |piece| text.extend_from_slice(piece)))?;
                column.write_text(text, out).map_err(|error| error.at(at))?;
                Ok(end)
            });
        }
        let end = self.check(self.source.skip_value(at))?;
        let text = &self.source.bytes[at..end];
        let written = match (kind, first) {
            (_, b'n') if !self.is_null_a_value(column) => column.accept_null(),
            (Kind::Json, _) => {
                out.bytes(column.tag, text);
                Ok(())
            }
            (Kind::Geography, b'{') => column.write_text(text, out),
            (_, b'{' | b'[') => Err(column.mismatch().found(text)),
            (Kind::Date | Kind::Timestamp, b'-' | b'0'..=b'9') => {
                let error = column.mismatch();
                let expected = format_args!("{} (a number has no clear unit)", error.expected());
                Err(RowError::expecting(expected).found(text))
            }
            // `true` and `1234` happen to be base64.
            (Kind::Bytes, _) => Err(column.mismatch().found(text)),
            _ => column.write_text(text, out),
        };
        written.map(|()| end).map_err(|error| error.at(at))
    }

    #[inline(always)]
    fn is_null_a_value(&self, column: &Column) -> bool {
        self.keeps_json_null && column.kind == Kind::Json
    }

    #[inline(always)]
    fn check<T>(&self, step: Result<T, Malformed>) -> Result<T, RowError> {
        step.map_err(|Malformed { at, expected }| self.unexpected(at, expected))
    }
}

#[cold]
fn too_large() -> RowError {
    let limit = MAX_REQUEST_BYTES >> 20;
    RowError::expecting(format_args!(
        "fewer elements, as the row outgrows a request of {limit} MiB"
    ))
}

/// Whether the input has exactly `"name":` here.
#[inline(always)]
fn has_key(input: &[u8], at: usize, field: &Column) -> bool {
    let (head, counted) = field.json_key_head;
    match scan::exact_chunk(input, at) {
        Some(&text) if !Lanes::new(text).same_as(head) & counted != 0 => false,
        Some(_) if field.json_key.len() <= 16 => true,
        _ => input.get(at..).is_some_and(|rest| rest.starts_with(&field.json_key)),
    }
}
