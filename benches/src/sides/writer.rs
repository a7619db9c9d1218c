//! A whole writer, over a back end that only acknowledges.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use futures_util::StreamExt;
use parking_lot::Mutex;
use rowonce::writer::AtLeastOnceWriter;
use rowonce::{Client, Code, Status};
use rowonce_rows::arrow::Decoder;
use rowonce_rows::{Batch, SerdeEncoder};
use rowonce_transport::remote::{Options, Remote};
use rowonce_transport::{AppendOptions, Backend, BoxStream, Responses, WriteApi, async_trait};
use rowonce_wire::ProtoRows;
use rowonce_wire::storage::append_rows_request::Rows;
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, BatchCommitWriteStreamsRequest,
    BatchCommitWriteStreamsResponse, CreateWriteStreamRequest, FinalizeWriteStreamRequest,
    FinalizeWriteStreamResponse, FlushRowsRequest, FlushRowsResponse, GetWriteStreamRequest,
    TableSchema, WriteStream,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use super::{Input, Side};

/// Set while the rows that arrive are to be kept.
type Kept = Arc<Mutex<Option<ProtoRows>>>;

/// The writer, its driver and the back end share one thread, so all their work is timed.
pub(crate) fn writing<T>(input: &Input) -> Result<Box<dyn Side>>
where
    T: Serialize + DeserializeOwned + 'static,
{
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let kept = Kept::default();
    let write = Arc::new(Acknowledger { schema: input.schema().into(), kept: kept.clone() });
    // A writer that is given its table makes none of the other calls.
    let url = || "http://127.0.0.1:0".to_owned();
    let unused = Remote::new(Options { grpc_url: url(), rest_url: url(), ..Options::default() })?;
    let client = Client::builder().over(Backend { write, ..Backend::new(unused) }, "nowhere");
    let writer = runtime.block_on(client.writer::<T>("bench.rows").at_least_once())?;
    Ok(Box::new(Writing {
        writer,
        runtime,
        kept,
        parts: input.structs()?,
        decoder: input.decoder()?,
    }))
}

/// Structs into a batch, with no request around it.
pub(crate) fn encoding_alone<T>(input: &Input) -> Result<Box<dyn Side>>
where
    T: Serialize + DeserializeOwned + 'static,
{
    let (encoder, batch) = (SerdeEncoder::new(&input.plan), Batch::new());
    Ok(Box::new(Encoding::<T> {
        encoder,
        batch,
        parts: input.structs()?,
        decoder: input.decoder()?,
    }))
}

struct Writing<T> {
    writer: AtLeastOnceWriter<T>,
    runtime: Runtime,
    kept: Kept,
    parts: Vec<Vec<T>>,
    decoder: Decoder,
}

struct Encoding<T> {
    encoder: SerdeEncoder,
    batch: Batch,
    parts: Vec<Vec<T>>,
    decoder: Decoder,
}

struct Acknowledger {
    schema: TableSchema,
    kept: Kept,
}

impl<T: Serialize> Side for Writing<T> {
    fn name(&self) -> &'static str {
        "rowonce"
    }

    fn run(&mut self, part: usize) -> Result<()> {
        self.runtime.block_on(async {
            for row in &self.parts[part] {
                self.writer.write(row).await?;
            }
            Ok(self.writer.flush().await?)
        })
    }

    fn rows(&mut self, part: usize) -> Result<RecordBatch> {
        *self.kept.lock() = Some(ProtoRows::default());
        self.run(part)?;
        Ok(self.decoder.decode(&self.kept.lock().take().unwrap_or_default())?)
    }
}

impl<T: Serialize> Encoding<T> {
    fn encode(&mut self, part: usize) -> Result<ProtoRows> {
        self.parts[part].iter().try_for_each(|row| self.encoder.encode(row, &mut self.batch))?;
        Ok(self.batch.take())
    }
}

impl<T: Serialize> Side for Encoding<T> {
    fn name(&self) -> &'static str {
        "encoding alone"
    }

    fn run(&mut self, part: usize) -> Result<()> {
        std::hint::black_box(self.encode(part)?);
        Ok(())
    }

    fn rows(&mut self, part: usize) -> Result<RecordBatch> {
        let rows = self.encode(part)?;
        Ok(self.decoder.decode(&rows)?)
    }
}

type Answer<T> = rowonce_transport::Result<T>;

fn only_appends<T>() -> Answer<T> {
    Err(Status::new(Code::Unimplemented, "this back end has only the default stream"))
}

#[async_trait]
impl WriteApi for Acknowledger {
    async fn get_write_stream(&self, _: GetWriteStreamRequest) -> Answer<WriteStream> {
        Ok(WriteStream { table_schema: Some(self.schema.clone()), ..WriteStream::default() })
    }

    fn append_rows(
        &self,
        _: AppendOptions,
        requests: BoxStream<'static, AppendRowsRequest>,
    ) -> Responses<AppendRowsResponse> {
        let kept = self.kept.clone();
        let acknowledge = move |request: AppendRowsRequest| {
            if let (Some(kept), Some(Rows::ProtoRows(data))) = (&mut *kept.lock(), request.rows) {
                data.rows.iter().flat_map(ProtoRows::iter).for_each(|row| kept.push(row));
            }
            let response = Some(Response::AppendResult(Default::default()));
            Ok(AppendRowsResponse { response, ..AppendRowsResponse::default() })
        };
        requests.map(acknowledge).boxed()
    }

    async fn create_write_stream(&self, _: CreateWriteStreamRequest) -> Answer<WriteStream> {
        only_appends()
    }

    async fn flush_rows(&self, _: FlushRowsRequest) -> Answer<FlushRowsResponse> {
        only_appends()
    }

    async fn finalize_write_stream(
        &self,
        _: FinalizeWriteStreamRequest,
    ) -> Answer<FinalizeWriteStreamResponse> {
        only_appends()
    }

    async fn batch_commit_write_streams(
        &self,
        _: BatchCommitWriteStreamsRequest,
    ) -> Answer<BatchCommitWriteStreamsResponse> {
        only_appends()
    }
}
