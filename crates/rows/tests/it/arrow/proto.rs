//! Descriptors and rows, written briefly.

use prost::encoding;
use rowonce_rows::Schema;
use rowonce_rows::arrow::{BadRow, DecodeError, Decoder, Printer, RecordBatch};
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto, Label,
    Type as Proto,
};

/// Encodes one field with prost: `put!(int64, 1, -5)`.
macro_rules! put {
    (string, $number:expr, $value:expr) => { put!(@ string, encode, $number, String::from($value)) };
    (bytes, $number:expr, $value:expr) => { put!(@ bytes, encode, $number, $value.to_vec()) };
    (packed $kind:ident, $number:expr, $values:expr) => { put!(@ $kind, encode_packed, $number, $values) };
    ($kind:ident, $number:expr, $value:expr) => { put!(@ $kind, encode, $number, $value) };
    (@ $kind:ident, $function:ident, $number:expr, $value:expr) => {{
        let mut out = Vec::<u8>::new();
        prost::encoding::$kind::$function($number, &$value, &mut out);
        out
    }};
}
pub(super) use put;

/// A message field that holds these fields.
pub(super) fn nest(number: u32, fields: &[Vec<u8>]) -> Vec<u8> {
    let mut out = Vec::new();
    encoding::bytes::encode(number, &fields.concat(), &mut out);
    out
}

pub(super) fn field(name: &str, number: i32, kind: Proto) -> FieldDescriptorProto {
    FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(Label::Optional.into()),
        r#type: Some(kind.into()),
        ..Default::default()
    }
}

pub(super) fn typed(name: &str, number: i32, type_name: &str) -> FieldDescriptorProto {
    FieldDescriptorProto {
        type_name: Some(type_name.into()),
        ..field(name, number, Proto::Message)
    }
}

pub(super) fn repeated(field: FieldDescriptorProto) -> FieldDescriptorProto {
    FieldDescriptorProto { label: Some(Label::Repeated.into()), ..field }
}

pub(super) fn with_default(field: FieldDescriptorProto, text: &str) -> FieldDescriptorProto {
    FieldDescriptorProto { default_value: Some(text.into()), ..field }
}

pub(super) fn message(
    name: &str,
    fields: impl IntoIterator<Item = FieldDescriptorProto>,
    nested: impl IntoIterator<Item = DescriptorProto>,
) -> DescriptorProto {
    DescriptorProto {
        name: Some(name.into()),
        field: fields.into_iter().collect(),
        nested_type: nested.into_iter().collect(),
        enum_type: Vec::new(),
    }
}

pub(super) fn enumeration(name: &str, values: &[(&str, i32)]) -> EnumDescriptorProto {
    let value = |&(name, number): &(&str, i32)| EnumValueDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        options: None,
    };
    let value = values.iter().map(value).collect();
    EnumDescriptorProto { name: Some(name.into()), value, ..Default::default() }
}

/// A table and a writer's descriptor.
pub(super) struct Table {
    pub(super) schema: Schema,
    pub(super) decoder: Decoder,
}

impl Table {
    pub(super) fn new(schema: &str, descriptor: &DescriptorProto) -> Self {
        let schema = schema.parse().unwrap();
        Self { decoder: Decoder::new(&schema, descriptor).unwrap(), schema }
    }

    /// One column `v` of this type, written by field 1.
    pub(super) fn single(kind: &str, proto: Proto) -> Self {
        Self::new(&format!("v:{kind}"), &message("Row", [field("v", 1, proto)], []))
    }

    pub(super) fn decode(&self, rows: &[Vec<u8>]) -> Result<RecordBatch, DecodeError> {
        self.decoder.decode(&rows.iter().collect::<ProtoRows>())
    }

    pub(super) fn print(&self, batch: &RecordBatch) -> Vec<String> {
        let mut out = Vec::new();
        Printer::new(&self.schema).write_ndjson(batch, &mut out).unwrap();
        String::from_utf8(out).unwrap().lines().map(String::from).collect()
    }

    #[track_caller]
    pub(super) fn lines(&self, rows: &[Vec<u8>]) -> Vec<String> {
        self.print(&self.decode(rows).unwrap())
    }

    /// The JSON of a row made of these fields.
    #[track_caller]
    pub(super) fn line(&self, fields: &[Vec<u8>]) -> String {
        self.lines(&[fields.concat()]).remove(0)
    }

    #[track_caller]
    pub(super) fn bad_rows(&self, rows: &[Vec<u8>]) -> Vec<BadRow> {
        match self.decode(rows) {
            Err(DecodeError::Rows(rows)) => rows,
            other => panic!("expected bad rows, got {other:?}"),
        }
    }

    /// Why a row made of these fields is refused.
    #[track_caller]
    pub(super) fn refusal(&self, fields: &[Vec<u8>]) -> String {
        self.bad_rows(&[fields.concat()]).remove(0).message
    }
}

pub(super) fn hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}
