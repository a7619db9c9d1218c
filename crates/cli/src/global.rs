//! The flags that every command takes, and the client that they describe.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::ArgMatches;
use clap::builder::FalseyValueParser;
use clap::parser::ValueSource;
use rowonce::{Client, ClientBuilder, Code, LocalStore};
use rowonce_transport::remote::{BearerToken, Options, Remote};

use crate::{Usage, secret, time};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Where the tables are: `local` for the embedded store, `bigquery`, or a server's URL
    #[arg(long, visible_alias = "to", global = true, env = "ROWONCE_ENDPOINT")]
    #[arg(default_value = "local", value_name = "local|bigquery|URL", hide_env_values = true)]
    endpoint: String,

    /// The folder of the embedded store, which also keeps the progress of loads
    /// [default: rowonce in the user's data folder]
    #[arg(long, global = true, env = "ROWONCE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// The project of names that have none [default: `local` in the embedded store, otherwise
    /// $GOOGLE_CLOUD_PROJECT]
    #[arg(long, alias = "project-id", global = true, env = "ROWONCE_PROJECT", value_name = "ID")]
    pub(crate) project: Option<String>,

    /// Print results as JSON
    #[arg(long, global = true, env = "ROWONCE_JSON", value_parser = FalseyValueParser::new())]
    pub(crate) json: bool,

    /// How long to keep trying when the destination stops answering
    #[arg(long, global = true, env = "ROWONCE_RETRY_FOR", value_name = "TIME")]
    #[arg(default_value = "30s", value_parser = time::duration)]
    pub(crate) retry_for: Duration,

    /// A file with a server's token; ROWONCE_TOKEN may hold the token itself. `serve` accepts
    /// each line of it, and other commands send the first
    #[arg(long, global = true, env = "ROWONCE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Certificates in PEM to trust besides the system's
    #[arg(long, global = true, env = "ROWONCE_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,

    /// Other addresses for Google's storage and REST APIs, such as regional or private ones
    #[arg(long, global = true, env = "ROWONCE_BIGQUERY_URLS", value_name = "STORAGE_URL,REST_URL")]
    bigquery_urls: Option<String>,

    /// The ids of the arguments that were on the command line, and not in variables.
    #[arg(skip)]
    typed: Vec<String>,
}

impl Global {
    /// All that [`Self::kind`] may be.
    pub(crate) const KINDS: [&str; 3] = ["local", "bigquery", "server"];

    /// `matches` are those of the subcommand.
    pub(crate) fn note_typed(&mut self, matches: &ArgMatches) {
        let ids = matches.ids().map(|id| id.to_string());
        let is_typed = |id: &String| matches.value_source(id) == Some(ValueSource::CommandLine);
        self.typed = ids.filter(is_typed).collect();
    }

    pub(crate) fn was_typed(&self, id: &str) -> bool {
        self.typed.iter().any(|typed| typed == id)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.endpoint == "local"
    }

    /// For a command that opens a store itself.
    pub(crate) fn require_local(&self, command: &str) -> Result<()> {
        let way_out =
            "leave out --endpoint, and give the server's --data, or its --store and --bucket";
        ensure!(self.is_local(), Usage(format!("{command} opens the store itself; {way_out}")));
        Ok(())
    }

    /// What a job knows its destination by, since a server's URL may change.
    pub(crate) fn kind(&self) -> &str {
        match &self.endpoint[..] {
            kind @ ("local" | "bigquery") => kind,
            _ => "server",
        }
    }

    /// For the calls that only a rowonce server answers.
    pub(crate) fn server(&self) -> Result<Option<Remote>> {
        if self.kind() != "server" {
            return Ok(None);
        }
        let token = self.tokens()?.first().map(|token| BearerToken::new(token)).transpose()?;
        Ok(Some(Remote::new(Options {
            grpc_url: self.endpoint.clone(),
            rest_url: self.endpoint.clone(),
            credentials: token.map(|token| Arc::new(token) as _),
            root_certificates: self.root_certificates()?,
            ..Options::default()
        })?))
    }

    pub(crate) fn data(&self) -> Result<PathBuf> {
        let default = || dirs::data_local_dir().map(|folder| folder.join("rowonce"));
        let directory = self.data.clone().or_else(default);
        directory.ok_or_else(|| anyhow!("this user has no data folder; name one with --data"))
    }

    /// Without upkeep, which would slow a command down and be cut short by its end.
    async fn store(&self) -> Result<LocalStore> {
        Ok(LocalStore::open_idle(self.data()?, None).await?)
    }

    pub(crate) async fn client(&self) -> Result<Client> {
        match self.is_local() {
            true => Ok(self.builder().local(&self.store().await?)),
            false => self.remote().await,
        }
    }

    /// For a job, which keeps its checkpoints in the embedded store wherever its rows go.
    pub(crate) async fn client_and_store(&self) -> Result<(Client, LocalStore)> {
        let remote = if self.is_local() { None } else { Some(self.remote().await?) };
        let store = self.store().await?;
        Ok((remote.unwrap_or_else(|| self.builder().local(&store)), store))
    }

    /// For a command that has opened its store itself.
    pub(crate) async fn client_beside(&self, store: &LocalStore) -> Result<Client> {
        if self.is_local() { Ok(self.builder().local(store)) } else { self.remote().await }
    }

    pub(crate) fn tokens(&self) -> Result<Vec<String>> {
        let Some((source, text)) = secret::find(self.token_file.as_deref(), "ROWONCE_TOKEN")?
        else {
            return Ok(Vec::new());
        };
        let tokens: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let is_valid = |token: &&str| token.bytes().all(|byte| byte.is_ascii_graphic());
        // An empty one must never be taken for no need of a token.
        ensure!(
            !tokens.is_empty() && tokens.iter().all(is_valid),
            "{source} must hold a token on each line, in ASCII and without spaces"
        );
        Ok(tokens.into_iter().map(String::from).collect())
    }

    pub(crate) fn root_certificates(&self) -> Result<Vec<u8>> {
        self.ca_cert.as_deref().map_or(Ok(Vec::new()), read_file)
    }

    async fn remote(&self) -> Result<Client> {
        let mut builder = self.builder().root_certificates(self.root_certificates()?);
        if self.endpoint == "bigquery" {
            if let Some(urls) = &self.bigquery_urls {
                let (storage, rest) = urls.split_once(',').unwrap_or((urls, urls));
                builder = builder.bigquery_urls(storage, rest);
            }
            return Ok(builder.bigquery().await?);
        }
        if let Some(token) = self.tokens()?.first() {
            builder = builder.token(token);
        }
        builder.connect(&self.endpoint).await.map_err(|error| match error.code() {
            Some(Code::InvalidArgument) => Usage(error.to_string()).into(),
            _ => error.into(),
        })
    }

    pub(crate) fn builder(&self) -> ClientBuilder {
        let google = std::env::var("GOOGLE_CLOUD_PROJECT").ok().filter(|_| !self.is_local());
        let builder = Client::builder().retry_for(self.retry_for);
        match self.project.clone().or(google).filter(|project| !project.is_empty()) {
            Some(project) => builder.project(project),
            None => builder,
        }
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| anyhow!("cannot read {}: {error}; check its path", path.display()))
}
