//! Row 11: one member consumes and commits, beside a pull consumer of NATS JetStream.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowonce::Client;
use rowonce::consumer::Start;
use rowonce::writer::{ChangeType, row};
use rowonce_benches::{Format, Workload};

use crate::event::Digest;
use crate::nats::Nats;
use crate::report::{Rounds, Row};
use crate::server::Server;

/// Many times what the server's cache holds, so that every round reads and encodes them anew.
const EVENTS: usize = 500_000;
const BATCHES: [usize; 2] = [1_000, 10_000];
const ROUNDS: usize = 7;

pub(crate) const WAIT: Duration = Duration::from_secs(10);

pub(crate) async fn beside_nats(binary: &Path) -> Result<bool> {
    println!("Row 11: consume and commit, one member");
    let lines: Vec<_> = Workload::Events.rows(Format::Ndjson).take(EVENTS).collect();
    let sent = Digest::of_events(EVENTS)?;
    let (mut nats, server) = (Nats::start(binary)?, Server::start(binary)?);
    nats.publish(&lines)?;
    fill(&server.client().await?, &lines).await?;
    // Or the server would compact in the middle of a round.
    let server = server.compacted(binary)?;
    let (client, mut all_met) = (server.client().await?, true);

    for batch in BATCHES {
        let mut rounds = Rounds::default();
        for round in 0..ROUNDS {
            let group = format!("group{batch}_{round}");
            let ours = consume(&client, "stream.events", &group, batch, sent).await?;

            nats.create_consumer(&group)?;
            let (mut seen, start) = (Digest::default(), Instant::now());
            (0..EVENTS / batch).try_for_each(|_| nats.consume(&group, batch, &mut seen))?;
            rounds.push(ours, start.elapsed());
            seen.expect(sent, "NATS")?;
            nats.expect_acknowledged(&group, EVENTS)?;
        }
        let what = &format!("consume, {batch} a poll");
        let row = Row { number: 11, what, peer: "NATS JetStream", must: 2.0, goal: 5.0 };
        all_met &= row.judge(&rounds.compare(EVENTS, row.peer))?;
    }
    for group in ["first", "second"] {
        let time = consume(&client, "stream.upserts", group, BATCHES[1], sent).await?;
        let rate = EVENTS as f64 / time.as_secs_f64() / 1e3;
        println!("  upserts, which the first group indexes: {rate:.0}k/s for the {group}");
    }
    Ok(all_met)
}

async fn fill(client: &Client, lines: &[String]) -> Result<()> {
    let schema = Workload::Events.schema();
    let writer = |table| client.writer::<()>(table).create_with(&schema);
    let events = writer("stream.events").at_least_once().await?;
    let upserts = writer("stream.upserts").primary_key(["id"]).upsert().await?;
    for line in lines {
        events.write_json(line).await?;
        upserts.apply(ChangeType::Upsert, None, row::Json(line.as_bytes())).await?;
    }
    events.flush().await?;
    Ok(upserts.flush().await?)
}

async fn consume(
    client: &Client,
    table: &str,
    group: &str,
    batch: usize,
    sent: Digest,
) -> Result<Duration> {
    let consumer = client.consumer(group).table(table, Start::Earliest);
    let mut consumer = consumer.manual_commit().build().await?;
    let (mut seen, start) = (Digest::default(), Instant::now());
    while seen.rows < sent.rows {
        let bundle = consumer.poll(batch as u32, WAIT).await?;
        ensure!(!bundle.is_empty(), "rowonce stopped after {} events", seen.rows);
        for record in bundle.records() {
            seen.add(&record?.row()?.context("an event is a delete")?);
        }
        consumer.commit_bundle(&bundle).await?;
    }
    let time = start.elapsed();
    seen.expect(sent, "rowonce")?;
    consumer.reset().await?;
    ensure!(consumer.poll(1, Duration::ZERO).await?.is_empty(), "rowonce lost a commit");
    consumer.close().await?;
    Ok(time)
}
