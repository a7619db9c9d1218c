//! `load` and a writer, where one connection is not enough.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rowonce::{Client, MemoryCheckpoints};
use rowonce_benches::{Format, Workload};

use crate::event::Digest;
use crate::files::{self, TABLE};
use crate::report::verdict;
use crate::server::{Server, scratch, timed};
use crate::throttle::{BYTES_PER_SECOND, ROUND_TRIP, Throttle};

/// Enough that the load stops for a checkpoint.
const ROWS: usize = 6_000_000;
const MOST_CONNECTIONS: usize = 8;
const LEAST_MEGABYTES: f64 = 35.0;

pub(crate) async fn all(binary: &Path) -> Result<bool> {
    let each = BYTES_PER_SECOND / 1e6;
    println!("Throttled: {each} MB/s for each connection, and round trips of {ROUND_TRIP:?}");
    let (server, folder) = (Server::start(binary)?, scratch(binary)?);
    let (link, sent) = (Throttle::before(&server.url)?, Digest::of_events(ROWS)?);
    let (file, direct) = (files::events(&folder, Format::Ndjson, ROWS)?, server.client().await?);

    let (time, _) = timed(files::load(binary, &folder, &file)?.args(["--endpoint", &link.url]))?;
    let is_load_met = judge("load", &link, time)?;
    Digest::of_table(&direct, TABLE).await?.expect_in_order(sent, "load")?;

    let start = Instant::now();
    write(&Client::connect(&link.url).await?, "bench.written", &file).await?;
    let is_writer_met = judge("an exactly-once writer", &link, start.elapsed())?;
    Digest::of_table(&direct, "bench.written").await?.expect(sent, "the writer")?;
    Ok(is_load_met & is_writer_met)
}

async fn write(client: &Client, table: &str, file: &Path) -> Result<()> {
    let writer = client.writer::<()>(table).create_with(&Workload::Events.schema());
    // As it does by itself at Google, which keeps no order.
    let writer = writer.max_streams(MOST_CONNECTIONS);
    let writer = writer.exactly_once(MemoryCheckpoints::new()).await?;
    for line in BufReader::with_capacity(1 << 20, File::open(file)?).lines() {
        writer.write_json(&line?).await?;
    }
    writer.finish("end").await?;
    Ok(())
}

/// The rate runs from the first row to the last, so it pays for opening streams and for checkpoints.
fn judge(what: &str, link: &Throttle, whole_time: Duration) -> Result<bool> {
    // Calls that carry no rows have connections too.
    let mut uploads = link.take_uploaded();
    uploads.retain(|upload| upload.bytes > 1 << 20);
    let spans = || uploads.iter().map(|upload| &upload.during);
    let first = spans().map(|span| span.start).min().context("no rows were sent")?;
    let last = spans().map(|span| span.end).fold(first, Instant::max);
    let busy_at = |moment| spans().filter(|span| span.contains(&moment)).count();
    let at_once = spans().map(|span| busy_at(span.start)).fold(0, usize::max);
    let megabytes = uploads.iter().map(|upload| upload.bytes).sum::<usize>() as f64 / 1e6;
    let [rate, whole_rate] = [last - first, whole_time].map(|time| megabytes / time.as_secs_f64());
    let finding = format!(
        "{what}: {rate:.1} MB/s on {at_once} connections at once ({whole_rate:.1} with its start \
         and end), must be {LEAST_MEGABYTES} on at most {MOST_CONNECTIONS}"
    );
    Ok(verdict(finding, rate >= LEAST_MEGABYTES && at_once <= MOST_CONNECTIONS))
}
