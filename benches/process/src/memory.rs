//! Peak resident memory of `serve` and `load`, as Linux reports it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use rowonce_benches::{Format, Workload, quartiles};
use rowonce_rows::{Field, Plan, Schema, Type};
use rowonce_transport::TableApi;
use rowonce_wire::ProtoRows;

use crate::files;
use crate::report::verdict;
use crate::server::{Running, Server, events_plan, rowonce, scratch};

const STARTS: usize = 11;
const CONNECTIONS: usize = 500;
/// Either file is then larger than the bound.
const LOADED_ROWS: usize = 3_000_000;

pub(crate) async fn all(binary: &Path) -> Result<bool> {
    println!("Memory");
    Ok(idle(binary).await?
        & writing(binary).await?
        & writing_at_the_limits(binary).await?
        & load(binary, Format::Ndjson, "rows.ndjson")?
        & load(binary, Format::Csv, "rows.csv")?)
}

async fn idle(binary: &Path) -> Result<bool> {
    let (mut millis, mut peak) = (Vec::new(), 0.0);
    for _ in 0..STARTS {
        let start = Instant::now();
        let server = Server::start(binary)?;
        server.remote.list_datasets("bench", "").await?;
        millis.push(start.elapsed().as_secs_f64() * 1e3);
        peak = peak_mib(&server.process)?.max(peak);
    }
    let millis = quartiles(millis)[1];
    let finding = format!("serve, first answer after {millis:.0} ms, must be within 100");
    Ok(verdict(finding, millis <= 100.0) & under("serve, idle", peak, 40.0))
}

async fn writing(binary: &Path) -> Result<bool> {
    let server = Server::start(binary)?;
    let table = server.create_table("events", events_plan()).await?;
    let rows = table.events(1 << 20)?;
    let requests = vec![table.request(rows.clone()); 4];
    try_join_all((0..CONNECTIONS).map(|_| server.store(requests.clone(), false))).await?;
    server.expect_rows(&table, CONNECTIONS * requests.len() * rows.len()).await?;
    under_the_servers_bound("1 MiB requests", &server)
}

/// Fills every budget at once: among the writers are some with the largest requests, some with
/// compressed ones, and some whose few bytes decode to the largest batch.
async fn writing_at_the_limits(binary: &Path) -> Result<bool> {
    let server = Server::start(binary)?;
    let events = server.create_table("events", events_plan()).await?;
    let columns = (0..200).map(|index| Field::new(format!("c{index}"), Type::BigNumeric));
    let nulls = server.create_table("nulls", Plan::new(&Schema::new(columns)?)).await?;
    let expanding = nulls.request(std::iter::repeat_n([], 20_000).collect());
    let text = server.create_table("text", Plan::new(&"text:STRING".parse()?)).await?;
    let mut row = Vec::new();
    prost::encoding::string::encode(1, &"x".repeat(19 << 20), &mut row);
    let long = text.request(ProtoRows::from_iter([row]));
    let [tiny, small, usual, largest] = [1, 30 << 10, 1 << 20, 19 << 20]
        .map(|bytes| events.events(bytes).map(|it| events.request(it)));
    let (tiny, small, usual, largest) = (tiny?, small?, usual?, largest?);
    let connection = |index: usize| match index % 100 {
        0 => server.store(vec![tiny.clone(), usual.clone(), expanding.clone()], false),
        1 | 51 => server.store(vec![tiny.clone(), largest.clone()], false),
        2 => server.store(vec![long.clone()], true),
        3..30 => server.store(vec![small.clone(); 40], false),
        _ => server.store(vec![tiny.clone(), usual.clone(), usual.clone()], false),
    };
    try_join_all((0..CONNECTIONS).map(connection)).await?;
    under_the_servers_bound("requests at the limits", &server)
}

fn load(binary: &Path, format: Format, name: &str) -> Result<bool> {
    let folder = scratch(binary)?;
    let path = folder.path().join(name);
    files::write(&path, Workload::Events, format, LOADED_ROWS)?;

    let mut command = rowonce(binary, &folder);
    command.args(["load", "bench.rows"]).arg(&path).stdout(Stdio::null()).stderr(Stdio::null());
    let peak = peak_until_exit(&mut command).with_context(|| format!("loading {name}"))?;
    Ok(under(&format!("load, {} MiB in {name}", fs::metadata(path)?.len() >> 20), peak, 256.0))
}

pub(crate) fn peak_until_exit(command: &mut Command) -> Result<f64> {
    let (mut process, mut peak) = (Running(command.spawn()?), f64::INFINITY);
    // The figure only rises, and goes with the process.
    while let Ok(so_far) = peak_mib(&process) {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    ensure!(process.0.wait()?.success(), "the command failed");
    Ok(peak)
}

fn under_the_servers_bound(load: &str, server: &Server) -> Result<bool> {
    let what = format!("serve, {CONNECTIONS} connections with {load}");
    Ok(under(&what, peak_mib(&server.process)?, 512.0))
}

pub(crate) fn under(what: &str, mib: f64, bound: f64) -> bool {
    verdict(format_args!("{what}: {mib:.0} MiB, must be under {bound}"), mib < bound)
}

pub(crate) fn peak_mib(process: &Running) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.0.id()));
    let status = status.context("memory is measured through Linux's /proc")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}
