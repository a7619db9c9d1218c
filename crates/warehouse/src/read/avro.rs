//! Rows as Avro datums, with the types that Google's Read API gives them.
//!
//! Written straight from the columns, since an Avro library would first build a tree for each row.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, RecordBatch};
use jiff::SignedDuration;
use rowonce_rows::schema::is_plain_name;
use rowonce_rows::value::Interval;
use rowonce_rows::{Field, Mode, Schema, Type};
use serde_json::{Value, json};

/// Appends the value at an index.
type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub(super) fn schema(columns: &Schema) -> Value {
    record(columns.fields(), &mut 0)
}

/// `batch` is in stored form.
pub(super) fn write_rows(columns: &Schema, batch: &RecordBatch, out: &mut Vec<u8>) {
    let write = record_writer(columns.fields(), batch.columns());
    (0..batch.num_rows()).for_each(|row| write(row, out));
}

/// Each record needs a name of its own, so `records` counts them.
fn record(fields: &[Field], records: &mut usize) -> Value {
    let name = if *records == 0 { "__root__".into() } else { format!("__s_{}", *records - 1) };
    *records += 1;
    let mut taken: HashSet<_> = fields.iter().map(|field| field.name.clone()).collect();
    let describe = |field: &Field| {
        let kind = match (field.mode, kind(&field.kind, records)) {
            (Mode::Nullable, kind) => json!(["null", kind]),
            (Mode::Required, kind) => kind,
            (Mode::Repeated, kind) => json!({"type": "array", "items": kind}),
        };
        if is_plain_name(&field.name) {
            return json!({"name": field.name, "type": kind});
        }
        // Avro has no flexible names.
        let mut name =
            format!("_{}", field.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", taken.len());
        }
        json!({"name": name, "displayName": field.name, "type": kind})
    };
    let fields: Value = fields.iter().map(describe).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn kind(kind: &Type, records: &mut usize) -> Value {
    let logical = |base, name| json!({"type": base, "logicalType": name});
    let decimal = |precision: u8, scale: u8| {
        let mut decimal = logical("bytes", "decimal");
        (decimal["precision"], decimal["scale"]) = (precision.into(), scale.into());
        decimal
    };
    match kind {
        Type::Bool => json!("boolean"),
        Type::Int64 => json!("long"),
        Type::Float64 => json!("double"),
        Type::Bytes => json!("bytes"),
        Type::String => json!("string"),
        Type::Numeric => decimal(38, 9),
        Type::BigNumeric => decimal(77, 38),
        Type::Date => logical("int", "date"),
        Type::Time => logical("long", "time-micros"),
        Type::DateTime => logical("string", "datetime"),
        Type::Timestamp => logical("long", "timestamp-micros"),
        Type::Struct(fields) => record(fields, records),
        Type::Range(element) => record(&element.bounds(), records),
        text => json!({"type": "string", "sqlType": text.name()}),
    }
}

fn record_writer<'a>(fields: &[Field], arrays: &'a [ArrayRef]) -> Writer<'a> {
    let writers: Vec<_> = fields.iter().zip(arrays).map(field_writer).collect();
    Box::new(move |row, out| writers.iter().for_each(|write| write(row, out)))
}

fn field_writer<'a>((field, array): (&Field, &'a ArrayRef)) -> Writer<'a> {
    match field.mode {
        Mode::Required => value_writer(&field.kind, array),
        Mode::Nullable => {
            let write = value_writer(&field.kind, array);
            Box::new(move |row, out| {
                long(array.is_valid(row).into(), out);
                if array.is_valid(row) {
                    write(row, out);
                }
            })
        }
        Mode::Repeated => {
            let list = array.as_list::<i32>();
            let write = value_writer(&field.kind, list.values());
            Box::new(move |row, out| {
                let items = list.offsets()[row] as usize..list.offsets()[row + 1] as usize;
                if !items.is_empty() {
                    long(items.len() as i64, out);
                    items.for_each(|item| write(item, out));
                }
                long(0, out);
            })
        }
    }
}

fn value_writer<'a>(kind: &Type, array: &'a ArrayRef) -> Writer<'a> {
    fn each<'a, T: Copy>(values: &'a [T], write: impl Fn(T, &mut Vec<u8>) + 'a) -> Writer<'a> {
        Box::new(move |row, out| write(values[row], out))
    }
    let micros = || array.as_primitive::<TimestampMicrosecondType>().values();
    match kind {
        Type::Bool => Box::new(|row, out| out.push(array.as_boolean().value(row).into())),
        Type::Int64 => each(array.as_primitive::<Int64Type>().values(), long),
        Type::Float64 => each(array.as_primitive::<Float64Type>().values(), |value, out| {
            out.extend(value.to_le_bytes());
        }),
        Type::Numeric => each(array.as_primitive::<Decimal128Type>().values(), |value, out| {
            bytes(&value.to_be_bytes(), out);
        }),
        Type::BigNumeric => each(array.as_primitive::<Decimal256Type>().values(), |value, out| {
            bytes(&value.to_be_bytes(), out);
        }),
        Type::Date => {
            each(array.as_primitive::<Date32Type>().values(), |day, out| long(day.into(), out))
        }
        Type::Time => each(array.as_primitive::<Time64MicrosecondType>().values(), long),
        Type::Timestamp => each(micros(), long),
        Type::DateTime => each(micros(), |value, out| bytes(datetime(value).as_bytes(), out)),
        Type::Interval => Box::new(|row, out| bytes(interval(array, row).as_bytes(), out)),
        Type::Struct(fields) => record_writer(fields, array.as_struct().columns()),
        Type::Range(element) => record_writer(&element.bounds(), array.as_struct().columns()),
        Type::Bytes => Box::new(|row, out| bytes(array.as_binary::<i32>().value(row), out)),
        _ => Box::new(|row, out| bytes(array.as_string::<i32>().value(row).as_bytes(), out)),
    }
}

fn long(value: i64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(((value << 1) ^ (value >> 63)).cast_unsigned(), out);
}

fn bytes(value: &[u8], out: &mut Vec<u8>) {
    long(value.len() as i64, out);
    out.extend_from_slice(value);
}

fn datetime(micros: i64) -> String {
    let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let time = epoch.saturating_add(SignedDuration::from_micros(micros));
    if micros % 1_000_000 == 0 { time.to_string() } else { format!("{time:.6}") }
}

fn interval(array: &ArrayRef, row: usize) -> String {
    let parts = array.as_struct();
    let [months, days] = [0, 1].map(|at| parts.column(at).as_primitive::<Int32Type>().value(row));
    let micros = parts.column(2).as_primitive::<Int64Type>().value(row);
    Interval { months, days, micros }.to_string()
}
