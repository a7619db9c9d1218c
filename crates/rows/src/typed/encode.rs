//! Typed values into a plan's columns.

use std::fmt;

use serde::Serializer;

use super::{Datum, Node, Tree, is_date, print};
use crate::output::Output;
use crate::plan::{Column, Kind};
use crate::ser::Slot;
use crate::value::civil::DAY;
use crate::value::{self, MAX_TIMESTAMP, MIN_TIMESTAMP};
use crate::{Batch, MessageType, Plan, RowError};

/// Encodes protobuf messages and the rows of Arrow batches, with the checks of the other encoders.
///
/// Fields match columns by name. Text is read as in a CSV file, so text in a JSON column is JSON.
/// A JSON column also takes a record or a list. Digits finer than a microsecond are cut.
#[derive(Clone)]
pub struct TypedEncoder {
    row: Column,
    ignore_unknown: bool,
}

impl TypedEncoder {
    /// An encoder that refuses fields which name no column.
    pub fn new(plan: &Plan) -> Self {
        Self { row: plan.row(), ignore_unknown: false }
    }

    /// Whether to skip fields that name no column.
    pub fn ignore_unknown(self, ignore_unknown: bool) -> Self {
        Self { ignore_unknown, ..self }
    }

    /// Adds a message as prost serializes it. See [`MessageType`] for what its fields become.
    pub fn encode_message(
        &mut self,
        message_type: &MessageType,
        message: &[u8],
        batch: &mut Batch,
    ) -> Result<(), RowError> {
        self.encode(&message_type.node(message), batch)
    }

    #[doc(hidden)]
    pub fn encode_tree(&mut self, row: &impl Tree, batch: &mut Batch) -> Result<(), RowError> {
        self.encode(row, batch)
    }

    pub(crate) fn encode(&mut self, row: &impl Node, batch: &mut Batch) -> Result<(), RowError> {
        batch.push(|out| write(row, &mut self.row, self.ignore_unknown, out))
    }
}

impl fmt::Debug for TypedEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TypedEncoder").finish_non_exhaustive()
    }
}

fn write<N: Node>(
    node: &N,
    column: &mut Column,
    ignore_unknown: bool,
    out: &mut Output,
) -> Result<(), RowError> {
    match (node.datum(Some(column.kind))?, column.kind) {
        (Datum::Null, _) => column.accept_null(),
        (Datum::Record, Kind::Struct | Kind::Range) => {
            let start = column.open_record(out);
            node.children(&mut |name, child| {
                let field = match column.details.names.find(name.as_bytes()) {
                    Some(index) => &mut column.fields[index],
                    None if ignore_unknown => return Ok(()),
                    None => return Err(RowError::unknown_column(name.as_bytes())),
                };
                let filled = field.fill(column.records);
                let written = filled.and_then(|()| write(child, field, ignore_unknown, out));
                written.map_err(|error| error.within(field.name()))
            })?;
            column.close_record(start, out)
        }
        (Datum::List, Kind::Array) => {
            let mut index = 0;
            node.children(&mut |_, element| {
                let written = write(element, &mut column.fields[0], ignore_unknown, out);
                index += 1;
                written.map_err(|error| error.in_element(index - 1))
            })
        }
        (Datum::Text(bytes), Kind::Bytes) => Slot { column, out }.serialize_bytes(bytes),
        (Datum::Text(text), _) => column.write_text(text, out),
        (_, Kind::Json) => column.write_text(print::to_json(node, None)?.as_bytes(), out),
        (datum, _) => write_scalar(datum, Slot { column, out }),
    }
}

fn write_scalar(datum: Datum, slot: Slot) -> Result<(), RowError> {
    let is_instant = |micros| (MIN_TIMESTAMP..=MAX_TIMESTAMP).contains(&micros);
    let wire_form = match (datum, slot.column.kind) {
        (Datum::Bool(value), _) => return slot.serialize_bool(value),
        (Datum::Integer(number @ (0 | 1)), Kind::Bool) => return slot.serialize_bool(number == 1),
        (Datum::Integer(number), _) => return slot.serialize_i128(number),
        (Datum::Float(number), _) => return slot.serialize_f32(number),
        (Datum::Double(number), _) => return slot.serialize_f64(number),
        (Datum::Bytes(bytes), _) => return slot.serialize_bytes(bytes),
        (Datum::Date(days), Kind::Date) if is_date(days) => days,
        (Datum::Time(micros @ 0..DAY), Kind::Time) => value::pack_time(micros),
        (Datum::DateTime(at), Kind::DateTime) if is_instant(at) => value::pack_datetime(at),
        (Datum::Timestamp(at), Kind::Timestamp) if is_instant(at) => at,
        (Datum::Record | Datum::List, _) | (_, Kind::Bytes) => {
            return Err(slot.column.mismatch().found(datum.to_string()));
        }
        _ => return slot.collect_str(&datum),
    };
    slot.out.varint(slot.column.tag, wire_form);
    Ok(())
}
