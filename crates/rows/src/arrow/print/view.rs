//! A column whose Arrow type has been looked up once, so that each value costs one branch.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, StringArray};
use arrow_buffer::{NullBuffer, i256};

use super::super::BatchError;
use super::text;
use crate::value::{self, Interval, ValueError};
use crate::{Field, Mode, Type};

pub(super) struct View<'a> {
    pub(super) name: String,
    /// `"name":`, after a comma unless it is the first.
    key: Vec<u8>,
    nulls: Option<&'a NullBuffer>,
    pub(super) values: Values<'a>,
}

pub(super) enum Values<'a> {
    Bool(&'a BooleanArray),
    Int64(&'a [i64]),
    Float64(&'a [f64]),
    String(&'a StringArray),
    Json(&'a StringArray),
    Quoted(Quoted<'a>),
    Struct(Vec<View<'a>>),
    Range(Vec<View<'a>>),
    List(&'a [i32], Box<View<'a>>),
}

/// Types that are JSON strings and never need an escape.
pub(super) enum Quoted<'a> {
    Numeric(&'a [i128]),
    BigNumeric(&'a [i256]),
    Bytes(&'a BinaryArray),
    Date(&'a [i32]),
    Time(&'a [i64]),
    DateTime(&'a [i64]),
    Timestamp(&'a [i64]),
    StoredInterval(&'a [i32], &'a [i32], &'a [i64]),
    StandardInterval(&'a [IntervalMonthDayNano]),
}

/// The arrays' types must have been checked against the fields.
pub(super) fn views<'a>(fields: &[Field], arrays: &'a [ArrayRef]) -> Vec<View<'a>> {
    let view = |(index, (field, array)): (usize, (&Field, _))| {
        let mut view = View::new(field, array, field.mode == Mode::Repeated);
        view.key.extend((index > 0).then_some(b','));
        text::string(&field.name, &mut view.key);
        view.key.push(b':');
        view
    };
    fields.iter().zip(arrays).enumerate().map(view).collect()
}

pub(super) fn write_object(
    columns: &[View],
    row: usize,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    out.push(b'{');
    for column in columns {
        out.extend_from_slice(&column.key);
        column.write_json(row, out)?;
    }
    out.push(b'}');
    Ok(())
}

/// The largest integer that every JSON reader keeps exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

impl<'a> View<'a> {
    fn new(field: &Field, array: &'a ArrayRef, is_list: bool) -> Self {
        let values = if is_list {
            let list = array.as_list::<i32>();
            Values::List(list.value_offsets(), Self::new(field, list.values(), false).into())
        } else {
            Values::new(&field.kind, array)
        };
        Self { name: field.name.clone(), key: Vec::new(), nulls: array.nulls(), values }
    }

    pub(super) fn cell(&self, row: usize) -> Result<Option<String>, BatchError> {
        let mut text = Vec::new();
        match &self.values {
            _ if self.is_null(row) => return Ok(None),
            Values::String(array) => return Ok(Some(array.value(row).into())),
            _ => self.write_json(row, &mut text)?,
        }
        let text = String::from_utf8_lossy(&text);
        let is_json = matches!(self.values, Values::Json(_));
        Ok(Some(if is_json { &text } else { text.trim_matches('"') }.into()))
    }

    #[inline]
    pub(super) fn write_json(&self, row: usize, out: &mut Vec<u8>) -> Result<(), BatchError> {
        match &self.values {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Values::Bool(array) if array.value(row) => out.extend_from_slice(b"true"),
            Values::Bool(_) => out.extend_from_slice(b"false"),
            Values::Int64(values) if values[row].unsigned_abs() <= MAX_SAFE_INTEGER => {
                text::integer(values[row], out);
            }
            Values::Int64(values) => _ = write!(out, "\"{}\"", values[row]),
            Values::Float64(values) => text::float(values[row], out),
            Values::String(array) => text::string(array.value(row), out),
            Values::Json(array) => {
                let json = array.value(row).as_bytes();
                value::check_json(json).map_err(|expected| self.refuse(expected))?;
                text::on_one_line(json, out);
            }
            Values::Quoted(values) => {
                out.push(b'"');
                values.write(row, out).map_err(|expected| self.refuse(expected))?;
                out.push(b'"');
            }
            Values::Struct(fields) | Values::Range(fields) => write_object(fields, row, out)?,
            Values::List(offsets, elements) => {
                out.push(b'[');
                for element in offsets[row]..offsets[row + 1] {
                    out.extend((element > offsets[row]).then_some(b','));
                    elements.write_json(element as usize, out)?;
                }
                out.push(b']');
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[cold]
    pub(super) fn refuse(&self, expected: ValueError) -> BatchError {
        let problem = format!("has a value that BigQuery cannot hold; expected {expected}");
        BatchError::Value { column: self.name.clone(), problem }
    }
}

impl<'a> Values<'a> {
    fn new(kind: &Type, array: &'a ArrayRef) -> Self {
        let instants = || array.as_primitive::<TimestampMicrosecondType>().values();
        Self::Quoted(match kind {
            Type::Bool => return Self::Bool(array.as_boolean()),
            Type::Int64 => return Self::Int64(array.as_primitive::<Int64Type>().values()),
            Type::Float64 => return Self::Float64(array.as_primitive::<Float64Type>().values()),
            Type::String | Type::Geography => return Self::String(array.as_string()),
            Type::Json => return Self::Json(array.as_string()),
            Type::Struct(fields) => {
                return Self::Struct(views(fields, array.as_struct().columns()));
            }
            Type::Range(of) => {
                return Self::Range(views(&of.bounds(), array.as_struct().columns()));
            }
            Type::Numeric => Quoted::Numeric(array.as_primitive::<Decimal128Type>().values()),
            Type::BigNumeric => Quoted::BigNumeric(array.as_primitive::<Decimal256Type>().values()),
            Type::Bytes => Quoted::Bytes(array.as_binary()),
            Type::Date => Quoted::Date(array.as_primitive::<Date32Type>().values()),
            Type::Time => Quoted::Time(array.as_primitive::<Time64MicrosecondType>().values()),
            Type::DateTime => Quoted::DateTime(instants()),
            Type::Timestamp => Quoted::Timestamp(instants()),
            Type::Interval => match array.as_struct_opt() {
                Some(parts) => Quoted::StoredInterval(
                    parts.column(0).as_primitive::<Int32Type>().values(),
                    parts.column(1).as_primitive::<Int32Type>().values(),
                    parts.column(2).as_primitive::<Int64Type>().values(),
                ),
                None => Quoted::StandardInterval(
                    array.as_primitive::<IntervalMonthDayNanoType>().values(),
                ),
            },
        })
    }
}

impl Quoted<'_> {
    pub(super) fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<(), ValueError> {
        match *self {
            Self::Numeric(values) => text::numeric(values[row], out),
            Self::BigNumeric(values) => text::big_numeric(values[row], out),
            Self::Bytes(array) => text::base64(array.value(row), out),
            Self::Date(days) => text::date(days[row], out)?,
            Self::Time(micros) => text::time(micros[row], out)?,
            Self::DateTime(micros) => text::datetime(micros[row], out)?,
            Self::Timestamp(micros) => {
                text::datetime(micros[row], out).map_err(|_| ValueError::Timestamp)?;
                out.push(b'Z');
            }
            Self::StoredInterval(months, days, micros) => {
                text::interval(
                    Interval { months: months[row], days: days[row], micros: micros[row] },
                    out,
                );
            }
            Self::StandardInterval(values) => {
                let IntervalMonthDayNano { months, days, nanoseconds } = values[row];
                if nanoseconds % 1000 != 0 {
                    return Err(ValueError::Fraction);
                }
                text::interval(Interval { months, days, micros: nanoseconds / 1000 }, out);
            }
        }
        Ok(())
    }
}
