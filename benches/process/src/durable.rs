//! Acknowledged appends, beside synced writes to a file on the same disk.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use rowonce_benches::quartiles;
use rowonce_transport::{AppendOptions, WriteApi};

use crate::report::verdict;
use crate::server::{Server, check, events_plan};

const ROUNDS: usize = 15;
const APPENDS_PER_ROUND: usize = 64;
const LEAST_RATIO: f64 = 0.15;

const SMALL_APPENDS: usize = 2001;
const MOST_EXTRA_MILLIS: f64 = 1.0;

pub(crate) async fn ingest(binary: &Path) -> Result<bool> {
    println!("Row 9: durable ingest over loopback gRPC");
    let server = Server::start(binary)?;
    let table = server.create_table("events", events_plan()).await?;
    let (rows, mut file) =
        (table.events(1 << 20)?, File::create(server.folder.path().join("peer"))?);
    let megabytes = (APPENDS_PER_ROUND * rows.frames().len()) as f64 / 1e6;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let (requests, start) =
            (vec![table.request(rows.clone()); APPENDS_PER_ROUND], Instant::now());
        server.store(requests, false).await?;
        ours.push(megabytes / start.elapsed().as_secs_f64());

        let start = Instant::now();
        (0..APPENDS_PER_ROUND).try_for_each(|_| write_synced(&mut file, rows.frames()))?;
        theirs.push(megabytes / start.elapsed().as_secs_f64());
    }
    server.expect_rows(&table, ROUNDS * APPENDS_PER_ROUND * rows.len()).await?;

    let [low, ratio, high] = quartiles(ours.iter().zip(&theirs).map(|(a, b)| a / b).collect());
    let [ours, theirs] = [ours, theirs].map(|rates| quartiles(rates)[1]);
    println!("  rowonce {ours:.0} MB/s  1 MiB appends with fdatasync {theirs:.0} MB/s");
    let finding = format!("{ratio:.2} (quartiles {low:.2}-{high:.2}), must be {LEAST_RATIO}");
    Ok(verdict(finding, ratio >= LEAST_RATIO))
}

pub(crate) async fn latency(binary: &Path) -> Result<bool> {
    println!("Row 10: one small append, acknowledged durably");
    let server = Server::start(binary)?;
    let table = server.create_table("events", events_plan()).await?;
    let request = table.request(table.events(1)?);
    let mut file = File::create(server.folder.path().join("peer"))?;
    let (requests, mut queue) = tokio::sync::mpsc::unbounded_channel();
    let queue = stream::poll_fn(move |context| queue.poll_recv(context)).boxed();
    let mut responses = server.remote.append_rows(AppendOptions::default(), queue);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..SMALL_APPENDS {
        let (request, start) = (request.clone(), Instant::now());
        requests.send(request)?;
        check(responses.try_next().await?.context("the call ended")?)?;
        ours.push(start.elapsed().as_secs_f64() * 1e3);

        let start = Instant::now();
        write_synced(&mut file, &[1; 4096])?;
        theirs.push(start.elapsed().as_secs_f64() * 1e3);
    }
    server.expect_rows(&table, SMALL_APPENDS).await?;

    let [[low, ours, high], [_, theirs, _]] = [ours, theirs].map(quartiles);
    println!(
        "  rowonce {ours:.3} ms (quartiles {low:.3}-{high:.3})  4 KiB with fdatasync {theirs:.3} ms"
    );
    let finding = format!("{:+.3} ms, must be at most +{MOST_EXTRA_MILLIS} ms", ours - theirs);
    Ok(verdict(finding, ours - theirs <= MOST_EXTRA_MILLIS))
}

fn write_synced(file: &mut File, bytes: &[u8]) -> std::io::Result<()> {
    file.write_all(bytes)?;
    file.sync_data()
}
