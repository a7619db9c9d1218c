//! SQL constants as the values of a column.
//!
//! A constant goes the way of any row, through the encoder and the decoder, and gets their checks.

use arrow_array::ArrayRef;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rowonce_rows::arrow::{DecodeError, Decoder};
use rowonce_rows::value::{self, Interval};
use rowonce_rows::{Batch, Field, JsonEncoder, Mode, Plan, RangeOf, Schema, Type};
use serde_json::{Value as Json, json};
use sqlparser::ast::{
    self, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
    Value,
};

use super::escapes;
use crate::invalid;

/// The error says what is wrong with the constant.
type Outcome<T> = Result<T, String>;

/// A single value.
struct Scalar {
    kind: Type,
    /// As an encoder reads it, so BYTES are base64.
    text: String,
    /// Written without a type, which lets it stand for more types.
    is_bare: bool,
}

/// The constant as one row of the column, in stored form. NULL suits any column, even a REQUIRED
/// one, and is an empty array in a REPEATED one.
pub(crate) fn to_array(expr: &Expr, column: &Field) -> rowonce_transport::Result<ArrayRef> {
    to_json(expr, column, column.mode == Mode::Repeated)
        .and_then(|json| decode(json, column))
        .map_err(|problem| {
            let (name, kind) = (&column.name, &column.kind);
            invalid(format_args!("column {name:?} of type {kind} cannot take this: {problem:.400}"))
        })
}

/// The name in upper case and the arguments, if this is a plain call of a function.
pub(crate) fn call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let function = match expr {
        Expr::Nested(inner) => return call(inner),
        Expr::Function(function) if function.over.is_none() && function.filter.is_none() => {
            function
        }
        _ => return None,
    };
    let arguments = match &function.args {
        FunctionArguments::None => &[][..],
        FunctionArguments::List(list) if list.clauses.is_empty() => &list.args,
        _ => return None,
    };
    let arguments = arguments.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    Some((function.name.to_string().to_uppercase(), arguments.collect::<Option<_>>()?))
}

fn decode(value: Json, column: &Field) -> Outcome<ArrayRef> {
    let mut column = column.clone();
    column.name = "value".into();
    let schema = |column| Schema::new([column]).map(|schema| schema.relaxed(|_| true));
    let plan = Plan::new(&schema(json_as_text(&column)).map_err(text)?);
    let (row, mut rows) = (json!({ "value": value }).to_string(), Batch::new());
    JsonEncoder::new(&plan).encode(row.as_bytes(), &mut rows).map_err(|error| {
        let found = error.value().map(|value| format!(", but found {value:?}"));
        format!("expected {}{}", error.expected(), found.unwrap_or_default())
    })?;
    let decoder = Decoder::new(&schema(column).map_err(text)?, plan.descriptor()).map_err(text)?;
    match decoder.decode(&rows.take()) {
        Ok(batch) => Ok(batch.column(0).clone()),
        Err(DecodeError::Rows(bad)) => Err(bad.into_iter().map(|row| row.message).collect()),
        Err(error) => Err(text(error)),
    }
}

/// The column with STRING in the place of JSON. Inside a JSON row, JSON's `null` could not be told
/// from NULL.
pub(crate) fn json_as_text(field: &Field) -> Field {
    let mut written = field.clone();
    match &field.kind {
        Type::Json => written.kind = Type::String,
        Type::Struct(fields) => {
            written.kind = Type::Struct(fields.iter().map(json_as_text).collect())
        }
        _ => {}
    }
    written
}

fn to_json(expr: &Expr, field: &Field, is_array: bool) -> Outcome<Json> {
    match (expr, &field.kind) {
        _ if is_null(expr) => Ok(Json::Null),
        (Expr::Nested(inner) | Expr::Named { expr: inner, .. }, _) => {
            to_json(inner, field, is_array)
        }
        (Expr::Cast { expr, data_type: DataType::Array(_) | DataType::Struct(..), .. }, _)
            if is_array || matches!(field.kind, Type::Struct(_)) =>
        {
            to_json(expr, field, is_array)
        }
        (Expr::Array(array), _) if is_array => {
            array.elem.iter().map(|element| to_json(element, field, false)).collect()
        }
        _ if is_array => Err(format!("{} is not an array", describe(expr))),
        // As in GoogleSQL, fields go by position, whatever they are called.
        (Expr::Struct { values, .. } | Expr::Tuple(values), Type::Struct(fields)) => {
            if values.len() != fields.len() {
                return Err(format!(
                    "the STRUCT has {} fields, not {}",
                    values.len(),
                    fields.len()
                ));
            }
            let member = |(value, field): (_, &Field)| {
                Ok((field.name.clone(), to_json(value, field, field.mode == Mode::Repeated)?))
            };
            values.iter().zip(fields).map(member).collect::<Outcome<_>>().map(Json::Object)
        }
        (_, kind) => coerce(scalar(expr)?, kind).map(Json::String),
    }
}

pub(super) fn is_null(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => is_null(inner),
        Expr::Value(value) => value.value == Value::Null,
        _ => false,
    }
}

/// The conversions that GoogleSQL makes unasked.
fn coerce(Scalar { kind, text, is_bare }: Scalar, to: &Type) -> Outcome<String> {
    use Type::*;
    match (&kind, to) {
        (from, to) if from == to => Ok(text),
        (Int64 | Numeric | BigNumeric, BigNumeric | Float64) | (Int64, Numeric) => Ok(text),
        (Float64, Numeric | BigNumeric) if is_bare => Ok(text),
        (String, Date | Time | DateTime | Timestamp) if is_bare => Ok(text),
        (Date, DateTime) => Ok(text),
        _ => Err(format!("a value of type {kind} is no {to}")),
    }
}

fn scalar(expr: &Expr) -> Outcome<Scalar> {
    match expr {
        Expr::Nested(inner) => scalar(inner),
        Expr::Value(value) => bare(&value.value),
        Expr::TypedString(typed) => cast(bare(&typed.value.value)?, &typed.data_type),
        Expr::Cast { kind: CastKind::Cast | CastKind::SafeCast, expr, data_type, format: None } => {
            cast(scalar(expr)?, data_type)
        }
        Expr::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
            let mut number = scalar(expr)?;
            if !is_number(&number.kind) {
                return Err(format!("a value of type {} takes no sign", number.kind));
            }
            if *sign == UnaryOperator::Minus {
                number.text = match number.text.strip_prefix('-') {
                    Some(digits) => digits.into(),
                    None => format!("-{}", number.text.trim_start_matches('+')),
                };
            }
            Ok(number)
        }
        Expr::Interval(parts) => Ok(Scalar::typed(Type::Interval, interval(parts)?)),
        _ => constructed(expr),
    }
}

fn bare(value: &Value) -> Outcome<Scalar> {
    let (kind, text) = match value {
        Value::Boolean(value) => (Type::Bool, value.to_string()),
        Value::Number(digits, _) if digits.contains(['.', 'e', 'E']) => {
            (Type::Float64, digits.clone())
        }
        Value::Number(digits, _) => (Type::Int64, digits.clone()),
        Value::HexStringLiteral(digits) => {
            (Type::Int64, u64::from_str_radix(digits, 16).map_err(text)?.to_string())
        }
        Value::SingleQuotedString(text) => (Type::String, text.clone()),
        Value::SingleQuotedByteStringLiteral(text)
        | Value::DoubleQuotedByteStringLiteral(text)
        | Value::TripleSingleQuotedByteStringLiteral(text)
        | Value::TripleDoubleQuotedByteStringLiteral(text) => {
            (Type::Bytes, BASE64.encode(escapes::bytes(text)?))
        }
        other => return Err(format!("{other} is not a constant")),
    };
    Ok(Scalar { kind, text, is_bare: true })
}

/// Only casts that change no digit are made; any other is refused, not approximated.
fn cast(from: Scalar, to: &DataType) -> Outcome<Scalar> {
    let to = named_type(&to.to_string())?;
    let text = match (&from.kind, &to) {
        (Type::String, Type::Bytes) => BASE64.encode(from.text),
        (Type::Bytes, Type::String) => {
            String::from_utf8(BASE64.decode(from.text).map_err(text)?).map_err(text)?
        }
        (Type::Bool, Type::Int64) => u8::from(from.text.eq_ignore_ascii_case("true")).to_string(),
        (Type::Int64 | Type::Bool, Type::String) if from.is_bare => from.text,
        (Type::String, _) | (Type::Date, Type::Timestamp) => from.text,
        (kind, to) if is_number(kind) && is_number(to) => from.text,
        _ => coerce(from, &to)?,
    };
    decode(text.clone().into(), &Field::new("value", to.clone()))?;
    Ok(Scalar::typed(to, text))
}

fn named_type(name: &str) -> Outcome<Type> {
    Ok(match name.to_uppercase().as_str() {
        "BOOL" | "BOOLEAN" => Type::Bool,
        "INT64" | "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" | "BYTEINT" => Type::Int64,
        "FLOAT64" => Type::Float64,
        "NUMERIC" | "DECIMAL" => Type::Numeric,
        "BIGNUMERIC" | "BIGDECIMAL" => Type::BigNumeric,
        "STRING" => Type::String,
        "BYTES" => Type::Bytes,
        "DATE" => Type::Date,
        "TIME" => Type::Time,
        "DATETIME" => Type::DateTime,
        "TIMESTAMP" => Type::Timestamp,
        "JSON" => Type::Json,
        "INTERVAL" => Type::Interval,
        "RANGE<DATE>" => Type::Range(RangeOf::Date),
        "RANGE<DATETIME>" => Type::Range(RangeOf::DateTime),
        "RANGE<TIMESTAMP>" => Type::Range(RangeOf::Timestamp),
        _ => return Err(format!("a constant cannot have the type {name}")),
    })
}

/// GEOGRAPHY has no literal, so its constructors count as constants.
fn constructed(expr: &Expr) -> Outcome<Scalar> {
    let argument = |expr, kind| coerce(scalar(expr)?, &kind);
    let shape = match call(expr).as_ref().map(|(name, arguments)| (&name[..], &arguments[..])) {
        Some(("ST_GEOGFROMTEXT" | "ST_GEOGFROMGEOJSON", [shape])) => argument(shape, Type::String)?,
        Some(("ST_GEOGPOINT", [x, y])) => {
            format!("POINT({} {})", argument(x, Type::Float64)?, argument(y, Type::Float64)?)
        }
        _ => return Err(format!("{} is not a constant of this type", describe(expr))),
    };
    Ok(Scalar::typed(Type::Geography, shape))
}

/// Reads `INTERVAL 5 DAY` or `INTERVAL '8 -20 17' MONTH TO HOUR`.
fn interval(parts: &ast::Interval) -> Outcome<Interval> {
    const SECOND: i128 = 1_000_000;
    // Each unit's name, the part of an interval that it adds to, and its size there. The first six
    // can bound a span.
    const UNITS: [(&str, usize, i128); 10] = [
        ("YEAR", 0, 12),
        ("MONTH", 0, 1),
        ("DAY", 1, 1),
        ("HOUR", 2, 3600 * SECOND),
        ("MINUTE", 2, 60 * SECOND),
        ("SECOND", 2, SECOND),
        ("QUARTER", 0, 3),
        ("WEEK", 1, 7),
        ("MILLISECOND", 2, 1000),
        ("MICROSECOND", 2, 1),
    ];
    let written = scalar(&parts.value)?.text;
    let refuse = || format!("{written:?} does not suit the units of its INTERVAL");
    let position = |unit: &ast::DateTimeField| UNITS.iter().position(|it| it.0 == unit.to_string());
    let first = parts.leading_field.as_ref().and_then(position).ok_or_else(refuse)?;
    let last = match &parts.last_field {
        Some(unit) => position(unit).filter(|&last| first < last && last < 6).ok_or_else(refuse)?,
        None => first,
    };
    // Spaces divide the parts, and a part's sign holds for all of its numbers.
    let groups: Vec<_> = UNITS[first..=last].chunk_by(|a, b| a.1 == b.1).collect();
    let words: Vec<_> = written.split_whitespace().collect();
    if words.len() != groups.len() {
        return Err(refuse());
    }
    let mut sums = [0; 3];
    for (word, units) in words.into_iter().zip(groups) {
        let sign = if word.starts_with('-') { -1 } else { 1 };
        let word = word.strip_prefix(['+', '-']).unwrap_or(word);
        let numbers: Vec<_> = word.split(if units[0].1 == 0 { '-' } else { ':' }).collect();
        if numbers.len() != units.len() {
            return Err(refuse());
        }
        for (number, &(name, part, size)) in numbers.into_iter().zip(units) {
            let billionths = value::parse_numeric(number.as_bytes()).ok();
            let step = if name == "SECOND" { 1000 } else { 1_000_000_000 };
            let billionths = billionths.filter(|it| it % step == 0 && (0..1 << 90).contains(it));
            sums[part] += sign * billionths.ok_or_else(refuse)? * size / 1_000_000_000;
        }
    }
    Interval::checked(sums[0], sums[1], sums[2]).map_err(|error| format!("expected {error}"))
}

impl Scalar {
    fn typed(kind: Type, text: impl ToString) -> Self {
        Self { kind, text: text.to_string(), is_bare: false }
    }
}

fn is_number(kind: &Type) -> bool {
    matches!(kind, Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric)
}

fn describe(expr: &Expr) -> String {
    format!("{:.100}", expr.to_string())
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
