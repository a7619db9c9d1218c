//! Takes a small value out of its `Serialize`: a key's text, or an integer.

use std::fmt::{self, Display, Write};

use serde::ser::{Impossible, Serialize, Serializer};

use crate::RowError;

/// Replaces the buffer's content with a string, a number or a variant's name.
pub(super) fn text<T: Serialize + ?Sized>(value: &T, buffer: &mut Vec<u8>) -> fmt::Result {
    display(&fmt::from_fn(|f| value.serialize(f)), buffer)
}

/// Replaces the buffer's content. Unlike `io::Write`, it survives a `Display` that fails.
pub(super) fn display<T: Display + ?Sized>(value: &T, buffer: &mut Vec<u8>) -> fmt::Result {
    buffer.clear();
    write!(Appender(buffer), "{value}")
}

#[inline]
pub(super) fn integer<T: Serialize + ?Sized>(value: &T) -> Option<i64> {
    value.serialize(Integer).ok()
}

#[cold]
pub(super) fn display_failed(_: fmt::Error) -> RowError {
    serde::ser::Error::custom("its Display failed")
}

struct Appender<'a>(&'a mut Vec<u8>);

impl Write for Appender<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline]
    fn write_char(&mut self, character: char) -> fmt::Result {
        if !character.is_ascii() {
            return self.write_str(character.encode_utf8(&mut [0; 4]));
        }
        self.0.push(character as u8);
        Ok(())
    }
}

struct Integer;

type Never = Impossible<i64, fmt::Error>;

macro_rules! accept {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<i64, fmt::Error> {
            i128::from(value).try_into().or(Err(fmt::Error))
        }
    )*};
}

macro_rules! refuse {
    ($($method:ident $(<$value:ident>)? ($($type:ty),*) -> $ok:ty;)*) => {$(
        fn $method $(<$value: Serialize + ?Sized>)? (
            self,
            $(_: $type),*
        ) -> Result<$ok, fmt::Error> {
            Err(fmt::Error)
        }
    )*};
}

impl Serializer for Integer {
    type Ok = i64;
    type Error = fmt::Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    accept! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    refuse! {
        serialize_bool(bool) -> i64;
        serialize_f32(f32) -> i64;
        serialize_f64(f64) -> i64;
        serialize_char(char) -> i64;
        serialize_str(&str) -> i64;
        serialize_bytes(&[u8]) -> i64;
        serialize_none() -> i64;
        serialize_some<T>(&T) -> i64;
        serialize_unit() -> i64;
        serialize_unit_struct(&str) -> i64;
        serialize_unit_variant(&str, u32, &str) -> i64;
        serialize_newtype_variant<T>(&str, u32, &str, &T) -> i64;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(&str, usize) -> Never;
        serialize_tuple_variant(&str, u32, &str, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct(&str, usize) -> Never;
        serialize_struct_variant(&str, u32, &str, usize) -> Never;
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<i64, fmt::Error> {
        value.serialize(self)
    }
}
