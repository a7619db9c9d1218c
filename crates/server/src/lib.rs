//! gRPC and REST on one port. Internal to rowonce: its API may change.
//!
//! The server has no rules of its own. It translates each call for a [`Transport`].

mod grpc;
mod guard;
mod rest;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rowonce_transport::Transport;
use tokio::net::TcpListener;

/// How long open calls get to end after a shutdown. Clients resend what was not acknowledged.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// Accepting fails mostly for lack of file descriptors, which takes a moment to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Backend = Arc<dyn Transport>;

/// A port that is bound. Connections wait until it is run.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

/// Who may reach a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only this machine.
    Loopback,
    /// Anyone who can connect, without authentication.
    Open,
}

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum BindError {
    #[error("cannot listen on {address}: {error}; give --listen a free HOST:PORT, or port 0")]
    Io { address: String, error: io::Error },
    #[error(
        "{0} is open to other machines, and anyone there could read and change every table; \
         listen on 127.0.0.1, or pass --no-auth if that is what you want"
    )]
    Exposed(SocketAddr),
}

impl Server {
    /// Binds `HOST:PORT`. Port 0 picks a free one.
    pub async fn bind(address: &str, access: Access) -> Result<Self, BindError> {
        let failed = |error| BindError::Io { address: address.into(), error };
        let mut candidates: Vec<_> =
            tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        // Clients are more often told 127.0.0.1 than ::1.
        candidates.sort_by_key(SocketAddr::is_ipv6);
        let exposed = candidates.iter().find(|candidate| !candidate.ip().is_loopback());
        if let (Some(&exposed), Access::Loopback) = (exposed, access) {
            return Err(BindError::Exposed(exposed));
        }
        let listener = TcpListener::bind(&candidates[..]).await.map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener })
    }

    /// `http://HOST:PORT`, with the port that was bound.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Answers calls until `shutdown` resolves.
    pub async fn run(self, backend: Arc<dyn Transport>, shutdown: impl Future<Output = ()>) {
        let service = TowerToHyperService::new(router(backend, self.address));
        let (http, connections, mut shutdown) = (http(), GracefulShutdown::new(), pin!(shutdown));
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                () = &mut shutdown => break,
            };
            match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
                Ok(socket) => {
                    let connection = http.serve_connection(TokioIo::new(socket), service.clone());
                    tokio::spawn(connections.watch(connection.into_owned()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop(self.listener);
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, connections.shutdown()).await;
    }
}

fn router(backend: Backend, address: SocketAddr) -> Router {
    Router::new()
        .merge(grpc::routes())
        .merge(rest::routes())
        .fallback(guard::unknown_route)
        .method_not_allowed_fallback(guard::unknown_route)
        .layer(axum::middleware::from_fn_with_state(address, guard::refuse_web_pages))
        .with_state(backend)
}

fn http() -> Builder<TokioExecutor> {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new());
    http.http2()
        .timer(TokioTimer::new())
        // Large frames double the speed on loopback, and large windows do so across a network.
        .max_frame_size(1 << 20)
        .initial_stream_window_size(4 << 20)
        .initial_connection_window_size(8 << 20)
        .max_concurrent_streams(1000)
        .keep_alive_interval(Duration::from_secs(60))
        .keep_alive_timeout(Duration::from_secs(60));
    http
}
