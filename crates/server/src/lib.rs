//! gRPC, REST, NSON and the console on one port. Internal to rowonce: its API may change.
//!
//! The server has no rules of its own. It translates each call for a [`Warehouse`], a
//! [`Datastream`] or [`Transfers`].

mod body;
mod connection;
mod console;
mod grpc;
mod guard;
mod metrics;
mod nosql;
mod opening;
mod operate;
mod rest;
mod services;
mod transcode;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use connection::Acceptor;
pub use connection::Tls;
use console::Console;
use hyper_util::server::graceful::GracefulShutdown;
use metrics::Metrics;
use rowonce_replicate::datastream::Datastream;
use rowonce_transfer::Transfers;
use rowonce_transport::Backend;
use rowonce_transport::faults::Faults;
use rowonce_warehouse::Warehouse;
use services::Services;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// How long open calls get to end after a shutdown. Clients resend what was not acknowledged.
const DRAIN_FOR: Duration = Duration::from_secs(10);
/// Accepting fails mostly for lack of file descriptors, which takes a moment to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A port that is bound. Connections wait until it is run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    options: Options,
    services: Services,
    console: Console,
}

/// Who may call a server, and how.
#[derive(Default)]
pub struct Options {
    /// If there are any, each call but a health check must carry one of them.
    pub tokens: Vec<String>,
    /// Whether it may listen beyond loopback without tokens.
    pub no_auth: bool,
    /// Without it, the port speaks plain text.
    pub tls: Option<Tls>,
    /// Whether callers may script faults.
    pub faults: bool,
    /// The project of a NoSQL request that names none, if it is not the warehouse's default.
    pub project: Option<String>,
    /// Whether streams and transfers write to other tables than its own.
    pub writes_elsewhere: bool,
}

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum StartError {
    #[error("cannot listen on {address}: {error}; give --listen a free HOST:PORT, or port 0")]
    Io { address: String, error: io::Error },
    #[error(
        "{0} is open to other machines, and anyone there could read and change every table; \
         set a token with --token-file, or pass --no-auth if that is what you want"
    )]
    Exposed(SocketAddr),
    #[error("cannot use the certificate and its key: {0}; give both in PEM, the key unencrypted")]
    Tls(String),
}

/// What every handler shares.
type App = Arc<Shared>;

struct Shared {
    warehouse: Warehouse,
    /// The same, with any scripted faults.
    backend: Backend,
    services: Services,
    console: Console,
    scheme: &'static str,
    uploads: rest::Uploads,
    loading: tokio::sync::Mutex<()>,
    guard: guard::Guard,
    faults: Option<Faults>,
    metrics: Metrics,
    budgets: body::Budgets,
    outbox: nosql::Outbox,
    project: Option<String>,
    draining: watch::Receiver<bool>,
}

impl Server {
    /// Binds `HOST:PORT`. Port 0 picks a free one.
    pub async fn bind(address: &str, options: Options) -> Result<Self, StartError> {
        let failed = |error| StartError::Io { address: address.into(), error };
        let mut candidates: Vec<_> =
            tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        // Clients are more often told 127.0.0.1 than ::1.
        candidates.sort_by_key(SocketAddr::is_ipv6);
        check_exposure(&candidates, &options)?;
        let listener = connection::listen(&candidates).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let console = Console::new(options.writes_elsewhere);
        Ok(Self { address, listener, options, services: Services::default(), console })
    }

    /// Serves Datastream's API too.
    pub fn with_datastream(mut self, datastream: Datastream) -> Self {
        self.services.add(&Datastream::SERVICES, datastream.clone());
        self.console.datastream = Some(datastream);
        self
    }

    /// Serves the Data Transfer Service's API too.
    pub fn with_transfers(mut self, transfers: Transfers) -> Self {
        self.services.add(&Transfers::SERVICES, transfers.clone());
        self.console.transfers = Some(transfers);
        self
    }

    /// `http://HOST:PORT`, or `https://…`, with the port that was bound.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme(), self.address)
    }

    fn scheme(&self) -> &'static str {
        if self.options.tls.is_some() { "https" } else { "http" }
    }

    /// Answers calls until `shutdown` resolves, and then those that have begun.
    pub async fn run(self, warehouse: Warehouse, shutdown: impl Future<Output = ()>) {
        warehouse.forgive_silence();
        let (backend, own) = (Backend::new(warehouse.clone()), warehouse.clone());
        tokio::spawn(async move {
            if let Err(status) = own.resume_jobs().await {
                tracing::warn!(%status, "unfinished jobs could not be resumed");
            }
        });
        let (drain, draining) = watch::channel(false);
        let faults = self.options.faults.then(Faults::default);
        let app = Arc::new(Shared {
            backend: faults.iter().fold(backend, |backend, faults| faults.inject_into(backend)),
            warehouse,
            scheme: self.scheme(),
            services: self.services,
            console: self.console,
            uploads: <_>::default(),
            loading: <_>::default(),
            guard: guard::Guard::new(self.address, &self.options),
            faults,
            metrics: Metrics::new(),
            budgets: body::Budgets::default(),
            outbox: nosql::Outbox::default(),
            project: self.options.project,
            draining,
        });
        tokio::spawn(console::sample_lags(app.clone()));
        let acceptor = Acceptor::new(router(app), self.options.tls);
        let (connections, mut shutdown) = (GracefulShutdown::new(), pin!(shutdown));
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                () = &mut shutdown => break,
            };
            match accepted {
                Ok((socket, _)) => acceptor.serve(socket, connections.watcher()),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        tracing::info!("draining");
        drop(self.listener);
        drain.send_replace(true);
        if tokio::time::timeout(DRAIN_FOR, connections.shutdown()).await.is_err() {
            tracing::warn!("some calls were still open after {DRAIN_FOR:?}, and are cut");
        }
    }
}

impl Shared {
    async fn drain_begun(&self) {
        self.draining.clone().wait_for(|&draining| draining).await.ok();
    }
}

fn check_exposure(addresses: &[SocketAddr], options: &Options) -> Result<(), StartError> {
    match addresses.iter().find(|address| !address.ip().is_loopback()) {
        Some(&exposed) if options.tokens.is_empty() && !options.no_auth => {
            Err(StartError::Exposed(exposed))
        }
        _ => Ok(()),
    }
}

fn router(app: App) -> Router {
    Router::new()
        .merge(rest::routes().route_layer(from_fn_with_state(app.clone(), metrics::count_rest)))
        .merge(grpc::routes())
        .merge(app.services.routes())
        .merge(nosql::routes())
        .merge(operate::routes())
        .fallback(guard::unknown_route)
        .method_not_allowed_fallback(guard::unknown_route)
        .layer(from_fn_with_state(app.clone(), guard::admit))
        // Outside that layer, which must never take the console's cookie for a token.
        .merge(console::routes())
        .with_state(app)
}

#[cfg(test)]
mod tests {
    use super::{Options, check_exposure};

    #[test]
    fn only_a_token_or_consent_opens_other_addresses() {
        let is_allowed = |options| check_exposure(&[([0; 4], 1).into()], &options).is_ok();
        assert!(!is_allowed(Options::default()));
        assert!(is_allowed(Options { no_auth: true, ..Options::default() }));
        assert!(is_allowed(Options { tokens: vec!["t".into()], ..Options::default() }));
    }
}
