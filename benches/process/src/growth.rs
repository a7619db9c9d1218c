//! Time per row, memory and latency, as rows and writers multiply.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use rowonce_benches::{Format, quartiles};
use tempfile::TempDir;

use crate::files::{self, TABLE};
use crate::memory::{peak_mib, peak_until_exit, under};
use crate::report::{latency_verdict, verdict};
use crate::server::{Server, events_plan, scratch};

const MILLION: usize = 1_000_000;
/// Millions of rows, and how often they are loaded.
const SIZES: [(usize, usize); 3] = [(1, 7), (10, 3), (100, 1)];
const WRITERS: [usize; 3] = [1, 50, 500];
/// From one step to the next.
const MOST_GROWTH: f64 = 1.2;
const MOST_MILLIS: f64 = 20.0;
/// Each writer waits behind all the others.
const MOST_MILLIS_PER_WRITER: f64 = 0.5;
const APPENDS: usize = 10_000;
const APPEND_BYTES: usize = 10_000;

pub(crate) async fn all(binary: &Path) -> Result<bool> {
    println!("Growth");
    Ok(with_rows(binary).await? & with_writers(binary).await?)
}

async fn with_rows(binary: &Path) -> Result<bool> {
    let (folder, mut last, mut all_met) = (scratch(binary)?, None, true);
    let file = files::events(&folder, Format::Ndjson, MILLION)?;
    for (millions, rounds) in SIZES {
        let (input, rows) = (scratch(binary)?, millions * MILLION);
        // Links, so that the disk's speed at reading is no part of it.
        for index in 0..millions {
            fs::hard_link(&file, input.path().join(format!("{index}.ndjson")))?;
        }
        let (mut store, mut times, mut peak) = (scratch(binary)?, Vec::new(), 0.0);
        for _ in 0..rounds {
            store = scratch(binary)?;
            let (mut load, start) = (files::load(binary, &store, input.path())?, Instant::now());
            peak = peak_until_exit(load.stdout(Stdio::null()).stderr(Stdio::null()))?.max(peak);
            times.push(start.elapsed().as_secs_f64() / rows as f64);
        }
        let what = format!("{millions} million rows");
        all_met &= grows_little(&what, quartiles(times)[1], &mut last)
            & under(&format!("{what}, load"), peak, 256.0)
            & append_behind(binary, store, rows, &what).await?;
    }
    Ok(all_met)
}

/// To the table that was just loaded, which the server begins to compact meanwhile.
async fn append_behind(binary: &Path, store: TempDir, rows: usize, what: &str) -> Result<bool> {
    let server = Server::start_in(binary, store)?;
    let table = server.table(TABLE).await?;
    let request = table.request(table.events(1)?);
    let delays = server.store_singly(request, |done| done < APPENDS).await?;
    server.expect_rows(&table, rows + APPENDS).await?;
    Ok(latency_verdict(&format!("{what}, one more"), delays, MOST_MILLIS)
        & under(&format!("{what}, serve"), peak_mib(&server.process)?, 512.0))
}

async fn with_writers(binary: &Path) -> Result<bool> {
    let (mut last, mut all_met) = (None, true);
    for writers in WRITERS {
        let server = Server::start(binary)?;
        let table = server.create_table("events", events_plan()).await?;
        let (rows, each) = (table.events(APPEND_BYTES)?, APPENDS / writers);
        let write = |_| server.store_singly(table.request(rows.clone()), |done| done < each);
        let start = Instant::now();
        let delays: Vec<Duration> = try_join_all((0..writers).map(write)).await?.concat();
        let seconds = start.elapsed().as_secs_f64() / (APPENDS * rows.len()) as f64;
        server.expect_rows(&table, APPENDS * rows.len()).await?;
        let what = format!("{writers} writer(s)");
        let most_millis = MOST_MILLIS + MOST_MILLIS_PER_WRITER * (writers - 1) as f64;
        all_met &= grows_little(&what, seconds, &mut last)
            & latency_verdict(&what, delays, most_millis)
            & under(&what, peak_mib(&server.process)?, 512.0);
    }
    Ok(all_met)
}

fn grows_little(what: &str, seconds_per_row: f64, last: &mut Option<f64>) -> bool {
    let finding = format!("{what}: {:.0} ns a row", seconds_per_row * 1e9);
    let Some(growth) = last.replace(seconds_per_row).map(|last| seconds_per_row / last) else {
        println!("  {finding}");
        return true;
    };
    let finding = format!("{finding}, {growth:.2} times the last, must be at most {MOST_GROWTH}");
    verdict(finding, growth <= MOST_GROWTH)
}
