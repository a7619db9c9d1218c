//! Fits NSON values to columns, exactly or not at all. The result is JSON for the row encoder.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rowonce_rows::schema::{Rounding, fold_name};
use rowonce_rows::value::{
    check_json, fit_bignumeric, parse_bignumeric, parse_numeric, parse_timestamp,
};
use rowonce_rows::{Field, Mode, Type};
use rowonce_wire::nson::{Map, Value};
use serde_json::json;

use super::declared::{Column, Constant, Kind};
use crate::invalid;

/// The error says what is wrong, after the path of the field.
type Outcome<T> = Result<T, String>;

/// BigQuery keeps microseconds.
const MAX_FRACTION_DIGITS: u8 = 6;
const NUMERIC_ONE: i128 = 1_000_000_000;

/// Writes JSON in which the value of a JSON column is a string of its text, so that JSON's `null`
/// can be told from NULL.
pub(super) struct Fitter {
    /// Whether records must have every field and no others.
    is_exact: bool,
    pub(super) json: String,
}

/// Refuses a default that its column could not take.
pub(super) fn check_defaults(columns: &[Column]) -> rowonce_transport::Result<()> {
    for column in columns {
        let mut kind = &column.kind;
        if let Some(value) = column.default.as_ref().map(Value::from) {
            let refuse = |why| invalid(format!("the default of {}{why}", column.name));
            scalar(&value, kind, Some(&column.field())).map_err(refuse)?;
        }
        while let Kind::Array(element) | Kind::Map(element) = kind {
            kind = element;
        }
        if let Kind::Record(fields) = kind {
            check_defaults(fields)?;
        }
    }
    Ok(())
}

impl Fitter {
    pub(super) fn new(is_exact: bool) -> Self {
        Self { is_exact, json: String::new() }
    }

    /// The value that the map has for each column.
    pub(super) fn match_up<'a>(
        &self,
        map: &'a Map,
        columns: &[Column],
    ) -> Outcome<Vec<Option<&'a Value>>> {
        let mut values = vec![None; columns.len()];
        let by_name: std::collections::HashMap<_, _> =
            columns.iter().map(|column| fold_name(&column.name)).zip(0..).collect();
        for (name, value) in map {
            match by_name.get(&fold_name(name)).map(|&index: &usize| values[index].replace(value)) {
                Some(Some(_)) => return Err(format!(".{name:.300} is given twice")),
                None if self.is_exact => return Err(format!(".{name:.300} is unknown")),
                _ => {}
            }
        }
        match columns.iter().zip(&values).find(|(_, value)| self.is_exact && value.is_none()) {
            Some((column, _)) => Err(format!(".{} is missing", column.name)),
            None => Ok(values),
        }
    }

    /// Writes an object. There are no `fields` within a JSON column.
    pub(super) fn members<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a Value, &'a Column, Option<&'a Field>)>,
    ) -> Outcome<()> {
        self.sequence("{}", members, |out, (value, column, field)| {
            out.json += &format!("{}:", json!(column.name));
            let written = match is_absent(value, &column.kind) && column.not_null {
                true => Err(" needs a value, since it is NOT NULL or in the primary key".into()),
                false => out.value(value, &column.kind, field),
            };
            written.map_err(|why| format!(".{}{why}", column.name))
        })
    }

    fn value(&mut self, value: &Value, kind: &Kind, field: Option<&Field>) -> Outcome<()> {
        let is_repeated = field.is_some_and(|field| field.mode == Mode::Repeated);
        match (value, kind, field.map(|field| &field.kind)) {
            _ if is_absent(value, kind) => self.json += "null",
            (_, _, Some(Type::Json)) if !is_repeated => {
                let mut inner = Self::new(self.is_exact);
                inner.value(value, kind, None)?;
                self.json += &json!(inner.json).to_string();
            }
            (Value::Array(items), Kind::Array(_) | Kind::Json, _) => {
                let single = field.cloned().map(Field::required);
                self.sequence("[]", items.iter().enumerate(), |out, (index, item)| {
                    out.element(item, kind, single.as_ref())
                        .map_err(|why| format!("[{index}]{why}"))
                })?;
            }
            (Value::Map(entries), Kind::Map(_) | Kind::Json, _) => {
                self.sequence("{}", entries.iter(), |out, (name, item)| {
                    out.json += &format!("{}:", json!(name));
                    out.element(item, kind, None).map_err(|why| format!(".{name:.300}{why}"))
                })?;
            }
            (Value::Map(map), Kind::Record(columns), stored) => {
                let fields =
                    if let Some(Type::Struct(fields)) = stored { &fields[..] } else { &[] };
                let default = |it: &Column| it.default.as_ref().map_or(Value::Null, Value::from);
                let defaults: Vec<_> = columns.iter().map(default).collect();
                let values = self.match_up(map, columns)?.into_iter().enumerate();
                self.members(values.map(|(at, value)| {
                    (value.unwrap_or(&defaults[at]), &columns[at], fields.get(at))
                }))?;
            }
            _ => self.json += &scalar(value, kind, field)?,
        }
        Ok(())
    }

    fn element(&mut self, value: &Value, of: &Kind, field: Option<&Field>) -> Outcome<()> {
        let kind = if let Kind::Array(kind) | Kind::Map(kind) = of { kind } else { of };
        if value.is_null() && *kind != Kind::Json {
            return Err(" is NULL, which only JSON can hold".into());
        }
        self.value(if value.is_null() { &Value::JsonNull } else { value }, kind, field)
    }

    fn sequence<T>(
        &mut self,
        brackets: &str,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Outcome<()>,
    ) -> Outcome<()> {
        self.json += &brackets[..1];
        for (index, item) in items.enumerate() {
            self.json += if index == 0 { "" } else { "," };
            write(self, item)?;
        }
        self.json += &brackets[1..];
        Ok(())
    }
}

/// Gives values that were read from a JSON column the types that DDL declared for them.
pub(super) fn restore(value: &mut Value, kind: &Kind) {
    let restored = match (&mut *value, kind) {
        (Value::Array(items), Kind::Array(kind)) => {
            return items.iter_mut().for_each(|item| restore(item, kind));
        }
        (Value::Map(entries), Kind::Map(kind)) => {
            return entries.iter_mut().for_each(|(_, item)| restore(item, kind));
        }
        (Value::Map(fields), Kind::Record(columns)) => return restore_all(fields, columns),
        (Value::JsonNull, kind) if *kind != Kind::Json => Some(Value::Null),
        (Value::Int(number), Kind::Long) => Some(Value::Long((*number).into())),
        (Value::Long(number), Kind::Integer) => (*number).try_into().ok().map(Value::Int),
        (Value::String(text), Kind::Timestamp(_)) => Some(Value::Timestamp(text.clone())),
        (Value::String(text), Kind::Binary(_)) => {
            BASE64.decode(text).ok().map(|bytes| Value::Binary(bytes.into()))
        }
        (number, Kind::Number) => decimal(number).map(Value::Number),
        _ => None,
    };
    if let Some(restored) = restored {
        *value = restored;
    }
}

pub(super) fn restore_all(fields: &mut Map, columns: &[Column]) {
    for (index, (name, value)) in fields.iter_mut().enumerate() {
        let in_place = columns.get(index).filter(|column| column.name == *name);
        if let Some(column) = in_place.or_else(|| Column::find(columns, name)) {
            restore(value, &column.kind);
        }
    }
}

impl From<&Constant> for Value {
    fn from(constant: &Constant) -> Self {
        match constant {
            Constant::Boolean(value) => Self::Bool(*value),
            Constant::Number(digits) => Self::Number(digits.clone()),
            Constant::Text(text) => Self::String(text.clone()),
        }
    }
}

fn is_absent(value: &Value, kind: &Kind) -> bool {
    value.is_null() && (value, kind) != (&Value::JsonNull, &Kind::Json)
}

fn scalar(value: &Value, kind: &Kind, field: Option<&Field>) -> Outcome<String> {
    let quoted = |text: &str| json!(text).to_string();
    let mismatch = || format!(" is {kind}, and cannot take a value of type {}", value.type_name());
    let number = || decimal(value).ok_or_else(mismatch);
    let inexact = |text: &str| format!(" is {kind}, which cannot hold {text:.80} exactly");
    Ok(match (kind, value) {
        (Kind::Json, Value::JsonNull) => "null".into(),
        (Kind::Boolean | Kind::Json, Value::Bool(value)) => value.to_string(),
        (Kind::String | Kind::Json, Value::String(text)) => quoted(text),
        (Kind::Json, Value::Timestamp(text)) => quoted(text),
        (Kind::String, Value::Timestamp(text))
            if field.is_some_and(|it| it.kind == Type::DateTime) =>
        {
            quoted(text.trim_end_matches('Z'))
        }
        (Kind::Enum(symbols), Value::String(text)) if symbols.contains(text) => quoted(text),
        (Kind::Enum(_), Value::String(text)) => return Err(format!(" is {kind}, not {text:.80}")),
        (Kind::Binary(Some(length)), Value::Binary(bytes)) if bytes.len() != *length as usize => {
            return Err(format!(" is {kind}, and cannot take {} bytes", bytes.len()));
        }
        (Kind::Binary(_) | Kind::Json, Value::Binary(bytes)) => quoted(&BASE64.encode(bytes)),
        (Kind::Binary(_), Value::String(text)) => {
            let bytes =
                BASE64.decode(text).map_err(|_| format!(" is {kind}, so text must be base64"))?;
            scalar(&Value::Binary(bytes.into()), kind, field)?
        }
        (Kind::Timestamp(digits), Value::Timestamp(text) | Value::String(text)) => {
            quoted(timestamp(text, *digits)?)
        }
        (Kind::Timestamp(digits), Value::Int(_) | Value::Long(_)) => {
            let millis = number()?;
            let time =
                millis.parse().ok().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
            quoted(timestamp(&time.ok_or_else(|| inexact(&millis))?.to_string(), *digits)?)
        }
        (Kind::Float | Kind::Double | Kind::Json, Value::Double(value)) if !value.is_finite() => {
            let refuse = || format!(" is {value}, which JSON cannot hold");
            field.map(|_| quoted(&value.to_string())).ok_or_else(refuse)?
        }
        (Kind::Float | Kind::Double, _) => {
            let text = number()?;
            let nearest = text.parse().ok().filter(|nearest: &f64| match value {
                Value::Long(whole) => *nearest as i128 == i128::from(*whole),
                _ => nearest.is_finite() && digits(&format!("{nearest:e}")) == digits(&text),
            });
            format!("{:?}", nearest.ok_or_else(|| inexact(&text))?)
        }
        (Kind::Integer | Kind::Long, _) => {
            let text = match value {
                Value::Double(value) if value.fract() == 0.0 => format!("{value:.0}"),
                _ => number()?,
            };
            let scaled = parse_numeric(text.as_bytes()).ok().filter(|it| it % NUMERIC_ONE == 0);
            let whole = scaled.and_then(|scaled| i64::try_from(scaled / NUMERIC_ONE).ok());
            let whole = whole.filter(|&it| *kind == Kind::Long || i32::try_from(it).is_ok());
            whole.ok_or_else(|| inexact(&text))?.to_string()
        }
        (Kind::Number | Kind::Json, _) => {
            let text = number()?;
            match field.and_then(|field| field.digits) {
                Some(digits) if !fits(&text, digits) => {
                    return Err(format!(
                        " has precision and scale {digits:?}, so it cannot hold {text:.80} exactly"
                    ));
                }
                _ => text,
            }
        }
        _ => return Err(mismatch()),
    })
}

/// A finite number as JSON spells it.
fn decimal(value: &Value) -> Option<String> {
    let is_number = |text: &str| {
        text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && check_json(text.as_bytes()).is_ok()
    };
    match value {
        Value::Int(whole) => Some(whole.to_string()),
        Value::Long(whole) => Some(whole.to_string()),
        // In a JSON column, only this spelling is read back as a DOUBLE.
        Value::Double(value) if value.is_finite() => serde_json::to_string(value).ok(),
        Value::Number(text) if is_number(text) => Some(text.clone()),
        _ => None,
    }
}

/// The significant digits of a decimal.
fn digits(text: &str) -> String {
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}

fn fits(text: &str, digits: (u8, u8)) -> bool {
    let exact = parse_bignumeric(text.as_bytes());
    exact.is_ok_and(|exact| fit_bignumeric(exact, digits, Rounding::HalfEven) == Ok(exact))
}

fn timestamp(text: &str, digits: u8) -> Outcome<&str> {
    let (kept, fraction) =
        (digits.min(MAX_FRACTION_DIGITS), text.split_once('.').unwrap_or_default().1);
    let mut dropped = fraction.bytes().take_while(u8::is_ascii_digit).skip(kept.into());
    if dropped.any(|digit| digit != b'0') {
        return Err(format!(" keeps {kept} digits of a second; round {text:.80} first"));
    }
    let unreadable = |error| format!(" cannot take {text:.80}: {error}");
    parse_timestamp(text.as_bytes()).map(|_| text).map_err(unreadable)
}
