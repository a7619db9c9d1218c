//! The console: pages for people, rendered from what the services answer.
//!
//! A page's forms post to its own URL, so a refusal is shown on the page that it came from.

mod access;
mod assets;
mod chart;
mod field;
mod frame;
mod groups;
mod lags;
mod link;
mod replication;
mod tables;
mod text;
mod transfers;
mod visit;
mod widgets;

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{any, get};
use frame::{Frame, Section};
use http::HeaderValue;
pub(crate) use lags::sample_lags;
use rowonce_replicate::datastream::Datastream;
use rowonce_transfer::Transfers;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use tokio::sync::Semaphore;
use visit::Visit;

use crate::App;

/// The entries on one page of a list.
const PAGE: u16 = 50;
/// Further pages wait, so that open tabs cannot crowd out the APIs.
const PAGES_AT_ONCE: usize = 8;
/// Longer than Datastream waits for an operation.
const ANSWER_WITHIN: Duration = Duration::from_secs(60);
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would hide the origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Console {
    pub(crate) datastream: Option<Datastream>,
    pub(crate) transfers: Option<Transfers>,
    writes_elsewhere: bool,
    lags: lags::Lags,
    turns: Semaphore,
}

impl Console {
    pub(crate) fn new(writes_elsewhere: bool) -> Self {
        let (lags, turns) = (lags::Lags::default(), Semaphore::new(PAGES_AT_ONCE));
        Self { datastream: None, transfers: None, writes_elsewhere, lags, turns }
    }
}

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/", any(serve))
        .route("/console", get(async || frame::redirect("/")))
        .route("/console/{*page}", any(serve))
        .route("/console/assets/{name}", get(assets::serve))
}

async fn serve(State(app): State<App>, request: Request) -> Response {
    let mut response = match access::admit(app, request).await {
        Ok(visit) => answer(visit).await,
        Err(response) => *response,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn answer(mut visit: Visit) -> Response {
    let app = visit.app.clone();
    let in_turn = async {
        let _turn = app.console.turns.acquire().await;
        visit.choose_project().await?;
        Box::pin(page(&visit)).await
    };
    let outcome = tokio::time::timeout(ANSWER_WITHIN, in_turn).await.unwrap_or_else(|_| {
        let slow = format!(
            "there was no answer within {ANSWER_WITHIN:?}, though a change may still take effect; \
             see the server's log, and reload"
        );
        Err(Status::new(Code::DeadlineExceeded, slow))
    });
    outcome.unwrap_or_else(|status| frame::problem(Frame::new(&visit, Section::None, ""), status))
}

async fn page(visit: &Visit) -> Result<Response> {
    match visit.path() {
        tables::LIST => tables::list(visit).await,
        tables::TABLE => tables::table(visit).await,
        replication::LIST => replication::list(visit).await,
        replication::STREAM => replication::stream(visit).await,
        groups::LIST => groups::list(visit).await,
        groups::GROUP => groups::group(visit).await,
        transfers::LIST => transfers::list(visit).await,
        transfers::SOURCES => transfers::sources(visit).await,
        transfers::FORM => transfers::form(visit).await,
        transfers::CONFIG => transfers::config(visit).await,
        transfers::RUN => transfers::run(visit).await,
        _ => Err(Status::new(Code::NotFound, "the console has no such page; choose one above")),
    }
}

/// For a service that the server was built without.
fn absent(service: &str) -> Status {
    Status::new(
        Code::Unimplemented,
        format_args!("this server has no {service}; use `rowonce serve`"),
    )
}
