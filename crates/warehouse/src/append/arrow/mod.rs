//! Arrow appends: which types suit which columns, and their rows in stored form.

mod direct;
mod measure;

use std::collections::{HashMap, HashSet};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::TimeUnit::Microsecond;
use arrow_schema::{DataType, Fields};
use rowonce_rows::arrow::{Decoder, DescriptorError, RecordBatch, SchemaRef, arrow_schema, ipc};
use rowonce_rows::schema::fold_name;
use rowonce_rows::{Batch, Field, Mode, Plan, Schema, Type, TypedEncoder};
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::DescriptorProto;

use self::direct::Direct;
pub(super) use self::measure::{Message, schema_bytes};
use super::writer::{Fault, Misfit, check_rows};

/// Takes the batches of one Arrow schema. Unless they are in stored form already, their rows
/// become protobuf, so that one decoder checks every value.
pub(super) struct Transcoder {
    schema: SchemaRef,
    plan: Plan,
    direct: Option<Direct>,
}

impl Transcoder {
    pub(super) fn new(table: &Schema, message: &[u8]) -> Result<Self, Misfit> {
        schema_bytes(message).ok_or_else(|| invalid("it is no little-endian schema message"))?;
        let schema = ipc::read_schema(message).map_err(invalid)?;
        let mut extra = Vec::new();
        let columns = filled_columns(schema.fields(), table.fields(), "", &mut extra)?;
        if !extra.is_empty() {
            return Err(Misfit::Descriptor(DescriptorError::ExtraFields(extra)));
        }
        // Whether a NULL may stay is decided later, when defaults are known.
        let columns = Schema::new(columns).map_err(invalid)?.relaxed(|_| true);
        let direct = Direct::new(&schema, table, &arrow_schema(table));
        Ok(Self { schema, plan: Plan::new(&columns), direct })
    }

    pub(super) fn descriptor(&self) -> &DescriptorProto {
        self.plan.descriptor()
    }

    /// `decoder` is one for [`Self::descriptor`].
    pub(super) fn decode(
        &self,
        message: &Message,
        decoder: &Decoder,
    ) -> Result<RecordBatch, Fault> {
        let batch = ipc::read_batch(&self.schema, message.bytes.clone());
        let batch =
            batch.map_err(|error| Fault::Unreadable(format!("{:.1000}.", error.to_string())))?;
        let convert =
            |direct: &Direct| direct.convert(&batch, message.bytes.len(), decoder.schema());
        match self.direct.as_ref().and_then(convert) {
            Some(stored) => Ok(stored),
            None => decoder.decode(&self.encode(batch)?).map_err(Fault::Decode),
        }
    }

    fn encode(&self, batch: RecordBatch) -> Result<ProtoRows, Fault> {
        let columns = self.schema.fields().iter().zip(batch.columns());
        let nested: Vec<_> = columns.filter(|(field, _)| field.data_type().is_nested()).collect();
        let (mut encoder, mut rows) = (TypedEncoder::new(&self.plan), Batch::new());
        check_rows(&batch, |row| {
            if let Some((field, _)) = nested.iter().find(|(_, array)| has_null_list(array, row)) {
                let name = field.name();
                return Err(format!("column {name:?}: an array cannot be NULL; send an empty one"));
            }
            encoder.encode_arrow(&batch, row, &mut rows).map_err(|error| error.to_string())
        })?;
        Ok(rows.take())
    }
}

/// The columns that these fields name, each with only those of its own fields that are sent.
fn filled_columns(
    fields: &Fields,
    columns: &[Field],
    parent: &str,
    extra: &mut Vec<String>,
) -> Result<Vec<Field>, Misfit> {
    let by_name: HashMap<_, _> =
        columns.iter().map(|column| (fold_name(&column.name), column)).collect();
    let (mut filled, mut seen) = (Vec::new(), HashSet::new());
    for field in fields {
        let (name, path) = (fold_name(field.name()), format!("{parent}{:.300}", field.name()));
        match by_name.get(&name) {
            _ if !seen.insert(name) => return Err(invalid(format!("'{path}' appears twice"))),
            Some(column) => filled.push(filled_column(field.data_type(), column, &path, extra)?),
            None => extra.push(path),
        }
    }
    Ok(filled)
}

fn filled_column(
    sent: &DataType,
    column: &Field,
    path: &str,
    extra: &mut Vec<String>,
) -> Result<Field, Misfit> {
    let is_repeated = column.mode == Mode::Repeated;
    let mismatch = || {
        Misfit::Other(format!(
            "The Arrow field mismatched with BigQuery field at {path}, the Arrow field type \
             {:.300}, BigQuery field type {}{}",
            sent.to_string(),
            if is_repeated { "repeated " } else { "" },
            column.kind
        ))
    };
    let value = match sent {
        DataType::List(item) if is_repeated => item.data_type(),
        _ if is_repeated => return Err(mismatch()),
        single => single,
    };
    let (mut column, path) = (column.clone(), format!("{path}."));
    match (value, &mut column.kind) {
        (DataType::Struct(fields), Type::Struct(inner)) => {
            *inner = filled_columns(fields, inner, &path, extra)?;
        }
        (DataType::Struct(fields), Type::Range(of)) => {
            filled_columns(fields, &of.bounds(), &path, extra)?;
        }
        (value, kind) if suits(value, kind) => {}
        _ => return Err(mismatch()),
    }
    Ok(column)
}

fn suits(sent: &DataType, column: &Type) -> bool {
    use DataType as A;
    match column {
        Type::Bool => *sent == A::Boolean,
        Type::Int64 => sent.is_integer(),
        Type::Float64 => matches!(sent, A::Float32 | A::Float64),
        Type::String | Type::Json | Type::Geography => *sent == A::Utf8,
        Type::Bytes => *sent == A::Binary,
        Type::Numeric => matches!(sent, A::Decimal128(_, 0..=9)),
        Type::BigNumeric => matches!(sent, A::Decimal128(_, 0..=38) | A::Decimal256(_, 0..=38)),
        Type::Date => matches!(sent, A::Date32 | A::Utf8 | A::Int32),
        Type::Time => *sent == A::Time64(Microsecond),
        Type::DateTime => *sent == A::Timestamp(Microsecond, None),
        // With any zone, Arrow counts from the same instant.
        Type::Timestamp => matches!(sent, A::Timestamp(Microsecond, Some(_))),
        Type::Interval => matches!(sent, A::Interval(_) | A::Utf8),
        _ => false,
    }
}

fn has_null_list(array: &dyn Array, index: usize) -> bool {
    if let Some(list) = array.as_list_opt::<i32>() {
        let mut elements = list.offsets()[index] as usize..list.offsets()[index + 1] as usize;
        let values = list.values();
        return list.is_null(index)
            || (values.data_type().is_nested() && elements.any(|at| has_null_list(values, at)));
    }
    let record = array.as_struct_opt().filter(|record| record.is_valid(index));
    record.is_some_and(|record| record.columns().iter().any(|field| has_null_list(field, index)))
}

pub(super) fn invalid(problem: impl std::fmt::Display) -> Misfit {
    Misfit::Other(format!("Invalid Arrow schema: {problem}."))
}
