//! HTTP clients, with TLS where the URL asks for it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rowonce_wire::{Code, Status};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::Result;

pub(super) type Grpc = Client<HttpsConnector<HttpConnector>, tonic::body::Body>;
pub(super) type Http1 = HttpsConnector<HttpConnector>;
pub(super) type Rest = Client<Http1, Full<Bytes>>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Pings find a connection that a firewall has dropped in silence. Google allows this rate.
const PING_EVERY: Duration = Duration::from_secs(30);

pub(super) struct Connector {
    tls: ClientConfig,
}

impl Connector {
    pub(super) fn new(needs_tls: bool, extra_roots: &[u8]) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        let (added, _) = roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(extra_roots).filter_map(std::result::Result::ok),
        );
        if added == 0 && !extra_roots.is_empty() {
            let message = "the root certificates hold no certificate; give them in PEM";
            return Err(Status::new(Code::InvalidArgument, message));
        }
        if needs_tls {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if needs_tls && roots.is_empty() {
            let message = "this system trusts no certificates; \
                           install its ca-certificates package, or set SSL_CERT_FILE";
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        let provider = Arc::new(super::crypto_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { tls })
    }

    /// A client with a connection of its own.
    pub(super) fn grpc(&self) -> Grpc {
        self.http2(None)
    }

    /// The same, for a single call. rowonce's server sees the setting, and gives it a wider window.
    pub(super) fn grpc_for_one_call(&self) -> Grpc {
        self.http2(Some(1))
    }

    fn http2(&self, max_pushes: Option<u32>) -> Grpc {
        let builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone());
        Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_only(true)
            .http2_max_concurrent_streams(max_pushes)
            .http2_max_frame_size(1 << 20)
            .http2_initial_stream_window_size(8 << 20)
            .http2_initial_connection_window_size(16 << 20)
            .http2_keep_alive_interval(PING_EVERY)
            .build(builder.https_or_http().enable_http2().wrap_connector(tcp()))
    }

    pub(super) fn rest(&self) -> Rest {
        Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(self.http1())
    }

    pub(super) fn http1(&self) -> Http1 {
        let builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone());
        builder.https_or_http().enable_http1().wrap_connector(tcp())
    }
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp
}
