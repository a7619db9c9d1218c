//! BigQuery's REST API.

mod catalog;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use rowonce_transport::remote::http_status;
use rowonce_wire::{Code, NameError, Status};
use serde::Serialize;
use serde_json::Value;

use crate::App;

/// Holds 10,000 columns with the longest names and descriptions.
const MAX_BODY_BYTES: usize = 16 << 20;

pub(crate) type Answer = Result<Response, Failure>;

/// A status, as the REST API reports it.
pub(crate) struct Failure(pub(crate) Status);

pub(crate) fn routes() -> Router<App> {
    catalog::routes()
}

pub(crate) async fn json_body(body: Body) -> Result<Value, Failure> {
    let limit = MAX_BODY_BYTES >> 20;
    let unread = |error| invalid(format_args!("cannot read a body of up to {limit} MiB: {error}"));
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(unread)?;
    serde_json::from_slice(&body)
        .map_err(|error| invalid(format_args!("the body is not JSON: {error}")))
}

pub(crate) fn reply(resource: &impl Serialize) -> Response {
    let body = serde_json::to_vec(resource).expect("a resource has only string keys");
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
