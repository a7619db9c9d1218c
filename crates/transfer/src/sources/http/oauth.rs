//! OAuth 2's authorization-code flow, from the code on.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use rowonce_api::{invalid, refused, unavailable};
use rowonce_wire::{Code, Status};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::declaration::{self, choose};
use super::values::escape;
use super::web;
use crate::source::{Credentials, Grant};

const PATIENCE: Duration = Duration::from_secs(30);
/// Begins what is stored, before the refresh token.
const FORMAT: &str = "1:";
/// The errors of RFC 6749 that say nothing about the user's grant.
const CLIENTS_FAULTS: [&str; 4] =
    ["invalid_client", "invalid_request", "unauthorized_client", "unsupported_grant_type"];

pub(super) struct Oauth {
    client_id: String,
    client_secret: Option<String>,
    uses_basic: bool,
    token_url: Url,
    userinfo_url: Option<Url>,
    redirect_uri: Option<String>,
    /// A server that rotates refresh tokens takes a second use of one for theft.
    refreshing: tokio::sync::Mutex<()>,
}

/// What a token endpoint says.
enum Answer {
    Granted {
        access_token: String,
        rest: Value,
    },
    /// The code or the token is no good, for this reason.
    Denied(String),
}

impl Oauth {
    /// An error names the key. A relative path is one in `folder`.
    pub(super) fn new(declared: &declaration::Oauth, folder: &Path) -> Result<Self, String> {
        let url = |key, text: &str| {
            web::parse_url(text, true).map_err(|problem| format!("oauth.{key} {problem}"))
        };
        let client_secret = match (&declared.client_secret, &declared.client_secret_file) {
            (None, None) => None,
            (Some(toml::Value::String(secret)), None) => Some(secret.clone()),
            (Some(_), None) => return Err("oauth.client_secret must be in quotes".into()),
            (None, Some(path)) => {
                let text = super::file::read(&folder.join(path));
                Some(text.map_err(|it| format!("oauth.client_secret_file: {it}"))?.trim().into())
            }
            _ => return Err("oauth has client_secret and client_secret_file; keep one".into()),
        };
        let method = declared.client_authentication.as_deref();
        let methods = [("client_secret_post", false), ("client_secret_basic", true)];
        let userinfo_url = declared.userinfo_url.as_deref().map(|it| url("userinfo_url", it));
        Ok(Self {
            client_id: declared.client_id.clone(),
            client_secret,
            uses_basic: choose("oauth.client_authentication", method, &methods)? == Some(true),
            token_url: url("token_url", &declared.token_url)?,
            userinfo_url: userinfo_url.transpose()?,
            redirect_uri: declared.redirect_uri.clone(),
            refreshing: tokio::sync::Mutex::default(),
        })
    }

    pub(super) async fn exchange(&self, code: &str) -> Result<Grant, Status> {
        let mut form = vec![("grant_type", "authorization_code"), ("code", code)];
        form.extend(self.redirect_uri.as_deref().map(|uri| ("redirect_uri", uri)));
        let (access_token, answer) = match self.ask(form, code).await? {
            Answer::Granted { access_token, rest } => (access_token, rest),
            Answer::Denied(why) => {
                return Err(invalid(format!(
                    "authorization_code: it was refused ({why}); a code works once and only \
                     briefly, so get a new one"
                )));
            }
        };
        let Some(refresh_token) = text(&answer, "refresh_token") else {
            return Err(invalid(
                "authorization_code: it gave no refresh token, which later runs need; ask for \
                 offline access when you get the code",
            ));
        };
        let owner = match &self.userinfo_url {
            Some(url) => Some(user_at(url, &access_token).await?),
            None => claims(&answer).as_ref().and_then(user).or_else(|| user(&answer)),
        };
        Ok(Grant { owner, secret: format!("{FORMAT}{refresh_token}") })
    }

    /// A new access token. It fails as UNAUTHENTICATED if, and only if, the grant is no good.
    pub(super) async fn refresh(
        self: &Arc<Self>,
        credentials: &Credentials,
    ) -> Result<String, Status> {
        let (oauth, credentials) = (self.clone(), credentials.clone());
        // A task of its own, since a caller that gave up would lose a rotated token.
        let task = tokio::spawn(async move { oauth.refresh_in_turn(&credentials).await });
        task.await.map_err(unavailable)?
    }

    async fn refresh_in_turn(&self, credentials: &Credentials) -> Result<String, Status> {
        let _turn = self.refreshing.lock().await;
        let stored = credentials.secret().await?;
        let token = stored.strip_prefix(FORMAT).ok_or_else(|| {
            refused("the stored token was written by a newer rowonce; upgrade this one")
        })?;
        let form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
        match self.ask(form, token).await? {
            Answer::Granted { access_token, rest } => {
                if let Some(rotated) = text(&rest, "refresh_token").filter(|&new| new != token) {
                    // If it has changed meanwhile, a user has given a new code, which wins.
                    credentials.replace(&stored, &format!("{FORMAT}{rotated}")).await?;
                }
                Ok(access_token)
            }
            Answer::Denied(_) if credentials.secret().await? != stored => {
                Err(unavailable("another process has just replaced the refresh token"))
            }
            Answer::Denied(why) => Err(Status::new(
                Code::Unauthenticated,
                format!(
                    "the owner's grant has expired or been revoked ({why}); update the config with \
                     a new authorization_code"
                ),
            )),
        }
    }

    async fn ask<'a>(
        &'a self,
        mut form: Vec<(&'a str, &'a str)>,
        secret: &str,
    ) -> Result<Answer, Status> {
        let url = &self.token_url;
        let (mut request, client_secret) =
            (web::client(url)?.post(url.clone()).timeout(PATIENCE), self.client_secret.as_deref());
        if self.uses_basic {
            request = request.basic_auth(escape(&self.client_id), client_secret.map(escape));
        } else {
            form.push(("client_id", &self.client_id));
            form.extend(client_secret.map(|secret| ("client_secret", secret)));
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let response =
            web::send(request.header(ACCEPT, "application/json").body(body), url).await?;
        let status = response.status();
        let answer: Value =
            serde_json::from_slice(&web::answer(response).await?).unwrap_or_default();
        if let Some(token) = text(&answer, "access_token").filter(|_| status.is_success()) {
            return Ok(Answer::Granted { access_token: token.into(), rest: answer });
        }
        // Only these two fields are quoted, since any other might be a token.
        let said = ["error", "error_description"].into_iter().filter_map(|key| text(&answer, key));
        let said = said.collect::<Vec<_>>().join(": ");
        let why = web::quote(said.as_bytes(), &[secret, client_secret.unwrap_or_default()]);
        let problem = format!("{url} answered {status} and gave no token {why}");
        match text(&answer, "error") {
            _ if web::may_pass(status) => Err(unavailable(problem.trim_end())),
            Some(error) if !CLIENTS_FAULTS.contains(&error) => Ok(Answer::Denied(why)),
            _ => Err(refused(format!(
                "{}; the operator must check this source's oauth settings",
                problem.trim_end()
            ))),
        }
    }
}

async fn user_at(url: &Url, access_token: &str) -> Result<String, Status> {
    let request = web::client(url)?.get(url.clone()).bearer_auth(access_token).timeout(PATIENCE);
    let response = web::send(request.header(ACCEPT, "application/json"), url).await?;
    let status = response.status();
    let answer = serde_json::from_slice(&web::answer(response).await?).unwrap_or_default();
    user(&answer).filter(|_| status.is_success()).ok_or_else(|| {
        refused(format!(
            "authorization_code: {url} answered {status} and named no user; get a new code with \
             the source's scopes"
        ))
    })
}

/// An ID token that comes straight from the token endpoint needs no check of its signature.
fn claims(answer: &Value) -> Option<Value> {
    let payload = text(answer, "id_token")?.split('.').nth(1)?.trim_end_matches('=');
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

fn user(claims: &Value) -> Option<String> {
    let name = ["email", "preferred_username", "sub"].into_iter().find_map(|key| text(claims, key));
    name.map(String::from)
}

fn text<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object[key].as_str().filter(|text| !text.is_empty())
}
