//! Google's Python and Node writers beside rowonce's, all sending to rowonce's server.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use rowonce::Client;
use rowonce_benches::{Format, Workload};

use crate::event::{Digest, Event};
use crate::files;
use crate::report::Rounds;
use crate::server::{Server, installed, scratch, timed};

const ROWS: usize = 200_000;
const ROUNDS: usize = 5;

/// It has no target. Each side is timed from objects in memory to the last acknowledgement.
pub(crate) async fn writers(binary: &Path) -> Result<bool> {
    println!("Google's writers: {ROWS} events to the default stream");
    let (server, folder) = (Server::start(binary)?, scratch(binary)?);
    let (client, file) = (server.client().await?, files::events(&folder, Format::Ndjson, ROWS)?);
    let (text, sent) = (fs::read_to_string(&file)?, Digest::of_events(ROWS)?);
    let events = text.lines().map(serde_json::from_str).collect::<Result<Vec<Event>, _>>()?;
    let python = (installed("ROWONCE_PYTHON")?, "Python", "tests/python/timed_writer.py");
    for (program, peer, script) in [python, ("node".into(), "Node", "tests/node/timed-writer.js")] {
        let mut rounds = Rounds::default();
        for round in 0..ROUNDS {
            let [ours, theirs] = ["rowonce", "google"].map(|by| format!("d.{by}_{peer}_{round}"));
            let time = write(&client, &ours, &events).await?;
            write(&client, &theirs, &[]).await?;
            let path = format!("projects/local/datasets/{}", theirs.replace('.', "/tables/"));
            let mut command = Command::new(&program);
            let (_, seconds) = timed(command.args([script, &server.url, &path]).arg(&file))?;
            rounds.push(time, Duration::from_secs_f64(seconds.trim().parse()?));
            for table in [ours, theirs] {
                Digest::of_table(&client, &table).await?.expect(sent, &table)?;
            }
        }
        println!("  {} times as fast", rounds.compare(ROWS, peer));
    }
    Ok(true)
}

async fn write(client: &Client, table: &str, events: &[Event<'_>]) -> Result<Duration> {
    let writer = client.writer::<Event>(table).create_with(&Workload::Events.schema());
    let (writer, start) = (writer.at_least_once().await?, Instant::now());
    for event in events {
        writer.write(event).await?;
    }
    writer.flush().await?;
    Ok(start.elapsed())
}
