//! Structs, maps and variants with data: all fill the fields of a row, a STRUCT or a RANGE.

use serde::ser::{
    Serialize, SerializeMap, SerializeStruct, SerializeStructVariant, SerializeTupleVariant,
};

use super::sequence::Sequence;
use super::slot::{Outcome, Slot};
use super::{capture, order};
use crate::RowError;
use crate::output::{Output, Tag};
use crate::plan::{Column, Kind};

pub(crate) struct Record<'a> {
    slot: Slot<'a>,
    shape: Shape,
    start: usize,
    /// How many fields have been written or skipped. In derived code it is always a constant.
    place: usize,
}

pub(crate) struct Map<'a> {
    record: Record<'a>,
    /// The column of the key whose value comes next.
    pending: Option<usize>,
}

/// A STRUCT whose one field is named after the variant, as in JSON.
pub(crate) struct Variant<Content> {
    content: Content,
    name: &'static str,
    tag: Tag,
    start: usize,
}

/// What a struct stands for. Its name decides, so for all but a few the compiler does.
#[derive(Clone, Copy)]
enum Shape {
    Fields,
    SystemTime,
    Duration,
    /// serde_json's `RawValue`, or its `Number` with `arbitrary_precision`.
    JsonText,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(super) fn open(slot: Slot<'a>) -> Outcome<Self> {
        if !matches!(slot.column.kind, Kind::Struct | Kind::Range) {
            return Err(slot.column.mismatch().found("{…}"));
        }
        let start = slot.column.open_record(slot.out);
        Ok(Self { slot, shape: Shape::Fields, start, place: 0 })
    }

    #[inline(always)]
    pub(super) fn open_named(mut slot: Slot<'a>, name: &str) -> Outcome<Self> {
        let shape = match (name, slot.column.kind) {
            ("SystemTime", Kind::Timestamp) => Shape::SystemTime,
            ("Duration", Kind::Interval) => Shape::Duration,
            ("$serde_json::private::RawValue" | "$serde_json::private::Number", _) => {
                Shape::JsonText
            }
            ("RangeInclusive", Kind::Range) => {
                return Err(RowError::expecting("`start..end`, as a RANGE excludes its end"));
            }
            _ => return Self::open(slot),
        };
        slot.open_clock();
        Ok(Self { slot, shape, start: 0, place: 0 })
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        let Slot { column: record, out } = self.slot.reborrow();
        match order::expected(record, self.place, name) {
            Some(field) => {
                value
                    .serialize(Slot { column: field, out })
                    .map_err(|error| within(error, field))?;
            }
            None => write_unexpected(record, self.place, name, value, out)?,
        }
        self.place += 1;
        Ok(())
    }

    #[inline(always)]
    fn close(mut self) -> Outcome<&'a mut Output> {
        let slot = self.slot.reborrow();
        match self.shape {
            Shape::Fields if order::is_end(slot.column, self.place) => {
                slot.out.close(slot.column.tag, self.start);
            }
            Shape::Fields => close_unexpected(slot, self.place, self.start)?,
            Shape::SystemTime => slot.close_system_time()?,
            Shape::Duration => slot.close_clock()?,
            Shape::JsonText => {}
        }
        Ok(self.slot.out)
    }
}

impl SerializeStruct for Record<'_> {
    type Ok = ();
    type Error = RowError;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        match self.shape {
            Shape::Fields => self.field(name, value),
            Shape::SystemTime | Shape::Duration => self.slot.reborrow().clock_part(value),
            Shape::JsonText => write_json_text(self.slot.reborrow(), value),
        }
    }

    #[inline(always)]
    fn skip_field(&mut self, _: &'static str) -> Outcome {
        order::skip(self.slot.column, self.place);
        self.place += 1;
        Ok(())
    }

    #[inline(always)]
    fn end(self) -> Outcome {
        self.close().map(drop)
    }
}

impl<'a> Map<'a> {
    #[inline]
    pub(super) fn open(slot: Slot<'a>) -> Outcome<Self> {
        Ok(Self { record: Record::open(slot)?, pending: None })
    }
}

impl SerializeMap for Map<'_> {
    type Ok = ();
    type Error = RowError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome {
        let details = &mut *self.record.slot.column.details;
        capture::text(key, &mut details.key)
            .map_err(|_| RowError::expecting("keys that are text or numbers"))?;
        self.pending = details.names.find(&details.key);
        if self.pending.is_none() && !details.ignore_unknown {
            return Err(RowError::unknown_column(&details.key));
        }
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        let Slot { column: record, out } = self.record.slot.reborrow();
        let Some(index) = self.pending.take() else { return Ok(()) };
        let field = &mut record.fields[index];
        let written =
            field.fill(record.records).and_then(|()| Slot { column: field, out }.write(value));
        written.map_err(|error| within(error, field))
    }

    #[inline]
    fn end(self) -> Outcome {
        let Record { slot, start, .. } = self.record;
        slot.column.close_record(start, slot.out)
    }
}

impl<'a, Content> Variant<Content> {
    /// A variant without a column is refused even where unknown fields are skipped, since nothing of
    /// the value would be left.
    pub(super) fn open(
        slot: Slot<'a>,
        name: &'static str,
        open_content: impl FnOnce(Slot<'a>) -> Outcome<Content>,
    ) -> Outcome<Self> {
        let Slot { column: record, out } = slot;
        if record.kind != Kind::Struct {
            return Err(record.mismatch().found(format!("{name}(…)")));
        }
        let (tag, start) = (record.tag, record.open_record(out));
        let index = record.details.names.find(name.as_bytes());
        let index = index.ok_or_else(|| RowError::unknown_column(name.as_bytes()))?;
        record.fields[index].fill(record.records)?;
        record.check_required()?;
        let content = open_content(Slot { column: &mut record.fields[index], out });
        Ok(Self { content: content.map_err(|error| error.within(name))?, name, tag, start })
    }

    pub(super) fn write(&mut self, write: impl FnOnce(&mut Content) -> Outcome) -> Outcome {
        write(&mut self.content).map_err(|error| error.within(self.name))
    }

    pub(super) fn close(
        self,
        close_content: impl FnOnce(Content) -> Outcome<&'a mut Output>,
    ) -> Outcome {
        let out = close_content(self.content).map_err(|error| error.within(self.name))?;
        out.close(self.tag, self.start);
        Ok(())
    }
}

impl SerializeTupleVariant for Variant<Sequence<'_>> {
    type Ok = ();
    type Error = RowError;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.write(|sequence| sequence.push(value))
    }

    fn end(self) -> Outcome {
        self.close(Sequence::close)
    }
}

impl SerializeStructVariant for Variant<Record<'_>> {
    type Ok = ();
    type Error = RowError;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        self.write(|record| record.field(name, value))
    }

    fn end(self) -> Outcome {
        self.close(Record::close)
    }
}

#[cold]
#[inline(never)]
fn within(error: RowError, field: &Column) -> RowError {
    error.within(field.name())
}

#[cold]
#[inline(never)]
fn write_unexpected<T: Serialize + ?Sized>(
    record: &mut Column,
    place: usize,
    name: &'static str,
    value: &T,
    out: &mut Output,
) -> Outcome {
    let Some(index) = order::find(record, place, name)? else { return Ok(()) };
    let field = &mut record.fields[index];
    Slot { column: field, out }.write(value).map_err(|error| within(error, field))
}

#[cold]
#[inline(never)]
fn close_unexpected(slot: Slot, place: usize, start: usize) -> Outcome {
    order::end(slot.column, place)?;
    slot.column.close_record(start, slot.out)
}

#[inline(never)]
fn write_json_text<T: Serialize + ?Sized>(slot: Slot, value: &T) -> Outcome {
    slot.with_buffer(|slot, text| {
        capture::text(value, text).map_err(capture::display_failed)?;
        slot.json(text)
    })
}
