//! The choice of back end.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rowonce_client::Config;
use rowonce_transport::Transport;
use rowonce_transport::remote::{Options, Remote};

#[cfg(feature = "local")]
use crate::LocalStore;
use crate::Result;

/// The calls on one destination. Cheap to clone.
///
/// A table is named `dataset.table`, `project.dataset.table`, `project:dataset.table` or by its
/// resource path.
#[derive(Clone, Debug)]
pub struct Client(rowonce_client::Client);

/// The settings of a [`Client`]. End with the method of a destination.
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it is given a destination"]
pub struct ClientBuilder {
    project: String,
    retry_for: Duration,
    connect_for: Duration,
    reply_timeout: Duration,
}

impl Client {
    /// Begins a client with other settings than the defaults.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            project: "local".into(),
            retry_for: Duration::from_secs(300),
            connect_for: Duration::from_secs(3),
            reply_timeout: Duration::from_secs(60),
        }
    }

    /// A client of the server at `http://HOST:PORT` or `https://HOST`.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::builder().connect(url).await
    }

    /// A client of the tables in this folder, which is created if it is missing.
    #[cfg(feature = "local")]
    pub async fn local(directory: impl AsRef<std::path::Path>) -> Result<Self> {
        Ok(Self::builder().local(&LocalStore::open(directory).await?))
    }
}

impl Deref for Client {
    type Target = rowonce_client::Client;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl ClientBuilder {
    /// The project of names that have none. The default is `local`.
    pub fn project(self, project: impl Into<String>) -> Self {
        Self { project: project.into(), ..self }
    }

    /// How long failures that may pass are retried. The default is five minutes.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }

    /// The same until the destination first answers, so that a wrong address fails soon. The
    /// default is three seconds.
    pub fn connect_for(self, connect_for: Duration) -> Self {
        Self { connect_for, ..self }
    }

    /// How long one attempt waits for its answer. The default is a minute.
    pub fn reply_timeout(self, reply_timeout: Duration) -> Self {
        Self { reply_timeout, ..self }
    }

    /// A client of the server at `http://HOST:PORT` or `https://HOST`. It connects on first use.
    pub async fn connect(self, url: &str) -> Result<Client> {
        let options = Options { grpc_url: url.into(), rest_url: url.into(), ..Options::default() };
        Ok(self.over(Arc::new(Remote::new(options)?), url.trim_end_matches('/').into()))
    }

    /// A client of the tables in an embedded store.
    #[cfg(feature = "local")]
    pub fn local(self, store: &LocalStore) -> Client {
        self.over(store.transport(), store.directory().display().to_string())
    }

    fn over(self, transport: Arc<dyn Transport>, destination: String) -> Client {
        let Self { project, retry_for, connect_for, reply_timeout } = self;
        let metadata_lag = Duration::ZERO;
        let config = Config {
            project,
            destination,
            api: Default::default(),
            retry_for,
            connect_for,
            reply_timeout,
            metadata_lag,
        };
        Client(rowonce_client::Client::new(transport, config))
    }
}
