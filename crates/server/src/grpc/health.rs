//! The standard health service.

use std::future::ready;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::{StreamExt, stream};
use tower::service_fn;

use super::grpc;
use crate::App;

const SERVING: i32 = 1;
const NOT_SERVING: i32 = 2;
const SERVICE_UNKNOWN: i32 = 3;

/// A request holds a name and a response a number, each as field 1: prost's `String` and `i32`.
pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/grpc.health.v1.Health/Check", post(check))
        .route("/grpc.health.v1.Health/Watch", post(watch))
}

async fn check(State(app): State<App>, call: Request) -> Response {
    let service = service_fn(|name: tonic::Request<String>| {
        ready(match status(&app, name.get_ref()) {
            SERVICE_UNKNOWN => Err(tonic::Status::not_found("rowonce has no such service")),
            known => Ok(tonic::Response::new(known)),
        })
    });
    grpc().unary(service, call).await.map(Body::new)
}

async fn watch(State(app): State<App>, call: Request) -> Response {
    let service = service_fn(|name: tonic::Request<String>| {
        let (now, app) = (status(&app, name.get_ref()), app.clone());
        let later = stream::once(async move {
            app.drain_begun().await;
            NOT_SERVING
        });
        ready(Ok(tonic::Response::new(stream::iter([now]).chain(later).map(Ok).boxed())))
    });
    grpc().server_streaming(service, call).await.map(Body::new)
}

fn status(app: &App, service: &str) -> i32 {
    let ours =
        service.strip_prefix("google.cloud.bigquery.storage.").and_then(|it| it.split_once('.'));
    let is_ours = matches!(ours, Some(("v1" | "v1beta2", "BigQueryWrite" | "BigQueryRead")));
    let is_ours = is_ours || app.services.has(service);
    match *app.draining.borrow() {
        _ if !is_ours && !service.is_empty() => SERVICE_UNKNOWN,
        false if app.warehouse.is_in_touch() => SERVING,
        _ => NOT_SERVING,
    }
}
