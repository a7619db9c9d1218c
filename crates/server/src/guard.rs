//! Requests that reach no service.

use std::net::{IpAddr, SocketAddr};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use rowonce_transport::remote::to_tonic;
use rowonce_wire::{Code, Status};

use crate::rest::Failure;

/// Keeps a web page from driving the server through a visitor's browser.
///
/// A page on another site sends its `Origin`. One whose name was rebound to this machine sends
/// that name as `Host`, which can be told from the real name only on loopback.
pub(crate) async fn refuse_web_pages(
    State(address): State<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    match sign_of_a_web_page(&request, address) {
        Some(problem) => refuse(&request, Status::new(Code::PermissionDenied, problem)),
        None => next.run(request).await,
    }
}

fn sign_of_a_web_page(request: &Request, address: SocketAddr) -> Option<&'static str> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = request.uri().authority().map(Authority::as_str).or(header(HOST));
    // Browsers speak no HTTP/2 without TLS, and gRPC clients send all kinds of authority.
    let may_be_browser = request.version() < http::Version::HTTP_2;
    let is_rebound = address.ip().is_loopback() && host.is_some_and(|host| !is_this_machine(host));
    let is_cross_site =
        header(ORIGIN).is_some_and(|origin| origin.split_once("://").map(|url| url.1) != host);
    if is_cross_site {
        return Some("requests from web pages on other sites are refused");
    }
    (is_rebound && may_be_browser)
        .then_some("this server answers only to localhost or its address; use that in the URL")
}

pub(crate) async fn unknown_route(request: Request) -> Response {
    let (method, path) = (request.method(), request.uri().path());
    let is_api = is_grpc(&request) || path.contains("/bigquery/v2/");
    let code = if is_api { Code::Unimplemented } else { Code::NotFound };
    refuse(&request, Status::new(code, format_args!("rowonce does not serve {method} {path}")))
}

fn refuse(request: &Request, status: Status) -> Response {
    match is_grpc(request) {
        true => to_tonic(status).into_http::<Body>(),
        false => Failure(status).into_response(),
    }
}

fn is_grpc(request: &Request) -> bool {
    let content_type = request.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

/// An address counts too, since only a name can be rebound.
fn is_this_machine(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}
