//! An `AppendRows` connection whose responses are matched to their requests, first in, first out.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rowonce_transport::{AppendOptions, Responses};
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Code, Status};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::Client;

type Response = Result<AppendRowsResponse, Status>;

/// Dropping it cancels the call and stops its task.
pub(crate) struct Connection {
    requests: mpsc::UnboundedSender<AppendRowsRequest>,
    state: Arc<Mutex<State>>,
    reader: AbortHandle,
}

/// The response to one request, or the failure of its connection.
pub(crate) struct Answer(oneshot::Receiver<Response>);

struct State {
    waiting: VecDeque<(usize, oneshot::Sender<Response>)>,
    bytes: usize,
    /// When a response last came, or one began to be owed.
    since: Instant,
    failure: Option<Status>,
}

impl Client {
    /// Opens a bare connection. The caller bounds how many requests are queued.
    pub(crate) fn connect(
        &self,
        options: AppendOptions,
    ) -> (mpsc::UnboundedSender<AppendRowsRequest>, Responses<AppendRowsResponse>) {
        let (requests, mut queued) = mpsc::unbounded_channel();
        let queued = stream::poll_fn(move |context| queued.poll_recv(context)).boxed();
        (requests, self.backend().write.append_rows(options, queued))
    }
}

impl Connection {
    /// `on_failure` is called unless the connection is dropped first.
    pub(crate) fn open(
        client: &Client,
        options: AppendOptions,
        on_failure: impl FnOnce(Status) + Send + 'static,
    ) -> Self {
        let (requests, responses) = client.connect(options);
        let state = State { waiting: [].into(), bytes: 0, since: Instant::now(), failure: None };
        let state = Arc::new(Mutex::new(state));
        let (shared, patience) = (state.clone(), client.config().reply_timeout);
        let reader = tokio::spawn(async move {
            let failure = read(&shared, responses, patience).await;
            shared.lock().failure = Some(failure.clone());
            // Whoever learns of the failure from an answer then finds it handled.
            let waiting = std::mem::take(&mut shared.lock().waiting);
            on_failure(failure.clone());
            waiting.into_iter().for_each(|(_, answer)| drop(answer.send(Err(failure.clone()))));
        });
        Self { requests, state, reader: reader.abort_handle() }
    }

    pub(crate) fn send(&self, request: AppendRowsRequest, bytes: usize) -> Answer {
        let ((answer, receiver), mut state) = (oneshot::channel(), self.state.lock());
        if let Some(failure) = &state.failure {
            answer.send(Err(failure.clone())).ok();
            return Answer(receiver);
        }
        if state.waiting.is_empty() {
            state.since = Instant::now();
        }
        state.waiting.push_back((bytes, answer));
        state.bytes += bytes;
        // If the connection has ended, its responses say why.
        self.requests.send(request).ok();
        Answer(receiver)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state.lock().failure.is_none() && !self.reader.is_finished()
    }

    /// The unanswered requests, and their bytes.
    pub(crate) fn load(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.waiting.len(), state.bytes)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        // After a failure the task ends by itself, once it has told everyone.
        if state.failure.is_none() {
            self.reader.abort();
            state.waiting.clear();
        }
    }
}

impl Future for Answer {
    type Output = Response;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Response> {
        let cancelled = |_| Err(Status::new(Code::Cancelled, "the connection was closed"));
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(cancelled))
    }
}

pub(crate) fn closed_by_destination() -> Status {
    Status::new(Code::Unavailable, "the destination closed the connection")
}

async fn read(
    state: &Mutex<State>,
    mut responses: Responses<AppendRowsResponse>,
    patience: Duration,
) -> Status {
    loop {
        let waited = |state: &State| state.waiting.front().map(|_| state.since.elapsed());
        let left = patience.saturating_sub(waited(&state.lock()).unwrap_or_default());
        let response = match tokio::time::timeout(left, responses.next()).await {
            Ok(Some(Ok(response))) => response,
            Ok(Some(Err(status))) => return status,
            Ok(None) => return closed_by_destination(),
            Err(_) if waited(&state.lock()) < Some(patience) => continue,
            Err(_) => {
                let problem = format_args!("the destination was silent for {patience:?}");
                return Status::new(Code::DeadlineExceeded, problem);
            }
        };
        let mut state = state.lock();
        let Some((bytes, answer)) = state.waiting.pop_front() else {
            return Status::new(Code::Internal, "the destination answered a request never sent");
        };
        (state.bytes, state.since) = (state.bytes - bytes, Instant::now());
        answer.send(Ok(response)).ok();
    }
}
