//! Upper estimates of memory, made before any of it is taken.

use rowonce_rows::arrow::decoded_bytes;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_wire::descriptor::{DescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto};

use super::{Payload, WriterSchema};
use crate::append::arrow;

/// What a column takes in a writer, over all the forms in which that keeps it.
const WRITER_BYTES_PER_COLUMN: usize = 1024;
/// What a column takes in a batch, however few the rows.
const BATCH_BYTES_PER_COLUMN: usize = 256;
/// The longest protobuf form of an Arrow value that has a fixed size: an INTERVAL's text.
const TRANSCODED_BYTES_PER_VALUE: usize = 48;

/// How far rows can grow. Two bytes can stand for a row, or an element, of many NULLs and defaults.
pub(super) struct Footprint {
    fixed: usize,
    per_row: usize,
    /// For the largest element of any array.
    per_element: usize,
    /// For a byte of protobuf.
    per_byte: usize,
}

impl Footprint {
    pub(super) fn new(table: &Schema, descriptor: &DescriptorProto, defaults_bytes: usize) -> Self {
        let (mut fallback, mut enum_name) = (0, 0);
        for message in messages(descriptor) {
            let values = message.enum_type.iter().flat_map(|kind| &kind.value);
            enum_name = values.map(|value| value.name().len()).fold(enum_name, usize::max);
            let fallbacks = message.field.iter().map(|field| field.default_value().len());
            fallback = fallbacks.fold(fallback, usize::max);
        }
        let slot = |field: &Field| {
            decoded_bytes(&field.kind) + fallback * columns(std::slice::from_ref(field)).len()
        };
        let all = columns(table.fields());
        let arrays = || all.iter().filter(|field| field.mode == Mode::Repeated);
        // A packed number takes one byte at least, and a message two.
        let least_bytes = |field: &Field| 1 + usize::from(matches!(field.kind, Type::Struct(_)));
        let per_array_byte = arrays().map(|field| slot(field) / least_bytes(field)).max();
        Self {
            fixed: all.iter().map(|field| BATCH_BYTES_PER_COLUMN + field.name.len()).sum(),
            per_row: table.fields().iter().map(|field| slot(field) + 4).sum::<usize>()
                + defaults_bytes,
            per_element: arrays().map(|field| slot(field)).max().unwrap_or(0),
            per_byte: 1 + enum_name + per_array_byte.unwrap_or(0),
        }
    }

    /// The batch and its stored form, which exist together for a moment.
    pub(super) fn of(&self, payload: &Payload) -> usize {
        let values = match payload {
            Payload::Proto(_) => payload.bytes().saturating_mul(self.per_byte),
            Payload::Arrow(message) => {
                let per_value = self.per_element + TRANSCODED_BYTES_PER_VALUE;
                message.values.saturating_mul(per_value).saturating_add(2 * payload.bytes())
            }
        };
        let rows = payload.rows().saturating_mul(self.per_row);
        rows.saturating_add(values).saturating_add(self.fixed).saturating_mul(2)
    }
}

/// What a writer takes for its table.
pub(super) fn of_table(table: &Schema) -> usize {
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let column = |field: &Field| {
        WRITER_BYTES_PER_COLUMN
            + 4 * (field.name.len() + text(&field.default))
            + 2 * text(&field.description)
    };
    4 * WRITER_BYTES_PER_COLUMN + columns(table.fields()).into_iter().map(column).sum::<usize>()
}

/// What a writer takes for its writer schema.
pub(super) fn of_schema(schema: &WriterSchema) -> usize {
    let parts = |message: &DescriptorProto| {
        let values: usize = message.enum_type.iter().map(|kind| 3 + kind.value.capacity()).sum();
        message.nested_type.capacity() * size_of::<DescriptorProto>()
            + message.field.capacity() * size_of::<FieldDescriptorProto>()
            + values * size_of::<EnumValueDescriptorProto>()
    };
    match schema {
        WriterSchema::Proto(descriptor) => {
            let parts: usize = messages(descriptor).into_iter().map(parts).sum();
            parts + prost::Message::encoded_len(descriptor)
        }
        // One that cannot be measured is refused as it is compiled.
        WriterSchema::Arrow(message) => message.len() + arrow::schema_bytes(message).unwrap_or(0),
    }
}

fn messages(root: &DescriptorProto) -> Vec<&DescriptorProto> {
    flatten(vec![root], |message| &message.nested_type)
}

fn columns(fields: &[Field]) -> Vec<&Field> {
    flatten(fields.iter().collect(), |field| field.kind.fields())
}

fn flatten<T>(mut found: Vec<&T>, children: impl Fn(&T) -> &[T]) -> Vec<&T> {
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children(parent));
        next += 1;
    }
    found
}
