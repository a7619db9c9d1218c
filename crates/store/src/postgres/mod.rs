//! PostgreSQL as the database of a store.

mod locks;
mod session;
mod setup;
mod tls;
mod value;

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};

use crate::breaker::Breaker;
use crate::error::{Cause, with_root};
use crate::sql::{Database, Db};
use session::Session;

const CONNECT_WITHIN: Duration = Duration::from_secs(4);

/// How to reach a database.
#[derive(Clone, Default)]
pub struct Login {
    /// A name or an address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// The role.
    pub user: String,
    /// Empty for none.
    pub password: String,
    /// The database. The store is its schema `rowonce`.
    pub database: String,
    /// Without it, nothing is encrypted.
    pub tls: Option<Arc<rustls::ClientConfig>>,
    /// Whether a server that offers no TLS is refused.
    pub requires_tls: bool,
}

pub(crate) struct Postgres(Arc<Server>);

/// What the sessions share.
struct Server {
    config: Config,
    tls: tls::Connector,
    breaker: Breaker,
}

impl Login {
    /// Its URL without the login.
    pub fn place(&self) -> String {
        format!("postgres://{}:{}/{}", self.host, self.port, self.database)
    }
}

impl Postgres {
    pub(crate) fn new(login: Login) -> Self {
        let mut config = Config::new();
        config.host(login.host).port(login.port).user(login.user).dbname(login.database);
        config.application_name("rowonce").keepalives_idle(Duration::from_secs(60));
        config.ssl_mode(match (&login.tls, login.requires_tls) {
            (None, _) => SslMode::Disable,
            (Some(_), false) => SslMode::Prefer,
            (Some(_), true) => SslMode::Require,
        });
        if !login.password.is_empty() {
            config.password(login.password);
        }
        let tls = tls::Connector(login.tls);
        Self(Arc::new(Server { config, tls, breaker: Breaker::default() }))
    }

    /// Checks the server, and creates the tables of a new store. The connection is fit for more.
    pub(crate) fn set_up(&self) -> Result<Box<dyn Db>, Cause> {
        let session = self.first_session()?;
        setup::create_or_check(&session)?;
        Ok(Box::new(session))
    }

    pub(crate) fn has_store(&self) -> Result<bool, Cause> {
        setup::has_tables(&self.first_session()?)
    }

    fn first_session(&self) -> Result<Session, Cause> {
        Session::open(self.0.clone()).map_err(|cause| match cause {
            Cause::Down(cause) => Cause::Down(format!(
                "{cause}; check that it runs, and the URL's host, user, password and sslmode"
            )),
            other => other,
        })
    }
}

impl Database for Postgres {
    fn connect(&self) -> Result<Box<dyn Db>, Cause> {
        self.0.breaker.admit()?;
        match Session::open(self.0.clone()) {
            Ok(session) => {
                self.0.breaker.succeeded();
                Ok(Box::new(session))
            }
            // Also a standby or a lax setting passes, with a failover or an operator's help.
            Err(cause) => Err(self.0.breaker.failed(cause.to_string())),
        }
    }
}

impl Server {
    /// Logs in and runs `first`, within the limit. The connection is a task of the current runtime.
    async fn connect<T>(
        &self,
        first: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<(Client, T), String> {
        let connect = async {
            let (client, connection) = self.config.connect(self.tls.clone()).await?;
            tokio::spawn(connection);
            first(&client).await.map(|answer| (client, answer))
        };
        match tokio::time::timeout(CONNECT_WITHIN, connect).await {
            Ok(connected) => connected.map_err(|error| describe(&error)),
            Err(_) => Err(format!("it gave no answer in {CONNECT_WITHIN:?}")),
        }
    }
}

fn describe(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| with_root(error), |error| error.message().into())
}
