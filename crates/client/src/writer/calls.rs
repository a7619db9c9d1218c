//! The calls with one answer that a writer makes.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use rowonce_append::stream::StreamKind;
use rowonce_append::writer::{Call, Reply};
use rowonce_rows::Schema;
use rowonce_transport::WriteApi;
use rowonce_wire::storage::write_stream::Type;
use rowonce_wire::storage::{
    BatchCommitWriteStreamsRequest, CreateWriteStreamRequest, FinalizeWriteStreamRequest,
    FlushRowsRequest, GetWriteStreamRequest, WriteStream,
};
use rowonce_wire::{Code, Status, TableName};

use super::shared::Shared;
use crate::{CheckpointError, Client, Error, Result};

const MAX_CALLS_AHEAD: usize = 15;

/// Only a failure of the checkpoints is the outer error.
type Answer = Result<Result<Reply, Status>>;

/// The call that the core waits for, and those that it will ask for next.
#[derive(Default)]
pub(super) struct Calls {
    answers: FuturesOrdered<BoxFuture<'static, Answer>>,
    ahead: VecDeque<Call>,
    awaited: Option<Call>,
    failed: Option<Call>,
}

impl Calls {
    pub(super) fn start(&mut self, shared: &Arc<Shared>, call: Call) {
        // All creations are alike, and those that ran beside a failed one have probably failed too.
        let is_retry = self.failed.take().is_some_and(|failed| failed == call);
        if is_retry || self.ahead.pop_front_if(|ahead| *ahead == call).is_none() {
            self.answers.push_front(perform(shared.clone(), call.clone()).boxed());
        }
        self.awaited = Some(call);
    }

    pub(super) fn start_ahead(&mut self, shared: &Arc<Shared>, behind: impl Iterator<Item = Call>) {
        for call in behind.take(MAX_CALLS_AHEAD).skip(self.ahead.len()) {
            self.answers.push_back(perform(shared.clone(), call.clone()).boxed());
            self.ahead.push_back(call);
        }
    }

    /// None if the core waits for no call. Safe to cancel.
    pub(super) async fn answer(&mut self) -> Option<Answer> {
        let answer = self.awaited.is_some().then(|| self.answers.next())?.await;
        self.failed = self.awaited.take().filter(|_| matches!(answer, Some(Ok(Err(_)))));
        answer
    }
}

async fn perform(shared: Arc<Shared>, call: Call) -> Answer {
    let client = &shared.client;
    let Call::Save { expected, new } = call else {
        return Ok(client.attempt(ask(&*client.backend().write, call)).await);
    };
    let options = &shared.options;
    let swap = options.checkpoints.compare_and_swap(
        &options.checkpoint_key,
        expected.as_deref(),
        Some(&new),
    );
    Ok(Ok(Reply::Saved { swapped: use_checkpoints(client, swap).await? }))
}

/// One call on the checkpoints, which ends by the reply timeout.
pub(super) async fn use_checkpoints<T>(
    client: &Client,
    call: impl Future<Output = Result<T, CheckpointError>>,
) -> Result<T> {
    let limit = client.config().reply_timeout;
    let silent = || Err(format!("the checkpoints did not answer within {limit:?}").into());
    let outcome = tokio::time::timeout(limit, call).await.unwrap_or_else(|_| silent());
    outcome.map_err(|error| Error::Checkpoint(error.to_string()))
}

/// What a writer needs to know of its table.
pub(super) struct Description {
    pub(super) schema: Schema,
    pub(super) region: String,
    /// Tells the table from an earlier one of the same name.
    pub(super) created: String,
}

/// Asks the default stream, which any writer may do.
pub(super) async fn describe(client: &Client, table: &TableName) -> Result<Description> {
    let (name, mut lag) = (table.default_stream().to_string(), client.retries_for_lag());
    let stream = loop {
        match client.write_stream(&name).await {
            // Google's REST API knows a new table before its storage API does.
            Err(Error::Refused(status))
                if status.code() == Code::NotFound
                    && !client.config().metadata_lag.is_zero()
                    && matches!(client.find_table(&table.path()).await, Ok(Some(_))) =>
            {
                lag.wait(status).await?;
            }
            outcome => break outcome?,
        }
    };
    let schema = match &stream.table_schema {
        Some(schema) => schema.try_into()?,
        // v1beta2 cannot be asked for it.
        None => client.table(&table.path()).await?.schema,
    };
    Ok(Description {
        schema,
        region: stream.location,
        created: stream.create_time.unwrap_or_default().to_string(),
    })
}

async fn ask(transport: &dyn WriteApi, call: Call) -> Result<Reply, Status> {
    Ok(match call {
        Call::Create(table, kind) => {
            let r#type = match kind {
                StreamKind::Pending => Type::Pending,
                StreamKind::Buffered => Type::Buffered,
                StreamKind::Committed | StreamKind::Default => Type::Committed,
            };
            let write_stream = Some(WriteStream { r#type: r#type.into(), ..Default::default() });
            let request = CreateWriteStreamRequest { parent: table.path(), write_stream };
            let name = transport.create_write_stream(request).await?.name.parse();
            Reply::Created(name.map_err(|error| Status::new(Code::InvalidArgument, error))?)
        }
        Call::Get(stream) => {
            let request = GetWriteStreamRequest { name: stream.to_string(), ..Default::default() };
            let stream = transport.get_write_stream(request).await?;
            Reply::Found { committed: stream.commit_time.is_some() }
        }
        Call::Finalize(stream) => {
            let request = FinalizeWriteStreamRequest { name: stream.to_string() };
            let rows = transport.finalize_write_stream(request).await?.row_count;
            Reply::Finalized(rows.cast_unsigned())
        }
        Call::Flush(stream, offset) => {
            let (write_stream, offset) = (stream.to_string(), Some(offset.cast_signed()));
            transport.flush_rows(FlushRowsRequest { write_stream, offset }).await?;
            Reply::Flushed
        }
        Call::Commit(table, streams) => {
            let write_streams = streams.iter().map(ToString::to_string).collect();
            let request = BatchCommitWriteStreamsRequest { parent: table.path(), write_streams };
            let response = transport.batch_commit_write_streams(request).await?;
            if response.commit_time.is_none() && response.stream_errors.is_empty() {
                return Err(Status::new(
                    Code::Internal,
                    "a commit had neither a time nor an error",
                ));
            }
            Reply::Committed(response.stream_errors)
        }
        Call::Save { .. } => unreachable!("a save goes to the checkpoints"),
    })
}
