//! Reading a table in commit order, as the Storage Read API gives it.
//!
//! A log only grows, so its length pins a snapshot. A session is spelled out in its own name and
//! stored nowhere: any node can serve it, and there is nothing to clean up.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, stream};
use rowonce_rows::Schema;
use rowonce_rows::arrow::{self, ipc};
use rowonce_store::Slice;
use rowonce_transport::{Intervals, ReadApi, Responses, Result, async_trait};
use rowonce_wire::storage::{
    ArrowRecordBatch, ArrowSchema, CreateReadSessionRequest, DataFormat, ReadRowsRequest,
    ReadRowsResponse, ReadSession, ReadStream, read_rows_response, read_session,
};
use rowonce_wire::{Code, Status, TableName};
use serde::{Deserialize, Serialize};

use crate::records::{now_micros, timestamp};
use crate::stored::{StoredBatch, damaged};
use crate::{Warehouse, invalid, store_status, unsupported, workers};

const SESSION_MICROS: i64 = 6 * 3_600_000_000;
const SLICES_PER_READ: u32 = 64;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    table: String,
    table_id: String,
    rows: u64,
    exact_intervals: bool,
}

/// The form in which a session gives its rows.
struct Output {
    schema: Schema,
    schema_message: Bytes,
    exact_intervals: bool,
}

struct Scan {
    warehouse: Warehouse,
    snapshot: Snapshot,
    output: Arc<Output>,
    position: u64,
    slices: VecDeque<Slice>,
    schema_sent: bool,
}

#[async_trait]
impl ReadApi for Warehouse {
    async fn create_read_session(
        &self,
        request: CreateReadSessionRequest,
        intervals: Intervals,
    ) -> Result<ReadSession> {
        let session = request.read_session.unwrap_or_default();
        refuse_options(&session)?;
        let name = TableName::from_path(&session.table).map_err(invalid)?;
        let table = self.table(&name).await?;
        let snapshot = Snapshot {
            table: name.path(),
            table_id: table.id.clone(),
            rows: self.store.head(&table.id).await.map_err(store_status)?.rows,
            exact_intervals: intervals == Intervals::Exact,
        };
        // Deleting the table empties its log, which must not pass for an empty table.
        self.schema_of(&snapshot).await?;
        let id = BASE64.encode(serde_json::to_vec(&snapshot).expect("it has only string keys"));
        let name = format!("projects/{}/locations/us/sessions/{id}", name.dataset().project());
        let stream = (snapshot.rows > 0).then(|| ReadStream { name: format!("{name}/streams/0") });
        let output = Output::new(&table.schema, &snapshot);
        Ok(ReadSession {
            name,
            expire_time: Some(timestamp(now_micros() + SESSION_MICROS)),
            data_format: DataFormat::Arrow.into(),
            schema: Some(read_session::Schema::ArrowSchema(output.arrow_schema())),
            streams: stream.into_iter().collect(),
            estimated_row_count: snapshot.rows.cast_signed(),
            ..session
        })
    }

    fn read_rows(&self, request: ReadRowsRequest) -> Responses<ReadRowsResponse> {
        let responses = |scan| stream::try_unfold(scan, Scan::next);
        Scan::start(self.clone(), request).map_ok(responses).try_flatten_stream().boxed()
    }
}

impl Warehouse {
    async fn schema_of(&self, snapshot: &Snapshot) -> Result<Schema> {
        let name = TableName::from_path(&snapshot.table).map_err(invalid)?;
        match self.table(&name).await {
            Ok(table) if table.id == snapshot.table_id => Ok(table.value.schema),
            Err(status) if status.code() != Code::NotFound => Err(status),
            _ => Err(Status::new(Code::NotFound, format!("{name} was deleted during the read"))),
        }
    }
}

impl Scan {
    async fn start(warehouse: Warehouse, request: ReadRowsRequest) -> Result<Self> {
        let id = request.read_stream.strip_suffix("/streams/0").and_then(|s| s.rsplit('/').next());
        let snapshot: Snapshot = id
            .and_then(|id| serde_json::from_slice(&BASE64.decode(id).ok()?).ok())
            .ok_or_else(|| invalid("read_stream must be a name that CreateReadSession gave"))?;
        let position = u64::try_from(request.offset).ok().filter(|&at| at <= snapshot.rows);
        let position = position.ok_or_else(|| {
            let (offset, rows) = (request.offset, snapshot.rows);
            Status::new(Code::OutOfRange, format!("offset {offset} is outside the {rows} rows"))
        })?;
        let output = Arc::new(Output::new(&warehouse.schema_of(&snapshot).await?, &snapshot));
        Ok(Self { warehouse, snapshot, output, position, slices: [].into(), schema_sent: false })
    }

    async fn next(mut self) -> Result<Option<(ReadRowsResponse, Self)>> {
        if self.position == self.snapshot.rows {
            return Ok(None);
        }
        let batch = match self.next_batch().await {
            Ok(batch) => batch,
            Err(status) => return self.warehouse.schema_of(&self.snapshot).await.and(Err(status)),
        };
        let first = !std::mem::replace(&mut self.schema_sent, true);
        let schema = || read_rows_response::Schema::ArrowSchema(self.output.arrow_schema());
        let response = ReadRowsResponse {
            row_count: batch.row_count,
            rows: Some(read_rows_response::Rows::ArrowRecordBatch(batch)),
            schema: first.then(schema),
        };
        Ok(Some((response, self)))
    }

    async fn next_batch(&mut self) -> Result<ArrowRecordBatch> {
        let store = &self.warehouse.store;
        if self.slices.is_empty() {
            let slices = store.read_log(&self.snapshot.table_id, self.position, SLICES_PER_READ);
            self.slices = slices.await.map_err(store_status)?.into();
        }
        let mut slice = self.slices.pop_front().ok_or_else(|| damaged("it is missing"))?;
        let rows = (slice.rows.end - slice.rows.start).min(self.snapshot.rows - self.position);
        slice.rows.end = slice.rows.start + rows;
        let stored = StoredBatch::split(&store.read_batch(&slice).await.map_err(store_status)?)?;
        let output = self.output.clone();
        let message = match rows == slice.batch_rows && stored.schema == output.schema_message {
            true => stored.batch,
            false => workers::run(move || output.convert(stored, &slice)).await??,
        };
        self.position += rows;
        Ok(ArrowRecordBatch { serialized_record_batch: message, row_count: rows.cast_signed() })
    }
}

impl Output {
    fn new(schema: &Schema, &Snapshot { exact_intervals, .. }: &Snapshot) -> Self {
        let form = if exact_intervals { arrow::arrow_schema } else { arrow::standard_schema };
        let schema_message = ipc::schema_message(&form(schema));
        Self { schema: schema.clone(), schema_message, exact_intervals }
    }

    fn arrow_schema(&self) -> ArrowSchema {
        ArrowSchema { serialized_schema: self.schema_message.clone() }
    }

    fn convert(&self, stored: StoredBatch, slice: &Slice) -> Result<Bytes> {
        let batch = stored.read()?;
        if batch.num_rows() as u64 != slice.batch_rows {
            return Err(damaged("it has another number of rows than its log says"));
        }
        let (first, end) = (slice.rows.start as usize, slice.rows.end as usize);
        let mut batch = batch.slice(first, end - first);
        if !self.exact_intervals {
            let standard = arrow::to_standard(&self.schema, &batch);
            batch = standard.map_err(|error| Status::new(Code::OutOfRange, error))?;
        }
        let mut message = Vec::new();
        ipc::write_batch(&batch, &mut message);
        Ok(message.into())
    }
}

fn refuse_options(session: &ReadSession) -> Result<()> {
    let options = session.read_options.clone().unwrap_or_default();
    let modifiers = session.table_modifiers.unwrap_or_default();
    let asked = [
        (session.data_format() != DataFormat::Arrow, "reads in any format but ARROW"),
        (!options.selected_fields.is_empty(), "selected_fields; read all columns"),
        (!options.row_restriction.is_empty(), "row_restriction; filter after reading"),
        (options.sample_percentage.is_some(), "sample_percentage; sample after reading"),
        (modifiers.snapshot_time.is_some(), "snapshot_time; read the table as it is now"),
    ];
    asked.into_iter().find(|(set, _)| *set).map_or(Ok(()), |(_, what)| Err(unsupported(what)))
}
