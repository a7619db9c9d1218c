//! serde over the fields of a map. A consumer spends most of its time here.

use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Error, Fields, Item, Reader, Value, value_serde};

type Result<T> = std::result::Result<T, Error>;

/// The fields of one map, and then those of another.
pub(super) struct Entries<'de> {
    first: Fields<'de>,
    second: Option<Fields<'de>>,
    /// A struct's own names, and the index of the likeliest next one.
    names: &'static [&'static str],
    likeliest: usize,
    /// The key whose value has yet to be read.
    pending: Option<&'de str>,
}

/// A field's value. Where it has the type that is asked for, it never becomes an [`Item`].
struct Unread<'a, 'de>(&'a mut Reader<'de>);

impl<'de> Entries<'de> {
    #[inline]
    pub(super) fn new(first: Fields<'de>, second: Option<Fields<'de>>) -> Self {
        let (first, second) = match second {
            Some(second) if first.is_empty() => (second, None),
            _ => (first, second),
        };
        Self { first, second, names: &[], likeliest: 0, pending: None }
    }

    #[inline(always)]
    fn next_name(&mut self) -> Result<Option<&'de str>> {
        if self.pending.is_none()
            && let Some(&name) = self.names.get(self.likeliest)
            && self.first.take_key(name)
        {
            self.likeliest += 1;
            return Ok(Some(name));
        }
        self.next_unexpected_name()
    }

    /// Comparing a key with the known names is still cheaper than checking its UTF-8.
    #[inline(never)]
    fn next_unexpected_name(&mut self) -> Result<Option<&'de str>> {
        if self.pending.take().is_some() {
            self.first.reader().item()?;
        }
        while self.first.is_empty() {
            self.first.reader().finish()?;
            let Some(second) = self.second.take() else { return Ok(None) };
            self.first = second;
        }
        let key = self.first.key_unchecked()?;
        let Some(at) = self.names.iter().position(|name| name.as_bytes() == key) else {
            return str::from_utf8(key).map(Some).map_err(|_| Error::Utf8);
        };
        self.likeliest = at + 1;
        Ok(Some(self.names[at]))
    }
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(name) = self.next_name()? else { return Ok(None) };
        self.pending = Some(name);
        // A NUMBER reads both as text and as an integer, which is what a key must do.
        seed.deserialize(Item::Number(name)).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        let Some(name) = self.pending.take() else { return seed.deserialize(Item::Empty) };
        let reader = self.first.reader();
        let unread = reader.unread();
        let value = seed.deserialize(Unread(reader)).map_err(|error| error.within(name))?;
        // A type need not look at its value.
        if reader.unread() == unread {
            reader.item()?;
        }
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for Entries<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name != value_serde::NAME {
            return visitor.visit_newtype_struct(self);
        }
        let mut row = Vec::new();
        for fields in [Some(self.first), self.second].into_iter().flatten() {
            if let Value::Map(fields) = Item::Map(fields).to_value()? {
                row.extend(fields);
            }
        }
        value_serde::hand_over(&Value::Map(row), visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(Self { names, ..self })
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> Unread<'_, 'de> {
    #[inline(never)]
    fn item(self) -> Result<Item<'de>> {
        self.0.item()
    }
}

macro_rules! as_item {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value> {
            self.item()?.$method($($name,)* visitor)
        }
    )*};
}

macro_rules! or_as_item {
    ($($take:ident $method:ident $visit:ident,)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.0.$take() {
                Some(value) => visitor.$visit(value),
                None => self.item()?.$method(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Unread<'_, 'de> {
    type Error = Error;

    or_as_item! {
        take_bool deserialize_bool visit_bool,
        take_integer deserialize_i32 visit_i32,
        take_integer deserialize_i64 visit_i64,
        take_integer deserialize_u32 visit_u32,
        take_integer deserialize_u64 visit_u64,
        take_double deserialize_f64 visit_f64,
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.take_text(!super::de::is_rust_decimal::<V::Value>()) {
            Some(text) => visitor.visit_borrowed_str(text),
            None => self.item()?.deserialize_str(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.take_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match name {
            value_serde::NAME => self.item()?.deserialize_newtype_struct(name, visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    as_item! {
        deserialize_any() deserialize_i8() deserialize_i16() deserialize_i128() deserialize_u8()
        deserialize_u16() deserialize_u128() deserialize_f32() deserialize_char()
        deserialize_bytes() deserialize_byte_buf() deserialize_unit() deserialize_seq()
        deserialize_map() deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, names: &'static [&'static str])
        deserialize_enum(name: &'static str, names: &'static [&'static str])
    }
}
