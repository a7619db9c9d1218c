//! The libraries that a Rust program would use instead, each in its fastest ordinary use.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, SchemaRef};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use rowonce_rows::arrow::{Decoder, arrow_schema, ipc};
use rowonce_rows::{Schema, Type};
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::{DescriptorProto, Type as Proto};
use rowonce_wire::storage::ArrowRecordBatch;
use rowonce_wire::storage::append_rows_request::{ArrowData, Rows};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Input, STREAM, Side, encoding, ours, write_request};
use crate::Format;

/// Another library's way from serde structs to rows, with fields numbered in table order.
pub trait StructEncoder: Sized + 'static {
    /// Whose way it is.
    const NAME: &'static str;

    /// An encoder for this table.
    fn new(schema: &Schema) -> Result<Self>;

    /// One serialized message.
    fn encode(&mut self, row: &impl Serialize) -> Result<Vec<u8>>;
}

pub(crate) fn structs<Peer: StructEncoder, T>(input: &Input) -> Result<Box<dyn Side>>
where
    T: Serialize + DeserializeOwned + 'static,
{
    let (mut peer, parts) = (Peer::new(input.schema())?, input.structs::<T>()?);
    encoding(Peer::NAME, input, input.plan.descriptor(), parts, move |structs, out| {
        let mut rows = Vec::with_capacity(structs.len());
        for row in structs {
            rows.push(peer.encode(row)?);
        }
        write_plain_request(rows, out)
    })
}

/// Its messages are built beforehand, so their decimals are already in wire form.
pub(crate) fn prost<M>(input: &Input) -> Result<Box<dyn Side>>
where
    M: Message + DeserializeOwned + 'static,
{
    encoding("prost", input, input.plan.descriptor(), input.structs::<M>()?, |rows, out| {
        write_plain_request(rows.iter().map(M::encode_to_vec).collect(), out)
    })
}

pub(crate) fn serde_json_and_prost<M>(input: &Input) -> Result<Box<dyn Side>>
where
    M: Message + DeserializeOwned + 'static,
{
    let (parts, count) = (input.text(Format::Ndjson), input.rows_per_part);
    encoding("serde_json + prost", input, input.plan.descriptor(), parts, move |text, out| {
        let mut rows = Vec::with_capacity(count);
        for line in text.lines() {
            rows.push(serde_json::from_str::<M>(line)?.encode_to_vec());
        }
        write_plain_request(rows, out)
    })
}

/// It sends decimals as text, unparsed, and timestamps as `google.protobuf.Timestamp`.
pub(crate) fn prost_reflect(input: &Input) -> Result<Box<dyn Side>> {
    let mut descriptor = input.plan.descriptor().clone();
    use_json_types(&mut descriptor, input.schema().fields());
    let (message, count) = (reflect(&descriptor)?, input.rows_per_part);
    encoding("prost-reflect", input, &descriptor, input.text(Format::Ndjson), move |text, out| {
        let mut rows = Vec::with_capacity(count);
        for line in text.lines() {
            let mut json = serde_json::Deserializer::from_str(line);
            rows.push(DynamicMessage::deserialize(message.clone(), &mut json)?.encode_to_vec());
            json.end()?;
        }
        write_plain_request(rows, out)
    })
}

pub(crate) fn arrow_json(input: &Input) -> Result<Box<dyn Side>> {
    let builder = arrow_json::ReaderBuilder::new(with_offsets(input));
    let mut decoder = builder.with_batch_size(input.rows_per_part).build_decoder()?;
    arrow("arrow-json", input, Format::Ndjson, move |text| {
        decoder.decode(text)?;
        Ok(decoder.flush()?)
    })
}

pub(crate) fn arrow_csv(input: &Input) -> Result<Box<dyn Side>> {
    let builder = arrow_csv::ReaderBuilder::new(with_offsets(input));
    let mut decoder = builder.with_batch_size(input.rows_per_part).build_decoder();
    arrow("arrow-csv", input, Format::Csv, move |text| {
        decoder.decode(text)?;
        Ok(decoder.flush()?)
    })
}

/// It only decodes each row and drops it: no checks of range, and no columns.
pub(crate) fn prost_reflect_decoder(input: &Input) -> Result<Box<dyn Side>> {
    let descriptor = input.plan.descriptor();
    Ok(Box::new(Reflecting {
        message: reflect(descriptor)?,
        parts: ours::encoded(input)?,
        decoder: Decoder::new(input.schema(), descriptor)?,
    }))
}

struct Reflecting {
    message: MessageDescriptor,
    parts: Vec<ProtoRows>,
    decoder: Decoder,
}

impl Side for Reflecting {
    fn name(&self) -> &'static str {
        "prost-reflect"
    }

    fn run(&mut self, part: usize) -> Result<()> {
        for row in self.parts[part].iter() {
            std::hint::black_box(DynamicMessage::decode(self.message.clone(), row)?);
        }
        Ok(())
    }

    fn rows(&mut self, part: usize) -> Result<RecordBatch> {
        let again = |row| Ok(DynamicMessage::decode(self.message.clone(), row)?.encode_to_vec());
        let rows = self.parts[part].iter().map(again).collect::<Result<ProtoRows>>()?;
        Ok(self.decoder.decode(&rows)?)
    }
}

/// `AppendRowsRequest` as prost generates it, with a `Vec` for each row.
#[derive(Message)]
struct PlainRequest {
    #[prost(string, tag = "1")]
    write_stream: String,
    #[prost(message, required, tag = "4")]
    proto_rows: PlainData,
}

#[derive(Message)]
struct PlainData {
    #[prost(message, required, tag = "2")]
    rows: PlainRows,
}

#[derive(Message)]
struct PlainRows {
    #[prost(bytes = "vec", repeated, tag = "1")]
    serialized_rows: Vec<Vec<u8>>,
}

fn write_plain_request(serialized_rows: Vec<Vec<u8>>, out: &mut Vec<u8>) -> Result<()> {
    let proto_rows = PlainData { rows: PlainRows { serialized_rows } };
    Ok(PlainRequest { write_stream: STREAM.into(), proto_rows }.encode(out)?)
}

fn arrow(
    name: &'static str,
    input: &Input,
    format: Format,
    mut read: impl FnMut(&[u8]) -> Result<Option<RecordBatch>> + 'static,
) -> Result<Box<dyn Side>> {
    encoding(name, input, input.plan.descriptor(), input.text(format), move |text, out| {
        let mut message = Vec::new();
        ipc::write_batch(&read(text.as_bytes())?.context("no rows")?, &mut message);
        let rows = ArrowRecordBatch { serialized_record_batch: message.into(), row_count: 0 };
        write_request(Rows::ArrowRows(ArrowData { writer_schema: None, rows: Some(rows) }), out)
    })
}

/// The table's schema with `+00:00` for `UTC`, which spares Arrow's readers a zone database.
fn with_offsets(input: &Input) -> SchemaRef {
    let convert = |field: &Arc<Field>| match field.data_type() {
        DataType::Timestamp(unit, _) => {
            Field::clone(field).with_data_type(DataType::Timestamp(*unit, Some("+00:00".into())))
        }
        _ => Field::clone(field),
    };
    let fields: Vec<_> = arrow_schema(input.schema()).fields().iter().map(convert).collect();
    Arc::new(arrow_schema::Schema::new(fields))
}

/// Gives each field the type whose JSON mapping reads the workload's text.
fn use_json_types(message: &mut DescriptorProto, columns: &[rowonce_rows::Field]) {
    let mut nested = message.nested_type.iter_mut();
    for (field, column) in message.field.iter_mut().zip(columns) {
        match &column.kind {
            Type::Numeric => field.set_type(Proto::String),
            Type::Timestamp => {
                field.set_type(Proto::Message);
                field.type_name = Some(".google.protobuf.Timestamp".into());
            }
            Type::Struct(inner) => {
                use_json_types(nested.next().expect("each STRUCT has a nested type"), inner);
            }
            _ => {}
        }
    }
}

fn reflect(descriptor: &DescriptorProto) -> Result<MessageDescriptor> {
    let mut pool = DescriptorPool::global();
    pool.add_file_descriptor_proto(prost_types::FileDescriptorProto {
        name: Some("row.proto".into()),
        dependency: vec!["google/protobuf/timestamp.proto".into()],
        message_type: vec![Message::decode(&descriptor.encode_to_vec()[..])?],
        ..Default::default()
    })?;
    pool.get_message_by_name(descriptor.name()).context("the row's type is missing")
}
