//! A client's side of the Read API.

use std::time::SystemTime;

use futures_util::TryStreamExt;
use rowonce_rows::Schema;
use rowonce_rows::arrow::{Printer, RecordBatch, ipc};
use rowonce_transport::{Intervals, ReadApi, Result};
use rowonce_warehouse::Warehouse;
use rowonce_wire::TableName;
use rowonce_wire::storage::read_rows_response::{Rows, Schema as Described};
use rowonce_wire::storage::read_session::{TableModifiers, TableReadOptions};
use rowonce_wire::storage::{CreateReadSessionRequest, DataFormat, ReadRowsRequest, ReadSession};
use serde_json::Value;

/// What a session is asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ask<'a> {
    pub(crate) fields: &'a [&'a str],
    pub(crate) restriction: &'a str,
    pub(crate) streams: i32,
    pub(crate) time: Option<SystemTime>,
    pub(crate) avro: bool,
}

impl Ask<'_> {
    pub(crate) async fn open(
        self,
        warehouse: &Warehouse,
        table: &TableName,
    ) -> Result<ReadSession> {
        let session = ReadSession {
            table: table.path(),
            data_format: if self.avro { DataFormat::Avro } else { DataFormat::Arrow }.into(),
            table_modifiers: Some(TableModifiers { snapshot_time: self.time.map(Into::into) }),
            read_options: Some(TableReadOptions {
                selected_fields: self.fields.iter().map(|&field| field.into()).collect(),
                row_restriction: self.restriction.into(),
                ..Default::default()
            }),
            ..Default::default()
        };
        let request = CreateReadSessionRequest {
            read_session: Some(session),
            max_stream_count: self.streams,
            ..Default::default()
        };
        warehouse.create_read_session(request, Intervals::Exact).await
    }
}

/// The rows of one stream, which must have these columns.
pub(crate) async fn read_stream(
    warehouse: &Warehouse,
    stream: &str,
    offset: usize,
    columns: &Schema,
) -> Result<Vec<Value>> {
    let request = ReadRowsRequest { read_stream: stream.into(), offset: offset as i64 };
    let (mut responses, mut schema, mut rows) = (warehouse.read_rows(request), None, Vec::new());
    while let Some(response) = responses.try_next().await? {
        if let Some(Described::ArrowSchema(message)) = response.schema {
            schema = Some(ipc::read_schema(&message.serialized_schema).unwrap());
        }
        let Some(Rows::ArrowRecordBatch(batch)) = response.rows else { panic!("no Arrow rows") };
        let schema = schema.as_ref().expect("the first response has the schema");
        let batch = ipc::read_batch(schema, batch.serialized_record_batch).unwrap();
        assert_eq!(batch.num_rows() as i64, response.row_count);
        rows.extend(to_json(columns, &batch));
    }
    Ok(rows)
}

pub(crate) async fn read_session(
    warehouse: &Warehouse,
    session: &ReadSession,
    columns: &Schema,
) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for stream in &session.streams {
        rows.extend(read_stream(warehouse, &stream.name, 0, columns).await?);
    }
    Ok(rows)
}

pub(crate) fn to_json(columns: &Schema, batch: &RecordBatch) -> Vec<Value> {
    let mut ndjson = Vec::new();
    Printer::new(columns).write_ndjson(batch, &mut ndjson).unwrap();
    serde_json::Deserializer::from_slice(&ndjson).into_iter().map(|row| row.unwrap()).collect()
}
