use bytes::Bytes;

use super::{Error, Item, Reader, Writer};

/// The fields of a map, in their order.
pub type Map = Vec<(String, Value)>;

/// Any NSON value.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "NSON defines them")]
pub enum Value {
    Array(Vec<Value>),
    Binary(Bytes),
    Bool(bool),
    Double(f64),
    Int(i32),
    Long(i64),
    Map(Map),
    String(String),
    /// ISO 8601 in UTC, with up to nine digits of a second.
    Timestamp(String),
    /// A decimal of any size, which may have an exponent.
    Number(String),
    /// The `null` inside a JSON value.
    JsonNull,
    /// SQL's NULL.
    Null,
    /// No value at all.
    Empty,
}

impl Value {
    /// Decodes exactly one value, within [`MAX_DEPTH`](super::MAX_DEPTH) and
    /// [`MAX_VALUES`](super::MAX_VALUES).
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Reader::single(bytes)?.to_value()
    }

    /// The encoding, with every integer in its shortest form.
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::new();
        writer.value(self);
        writer.into_bytes()
    }

    /// The first field of this name, if this is a map.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|field| field.0 == key).map(|field| &field.1)
    }

    /// Whether this is one of the three values that stand for nothing.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::JsonNull | Self::Null | Self::Empty)
    }

    /// NSON's name for the type, such as `LONG`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Array(_) => "ARRAY",
            Self::Binary(_) => "BINARY",
            Self::Bool(_) => "BOOLEAN",
            Self::Double(_) => "DOUBLE",
            Self::Int(_) => "INTEGER",
            Self::Long(_) => "LONG",
            Self::Map(_) => "MAP",
            Self::String(_) => "STRING",
            Self::Timestamp(_) => "TIMESTAMP",
            Self::Number(_) => "NUMBER",
            Self::JsonNull | Self::Null | Self::Empty => "NULL",
        }
    }

    /// Copies an item that has passed [`Item::check`].
    pub(super) fn from_checked(item: Item<'_>) -> Result<Self, Error> {
        Ok(match item {
            Item::Array(items) => {
                let mut values = Vec::with_capacity(items.len());
                for item in items {
                    values.push(Self::from_checked(item?)?);
                }
                Self::Array(values)
            }
            Item::Map(fields) => {
                let mut map = Vec::with_capacity(fields.len());
                for field in fields {
                    let (key, item) = field?;
                    map.push((key.to_owned(), Self::from_checked(item)?));
                }
                Self::Map(map)
            }
            Item::Binary(bytes) => Self::Binary(Bytes::copy_from_slice(bytes)),
            Item::Bool(value) => Self::Bool(value),
            Item::Double(value) => Self::Double(value),
            Item::Int(value) => Self::Int(value),
            Item::Long(value) => Self::Long(value),
            Item::String(text) => Self::String(text.to_owned()),
            Item::Timestamp(text) => Self::Timestamp(text.to_owned()),
            Item::Number(text) => Self::Number(text.to_owned()),
            Item::JsonNull => Self::JsonNull,
            Item::Null => Self::Null,
            Item::Empty => Self::Empty,
        })
    }
}

macro_rules! from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Bool, f64 => Double, i32 => Int, i64 => Long, &str => String, String => String);
