//! The listening socket, and TLS and HTTP on those that it accepts.

use std::io::{self, Cursor};
use std::net::SocketAddr;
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
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use crate::grpc::Executor;
use crate::{StartError, opening};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
/// With the usual 128, writers that connect together wait a second for TCP to try again.
const BACKLOG: u32 = 4096;
const CALLS_PER_CONNECTION: u32 = 1000;
/// What each call may send before it is read, and so in a round trip. Hundreds of writers can fill
/// theirs at once, so only a few connections that have one call get the widest.
const WIDE_WINDOW_BYTES: u32 = 512 << 10;
const WIDE_CONNECTIONS: usize = 16;
const WINDOW_BYTES: u32 = 128 << 10;
const USUAL_CONNECTIONS: usize = 64;
const NARROW_WINDOW_BYTES: u32 = 64 << 10;

/// A certificate and its key.
#[derive(Clone)]
pub struct Tls(TlsAcceptor);

#[derive(Clone)]
pub(crate) struct Acceptor {
    router: Router,
    tls: Option<Tls>,
    wide_places: Arc<Semaphore>,
    usual_places: Arc<Semaphore>,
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
        let [wide_places, usual_places] =
            [WIDE_CONNECTIONS, USUAL_CONNECTIONS].map(|places| Semaphore::new(places).into());
        Self { router, tls, wide_places, usual_places }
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
        mut io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        watcher: Watcher,
    ) {
        let (seen, has_one_call) = opening::read(&mut io).await;
        let (_place, http) = if has_one_call && let Ok(place) = self.wide_places.try_acquire() {
            (Some(place), http(WIDE_WINDOW_BYTES, 1))
        } else if seen.starts_with(opening::PREFACE)
            && let Ok(place) = self.usual_places.try_acquire()
        {
            (Some(place), http(WINDOW_BYTES, CALLS_PER_CONNECTION))
        } else {
            (None, http(NARROW_WINDOW_BYTES, CALLS_PER_CONNECTION))
        };
        let (input, output) = tokio::io::split(io);
        let io = TokioIo::new(tokio::io::join(Cursor::new(seen).chain(input), output));
        let service = TowerToHyperService::new(self.router.clone());
        let connection = http.serve_connection(io, service).into_owned();
        if let Err(error) = watcher.watch(connection).await {
            tracing::debug!(%error, "a connection broke");
        }
    }
}

/// On the first of these addresses that is free.
pub(crate) fn listen(addresses: &[SocketAddr]) -> io::Result<TcpListener> {
    let on = |&address: &SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // It allows a restart at once, but on Windows it would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let mut outcome = Err(io::Error::other("it names no address"));
    for address in addresses {
        outcome = outcome.or_else(|_| on(address));
    }
    outcome
}

fn http(window_bytes: u32, calls: u32) -> Builder<Executor> {
    let mut http = Builder::new(Executor);
    http.http1().timer(TokioTimer::new());
    http.http2()
        .timer(TokioTimer::new())
        .max_frame_size(window_bytes.min(WINDOW_BYTES) / 4)
        .initial_stream_window_size(window_bytes)
        // Enough for all its calls, or those that wait for memory would starve those that have it.
        .initial_connection_window_size(window_bytes * calls)
        .max_concurrent_streams(calls)
        .max_send_buf_size(WINDOW_BYTES as usize / 2)
        .keep_alive_interval(Duration::from_secs(60))
        .keep_alive_timeout(Duration::from_secs(60));
    http
}

#[cfg(test)]
mod tests {
    use hyper_util::server::graceful::GracefulShutdown;
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::opening::{ONE_CALL, PREFACE, SETTINGS_FRAME};

    #[tokio::test(start_paused = true)]
    async fn windows_narrow_as_connections_multiply() {
        let (acceptor, connections) = (Acceptor::new(Router::new(), None), GracefulShutdown::new());
        let mut open = Vec::new();
        let mut window_for = async |setting: [u8; 6]| {
            // The opening arrives in pieces.
            let (mut client, server) = tokio::io::duplex(7);
            let (acceptor, watcher) = (acceptor.clone(), connections.watcher());
            tokio::spawn(async move { acceptor.speak(server, watcher).await });
            let header = [0, 0, 6, SETTINGS_FRAME, 0, 0, 0, 0, 0];
            client.write_all(&[PREFACE, &header, &setting].concat()).await.unwrap();
            let mut header = [0; 9];
            client.read_exact(&mut header).await.unwrap();
            let mut settings = vec![0; header[2].into()];
            client.read_exact(&mut settings).await.unwrap();
            open.push(client);
            let window = settings.chunks(6).find(|setting| setting[1] == 4).unwrap();
            u32::from_be_bytes(window[2..].try_into().unwrap())
        };
        assert_eq!(window_for([0, 3, 0, 0, 0, 100]).await, WINDOW_BYTES);
        for _ in 0..WIDE_CONNECTIONS {
            assert_eq!(window_for(ONE_CALL).await, WIDE_WINDOW_BYTES);
        }
        for _ in 1..USUAL_CONNECTIONS {
            assert_eq!(window_for(ONE_CALL).await, WINDOW_BYTES);
        }
        assert_eq!(window_for(ONE_CALL).await, NARROW_WINDOW_BYTES);
    }
}
