//! Oracle NoSQL's HTTP protocol.

mod login;
mod outbox;

use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
pub(crate) use login::is_login;
pub(crate) use outbox::Outbox;
use prometheus_client::metrics::gauge::Gauge;
use rowonce_transport::NosqlApi;
use rowonce_wire::nosql::http::{
    COMPARTMENT, DATA_PATH, NAMESPACE, PROJECT, REQUEST_ID, SECURITY_PATH,
};
use rowonce_wire::nosql::{self, Error, ErrorCode, MAX_REQUEST_BYTES, Operation};
use rowonce_wire::{Code, Status};
use tokio::sync::OwnedSemaphorePermit;

use crate::App;
use crate::body::whole_body;

/// Bit 0 of the features lets clients send metadata with a row.
const VERSION: &str = "proxy=1.0.0 kv=1.0.0 features=1";
/// From this size on, decoding would hold up other calls on its thread.
const DECODE_ASIDE_BYTES: usize = 256 << 10;
/// How long the rest of a refused request is read.
const DISCARD_FOR: Duration = Duration::from_secs(5);

type Result<T> = std::result::Result<T, Error>;

pub(crate) fn routes() -> Router<App> {
    login::routes().route(DATA_PATH, post(data).head(probe))
}

pub(crate) fn is_route(request: &Request) -> bool {
    let path = request.uri().path();
    path == DATA_PATH || path.starts_with(SECURITY_PATH)
}

/// Oracle's clients show an error's text only if it comes as NSON, or from the login.
pub(crate) async fn refuse(request: Request, status: Status) -> Response {
    let (head, body) = request.into_parts();
    discard(body).await;
    match (head.method, status.code()) {
        (Method::POST, _) => failure(&head.headers, &status.into()),
        (_, Code::Unauthenticated) => (StatusCode::UNAUTHORIZED, status.message).into_response(),
        _ => (StatusCode::FORBIDDEN, status.message).into_response(),
    }
}

async fn probe(headers: HeaderMap) -> Response {
    reply(&headers, 0, Body::empty())
}

async fn data(State(app): State<App>, headers: HeaderMap, body: Body) -> Response {
    let (began, mut method) = (Instant::now(), "NoSQL");
    let outcome = async {
        let (request, share) = receive(&app, &headers, body).await?;
        method = name(&request.operation);
        let can_repeat = matches!(request.operation, Operation::Poll(_) | Operation::Get { .. });
        let response = match &request.operation {
            // One that holds a share would keep others waiting with it.
            Operation::Poll(poll) if poll.wait_ms > 0 && share.is_none() => {
                wait(&app, request).await?
            }
            _ => app.warehouse.call(without_wait(request)).await?,
        };
        drop(share);
        let encoded = app.outbox.encode(&response);
        let (length, body) = (encoded.len(), app.outbox.send(encoded, can_repeat)?);
        if let nosql::Response::Poll(poll) = &response {
            let events = poll.messages.iter().map(|message| message.events.len() as u64);
            app.metrics.polled_events.inc_by(events.sum());
        }
        Ok(reply(&headers, length, body))
    };
    let outcome: Result<_> = outcome.await;
    app.metrics.record_nosql(method, began, outcome.as_ref().err());
    outcome.unwrap_or_else(|error| failure(&headers, &error))
}

/// The request, and its share of the memory for decoded requests if it is large.
async fn receive(
    app: &App,
    headers: &HeaderMap,
    mut body: Body,
) -> Result<(nosql::Request, Option<OwnedSemaphorePermit>)> {
    let Some(received) = whole_body(&mut body, &app.budgets, MAX_REQUEST_BYTES).await? else {
        discard(body).await;
        return Err(nosql::Request::too_large());
    };
    let bytes = Bytes::from_owner(received);
    let size = decode(&bytes, |bytes| nosql::Request::decoded_size(bytes)).await?;
    let share = app.budgets.answering(size).await;
    let mut request = decode(&bytes, nosql::Request::decode).await??;
    request.compartment = text(headers, COMPARTMENT)?.or(text(headers, NAMESPACE)?);
    request.project = text(headers, PROJECT)?.or_else(|| app.project.clone());
    Ok((request, share))
}

async fn decode<T: Send + 'static>(bytes: &Bytes, work: fn(&Bytes) -> T) -> Result<T> {
    if bytes.len() < DECODE_ASIDE_BYTES {
        return Ok(work(bytes));
    }
    let bytes = bytes.clone();
    let done = tokio::task::spawn_blocking(move || work(&bytes)).await;
    done.map_err(|error| Error::new(ErrorCode::SERVER_ERROR, error))
}

/// A poll that is cut short is like one whose answer was lost: the client's cursor still holds.
async fn wait(app: &App, poll: nosql::Request) -> Result<nosql::Response> {
    struct Open<'a>(&'a Gauge);
    impl Drop for Open<'_> {
        fn drop(&mut self) {
            self.0.dec();
        }
    }
    app.metrics.open_polls.inc();
    let _open = Open(&app.metrics.open_polls);
    tokio::select! {
        outcome = app.warehouse.call(poll) => outcome,
        () = app.drain_begun() => {
            Err(Error::new(ErrorCode::SERVICE_UNAVAILABLE, "the server is stopping; poll again"))
        }
    }
}

fn without_wait(mut request: nosql::Request) -> nosql::Request {
    if let Operation::Poll(poll) = &mut request.operation {
        poll.wait_ms = 0;
    }
    request
}

fn text(headers: &HeaderMap, name: &str) -> Result<Option<String>> {
    let value = headers.get(name).filter(|value| !value.is_empty());
    let text = value.map(|value| String::from_utf8(value.as_bytes().into())).transpose();
    text.map_err(|_| Error::new(ErrorCode::ILLEGAL_ARGUMENT, format!("{name} is not UTF-8")))
}

/// A client that is still sending when its connection closes sees a reset, not the answer.
async fn discard(mut body: Body) {
    let read = async { while let Some(Ok(_)) = body.frame().await {} };
    tokio::time::timeout(DISCARD_FOR, read).await.ok();
}

fn failure(request: &HeaderMap, error: &Error) -> Response {
    let encoded = error.encode();
    reply(request, encoded.len(), encoded.into())
}

fn reply(request: &HeaderMap, length: usize, body: Body) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    headers.insert(CONTENT_LENGTH, length.into());
    headers.insert("x-nosql-version", HeaderValue::from_static(VERSION));
    headers.insert("x-nosql-serial-version", nosql::SERIAL_VERSION.into());
    if let Some(id) = request.get(REQUEST_ID) {
        headers.insert(REQUEST_ID, id.clone());
    }
    response
}

/// For the metrics. Callers cannot add series by sending other opcodes.
fn name(operation: &Operation) -> &'static str {
    match operation {
        Operation::Consumer(_) => "NoSQL Consumer",
        Operation::Poll(_) => "NoSQL Poll",
        Operation::Table(_) => "NoSQL TableRequest",
        Operation::GetTable { .. } => "NoSQL GetTable",
        Operation::ListTables { .. } => "NoSQL ListTables",
        Operation::Get { .. } => "NoSQL Get",
        Operation::Put(_) => "NoSQL Put",
        Operation::Delete(_) => "NoSQL Delete",
        Operation::WriteMultiple(_) => "NoSQL WriteMultiple",
        _ => "NoSQL",
    }
}
