//! Reads a connection's requests, and starts the work that needs no order.

use std::sync::Arc;

use futures_util::StreamExt;
use prost::Message;
use rowonce_append::stream::StreamError;
use rowonce_rows::arrow::{BadRow, DecodeError, Decoder, DescriptorError};
use rowonce_transport::{BoxStream, Result};
use rowonce_wire::descriptor::DescriptorProto;
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows as Data};
use rowonce_wire::storage::row_error::RowErrorCode;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::{AppendRowsRequest, RowError, StorageError};
use rowonce_wire::{MAX_REQUEST_BYTES, ProtoRows, Status, StreamName};
use tokio::sync::mpsc;

use super::{Append, DECODING_BYTES, Rows};
use crate::stored::BatchWriter;
use crate::streams::OpenStream;
use crate::{Warehouse, invalid, store_status, unsupported, workers};

/// What a connection writes to, until a request names something else.
struct Target {
    stream: Arc<OpenStream>,
    descriptor: DescriptorProto,
    decoder: Decoder,
    writer: BatchWriter,
}

/// Ends with the requests, with the committer, or with an error for the whole connection.
pub(super) async fn run(
    warehouse: Warehouse,
    mut requests: BoxStream<'static, AppendRowsRequest>,
    appends: mpsc::Sender<Result<Append>>,
) {
    let mut target = None;
    while let Ok(place) = appends.reserve().await {
        let request = tokio::select! {
            request = requests.next() => request,
            () = appends.closed() => None,
        };
        let Some(request) = request else { return };
        match start(&warehouse, &mut target, request).await {
            Ok(append) => place.send(Ok(append)),
            Err(status) => return place.send(Err(status)),
        }
    }
}

async fn start(
    warehouse: &Warehouse,
    current: &mut Option<Arc<Target>>,
    request: AppendRowsRequest,
) -> Result<Append> {
    let bytes = request.encoded_len();
    let ProtoData { writer_schema, rows } = match request.rows {
        Some(Data::ProtoRows(data)) => data,
        Some(Data::ArrowRows(_)) => return Err(unsupported("Arrow appends; send protobuf rows")),
        None => ProtoData::default(),
    };
    let descriptor = writer_schema.and_then(|schema| schema.proto_descriptor);
    let target = turn_to(warehouse, current.take(), &request.write_stream, descriptor).await?;
    *current = Some(target.clone());

    let (stream, rows) = (target.stream.clone(), rows.unwrap_or_default());
    let offset = request.offset.and_then(|offset| u64::try_from(offset).ok());
    let refusal = match request.offset {
        _ if bytes > MAX_REQUEST_BYTES => Some(invalid(format_args!(
            "AppendRows request too large: {bytes} limit {MAX_REQUEST_BYTES}"
        ))),
        Some(..0) => Some(invalid("an offset cannot be negative")),
        _ if rows.is_empty() => Some(StreamError::NoRows.to_status(&stream.name)),
        _ => None,
    };
    if let Some(status) = refusal {
        let rows = tokio::spawn(async { Ok(Rows::Refused(status, Vec::new())) });
        return Ok(Append { stream, offset, rows });
    }
    let share = warehouse.decoding.clone().acquire_many_owned(bytes.min(DECODING_BYTES) as u32);
    let (share, warehouse) = (share.await.expect("it is never closed"), warehouse.clone());
    let rows = tokio::spawn(async move {
        let prepared = prepare(&warehouse, target, rows).await;
        drop(share);
        prepared
    });
    Ok(Append { stream, offset, rows })
}

/// Follows a request's stream name and writer schema. Either may be left out, or repeated.
async fn turn_to(
    warehouse: &Warehouse,
    current: Option<Arc<Target>>,
    name: &str,
    descriptor: Option<DescriptorProto>,
) -> Result<Arc<Target>> {
    let name: StreamName = match (&current, name) {
        (Some(current), "") => current.stream.name.clone(),
        (None, "") => return Err(invalid("the first request must name its write_stream")),
        _ => name.parse().map_err(invalid)?,
    };
    if let Some(current) = current {
        let same_schema = descriptor.as_ref().is_none_or(|new| *new == current.descriptor);
        if name == current.stream.name && same_schema {
            return Ok(current);
        }
        if !name.is_default() || !current.stream.name.is_default() {
            let problem = "only default streams can change stream or schema within a connection";
            return Err(invalid(format_args!("{problem}; open another. Entity: {name}")));
        }
    }
    let stream = Arc::new(warehouse.open_stream(&name).await?);
    let descriptor = descriptor.ok_or_else(|| {
        invalid(format_args!(
            "the first request for a stream needs a writer_schema. Entity: {name}"
        ))
    })?;
    let compile = move || {
        let decoder = Decoder::new(&stream.table.schema, &descriptor);
        let decoder = decoder.map_err(|error| descriptor_status(&error, &stream.name))?;
        let writer = BatchWriter::new(decoder.schema());
        Ok(Arc::new(Target { stream, descriptor, decoder, writer }))
    };
    workers::run(compile).await?
}

async fn prepare(warehouse: &Warehouse, target: Arc<Target>, rows: ProtoRows) -> Result<Rows> {
    let (count, name) = (rows.len() as u64, target.stream.name.clone());
    let decode = move || {
        let batch = target.decoder.decode(&rows);
        drop(rows);
        batch.map(|batch| target.writer.write(&batch))
    };
    let error = match workers::run(decode).await? {
        Ok(stored) => {
            let body = warehouse.store.prepare(stored).await.map_err(store_status)?;
            return Ok(Rows::Ready { count, body });
        }
        Err(error) => error,
    };
    let status = invalid(format_args!("{error} Entity: {name}"));
    let row_error = |BadRow { index, message }| RowError {
        index: index as i64,
        code: RowErrorCode::FieldsError.into(),
        message,
    };
    Ok(match error {
        DecodeError::Rows(bad) => Rows::Refused(status, bad.into_iter().map(row_error).collect()),
        _ => Rows::Refused(status, Vec::new()),
    })
}

fn descriptor_status(error: &DescriptorError, stream: &StreamName) -> Status {
    let status = invalid(format_args!("{error} Entity: {stream}"));
    match error {
        DescriptorError::ExtraFields(_) => status.with_storage_error(&StorageError {
            code: Cause::SchemaMismatchExtraFields.into(),
            entity: stream.to_string(),
            error_message: "Schema mismatch due to extra fields in user schema".into(),
        }),
        _ => status,
    }
}
