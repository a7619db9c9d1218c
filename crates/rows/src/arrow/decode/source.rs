//! The protobuf types that can fill a scalar column, and their values.

use std::collections::HashMap;
use std::sync::Arc;

use rowonce_wire::descriptor::{DescriptorProto, EnumDescriptorProto, Type as Proto};

use super::reader::{DELIMITED, FIXED32, FIXED64, Reader, VARINT};
use crate::Type;

/// The type of a field.
#[derive(Clone)]
pub(super) enum Source {
    Plain(Proto),
    Enum(EnumValues),
    /// `google.protobuf.Int64Value` or one of its kin.
    Wrapper(Proto),
    Timestamp,
    Duration,
}

/// A value as protobuf carries it.
#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    /// Wide enough for both int64 and uint64.
    Integer(i128),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
    Text(&'a [u8]),
}

/// A field's `default_value`.
pub(super) enum Fallback {
    Number(Scalar<'static>),
    Bytes(Vec<u8>),
    Text(String),
}

/// The names of an enum's values, shared by all of its fields.
#[derive(Clone)]
pub(super) struct EnumValues(Arc<(HashMap<i32, String>, HashMap<String, i32>)>);

impl Source {
    /// Recognises one of Google's message types by its full or flattened name. One that the
    /// descriptor declares must also have the right fields.
    pub(super) fn well_known(name: &str, declared: Option<&DescriptorProto>) -> Option<Self> {
        let name = match declared {
            Some(message) => message.name().trim_start_matches("google_protobuf_"),
            None => name.trim_start_matches('.').strip_prefix("google.protobuf.")?,
        };
        let source = match name {
            "Timestamp" => Self::Timestamp,
            "Duration" => Self::Duration,
            "BoolValue" => Self::Wrapper(Proto::Bool),
            "Int32Value" => Self::Wrapper(Proto::Int32),
            "Int64Value" => Self::Wrapper(Proto::Int64),
            "UInt32Value" => Self::Wrapper(Proto::Uint32),
            "FloatValue" => Self::Wrapper(Proto::Float),
            "DoubleValue" => Self::Wrapper(Proto::Double),
            "StringValue" => Self::Wrapper(Proto::String),
            "BytesValue" => Self::Wrapper(Proto::Bytes),
            _ => return None,
        };
        let shape = match source {
            Self::Wrapper(inner) => vec![(1, inner)],
            _ => vec![(1, Proto::Int64), (2, Proto::Int32)],
        };
        let has_shape = |message: &DescriptorProto| {
            message.field.iter().map(|field| (field.number(), field.r#type())).eq(shape)
        };
        declared.is_none_or(has_shape).then_some(source)
    }

    /// Whether BigQuery takes this type for a column of that one.
    pub(super) fn fills(&self, column: &Type) -> bool {
        use Proto::*;
        match (self, column) {
            (Self::Plain(proto), _) => match column {
                Type::Bool => matches!(proto, Bool | Int32 | Int64 | Uint32 | Uint64),
                Type::Int64 => matches!(
                    proto,
                    Int32 | Int64 | Sint32 | Sint64 | Uint32 | Fixed32 | Sfixed32 | Sfixed64
                ),
                Type::Float64 => matches!(proto, Double | Float),
                Type::Bytes => matches!(proto, Bytes | String),
                Type::Numeric | Type::BigNumeric => {
                    matches!(
                        proto,
                        Bytes | String | Int32 | Int64 | Uint32 | Uint64 | Double | Float
                    )
                }
                Type::Date => matches!(proto, Int32 | Int64 | String),
                Type::Time | Type::DateTime => matches!(proto, Int64 | String),
                Type::Timestamp => matches!(proto, Int32 | Int64 | Uint32),
                Type::String | Type::Json | Type::Geography | Type::Interval => *proto == String,
                Type::Range(_) | Type::Struct(_) => false,
            },
            (Self::Enum(_), Type::Int64 | Type::String)
            | (Self::Wrapper(Bool), Type::Bool)
            | (Self::Wrapper(Int32 | Int64 | Uint32), Type::Int64)
            | (Self::Wrapper(Double | Float), Type::Float64)
            | (Self::Wrapper(String), Type::String)
            | (Self::Wrapper(Bytes), Type::Bytes | Type::Numeric | Type::BigNumeric)
            | (Self::Timestamp, Type::Timestamp)
            | (Self::Duration, Type::Interval) => true,
            _ => false,
        }
    }

    pub(super) fn wire_type(&self) -> u8 {
        match self {
            Self::Plain(proto) => wire_type(*proto),
            Self::Enum(_) => VARINT,
            _ => DELIMITED,
        }
    }

    /// Reads a `default_value`.
    pub(super) fn fallback(&self, text: &str) -> Option<Fallback> {
        let integer = |range: std::ops::RangeInclusive<i128>| {
            text.parse().ok().filter(|value| range.contains(value)).map(Scalar::Integer)
        };
        let number = match self {
            Self::Enum(values) => Scalar::Integer((*values.0.1.get(text)?).into()),
            Self::Plain(Proto::String) => return Some(Fallback::Text(text.into())),
            Self::Plain(Proto::Bytes) => return unescape(text.as_bytes()).map(Fallback::Bytes),
            Self::Plain(Proto::Bool) => Scalar::Integer(text.parse::<bool>().ok()?.into()),
            Self::Plain(Proto::Float) => Scalar::Float(text.parse().ok()?),
            Self::Plain(Proto::Double) => Scalar::Double(text.parse().ok()?),
            Self::Plain(Proto::Int32 | Proto::Sint32 | Proto::Sfixed32) => {
                integer(i32::MIN.into()..=i32::MAX.into())?
            }
            Self::Plain(Proto::Uint32 | Proto::Fixed32) => integer(0..=u32::MAX.into())?,
            Self::Plain(Proto::Uint64 | Proto::Fixed64) => integer(0..=u64::MAX.into())?,
            Self::Plain(_) => integer(i64::MIN.into()..=i64::MAX.into())?,
            _ => return None,
        };
        Some(Fallback::Number(number))
    }
}

impl<'a> Scalar<'a> {
    pub(super) fn read(proto: Proto, reader: &mut Reader<'a>, limit: usize) -> Option<Self> {
        let unzigzag = |value: u64| (value >> 1) as i64 ^ -((value & 1) as i64);
        Some(Self::Integer(match proto {
            Proto::Bool => (reader.varint()? != 0).into(),
            Proto::Int32 | Proto::Enum => (reader.varint()? as i32).into(),
            Proto::Int64 => (reader.varint()? as i64).into(),
            Proto::Uint32 => (reader.varint()? as u32).into(),
            Proto::Uint64 => reader.varint()?.into(),
            Proto::Sint32 => unzigzag((reader.varint()? as u32).into()).into(),
            Proto::Sint64 => unzigzag(reader.varint()?).into(),
            Proto::Fixed32 => u32::from_le_bytes(reader.fixed()?).into(),
            Proto::Fixed64 => u64::from_le_bytes(reader.fixed()?).into(),
            Proto::Sfixed32 => i32::from_le_bytes(reader.fixed()?).into(),
            Proto::Sfixed64 => i64::from_le_bytes(reader.fixed()?).into(),
            Proto::Float => return Some(Self::Float(f32::from_le_bytes(reader.fixed()?))),
            Proto::Double => return Some(Self::Double(f64::from_le_bytes(reader.fixed()?))),
            Proto::String => return reader.delimited(limit).map(Self::Text),
            Proto::Bytes | Proto::Message | Proto::Group => {
                return reader.delimited(limit).map(Self::Bytes);
            }
        }))
    }

    /// What an empty wrapper holds.
    pub(super) fn zero(proto: Proto) -> Self {
        match proto {
            Proto::Float | Proto::Double => Self::Double(0.0),
            Proto::String => Self::Text(&[]),
            Proto::Bytes => Self::Bytes(&[]),
            _ => Self::Integer(0),
        }
    }
}

impl Fallback {
    pub(super) fn scalar(&self) -> Scalar<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Bytes(bytes) => Scalar::Bytes(bytes),
            Self::Text(text) => Scalar::Text(text.as_bytes()),
        }
    }
}

impl EnumValues {
    pub(super) fn name(&self, number: i128) -> Option<&str> {
        self.0.0.get(&number.try_into().ok()?).map(String::as_str)
    }
}

impl From<&EnumDescriptorProto> for EnumValues {
    fn from(descriptor: &EnumDescriptorProto) -> Self {
        // Reversed, so that the first of several aliases names the number.
        let values = || descriptor.value.iter().rev().map(|it| (it.number(), it.name().to_owned()));
        Self(Arc::new((
            values().collect(),
            values().map(|(number, name)| (name, number)).collect(),
        )))
    }
}

pub(super) fn wire_type(proto: Proto) -> u8 {
    match proto {
        Proto::Double | Proto::Fixed64 | Proto::Sfixed64 => FIXED64,
        Proto::Float | Proto::Fixed32 | Proto::Sfixed32 => FIXED32,
        Proto::String | Proto::Bytes | Proto::Message | Proto::Group => DELIMITED,
        _ => VARINT,
    }
}

/// A descriptor writes a default of bytes with C's escapes.
fn unescape(mut text: &[u8]) -> Option<Vec<u8>> {
    let digits = |text: &mut &[u8], radix: u32, most: usize| {
        let is_digit = |byte: &&u8| char::from(**byte).is_digit(radix);
        let count = text.iter().take(most).take_while(is_digit).count();
        u8::from_str_radix(str::from_utf8(text.split_off(..count)?).ok()?, radix).ok()
    };
    let mut bytes = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        bytes.push(match byte {
            b'\\' if text.first()?.is_ascii_digit() => digits(&mut text, 8, 3)?,
            b'\\' => match *text.split_off_first()? {
                b'x' | b'X' => digits(&mut text, 16, 2)?,
                b'a' => 7,
                b'b' => 8,
                b't' => 9,
                b'n' => 10,
                b'v' => 11,
                b'f' => 12,
                b'r' => 13,
                literal @ (b'\\' | b'\'' | b'"' | b'?') => literal,
                _ => return None,
            },
            _ => byte,
        });
    }
    Some(bytes)
}
