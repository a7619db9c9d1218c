//! Stands in for the APIs that a service does not have, so that no call of them leaves the process.

use rowonce_transport::{
    AppendOptions, BoxStream, Dataset, Intervals, JobApi, NosqlApi, Page, ReadApi, Responses,
    Result, Settings, Table, TableApi, WriteApi, async_trait,
};
use rowonce_wire::storage::*;
use rowonce_wire::{Code, DatasetName, Status, TableName, nosql};
use serde_json::Value;

/// Refuses every call with this message.
pub(crate) struct Absent(pub(crate) &'static str);

impl Absent {
    fn refusal(&self) -> Status {
        Status::new(Code::Unimplemented, self.0)
    }
}

macro_rules! refuse {
    ($api:ident { $($call:ident($($argument:ty),*) -> $answer:ty;)* }
        $($stream:ident($($stream_argument:ty),*) -> $response:ty)?) => {
        #[async_trait]
        impl $api for Absent {
            $(async fn $call(&self, $(_: $argument),*) -> Result<$answer> {
                Err(self.refusal())
            })*

            $(fn $stream(&self, $(_: $stream_argument),*) -> Responses<$response> {
                Box::pin(futures_util::stream::iter([Err(self.refusal())]))
            })?
        }
    };
}

refuse!(WriteApi {
    create_write_stream(CreateWriteStreamRequest) -> WriteStream;
    get_write_stream(GetWriteStreamRequest) -> WriteStream;
    flush_rows(FlushRowsRequest) -> FlushRowsResponse;
    finalize_write_stream(FinalizeWriteStreamRequest) -> FinalizeWriteStreamResponse;
    batch_commit_write_streams(BatchCommitWriteStreamsRequest) -> BatchCommitWriteStreamsResponse;
} append_rows(AppendOptions, BoxStream<'static, AppendRowsRequest>) -> AppendRowsResponse);

refuse!(ReadApi {
    create_read_session(CreateReadSessionRequest, Intervals) -> ReadSession;
} read_rows(ReadRowsRequest) -> ReadRowsResponse);

refuse!(TableApi {
    create_dataset(&Dataset) -> Dataset;
    get_dataset(&DatasetName) -> Dataset;
    list_datasets(&str, &str) -> Page<Dataset>;
    patch_dataset(&DatasetName, &Settings, Option<&str>) -> Dataset;
    delete_dataset(&DatasetName, bool) -> ();
    create_table(&Table) -> Table;
    get_table(&TableName) -> Table;
    list_tables(&DatasetName, &str) -> Page<Table>;
    patch_table(&TableName, &Settings, Option<&str>) -> Table;
    delete_table(&TableName) -> ();
    delete_empty_table(&TableName, i64) -> ();
});

refuse!(JobApi {
    insert_job(&str, &Value) -> Value;
    get_job(&str, &str, &str) -> Value;
});

#[async_trait]
impl NosqlApi for Absent {
    async fn call(&self, _: nosql::Request) -> std::result::Result<nosql::Response, nosql::Error> {
        Err(self.refusal().into())
    }
}
