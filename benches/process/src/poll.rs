//! How soon a waiting poll gets an event, and whether a poll's cost depends on its table's size.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join;
use rowonce::Client;
use rowonce::consumer::{Bundle, Start};
use rowonce::writer::{ChangeType, row};
use rowonce_benches::{Format, Workload, quartiles};
use rowonce_rows::{Batch, JsonEncoder};
use tokio::time::sleep;

use crate::consume::WAIT;
use crate::event::Event;
use crate::report::{latency_verdict, verdict};
use crate::server::{Server, events_plan};

const APPENDS: usize = 1001;
const MOST_MILLIS: f64 = 20.0;

/// A table is written in parts, so that a group can start at the time of each.
const PARTS: usize = 20;
const ROWS_PER_APPEND: usize = 5000;
/// With the appends in each of their parts.
const TABLES: [(&str, usize); 2] = [("stream.small", 1), ("stream.large", 100)];
const POLLED: usize = 1000;
const POLLS_AT_THE_TAIL: usize = 201;
/// 20% for each factor of ten in the rows.
const MOST_GROWTH: f64 = 1.2 * 1.2;

pub(crate) async fn all(binary: &Path) -> Result<bool> {
    println!("Polls");
    let server = Server::start(binary)?;
    let (client, schema) = (server.client().await?, Workload::Events.schema());
    let writer = |table| client.writer::<()>(table).create_with(&schema);
    let keyless = writer("stream.keyless").at_least_once().await?;
    let keyed = writer("stream.keyed").primary_key(["id"]).upsert().await?;
    let append = async |line: &str| {
        keyless.write_json(line).await?;
        keyless.flush().await
    };
    let upsert = async |line: &str| {
        keyed.apply(ChangeType::Upsert, None, row::Json(line.as_bytes())).await?;
        keyed.flush().await
    };
    Ok(waiting(&client, "keyless", append).await?
        & waiting(&client, "keyed", upsert).await?
        & growth(binary, server).await?)
}

async fn waiting(
    client: &Client,
    table: &str,
    append: impl AsyncFn(&str) -> rowonce::Result<()>,
) -> Result<bool> {
    let consumer = client.consumer(table).table(format!("stream.{table}"), Start::Earliest);
    let (mut consumer, mut delays) = (consumer.build().await?, Vec::new());
    for line in Workload::Events.rows(Format::Ndjson).take(APPENDS) {
        let polled = async { Ok((consumer.poll(100, WAIT).await?, Instant::now())) };
        let acknowledged = async {
            // For the poll to commit the one before it, and begin to wait.
            sleep(Duration::from_millis(5)).await;
            append(&line).await.map(|()| Instant::now())
        };
        let ((bundle, polled), acknowledged) = try_join(polled, acknowledged).await?;
        expect_only(&line, &bundle)?;
        delays.push(polled.saturating_duration_since(acknowledged));
    }
    consumer.close().await?;
    let what = format!("from acknowledged append to waiting poll, {table}");
    Ok(latency_verdict(&what, delays, MOST_MILLIS))
}

async fn growth(binary: &Path, server: Server) -> Result<bool> {
    let mut starts = Vec::new();
    for (table, appends) in TABLES {
        starts.push(fill(&server.client().await?, table, appends).await?);
    }
    let (mut server, mut middle) = (server.compacted(binary)?, [Vec::new(), Vec::new()]);
    for part in 2..PARTS - 1 {
        for (((table, appends), starts), times) in TABLES.iter().zip(&starts).zip(&mut middle) {
            // A new process has nothing in its cache.
            server = server.restarted(binary)?;
            let consumer = server.client().await?.consumer(&format!("{appends}_{part}"));
            let mut consumer = consumer.table(*table, Start::AtTime(starts[part])).build().await?;
            let start = Instant::now();
            let bundle = consumer.poll(POLLED as u32, WAIT).await?;
            times.push(start.elapsed());
            let first = bundle.records().next().context("a poll was empty")??.position();
            let is_right = first == Some((part * appends * ROWS_PER_APPEND) as u64);
            ensure!(is_right && bundle.len() == POLLED, "a poll gave the wrong events of {table}");
        }
    }
    let tail = at_the_tail(&server.client().await?).await?;
    Ok(compare("in the middle of compacted data", middle) & compare("at the tail", tail))
}

/// Returns when each part began, in milliseconds since 1970.
async fn fill(client: &Client, table: &str, appends_per_part: usize) -> Result<Vec<i64>> {
    let (plan, mut lines) = (events_plan(), Workload::Events.rows(Format::Ndjson));
    let (mut encoder, mut batch, mut appends) = (JsonEncoder::new(&plan), Batch::new(), Vec::new());
    for _ in 0..PARTS {
        for line in lines.by_ref().take(ROWS_PER_APPEND) {
            encoder.encode_line(line.as_bytes(), &mut batch)?;
        }
        appends.push(batch.take().into_shared());
    }
    let writer = client.writer::<()>(table).create_with(plan.schema()).at_least_once().await?;
    let (mut appends, mut starts) = (appends.iter().cycle(), Vec::new());
    for _ in 0..PARTS {
        sleep(Duration::from_millis(2)).await;
        starts.push(SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64);
        for rows in appends.by_ref().take(appends_per_part) {
            writer.write_encoded(&plan, rows.clone()).await?;
        }
        writer.flush().await?;
    }
    Ok(starts)
}

async fn at_the_tail(client: &Client) -> Result<[Vec<Duration>; 2]> {
    let (mut sides, mut times) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (table, appends) in TABLES {
        let consumer = client.consumer(&format!("{appends}_tail")).table(table, Start::Latest);
        let writer = client.writer::<()>(table).at_least_once().await?;
        sides.push((writer, consumer.build().await?));
    }
    for line in Workload::Events.rows(Format::Ndjson).take(POLLS_AT_THE_TAIL) {
        for ((writer, consumer), times) in sides.iter_mut().zip(&mut times) {
            writer.write_json(&line).await?;
            writer.flush().await?;
            let start = Instant::now();
            let bundle = consumer.poll(POLLED as u32, WAIT).await?;
            times.push(start.elapsed());
            expect_only(&line, &bundle)?;
        }
    }
    Ok(times)
}

fn compare(place: &str, times: [Vec<Duration>; 2]) -> bool {
    let millis = |times: Vec<Duration>| times.iter().map(|it| it.as_secs_f64() * 1e3).collect();
    let [small, large]: [Vec<_>; 2] = times.map(millis);
    let [low, ratio, high] = quartiles(large.iter().zip(&small).map(|(a, b)| a / b).collect());
    let [small, large] = [small, large].map(|millis| quartiles(millis)[1]);
    let [few, many] = TABLES.map(|(_, appends)| PARTS * appends * ROWS_PER_APPEND);
    println!("  a poll {place}: {small:.2} ms with {few} rows, {large:.2} ms with {many}");
    let finding = format!("{ratio:.2} (quartiles {low:.2}-{high:.2})");
    verdict(format_args!("{finding}, must be at most {MOST_GROWTH:.2}"), ratio <= MOST_GROWTH)
}

fn expect_only(line: &str, bundle: &Bundle) -> Result<()> {
    let record = bundle.records().next().context("a poll was empty")??;
    let (sent, seen) = (serde_json::from_str::<Event>(line)?, record.row::<Event>()?);
    let is_right = bundle.len() == 1 && seen.is_some_and(|seen| seen.id == sent.id);
    ensure!(is_right, "a poll gave other events than {line}");
    Ok(())
}
