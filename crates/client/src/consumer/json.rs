//! A record's fields as JSON, in the spellings that BigQuery's types have everywhere in rowonce.

use base64::prelude::{BASE64_STANDARD, Engine};
use rowonce_rows::{Field, Mode, Type};
use rowonce_wire::nson::{Error, Fields, Item, Reader};
use serde::Serialize;
use serde::de::IgnoredAny;

/// The largest integer that every JSON reader keeps exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// A decimal keeps an exponent beyond this, which no column holds, instead of filling the memory.
const MAX_PLAIN_EXPONENT: i64 = 400;

type Result<T> = std::result::Result<T, Error>;

/// Prints maps with the columns of one table or STRUCT, in their order.
#[derive(Clone, Debug)]
pub(super) struct Printer(Vec<Column>);

/// What becomes of a JSON column that is NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NullJson {
    /// It then looks like JSON's own `null`.
    Printed,
    LeftOut,
}

#[derive(Clone, Debug)]
struct Column {
    name: String,
    /// The name in JSON, with its colon.
    label: Vec<u8>,
    is_repeated: bool,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Scalar,
    /// Numbers are numbers here, however long.
    Json(NullJson),
    Struct(Printer),
}

impl Printer {
    pub(super) fn new<'a>(fields: impl IntoIterator<Item = &'a Field>, nulls: NullJson) -> Self {
        let column = |field: &Field| {
            let mut label = Vec::new();
            write_label(&field.name, &mut label);
            let form = match &field.kind {
                Type::Json => Form::Json(nulls),
                Type::Struct(fields) => Form::Struct(Self::new(fields, nulls)),
                _ => Form::Scalar,
            };
            let is_repeated = field.mode == Mode::Repeated;
            Column { name: field.name.clone(), label, is_repeated, form }
        };
        Self(fields.into_iter().map(column).collect())
    }

    /// Prints the encoded maps as one object, and returns whether each field had its column.
    pub(super) fn write(&self, maps: &[&[u8]], out: &mut Vec<u8>) -> Result<bool> {
        let fields = |encoded| match Reader::single(encoded)? {
            Item::Map(fields) => Ok(fields),
            other => Err(Error::Mismatch(format!("expected a MAP, found {}", other.type_name()))),
        };
        self.write_object(maps.iter().copied().map(fields), out)
    }

    fn write_object<'a>(
        &self,
        maps: impl IntoIterator<Item = Result<Fields<'a>>>,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let (mut values, mut unknown) = (vec![Item::Null; self.0.len()], Vec::new());
        for fields in maps {
            let mut next = 0;
            for field in fields? {
                let (name, value) = field?;
                match self.find(name, next) {
                    Some(at) => (values[at], next) = (value, at + 1),
                    None => unknown.push((name, value)),
                }
            }
        }
        let mut is_known = unknown.is_empty();
        out.push(b'{');
        for (column, value) in self.0.iter().zip(values) {
            if let (Form::Json(NullJson::LeftOut), Item::Null | Item::Empty) =
                (&column.form, &value)
            {
                continue;
            }
            out.extend_from_slice(&column.label);
            match value {
                value if column.is_repeated && value.is_null() => out.extend_from_slice(b"[]"),
                value => is_known &= column.form.write(value, out)?,
            }
            out.push(b',');
        }
        for (name, value) in unknown {
            write_label(name, out);
            Form::Scalar.write(value, out)?;
            out.push(b',');
        }
        close(b'}', out);
        Ok(is_known)
    }

    /// Fields mostly come in the columns' order, so the search begins behind the last match.
    fn find(&self, name: &str, from: usize) -> Option<usize> {
        let exact = (from..self.0.len()).chain(0..from).find(|&at| self.0[at].name == name);
        exact.or_else(|| self.0.iter().position(|column| column.name.eq_ignore_ascii_case(name)))
    }
}

impl Form {
    fn write(&self, value: Item<'_>, out: &mut Vec<u8>) -> Result<bool> {
        let mut is_known = true;
        match (value, self) {
            (Item::Map(fields), Self::Struct(printer)) => {
                return printer.write_object([Ok(fields)], out);
            }
            (Item::Map(fields), _) => {
                out.push(b'{');
                for field in fields {
                    let (name, value) = field?;
                    write_label(name, out);
                    self.write(value, out)?;
                    out.push(b',');
                }
                close(b'}', out);
            }
            (Item::Array(items), _) => {
                out.push(b'[');
                for item in items {
                    is_known &= self.write(item?, out)?;
                    out.push(b',');
                }
                close(b']', out);
            }
            (Item::Long(value), Self::Scalar) if value.unsigned_abs() > MAX_SAFE_INTEGER => {
                write_json(&value.to_string(), out);
            }
            (Item::Long(value), _) => write_json(&value, out),
            (Item::Int(value), _) => write_json(&value, out),
            (Item::Bool(value), _) => write_json(&value, out),
            (Item::Double(f64::INFINITY), _) => write_json("Infinity", out),
            (Item::Double(f64::NEG_INFINITY), _) => write_json("-Infinity", out),
            (Item::Double(value), _) if value.is_nan() => write_json("NaN", out),
            (Item::Double(value), _) => write_json(&value, out),
            (Item::Number(text), Self::Json(_)) if is_json_number(text) => out.extend(text.bytes()),
            (Item::Number(text), Self::Json(_)) => out.extend(plain_decimal(text)?.into_bytes()),
            (Item::Number(text), _) => write_json(&plain_decimal(text)?, out),
            (Item::String(text), _) => write_json(text, out),
            (Item::Timestamp(text), _) => write_json(&short_timestamp(text), out),
            (Item::Binary(bytes), _) => write_json(&BASE64_STANDARD.encode(bytes), out),
            (Item::JsonNull | Item::Null | Item::Empty, _) => out.extend_from_slice(b"null"),
        }
        Ok(is_known)
    }
}

/// A NUMBER may also be spelled in ways that JSON lacks, such as `+.5`.
fn is_json_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// With no exponent, and no zeros that say nothing.
fn plain_decimal(text: &str) -> Result<String> {
    let malformed = || Error::Mismatch(format!("{text:.40} is not a NUMBER"));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = i64::from(exponent.parse::<i32>().map_err(|_| malformed())?);
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let mantissa = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = [whole, fraction].concat();
    if padded.is_empty() || !padded.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(malformed());
    }
    let digits = padded.trim_matches('0');
    let zeros = padded.len() - padded.trim_end_matches('0').len();
    let exponent = exponent + zeros as i64 - fraction.len() as i64;
    let places = exponent.unsigned_abs() as usize;
    Ok(match exponent {
        _ if digits.is_empty() => "0".into(),
        _ if exponent.abs() > MAX_PLAIN_EXPONENT => format!("{sign}{digits}e{exponent}"),
        0.. => format!("{sign}{digits}{:0<places$}", ""),
        _ if places >= digits.len() => format!("{sign}0.{digits:0>places$}"),
        _ => {
            let (whole, fraction) = digits.split_at(digits.len() - places);
            format!("{sign}{whole}.{fraction}")
        }
    })
}

/// With `Z`, which Oracle may leave out, and no zeros at the end of the fraction.
fn short_timestamp(text: &str) -> String {
    let time = text.strip_suffix('Z').unwrap_or(text);
    match time.contains('.') {
        true => format!("{}Z", time.trim_end_matches('0').trim_end_matches('.')),
        false => format!("{time}Z"),
    }
}

fn write_label(name: &str, out: &mut Vec<u8>) {
    write_json(name, out);
    out.push(b':');
}

fn write_json(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("memory takes any scalar");
}

/// Ends an array or an object, each of whose entries was followed by a comma.
fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
