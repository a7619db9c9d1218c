//! A destination across a network: gRPC for rows, REST for tables, NSON for change streams.

mod connector;
mod credentials;
#[cfg(feature = "google")]
mod google;
mod grpc;
mod nosql;
mod rest;
mod status;

use std::sync::Arc;

use http::{HeaderMap, Uri};
use rowonce_wire::{Code, Status};
pub use status::{from_tonic, http_status, to_tonic};

use crate::{ApiVersion, Result};
use connector::Connector;
pub use credentials::{BearerToken, Credentials};
#[cfg(feature = "google")]
pub use google::GoogleCredentials;
pub use nosql::{NosqlEndpoint, NosqlRemote, OciConfig};

/// A back end that connects on its first call, and again whenever it has to.
#[derive(Clone)]
pub struct Remote(Arc<Inner>);

struct Inner {
    grpc_origin: Uri,
    rest_origin: Uri,
    api: ApiVersion,
    credentials: Option<Arc<dyn Credentials>>,
    connector: Connector,
    grpc: connector::Grpc,
    rest: connector::Rest,
    nosql: NosqlRemote,
}

/// Where a [`Remote`] connects, and as whom.
#[derive(Clone, Default)]
pub struct Options {
    /// `http://HOST:PORT` or `https://HOST` of the gRPC services.
    pub grpc_url: String,
    /// The same for REST.
    pub rest_url: String,
    /// The version of the write service.
    pub api: ApiVersion,
    /// None for anonymous calls.
    pub credentials: Option<Arc<dyn Credentials>>,
    /// Certificates in PEM to trust besides the system's.
    pub root_certificates: Vec<u8>,
}

impl Remote {
    /// Checks the options. It makes no connection yet.
    pub fn new(options: Options) -> Result<Self> {
        let (grpc_origin, rest_origin) = (origin(&options.grpc_url)?, origin(&options.rest_url)?);
        let tls = [&grpc_origin, &rest_origin].iter().any(|uri| uri.scheme_str() == Some("https"));
        let connector = Connector::new(tls, &options.root_certificates)?;
        let (grpc, rest) = (connector.grpc(), connector.rest());
        let Options { api, credentials, .. } = options;
        let nosql =
            NosqlRemote::of_rowonce(rest_origin.clone(), connector.http1(), credentials.clone());
        Ok(Self(Arc::new(Inner {
            grpc_origin,
            rest_origin,
            api,
            credentials,
            connector,
            grpc,
            rest,
            nosql,
        })))
    }

    async fn credentials(&self) -> Result<HeaderMap> {
        match &self.0.credentials {
            Some(credentials) => credentials.headers().await,
            None => Ok(HeaderMap::new()),
        }
    }
}

/// The cryptography behind TLS, for clients and servers alike.
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
    rustls::crypto::ring::default_provider()
}

fn origin(url: &str) -> Result<Uri> {
    let is_origin = |uri: &Uri| {
        let has_port = |authority: &str| Some(authority) != uri.host();
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.path_and_query().is_none_or(|path| path == "/")
            && uri.authority().is_some_and(|authority| {
                !authority.host().is_empty()
                    && authority.port().is_some() == has_port(authority.as_str())
            })
    };
    let refuse = |what: &str| {
        let message = format!("{what}; write it as http://HOST:PORT or https://HOST");
        Status::new(Code::InvalidArgument, message)
    };
    // Never echoed, since it may hold a password.
    if url.contains('@') {
        return Err(refuse("an endpoint takes no user name or password"));
    }
    url.parse().ok().filter(is_origin).ok_or_else(|| refuse(&format!("{url:?} is no endpoint")))
}

/// Leaves only what needs no escaping anywhere in a URL.
fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED)
}
