//! Who may see the pages, and which forms are believed.
//!
//! A session is a cookie with its own end, signed with a token. The server keeps nothing, so any
//! node of a cluster takes it, and it ends when its token is withdrawn. It is not the token itself,
//! because browsers send a host's cookies to all its ports.

use askama::Template;
use axum::extract::Request;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::header::{COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use ring::hmac;
use rowonce_wire::{Code, Status};
use subtle::ConstantTimeEq;

use super::frame::{self, Frame};
use super::link::Link;
use super::visit::Visit;
use crate::{App, guard};

const SIGN_OUT: &str = "/console/sign-out";
const SESSION_SECONDS: i64 = 12 * 3600;
/// Holds the largest config of a transfer, with each byte escaped.
const MAX_FORM_BYTES: usize = 1 << 20;
const MAX_SIGN_IN_BYTES: usize = 16 << 10;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    frame: Frame,
    is_wrong: bool,
}

/// The visit that a page is to answer, or else the answer.
pub(super) async fn admit(app: App, request: Request) -> Result<Visit, Box<Response>> {
    let refuse = |status: Status| {
        tracing::info!(%status, "a visitor of the console was refused");
        Box::new(frame::problem(Frame::bare(""), status))
    };
    check_sender(&request).map_err(refuse)?;
    let (cookie, now) = (cookie_name(&request), Timestamp::now().as_second());
    let is_known = match app.guard.check(&request) {
        Ok(()) => true,
        Err(status) if status.code() == Code::Unauthenticated => {
            cookies(&request, &cookie).any(|it| is_session(it, app.guard.tokens(), now))
        }
        Err(status) => return Err(refuse(status)),
    };
    let limit = if is_known { MAX_FORM_BYTES } else { MAX_SIGN_IN_BYTES };
    let visit = Visit::read(app, request, limit).await.map_err(refuse)?;
    let (to, value, seconds) = match visit.form.as_ref().map(|form| form.find("token")) {
        Some(_) if visit.path() == SIGN_OUT => (Link::new("/"), String::new(), 0),
        Some(Some(token)) if visit.app.guard.is_token(token) => {
            (visit.here(), session(token.trim(), now + SESSION_SECONDS), SESSION_SECONDS)
        }
        Some(Some(_)) => {
            tracing::info!("a visitor of the console gave a wrong token");
            return Err(sign_in(true));
        }
        _ if is_known => return Ok(visit),
        _ => return Err(sign_in(false)),
    };
    let secure = if visit.origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie =
        format!("{cookie}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}");
    let mut response = frame::redirect(to);
    response.headers_mut().insert(SET_COOKIE, cookie.try_into().expect("it is plain ASCII"));
    Err(Box::new(response))
}

/// SameSite is not enough: another port of this host is the same site.
fn check_sender(request: &Request) -> Result<(), Status> {
    // The first of these headers is still right behind a proxy that rewrites `Host`.
    let is_ours = match guard::header(request, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => guard::is_own_origin(request) == Some(true),
    };
    let problem = match *request.method() {
        Method::GET | Method::HEAD => return Ok(()),
        Method::POST if is_ours => return Ok(()),
        _ => "the console takes changes only from its own forms; open it and try there",
    };
    Err(Status::new(Code::PermissionDenied, problem))
}

fn sign_in(is_wrong: bool) -> Box<Response> {
    let mut response = frame::render(&SignIn { frame: Frame::bare("Sign in"), is_wrong });
    *response.status_mut() = StatusCode::UNAUTHORIZED;
    response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    Box::new(response)
}

/// With the port, so that two servers on one host do not sign each other's visitors out.
fn cookie_name(request: &Request) -> String {
    let port = guard::host(request).and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    port.map_or("rowonce".into(), |port| format!("rowonce-{port}"))
}

fn cookies<'a>(request: &'a Request, name: &'a str) -> impl Iterator<Item = &'a str> {
    // Another program's cookie may be any bytes.
    let headers = request.headers().get_all(COOKIE).into_iter();
    let pairs = headers.flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(move |it| str::from_utf8(it).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}

fn session(token: &str, end_seconds: i64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
    let tag = hmac::sign(&key, format!("console session until {end_seconds}").as_bytes());
    format!("{end_seconds}.{}", BASE64.encode(tag))
}

fn is_session(cookie: &str, tokens: &[String], now_seconds: i64) -> bool {
    let end = cookie.split_once('.').and_then(|(end, _)| end.parse().ok());
    end.filter(|&end| end > now_seconds).is_some_and(|end| {
        tokens.iter().any(|token| session(token, end).as_bytes().ct_eq(cookie.as_bytes()).into())
    })
}

#[cfg(test)]
mod tests {
    use super::{is_session, session};

    #[test]
    fn a_session_lasts_until_its_own_end_or_its_tokens() {
        let (tokens, cookie) = (["new".to_owned(), "old".to_owned()], session("old", 100));
        assert!(is_session(&cookie, &tokens, 99));
        assert!(!is_session(&cookie, &tokens, 100));
        assert!(!is_session(&cookie, &tokens[..1], 99));
        assert!(!is_session(&cookie.replacen("100", "200", 1), &tokens, 99));
    }
}
