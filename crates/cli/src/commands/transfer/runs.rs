//! `rowonce transfer run`, `runs`, `logs` and `cancel`

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rowonce::Code;
use rowonce_api::name::last_id;
use rowonce_wire::CancelTransferRunRequest;
use rowonce_wire::transfer::start_manual_transfer_runs_request::{Time, TimeRange};
use rowonce_wire::transfer::transfer_message::MessageSeverity;
use rowonce_wire::transfer::{
    DeleteTransferRunRequest, GetTransferRunRequest, ListTransferLogsRequest,
    ListTransferLogsResponse, ListTransferRunsRequest, ListTransferRunsResponse,
    StartManualTransferRunsRequest, StartManualTransferRunsResponse, TransferMessage, TransferRun,
    TransferState,
};

use super::api::Home;
use super::wait::finish;
use super::{Api, print_facts, print_grid, print_json, print_json_list, proto_time, time_text};
use crate::time::instant;
use crate::{output, signal};

pub(super) const ACTIVE: [TransferState; 2] = [TransferState::Pending, TransferState::Running];

#[derive(clap::Args)]
pub(super) struct Start {
    /// The config's display name, id or resource name
    config: String,

    /// Wait for the end, and exit with 1 unless it succeeds. This needs no server
    #[arg(long)]
    pub(super) wait: bool,

    /// The logical time of the data, which templates are filled with [default: now]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    run_time: Option<Timestamp>,

    /// Backfill: make a run for each time that the schedule has from this one on
    #[arg(long, value_name = "TIME", value_parser = instant, conflicts_with = "run_time")]
    start_time: Option<Timestamp>,

    /// The backfill ends before this time [default: now]
    #[arg(long, value_name = "TIME", value_parser = instant, requires = "start_time")]
    end_time: Option<Timestamp>,
}

#[derive(clap::Args)]
pub(super) struct List {
    /// The config's display name, id or resource name
    config: String,

    /// Only those in these states: pending, running, succeeded, failed, cancelled
    #[arg(long, value_delimiter = ',', value_parser = state)]
    state: Vec<TransferState>,

    /// Only the latest attempt of each day
    #[arg(long)]
    latest: bool,

    /// How many to print at most
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(clap::Args)]
pub(super) struct Logs {
    /// The config's display name, id or resource name
    config: String,

    /// The run's id [default: the latest that has begun]
    run: Option<String>,

    /// Only messages of these severities: info, warning, error
    #[arg(long, value_delimiter = ',', value_parser = severity)]
    severity: Vec<MessageSeverity>,
}

pub(super) async fn start(api: &Api, args: Start) -> Result<()> {
    let (parent, stop) = (api.config(&args.config).await?.name, signal::stop()?);
    let or_now = |time: Option<Timestamp>| proto_time(time.unwrap_or_else(Timestamp::now));
    let time = match args.start_time.map(proto_time) {
        None => Time::RequestedRunTime(or_now(args.run_time)),
        start_time => Time::RequestedTimeRange(TimeRange {
            start_time,
            end_time: Some(or_now(args.end_time)),
        }),
    };
    let earlier = runs_of(api, &parent, &ACTIVE, false, usize::MAX).await?;
    let StartManualTransferRunsResponse { mut runs } = api
        .ask(StartManualTransferRunsRequest { parent: parent.clone(), time: Some(time) })
        .await?;
    ensure!(!runs.is_empty(), "the schedule has no run between those times; widen them");
    let count = output::count(runs.len() as u64, "run");
    output::note(format_args!("Queued {count} into {}", api.destination));
    if let Some(first) = earlier.last() {
        output::note(format_args!(
            "The config has {} not yet ended; `rowonce transfer logs {} {}` shows the oldest",
            output::count(earlier.len() as u64, "earlier run"),
            last_id(&parent),
            last_id(&first.name)
        ));
    }
    if args.wait {
        runs = finish(api, &runs, stop).await?;
    } else if matches!(api.home, Home::Store(_)) {
        output::note("Runs are done by `rowonce serve`, or by `rowonce transfer run --wait`");
    }
    match &runs[..] {
        [only] if api.is_json && args.start_time.is_none() => print_json(only)?,
        _ => print(api, &runs)?,
    }
    match runs.iter().find_map(|run| Some((run, run.error_status.as_ref()?))) {
        Some((run, cause)) => bail!("run {} is {}: {cause}", last_id(&run.name), state_name(run)),
        None => Ok(()),
    }
}

pub(super) async fn list(api: &Api, args: List) -> Result<()> {
    let config = api.config(&args.config).await?.name;
    let runs =
        runs_of(api, &config, &args.state, args.latest, args.limit.saturating_add(1)).await?;
    if runs.len() > args.limit {
        output::note("There are more; --limit shows them");
    }
    print(api, &runs[..runs.len().min(args.limit)])
}

pub(super) async fn show(api: &Api, config: &str, run: Option<String>) -> Result<()> {
    let run = get(api, &name_of(api, config, run).await?).await?;
    if api.is_json {
        return print_json(&run);
    }
    print_facts([
        ("run", run.name.clone()),
        ("state", state_name(&run)),
        ("error", error(&run)),
        ("run time", time_text(run.run_time)),
        ("schedule", run.schedule.clone()),
        ("due", time_text(run.schedule_time)),
        ("started", time_text(run.start_time)),
        ("ended", time_text(run.end_time)),
    ])
}

pub(super) async fn logs(api: &Api, args: Logs) -> Result<()> {
    let run = name_of(api, &args.config, args.run).await?;
    let messages = messages(api, &run, &args.severity).await?;
    match api.is_json {
        true => print_json_list(&messages),
        false => messages.iter().try_for_each(|it| output::line(output::printable(&line(it)))),
    }
}

/// Returns its name.
pub(super) async fn remove(api: &Api, config: &str, run: Option<String>) -> Result<String> {
    let name = name_of(api, config, run).await?;
    if get(api, &name).await?.state() == TransferState::Running {
        // With no server, nobody else would stop it.
        let run = api.ask(CancelTransferRunRequest { name: name.clone() }).await?;
        finish(api, &[run], signal::stop()?).await?;
    }
    api.ask::<_, ()>(DeleteTransferRunRequest { name: name.clone() }).await?;
    Ok(name)
}

pub(super) async fn cancel(api: &Api, config: &str, run: Option<String>) -> Result<()> {
    let (is_one, mut runs) = (run.is_some() || config.contains("/runs/"), Vec::new());
    let names = match is_one {
        true => vec![name_of(api, config, run).await?],
        false => {
            let config = api.config(config).await?.name;
            let active = runs_of(api, &config, &ACTIVE, false, usize::MAX);
            active.await?.into_iter().map(|run| run.name).collect()
        }
    };
    for name in names {
        match api.ask(CancelTransferRunRequest { name }).await {
            // It has ended since it was listed.
            Err(status) if !is_one && status.code() == Code::FailedPrecondition => {}
            cancelled => runs.push(cancelled?),
        }
    }
    let (running, mut runs): (Vec<_>, _) =
        runs.into_iter().partition(|run: &TransferRun| run.state() == TransferState::Running);
    runs.extend(finish(api, &running, signal::stop()?).await?);
    if runs.is_empty() && !api.is_json {
        return output::line("No run was pending or running");
    }
    print(api, &runs)
}

/// A run's resource name may stand in the config's place.
async fn name_of(api: &Api, config: &str, run: Option<String>) -> Result<String> {
    if let Some(whole) = run.as_deref().into_iter().chain([config]).find(|it| it.contains("/runs/"))
    {
        return Ok(whole.into());
    }
    let config = api.config(config).await?.name;
    if let Some(id) = run {
        return Ok(format!("{config}/runs/{id}"));
    }
    use TransferState::{Cancelled, Failed, Running, Succeeded};
    let begun = runs_of(api, &config, &[Running, Succeeded, Failed, Cancelled], false, usize::MAX);
    let latest =
        begun.await?.into_iter().max_by_key(|it| it.start_time.map(|at| (at.seconds, at.nanos)));
    Ok(latest.context("no run has begun; `rowonce transfer run CONFIG --wait` does one")?.name)
}

pub(super) async fn get(api: &Api, name: &str) -> Result<TransferRun, rowonce::Status> {
    api.ask(GetTransferRunRequest { name: name.into() }).await
}

async fn runs_of(
    api: &Api,
    config: &str,
    states: &[TransferState],
    is_latest: bool,
    limit: usize,
) -> Result<Vec<TransferRun>> {
    let request = |page_token| ListTransferRunsRequest {
        parent: config.into(),
        states: states.iter().map(|&state| state.into()).collect(),
        page_token,
        page_size: limit.min(1000) as i32,
        run_attempt: is_latest.into(),
    };
    let open = |it: ListTransferRunsResponse| (it.transfer_runs, it.next_page_token);
    Ok(api.list(limit, request, open).await?)
}

pub(super) async fn messages(
    api: &Api,
    run: &str,
    of: &[MessageSeverity],
) -> Result<Vec<TransferMessage>, rowonce::Status> {
    let request = |page_token| ListTransferLogsRequest {
        parent: run.into(),
        message_types: of.iter().map(|&severity| severity.into()).collect(),
        page_token,
        page_size: 0,
    };
    let open = |it: ListTransferLogsResponse| (it.transfer_messages, it.next_page_token);
    api.list(usize::MAX, request, open).await
}

fn print(api: &Api, runs: &[TransferRun]) -> Result<()> {
    if api.is_json {
        return print_json_list(runs);
    }
    if runs.is_empty() {
        output::note("No such runs; `rowonce transfer run CONFIG --wait` does one");
        return Ok(());
    }
    let row = |it: &TransferRun| {
        let (run_time, end) = (time_text(it.run_time), time_text(it.end_time));
        [last_id(&it.name).into(), run_time, state_name(it), end, error(it)]
    };
    print_grid(["run", "run time", "state", "ended", "error"], runs.iter().map(row))
}

pub(super) fn line(message: &TransferMessage) -> String {
    let (time, severity) = (time_text(message.message_time), message.severity().as_str_name());
    format!("{time} {severity:7} {}", message.message_text)
}

fn state_name(run: &TransferRun) -> String {
    run.state().as_str_name().into()
}

fn error(run: &TransferRun) -> String {
    run.error_status.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn state(text: &str) -> Result<TransferState, &'static str> {
    TransferState::from_str_name(&text.to_uppercase())
        .ok_or("write pending, running, succeeded, failed or cancelled")
}

fn severity(text: &str) -> Result<MessageSeverity, &'static str> {
    MessageSeverity::from_str_name(&text.to_uppercase()).ok_or("write info, warning or error")
}
