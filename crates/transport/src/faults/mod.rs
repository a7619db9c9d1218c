//! A back end that fails on purpose, by a script.

mod script;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rowonce_wire::nosql::{self, Operation};
use rowonce_wire::storage::append_rows_request::{ArrowData, ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::row_error::RowErrorCode;
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, BatchCommitWriteStreamsRequest,
    BatchCommitWriteStreamsResponse, CreateWriteStreamRequest, FinalizeWriteStreamRequest,
    FinalizeWriteStreamResponse, FlushRowsRequest, FlushRowsResponse, GetWriteStreamRequest,
    RowError, WriteStream,
};
use rowonce_wire::{Code, Status};
use script::Script;
pub use script::{Call, Fault, Rule};
use tokio::sync::mpsc;

use crate::{
    AppendOptions, Backend, BoxStream, NosqlApi, Responses, Result, WriteApi, async_trait,
};

/// The faults that are still to come, and counts of the calls so far. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<Script>>);

struct Faulty<Api: ?Sized> {
    inner: Arc<Api>,
    faults: Faults,
}

/// One connection. It passes on one request at a time, so that a fault hits exactly its own.
struct Connection {
    faults: Faults,
    requests: BoxStream<'static, AppendRowsRequest>,
    forward: mpsc::Sender<AppendRowsRequest>,
    responses: Responses<AppendRowsResponse>,
    /// Of a request that was not passed on. The next may rely on its stream name and schema.
    withheld: Option<AppendRowsRequest>,
}

impl Faults {
    /// Adds a rule, which counts calls from now on.
    pub fn add(&self, rule: Rule) {
        self.0.lock().rules.push(rule);
    }

    /// Drops the rules that are left.
    pub fn clear(&self) {
        self.0.lock().rules.clear();
    }

    /// How many rules have not been used up.
    pub fn pending(&self) -> usize {
        self.0.lock().rules.len()
    }

    /// How many calls of this kind were made, with or without a fault.
    pub fn calls(&self, call: Call) -> u64 {
        self.0.lock().calls.get(&call).copied().unwrap_or(0)
    }

    /// How many `AppendRows` connections were opened.
    pub fn connections(&self) -> u64 {
        self.0.lock().connections
    }

    /// For the facade and the server. No part of the API.
    #[doc(hidden)]
    pub fn inject_into(&self, backend: Backend) -> Backend {
        let write = Arc::new(Faulty { inner: backend.write, faults: self.clone() });
        let nosql = Arc::new(Faulty { inner: backend.nosql, faults: self.clone() });
        Backend { write, nosql, ..backend }
    }

    async fn apply<T>(&self, call: Call, proceed: impl Future<Output = Result<T>>) -> Result<T> {
        let fault = self.0.lock().next(call);
        suffer(fault, proceed).await
    }
}

async fn suffer<T>(fault: Option<Fault>, proceed: impl Future<Output = Result<T>>) -> Result<T> {
    let broken = || Status::new(Code::Unavailable, "a scripted fault has cut the connection");
    match fault {
        None | Some(Fault::RejectRow(_)) => proceed.await,
        Some(Fault::LoseReply) => {
            _ = proceed.await;
            Err(broken())
        }
        Some(Fault::Cut) => Err(broken()),
        Some(Fault::Quota) => Err(over_quota()),
        Some(Fault::Delay(delay)) => {
            tokio::time::sleep(delay).await;
            proceed.await
        }
        Some(Fault::Silence) => std::future::pending().await,
        Some(Fault::Fail(status)) => Err(status),
    }
}

fn over_quota() -> Status {
    Status::new(
        Code::ResourceExhausted,
        "Exceeds 'AppendRows throughput' quota, by a scripted fault",
    )
}

#[async_trait]
impl NosqlApi for Faulty<dyn NosqlApi> {
    async fn call(
        &self,
        request: nosql::Request,
    ) -> std::result::Result<nosql::Response, nosql::Error> {
        let call = match request.operation {
            Operation::Poll(_) => Call::Poll,
            Operation::Consumer(_) => Call::Group,
            _ => return self.inner.call(request).await,
        };
        self.faults.apply(call, async { Ok(self.inner.call(request).await) }).await?
    }
}

#[async_trait]
impl WriteApi for Faulty<dyn WriteApi> {
    async fn create_write_stream(&self, request: CreateWriteStreamRequest) -> Result<WriteStream> {
        self.faults.apply(Call::Create, self.inner.create_write_stream(request)).await
    }

    async fn get_write_stream(&self, request: GetWriteStreamRequest) -> Result<WriteStream> {
        self.faults.apply(Call::Get, self.inner.get_write_stream(request)).await
    }

    fn append_rows(
        &self,
        options: AppendOptions,
        requests: BoxStream<'static, AppendRowsRequest>,
    ) -> Responses<AppendRowsResponse> {
        self.faults.0.lock().connections += 1;
        let (forward, mut forwarded) = mpsc::channel(1);
        let forwarded = stream::poll_fn(move |context| forwarded.poll_recv(context)).boxed();
        let (faults, responses) = (self.faults.clone(), self.inner.append_rows(options, forwarded));
        let connection = Connection { faults, requests, forward, responses, withheld: None };
        stream::try_unfold(connection, Connection::next).boxed()
    }

    async fn flush_rows(&self, request: FlushRowsRequest) -> Result<FlushRowsResponse> {
        self.faults.apply(Call::Flush, self.inner.flush_rows(request)).await
    }

    async fn finalize_write_stream(
        &self,
        request: FinalizeWriteStreamRequest,
    ) -> Result<FinalizeWriteStreamResponse> {
        self.faults.apply(Call::Finalize, self.inner.finalize_write_stream(request)).await
    }

    async fn batch_commit_write_streams(
        &self,
        request: BatchCommitWriteStreamsRequest,
    ) -> Result<BatchCommitWriteStreamsResponse> {
        self.faults.apply(Call::Commit, self.inner.batch_commit_write_streams(request)).await
    }
}

impl Connection {
    async fn next(mut self) -> Result<Option<(AppendRowsResponse, Self)>> {
        let request = tokio::select! {
            request = self.requests.next() => request,
            ending = self.responses.next() => return ending.transpose().map(|_| None),
        };
        let Some(request) = request else { return Ok(None) };
        let request = inherit(request, self.withheld.take());
        let fault = self.faults.0.lock().next(Call::Append);
        let (status, row_errors) = match fault {
            Some(Fault::Quota) => (over_quota(), Vec::new()),
            Some(Fault::RejectRow(index)) => {
                let message = "A scripted fault has rejected this row.".into();
                let (index, code) = (index.cast_signed(), RowErrorCode::FieldsError.into());
                let problem = "Errors found while processing rows. Please refer to the row_errors \
                               field for details.";
                (
                    Status::new(Code::InvalidArgument, problem),
                    vec![RowError { index, code, message }],
                )
            }
            fault => {
                let pass_on = async {
                    // If the connection has ended, its responses say why.
                    self.forward.send(request).await.ok();
                    self.responses.next().await.transpose()
                };
                return Ok(suffer(fault, pass_on).await?.map(|response| (response, self)));
            }
        };
        let (response, write_stream) =
            (Some(Response::Error(status)), request.write_stream.clone());
        self.withheld = Some(request);
        let refusal =
            AppendRowsResponse { response, row_errors, write_stream, updated_schema: None };
        Ok(Some((refusal, self)))
    }
}

fn inherit(mut request: AppendRowsRequest, from: Option<AppendRowsRequest>) -> AppendRowsRequest {
    let Some(earlier) = from else { return request };
    if request.write_stream.is_empty() {
        request.write_stream = earlier.write_stream;
    }
    if request.default_missing_value_interpretation == 0 {
        request.default_missing_value_interpretation = earlier.default_missing_value_interpretation;
    }
    match (&mut request.rows, earlier.rows) {
        (
            Some(Rows::ProtoRows(ProtoData { writer_schema: own @ None, .. })),
            Some(Rows::ProtoRows(it)),
        ) => {
            *own = it.writer_schema;
        }
        (
            Some(Rows::ArrowRows(ArrowData { writer_schema: own @ None, .. })),
            Some(Rows::ArrowRows(it)),
        ) => {
            *own = it.writer_schema;
        }
        _ => {}
    }
    request
}
