//! The routes for whoever runs the server: health, metrics and scripted faults.

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use rowonce_transport::faults::{Faults, Rule};
use rowonce_wire::{Code, Status};
use serde_json::json;

use crate::App;
use crate::rest::{Answer, Failure, invalid, json_body, reply};

const MAX_RULES: usize = 10_000;

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .route("/rowonce/faults", get(faults_left).post(add_faults).delete(clear_faults))
}

pub(crate) fn is_health_check(path: &str) -> bool {
    matches!(path, "/healthz" | "/grpc.health.v1.Health/Check" | "/grpc.health.v1.Health/Watch")
}

async fn health(State(app): State<App>) -> (StatusCode, &'static str) {
    match *app.draining.borrow() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false if !app.warehouse.is_in_touch() => {
            (StatusCode::SERVICE_UNAVAILABLE, "the store is out of reach\n")
        }
        false => (StatusCode::OK, "ok\n"),
    }
}

async fn metrics(State(app): State<App>) -> Response {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, format)], app.metrics.text()).into_response()
}

async fn faults_left(State(app): State<App>) -> Answer {
    Ok(reply(&json!({"pending": faults(&app)?.pending()})))
}

async fn add_faults(State(app): State<App>, body: Body) -> Answer {
    let faults = faults(&app)?;
    let rules = match json_body(body).await? {
        list @ serde_json::Value::Array(_) => list,
        one => json!([one]),
    };
    let rules: Vec<Rule> = serde_json::from_value(rules).map_err(invalid)?;
    if faults.pending() + rules.len() > MAX_RULES {
        return Err(invalid(format_args!("at most {MAX_RULES} rules can wait; DELETE them first")));
    }
    rules.into_iter().for_each(|rule| faults.add(rule));
    faults_left(State(app)).await
}

async fn clear_faults(State(app): State<App>) -> Answer {
    faults(&app)?.clear();
    faults_left(State(app)).await
}

fn faults(app: &App) -> Result<&Faults, Failure> {
    let off = "scripted faults are off; start the server with --faults";
    app.faults.as_ref().ok_or_else(|| Status::new(Code::PermissionDenied, off).into())
}
