//! Acknowledged appends, beside synced writes to a file on the same disk.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowonce_benches::quartiles;

use crate::report::{Finding, Row};
use crate::server::{Server, events_plan};

const ROUNDS: usize = 15;
const APPENDS_PER_ROUND: usize = 64;
const INGEST: Row =
    Row { number: 9, what: "durable ingest", peer: "fdatasync", must: 0.15, goal: 0.5 };

const SMALL_APPENDS: usize = 2001;
/// The target and the goal.
const EXTRA_MILLIS: [f64; 2] = [1.0, 0.25];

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
    INGEST.judge(&Finding { ratio, low, high })
}

pub(crate) async fn latency(binary: &Path) -> Result<bool> {
    println!("Row 10: one small append, acknowledged durably");
    let server = Server::start(binary)?;
    let table = server.create_table("events", events_plan()).await?;
    let request = table.request(table.events(1)?);
    let mut file = File::create(server.folder.path().join("peer"))?;
    let mut theirs = Vec::new();
    let take_turn = |done| {
        let start = Instant::now();
        theirs.push(write_synced(&mut file, &[1; 4096]).map(|()| start.elapsed()));
        done < SMALL_APPENDS
    };
    let ours = server.store_singly(request, take_turn).await?;
    let theirs = theirs.into_iter().collect::<Result<Vec<_>, _>>()?;
    server.expect_rows(&table, SMALL_APPENDS).await?;

    let millis = |times: Vec<Duration>| times.iter().map(|it| it.as_secs_f64() * 1e3).collect();
    let [[low, ours, high], [_, theirs, _]] = [ours, theirs].map(millis).map(quartiles);
    println!(
        "  rowonce {ours:.3} ms (quartiles {low:.3}-{high:.3})  4 KiB with fdatasync {theirs:.3} ms"
    );
    let [most, goal] = EXTRA_MILLIS;
    println!("  {:+.3} ms, must be at most +{most} (goal +{goal}); as a ratio:", ours - theirs);
    let [must, goal] = EXTRA_MILLIS.map(|extra| theirs / (theirs + extra));
    let row = Row { number: 10, what: "one durable append", peer: "fdatasync", must, goal };
    row.judge(&Finding { ratio: theirs / ours, low: theirs / high, high: theirs / low })
}

fn write_synced(file: &mut File, bytes: &[u8]) -> std::io::Result<()> {
    file.write_all(bytes)?;
    file.sync_data()
}
