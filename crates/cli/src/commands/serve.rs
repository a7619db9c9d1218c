//! `rowonce serve`

use anyhow::Result;
use rowonce_server::{Access, Server};

use crate::global::Global;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address for both gRPC and REST. Port 0 picks a free one
    #[arg(long, env = "ROWONCE_LISTEN", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:9050")]
    listen: String,

    /// Allow an address that other machines can reach, with no authentication at all
    #[arg(long)]
    no_auth: bool,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let access = if args.no_auth { Access::Open } else { Access::Loopback };
    let server = Server::bind(&args.listen, access).await?;
    let store = global.store().await?;
    let stop = stop_signal()?;
    output::line(format_args!("listening on {}", server.url()))?;
    output::note(format_args!("Serving the tables in {}", store.directory().display()));
    server.run(store.transport(), stop).await;
    Ok(())
}

/// Listens from this call on, so that a signal just after the first line is not fatal.
#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
