//! TLS and HTTP on an accepted socket.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::Watcher;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::StartError;
use crate::grpc::Executor;

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
/// What each call may send before it is read. Hundreds of writers can fill theirs at once.
const WINDOW_BYTES: u32 = 128 << 10;
const CALLS_PER_CONNECTION: u32 = 1000;

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

#[derive(Clone)]
pub(crate) struct Acceptor {
    router: Router,
    tls: Option<Tls>,
    http: Arc<Builder<Executor>>,
}

impl Tls {
    /// Takes the certificate chain and the private key in PEM.
    pub fn new(chain: &[u8], key: &[u8]) -> Result<Self, StartError> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>();
        let chain = chain.map_err(|_| StartError::Tls("the certificate is damaged".into()))?;
        let key = PrivateKeyDer::from_pem_slice(key);
        let key = key.map_err(|_| StartError::Tls("the key file holds no private key".into()))?;
        let provider = Arc::new(rowonce_transport::remote::crypto_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| StartError::Tls(error.to_string()))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }
}

impl Acceptor {
    pub(crate) fn new(router: Router, tls: Option<Tls>) -> Self {
        let mut http = Builder::new(Executor);
        http.http1().timer(TokioTimer::new());
        http.http2()
            .timer(TokioTimer::new())
            .max_frame_size(WINDOW_BYTES / 4)
            .initial_stream_window_size(WINDOW_BYTES)
            // Enough for all its calls, or those that wait for memory would starve those that have it.
            .initial_connection_window_size(WINDOW_BYTES * CALLS_PER_CONNECTION)
            .max_concurrent_streams(CALLS_PER_CONNECTION)
            .max_send_buf_size(WINDOW_BYTES as usize / 2)
            .keep_alive_interval(Duration::from_secs(60))
            .keep_alive_timeout(Duration::from_secs(60));
        Self { router, tls, http: Arc::new(http) }
    }

    pub(crate) fn serve(&self, socket: TcpStream, watcher: Watcher) {
        let acceptor = self.clone();
        socket.set_nodelay(true).ok();
        tokio::spawn(async move {
            let Some(Tls(tls)) = &acceptor.tls else {
                return acceptor.speak(socket, watcher).await;
            };
            match tokio::time::timeout(HANDSHAKE_WITHIN, tls.accept(socket)).await {
                Ok(Ok(socket)) => acceptor.speak(socket, watcher).await,
                Ok(Err(error)) => tracing::info!(%error, "a TLS handshake failed"),
                Err(_) => tracing::debug!("a TLS handshake took too long"),
            }
        });
    }

    async fn speak(
        &self,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        watcher: Watcher,
    ) {
        let service = TowerToHyperService::new(self.router.clone());
        let connection = self.http.serve_connection(TokioIo::new(io), service).into_owned();
        if let Err(error) = watcher.watch(connection).await {
            tracing::debug!(%error, "a connection broke");
        }
    }
}
