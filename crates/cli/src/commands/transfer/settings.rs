//! The flags of a process that does runs.

use std::path::{PathBuf, absolute};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rowonce::{Checkpoints, Client, ClientCalls, LocalStore};
use rowonce_api::lease::Leases;
use rowonce_transfer::{Options, Transfers, Webhook, sources};
use serde::{Deserialize, Serialize};

use crate::global::Global;
use crate::{Usage, secret};

const FORMAT: u32 = 1;

#[derive(clap::Args)]
#[command(next_help_heading = "Transfer options")]
pub(crate) struct Settings {
    /// The folder that transfers may read local files in. Without it, a server reads none
    #[arg(long, global = true, env = "ROWONCE_FILES_ROOT", value_name = "DIR")]
    files_root: Option<PathBuf>,

    /// A TOML file that declares HTTP data sources
    #[arg(long, global = true, env = "ROWONCE_TRANSFER_SOURCES", value_name = "FILE")]
    #[arg(alias = "http-sources")]
    transfer_sources: Option<PathBuf>,

    /// Post each run to this URL when it has ended
    #[arg(long, global = true, env = "ROWONCE_TRANSFER_WEBHOOK", value_name = "URL")]
    #[arg(hide_env_values = true)]
    transfer_webhook: Option<String>,

    /// How many attempts a run gets, if it fails for a cause that may pass
    #[arg(long, global = true, env = "ROWONCE_TRANSFER_ATTEMPTS", value_name = "N")]
    #[arg(default_value_t = Options::default().attempts)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    transfer_attempts: u32,

    /// How many runs a server does at once
    #[arg(long, global = true, env = "ROWONCE_TRANSFER_PARALLEL", value_name = "N")]
    #[arg(default_value_t = Options::default().parallel_runs as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    transfer_parallel: u32,
}

/// How the store was last served. A config must mean the same to a command as to the server.
#[derive(Default, Serialize, Deserialize)]
struct Served {
    format: u32,
    files_root: Option<PathBuf>,
    http_sources: Option<PathBuf>,
    has_webhook: bool,
}

impl Settings {
    pub(crate) async fn for_server(
        self,
        global: &Global,
        store: &LocalStore,
        client: &Client,
        leases: Option<Arc<dyn Leases>>,
    ) -> Result<Transfers> {
        let served = Served {
            format: FORMAT,
            files_root: self.files_root.as_ref().map(absolute).transpose()?,
            http_sources: self.transfer_sources.as_ref().map(absolute).transpose()?,
            has_webhook: self.transfer_webhook.is_some(),
        };
        let transfers =
            open(store, client, Options { leases, ..self.options(global, store, false)? })?;
        let (key, new) = (served_key(global), serde_json::to_vec(&served)?);
        let old = store.get(&key).await.map_err(|error| anyhow!(error))?;
        store.compare_and_swap(&key, old.as_deref(), Some(&new)).await.map_err(|it| anyhow!(it))?;
        Ok(transfers)
    }

    pub(super) async fn for_command(
        mut self,
        global: &Global,
        store: &LocalStore,
        client: &Client,
        keeps_runs: bool,
    ) -> Result<Transfers> {
        let stored = store.get(&served_key(global)).await.map_err(|error| anyhow!(error))?;
        let served = stored.map(|bytes| serde_json::from_slice::<Served>(&bytes)).transpose();
        let served = served.context("the server's settings are damaged; start it again")?;
        let served = served.unwrap_or_default();
        ensure!(served.format <= FORMAT, "a newer rowonce has served this store; upgrade");
        let inherits = self.files_root.is_none() && served.files_root.is_some()
            || self.transfer_sources.is_none() && served.http_sources.is_some();
        self.files_root = self.files_root.or(served.files_root);
        self.transfer_sources = self.transfer_sources.or(served.http_sources);
        let options = self.options(global, store, true).map_err(|error| {
            match inherits && !error.is::<Usage>() {
                true => anyhow!(
                    "{error} (a flag that is not given is as this store's last server had it)"
                ),
                false => error,
            }
        })?;
        open(store, client, Options { keeps_runs, leaves_reports: served.has_webhook, ..options })
    }

    fn options(self, global: &Global, store: &LocalStore, is_local_user: bool) -> Result<Options> {
        let (files_root, http_sources) = (self.files_root, self.transfer_sources);
        let webhook = self.transfer_webhook.as_deref().map(Webhook::new).transpose();
        Ok(Options {
            realm: global.kind().into(),
            sources: sources::all(&sources::Settings { files_root, is_local_user, http_sources })?,
            webhook: webhook.map_err(|error| Usage(format!("--transfer-webhook: {error}")))?,
            attempts: self.transfer_attempts,
            parallel_runs: self.transfer_parallel as usize,
            lock_folder: Some(store.directory().join("runners")),
            ..Options::default()
        })
    }
}

fn open(store: &LocalStore, client: &Client, options: Options) -> Result<Transfers> {
    let (client, key) = (ClientCalls::clone(client), secret::key(store.directory())?);
    Ok(Transfers::new(Arc::new(store.clone()), client, key, options)?)
}

fn served_key(global: &Global) -> String {
    format!("transfer-settings/{}", global.kind())
}
