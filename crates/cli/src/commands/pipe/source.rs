//! Reaching a pipe's source. It has credentials of its own: the destination's never travel there.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rowonce::{Client, Code, LocalStore, NosqlEndpoint, OciConfig};

use crate::Usage;
use crate::global::Global;

const CLOUD_HOSTS: &str = ".oci.oraclecloud.com";

#[derive(clap::Args)]
#[group(id = "source")]
#[command(next_help_heading = "Source options")]
pub(super) struct Flags {
    /// A file with the source's bearer token; ROWONCE_SOURCE_TOKEN may hold the token itself
    #[arg(long, env = "ROWONCE_SOURCE_TOKEN_FILE", value_name = "FILE")]
    source_token_file: Option<PathBuf>,

    /// The user of a secure Oracle NoSQL store on premises
    #[arg(long, env = "ROWONCE_SOURCE_USER", value_name = "NAME")]
    source_user: Option<String>,

    /// A file with that user's password; ROWONCE_SOURCE_PASSWORD may hold the password itself
    #[arg(long, env = "ROWONCE_SOURCE_PASSWORD_FILE", value_name = "FILE")]
    #[arg(requires = "source_user")]
    source_password_file: Option<PathBuf>,

    /// Sign requests with a key from this file [default for Oracle's cloud: $OCI_CONFIG_FILE, or
    /// ~/.oci/config]
    #[arg(long, env = "ROWONCE_OCI_CONFIG", value_name = "FILE", conflicts_with = "source_user")]
    oci_config: Option<PathBuf>,

    /// The profile in that file [default: DEFAULT]
    #[arg(long, env = "ROWONCE_OCI_PROFILE", value_name = "NAME", conflicts_with = "source_user")]
    oci_profile: Option<String>,

    /// The project of a rowonce source [default: local, or --project within one embedded store]
    #[arg(long, env = "ROWONCE_SOURCE_PROJECT", value_name = "ID")]
    source_project: Option<String>,
}

impl Flags {
    pub(super) async fn client(&self, url: &str, global: &Global) -> Result<Client> {
        let certificates = global.root_certificates()?;
        let mut builder =
            Client::builder().retry_for(global.retry_for).root_certificates(certificates.clone());
        if let Some(project) = &self.source_project {
            builder = builder.project(project);
        }
        let client = match (url, self.oracle(url)?) {
            ("local", _) if global.is_local() && self.source_project.is_none() => {
                return global.client().await;
            }
            ("local", _) => Ok(builder.local(&LocalStore::open_idle(global.data()?, None).await?)),
            ("bigquery", _) => {
                let problem = "BigQuery has no change streams; it can only be a pipe's --endpoint";
                return Err(Usage(problem.into()).into());
            }
            (_, Some(endpoint)) => builder.nosql(endpoint.root_certificates(certificates)).await,
            (_, None) => match secret(self.source_token_file.as_deref(), "ROWONCE_SOURCE_TOKEN")? {
                Some(token) => builder.token(token.trim()).connect(url).await,
                None => builder.connect(url).await,
            },
        };
        client.map_err(|error| match error.code() {
            Some(Code::InvalidArgument) => Usage(error.to_string()).into(),
            _ => error.into(),
        })
    }

    /// The endpoint, if it takes credentials that only Oracle's services have.
    fn oracle(&self, url: &str) -> Result<Option<NosqlEndpoint>> {
        if let Some(user) = &self.source_user {
            let password = secret(self.source_password_file.as_deref(), "ROWONCE_SOURCE_PASSWORD")?;
            let password = password.ok_or_else(|| {
                Usage(
                    "--source-user needs --source-password-file or ROWONCE_SOURCE_PASSWORD".into(),
                )
            })?;
            return Ok(Some(NosqlEndpoint::on_premises(url).login(user, password)));
        }
        let mut config = OciConfig::new();
        if let Some(file) = &self.oci_config {
            config = config.file(file);
        }
        if let Some(profile) = &self.oci_profile {
            config = config.profile(profile);
        }
        let is_signed = self.oci_config.is_some()
            || self.oci_profile.is_some()
            || url.trim_end_matches('/').trim_end_matches(":443").ends_with(CLOUD_HOSTS);
        Ok(match url {
            "oci" => Some(NosqlEndpoint::cloud(config)),
            _ => is_signed.then(|| NosqlEndpoint::cloud(config).url(url)),
        })
    }
}

/// The first line of the file, or else of the variable.
fn secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let Some((origin, text)) = crate::secret::find(file, variable)? else { return Ok(None) };
    let line = text.lines().next().filter(|line| !line.is_empty());
    Ok(Some(
        line.ok_or_else(|| anyhow!("{origin} is empty; put the secret on its first line"))?.into(),
    ))
}
