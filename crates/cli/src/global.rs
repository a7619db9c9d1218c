//! The flags that every command takes, and the client that they describe.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::FalseyValueParser;
use rowonce::{Client, ClientBuilder, LocalStore};

use crate::{Usage, duration};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Where the tables are: `local` for the embedded store, or a server's URL
    #[arg(long, visible_alias = "to", global = true, env = "ROWONCE_ENDPOINT")]
    #[arg(default_value = "local", value_name = "local|URL", hide_env_values = true)]
    endpoint: String,

    /// The folder of the embedded store, which also keeps the progress of loads
    /// [default: rowonce in the user's data folder]
    #[arg(long, global = true, env = "ROWONCE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// The project of names that have none [default: `local` in the embedded store, otherwise
    /// $GOOGLE_CLOUD_PROJECT or `local`]
    #[arg(long, alias = "project-id", global = true, env = "ROWONCE_PROJECT", value_name = "ID")]
    project: Option<String>,

    /// Print results as JSON
    #[arg(long, global = true, env = "ROWONCE_JSON", value_parser = FalseyValueParser::new())]
    pub(crate) json: bool,

    /// How long to keep trying when the destination stops answering
    #[arg(long, global = true, env = "ROWONCE_RETRY_FOR", value_name = "TIME")]
    #[arg(default_value = "30s", value_parser = duration::parse)]
    retry_for: Duration,
}

impl Global {
    pub(crate) fn is_local(&self) -> bool {
        self.endpoint == "local"
    }

    pub(crate) async fn store(&self) -> Result<LocalStore> {
        let default = || dirs::data_local_dir().map(|folder| folder.join("rowonce"));
        let directory = (self.data.clone().or_else(default))
            .ok_or_else(|| anyhow!("this user has no data folder; name one with --data"))?;
        Ok(LocalStore::open(directory).await?)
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

    async fn remote(&self) -> Result<Client> {
        let client = self.builder().connect(&self.endpoint).await;
        Ok(client.map_err(|error| Usage(format!("--endpoint takes `local` or a URL: {error}")))?)
    }

    fn builder(&self) -> ClientBuilder {
        let google = std::env::var("GOOGLE_CLOUD_PROJECT").ok().filter(|_| !self.is_local());
        let project = self.project.clone().or(google).filter(|project| !project.is_empty());
        Client::builder().retry_for(self.retry_for).project(project.as_deref().unwrap_or("local"))
    }
}
