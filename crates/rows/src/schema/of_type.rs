//! The schema of a Rust type, learned by letting it deserialize made-up values.
//!
//! `Serialize` cannot tell: it says nothing of what a `None` or an empty `Vec` would hold.

use std::any::type_name;
use std::collections::HashSet;

use serde::de::value::{Error, SeqDeserializer};
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::{Field, MAX_DEPTH, Mode, RangeOf, Schema, SchemaError, Type};

/// Types that serialize as text or as a few integers: their crate and name, their column, and a
/// text that they accept.
const KNOWN: &[(&str, &str, Type, &str)] = &[
    ("chrono", "DateTime", Type::Timestamp, "2024-01-01T00:00:00Z"),
    ("chrono", "NaiveDateTime", Type::DateTime, "2024-01-01T00:00:00"),
    ("chrono", "NaiveDate", Type::Date, "2024-01-01"),
    ("chrono", "NaiveTime", Type::Time, "00:00:00"),
    ("jiff", "Timestamp", Type::Timestamp, "2024-01-01T00:00:00Z"),
    ("jiff", "Zoned", Type::Timestamp, "2024-01-01T00:00:00+00:00[UTC]"),
    ("jiff", "ZonedDateTime", Type::Timestamp, "2024-01-01T00:00:00+00:00[UTC]"),
    ("jiff", "DateTime", Type::DateTime, "2024-01-01T00:00:00"),
    ("jiff", "Date", Type::Date, "2024-01-01"),
    ("jiff", "Time", Type::Time, "00:00:00"),
    ("jiff", "Span", Type::Interval, "PT1S"),
    ("jiff", "SignedDuration", Type::Interval, "PT1S"),
    ("time", "OffsetDateTime", Type::Timestamp, "2024-01-01 00:00:00.0 +00:00:00"),
    ("time", "UtcDateTime", Type::Timestamp, "2024-01-01 00:00:00.0"),
    ("time", "PrimitiveDateTime", Type::DateTime, "2024-01-01 00:00:00.0"),
    ("time", "PlainDateTime", Type::DateTime, "2024-01-01 00:00:00.0"),
    ("time", "Date", Type::Date, "2024-01-01"),
    ("time", "Time", Type::Time, "00:00:00.0"),
    ("time", "Duration", Type::Interval, "1.000000000"),
    ("time", "SignedDuration", Type::Interval, "1.000000000"),
    // It has up to 28 digits after the point, and NUMERIC only 9.
    ("rust_decimal", "Decimal", Type::BigNumeric, "1"),
    ("uuid", "Uuid", Type::String, "00000000-0000-0000-0000-000000000001"),
    ("url", "Url", Type::String, "a:b"),
    ("core", "IpAddr", Type::String, "::1"),
    ("core", "Ipv4Addr", Type::String, "127.0.0.1"),
    ("core", "Ipv6Addr", Type::String, "::1"),
    ("core", "SocketAddr", Type::String, "127.0.0.1:1"),
];

impl Schema {
    /// The columns for a struct's fields.
    ///
    /// An `Option` is NULLABLE, a `Vec` REPEATED, a struct a STRUCT, and the rest REQUIRED. The
    /// times of std, chrono, jiff and time get their own types, and `rust_decimal` gets BIGNUMERIC.
    /// What no other column holds is JSON: maps, nested arrays and enums with data.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     id: u64,
    ///     note: Option<String>,
    /// }
    /// let schema = rowonce_rows::Schema::of::<Order>()?;
    /// assert_eq!(schema, "id:INT64:REQUIRED,note:STRING".parse()?);
    /// # Ok::<(), rowonce_rows::SchemaError>(())
    /// ```
    pub fn of<'de, T: de::Deserialize<'de>>() -> Result<Self, SchemaError> {
        let mut trace = Trace::default();
        loop {
            let mut row = Field::new("", Type::Json);
            if let Err(error) = T::deserialize(Tracer { found: &mut row, trace: &mut trace }) {
                let problem = format!("has no type that can be told ({error}); write the schema");
                return Err(SchemaError::column(&trace.path.join("."), problem));
            }
            // One more round follows that of the last variant, to use all that was learned.
            if trace.round >= trace.most_variants {
                let Type::Struct(fields) = row.kind else {
                    let problem = "only a struct without flattened fields has columns";
                    return Err(SchemaError::Syntax(format!("{problem}; write the schema")));
                };
                return Self::new(fields);
            }
            trace.round += 1;
        }
    }
}

#[derive(Default)]
struct Trace {
    path: Vec<&'static str>,
    /// Round n tries the nth variant of each enum.
    round: usize,
    most_variants: usize,
    enums_with_data: HashSet<&'static str>,
    saw_byte: bool,
}

struct Tracer<'a> {
    found: &'a mut Field,
    trace: &'a mut Trace,
}

/// The fields of a struct, or with empty names the elements of a sequence.
struct Parts<'a> {
    names: &'a [&'static str],
    found: Vec<Field>,
    trace: &'a mut Trace,
}

struct Variant<'a> {
    of: &'static str,
    name: &'static str,
    tracer: Tracer<'a>,
}

impl Tracer<'_> {
    fn is(&mut self, kind: Type) {
        self.trace.saw_byte = false;
        (self.found.kind, self.found.mode) = (kind, Mode::Required);
    }

    fn is_json(&mut self) {
        self.is(Type::Json);
        // A JSON null is stored as NULL.
        self.found.mode = Mode::Nullable;
    }

    fn parts<T>(
        &mut self,
        names: &[&'static str],
        visit: impl FnOnce(&mut Parts) -> Result<T, Error>,
    ) -> Result<(T, Vec<Field>), Error> {
        if self.trace.path.len() > 2 * MAX_DEPTH {
            return Err(de::Error::custom("it contains itself"));
        }
        let mut parts = Parts { names, found: Vec::new(), trace: self.trace };
        Ok((visit(&mut parts)?, parts.found))
    }

    fn sequence<'de, V: Visitor<'de>>(mut self, length: usize, visitor: V) -> Outcome<'de, V> {
        let (value, elements) = self.parts(&vec![""; length], |parts| visitor.visit_seq(parts))?;
        let is_uniform = elements.windows(2).all(|pair| pair[0] == pair[1]);
        match elements.into_iter().next().filter(|it| is_uniform && it.mode != Mode::Repeated) {
            Some(_) if self.trace.saw_byte => self.is(Type::Bytes),
            Some(element) => {
                self.is(element.kind);
                self.found.mode = Mode::Repeated;
            }
            None => self.is_json(),
        }
        Ok(value)
    }
}

type Outcome<'de, V> = Result<<V as Visitor<'de>>::Value, Error>;

fn known<T>() -> Option<(Type, &'static str)> {
    let path = type_name::<T>().split('<').next()?;
    let (krate, name) = (path.split("::").next()?, path.rsplit("::").next()?);
    KNOWN.iter().find(|it| (it.0, it.1) == (krate, name)).map(|it| (it.2.clone(), it.3))
}

macro_rules! scalars {
    ($($method:ident => $kind:ident, $visit:ident($sample:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Outcome<'de, V> {
            self.is(Type::$kind);
            self.trace.saw_byte = stringify!($method) == "deserialize_u8";
            visitor.$visit($sample)
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    scalars! {
        deserialize_bool => Bool, visit_bool(true);
        deserialize_i8 => Int64, visit_i8(1);
        deserialize_i16 => Int64, visit_i16(1);
        deserialize_i32 => Int64, visit_i32(1);
        deserialize_i64 => Int64, visit_i64(1);
        deserialize_i128 => BigNumeric, visit_i128(1);
        deserialize_u8 => Int64, visit_u8(1);
        deserialize_u16 => Int64, visit_u16(1);
        deserialize_u32 => Int64, visit_u32(1);
        deserialize_u64 => Int64, visit_u64(1);
        deserialize_u128 => BigNumeric, visit_u128(1);
        deserialize_f32 => Float64, visit_f32(1.0);
        deserialize_f64 => Float64, visit_f64(1.0);
        deserialize_char => String, visit_char('1');
        deserialize_bytes => Bytes, visit_borrowed_bytes(&[]);
        deserialize_byte_buf => Bytes, visit_borrowed_bytes(&[]);
    }

    serde::forward_to_deserialize_any! { unit unit_struct identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Outcome<'de, V> {
        if known::<V::Value>().is_some() {
            return self.deserialize_str(visitor);
        }
        self.is_json();
        visitor.visit_unit()
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Outcome<'de, V> {
        let (kind, sample) = known::<V::Value>().unwrap_or((Type::String, "1"));
        self.is(kind);
        // The RFC 3339 adapter of the time crate reads another spelling than the type itself.
        let is_rfc3339 = type_name::<V>().contains("Rfc3339");
        visitor.visit_borrowed_str(if is_rfc3339 { "2024-01-01T00:00:00Z" } else { sample })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Outcome<'de, V> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<'de, V> {
        let value = visitor.visit_some(Tracer { found: self.found, trace: self.trace })?;
        self.trace.saw_byte = false;
        if self.found.mode == Mode::Required {
            self.found.mode = Mode::Nullable;
        }
        Ok(value)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Outcome<'de, V> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Outcome<'de, V> {
        self.sequence(1, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(mut self, length: usize, visitor: V) -> Outcome<'de, V> {
        let Some((kind, _)) = known::<V::Value>() else { return self.sequence(length, visitor) };
        self.is(kind);
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(1u8, length)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Outcome<'de, V> {
        self.sequence(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Outcome<'de, V> {
        self.is_json();
        self.parts(&[], |parts| visitor.visit_map(parts)).map(|(value, _)| value)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        name: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Outcome<'de, V> {
        let (value, fields) = self.parts(names, |parts| visitor.visit_map(parts))?;
        self.is(match (name, names, fields.first().map(|field| &field.kind)) {
            ("SystemTime", ["secs_since_epoch", _], _) => Type::Timestamp,
            ("Duration", ["secs", "nanos"], _) => Type::Interval,
            ("Range", ["start", "end"], Some(Type::Date)) => Type::Range(RangeOf::Date),
            ("Range", ["start", "end"], Some(Type::DateTime)) => Type::Range(RangeOf::DateTime),
            ("Range", ["start", "end"], Some(Type::Timestamp)) => Type::Range(RangeOf::Timestamp),
            _ => Type::Struct(fields),
        });
        Ok(value)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<'de, V> {
        self.trace.most_variants = self.trace.most_variants.max(variants.len());
        let name = variants.get(self.trace.round).or(variants.first()).unwrap_or(&"");
        let (of, tracer) =
            (type_name::<V::Value>(), Tracer { found: self.found, trace: self.trace });
        let value = visitor.visit_enum(Variant { of, name, tracer })?;
        match self.trace.enums_with_data.contains(of) {
            true => self.is_json(),
            false => self.is(Type::String),
        }
        Ok(value)
    }
}

impl Parts<'_> {
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let name = self.names[self.found.len()];
        let mut found = Field::new(super::legal_name(name), Type::Json);
        self.trace.path.push(if name.is_empty() { "[]" } else { name });
        let value = seed.deserialize(Tracer { found: &mut found, trace: self.trace })?;
        self.trace.path.pop();
        // chrono's `TimeDelta` shows itself only here: it asks for a plain pair of integers.
        let own = type_name::<S::Value>();
        let inner = own.strip_prefix("core::option::Option<").unwrap_or(own);
        if inner.starts_with("chrono::") && inner.contains("TimeDelta") {
            found.kind = Type::Interval;
            found.mode = if inner == own { Mode::Required } else { Mode::Nullable };
        }
        self.found.push(found);
        Ok(value)
    }
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        (self.found.len() < self.names.len()).then(|| self.next(seed)).transpose()
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let name = self.names.get(self.found.len());
        name.map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.next(seed)
    }
}

impl<'a> Variant<'a> {
    fn with_data(self) -> Tracer<'a> {
        self.tracer.trace.enums_with_data.insert(self.of);
        self.tracer
    }
}

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(self.name.into_deserializer())?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        let name = self.name;
        self.with_data().parts(&[name], |parts| parts.next(seed)).map(|(value, _)| value)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Outcome<'de, V> {
        self.with_data().sequence(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Outcome<'de, V> {
        self.with_data().deserialize_struct("", names, visitor)
    }
}
