//! [`Value`] to and from any serde format.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, Value, exact};

/// Tells our own deserializer that a [`Value`] is wanted. serde's types could not tell a NUMBER or
/// a TIMESTAMP from a STRING.
pub(super) const NAME: &str = "$rowonce::nson::Value";

/// Passes a value to [`ValueVisitor`], encoded as the one variant of an enum.
pub(super) fn hand_over<'de, V: Visitor<'de>>(
    value: &Value,
    visitor: V,
) -> Result<V::Value, Error> {
    let encoded = value.encode();
    let variant = MapDeserializer::new([(NAME, &encoded[..])].into_iter());
    visitor.visit_enum(MapAccessDeserializer::new(variant))
}

/// A NUMBER or a TIMESTAMP is a string. In a format for people, such as JSON, so are a BINARY, in
/// base64, and a DOUBLE that is not finite.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_text = serializer.is_human_readable();
        match self {
            Self::Array(values) => serializer.collect_seq(values),
            Self::Map(fields) => serializer.collect_map(fields.iter().map(|it| (&it.0, &it.1))),
            Self::Binary(bytes) if is_text => serializer.serialize_str(&BASE64.encode(bytes)),
            Self::Binary(bytes) => serializer.serialize_bytes(bytes),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Double(value) => match exact::non_finite_name(*value) {
                Some(name) if is_text => serializer.serialize_str(name),
                _ => serializer.serialize_f64(*value),
            },
            Self::Int(value) => serializer.serialize_i32(*value),
            Self::Long(value) => serializer.serialize_i64(*value),
            Self::String(text) | Self::Timestamp(text) | Self::Number(text) => {
                serializer.serialize_str(text)
            }
            Self::JsonNull | Self::Null | Self::Empty => serializer.serialize_unit(),
        }
    }
}

/// From another format, an integer takes the narrowest type that holds it, and null is `Null`.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(NAME, ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<Value, A::Error> {
        match access.variant::<String>()? {
            (name, variant) if name == NAME => match variant.newtype_variant()? {
                Value::Binary(encoded) => Value::decode(&encoded).map_err(de::Error::custom),
                _ => Err(de::Error::invalid_type(de::Unexpected::Enum, &self)),
            },
            (name, variant) => Ok(Value::Map(vec![(name, variant.newtype_variant()?)])),
        }
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(integer(value))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(integer(value))
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(integer(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::Binary(Bytes::copy_from_slice(bytes)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let values = std::iter::from_fn(|| access.next_element().transpose());
        values.collect::<Result<_, _>>().map(Value::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let fields = std::iter::from_fn(|| access.next_entry().transpose());
        fields.collect::<Result<_, _>>().map(Value::Map)
    }
}

fn integer(value: impl TryInto<i64> + ToString + Copy) -> Value {
    match value.try_into() {
        Ok(long) => i32::try_from(long).map_or(Value::Long(long), Value::Int),
        Err(_) => Value::Number(value.to_string()),
    }
}
