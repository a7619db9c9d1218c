//! The calls that a client makes, and the back ends that carry them. Internal to rowonce: its API
//! may change.
//!
//! A back end reports what came back, and repeats a call only with renewed credentials. Retries,
//! deadlines and offsets are the caller's.

#[cfg(feature = "faults")]
pub mod faults;
#[cfg(feature = "remote")]
pub mod remote;
mod resource;

use std::sync::Arc;

pub use async_trait::async_trait;
pub use futures_util::stream::BoxStream;
pub use http::HeaderMap;
pub use resource::{Dataset, Page, Settings, Table, primary_key};
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, BatchCommitWriteStreamsRequest,
    BatchCommitWriteStreamsResponse, CreateReadSessionRequest, CreateWriteStreamRequest,
    FinalizeWriteStreamRequest, FinalizeWriteStreamResponse, FlushRowsRequest, FlushRowsResponse,
    GetWriteStreamRequest, ReadRowsRequest, ReadRowsResponse, ReadSession, WriteStream,
};
use rowonce_wire::{DatasetName, Status, TableName, nosql};
use serde_json::Value;

/// The outcome of a call.
pub type Result<T> = std::result::Result<T, Status>;

/// The responses of a streaming call. An error is the last item.
pub type Responses<T> = BoxStream<'static, Result<T>>;

/// Everything that a destination answers. Cheap to clone.
#[derive(Clone)]
#[allow(missing_docs, reason = "the traits say it all")]
pub struct Backend {
    pub write: Arc<dyn WriteApi>,
    pub read: Arc<dyn ReadApi>,
    pub tables: Arc<dyn TableApi>,
    pub jobs: Arc<dyn JobApi>,
    pub nosql: Arc<dyn NosqlApi>,
}

impl Backend {
    /// One that answers every call itself.
    pub fn new(all: impl WriteApi + ReadApi + TableApi + JobApi + NosqlApi) -> Self {
        let all = Arc::new(all);
        let (write, read, tables, jobs) = (all.clone(), all.clone(), all.clone(), all.clone());
        Self { write, read, tables, jobs, nosql: all }
    }
}

/// The BigQueryWrite service.
#[async_trait]
#[allow(missing_docs, reason = "the request types document the calls")]
pub trait WriteApi: Send + Sync + 'static {
    async fn create_write_stream(&self, request: CreateWriteStreamRequest) -> Result<WriteStream>;

    async fn get_write_stream(&self, request: GetWriteStreamRequest) -> Result<WriteStream>;

    /// Opens a connection. A failure to open it is the first response, and dropping the responses
    /// cancels it.
    fn append_rows(
        &self,
        options: AppendOptions,
        requests: BoxStream<'static, AppendRowsRequest>,
    ) -> Responses<AppendRowsResponse>;

    async fn flush_rows(&self, request: FlushRowsRequest) -> Result<FlushRowsResponse>;

    async fn finalize_write_stream(
        &self,
        request: FinalizeWriteStreamRequest,
    ) -> Result<FinalizeWriteStreamResponse>;

    async fn batch_commit_write_streams(
        &self,
        request: BatchCommitWriteStreamsRequest,
    ) -> Result<BatchCommitWriteStreamsResponse>;
}

/// How one `AppendRows` connection travels. A back end with no network ignores it.
#[derive(Clone, Debug, Default)]
pub struct AppendOptions {
    /// The value of the routing header, unescaped: `("write_stream", name)`, for example.
    pub routing: Option<(&'static str, String)>,
    /// Further request metadata.
    pub headers: HeaderMap,
    /// Whether requests are compressed.
    pub gzip: bool,
}

/// The version of the BigQueryWrite service. Both use the same messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApiVersion {
    /// The current one.
    #[default]
    V1,
    /// The deprecated one, which has no row errors, missing-value settings or multiplexing.
    V1Beta2,
}

/// The BigQueryRead service.
#[async_trait]
#[allow(missing_docs, reason = "the request types document the calls")]
pub trait ReadApi: Send + Sync + 'static {
    async fn create_read_session(
        &self,
        request: CreateReadSessionRequest,
        intervals: Intervals,
    ) -> Result<ReadSession>;

    fn read_rows(&self, request: ReadRowsRequest) -> Responses<ReadRowsResponse>;
}

/// The Arrow form in which a read session gives INTERVAL values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intervals {
    /// `MonthDayNano`, as Google does. It cannot hold the longest intervals.
    Standard,
    /// A struct that holds them all, if the destination is rowonce's.
    Exact,
}

impl Intervals {
    /// The request header whose presence asks for [`Self::Exact`].
    pub const EXACT_HEADER: &str = "x-rowonce-exact-intervals";
}

/// The datasets and tables of BigQuery's REST API.
#[async_trait]
#[allow(missing_docs, reason = "the names say it all")]
pub trait TableApi: Send + Sync + 'static {
    async fn create_dataset(&self, dataset: &Dataset) -> Result<Dataset>;

    async fn get_dataset(&self, name: &DatasetName) -> Result<Dataset>;

    /// One page, in the order of their ids. The first page's token is empty.
    async fn list_datasets(&self, project: &str, page_token: &str) -> Result<Page<Dataset>>;

    /// Like [`Self::patch_table`].
    async fn patch_dataset(
        &self,
        name: &DatasetName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Dataset>;

    async fn delete_dataset(&self, name: &DatasetName, with_tables: bool) -> Result<()>;

    async fn create_table(&self, table: &Table) -> Result<Table>;

    async fn get_table(&self, name: &TableName) -> Result<Table>;

    /// Like [`Self::list_datasets`]. The entries have no schema and no counts.
    async fn list_tables(&self, name: &DatasetName, page_token: &str) -> Result<Page<Table>>;

    /// Replaces the REST properties that `patch` has, and removes those that it sets to null.
    /// With an etag, it fails as `ABORTED` if the table has changed since.
    async fn patch_table(
        &self,
        name: &TableName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Table>;

    async fn delete_table(&self, name: &TableName) -> Result<()>;

    /// Deletes a table only if it is the one created at this time and has no rows, in one step.
    /// Google has no such call, and answers `UNIMPLEMENTED` or `NOT_FOUND`.
    async fn delete_empty_table(&self, name: &TableName, created_millis: i64) -> Result<()>;
}

/// The jobs of BigQuery's REST API, as its JSON.
#[async_trait]
pub trait JobApi: Send + Sync + 'static {
    /// Starts a job. An id that is taken is `ALREADY_EXISTS`.
    async fn insert_job(&self, project: &str, job: &Value) -> Result<Value>;

    /// The location may be empty.
    async fn get_job(&self, project: &str, id: &str, location: &str) -> Result<Value>;
}

/// Oracle NoSQL's protocol: change streams, and the operations on tables and rows beside them.
#[async_trait]
pub trait NosqlApi: Send + Sync + 'static {
    /// Makes one call. The response is of the kind that answers the request's operation.
    async fn call(
        &self,
        request: nosql::Request,
    ) -> std::result::Result<nosql::Response, nosql::Error>;
}
