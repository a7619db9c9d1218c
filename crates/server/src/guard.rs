//! Requests that reach no service.

use std::net::{IpAddr, SocketAddr};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{AUTHORIZATION, AsHeaderName, CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use rowonce_transport::remote::to_tonic;
use rowonce_wire::{Code, Status};
use subtle::ConstantTimeEq;

use crate::rest::Failure;
use crate::{App, Options, nosql, operate};

pub(crate) struct Guard {
    tokens: Vec<String>,
    /// Only on loopback can a name that was rebound be told from the real one. TLS rules it out.
    checks_host: bool,
}

impl Guard {
    pub(crate) fn new(address: SocketAddr, options: &Options) -> Self {
        let checks_host = address.ip().is_loopback() && options.tls.is_none();
        Self { tokens: options.tokens.clone(), checks_host }
    }

    pub(crate) fn tokens(&self) -> &[String] {
        &self.tokens
    }

    pub(crate) fn is_token(&self, text: &str) -> bool {
        self.tokens.iter().any(|ours| ours.as_bytes().ct_eq(text.trim().as_bytes()).into())
    }

    pub(crate) fn check(&self, request: &Request) -> Result<(), Status> {
        match self.tokens.is_empty() {
            _ if operate::is_health_check(request.uri().path()) => Ok(()),
            true => self.refuse_web_pages(request),
            false => self.check_token(request),
        }
    }

    fn check_token(&self, request: &Request) -> Result<(), Status> {
        let problem = match token(request) {
            Some(token) if self.is_token(&token) => return Ok(()),
            Some(_) => "the token is not this server's; check that it is the current one",
            None if nosql::is_route(request) => {
                "this server needs its token; send it as a bearer token, or log in with any user \
                 name and the token as the password"
            }
            None => {
                "this server needs its token; send `Authorization: Bearer TOKEN`, which rowonce \
                     takes from --token-file or ROWONCE_TOKEN"
            }
        };
        Err(Status::new(Code::Unauthenticated, problem))
    }

    /// A page on another site sends its `Origin`. One whose name was rebound to this machine sends
    /// that name as `Host`.
    fn refuse_web_pages(&self, request: &Request) -> Result<(), Status> {
        // Browsers speak no HTTP/2 without TLS, and gRPC clients send all kinds of authority.
        let may_be_rebound = self.checks_host && request.version() < http::Version::HTTP_2;
        let problem = if is_own_origin(request) == Some(false) {
            "requests from web pages on other sites are refused"
        } else if may_be_rebound && host(request).is_some_and(|host| !is_this_machine(host)) {
            "this server answers only to localhost or its address; use that in the URL"
        } else {
            return Ok(());
        };
        Err(Status::new(Code::PermissionDenied, problem))
    }
}

/// What the caller knows this server as, with its port.
pub(crate) fn host(request: &Request) -> Option<&str> {
    request.uri().authority().map(Authority::as_str).or(header(request, HOST))
}

/// Whether the page that sent a request is this server's, if the request names a page.
pub(crate) fn is_own_origin(request: &Request) -> Option<bool> {
    Some(header(request, ORIGIN)?.split_once("://").map(|it| it.1) == host(request))
}

pub(crate) fn header(request: &Request, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// A bearer token, or the password of a NoSQL login.
pub(crate) fn token(request: &Request) -> Option<String> {
    let (scheme, value) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") && nosql::is_login(request) {
        let pair = String::from_utf8(BASE64.decode(value.trim()).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.into());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.into())
}

pub(crate) async fn admit(State(app): State<App>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    tracing::debug!(
        method = %request.method(),
        path = request.uri().path(),
        routing = ?headers.get_all("x-goog-request-params").iter().collect::<Vec<_>>(),
        encoding = ?headers.get("grpc-encoding"),
        // Their values may be secrets.
        headers = ?headers.keys().collect::<Vec<_>>(),
        "a call begins"
    );
    match app.guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(status) => {
            tracing::info!(path = request.uri().path(), %status, "a caller was refused");
            match nosql::is_route(&request) {
                true => nosql::refuse(request, status).await,
                false => refuse(&request, status),
            }
        }
    }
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
