//! The Storage Read API.

mod avro;
mod fields;
mod session;

use std::sync::Arc;

use arrow_array::RecordBatch;
pub(crate) use fields::select_fields;
use futures_util::{StreamExt, TryFutureExt, stream};
use rowonce_rows::Schema;
use rowonce_rows::arrow::{self, ipc};
use rowonce_store::now_micros;
use rowonce_transport::{Intervals, ReadApi, Responses, Result, async_trait};
use rowonce_wire::storage::read_rows_response::{self, Rows};
use rowonce_wire::storage::{
    ArrowRecordBatch, ArrowSchema, AvroRows, AvroSchema, CreateReadSessionRequest, DataFormat,
    ReadRowsRequest, ReadRowsResponse, ReadSession, ReadStream, read_session,
};
use rowonce_wire::time::{to_micros, to_timestamp};
use rowonce_wire::{Code, Status, TableName};
use session::{Format, Session};

use crate::scan::{Scan, Selection};
use crate::snapshot::Snapshot;
use crate::sql::{self, Predicate};
use crate::{Warehouse, invalid, micros, unsupported, workers};

/// Each stream that is being read holds a whole stored batch.
const MAX_STREAMS: u64 = 8;
/// Where the choice is ours: the most streams, and the rows that are worth one more.
const OWN_CHOICE: (u64, u64) = (4, 1 << 20);

/// One `ReadRows` call.
struct Reading {
    scan: Scan,
    columns: Schema,
    format: Format,
    offset: i64,
    schema_sent: bool,
}

#[async_trait]
impl ReadApi for Warehouse {
    async fn create_read_session(
        &self,
        request: CreateReadSessionRequest,
        intervals: Intervals,
    ) -> Result<ReadSession> {
        let asked = request.read_session.unwrap_or_default();
        let options = asked.read_options.clone().unwrap_or_default();
        if options.sample_percentage.is_some() {
            return Err(unsupported("sample_percentage; sample after reading"));
        }
        let format = match (asked.data_format(), intervals) {
            (DataFormat::Arrow, Intervals::Standard) => Format::Arrow,
            (DataFormat::Arrow, Intervals::Exact) => Format::ExactArrow,
            (DataFormat::Avro, _) => Format::Avro,
            (DataFormat::Unspecified, _) => {
                return Err(invalid("a read session needs a data_format: ARROW or AVRO"));
            }
        };
        let name = TableName::from_path(&asked.table).map_err(invalid)?;
        let time = asked.table_modifiers.and_then(|it| it.snapshot_time).map(to_micros);
        let snapshot = self.snapshot(&name, time).await?;
        let rows = snapshot.moment.rows - snapshot.start;
        let session = Session {
            table: name.path(),
            log: snapshot.log.clone(),
            moment: snapshot.moment,
            streams: stream_count(request.max_stream_count, rows)?,
            format,
            fields: options.selected_fields,
            restriction: options.row_restriction,
            expires_micros: now_micros().saturating_add(micros(self.options.session_expiry)),
        };
        let schema = match describe(&selection(&session, &snapshot).await?.columns, format) {
            read_rows_response::Schema::ArrowSchema(it) => read_session::Schema::ArrowSchema(it),
            read_rows_response::Schema::AvroSchema(it) => read_session::Schema::AvroSchema(it),
        };
        let (project, id) = (name.dataset().project(), session.save(self).await?);
        let name = format!("projects/{project}/locations/us/sessions/{id}");
        let stream = |index| ReadStream { name: format!("{name}/streams/{index}") };
        Ok(ReadSession {
            streams: (0..session.streams).map(stream).collect(),
            name,
            expire_time: Some(to_timestamp(session.expires_micros)),
            schema: Some(schema),
            estimated_row_count: self.estimate_rows(&snapshot).await?.cast_signed(),
            ..asked
        })
    }

    fn read_rows(&self, request: ReadRowsRequest) -> Responses<ReadRowsResponse> {
        let responses = |reading| stream::try_unfold(reading, Reading::next);
        Reading::start(self.clone(), request).map_ok(responses).try_flatten_stream().boxed()
    }
}

impl Reading {
    async fn start(warehouse: Warehouse, request: ReadRowsRequest) -> Result<Self> {
        let ReadRowsRequest { read_stream, offset } = request;
        let (session, index) = Session::of_stream(&warehouse, &read_stream).await?;
        let skipped = u64::try_from(offset).map_err(|_| outside(offset))?;
        let name = TableName::from_path(&session.table).map_err(invalid)?;
        let snapshot = warehouse.history_of(&name, &session.log).await?.at(session.moment)?;
        let selection = selection(&session, &snapshot).await?;
        let (columns, share) =
            (selection.columns.clone(), session.share(index, snapshot.positions()));
        let scan = warehouse.scan(snapshot, selection, share, skipped).await?;
        Ok(Self { scan, columns, format: session.format, offset, schema_sent: false })
    }

    async fn next(mut self) -> Result<Option<(ReadRowsResponse, Self)>> {
        let batch = match self.scan.next().await? {
            Some(batch) => batch,
            None if self.scan.overshot() => return Err(outside(self.offset)),
            None if self.schema_sent || self.offset > 0 => return Ok(None),
            // Clients take the schema from the first response, also of a stream without rows.
            None => RecordBatch::new_empty(arrow::arrow_schema(&self.columns)),
        };
        let is_first = !std::mem::replace(&mut self.schema_sent, true);
        let (columns, format) = (self.columns.clone(), self.format);
        let respond = move || -> Result<_> {
            Ok(ReadRowsResponse {
                row_count: batch.num_rows() as i64,
                rows: Some(encode(&columns, format, batch)?),
                schema: is_first.then(|| describe(&columns, format)),
            })
        };
        Ok(Some((workers::run(respond).await??, self)))
    }
}

async fn selection(session: &Session, snapshot: &Snapshot) -> Result<Selection> {
    let schema = snapshot.shape.schema.clone();
    let (fields, restriction) = (session.fields.clone(), session.restriction.clone());
    let select = move || {
        let compile = |text| Predicate::compile(&sql::parse_expr(text)?, &schema).map(Arc::new);
        let predicate = Some(restriction.trim()).filter(|it| !it.is_empty()).map(compile);
        Ok(Selection {
            predicate: predicate.transpose()?,
            columns: select_fields(&schema, &fields)?,
        })
    };
    workers::run(select).await?
}

fn stream_count(asked: i32, rows: u64) -> Result<u64> {
    match u64::try_from(asked).map_err(|_| invalid("max_stream_count cannot be negative"))? {
        0 => Ok(rows.div_ceil(OWN_CHOICE.1).min(OWN_CHOICE.0)),
        asked => Ok(asked.min(MAX_STREAMS).min(rows)),
    }
}

fn describe(columns: &Schema, format: Format) -> read_rows_response::Schema {
    let schema = match format {
        Format::Arrow => arrow::standard_schema(columns),
        Format::ExactArrow => arrow::arrow_schema(columns),
        Format::Avro => {
            let schema = avro::schema(columns).to_string();
            return read_rows_response::Schema::AvroSchema(AvroSchema { schema });
        }
    };
    let serialized_schema = ipc::schema_message(&schema);
    read_rows_response::Schema::ArrowSchema(ArrowSchema { serialized_schema })
}

fn encode(columns: &Schema, format: Format, mut batch: RecordBatch) -> Result<Rows> {
    let (row_count, mut bytes) = (batch.num_rows() as i64, Vec::new());
    if format == Format::Avro {
        avro::write_rows(columns, &batch, &mut bytes);
        return Ok(Rows::AvroRows(AvroRows { serialized_binary_rows: bytes.into(), row_count }));
    }
    if format == Format::Arrow {
        let standard = arrow::to_standard(columns, &batch);
        batch = standard.map_err(|error| Status::new(Code::OutOfRange, error))?;
    }
    ipc::write_batch(&batch, &mut bytes);
    let serialized_record_batch = bytes.into();
    Ok(Rows::ArrowRecordBatch(ArrowRecordBatch { serialized_record_batch, row_count }))
}

fn outside(offset: i64) -> Status {
    Status::new(Code::OutOfRange, format!("offset {offset} is outside the stream's rows"))
}
