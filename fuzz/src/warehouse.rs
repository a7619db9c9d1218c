//! A warehouse that holds [`TABLE`], reached as a server reaches it.

use std::sync::LazyLock;

use futures_util::{StreamExt, TryStreamExt, stream};
use rowonce_rows::arrow::{RecordBatch, ipc};
use rowonce_rows::{Batch, JsonEncoder};
use rowonce_store::Store;
use rowonce_transport::{
    AppendOptions, Dataset, Intervals, ReadApi, Result, Table, TableApi, WriteApi,
};
use rowonce_warehouse::{Options, Warehouse};
use rowonce_wire::storage::append_rows_request::{ArrowData, ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::read_session::{Schema, TableReadOptions};
use rowonce_wire::storage::{
    AppendRowsRequest, ArrowRecordBatch, ArrowSchema, CreateReadSessionRequest, DataFormat,
    ProtoSchema, ReadRowsRequest, ReadSession, read_rows_response,
};
use rowonce_wire::{Code, DatasetName, ProtoRows, TableName};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::TABLE;

/// Lives as long as the process.
pub static WAREHOUSE: LazyLock<Fixture> = LazyLock::new(Fixture::open);

/// A row with values of most types, and one with none.
const ROWS: [&str; 2] = [
    r#"{"a":true,"b":1,"c":0.5,"d":"1.5","e":"-2","f":"text","g":"AQID","h":"2024-02-29",
        "i":"12:00:00","j":"2024-02-29T12:00:00","k":"2024-02-29T12:00:00Z","l":[1],
        "m":"POINT(1 2)","n":"1-2 3 4:5:6","p":{"b":[1,2],"f":["x"]},"q":[{"a":1}]}"#,
    "{}",
];

/// The warehouse, with calls that block.
pub struct Fixture {
    runtime: Runtime,
    warehouse: Warehouse,
    /// A table that has two rows.
    pub filled: TableName,
    _folder: TempDir,
}

impl Fixture {
    fn open() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let folder = TempDir::with_prefix("rowonce-fuzz-").expect("a temporary folder");
        let store = runtime.block_on(Store::open(folder.path())).expect("a store");
        let warehouse = Warehouse::new(store, Options::default());
        let dataset = DatasetName::new("p", "d").expect("the name is valid");
        let filled = dataset.table("filled").expect("the name is valid");
        runtime.block_on(warehouse.create_dataset(&Dataset::new(dataset))).expect("a dataset");
        let fixture = Self { runtime, warehouse, filled, _folder: folder };

        let (mut encoder, mut batch) = (JsonEncoder::new(&TABLE.plan), Batch::new());
        for row in ROWS {
            let line = row.replace('\n', "");
            encoder.encode(line.as_bytes(), &mut batch).expect("the row is valid");
        }
        fixture.create(&fixture.filled);
        let rows = proto_rows(batch.take());
        fixture.append(&fixture.filled, rows).expect("the rows are valid");
        fixture
    }

    /// Runs `work` on a new table, which is deleted afterwards.
    pub fn with_empty_table(&self, work: impl FnOnce(&TableName)) {
        let name = self.filled.dataset().table("empty").expect("the name is valid");
        self.create(&name);
        work(&name);
        self.runtime.block_on(self.warehouse.delete_table(&name)).expect("it exists");
    }

    /// Appends two IPC messages. Panics unless a failure blames the request.
    pub fn append_arrow(&self, table: &TableName, schema: &[u8], batch: &[u8]) -> Option<()> {
        let writer_schema = Some(ArrowSchema { serialized_schema: schema.to_vec().into() });
        let serialized_record_batch = batch.to_vec().into();
        let rows = Some(ArrowRecordBatch { serialized_record_batch, ..Default::default() });
        refusal(self.append(table, Rows::ArrowRows(ArrowData { writer_schema, rows })))
    }

    /// The rows that meet a restriction, or `None` if that is refused. Panics on other failures.
    pub fn read(
        &self,
        table: &TableName,
        restriction: &str,
        intervals: Intervals,
    ) -> Option<Vec<RecordBatch>> {
        let options =
            TableReadOptions { row_restriction: restriction.into(), ..Default::default() };
        let session = ReadSession {
            table: table.path(),
            data_format: DataFormat::Arrow.into(),
            read_options: Some(options),
            ..Default::default()
        };
        let request =
            CreateReadSessionRequest { read_session: Some(session), ..Default::default() };
        self.runtime.block_on(async {
            let session = refusal(self.warehouse.create_read_session(request, intervals).await)?;
            let Some(Schema::ArrowSchema(schema)) = session.schema else { panic!("no schema") };
            let schema = ipc::read_schema(&schema.serialized_schema).expect("a valid schema");
            let mut batches = Vec::new();
            for stream in session.streams {
                let request = ReadRowsRequest { read_stream: stream.name, ..Default::default() };
                let mut responses = self.warehouse.read_rows(request);
                while let Some(response) = responses.try_next().await.expect("a session reads") {
                    if let Some(read_rows_response::Rows::ArrowRecordBatch(rows)) = response.rows {
                        let batch = ipc::read_batch(&schema, rows.serialized_record_batch);
                        batches.push(batch.expect("a valid batch"));
                    }
                }
            }
            Some(batches)
        })
    }

    fn create(&self, name: &TableName) {
        let table = Table::new(name.clone(), TABLE.plan.schema().clone());
        self.runtime.block_on(self.warehouse.create_table(&table)).expect("a table");
    }

    fn append(&self, table: &TableName, rows: Rows) -> Result<()> {
        let write_stream = table.default_stream().to_string();
        let request = AppendRowsRequest { write_stream, rows: Some(rows), ..Default::default() };
        self.runtime.block_on(async {
            let requests = stream::iter([request]).boxed();
            let mut responses = self.warehouse.append_rows(AppendOptions::default(), requests);
            match responses.next().await.expect("each request has a reply")?.response {
                Some(Response::Error(status)) => Err(status),
                _ => Ok(()),
            }
        })
    }
}

fn proto_rows(rows: ProtoRows) -> Rows {
    let writer_schema =
        Some(ProtoSchema { proto_descriptor: Some(TABLE.plan.descriptor().clone()) });
    Rows::ProtoRows(ProtoData { writer_schema, rows: Some(rows) })
}

/// A panic in a worker comes back as `INTERNAL`.
fn refusal<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|status| assert_eq!(status.code(), Code::InvalidArgument, "{status}")).ok()
}
