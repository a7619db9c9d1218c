//! Waits for runs to end.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rowonce::{Code, Status};
use rowonce_api::name::last_id;
use rowonce_wire::transfer::TransferRun;
use tokio::sync::watch;

use super::Api;
use super::api::Home;
use super::runs::{ACTIVE, get, line, messages};
use crate::output;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// The whole log is read each time.
const LOG_EVERY: Duration = Duration::from_secs(1);

/// Does the runs, unless another process does, and prints their logs as they grow.
pub(super) async fn finish(
    api: &Api,
    runs: &[TransferRun],
    stop: impl Future<Output = ()>,
) -> Result<Vec<TransferRun>> {
    let (names, is_over) = (runs.iter().map(|run| run.name.clone()), watch::Sender::new(false));
    let names: Vec<_> = names.collect();
    let watching = async {
        let mut ended = Vec::new();
        for name in &names {
            ended.push(await_end(api, name, is_over.subscribe()).await?);
        }
        Ok(ended)
    };
    match &api.home {
        Home::Store(transfers) => {
            let working = async {
                let outcome = transfers.finish(&names, stop).await;
                is_over.send_replace(true);
                outcome
            };
            let (worked, ended) = tokio::join!(working, watching);
            worked.map_err(Into::into).and(ended)
        }
        Home::Server(_) => tokio::select! {
            ended = watching => ended,
            () = stop => bail!("the server goes on; `rowonce transfer cancel` stops its runs"),
        },
    }
}

async fn await_end(
    api: &Api,
    name: &str,
    mut is_over: watch::Receiver<bool>,
) -> Result<TransferRun> {
    let (mut answered_at, mut printed, mut log_due) = (Instant::now(), 0, Instant::now());
    loop {
        let is_last_look = *is_over.borrow_and_update();
        let look = async {
            let run = get(api, name).await?;
            let has_ended = !ACTIVE.contains(&run.state());
            if has_ended || is_last_look || Instant::now() >= log_due {
                for message in messages(api, name, &[]).await?.iter().skip(printed) {
                    output::note(line(message));
                    printed += 1;
                }
                log_due = Instant::now() + LOG_EVERY;
            }
            Ok::<_, Status>(has_ended.then_some(run))
        };
        match look.await {
            Ok(Some(run)) => return Ok(run),
            Ok(None) => answered_at = Instant::now(),
            Err(it) if it.code() == Code::Unavailable && answered_at.elapsed() < api.retry_for => {}
            Err(status) => return Err(status.into()),
        }
        ensure!(
            !is_last_look,
            "stopped before run {} has ended; the next `transfer run --wait` or `serve` goes on \
             with it, and `transfer cancel` ends it",
            last_id(name)
        );
        tokio::time::timeout(LOOK_EVERY, is_over.changed()).await.ok();
    }
}
