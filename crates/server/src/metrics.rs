//! What `/metrics` reports.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rowonce_wire::nosql::{Error, ErrorCode};
use rowonce_wire::{Code, Status};

use crate::App;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    pub(crate) appended_rows: Counter,
    pub(crate) appended_bytes: Counter,
    pub(crate) read_rows: Counter,
    pub(crate) append_connections: Gauge,
    pub(crate) polled_events: Counter,
    pub(crate) open_polls: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut all = Self {
            registry: Registry::with_prefix("rowonce"),
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 4.0, 10))
            }),
            appended_rows: Counter::default(),
            appended_bytes: Counter::default(),
            read_rows: Counter::default(),
            append_connections: Gauge::default(),
            polled_events: Counter::default(),
            open_polls: Gauge::default(),
        };
        macro_rules! register {
            ($($field:ident as $name:literal: $help:literal,)*) => {
                $(all.registry.register($name, $help, all.$field.clone());)*
            };
        }
        register! {
            calls as "calls": "Calls answered, each append counting as one",
            seconds as "call_seconds": "The time from reading a request to its answer",
            appended_rows as "appended_rows": "Rows acknowledged on AppendRows",
            appended_bytes as "appended_bytes": "The bytes of their requests",
            read_rows as "read_rows": "Rows sent on ReadRows",
            append_connections as "append_connections": "Open AppendRows calls",
            polled_events as "polled_events": "Events of change streams sent in answer to polls",
            open_polls as "open_polls": "Polls that may wait and are not answered yet",
        }
        all
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("memory takes any text");
        text
    }

    /// Counts a call, and logs it if it failed.
    pub(crate) fn record(&self, method: &str, began: Instant, failure: Option<&Status>) {
        let code = failure.map_or(Code::Ok, Status::code);
        match (code, failure) {
            (Code::Internal | Code::DataLoss | Code::Unknown, Some(status)) => {
                tracing::error!(method, %status, "a call failed");
            }
            (_, Some(status)) => tracing::debug!(method, ?code, %status, "a call was refused"),
            (_, None) => {}
        }
        self.count(method, began, format!("{code:?}"));
    }

    /// The same for a NoSQL call, whose code is Oracle's number.
    pub(crate) fn record_nosql(&self, method: &str, began: Instant, failure: Option<&Error>) {
        let Some(error) = failure else { return self.record(method, began, None) };
        match error.code {
            ErrorCode::SERVER_ERROR | ErrorCode::UNKNOWN_ERROR => {
                tracing::error!(method, %error, "a call failed");
            }
            code => tracing::debug!(method, code = code.0, %error, "a call was refused"),
        }
        self.count(method, began, error.code.0.to_string());
    }

    fn count(&self, method: &str, began: Instant, code: String) {
        let method = || ("method", method.to_owned());
        self.calls.get_or_create(&[method(), ("code", code)]).inc();
        self.seconds.get_or_create(&[method()]).observe(began.elapsed().as_secs_f64());
    }
}

/// Counts by route, never by path, so that callers cannot add series.
pub(crate) async fn count_rest(
    State(app): State<App>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let verb = request.method().as_str();
    let verb = ["GET", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|known| *known == verb);
    let (method, began) = (format!("{} {}", verb.unwrap_or("?"), route.as_str()), Instant::now());
    let response = next.run(request).await;
    app.metrics.record(&method, began, response.extensions().get());
    response
}
