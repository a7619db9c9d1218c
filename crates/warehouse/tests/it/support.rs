//! A warehouse in a temporary directory, and a client's side of its calls.

use futures_util::{StreamExt, TryStreamExt, stream};
use rowonce_rows::arrow::{Printer, ipc};
use rowonce_rows::{Batch, JsonEncoder, Plan, Schema};
use rowonce_store::Store;
use rowonce_transport::{
    AppendOptions, Dataset, Intervals, ReadApi, Responses, Result, Table, TableApi, WriteApi,
};
use rowonce_warehouse::{Options, Warehouse};
use rowonce_wire::descriptor::DescriptorProto;
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::write_stream::Type as StreamType;
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, CreateReadSessionRequest, CreateWriteStreamRequest,
    DataFormat, ProtoSchema, ReadRowsRequest, ReadSession, WriteStream, read_rows_response,
    read_session,
};
use rowonce_wire::{DatasetName, ProtoRows, TableName};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::mpsc;

/// A warehouse with the dataset `p.d`.
pub(crate) struct Fixture {
    pub(crate) warehouse: Warehouse,
    pub(crate) store: Store,
    pub(crate) options: Options,
    pub(crate) directory: TempDir,
}

/// One `AppendRows` connection.
pub(crate) struct Connection {
    requests: mpsc::UnboundedSender<AppendRowsRequest>,
    pub(crate) responses: Responses<AppendRowsResponse>,
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        Self::with_options(|_| {}).await
    }

    pub(crate) async fn with_options(change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::default();
        change(&mut options);
        let fixture = Self::open(TempDir::new().unwrap(), options).await;
        fixture.warehouse.create_dataset(&Dataset::new(dataset())).await.unwrap();
        fixture
    }

    /// Closes the store and opens it again.
    pub(crate) async fn restart(self) -> Self {
        drop((self.warehouse, self.store));
        Self::open(self.directory, self.options).await
    }

    async fn open(directory: TempDir, options: Options) -> Self {
        let store = Store::open(directory.path()).await.unwrap();
        Self { warehouse: Warehouse::new(store.clone(), options), store, options, directory }
    }

    /// `schema` is the short form `id:INT64,name:STRING`, or REST's JSON.
    pub(crate) async fn create_table(&self, id: &str, schema: &str) -> TableName {
        let table = Table::new(table_name(id), schema.parse().unwrap());
        self.warehouse.create_table(&table).await.unwrap().name
    }

    pub(crate) async fn create_keyed_table(
        &self,
        id: &str,
        schema: &str,
        key: &[&str],
    ) -> TableName {
        let table = Table::new(table_name(id), schema.parse().unwrap());
        let table = table.with_primary_key(key.iter().copied());
        self.warehouse.create_table(&table).await.unwrap().name
    }

    pub(crate) async fn schema(&self, table: &TableName) -> Schema {
        self.warehouse.get_table(table).await.unwrap().schema
    }

    pub(crate) async fn patch_schema(&self, table: &TableName, schema: &str) -> Result<Table> {
        let schema = serde_json::to_value(schema.parse::<Schema>().unwrap()).unwrap();
        let patch = [("schema".to_owned(), schema)].into_iter().collect();
        self.warehouse.patch_table(table, &patch, None).await
    }

    pub(crate) async fn create_stream(&self, table: &TableName, kind: StreamType) -> String {
        let write_stream = Some(WriteStream { r#type: kind.into(), ..Default::default() });
        let request = CreateWriteStreamRequest { parent: table.path(), write_stream };
        self.warehouse.create_write_stream(request).await.unwrap().name
    }

    pub(crate) fn connect(&self) -> Connection {
        let (requests, mut sent) = mpsc::unbounded_channel();
        let sent = stream::poll_fn(move |context| sent.poll_recv(context)).boxed();
        Connection {
            requests,
            responses: self.warehouse.append_rows(AppendOptions::default(), sent),
        }
    }

    /// Appends JSON rows to the default stream, as one batch.
    pub(crate) async fn append(&self, table: &TableName, rows: &[Value]) {
        self.append_as(table, &self.schema(table).await, rows).await;
    }

    /// The same for rows that have `_CHANGE_TYPE`, and may have `_CHANGE_SEQUENCE_NUMBER`.
    pub(crate) async fn append_changes(&self, table: &TableName, rows: &[Value]) {
        let schema = self.schema(table).await.relaxed(|_| true).with_change_columns();
        self.append_as(table, &schema, rows).await;
    }

    async fn append_as(&self, table: &TableName, schema: &Schema, rows: &[Value]) {
        let request = json_request(&table.default_stream().to_string(), schema, rows);
        outcome(self.connect().call(request).await.unwrap()).unwrap();
    }

    /// The whole table, one JSON value for each row.
    pub(crate) async fn read(&self, table: &TableName) -> Vec<Value> {
        let ndjson = self.read_ndjson(table).await;
        ndjson.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) async fn read_ndjson(&self, table: &TableName) -> String {
        let data_format = DataFormat::Arrow.into();
        let session = ReadSession { table: table.path(), data_format, ..Default::default() };
        let request =
            CreateReadSessionRequest { read_session: Some(session), ..Default::default() };
        let session = self.warehouse.create_read_session(request, Intervals::Exact).await.unwrap();
        let Some(read_session::Schema::ArrowSchema(schema)) = session.schema else {
            panic!("the session has no Arrow schema");
        };
        let schema = ipc::read_schema(&schema.serialized_schema).unwrap();
        let (printer, mut ndjson) = (Printer::new(&self.schema(table).await), Vec::new());
        for stream in session.streams {
            let request = ReadRowsRequest { read_stream: stream.name, ..Default::default() };
            let mut responses = self.warehouse.read_rows(request);
            while let Some(response) = responses.try_next().await.unwrap() {
                if let Some(read_rows_response::Rows::ArrowRecordBatch(rows)) = response.rows {
                    let batch = ipc::read_batch(&schema, rows.serialized_record_batch).unwrap();
                    printer.write_ndjson(&batch, &mut ndjson).unwrap();
                }
            }
        }
        String::from_utf8(ndjson).unwrap()
    }
}

impl Connection {
    /// A connection that has ended takes requests too, as a socket would.
    pub(crate) fn send(&self, request: AppendRowsRequest) {
        self.requests.send(request).ok();
    }

    /// The next response, or the error that ends the connection.
    pub(crate) async fn receive(&mut self) -> Result<AppendRowsResponse> {
        self.responses.next().await.expect("the connection ended without an error")
    }

    pub(crate) async fn call(&mut self, request: AppendRowsRequest) -> Result<AppendRowsResponse> {
        self.send(request);
        self.receive().await
    }
}

pub(crate) fn dataset() -> DatasetName {
    DatasetName::new("p", "d").unwrap()
}

pub(crate) fn table_name(id: &str) -> TableName {
    dataset().table(id).unwrap()
}

/// A request that names its stream and its writer schema, and has no offset.
pub(crate) fn json_request(stream: &str, schema: &Schema, rows: &[Value]) -> AppendRowsRequest {
    let plan = Plan::new(schema);
    let (mut encoder, mut batch) = (JsonEncoder::new(&plan), Batch::new());
    rows.iter().for_each(|row| encoder.encode(row.to_string().as_bytes(), &mut batch).unwrap());
    proto_request(stream, Some(plan.descriptor().clone()), batch.take())
}

pub(crate) fn proto_request(
    stream: &str,
    descriptor: Option<DescriptorProto>,
    rows: ProtoRows,
) -> AppendRowsRequest {
    let writer_schema = descriptor.map(|it| ProtoSchema { proto_descriptor: Some(it) });
    let rows = Some(Rows::ProtoRows(ProtoData { writer_schema, rows: Some(rows) }));
    AppendRowsRequest { write_stream: stream.into(), rows, ..Default::default() }
}

/// The offset that a response gives, or its in-band error.
pub(crate) fn outcome(response: AppendRowsResponse) -> Result<Option<i64>> {
    match response.response.expect("a response has a result or an error") {
        Response::AppendResult(result) => Ok(result.offset),
        Response::Error(status) => Err(status),
    }
}

/// The indexes of the bad rows that a response names.
pub(crate) fn bad_rows(response: &AppendRowsResponse) -> Vec<i64> {
    response.row_errors.iter().map(|error| error.index).collect()
}

/// Like [`json_request`], with the writer schema as text.
pub(crate) fn request(stream: &impl ToString, schema: &str, rows: &[Value]) -> AppendRowsRequest {
    json_request(&stream.to_string(), &schema.parse().unwrap(), rows)
}

/// Rows for a table of `id:INT64`.
pub(crate) fn ids(ids: impl IntoIterator<Item = i64>) -> Vec<Value> {
    ids.into_iter().map(|id| serde_json::json!({ "id": id })).collect()
}

/// An append to a table of `id:INT64`.
pub(crate) fn id_request(
    stream: &impl ToString,
    offset: Option<i64>,
    rows: &[i64],
) -> AppendRowsRequest {
    AppendRowsRequest { offset, ..request(stream, "id:INT64", &ids(rows.iter().copied())) }
}

impl Connection {
    /// The offset or the in-band error of an append that leaves the connection open.
    pub(crate) async fn append(&mut self, request: AppendRowsRequest) -> Result<Option<i64>> {
        outcome(self.call(request).await.unwrap())
    }
}
