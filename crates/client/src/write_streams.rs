//! The calls on write streams, for use with an [`AppendRowsStream`](crate::AppendRowsStream).

use rowonce_wire::storage::write_stream::Type;
use rowonce_wire::storage::{
    BatchCommitWriteStreamsRequest, BatchCommitWriteStreamsResponse, CreateWriteStreamRequest,
    FinalizeWriteStreamRequest, FlushRowsRequest, GetWriteStreamRequest, WriteStream,
    WriteStreamView,
};

use crate::{Client, Result};

impl Client {
    /// Creates a COMMITTED, PENDING or BUFFERED stream. The default stream always exists.
    pub async fn create_write_stream(&self, table: &str, kind: Type) -> Result<WriteStream> {
        let write_stream = Some(WriteStream { r#type: kind.into(), ..WriteStream::default() });
        let parent = self.table_name(table)?.path();
        let request = CreateWriteStreamRequest { parent, write_stream };
        self.retry(|| self.backend().write.create_write_stream(request.clone())).await
    }

    /// A stream, with its table's schema.
    pub async fn write_stream(&self, stream: &str) -> Result<WriteStream> {
        let request =
            GetWriteStreamRequest { name: stream.into(), view: WriteStreamView::Full.into() };
        self.retry(|| self.backend().write.get_write_stream(request.clone())).await
    }

    /// Makes a BUFFERED stream's rows visible, up to and including the one at `offset`.
    pub async fn flush_rows(&self, stream: &str, offset: i64) -> Result<()> {
        let request = FlushRowsRequest { write_stream: stream.into(), offset: Some(offset) };
        match self.retry(|| self.backend().write.flush_rows(request.clone())).await {
            // An earlier attempt flushed them.
            Err(error) if error.code() == Some(rowonce_wire::Code::AlreadyExists) => Ok(()),
            other => other.map(drop),
        }
    }

    /// Ends a stream's appends, and returns its number of rows.
    pub async fn finalize_write_stream(&self, stream: &str) -> Result<i64> {
        let request = FinalizeWriteStreamRequest { name: stream.into() };
        Ok(self
            .retry(|| self.backend().write.finalize_write_stream(request.clone()))
            .await?
            .row_count)
    }

    /// Commits finalized PENDING streams of one table, all or none.
    ///
    /// Check the response: without a `commit_time`, its `stream_errors` say why. If a reply was lost
    /// and the call repeated, they say that the streams are committed already.
    pub async fn batch_commit_write_streams(
        &self,
        table: &str,
        streams: impl IntoIterator<Item: Into<String>>,
    ) -> Result<BatchCommitWriteStreamsResponse> {
        let write_streams = streams.into_iter().map(Into::into).collect();
        let parent = self.table_name(table)?.path();
        let request = BatchCommitWriteStreamsRequest { parent, write_streams };
        self.retry(|| self.backend().write.batch_commit_write_streams(request.clone())).await
    }
}
