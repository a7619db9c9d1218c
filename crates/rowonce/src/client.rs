//! The choice of back end.

use std::fmt;
use std::ops::Deref;
#[cfg(feature = "google")]
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rowonce_client::Config;
use rowonce_transport::remote::{
    BearerToken, Credentials, NosqlEndpoint, NosqlRemote, Options, Remote,
};
use rowonce_transport::{ApiVersion, Backend};
use rowonce_wire::DEFAULT_PROJECT;

#[cfg(feature = "local")]
use crate::LocalStore;
use crate::Result;
use crate::absent::Absent;

/// The calls on one destination. Cheap to clone.
///
/// A table is named `dataset.table`, `project.dataset.table`, `project:dataset.table` or by its
/// resource path.
#[derive(Clone, Debug)]
pub struct Client(rowonce_client::Client);

/// The settings of a [`Client`]. End with the method of a destination.
#[derive(Clone)]
#[must_use = "a builder does nothing until it is given a destination"]
pub struct ClientBuilder {
    project: Option<String>,
    api: ApiVersion,
    retry_for: Duration,
    connect_for: Option<Duration>,
    reply_timeout: Duration,
    token: Option<String>,
    root_certificates: Vec<u8>,
    #[cfg(feature = "google")]
    credentials_file: Option<PathBuf>,
    #[cfg(feature = "google")]
    google_urls: [String; 2],
}

impl Client {
    /// Begins a client with other settings than the defaults.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            project: None,
            api: ApiVersion::V1,
            retry_for: Duration::from_secs(300),
            connect_for: None,
            reply_timeout: Duration::from_secs(60),
            token: None,
            root_certificates: Vec::new(),
            #[cfg(feature = "google")]
            credentials_file: None,
            #[cfg(feature = "google")]
            google_urls: [
                "https://bigquerystorage.googleapis.com",
                "https://bigquery.googleapis.com",
            ]
            .map(String::from),
        }
    }

    /// A client of Google's BigQuery. See [`ClientBuilder::bigquery`].
    #[cfg(feature = "google")]
    pub async fn bigquery() -> Result<Self> {
        Self::builder().bigquery().await
    }

    /// A client of the server at `http://HOST:PORT` or `https://HOST`.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::builder().connect(url).await
    }

    /// A client of Oracle NoSQL's change streams. See [`ClientBuilder::nosql`].
    pub async fn nosql(endpoint: NosqlEndpoint) -> Result<Self> {
        Self::builder().nosql(endpoint).await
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
    /// The project of names that have none. Except at Google, the default is `local`.
    pub fn project(self, project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..self }
    }

    /// The version of the write service. The default is v1.
    pub fn api(self, api: ApiVersion) -> Self {
        Self { api, ..self }
    }

    /// How long failures that may pass are retried. The default is five minutes.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }

    /// The same until the destination first answers, so that a wrong address fails soon. The
    /// default is three seconds, and thirty at Google.
    pub fn connect_for(self, connect_for: Duration) -> Self {
        Self { connect_for: Some(connect_for), ..self }
    }

    /// How long one attempt waits for its answer. The default is a minute.
    pub fn reply_timeout(self, reply_timeout: Duration) -> Self {
        Self { reply_timeout, ..self }
    }

    /// The bearer token that [`Self::connect`] sends.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Certificates in PEM to trust besides the system's.
    pub fn root_certificates(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { root_certificates: pem.into(), ..self }
    }

    /// A JSON file of Google credentials, in place of the Application Default Credentials.
    #[cfg(feature = "google")]
    pub fn credentials_file(self, path: impl Into<PathBuf>) -> Self {
        Self { credentials_file: Some(path.into()), ..self }
    }

    /// Other `https` addresses for Google's storage and REST APIs, such as regional or private ones.
    #[cfg(feature = "google")]
    pub fn bigquery_urls(self, storage: impl Into<String>, rest: impl Into<String>) -> Self {
        Self { google_urls: [storage.into(), rest.into()], ..self }
    }

    /// A client of Google's BigQuery, with Application Default Credentials.
    ///
    /// Unless it is set, the project is `GOOGLE_CLOUD_PROJECT`, or else that of the credentials' file.
    #[cfg(feature = "google")]
    pub async fn bigquery(self) -> Result<Client> {
        use crate::Error;
        if !self.google_urls.iter().all(|url| url.starts_with("https://")) {
            return Err(Error::Config("Google's tokens travel only to https:// addresses".into()));
        }
        let file = self.credentials_file.as_deref();
        let credentials = rowonce_transport::remote::GoogleCredentials::find(file)?;
        let from_variable = std::env::var("GOOGLE_CLOUD_PROJECT").ok().filter(|it| !it.is_empty());
        let project =
            self.project.clone().or(from_variable).or(credentials.project().map(Into::into));
        let project = project.ok_or_else(|| {
            Error::Config("BigQuery needs a project; name one, or set GOOGLE_CLOUD_PROJECT".into())
        })?;
        let backend = self.remote(self.google_urls.clone(), Some(Arc::new(credentials)))?;
        let nosql = Arc::new(Absent(
            "Google's BigQuery has no change streams; consume a table of rowonce or of Oracle NoSQL",
        ));
        let backend = Backend { nosql, ..backend };
        let config = Config {
            project,
            connect_for: self.connect_for.unwrap_or(Duration::from_secs(30)),
            metadata_lag: Duration::from_secs(120),
            keeps_order: false,
            ..self.config("BigQuery")
        };
        Ok(Client(rowonce_client::Client::new(backend, config)))
    }

    /// A client of the server at `http://HOST:PORT` or `https://HOST`. It connects on first use.
    pub async fn connect(self, url: &str) -> Result<Client> {
        let token = self.token.as_deref().map(BearerToken::new).transpose()?;
        let credentials = token.map(|token| Arc::new(token) as Arc<dyn Credentials>);
        let backend = self.remote([url.into(), url.into()], credentials)?;
        Ok(self.over(backend, url.trim_end_matches('/')))
    }

    /// A client of Oracle NoSQL's change streams. It has consumers and their groups, and refuses
    /// BigQuery's calls. It connects on first use.
    ///
    /// Its credentials and certificates are the endpoint's, not this builder's.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() -> rowonce::Result<()> {
    /// use rowonce::consumer::Start;
    /// use rowonce::{Client, NosqlEndpoint, OciConfig};
    ///
    /// let client = Client::nosql(NosqlEndpoint::cloud(OciConfig::new())).await?;
    /// let consumer = client.consumer("billing").table("orders", Start::Earliest).build().await?;
    /// # Ok(()) }
    /// ```
    pub async fn nosql(self, endpoint: NosqlEndpoint) -> Result<Client> {
        let remote = NosqlRemote::new(endpoint)?;
        let config = Config { has_bigquery_api: false, ..self.config(&remote.url()) };
        let absent = Absent(
            "a client of Oracle NoSQL only consumes change streams; for tables and writers, \
             connect to BigQuery or to rowonce",
        );
        let backend = Backend { nosql: Arc::new(remote), ..Backend::new(absent) };
        Ok(Client(rowonce_client::Client::new(backend, config)))
    }

    /// A client of the tables in an embedded store.
    #[cfg(feature = "local")]
    pub fn local(self, store: &LocalStore) -> Client {
        self.over(store.backend(), store.place())
    }

    /// For benchmarks and tests. No part of the API.
    #[doc(hidden)]
    pub fn over(self, backend: Backend, destination: &str) -> Client {
        Client(rowonce_client::Client::new(backend, self.config(destination)))
    }

    fn remote(
        &self,
        [grpc_url, rest_url]: [String; 2],
        credentials: Option<Arc<dyn Credentials>>,
    ) -> Result<Backend> {
        let (api, root_certificates) = (self.api, self.root_certificates.clone());
        let options = Options { grpc_url, rest_url, api, credentials, root_certificates };
        Ok(Backend::new(Remote::new(options)?))
    }

    fn config(&self, destination: &str) -> Config {
        Config {
            project: self.project.as_deref().unwrap_or(DEFAULT_PROJECT).into(),
            destination: destination.into(),
            api: self.api,
            retry_for: self.retry_for,
            connect_for: self.connect_for.unwrap_or(Duration::from_secs(3)),
            reply_timeout: self.reply_timeout,
            metadata_lag: Duration::ZERO,
            keeps_order: true,
            has_bigquery_api: true,
        }
    }
}

impl fmt::Debug for ClientBuilder {
    /// Leaves out the token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("project", &self.project).finish_non_exhaustive()
    }
}
