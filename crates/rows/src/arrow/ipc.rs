//! Single encapsulated Arrow IPC messages, as the Storage API and the store carry them.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_ipc::{FieldNode, Message, MetadataVersion};
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;

use super::BatchError;

/// The message that describes a schema.
pub fn schema_message(schema: &SchemaRef) -> Bytes {
    let mut message = Vec::new();
    start_stream(&mut message, schema);
    message.into()
}

/// Appends a batch as one message, with no end marker. Each buffer is copied once.
///
/// # Panics
///
/// If a column is a dictionary, which needs more than one message. No table has such a column.
pub fn write_batch(batch: &RecordBatch, out: &mut Vec<u8>) {
    let start = out.len();
    let sizes = batch.columns().iter().flat_map(|column| column.to_data().get_slice_memory_size());
    out.reserve(sizes.map(|size| size + batch.num_rows() / 8 + 256).sum());
    // Only a stream's writer copies straight into `out`. Its opening message is dropped.
    let mut writer = start_stream(out, &Schema::empty());
    writer.get_mut().truncate(start);
    writer.write(batch).expect("a batch without dictionaries can be written to memory");
}

/// Reads what [`schema_message`] writes.
pub fn read_schema(message: &[u8]) -> Result<SchemaRef, BatchError> {
    let (header, _) = split(message)?;
    let schema = header.header_as_schema().ok_or_else(|| invalid("it holds no schema"))?;
    Ok(arrow_ipc::convert::try_fb_to_schema(schema).map_err(invalid)?.into())
}

/// Reads and validates what [`write_batch`] writes. The batch shares the memory of `message`.
pub fn read_batch(schema: &SchemaRef, message: Bytes) -> Result<RecordBatch, BatchError> {
    let (header, body) = split(&message)?;
    let batch = header.header_as_record_batch().ok_or_else(|| invalid("it holds no batch"))?;
    if i64::try_from(body.len()) != Ok(header.bodyLength()) {
        let (actual, stated) = (body.len(), header.bodyLength());
        return Err(invalid(format!("its body has {actual} bytes, not {stated}")));
    }
    if batch.compression().is_some() {
        return Err(invalid("it is compressed; send it uncompressed"));
    }
    check_layout(schema, batch, body.len())
        .ok_or_else(|| invalid("its buffers do not fit the schema's columns"))?;
    let body = Buffer::from(message.slice_ref(body));
    let (dictionaries, version) = (HashMap::new(), header.version());
    arrow_ipc::reader::read_record_batch(
        &body,
        batch,
        schema.clone(),
        &dictionaries,
        None,
        &version,
    )
    .map_err(invalid)
}

/// How many rows a batch message claims to have.
pub fn count_rows(message: &[u8]) -> Option<u64> {
    split(message).ok()?.0.header_as_record_batch()?.length().try_into().ok()
}

/// Enough for the widest value, so that a reader need not copy to align.
const ALIGNMENT: usize = 16;

fn start_stream<'a>(out: &'a mut Vec<u8>, schema: &Schema) -> StreamWriter<&'a mut Vec<u8>> {
    IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)
        .and_then(|options| StreamWriter::try_new_with_options(out, schema, options))
        .expect("a schema without dictionaries can be written to memory")
}

fn split(message: &[u8]) -> Result<(Message<'_>, &[u8]), BatchError> {
    let rest = message.strip_prefix(&[0xff; 4]).unwrap_or(message);
    let (header, body) = rest
        .split_first_chunk()
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
        .ok_or_else(|| invalid("it is cut short"))?;
    let header = arrow_ipc::root_as_message(header).map_err(|_| invalid("its header is broken"))?;
    Ok((header, body))
}

/// Checks the sizes that Arrow's reader asserts, where it should report them.
fn check_layout(schema: &Schema, batch: arrow_ipc::RecordBatch, body_bytes: usize) -> Option<()> {
    count(batch.length())?;
    let mut nodes = batch.nodes()?.iter();
    let mut sizes = batch.buffers()?.iter().map(|buffer| {
        let (offset, size) = (count(buffer.offset())?, count(buffer.length())?);
        (offset + size <= body_bytes).then_some(size)
    });
    for field in schema.fields() {
        check_array(field.data_type(), &mut nodes, &mut sizes)?;
    }
    (nodes.next().is_none() && sizes.next().is_none()).then_some(())
}

fn check_array<'a>(
    data_type: &DataType,
    nodes: &mut impl Iterator<Item = &'a FieldNode>,
    sizes: &mut impl Iterator<Item = Option<usize>>,
) -> Option<()> {
    let node = nodes.next()?;
    let (length, nulls) = (count(node.length())?, count(node.null_count())?);
    let mut buffer = |values: usize, width: usize| {
        sizes.next()?.filter(|size| size % width == 0 && size / width >= values).map(drop)
    };
    buffer(if nulls > 0 { length.div_ceil(8) } else { 0 }, 1)?;
    let offsets = if length > 0 { length + 1 } else { 0 };
    match data_type {
        DataType::Boolean => buffer(length.div_ceil(8), 1),
        DataType::Utf8 | DataType::Binary => buffer(offsets, 4).and(buffer(0, 1)),
        DataType::List(item) => buffer(offsets, 4).and(check_array(item.data_type(), nodes, sizes)),
        DataType::Struct(fields) => {
            fields.iter().try_for_each(|field| check_array(field.data_type(), nodes, sizes))
        }
        other => buffer(length, other.primitive_width()?),
    }
}

fn count(number: i64) -> Option<usize> {
    usize::try_from(i32::try_from(number).ok()?).ok()
}

fn invalid(problem: impl ToString) -> BatchError {
    BatchError::Message(problem.to_string())
}
