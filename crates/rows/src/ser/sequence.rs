//! Sequences and tuples: the elements of an array, the bytes of a BYTES, or the parts of a time.

use serde::ser::{Serialize, SerializeSeq, SerializeTuple, SerializeTupleStruct};

use super::capture;
use super::slot::{Outcome, Slot};
use crate::RowError;
use crate::output::Output;
use crate::plan::Kind;

pub(crate) struct Sequence<'a> {
    slot: Slot<'a>,
    /// Where the content of a BYTES starts.
    start: usize,
    index: usize,
}

impl<'a> Sequence<'a> {
    #[inline(always)]
    pub(super) fn open(slot: Slot<'a>) -> Outcome<Self> {
        let start = match slot.column.kind {
            Kind::Array => 0,
            Kind::Bytes => slot.out.open(slot.column.tag),
            _ => return Err(slot.column.mismatch().found("[…]")),
        };
        Ok(Self { slot, start, index: 0 })
    }

    #[inline]
    pub(super) fn open_tuple(mut slot: Slot<'a>) -> Outcome<Self> {
        if !slot.is_clock() {
            return Self::open(slot);
        }
        slot.open_clock();
        Ok(Self { slot, start: 0, index: 0 })
    }

    #[inline(always)]
    pub(super) fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        let (Slot { column, out }, index) = (self.slot.reborrow(), self.index);
        self.index += 1;
        let written = match (column.kind, &mut *column.fields) {
            (_, [element]) => Slot { column: element, out }.write(value),
            (Kind::Bytes, _) => push_byte(value, out),
            _ => return Slot { column, out }.clock_part(value),
        };
        written.map_err(|error| error.in_element(index))
    }

    #[inline(always)]
    pub(super) fn close(mut self) -> Outcome<&'a mut Output> {
        let Slot { column, out } = self.slot.reborrow();
        match column.kind {
            Kind::Array => {}
            Kind::Bytes => {
                column.check_length(|| self.index)?;
                out.close(column.tag, self.start);
            }
            _ => Slot { column, out }.close_clock()?,
        }
        Ok(self.slot.out)
    }
}

macro_rules! sequences {
    ($($trait:ident::$method:ident)*) => {$(
        impl $trait for Sequence<'_> {
            type Ok = ();
            type Error = RowError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
                self.push(value)
            }

            #[inline(always)]
            fn end(self) -> Outcome {
                self.close().map(drop)
            }
        }
    )*};
}

sequences! {
    SerializeSeq::serialize_element
    SerializeTuple::serialize_element
    SerializeTupleStruct::serialize_field
}

#[inline]
fn push_byte<T: Serialize + ?Sized>(value: &T, out: &mut Output) -> Outcome {
    let byte = capture::integer(value).and_then(|number| u8::try_from(number).ok());
    out.extend(&[byte.ok_or_else(|| RowError::expecting("a byte, from 0 to 255"))?]);
    Ok(())
}
