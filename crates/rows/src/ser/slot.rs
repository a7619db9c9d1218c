//! The serializer: one column, waiting for one value.

use std::fmt::Display;

use serde::ser::{Error, Serialize, Serializer};

use super::clock::is_timestamp;
use super::record::{Map, Record, Variant};
use super::sequence::Sequence;
use crate::RowError;
use crate::output::{Output, SHORT_BYTES};
use crate::plan::{Column, Kind};

pub(super) type Outcome<T = ()> = Result<T, RowError>;

pub(crate) struct Slot<'a> {
    pub(crate) column: &'a mut Column,
    pub(crate) out: &'a mut Output,
}

impl Slot<'_> {
    /// Writes a field or an element.
    #[inline(always)]
    pub(super) fn write<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        match self.column.kind {
            Kind::Json | Kind::Geography => self.write_as_json(value),
            _ => value.serialize(self),
        }
    }

    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Slot<'_> {
        Slot { column: self.column, out: self.out }
    }

    #[cold]
    #[inline(never)]
    fn write_as_json<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        self.with_buffer(|slot, text| {
            text.clear();
            serde_json::to_writer(&mut *text, value).map_err(RowError::custom)?;
            slot.json(text)
        })
    }
}

macro_rules! narrow_integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline(always)]
        fn $method(self, number: $type) -> Outcome {
            self.serialize_i64(number.into())
        }
    )*};
}

macro_rules! wide_integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline(always)]
        fn $method(self, number: $type) -> Outcome {
            match number.try_into() {
                Ok(number) => self.serialize_i64(number),
                Err(_) => self.literal(&{ number }),
            }
        }
    )*};
}

impl<'a> Serializer for Slot<'a> {
    type Ok = ();
    type Error = RowError;
    type SerializeSeq = Sequence<'a>;
    type SerializeTuple = Sequence<'a>;
    type SerializeTupleStruct = Sequence<'a>;
    type SerializeTupleVariant = Variant<Sequence<'a>>;
    type SerializeMap = Map<'a>;
    type SerializeStruct = Record<'a>;
    type SerializeStructVariant = Variant<Record<'a>>;

    narrow_integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32)
    }

    wide_integers! { serialize_u64(u64) serialize_i128(i128) serialize_u128(u128) }

    /// Lets a UUID or an address be its bytes in a BYTES column, and its text elsewhere.
    #[inline]
    fn is_human_readable(&self) -> bool {
        self.column.kind != Kind::Bytes
    }

    #[inline(always)]
    fn serialize_bool(self, value: bool) -> Outcome {
        if self.column.kind != Kind::Bool {
            return self.literal(&{ value });
        }
        self.out.bool(self.column.tag, value);
        Ok(())
    }

    #[inline(always)]
    fn serialize_i64(self, number: i64) -> Outcome {
        let kind = self.column.kind;
        let is_own_form = kind == Kind::Int64 || kind == Kind::Timestamp && is_timestamp(&number);
        if !is_own_form || !self.out.has_room() {
            return self.other_integer(number);
        }
        self.out.varint(self.column.tag, number);
        Ok(())
    }

    #[inline(always)]
    fn serialize_f32(self, number: f32) -> Outcome {
        match self.column.kind {
            Kind::Float64 => self.serialize_f64(number.into()),
            _ => self.other_float(number, f32::DIGITS as usize),
        }
    }

    #[inline(always)]
    fn serialize_f64(self, number: f64) -> Outcome {
        if self.column.kind != Kind::Float64 {
            return self.other_float(number, f64::DIGITS as usize);
        }
        self.out.double(self.column.tag, number);
        Ok(())
    }

    #[inline]
    fn serialize_char(self, character: char) -> Outcome {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Outcome {
        let text = text.as_bytes();
        match self.column.plain {
            Some(Kind::String) if text.len() <= SHORT_BYTES && self.out.has_room() => {
                self.out.bytes(self.column.tag, text);
                Ok(())
            }
            Some(Kind::String) => self.any_string(text),
            Some(Kind::Numeric) => self.numeric_text(text),
            _ => self.other_text(text),
        }
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Outcome {
        self.display(value)
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        if self.column.kind != Kind::Bytes {
            return Err(self.column.mismatch().found(bytes));
        }
        self.column.check_length(|| bytes.len()).map_err(|error| error.found(bytes))?;
        self.out.bytes(self.column.tag, bytes);
        Ok(())
    }

    #[inline(always)]
    fn serialize_none(self) -> Outcome {
        self.column.accept_null()
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Outcome {
        self.serialize_none()
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Outcome {
        self.serialize_none()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Outcome {
        self.serialize_str(variant)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Outcome {
        let mut variant = Variant::open(self, variant, Ok)?;
        variant.write(|slot| slot.reborrow().write(value))?;
        variant.close(|slot| Ok(slot.out))
    }

    #[inline(always)]
    fn serialize_seq(self, _: Option<usize>) -> Outcome<Sequence<'a>> {
        Sequence::open(self)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Outcome<Sequence<'a>> {
        Sequence::open_tuple(self)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Outcome<Sequence<'a>> {
        Sequence::open(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Outcome<Variant<Sequence<'a>>> {
        Variant::open(self, variant, Sequence::open)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Outcome<Map<'a>> {
        Map::open(self)
    }

    #[inline(always)]
    fn serialize_struct(self, name: &'static str, _: usize) -> Outcome<Record<'a>> {
        Record::open_named(self, name)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Outcome<Variant<Record<'a>>> {
        Variant::open(self, variant, Record::open)
    }
}
