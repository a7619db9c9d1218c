//! The arguments that name a cluster's store, and what a node does to take part.

mod key;
mod leases;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rowonce::{Client, LocalStore};
use rowonce_api::lease::Leases;
use rowonce_load::input::connect_bucket;
use rowonce_replicate::source::{Engine, TlsMode};
use rowonce_store::{Bucket, Login, Node, Store};

pub(crate) use self::key::note_key;
use crate::database::url::{self};
use crate::global::Global;
use crate::{Usage, secret};

/// A caller that is told to try again is better off than one that waits.
const BUCKET_RETRIES: usize = 2;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "For a cluster")]
pub(crate) struct Args {
    /// The database of the store, in place of --data: postgres://USER@HOST/DATABASE. It may end in
    /// ?sslmode=verify-full. ROWONCE_STORE_PASSWORD or PGPASSWORD may hold the password
    #[arg(long, env = "ROWONCE_STORE", value_name = "URL", requires = "bucket")]
    #[arg(hide_env_values = true)]
    store: Option<String>,

    /// The bucket of its large batches: s3://, gs:// or az://NAME[/PATH]. Credentials come from
    /// the usual variables
    #[arg(long, env = "ROWONCE_BUCKET", value_name = "URL", requires = "store")]
    bucket: Option<String>,
}

/// This process as a node.
pub(crate) struct Member {
    node: Node,
    pub(crate) store: LocalStore,
}

impl Args {
    pub(crate) fn is_given(&self) -> bool {
        self.store.is_some()
    }

    /// For a command to which --data names a store, as --store does. A flag outranks a variable.
    pub(crate) fn or_data(self, global: &Global) -> Result<Self> {
        match (global.was_typed("data"), global.was_typed("store") || global.was_typed("bucket")) {
            (true, true) => bail!(Usage(
                "--data and --store each name a store; give --data, or --store and --bucket".into()
            )),
            (true, false) => Ok(Self { store: None, bucket: None }),
            (false, _) => Ok(self),
        }
    }

    /// The cluster's store, or else the embedded one. Either is created if it is missing.
    pub(crate) async fn open(&self, global: &Global) -> Result<Store> {
        Ok(match self.store.as_ref().zip(self.bucket.as_ref()) {
            Some((store, url)) => {
                Store::connect(login(store)?, bucket(url)?, &global.data()?).await?
            }
            None => Store::open(global.data()?).await?,
        })
    }

    /// The same, for a command that only reads. A mistyped name must not give it an empty store.
    pub(crate) async fn open_to_read(&self, global: &Global) -> Result<Store> {
        let (place, exists) = match &self.store {
            Some(url) => (login(url)?.place(), Store::exists_in(login(url)?).await?),
            None => (global.data()?.display().to_string(), Store::exists(&global.data()?)),
        };
        if !exists {
            bail!(
                "there is no store in {place}; name one with --data, or with --store and --bucket"
            );
        }
        match self.store {
            Some(_) => self.open(global).await,
            None => Ok(Store::open_to_read(&global.data()?).await?),
        }
    }

    /// Checks what a node needs, and makes it known to the others.
    pub(crate) async fn join(
        &self,
        global: &Global,
        retention: Option<Duration>,
        is_new_key: bool,
    ) -> Result<Member> {
        let store = self.open(global).await?;
        key::check(&store, &secret::key(store.directory())?, is_new_key).await?;
        let node = store.join().await?;
        let store = LocalStore::over(store, retention).await?.into_node(node.clone());
        Ok(Member { node, store })
    }
}

impl Member {
    /// `client` is where streams and transfers write.
    pub(crate) fn leases(&self, global: &Global, client: &Client) -> Arc<dyn Leases> {
        let destination = match global.is_local() {
            true => leases::Destination::Own(global.builder()),
            false => leases::Destination::Other(client.clone()),
        };
        Arc::new(leases::OfNode { node: self.node.clone(), store: self.store.clone(), destination })
    }

    pub(crate) async fn leave(self) {
        if let Err(error) = self.node.leave().await {
            tracing::warn!(%error, "the others will notice by themselves that this node has gone");
        }
    }
}

fn login(url: &str) -> Result<Login> {
    let (Engine::Postgres, connection) = url::parse(url)? else {
        bail!(Usage("--store takes a postgres:// URL; for a folder, use --data".into()));
    };
    let variables = ["ROWONCE_STORE_PASSWORD", "PGPASSWORD"].map(|it| std::env::var(it).ok());
    let passwords = std::iter::once(connection.password.0).chain(variables.into_iter().flatten());
    Ok(Login {
        password: passwords.into_iter().find(|it| !it.is_empty()).unwrap_or_default(),
        tls: connection.tls.client_config()?.map(Arc::new),
        requires_tls: connection.tls.mode != TlsMode::Prefer,
        host: connection.host,
        port: connection.port,
        user: connection.user,
        database: connection.database,
    })
}

fn bucket(url: &str) -> Result<Bucket> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/=".contains(c);
    if !["s3", "gs", "az"].contains(&scheme) || name.is_empty() || !rest.chars().all(is_plain) {
        // Not repeated, as it may hold a secret.
        bail!(Usage(
            "write --bucket as s3://NAME, gs://NAME or az://NAME, with a /PATH of letters, digits \
             and ._-= if you like, and give credentials in the environment"
                .into()
        ));
    }
    let url = format!("{scheme}://{name}");
    let objects = connect_bucket(scheme, name, BUCKET_RETRIES)
        .map_err(|error| anyhow!("cannot use {url}: {error}; check its variables"))?;
    Ok(Bucket { objects, url, prefix: prefix.trim_matches('/').into() })
}
