//! `rowonce serve`

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rowonce::{ClientCalls, LocalStore};
use rowonce_replicate::datastream::Datastream;
use rowonce_server::{Options, Server, Tls};
use tempfile::TempDir;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::transfer;
use crate::global::{Global, read_file};
use crate::{cluster, output, secret, signal, time};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address for gRPC, REST, NoSQL and the console. Port 0 picks a free one
    #[arg(long, env = "ROWONCE_LISTEN", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:9050")]
    listen: String,

    /// Start with no tables, and keep none afterwards, whatever --data says
    #[arg(long, conflicts_with = "store")]
    ephemeral: bool,

    /// Allow an address that other machines can reach, though no token is set
    #[arg(long)]
    no_auth: bool,

    /// Speak TLS with this certificate chain, in PEM
    #[arg(long, env = "ROWONCE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// Its private key, in PEM
    #[arg(long, env = "ROWONCE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// How long replaced rows stay readable by their time. The store keeps this setting
    /// [default: the store's, at first 7d]
    #[arg(long, env = "ROWONCE_RETENTION", value_name = "TIME", value_parser = time::duration)]
    retention: Option<Duration>,

    /// Let callers script faults at /rowonce/faults. For tests only
    #[arg(long)]
    faults: bool,

    /// How much to log: error, warn, info, debug or trace
    #[arg(long, env = "ROWONCE_LOG", default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,

    #[command(flatten)]
    transfers: transfer::Settings,

    #[command(flatten)]
    cluster: cluster::Args,

    /// Make this node's secret key the cluster's, when the old one is lost
    #[arg(long, requires = "store", help_heading = "For a cluster")]
    new_secret_key: bool,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let tls = match args.tls_cert.zip(args.tls_key) {
        Some((chain, key)) => Some(Tls::new(&read_file(&chain)?, &read_file(&key)?)?),
        None => None,
    };
    let options = Options {
        tokens: global.tokens()?,
        no_auth: args.no_auth,
        tls,
        faults: args.faults,
        project: global.project.clone().filter(|project| !project.is_empty()),
        writes_elsewhere: !global.is_local(),
    };
    let server = Server::bind(&args.listen, options).await?;
    let scratch = args.ephemeral.then(|| TempDir::with_prefix("rowonce-")).transpose();
    let scratch = scratch.context("cannot make a temporary folder; check TMPDIR")?;
    let directory = scratch.as_ref().map_or_else(|| global.data(), |it| Ok(it.path().into()))?;
    let member = match args.cluster.is_given() {
        true => Some(args.cluster.join(global, args.retention, args.new_secret_key).await?),
        false => None,
    };
    let store = match &member {
        Some(member) => member.store.clone(),
        None => LocalStore::open_idle(directory, args.retention).await?,
    };
    store.warehouse().spawn_upkeep();
    let (client, key) = (global.client_beside(&store).await?, secret::key(store.directory())?);
    let leases = member.as_ref().map(|member| member.leases(global, &client));
    let transfers = args.transfers.for_server(global, &store, &client, leases.clone()).await?;
    let stop = signal::stop()?;
    output::line(format_args!("listening on {}", server.url()))?;
    start_logging(args.log);
    tracing::info!(data = %store.place(), "serving");
    if !global.is_local() {
        tracing::info!(destination = client.destination(), "streams and transfers write there");
    }
    let (checkpoints, client) = (Arc::new(store.clone()), ClientCalls::clone(&client));
    let datastream = match leases {
        Some(leases) => Datastream::join(checkpoints, client, key, leases),
        None => Datastream::open(checkpoints, client, key).await,
    };
    let server = server.with_datastream(datastream.clone()).with_transfers(transfers.clone());
    // Runs and streams drain first, since their destination may be this very port.
    let drained = async {
        transfers.serve(stop).await;
        datastream.shutdown().await;
    };
    server.run(store.warehouse().clone(), drained).await;
    if let Some(member) = member {
        member.leave().await;
    }
    Ok(())
}

fn start_logging(level: LevelFilter) {
    let format =
        tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let filter =
        Targets::new().with_target("rowonce", level).with_default(level.min(LevelFilter::WARN));
    tracing_subscriber::registry().with(format.with_ansi(false)).with(filter).init();
}
