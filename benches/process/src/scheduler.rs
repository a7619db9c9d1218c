//! What 10,000 transfer configs and 100,000 runs cost a server that is idle, or asked for a list.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use prost::{Message, Name};
use prost_types::value::Kind;
use rowonce_wire::transfer::list_transfer_runs_request::RunAttempt;
use rowonce_wire::transfer::start_manual_transfer_runs_request::{Time, TimeRange};
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::transfer::*;
use rowonce_wire::{CancelTransferRunRequest, Code};

use crate::report::{Rounds, verdict};
use crate::server::Server;

const SERVICE: &str = "google.cloud.bigquery.datatransfer.v1.DataTransferService";
const PARENT: &str = "projects/bench/locations/us";
const SOURCE: &str = "local_files";
const PAGE: usize = 50;
const ROUNDS: usize = 101;
const IDLE_FOR: Duration = Duration::from_secs(20);
const MOST_IDLE_PERCENT: f64 = 1.0;
/// Leaves room for noise, and for a deeper B-tree.
const MOST_PAGE_RATIO: f64 = 1.25;

/// Either size has a page of days.
const SMALL: Size = Size { configs: 100, backfills: 1, runs_each: 100, minutes_apart: 24 * 60 };
const LARGE: Size = Size { configs: 10_000, backfills: 5, runs_each: 20_000, minutes_apart: 12 };

struct Size {
    configs: usize,
    backfills: usize,
    runs_each: u32,
    minutes_apart: u32,
}

struct Filled {
    server: Server,
    /// One that has runs.
    config: String,
}

#[derive(Clone, Copy, Debug)]
enum List {
    Configs,
    ConfigsOfOneSource,
    Runs,
    RunsInOneState,
    LatestRuns,
}

pub(crate) async fn all(binary: &Path) -> Result<bool> {
    let runs = LARGE.backfills * LARGE.runs_each as usize;
    println!("The scheduler, with {} configs and {runs} runs", LARGE.configs);
    let (small, large) = (fill(binary, &SMALL).await?, fill(binary, &LARGE).await?);
    let (before, began) = (cpu_time(&large.server)?, Instant::now());
    tokio::time::sleep(IDLE_FOR).await;
    let percent = 100.0 * (cpu_time(&large.server)? - before).div_duration_f64(began.elapsed());
    let finding = format!("idle: {percent:.2}% of a core, must be under {MOST_IDLE_PERCENT}%");
    let mut all_met = verdict(finding, percent < MOST_IDLE_PERCENT);
    use List::*;
    for list in [Configs, ConfigsOfOneSource, Runs, RunsInOneState, LatestRuns] {
        let mut rounds = Rounds::default();
        for _ in 0..ROUNDS {
            rounds.push(small.time(list).await?, large.time(list).await?);
        }
        let cost = rounds.compare(PAGE, "with many");
        let finding = format!("a page of {list:?} takes {cost} of its time with 100");
        all_met &= verdict(
            format_args!("{finding}, may take {MOST_PAGE_RATIO}"),
            cost.ratio <= MOST_PAGE_RATIO,
        );
    }
    Ok(all_met)
}

/// Every config has a slot tomorrow, and every run has ended, nearly all by being cancelled.
async fn fill(binary: &Path, size: &Size) -> Result<Filled> {
    let (server, now) = (Server::start(binary)?, SystemTime::now());
    let params = [("data_path", "none/*.csv"), ("destination_table_name_template", "events")];
    let fields = params.map(|(id, text)| (id.into(), Kind::StringValue(text.into()).into())).into();
    let start_time = Some((now + Duration::from_hours(24)).into());
    let config = TransferConfig {
        data_source_id: SOURCE.into(),
        destination: Some(Destination::DestinationDatasetId("bench".into())),
        params: Some(prost_types::Struct { fields }),
        schedule: format!("every {} minutes", size.minutes_apart),
        schedule_options: Some(ScheduleOptions { start_time, ..<_>::default() }),
        ..<_>::default()
    };
    let request = CreateTransferConfigRequest {
        parent: PARENT.into(),
        transfer_config: Some(config),
        ..<_>::default()
    };
    let creations = stream::iter(0..size.configs).map(|_| ask(&server, request.clone()));
    let configs: Vec<TransferConfig> = creations.buffer_unordered(32).try_collect().await?;
    let span = Duration::from_mins((size.runs_each * size.minutes_apart).into());
    let range = TimeRange { start_time: Some((now - span).into()), end_time: Some(now.into()) };
    let backfills = stream::iter(&configs[..size.backfills]).map(Ok);
    let backfill = async |config: &TransferConfig| {
        let (parent, time) = (config.name.clone(), Some(Time::RequestedTimeRange(range)));
        let StartManualTransferRunsResponse { runs } =
            ask(&server, StartManualTransferRunsRequest { parent, time }).await?;
        ensure!(runs.len() == size.runs_each as usize, "a backfill has {} runs", runs.len());
        for TransferRun { name, .. } in runs.into_iter().rev() {
            let request = CancelTransferRunRequest { name };
            let cancelled = server
                .remote
                .call_grpc::<_, TransferRun>("rowonce.TransferRuns", "CancelTransferRun", request)
                .await;
            // The first few have ended by themselves.
            ensure!(
                cancelled.as_ref().err().is_none_or(|it| it.code() == Code::FailedPrecondition),
                "{cancelled:?}"
            );
        }
        Ok(())
    };
    backfills.try_for_each_concurrent(None, backfill).await?;
    Ok(Filled { server, config: configs[0].name.clone() })
}

impl Filled {
    async fn time(&self, list: List) -> Result<Duration> {
        let (began, page_size) = (Instant::now(), PAGE as i32);
        let entries = if let List::Configs | List::ConfigsOfOneSource = list {
            let mut request =
                ListTransferConfigsRequest { parent: PARENT.into(), page_size, ..<_>::default() };
            request
                .data_source_ids
                .extend(matches!(list, List::ConfigsOfOneSource).then(|| SOURCE.into()));
            ask::<_, ListTransferConfigsResponse>(&self.server, request)
                .await?
                .transfer_configs
                .len()
        } else {
            let mut request = ListTransferRunsRequest {
                parent: self.config.clone(),
                page_size,
                ..<_>::default()
            };
            match list {
                List::RunsInOneState => request.push_states(TransferState::Cancelled),
                List::LatestRuns => request.set_run_attempt(RunAttempt::Latest),
                _ => {}
            }
            ask::<_, ListTransferRunsResponse>(&self.server, request).await?.transfer_runs.len()
        };
        ensure!(entries == PAGE, "a page of {list:?} has {entries} entries");
        Ok(began.elapsed())
    }
}

async fn ask<Q: Name + 'static, A: Message + Default + 'static>(
    server: &Server,
    request: Q,
) -> Result<A> {
    Ok(server.remote.call_grpc(SERVICE, Q::NAME.trim_end_matches("Request"), request).await?)
}

/// Of all its threads, which Linux counts in hundredths of a second.
fn cpu_time(server: &Server) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", server.process.0.id()))?;
    let after_name = stat.rsplit_once(") ").context("no name in /proc")?.1;
    let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}
