//! The login of an on-premises store.
//!
//! The server keeps no sessions. The password is its token, which the guard has checked, and the
//! login hands that back as the bearer token.

use std::time::{Duration, SystemTime};

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::get;
use rowonce_wire::nosql::http::SECURITY_PATH;
use serde_json::json;

use crate::rest::reply;
use crate::{App, guard};

/// Clients expect an end, and renew before it.
const STATED_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route(&format!("{SECURITY_PATH}/login"), get(grant))
        .route(&format!("{SECURITY_PATH}/renew"), get(grant))
        .route(&format!("{SECURITY_PATH}/logout"), get(async || ()))
}

pub(crate) fn is_login(request: &Request) -> bool {
    request.uri().path().strip_prefix(SECURITY_PATH) == Some("/login")
}

async fn grant(request: Request) -> Response {
    // Only a server without a token lets a caller in who has none.
    let token = guard::token(&request).filter(|token| !token.trim().is_empty());
    let token = token.as_deref().map_or("anonymous", str::trim);
    let end = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + STATED_LIFETIME;
    reply(&json!({"token": token, "expireAt": end.as_millis() as u64}))
}
