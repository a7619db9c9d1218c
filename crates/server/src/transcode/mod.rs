//! Serves any unary gRPC method over REST too, by the HTTP rule in its proto.

mod request;
mod rule;

use std::time::Instant;

use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use prost_reflect::{DynamicMessage, SerializeOptions};
use rowonce_transport::Result;
use rowonce_transport::remote::http_status;
use rowonce_wire::{Code, Status, invalid};
pub(crate) use rule::Rule;
use serde_json::Value;

use crate::App;
use crate::body::whole_body;
use crate::grpc::{MAX_UNARY_BYTES, Survey};
use crate::rest::{parse_json, reply};
use crate::services::Method;

pub(crate) async fn answer(State(app): State<App>, request: Request) -> Response {
    let ((mut head, body), began) = (request.into_parts(), Instant::now());
    let path = Path::<String>::from_request_parts(&mut head, &app).await;
    let found =
        path.ok().and_then(|path| app.services.route(&head.method, &format!("/v1/{}", *path)));
    let Some((method, rule, names)) = found else {
        let unknown = format!("rowonce does not serve {} {}", head.method, head.uri.path());
        return failure(&Status::new(Code::Unimplemented, unknown));
    };
    let respond = async {
        let Query(parameters) =
            Query::<Vec<(String, String)>>::try_from_uri(&head.uri).map_err(invalid)?;
        let wants_numbers = parameters.iter().any(|(name, value)| {
            matches!(&name[..], "$alt" | "alt") && value.contains("enum-encoding=int")
        });
        let (input, mut body) = (method.descriptor.input(), body);
        let too_large = || invalid(format_args!("a body may have {} MiB", MAX_UNARY_BYTES >> 20));
        let received =
            whole_body(&mut body, &app.budgets, MAX_UNARY_BYTES).await?.ok_or_else(too_large)?;
        let json = match received.bytes.trim_ascii() {
            [] => None,
            text => Some(parse_json(text).map_err(|failure| failure.0)?),
        };
        let request = request::encode(&input, rule, names, parameters, json)?;
        let _share = app
            .budgets
            .answering(Survey::of_type(input.full_name(), &request)?.decoded_bytes)
            .await;
        drop(received);
        to_json(method, request, wants_numbers).await
    };
    let outcome = respond.await;
    app.metrics.record(method.descriptor.name(), began, outcome.as_ref().err());
    outcome.map_or_else(|status| failure(&status), |json| reply(&json))
}

async fn to_json(method: &Method, request: Vec<u8>, wants_numbers: bool) -> Result<Value> {
    let response: DynamicMessage = method.call(request).await?;
    let options = SerializeOptions::new().use_enum_numbers(wants_numbers);
    let json = response.serialize_with_options(serde_json::value::Serializer, &options);
    json.map_err(|error| Status::new(Code::Internal, error))
}

/// As Google's APIs report it, of which BigQuery's differs a little.
fn failure(status: &Status) -> Response {
    let (mut http, mut body) = http_status(status);
    if status.code() == Code::Aborted {
        http = StatusCode::CONFLICT;
    }
    body["error"]["code"] = http.as_u16().into();
    body["error"].as_object_mut().map(|error| error.remove("errors"));
    (http, reply(&body)).into_response()
}
