//! The rows of any Arrow batch, as input.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch, downcast_dictionary_array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use crate::plan::Kind;
use crate::typed::{self, Datum, Node, Visit};
use crate::value::civil::DAY;
use crate::value::{I256, Interval};
use crate::{Batch, RowError, Schema, TypedEncoder};

enum Cell<'a> {
    Row(&'a RecordBatch, usize),
    Value(&'a dyn Array, usize),
}

impl TypedEncoder {
    /// Adds one row of a batch, whose arrays may have any width, unit, scale or dictionary.
    ///
    /// A timestamp without a zone is UTC in a TIMESTAMP column. A map is an array of its entries.
    ///
    /// # Panics
    ///
    /// If the batch has no such row.
    pub fn encode_arrow(
        &mut self,
        rows: &RecordBatch,
        index: usize,
        batch: &mut Batch,
    ) -> Result<(), RowError> {
        self.encode(&Cell::Row(rows, index), batch)
    }
}

/// One row of any batch as the JSON of a row of this table, whether or not the table would take it.
///
/// # Panics
///
/// If the batch has no such row.
pub fn row_to_json(rows: &RecordBatch, index: usize, table: &Schema) -> Result<String, RowError> {
    typed::to_json(&Cell::Row(rows, index), Some(table.fields()))
}

/// One value of a plain array, which is not NULL.
#[doc(hidden)]
pub fn datum(array: &dyn Array, index: usize) -> Result<Datum<'_>, RowError> {
    read(array, index, None)
}

impl<'a> Cell<'a> {
    fn new(array: &'a dyn Array, index: usize) -> Self {
        downcast_dictionary_array! {
            array => match array.key(index) {
                Some(key) => Self::new(array.values(), key),
                None => Self::Value(array, index),
            },
            _ => Self::Value(array, index)
        }
    }
}

impl Node for Cell<'_> {
    fn datum(&self, column: Option<Kind>) -> Result<Datum<'_>, RowError> {
        match *self {
            Self::Row(..) => Ok(Datum::Record),
            Self::Value(array, index) if array.is_null(index) => Ok(Datum::Null),
            Self::Value(array, index) => read(array, index, column),
        }
    }

    fn children(&self, visit: Visit<Self>) -> Result<(), RowError> {
        let (fields, arrays, index) = match *self {
            Self::Row(batch, index) => (batch.schema_ref().fields(), batch.columns(), index),
            Self::Value(array, index) => match array.as_struct_opt() {
                Some(record) => (record.fields(), record.columns(), index),
                None => {
                    let (values, mut range) = elements(array, index);
                    return range.try_for_each(|at| visit("", &Self::new(values, at)));
                }
            },
        };
        (fields.iter().zip(arrays))
            .try_for_each(|(field, array)| visit(field.name(), &Self::new(array, index)))
    }
}

fn elements(list: &dyn Array, index: usize) -> (&dyn Array, std::ops::Range<usize>) {
    macro_rules! between_offsets {
        ($list:expr, $values:ident) => {{
            let (list, offsets) = ($list, $list.value_offsets());
            (list.$values() as &dyn Array, offsets[index] as usize..offsets[index + 1] as usize)
        }};
    }
    match list.data_type() {
        DataType::List(_) => between_offsets!(list.as_list::<i32>(), values),
        DataType::LargeList(_) => between_offsets!(list.as_list::<i64>(), values),
        DataType::Map(..) => between_offsets!(list.as_map(), entries),
        _ => {
            let list = list.as_fixed_size_list();
            let length = list.value_length() as usize;
            (list.values(), index * length..(index + 1) * length)
        }
    }
}

fn read(array: &dyn Array, index: usize, column: Option<Kind>) -> Result<Datum<'_>, RowError> {
    use DataType as T;
    macro_rules! value {
        ($type:ty) => {
            array.as_primitive::<$type>().value(index)
        };
    }
    let decimal = |digits: i128, scale: &i8| Datum::Decimal(digits.into(), (*scale).into());
    let interval = |months: i32, days: i32, micros: i64| {
        Interval::checked(months.into(), days.into(), micros.into()).map(Datum::Interval)
    };
    Ok(match array.data_type() {
        T::Null => Datum::Null,
        T::Boolean => Datum::Bool(array.as_boolean().value(index)),
        T::Int8 => Datum::Integer(value!(Int8Type).into()),
        T::Int16 => Datum::Integer(value!(Int16Type).into()),
        T::Int32 => Datum::Integer(value!(Int32Type).into()),
        T::Int64 => Datum::Integer(value!(Int64Type).into()),
        T::UInt8 => Datum::Integer(value!(UInt8Type).into()),
        T::UInt16 => Datum::Integer(value!(UInt16Type).into()),
        T::UInt32 => Datum::Integer(value!(UInt32Type).into()),
        T::UInt64 => Datum::Integer(value!(UInt64Type).into()),
        T::Float16 => Datum::Float(value!(Float16Type).into()),
        T::Float32 => Datum::Float(value!(Float32Type)),
        T::Float64 => Datum::Double(value!(Float64Type)),
        T::Decimal32(_, scale) => decimal(value!(Decimal32Type).into(), scale),
        T::Decimal64(_, scale) => decimal(value!(Decimal64Type).into(), scale),
        T::Decimal128(_, scale) => decimal(value!(Decimal128Type), scale),
        T::Decimal256(_, scale) => {
            let digits = I256::from_le_bytes(value!(Decimal256Type).to_le_bytes());
            Datum::Decimal(digits, (*scale).into())
        }
        T::Utf8 => Datum::Text(array.as_string::<i32>().value(index).as_bytes()),
        T::LargeUtf8 => Datum::Text(array.as_string::<i64>().value(index).as_bytes()),
        T::Utf8View => Datum::Text(array.as_string_view().value(index).as_bytes()),
        T::Binary => Datum::Bytes(array.as_binary::<i32>().value(index)),
        T::LargeBinary => Datum::Bytes(array.as_binary::<i64>().value(index)),
        T::BinaryView => Datum::Bytes(array.as_binary_view().value(index)),
        T::FixedSizeBinary(_) => Datum::Bytes(array.as_fixed_size_binary().value(index)),
        T::Date32 => Datum::Date(value!(Date32Type).into()),
        T::Date64 => Datum::Date(value!(Date64Type).div_euclid(DAY / 1000)),
        T::Time32(_) | T::Time64(_) => Datum::Time(micros(array, index)),
        T::Timestamp(_, None) if column != Some(Kind::Timestamp) => {
            Datum::DateTime(micros(array, index))
        }
        T::Timestamp(..) => Datum::Timestamp(micros(array, index)),
        T::Duration(_) => interval(0, 0, micros(array, index))?,
        T::Interval(IntervalUnit::YearMonth) => interval(value!(IntervalYearMonthType), 0, 0)?,
        T::Interval(IntervalUnit::DayTime) => {
            let value = value!(IntervalDayTimeType);
            interval(0, value.days, i64::from(value.milliseconds) * 1000)?
        }
        T::Interval(IntervalUnit::MonthDayNano) => {
            let value = value!(IntervalMonthDayNanoType);
            interval(value.months, value.days, value.nanoseconds / 1000)?
        }
        exact if column == Some(Kind::Interval) && *exact == super::types::exact_interval() => {
            let parts = array.as_struct().columns();
            let [months, days] =
                [0, 1].map(|at| parts[at].as_primitive::<Int32Type>().value(index));
            interval(months, days, parts[2].as_primitive::<Int64Type>().value(index))?
        }
        T::Struct(_) => Datum::Record,
        T::List(_) | T::LargeList(_) | T::FixedSizeList(..) | T::Map(..) => Datum::List,
        other => {
            let expected = "a plain Arrow array; cast this one first";
            return Err(RowError::expecting(expected).found(other.to_string()));
        }
    })
}

/// A time, a timestamp or a duration. One too large to count is too large for any column.
fn micros(array: &dyn Array, index: usize) -> i64 {
    use DataType::{Duration, Time32, Time64, Timestamp};
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    fn scaled<T: ArrowPrimitiveType<Native: Into<i64>>>(of: &dyn Array, at: usize, by: i64) -> i64 {
        of.as_primitive::<T>().value(at).into().saturating_mul(by)
    }
    match array.data_type() {
        Time32(Second) => scaled::<Time32SecondType>(array, index, 1_000_000),
        Time32(_) => scaled::<Time32MillisecondType>(array, index, 1000),
        Time64(Microsecond) => scaled::<Time64MicrosecondType>(array, index, 1),
        Time64(_) => scaled::<Time64NanosecondType>(array, index, 1).div_euclid(1000),
        Timestamp(Second, _) => scaled::<TimestampSecondType>(array, index, 1_000_000),
        Timestamp(Millisecond, _) => scaled::<TimestampMillisecondType>(array, index, 1000),
        Timestamp(Microsecond, _) => scaled::<TimestampMicrosecondType>(array, index, 1),
        Timestamp(Nanosecond, _) => {
            scaled::<TimestampNanosecondType>(array, index, 1).div_euclid(1000)
        }
        Duration(Second) => scaled::<DurationSecondType>(array, index, 1_000_000),
        Duration(Millisecond) => scaled::<DurationMillisecondType>(array, index, 1000),
        Duration(Microsecond) => scaled::<DurationMicrosecondType>(array, index, 1),
        _ => scaled::<DurationNanosecondType>(array, index, 1) / 1000,
    }
}
