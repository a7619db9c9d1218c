//! What the calls for tokens and for reports share.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode};
use rowonce_api::{excerpt, unavailable};
use rowonce_load::input::prepare_tls;
use rowonce_wire::Status;
use url::{Host, Url};

use super::values::escape;

/// Of an answer that is no report.
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// It follows no redirect, so that its caller decides what each host is sent.
pub(super) fn client(url: &Url) -> Result<Client, Status> {
    prepare_tls();
    let builder = Client::builder()
        .user_agent(concat!("rowonce/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30))
        .tcp_keepalive(Duration::from_secs(30));
    // A proxy would see the secrets that loopback is sent unencrypted.
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| unavailable(format!("cannot set up TLS: {}", cause(error))))
}

/// A URL that an operator has written. An error continues a sentence about its key.
pub(super) fn parse_url(text: &str, carries_secrets: bool) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("is not a URL: {error}"))?;
    let problem = match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            "has a login in it, which logs would show; send it among the headers"
        }
        "http" if carries_secrets && !is_loopback(&url) => {
            "would carry secrets unencrypted; use https"
        }
        "http" | "https" => return Ok(url),
        _ => "must begin with https:// or http://",
    };
    Err(problem.into())
}

pub(super) async fn send(request: RequestBuilder, to: &Url) -> Result<Response, Status> {
    let place = to.origin().ascii_serialization();
    let response = request.send().await;
    response.map_err(|error| unavailable(format!("cannot reach {place}: {}", cause(error))))
}

/// The start of a body, or all of a small one.
pub(super) async fn answer(mut response: Response) -> Result<Vec<u8>, Status> {
    let mut body = Vec::new();
    while body.len() < MAX_ANSWER_BYTES
        && let Some(chunk) = response.chunk().await.map_err(broken_off)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(super) fn broken_off(error: reqwest::Error) -> Status {
    unavailable(format!("the answer broke off: {}", cause(error)))
}

/// Whether the same request may do better later.
pub(super) fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429)
}

/// A server's words as one short line, without the secrets that it may have echoed.
pub(super) fn quote(body: &[u8], secrets: &[impl AsRef<str>]) -> String {
    let mut text = String::from_utf8_lossy(body).into_owned();
    for secret in secrets.iter().map(AsRef::as_ref).filter(|secret| !secret.is_empty()) {
        let in_json = serde_json::json!(secret).to_string();
        for form in [secret, &escape(secret), &in_json[1..in_json.len() - 1]] {
            text = text.replace(form, "***");
        }
    }
    let words: Vec<_> = excerpt(&text).split(|it: char| it.is_control() || it == ' ').collect();
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The innermost error says the most. The outermost would show the URL, which may hold a secret.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}
