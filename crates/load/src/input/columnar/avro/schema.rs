//! Reads an Avro schema: how its values are laid out, and what they mean.

use std::collections::HashMap;

use serde_json::Value;

use crate::input::columnar::flaw::{Flaw, Result};
use crate::input::columnar::shape::{Member, Scalar, Shape, ShapeId, Shapes, Unit, Zone};

/// Types refer to each other by index, since one may contain itself.
#[derive(Default)]
pub(super) struct Types {
    pub(super) all: Vec<Type>,
    pub(super) row: usize,
}

pub(super) enum Type {
    Null,
    Boolean,
    Long,
    Float,
    Double,
    Bytes,
    Fixed(usize),
    Duration,
    Enum(Vec<String>),
    Record(Vec<usize>),
    Array(usize),
    Map(usize),
    /// One of NULL and a single other type is just that type, so it needs no branch on the tape.
    Union {
        branches: Vec<usize>,
        is_plain: bool,
    },
}

#[derive(Default)]
struct Parser {
    shapes: Shapes,
    types: Types,
    named: HashMap<String, Parsed>,
}

#[derive(Clone, Copy)]
struct Parsed {
    layout: usize,
    shape: ShapeId,
    is_nullable: bool,
}

/// A file of values that are no records has one column, named `value`.
pub(super) fn parse(json: &[u8]) -> Result<(Shapes, Types)> {
    let schema: Value = serde_json::from_slice(json).map_err(|error| {
        // The crate has only a text for this.
        match error.to_string().contains("recursion limit") {
            true => Flaw::refused("has a schema of over 127 levels of JSON; flatten it first"),
            false => invalid(&error.to_string()),
        }
    })?;
    let mut parser = Parser::default();
    let mut row = parser.parse(&schema, "")?;
    if !matches!(parser.shapes[row.shape], Shape::Record { .. }) {
        let members = vec![Member::new("value", row.shape, !row.is_nullable)];
        row =
            parser.add(Type::Record(vec![row.layout]), Shape::Record { members, is_range: false });
    }
    (parser.shapes.row, parser.types.row) = (row.shape, row.layout);
    Ok((parser.shapes, parser.types))
}

impl Parser {
    fn parse(&mut self, schema: &Value, namespace: &str) -> Result<Parsed> {
        let name = match (schema, &schema["type"]) {
            (Value::String(name), _) | (_, Value::String(name)) => name,
            (Value::Array(branches), _) => return self.union(branches, namespace),
            (_, Value::Null) => return Err(invalid("a type is missing")),
            (_, inner) => return self.parse(inner, namespace),
        };
        let (layout, scalar) = match &**name {
            "null" => (Type::Null, Scalar::Null),
            "boolean" => (Type::Boolean, Scalar::Bool),
            "int" | "long" => (Type::Long, integer(schema, name)),
            "float" => (Type::Float, Scalar::Float),
            "double" => (Type::Double, Scalar::Float),
            "bytes" => (Type::Bytes, decimal(schema).unwrap_or(Scalar::Bytes)),
            "string" => (Type::Bytes, text(schema)),
            "fixed" => fixed(schema)?,
            "enum" => {
                let symbols = serde::Deserialize::deserialize(&schema["symbols"]);
                (Type::Enum(symbols.map_err(|_| invalid("an enum has no symbols"))?), Scalar::Text)
            }
            "record" | "error" => return self.record(schema, namespace),
            "array" => {
                let item = self.parse(&schema["items"], namespace)?;
                let shape = self.shapes.list(item.shape, false);
                return Ok(self.laid_out(Type::Array(item.layout), shape));
            }
            "map" => return self.map(&schema["values"], namespace),
            _ => {
                let known = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                return known.copied().ok_or_else(|| invalid(&format!("{name:?} is no type")));
            }
        };
        let parsed = self.add(layout, Shape::Scalar(scalar));
        if matches!(&**name, "fixed" | "enum") {
            self.declare(schema, namespace, parsed);
        }
        Ok(parsed)
    }

    fn record(&mut self, schema: &Value, namespace: &str) -> Result<Parsed> {
        // It is declared before its fields, which may refer to it.
        let record = self.add(Type::Null, Shape::Scalar(Scalar::Null));
        let name = self.declare(schema, namespace, record);
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let (mut layouts, mut members) = (Vec::new(), Vec::new());
        for field in schema["fields"].as_array().ok_or_else(|| invalid("a record has no fields"))? {
            let name = field["name"].as_str().ok_or_else(|| invalid("a field has no name"))?;
            let parsed = self.parse(&field["type"], namespace)?;
            let description = field["doc"].as_str().map(|doc| doc.chars().take(1024).collect());
            layouts.push(parsed.layout);
            members.push(Member {
                description,
                ..Member::new(name, parsed.shape, !parsed.is_nullable)
            });
        }
        let is_range = schema["sqlType"].as_str().is_some_and(|kind| kind.starts_with("RANGE"));
        self.types.all[record.layout] = Type::Record(layouts);
        *self.shapes.get_mut(record.shape) = Shape::Record { members, is_range };
        Ok(record)
    }

    fn map(&mut self, values: &Value, namespace: &str) -> Result<Parsed> {
        let (key, value) = (self.shapes.scalar(Scalar::Text), self.parse(values, namespace)?);
        let members = vec![
            Member::new("key", key, true),
            Member::new("value", value.shape, !value.is_nullable),
        ];
        let entry = self.shapes.record(members);
        let shape = self.shapes.list(entry, true);
        Ok(self.laid_out(Type::Map(value.layout), shape))
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<Parsed> {
        let branches = branches.iter().map(|branch| self.parse(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        let values: Vec<_> = branches.iter().filter(|branch| !branch.is_nullable).collect();
        let is_plain = values.len() == 1 && branches.len() <= 2;
        let shape = match is_plain {
            true => values[0].shape,
            false => self.shapes.add(Shape::Union(branches.iter().map(|it| it.shape).collect())),
        };
        let is_nested = |it: &Parsed| matches!(self.types.all[it.layout], Type::Union { .. });
        if branches.iter().any(is_nested) {
            return Err(invalid("a union holds a union"));
        }
        let layout =
            Type::Union { branches: branches.iter().map(|it| it.layout).collect(), is_plain };
        Ok(Parsed { is_nullable: values.len() < branches.len(), ..self.laid_out(layout, shape) })
    }

    /// Returns the type's full name.
    fn declare(&mut self, schema: &Value, namespace: &str, parsed: Parsed) -> String {
        let namespace = schema["namespace"].as_str().unwrap_or(namespace);
        let name = full_name(schema["name"].as_str().unwrap_or_default(), namespace);
        self.named.insert(name.clone(), Parsed { is_nullable: false, ..parsed });
        name
    }

    fn add(&mut self, layout: Type, shape: Shape) -> Parsed {
        let shape = self.shapes.add(shape);
        self.laid_out(layout, shape)
    }

    fn laid_out(&mut self, layout: Type, shape: ShapeId) -> Parsed {
        let is_nullable = matches!(layout, Type::Null);
        self.types.all.push(layout);
        Parsed { layout: self.types.all.len() - 1, shape, is_nullable }
    }
}

/// Avro asks readers to ignore a logical type that they do not know, or that is on the wrong type.
fn integer(schema: &Value, name: &str) -> Scalar {
    match (name, schema["logicalType"].as_str().unwrap_or_default()) {
        ("int", "date") => Scalar::Date(Unit::Day),
        ("int", "time-millis") => Scalar::Time(Unit::Milli),
        ("long", "time-micros") => Scalar::Time(Unit::Micro),
        ("long", "timestamp-millis") => Scalar::Instant(Unit::Milli, Zone::Utc),
        ("long", "timestamp-micros") => Scalar::Instant(Unit::Micro, Zone::Utc),
        ("long", "timestamp-nanos") => Scalar::Instant(Unit::Nano, Zone::Utc),
        ("long", "local-timestamp-millis") => Scalar::Instant(Unit::Milli, Zone::Local),
        ("long", "local-timestamp-micros") => Scalar::Instant(Unit::Micro, Zone::Local),
        ("long", "local-timestamp-nanos") => Scalar::Instant(Unit::Nano, Zone::Local),
        _ => Scalar::Integer,
    }
}

fn text(schema: &Value) -> Scalar {
    match (schema["sqlType"].as_str(), schema["logicalType"].as_str()) {
        (Some("JSON"), _) => Scalar::Json,
        (Some("GEOGRAPHY"), _) => Scalar::Geography,
        (Some("DATETIME"), _) | (_, Some("datetime")) => Scalar::DateTimeText,
        _ => Scalar::Text,
    }
}

fn fixed(schema: &Value) -> Result<(Type, Scalar)> {
    let size = schema["size"].as_u64().and_then(|size| size.try_into().ok());
    let size = size.ok_or_else(|| invalid("a fixed has no size"))?;
    Ok(match (schema["logicalType"].as_str(), size) {
        (Some("duration"), 12) => (Type::Duration, Scalar::Interval(Unit::Milli)),
        (Some("uuid"), 16) => (Type::Fixed(size), Scalar::Uuid),
        _ => (Type::Fixed(size), decimal(schema).unwrap_or(Scalar::Bytes)),
    })
}

fn decimal(schema: &Value) -> Option<Scalar> {
    let precision = schema["precision"].as_u64()?.try_into().ok()?;
    let scale = schema.get("scale").map_or(Some(0), Value::as_i64)?.try_into().ok()?;
    (schema["logicalType"] == "decimal").then_some(Scalar::Decimal { precision, scale })
}

fn full_name(name: &str, namespace: &str) -> String {
    match namespace.is_empty() || name.contains('.') {
        true => name.into(),
        false => format!("{namespace}.{name}"),
    }
}

fn invalid(problem: &str) -> Flaw {
    Flaw::damaged(format!("its schema is not valid, as {problem}"))
}
