//! BigQuery's REST API.

mod call;
mod catalog;
mod data;
mod jobs;
mod load;
mod upload;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use rowonce_transport::Page;
use rowonce_transport::remote::http_status;
use rowonce_wire::{Code, NameError, Status};
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use upload::Uploads;

use crate::App;

/// Holds 10,000 columns with the longest names and descriptions.
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_JSON_VALUES: usize = 250_000;
const PROJECT: &str = "/bigquery/v2/projects/{project}";

pub(crate) type Answer = Result<Response, Failure>;

/// A status, as the REST API reports it.
pub(crate) struct Failure(pub(crate) Status);

pub(crate) fn routes() -> Router<App> {
    catalog::routes().merge(data::routes()).merge(jobs::routes()).merge(upload::routes())
}

async fn read_body(body: Body) -> Result<Bytes, Failure> {
    let limit = MAX_BODY_BYTES >> 20;
    let unread = |error| invalid(format_args!("cannot read a body of up to {limit} MiB: {error}"));
    axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(unread)
}

pub(crate) async fn json_body(body: Body) -> Result<Value, Failure> {
    parse_json(&read_body(body).await?)
}

pub(crate) fn parse_json(body: &[u8]) -> Result<Value, Failure> {
    let not_json = |error| invalid(format_args!("the body is not JSON: {error}"));
    // As a tree, each value takes dozens of bytes, however short its text is.
    if body.iter().filter(|byte| b",[{".contains(byte)).count() > MAX_JSON_VALUES {
        return Err(invalid(format_args!("the body has more than {MAX_JSON_VALUES} values")));
    }
    serde_json::from_slice(body).map_err(not_json)
}

fn list(kind: &str, key: &str, page: Page<impl Serialize>) -> Response {
    let mut list = json!({ "kind": kind, key: page.items });
    if let Some(next) = page.next {
        list["nextPageToken"] = next.into();
    }
    reply(&list)
}

pub(crate) fn reply(resource: &impl Serialize) -> Response {
    json_response(serde_json::to_vec(resource).expect("a resource has only string keys"))
}

fn json_response(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, "application/json; charset=UTF-8")], body).into_response()
}

pub(crate) fn invalid(problem: impl std::fmt::Display) -> Failure {
    Failure(Status::new(Code::InvalidArgument, problem))
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl From<NameError> for Failure {
    fn from(error: NameError) -> Self {
        invalid(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (http, body) = http_status(&self.0);
        let mut response = (http, reply(&body)).into_response();
        // For the metrics and the log.
        response.extensions_mut().insert(self.0);
        response
    }
}

/// Google's JSON spells 64-bit numbers as strings, and takes either.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}
