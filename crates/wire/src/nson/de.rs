//! serde, straight over encoded bytes.

use std::any::type_name;
use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::entries::Entries;
use super::{Error, Item, Items, Reader, exact, value_serde};

type Result<T> = std::result::Result<T, Error>;

/// Reads one encoded value as a `T`. A value that does not fit is an error, and is rounded only
/// for a float.
///
/// | NSON | Reads as | In a `serde_json::Value` |
/// |---|---|---|
/// | INTEGER, LONG | any integer that holds it, a float | a number |
/// | DOUBLE | a float, an integer if it is whole | a number, or `"NaN"`, `"Infinity"`, `"-Infinity"` |
/// | NUMBER | a string, a decimal type, an integer if it is whole, a float | a string |
/// | TIMESTAMP | a string, `SystemTime`, the instants of chrono, jiff and time | a string |
/// | BINARY | `Vec<u8>`, `&[u8]`, `[u8; N]`, `Bytes` | an array of numbers |
///
/// [`Value`](super::Value) takes anything, and keeps its type.
pub fn from_slice<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    T::deserialize(Reader::single(bytes)?)
}

/// Like [`from_slice`], for a record's key and its image as one map.
#[inline]
pub fn from_row<'de, T: Deserialize<'de>>(key: &'de [u8], image: Option<&'de [u8]>) -> Result<T> {
    let key = Reader::single_map(key)?;
    T::deserialize(match image {
        Some(image) => Entries::new(key, Some(Reader::single_map(image)?)),
        None => Entries::new(key, None),
    })
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::Mismatch(message.to_string())
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $name:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let name = stringify!($name);
            let value = match self {
                Self::Int(value) => <$name>::try_from(value).map_err(|_| unfit(value, name))?,
                Self::Long(value) => <$name>::try_from(value).map_err(|_| unfit(value, name))?,
                Self::Number(text) => exact::integer(text).ok_or_else(|| unfit(text, name))?,
                Self::Double(value) => exact::whole(value).ok_or_else(|| unfit(value, name))?,
                other => return other.deserialize_any(visitor),
            };
            visitor.$visit(value)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $visit:ident $name:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let name = stringify!($name);
            let value = match self {
                Self::Double(value) if value.is_finite() && (value as $name).is_infinite() => {
                    return Err(unfit(format_args!("{value:e}"), name));
                }
                Self::Double(value) => value as $name,
                Self::Number(text) => {
                    let value = text.parse().ok().filter(|value: &$name| value.is_finite());
                    value.ok_or_else(|| unfit(text, name))?
                }
                other => return other.deserialize_any(visitor),
            };
            visitor.$visit(value)
        }
    )*};
}

impl<'de> Deserializer<'de> for Item<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Array(items) => {
                let mut elements = Elements(items);
                let value = visitor.visit_seq(&mut elements)?;
                match elements.0.len() {
                    0 => Ok(value),
                    left => Err(Error::Mismatch(format!("an array has {left} items too many"))),
                }
            }
            Self::Map(fields) => visitor.visit_map(Entries::new(fields, None)),
            // Unlike bytes, a sequence suits every type that could hold them.
            Self::Binary(bytes) => sequence(bytes.iter().copied(), visitor),
            Self::Bool(value) => visitor.visit_bool(value),
            // JSON would make these null.
            Self::Double(value) => match exact::non_finite_name(value) {
                Some(name) => visitor.visit_borrowed_str(name),
                None => visitor.visit_f64(value),
            },
            Self::Int(value) => visitor.visit_i32(value),
            Self::Long(value) => visitor.visit_i64(value),
            // Unless it is told a format, the time crate reads no ISO 8601.
            Self::Timestamp(text) if is_time_instant::<V::Value>() => {
                sequence(exact::time_parts(text)?.into_iter(), visitor)
            }
            Self::Number(_) => self.deserialize_str(visitor),
            Self::String(text) | Self::Timestamp(text) => visitor.visit_borrowed_str(text),
            Self::JsonNull | Self::Null | Self::Empty => visitor.visit_unit(),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_u128 visit_u128 u128,
    }

    floats! {
        deserialize_f32 visit_f32 f32,
        deserialize_f64 visit_f64 f64,
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            // That crate would round it in silence.
            Self::Number(text)
                if is_rust_decimal::<V::Value>() && !exact::fits_rust_decimal(text) =>
            {
                Err(unfit(text, "a Decimal"))
            }
            Self::String(text) | Self::Timestamp(text) | Self::Number(text) => {
                visitor.visit_borrowed_str(text)
            }
            other => other.deserialize_bytes(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::String(text) | Self::Number(text) => visitor.visit_borrowed_str(text),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Binary(bytes) => visitor.visit_borrowed_bytes(bytes),
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            value_serde::NAME => value_serde::hand_over(&self.to_value()?, visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self::Timestamp(text) if name == "SystemTime" => {
                sequence(exact::epoch_parts(text)?.into_iter(), visitor)
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self::String(name) | Self::Number(name) => visitor.visit_enum(name.into_deserializer()),
            Self::Map(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries::new(fields, None)))
            }
            other => other.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(bool char unit unit_struct seq tuple tuple_struct map);
}

struct Elements<'de>(Items<'de>);

impl<'de> SeqAccess<'de> for Elements<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.0.next().map(|item| seed.deserialize(item?)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

fn sequence<'de, V: Visitor<'de>>(
    parts: impl Iterator<Item: IntoDeserializer<'de, Error>>,
    visitor: V,
) -> Result<V::Value> {
    SeqDeserializer::new(parts).deserialize_any(visitor)
}

#[inline(always)]
pub(super) fn is_rust_decimal<T>() -> bool {
    const NAME: &str = "rust_decimal::";
    // The compiler settles the first two tests, which spare `&str` and `String` the search.
    let name = type_name::<T>();
    name.len() > NAME.len() && name != type_name::<String>() && name.contains(NAME)
}

fn is_time_instant<T>() -> bool {
    let name = type_name::<T>();
    name.starts_with("time::") && name.ends_with("::OffsetDateTime")
}

fn unfit(value: impl Display, target: &str) -> Error {
    let value = value.to_string();
    Error::Mismatch(format!("{value:.80} does not fit {target}; read it as a wider type"))
}
