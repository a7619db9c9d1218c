//! One `AppendRows` call.

use std::collections::VecDeque;
use std::future::ready;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rowonce_rows::arrow::ipc;
use rowonce_transport::remote::to_tonic;
use rowonce_transport::{AppendOptions, Responses};
use rowonce_wire::storage::append_rows_request::Rows;
use rowonce_wire::storage::append_rows_response::Response as Outcome;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Code, Status};
use tonic::Streaming;
use tower::service_fn;

use super::receive::{Limit, Receiver};
use super::{decode, unread};
use crate::App;

const MAX_OPEN_CALLS: i64 = 5000;

/// What the reading side tells the answering side.
#[derive(Default)]
struct Ledger {
    unanswered: VecDeque<Unanswered>,
    /// Why no more requests are read. It ends the call, once the earlier ones are answered.
    ending: Option<Status>,
}

struct Unanswered {
    read_at: Instant,
    rows: u64,
    bytes: u64,
}

struct Call {
    app: App,
    ledger: Arc<Mutex<Ledger>>,
    responses: Responses<AppendRowsResponse>,
}

pub(super) async fn serve(app: App, call: Request) -> Response {
    if app.metrics.append_connections.get() >= MAX_OPEN_CALLS {
        let problem =
            format!("{MAX_OPEN_CALLS} AppendRows calls are open; close some, or multiplex");
        return to_tonic(Status::new(Code::ResourceExhausted, problem)).into_http();
    }
    let (head, body) = call.into_parts();
    let mut call = Some(Call::start(app.clone(), Receiver::new(body, &app.budgets, Limit::APPEND)));
    // tonic checks the headers and writes the responses. The body is read here, within a budget.
    let service = service_fn(|_: tonic::Request<Streaming<()>>| {
        let call = call.take().expect("a service is called once");
        ready(Ok(tonic::Response::new(stream::try_unfold(call, Call::next).boxed())))
    });
    let response = super::grpc().streaming(service, Request::from_parts(head, Body::empty())).await;
    response.map(|body| unread::watched(Body::new(body)))
}

impl Call {
    fn start(app: App, receiver: Receiver) -> Self {
        let ledger = Arc::new(Mutex::new(Ledger::default()));
        let requests = stream::unfold((receiver, app.clone(), ledger.clone()), |state| async {
            let (mut receiver, app, ledger) = state;
            read(&mut receiver, &app, &ledger).await.map(|it| (it, (receiver, app, ledger)))
        });
        let responses = app.backend.write.append_rows(AppendOptions::default(), requests.boxed());
        app.metrics.append_connections.inc();
        Self { app, ledger, responses }
    }

    async fn next(mut self) -> tonic::Result<Option<(AppendRowsResponse, Self)>> {
        let response = self.responses.next().await;
        let (request, response) = {
            let mut ledger = self.ledger.lock();
            (ledger.unanswered.pop_front(), response.or_else(|| ledger.ending.take().map(Err)))
        };
        let Some(response) = response else { return Ok(None) };
        let failure = match &response {
            Err(status) | Ok(AppendRowsResponse { response: Some(Outcome::Error(status)), .. }) => {
                Some(status)
            }
            Ok(_) => None,
        };
        let metrics = &self.app.metrics;
        metrics.record(
            "AppendRows",
            request.as_ref().map_or_else(Instant::now, |it| it.read_at),
            failure,
        );
        if let (Some(request), None) = (request, failure) {
            metrics.appended_rows.inc_by(request.rows);
            metrics.appended_bytes.inc_by(request.bytes);
        }
        Ok(Some((response.map_err(to_tonic)?, self)))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.app.metrics.append_connections.dec();
    }
}

async fn read(
    receiver: &mut Receiver,
    app: &App,
    ledger: &Mutex<Ledger>,
) -> Option<AppendRowsRequest> {
    let received = tokio::select! {
        biased;
        // Not UNAVAILABLE, which Python's client cannot take as the answer to a first request.
        () = app.drain_begun() => {
            Err(Status::new(Code::Aborted, "Closing the stream because server is restarted"))
        }
        received = receiver.next() => received,
    };
    let end = |status| ledger.lock().ending = Some(status);
    let message = received.map_err(end).ok()??;
    let bytes = message.bytes.len();
    let request = decode::append(message).map_err(end).ok()?;
    let rows = match &request.rows {
        Some(Rows::ProtoRows(data)) => data.rows.as_ref().map(|rows| rows.len() as u64),
        Some(Rows::ArrowRows(data)) => {
            data.rows.as_ref().and_then(|rows| ipc::count_rows(&rows.serialized_record_batch))
        }
        None => None,
    };
    let (rows, bytes) = (rows.unwrap_or(0), bytes as u64);
    ledger.lock().unanswered.push_back(Unanswered { read_at: Instant::now(), rows, bytes });
    Some(request)
}
