//! One `AppendRows` call, for callers who build their requests themselves.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use parking_lot::Mutex;
use prost::Message;
use rowonce_transport::{ApiVersion, AppendOptions, HeaderMap};
use rowonce_wire::storage::append_rows_request::{ArrowData, ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Code, Status, StreamName};
use tokio::runtime::Handle;

use crate::connection::{Answer, Connection};
use crate::{Client, Error, Result};

const MAX_UNANSWERED_REQUESTS: usize = 100_000;
const MAX_UNANSWERED_BYTES: usize = 1 << 30;

/// Sends requests to one write stream and hands back their responses, like its namesake in Python.
///
/// It resends nothing; the writers do that. The first [`send`](Self::send) connects. After a failed
/// connection, the next one connects again on v1, while on v1beta2 the failure closes the stream.
/// The version is that of the client. Dropping the stream closes it.
pub struct AppendRowsStream {
    client: Client,
    template: AppendRowsRequest,
    stream: StreamName,
    headers: HeaderMap,
    runtime: Handle,
    shared: Arc<Shared>,
}

/// The outcome of one append. Dropping it changes nothing for the request.
#[must_use = "only this tells whether the rows were stored"]
pub struct AppendFuture {
    answer: std::result::Result<Answer, AppendError>,
    shared: Arc<Shared>,
}

/// Why an append is not known to be stored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AppendError {
    /// The destination stored none of its rows, and the stream stays open.
    #[error("{status}")]
    #[non_exhaustive]
    Rejected {
        /// The response's error.
        status: Status,
        /// The whole response, with any row errors.
        response: Box<AppendRowsResponse>,
    },
    /// The connection failed before the response. The rows may be stored.
    #[error("{0}")]
    Connection(Status),
    /// The stream was closed, for this reason if any. If the request was sent, it may be stored.
    #[error("the stream is closed{}", .0.as_ref().map(|why| format!(": {why}")).unwrap_or_default())]
    Closed(Option<Status>),
    /// The request was not sent.
    #[error("{0}")]
    NotSent(String),
}

type Callback = Box<dyn FnOnce(Option<&Status>) + Send>;

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Set under the lock of `state`.
    reason: OnceLock<Option<Status>>,
}

#[derive(Default)]
struct State {
    connection: Option<Connection>,
    callbacks: Vec<Callback>,
}

impl AppendRowsStream {
    /// `template` needs a stream name and a writer schema, and takes no rows. It fills in what the
    /// first request of each connection leaves unset. `metadata` travels as request headers.
    pub fn new(
        client: &Client,
        template: AppendRowsRequest,
        metadata: &[(&str, &str)],
    ) -> Result<Self> {
        let refuse = |problem: &str| Error::Config(problem.into());
        let (has_schema, has_rows) = match &template.rows {
            Some(Rows::ProtoRows(ProtoData { writer_schema, rows })) => {
                (writer_schema.is_some(), rows.as_ref().is_some_and(|rows| !rows.is_empty()))
            }
            Some(Rows::ArrowRows(data)) => (data.writer_schema.is_some(), data.rows.is_some()),
            None => (false, false),
        };
        if template.write_stream.is_empty() || !has_schema {
            return Err(refuse("the template needs a write_stream and a writer_schema"));
        }
        if has_rows {
            return Err(refuse("the template takes no rows; pass them to send"));
        }
        let mut headers = HeaderMap::new();
        for &(name, value) in metadata {
            // The value is never echoed, since it may be a secret.
            let invalid = || refuse(&format!("the metadata {name:?} is not a valid header"));
            let name = http::HeaderName::try_from(name).map_err(|_| invalid())?;
            headers.append(name, value.try_into().map_err(|_| invalid())?);
        }
        Ok(Self {
            client: client.clone(),
            stream: template.write_stream.parse()?,
            template,
            headers,
            runtime: Handle::try_current()
                .map_err(|_| refuse("make an AppendRowsStream inside a tokio runtime"))?,
            shared: Arc::default(),
        })
    }

    /// Queues a request at once, behind all earlier ones. Responses come in the same order.
    ///
    /// It refuses a request while 100,000 of them, or a GiB, are unanswered.
    pub fn send(&self, request: AppendRowsRequest) -> AppendFuture {
        AppendFuture { answer: self.queue(request), shared: self.shared.clone() }
    }

    /// Whether a connection is open. None is before the first send.
    pub fn is_active(&self) -> bool {
        self.shared.state.lock().connection.as_ref().is_some_and(Connection::is_open)
    }

    /// Calls this once with the reason when the stream closes, or now if it has.
    pub fn add_close_callback(&self, callback: impl FnOnce(Option<&Status>) + Send + 'static) {
        let mut state = self.shared.state.lock();
        match self.shared.reason.get() {
            None => state.callbacks.push(Box::new(callback)),
            Some(reason) => {
                drop(state);
                callback(reason.as_ref());
            }
        }
    }

    /// Cancels the call without waiting for responses, so pending futures fail as
    /// [`Closed`](AppendError::Closed). No reason means that it is intended. A repeat does nothing.
    pub fn close(&self, reason: Option<Status>) {
        self.shared.close(reason);
    }

    fn queue(&self, mut request: AppendRowsRequest) -> std::result::Result<Answer, AppendError> {
        let named = &request.write_stream;
        if !named.is_empty() && named.parse().ok().as_ref() != Some(&self.stream) {
            let stream = &self.stream;
            return Err(AppendError::NotSent(format!("this writes to {stream}, not to {named}")));
        }
        let mut state = self.shared.state.lock();
        if let Some(reason) = self.shared.reason.get() {
            return Err(AppendError::Closed(reason.clone()));
        }
        let reconnects = self.client.config().api == ApiVersion::V1;
        state.connection.take_if(|connection| reconnects && !connection.is_open());
        if state.connection.is_none() {
            request = self.complete(request);
        }
        let connection = state.connection.get_or_insert_with(|| self.connect(reconnects));
        let (bytes, (requests, queued_bytes)) = (request.encoded_len(), connection.load());
        if requests >= MAX_UNANSWERED_REQUESTS || queued_bytes >= MAX_UNANSWERED_BYTES {
            let problem = "too many requests are unanswered; wait for some before sending more";
            return Err(AppendError::NotSent(problem.into()));
        }
        Ok(connection.send(request, bytes))
    }

    fn connect(&self, reconnects: bool) -> Connection {
        let _inside = self.runtime.enter();
        let routing = Some(("write_stream", self.template.write_stream.clone()));
        let options = AppendOptions { routing, headers: self.headers.clone(), gzip: false };
        let shared = Arc::downgrade(&self.shared);
        Connection::open(&self.client, options, move |failure| {
            if let Some(shared) = shared.upgrade().filter(|_| !reconnects) {
                shared.close(Some(failure));
            }
        })
    }

    fn complete(&self, request: AppendRowsRequest) -> AppendRowsRequest {
        let mut first = self.template.clone();
        first.rows = match (first.rows, request.rows) {
            (Some(Rows::ProtoRows(base)), Some(Rows::ProtoRows(own))) => {
                let writer_schema = own.writer_schema.or(base.writer_schema);
                Some(Rows::ProtoRows(ProtoData { writer_schema, ..own }))
            }
            (Some(Rows::ArrowRows(base)), Some(Rows::ArrowRows(own))) => {
                let writer_schema = own.writer_schema.or(base.writer_schema);
                Some(Rows::ArrowRows(ArrowData { writer_schema, ..own }))
            }
            (base, own) => own.or(base),
        };
        first.offset = request.offset.or(first.offset);
        first.missing_value_interpretations.extend(request.missing_value_interpretations);
        if request.default_missing_value_interpretation != 0 {
            first.default_missing_value_interpretation =
                request.default_missing_value_interpretation;
        }
        if !request.trace_id.is_empty() {
            first.trace_id = request.trace_id;
        }
        first
    }
}

impl Shared {
    fn close(&self, reason: Option<Status>) {
        let mut state = self.state.lock();
        let reason = self.reason.get_or_init(|| reason);
        let State { connection, callbacks } = std::mem::take(&mut *state);
        // Callbacks may call the stream.
        drop((state, connection));
        callbacks.into_iter().for_each(|callback| callback(reason.as_ref()));
    }
}

impl Drop for AppendRowsStream {
    fn drop(&mut self) {
        self.close(None);
    }
}

impl Future for AppendFuture {
    type Output = std::result::Result<AppendRowsResponse, AppendError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = self.answer.as_mut().map_err(|error| error.clone())?;
        Poll::Ready(match (ready!(answer.poll_unpin(context)), self.shared.reason.get()) {
            (Ok(response), _) => match &response.response {
                Some(Response::Error(status)) => {
                    Err(AppendError::Rejected { status: status.clone(), response: response.into() })
                }
                _ => Ok(response),
            },
            (Err(status), Some(reason)) if status.code() == Code::Cancelled => {
                Err(AppendError::Closed(reason.clone()))
            }
            (Err(status), _) => Err(AppendError::Connection(status)),
        })
    }
}

impl fmt::Debug for AppendRowsStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AppendRowsStream").field(&self.template.write_stream).finish()
    }
}

impl fmt::Debug for AppendFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AppendFuture").finish_non_exhaustive()
    }
}
