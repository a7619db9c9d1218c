//! NSON over HTTP, to a rowonce server or to Oracle's service.

mod endpoint;
mod oci;
mod pool;
mod signer;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use endpoint::Identity;
pub use endpoint::NosqlEndpoint;
use http::header::{self, AUTHORIZATION, COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::{Full, LengthLimitError};
pub use oci::OciConfig;
use parking_lot::Mutex;
use pool::Pool;
use rowonce_wire::Code;
use rowonce_wire::invalid;
use rowonce_wire::nosql::http::{
    COMPARTMENT, DATA_PATH, NAMESPACE, PROJECT, REQUEST_ID, SECURITY_PATH,
};
use rowonce_wire::nosql::{
    Error, ErrorCode, MAX_REQUEST_BYTES, MAX_RESPONSE_BYTES, Operation, Request, Response,
};
use signer::Signer;

use super::connector::{Connector, Http1};
use super::{BearerToken, Credentials, Remote, origin, status};
use crate::{NosqlApi, async_trait};

const CONTENT_TYPE: &str = "application/octet-stream";
const USER_AGENT: &str = concat!("rowonce/", env!("CARGO_PKG_VERSION"));

/// A NoSQL service across a network. It connects on its first call, and again whenever it has to.
pub struct NosqlRemote {
    origin: Uri,
    pool: Pool,
    auth: Auth,
    next_id: AtomicU32,
    /// Keeps the calls on one proxy behind a load balancer.
    cookie: Mutex<Option<HeaderValue>>,
}

enum Auth {
    Anonymous,
    Fixed(Arc<dyn Credentials>),
    Login { basic: HeaderValue, bearer: Mutex<Option<HeaderMap>> },
    Signed(Signer),
}

impl NosqlRemote {
    /// Reads the endpoint's files and checks them. It makes no connection yet.
    pub fn new(endpoint: NosqlEndpoint) -> crate::Result<Self> {
        let url = endpoint.url.as_deref();
        let given = || origin(url.unwrap_or_default());
        let (origin, auth) = match &endpoint.identity {
            Identity::Anonymous => (given()?, Auth::Anonymous),
            Identity::Bearer(token) => (given()?, Auth::Fixed(Arc::new(BearerToken::new(token)?))),
            Identity::Login { user, password } => {
                let basic = format!("Basic {}", BASE64.encode(format!("{user}:{password}")));
                let mut basic = HeaderValue::try_from(basic).expect("base64 is plain ASCII");
                basic.set_sensitive(true);
                (private(given()?)?, Auth::Login { basic, bearer: Mutex::default() })
            }
            Identity::Oci(config) => {
                let profile = config.read()?;
                let origin =
                    private(if url.is_some() { given() } else { origin(&profile.url()?) }?)?;
                let signer = Signer::new(&profile, origin.host().unwrap_or_default())?;
                (origin, Auth::Signed(signer))
            }
        };
        let is_tls = origin.scheme_str() == Some("https");
        let http = Connector::new(is_tls, &endpoint.root_certificates)?.http1();
        Ok(Self::over(origin, http, auth))
    }

    /// `https://HOST`, or wherever else the calls go.
    pub fn url(&self) -> String {
        self.origin.to_string().trim_end_matches('/').into()
    }

    pub(super) fn of_rowonce(
        origin: Uri,
        http: Http1,
        credentials: Option<Arc<dyn Credentials>>,
    ) -> Self {
        Self::over(origin, http, credentials.map_or(Auth::Anonymous, Auth::Fixed))
    }

    fn over(origin: Uri, http: Http1, auth: Auth) -> Self {
        let pool = Pool::new(origin.clone(), http);
        Self { origin, pool, auth, next_id: AtomicU32::new(1), cookie: Mutex::default() }
    }

    async fn post(&self, request: &Request, body: Bytes) -> Result<Response, Error> {
        let mut headers = self.credentials(request, &body).await?;
        // Oracle's proxy reads it as a Java int.
        let id = HeaderValue::from(self.next_id.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32);
        headers.insert(REQUEST_ID, id.clone());
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        headers.insert(header::ACCEPT, HeaderValue::from_static(CONTENT_TYPE));
        let compartment = request.compartment.as_deref();
        let (compartment, namespace) = match &self.auth {
            Auth::Signed(signer) => (compartment.or(Some(&signer.tenancy)), None),
            Auth::Fixed(_) => (compartment, None),
            Auth::Anonymous | Auth::Login { .. } => (compartment, compartment),
        };
        let project = request.project.as_deref();
        for (name, text) in [(COMPARTMENT, compartment), (NAMESPACE, namespace), (PROJECT, project)]
        {
            let Some(text) = text else { continue };
            let value = HeaderValue::from_str(text).map_err(|_| {
                let message = format!("the name {text:?} has control characters; remove them");
                Error::new(ErrorCode::ILLEGAL_ARGUMENT, message)
            })?;
            headers.insert(name, value);
        }
        let (headers, body) = self.exchange(Method::POST, DATA_PATH, headers, body).await?;
        match headers.get(REQUEST_ID) {
            Some(echo) if echo == id => Response::decode(&request.operation, &body),
            Some(_) => {
                Err(Error::network(format!("{} answered another request", self.url()), true))
            }
            None => Err(self.not_nosql("it does not repeat the request's id")),
        }
    }

    async fn credentials(&self, request: &Request, body: &[u8]) -> Result<HeaderMap, Error> {
        let refused = |status| Error::new(ErrorCode::INVALID_AUTHORIZATION, status);
        match &self.auth {
            Auth::Anonymous => Ok(HeaderMap::new()),
            Auth::Fixed(credentials) => Ok(credentials.headers().await?),
            Auth::Signed(signer) => {
                let signs_body = matches!(request.operation, Operation::Table(_));
                signer.headers(signs_body.then_some(body), SystemTime::now()).map_err(refused)
            }
            Auth::Login { basic, bearer } => {
                if let Some(headers) = bearer.lock().clone() {
                    return Ok(headers);
                }
                let headers = self.log_in(basic).await?;
                *bearer.lock() = Some(headers.clone());
                Ok(headers)
            }
        }
    }

    async fn log_in(&self, basic: &HeaderValue) -> Result<HeaderMap, Error> {
        let path = format!("{SECURITY_PATH}/login");
        let headers = HeaderMap::from_iter([(AUTHORIZATION, basic.clone())]);
        let (_, body) = self.exchange(Method::GET, &path, headers, Bytes::new()).await?;
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        match answer["token"].as_str().map(BearerToken::new) {
            Some(Ok(token)) => Ok(token.headers().await?),
            _ => Err(self.not_nosql("its login gives no token")),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<(HeaderMap, Bytes), Error> {
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        headers.extend(self.cookie.lock().clone().map(|cookie| (COOKIE, cookie)));
        let request = http::Request::builder().method(method).uri(path);
        let mut request = request.body(Full::new(body)).expect("the paths are ours");
        *request.headers_mut() = headers;
        let response = self.pool.exchange(request, MAX_RESPONSE_BYTES).await;
        let (head, body) = response.map_err(|error| self.lost(&*error))?.into_parts();
        if head.status != StatusCode::OK {
            return Err(self.refusal(head.status));
        }
        if let Some(cookie) = head.headers.get_all(SET_COOKIE).iter().find_map(session_cookie) {
            *self.cookie.lock() = Some(cookie);
        }
        Ok((head.headers, body))
    }

    fn lost(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        if error.is::<LengthLimitError>() {
            let (url, limit) = (self.url(), MAX_RESPONSE_BYTES >> 20);
            return Error::network(format!("{url} sent over {limit} MiB; ask for less"), false);
        }
        let status = status::unreachable(error, &self.origin);
        Error::network(&status, status.code() == Code::Unavailable)
    }

    /// The body is left out, since a gateway may repeat the request's credentials in it.
    fn refusal(&self, http: StatusCode) -> Error {
        let url = self.url();
        match http.as_u16() {
            401 | 403 => Error::new(
                ErrorCode::INVALID_AUTHORIZATION,
                format!("{url} refused the credentials ({http}); check that they are current"),
            ),
            408 | 429 | 500 | 502..=504 => Error::network(format!("{url} answered {http}"), true),
            _ => self.not_nosql(http),
        }
    }

    fn not_nosql(&self, problem: impl std::fmt::Display) -> Error {
        let url = self.url();
        let message =
            format!("{url} does not answer as Oracle NoSQL does ({problem}); check the URL");
        Error::network(message, false)
    }
}

#[async_trait]
impl NosqlApi for NosqlRemote {
    async fn call(&self, request: Request) -> Result<Response, Error> {
        let body = Bytes::from(request.encode());
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Request::too_large());
        }
        let outcome = self.post(&request, body.clone()).await;
        // A request that was not let in had no effect, so it is safe to send again.
        match (outcome.as_ref().map_err(|error| error.code), &self.auth) {
            (Err(ErrorCode::RETRY_AUTHENTICATION), Auth::Login { bearer, .. }) => {
                *bearer.lock() = None;
            }
            (Err(ErrorCode::INVALID_AUTHORIZATION), Auth::Signed(signer)) => signer.forget(),
            _ => return outcome,
        }
        self.post(&request, body).await
    }
}

#[async_trait]
impl NosqlApi for Remote {
    async fn call(&self, request: Request) -> Result<Response, Error> {
        self.0.nosql.call(request).await
    }
}

/// Whoever sees a password or a signature can use it.
fn private(origin: Uri) -> crate::Result<Uri> {
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    match is_loopback || origin.scheme_str() == Some("https") {
        true => Ok(origin),
        false => Err(invalid(format_args!(
            "passwords and signatures travel only over TLS; write the endpoint as https://{host}"
        ))),
    }
}

fn session_cookie(header: &HeaderValue) -> Option<HeaderValue> {
    let pair = header.to_str().ok()?.split(';').next().filter(|it| it.starts_with("session="))?;
    let mut cookie = HeaderValue::from_str(pair).ok()?;
    cookie.set_sensitive(true);
    Some(cookie)
}
