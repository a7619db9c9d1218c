//! Reading a table back.

use std::fmt;

use futures_util::StreamExt;
use rowonce_rows::Schema;
use rowonce_rows::arrow::{RecordBatch, SchemaRef, ipc};
use rowonce_transport::{Intervals, Responses};
use rowonce_wire::storage::read_rows_response::Rows;
use rowonce_wire::storage::read_session::TableReadOptions;
use rowonce_wire::storage::{
    CreateReadSessionRequest, DataFormat, ReadRowsRequest, ReadRowsResponse, ReadSession,
    read_session,
};

use crate::{Client, Error, Result};

/// The rows that a table had when the scan began. rowonce's own tables give them in commit order.
pub struct Scan {
    client: Client,
    schema: Schema,
    arrow_schema: SchemaRef,
    /// The streams that are left, the current one last.
    streams: Vec<String>,
    offset: i64,
    responses: Option<Responses<ReadRowsResponse>>,
}

impl Client {
    /// Begins to read a table. A broken connection is resumed at the next row.
    pub async fn scan(&self, table: &str) -> Result<Scan> {
        self.scan_where(table, "").await
    }

    /// Like [`Self::scan`], for the rows that meet a SQL condition such as `id > 7`.
    pub async fn scan_where(&self, table: &str, predicate: &str) -> Result<Scan> {
        let options = TableReadOptions { row_restriction: predicate.into(), ..Default::default() };
        let table = self.table(table).await?;
        let request = CreateReadSessionRequest {
            parent: format!("projects/{}", table.name.dataset().project()),
            read_session: Some(ReadSession {
                table: table.name.path(),
                data_format: DataFormat::Arrow.into(),
                read_options: Some(options),
                ..ReadSession::default()
            }),
            max_stream_count: 1,
        };
        let create = || self.backend().read.create_read_session(request.clone(), Intervals::Exact);
        let session = self.retry(create).await?;
        let Some(read_session::Schema::ArrowSchema(arrow)) = session.schema else {
            return Err(Error::Protocol("a read session without a schema".into()));
        };
        Ok(Scan {
            client: self.clone(),
            schema: table.schema,
            arrow_schema: ipc::read_schema(&arrow.serialized_schema).map_err(protocol)?,
            streams: session.streams.into_iter().rev().map(|stream| stream.name).collect(),
            offset: 0,
            responses: None,
        })
    }
}

impl Scan {
    /// The table's columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// That of its batches.
    pub fn arrow_schema(&self) -> SchemaRef {
        self.arrow_schema.clone()
    }

    /// The next rows, or `None` after the last.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut retries = self.client.retries();
        while let Some(stream) = self.streams.last() {
            let responses = self.responses.get_or_insert_with(|| {
                let request = ReadRowsRequest { read_stream: stream.clone(), offset: self.offset };
                self.client.backend().read.read_rows(request)
            });
            let next = async { responses.next().await.transpose() };
            match self.client.attempt(next).await {
                Ok(Some(ReadRowsResponse { rows: Some(Rows::ArrowRecordBatch(rows)), .. })) => {
                    let batch = ipc::read_batch(&self.arrow_schema, rows.serialized_record_batch);
                    let batch = batch.map_err(protocol).inspect_err(|_| self.responses = None)?;
                    self.offset += batch.num_rows() as i64;
                    return Ok(Some(batch));
                }
                Ok(Some(_)) => {}
                Ok(None) => {
                    self.streams.pop();
                    (self.responses, self.offset) = (None, 0);
                }
                Err(status) => {
                    self.responses = None;
                    match retries.backoff.is_transient(&status) {
                        true => retries.wait(status).await?,
                        false => return Err(status.into()),
                    }
                }
            }
        }
        Ok(None)
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scan").field("schema", &self.schema).finish_non_exhaustive()
    }
}

fn protocol(error: impl fmt::Display) -> Error {
    Error::Protocol(error.to_string())
}
