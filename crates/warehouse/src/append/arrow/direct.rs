//! The short way for a flat batch whose arrays have their stored types already.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, new_null_array};
use rowonce_rows::arrow::{MAX_DECODED_BYTES, SchemaRef, decoded_bytes};
use rowonce_rows::schema::fold_name;
use rowonce_rows::value::{self, MAX_DATE, MAX_NUMERIC, MAX_TIMESTAMP, MIN_DATE, MIN_TIMESTAMP};
use rowonce_rows::{Schema, Type};

const LAST_MICROSECOND_OF_DAY: i64 = 86_400_000_000 - 1;

pub(super) struct Direct {
    /// For each of the table's columns, the array that fills it and the type to check that for.
    sources: Vec<Option<(usize, Type)>>,
    row_bytes: usize,
}

impl Direct {
    /// `stored` is the Arrow form of `table`, apart from which columns are nullable.
    pub(super) fn new(sent: &SchemaRef, table: &Schema, stored: &SchemaRef) -> Option<Self> {
        let places: HashMap<_, _> =
            sent.fields().iter().enumerate().map(|(at, it)| (fold_name(it.name()), at)).collect();
        let mut sources = Vec::new();
        for (column, stored) in table.fields().iter().zip(stored.fields()) {
            let place = places.get(&fold_name(&column.name)).copied();
            if stored.data_type().is_nested()
                || column.max_length.is_some()
                || column.digits.is_some()
                || place.is_some_and(|at| sent.field(at).data_type() != stored.data_type())
            {
                return None;
            }
            sources.push(place.map(|at| (at, column.kind.clone())));
        }
        let row_bytes = table.fields().iter().map(|column| decoded_bytes(&column.kind)).sum();
        Some(Self { sources, row_bytes })
    }

    /// At any doubt this gives `None`, and the long way finds out what is wrong and where.
    pub(super) fn convert(
        &self,
        sent: &RecordBatch,
        sent_bytes: usize,
        stored: &SchemaRef,
    ) -> Option<RecordBatch> {
        if sent.num_rows().saturating_mul(self.row_bytes) > MAX_DECODED_BYTES - sent_bytes {
            return None;
        }
        let arrays = self.sources.iter().zip(stored.fields()).map(|(source, field)| match source {
            Some((at, kind)) => Some(sent.column(*at).clone()).filter(|it| is_valid(it, kind)),
            None => Some(new_null_array(field.data_type(), sent.num_rows())),
        });
        // This refuses a NULL in a REQUIRED column.
        RecordBatch::try_new(stored.clone(), arrays.collect::<Option<_>>()?).ok()
    }
}

/// Reading the message has checked offsets and UTF-8.
fn is_valid(array: &dyn Array, kind: &Type) -> bool {
    let texts = || array.as_string::<i32>().iter().flatten().map(str::as_bytes);
    match kind {
        Type::Bool | Type::Int64 | Type::Float64 | Type::String | Type::Bytes => true,
        // It is any 256-bit integer.
        Type::BigNumeric => true,
        Type::Numeric => within::<Decimal128Type>(array, -MAX_NUMERIC..=MAX_NUMERIC),
        Type::Date => within::<Date32Type>(array, MIN_DATE..=MAX_DATE),
        Type::Time => within::<Time64MicrosecondType>(array, 0..=LAST_MICROSECOND_OF_DAY),
        Type::DateTime | Type::Timestamp => {
            within::<TimestampMicrosecondType>(array, MIN_TIMESTAMP..=MAX_TIMESTAMP)
        }
        Type::Json => texts().all(|text| value::check_json(text).is_ok()),
        Type::Geography => texts().all(|text| value::check_geography(text).is_ok()),
        _ => false,
    }
}

/// What lies under a NULL counts too, so that no reader ever meets such a value.
fn within<T: ArrowPrimitiveType>(array: &dyn Array, range: RangeInclusive<T::Native>) -> bool {
    array.as_primitive::<T>().values().iter().all(|value| range.contains(value))
}
