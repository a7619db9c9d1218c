//! The Arrow type of each BigQuery type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type, IntervalMonthDayNano};
use arrow_array::{
    Array, ArrayRef, IntervalMonthDayNanoArray, ListArray, RecordBatch, RecordBatchOptions,
    StructArray,
};
use arrow_schema::{
    ArrowError, DataType, Field as ArrowField, Fields, IntervalUnit, SchemaRef, TimeUnit,
};

use super::BatchError;
use crate::{Field, Mode, Schema, Type};

/// The form in which rows are decoded and stored.
///
/// It is that of BigQuery's Read API, but for INTERVAL, whose range does not fit Arrow's interval
/// type. That is a struct of `months`, `days` and `micros`.
pub fn arrow_schema(schema: &Schema) -> SchemaRef {
    Arc::new(arrow_schema::Schema::new(Form::Stored.fields(schema.fields())))
}

/// The form of BigQuery's Read API, in which INTERVAL is Arrow's `MonthDayNano`.
pub fn standard_schema(schema: &Schema) -> SchemaRef {
    Arc::new(arrow_schema::Schema::new(Form::Standard.fields(schema.fields())))
}

/// Turns a batch of [`arrow_schema()`] into one of [`standard_schema`]. Only intervals are copied.
///
/// Fails on an interval whose time part is beyond about 2,562,047 hours.
pub fn to_standard(schema: &Schema, batch: &RecordBatch) -> Result<RecordBatch, BatchError> {
    check_columns(&Form::Stored.fields(schema.fields()), batch)?;
    let standard = standard_schema(schema);
    let columns = standardize_all(standard.fields(), batch.columns(), &|_| true)?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(standard, columns, &options).map_err(mismatch)
}

/// What one value of a type counts towards [`MAX_DECODED_BYTES`](super::MAX_DECODED_BYTES), even
/// when it is NULL. Text, and the elements of arrays inside it, count besides.
pub fn decoded_bytes(kind: &Type) -> usize {
    let of_field = |field: &Field| match field.mode {
        Mode::Repeated => OFFSET_BYTES,
        _ => decoded_bytes(&field.kind),
    };
    match kind {
        Type::Struct(fields) => 1 + fields.iter().map(of_field).sum::<usize>(),
        Type::Range(element) => 1 + 2 * decoded_bytes(&element.kind()),
        Type::Interval => 16,
        _ => value_bytes(kind),
    }
}

pub(super) const OFFSET_BYTES: usize = 4;

/// The width of a column's own buffer of values or offsets, while it is being filled.
pub(super) fn value_bytes(kind: &Type) -> usize {
    match kind {
        Type::Struct(_) | Type::Range(_) => 0,
        Type::Bool => 1,
        Type::Date => 4,
        Type::String | Type::Bytes | Type::Json | Type::Geography => OFFSET_BYTES,
        Type::Int64 | Type::Float64 | Type::Time | Type::DateTime | Type::Timestamp => 8,
        Type::Numeric | Type::Interval => 16,
        Type::BigNumeric => 32,
    }
}

/// Checks names and types, and leaves metadata alone, which a file format may drop.
pub(super) fn check_columns(expected: &Fields, batch: &RecordBatch) -> Result<(), BatchError> {
    let actual = batch.schema_ref().fields();
    if actual.len() != expected.len() {
        let problem = format!("it has {} columns, not {}", actual.len(), expected.len());
        return Err(BatchError::Mismatch(problem));
    }
    match actual.iter().zip(expected).find(|(actual, expected)| !same_column(actual, expected)) {
        None => Ok(()),
        Some((actual, expected)) => Err(BatchError::Mismatch(format!(
            "it has {:?} of type {} where {:?} of type {} belongs",
            actual.name(),
            actual.data_type(),
            expected.name(),
            expected.data_type()
        ))),
    }
}

/// How INTERVAL is held.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Stored,
    Standard,
}

impl Form {
    pub(super) fn fields(self, fields: &[Field]) -> Fields {
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(self, field: &Field) -> ArrowField {
        let data_type = self.data_type(&field.kind);
        let data_type = match field.mode {
            Mode::Repeated => DataType::new_list(data_type, false),
            _ => data_type,
        };
        let extension = |name| Some(("ARROW:extension:name", name));
        let metadata = match field.kind {
            Type::DateTime => extension("google:sqlType:datetime"),
            Type::Json => extension("google:sqlType:json"),
            Type::Geography => extension("google:sqlType:geography"),
            Type::Interval if self == Self::Standard => extension("google:sqlType:interval"),
            Type::Range(_) => Some(("google:sqlType", "range")),
            _ => None,
        };
        let metadata: HashMap<_, _> =
            metadata.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        ArrowField::new(&field.name, data_type, field.mode == Mode::Nullable)
            .with_metadata(metadata)
    }

    fn data_type(self, kind: &Type) -> DataType {
        match kind {
            Type::Bool => DataType::Boolean,
            Type::Int64 => DataType::Int64,
            Type::Float64 => DataType::Float64,
            Type::Numeric => DataType::Decimal128(38, 9),
            Type::BigNumeric => DataType::Decimal256(76, 38),
            Type::String | Type::Json | Type::Geography => DataType::Utf8,
            Type::Bytes => DataType::Binary,
            Type::Date => DataType::Date32,
            Type::Time => DataType::Time64(TimeUnit::Microsecond),
            Type::DateTime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Type::Interval if self == Self::Standard => {
                DataType::Interval(IntervalUnit::MonthDayNano)
            }
            Type::Interval => exact_interval(),
            Type::Range(element) => DataType::Struct(self.fields(&element.bounds())),
            Type::Struct(fields) => DataType::Struct(self.fields(fields)),
        }
    }
}

pub(super) fn exact_interval() -> DataType {
    DataType::Struct(Fields::from(vec![
        ArrowField::new("months", DataType::Int32, false),
        ArrowField::new("days", DataType::Int32, false),
        ArrowField::new("micros", DataType::Int64, false),
    ]))
}

fn same_column(actual: &ArrowField, expected: &ArrowField) -> bool {
    actual.name() == expected.name() && same_type(actual.data_type(), expected.data_type())
}

fn same_type(actual: &DataType, expected: &DataType) -> bool {
    match (actual, expected) {
        (DataType::List(actual), DataType::List(expected)) => {
            same_type(actual.data_type(), expected.data_type())
        }
        (DataType::Struct(actual), DataType::Struct(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, b)| same_column(a, b))
        }
        _ => actual == expected,
    }
}

/// Whether the value at an index belongs to the batch. A sliced list keeps all of its elements,
/// and those that were sliced away must not fail the rest.
type InUse<'a> = &'a dyn Fn(usize) -> bool;

fn standardize_all(
    fields: &Fields,
    arrays: &[ArrayRef],
    in_use: InUse,
) -> Result<Vec<ArrayRef>, BatchError> {
    let convert = |(field, array): (&Arc<ArrowField>, _)| {
        standardize(field.name(), field.data_type(), array, in_use)
    };
    fields.iter().zip(arrays).map(convert).collect()
}

fn standardize(
    name: &str,
    target: &DataType,
    array: &ArrayRef,
    in_use: InUse,
) -> Result<ArrayRef, BatchError> {
    let nulls = array.nulls().cloned();
    let in_use = &|index| in_use(index) && array.is_valid(index);
    Ok(match target {
        _ if array.data_type() == target => array.clone(),
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            let offsets = list.offsets();
            let used = offsets[0] as usize..offsets[list.len()] as usize;
            let values =
                standardize(name, item.data_type(), list.values(), &|at| used.contains(&at))?;
            let list = ListArray::try_new(item.clone(), offsets.clone(), values, nulls);
            Arc::new(list.map_err(mismatch)?)
        }
        DataType::Struct(fields) => {
            let columns = standardize_all(fields, array.as_struct().columns(), in_use)?;
            Arc::new(StructArray::try_new(fields.clone(), columns, nulls).map_err(mismatch)?)
        }
        _ => {
            let parts = array.as_struct();
            let [months, days] = [0, 1].map(|part| parts.column(part).as_primitive::<Int32Type>());
            let micros = parts.column(2).as_primitive::<Int64Type>();
            let convert = |index| match micros.value(index).checked_mul(1000) {
                Some(nanos) => {
                    Ok(IntervalMonthDayNano::new(months.value(index), days.value(index), nanos))
                }
                None if in_use(index) => Err(too_long(name, micros.value(index))),
                None => Ok(IntervalMonthDayNano::ZERO),
            };
            let values = (0..array.len()).map(convert).collect::<Result<Vec<_>, _>>()?;
            Arc::new(IntervalMonthDayNanoArray::new(values.into(), nulls))
        }
    })
}

fn too_long(column: &str, micros: i64) -> BatchError {
    let hours = micros / 3_600_000_000;
    BatchError::Value {
        column: column.into(),
        problem: format!(
            "has an INTERVAL of {hours} hours, and Arrow's interval type ends at 2562047; \
             read the table as JSON instead"
        ),
    }
}

fn mismatch(error: ArrowError) -> BatchError {
    BatchError::Mismatch(error.to_string())
}
