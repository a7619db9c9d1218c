//! Walks JSON text and a tree of columns together. Each step returns the position after it.

use rowonce_wire::MAX_REQUEST_BYTES;

use super::syntax::{Malformed, Source};
use super::usual::{self, MEMBER_BYTES, Stop, Walk};
use super::{Lead, Surprises};
use crate::RowError;
use crate::output::Output;
use crate::plan::{Column, Kind};
use crate::scan::{self, Lanes};

pub(crate) struct Reader<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) ignore_unknown: bool,
    /// Whether `null` in a JSON column is JSON's own value.
    pub(crate) keeps_json_null: bool,
}

pub(super) type Step = Result<usize, RowError>;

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
    #[inline(always)]
    pub(super) fn any_value(&self, column: &mut Column, at: usize, out: &mut Output) -> Step {
        match (column.kind, self.source.byte(at)) {
            (Kind::Struct | Kind::Range, b'{') if column.is_shuffled => {
                self.shuffled(column, at, out)
            }
            (Kind::Struct | Kind::Range, b'{') => self.object(column, at, out),
            (Kind::Array, b'[') => self.array(&mut column.fields[0], at, out),
            (Kind::String, b'"') if column.plain.is_some() => self.any_string(column, at, out),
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
    pub(super) fn object(&self, record: &mut Column, opening: usize, out: &mut Output) -> Step {
        let start = record.open_record(out);
        let mut walk = Walk { at: opening, previous: usize::MAX, expected: 0, filled: 0 };
        let end = loop {
            let tail: [u8; 2 * MEMBER_BYTES];
            let mut rest = &self.source.bytes[walk.at..];
            if rest.len() < MEMBER_BYTES {
                tail = scan::padded(rest, 0);
                rest = &tail;
            }
            match usual::members(record, rest, self.source.multiline, &mut walk, out) {
                Stop::Cramped => continue,
                Stop::AfterValue => {}
                Stop::Value => {
                    let field = &mut record.fields[walk.expected];
                    field.filled_in = record.records;
                    walk.step(walk.expected, field);
                    let end = self.any_value(field, walk.at, out);
                    walk.at = end.map_err(|error| error.within(field.name()))?;
                }
                Stop::Member => walk = self.any_member(record, walk, out)?,
            }
            if self.source.byte(walk.at) != b',' {
                walk.at = self.source.skip_space(walk.at);
                match self.source.byte(walk.at) {
                    b'}' => break walk.at + 1,
                    b',' => {}
                    _ => return Err(self.unexpected(walk.at, "`,` or `}`")),
                }
            }
        };
        record.close_counted(walk.filled, start, out).map_err(|error| error.at(opening))?;
        Ok(end)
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

    /// Writes the member after the `{` or `,` at `walk.at`, if there is one, and expects the same
    /// here next time.
    #[inline(always)]
    fn any_member(
        &self,
        record: &mut Column,
        mut walk: Walk,
        out: &mut Output,
    ) -> Result<Walk, RowError> {
        let key = self.source.skip_space(walk.at + 1);
        let (index, end) = match self.known_key(record, key) {
            Some(known) => known,
            None if self.source.byte(key) == b'}' && self.source.byte(walk.at) == b'{' => {
                return Ok(Walk { at: key, ..walk });
            }
            None => self.any_key(record, key)?,
        };
        let at = self.check(self.source.skip_colon(end))?;
        let Some(index) = index else {
            return Ok(Walk { at: self.check(self.source.skip_value(at))?, ..walk });
        };
        Surprises::note(record);
        if let Some(previous) = record.fields.get_mut(walk.previous) {
            previous.successor = index;
        }
        let field = &mut record.fields[index];
        if index == walk.expected {
            field.lead = Lead::new(&self.source.bytes[walk.at + 1..at]);
        }
        field.fill(record.records).map_err(|error| error.at(at).within(field.name()))?;
        walk.step(index, field);
        walk.at = self.value(field, at, out).map_err(|error| error.within(field.name()))?;
        Ok(walk)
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
        let index = record.details.names.recall_short(text, length)?;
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
    pub(super) fn value(&self, column: &mut Column, at: usize, out: &mut Output) -> Step {
        let padded;
        let text = match scan::exact_chunk(self.source.bytes, at) {
            Some(text) => text,
            None => {
                padded = scan::padded(self.source.bytes, at);
                &padded
            }
        };
        let Some((read, written)) = usual::value(column, text, out.field_room()) else {
            return self.any_value(column, at, out);
        };
        out.len += written;
        Ok(at + read)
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
