//! Exactly once across kills: starts a worker, kills it three times, and checks the table.
//!
//! `cargo run --example exactly_once`

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use rowonce::{Client, FileCheckpoints};
use serde::{Deserialize, Serialize};

const ORDERS: i64 = 100_000;

#[derive(Serialize, Deserialize)]
struct Order {
    id: i64,
}

/// All that a program has to do. Its source is the numbers below `ORDERS`.
async fn work(folder: &Path) -> Result<(), Box<dyn Error>> {
    let client = Client::local(folder.join("tables")).await?;
    let mut orders = (client.writer::<Order>("shop.orders").create_if_missing())
        .exactly_once(FileCheckpoints::new(folder.join("state")))
        .await?;
    let first = match orders.position() {
        Some(position) => str::from_utf8(position)?.parse()?,
        None => 0,
    };
    for id in first..ORDERS {
        orders.write(&Order { id }).await?;
        if id % 1000 == 999 {
            // The position is that of the next unread row.
            orders.checkpoint((id + 1).to_string()).await?;
            println!("saved {}", id + 1);
        }
    }
    orders.finish(ORDERS.to_string()).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    if let Some(folder) = std::env::args_os().nth(1) {
        return work(folder.as_ref()).await;
    }
    let folder = tempfile::tempdir()?;
    let mut worker = Command::new(std::env::current_exe()?);
    worker.arg(folder.path()).stdout(Stdio::piped());
    for checkpoints in [3, 10, 1] {
        let mut running = worker.spawn()?;
        let mut said = BufReader::new(running.stdout.take().ok_or("no output")?).lines();
        let last = said.nth(checkpoints - 1).ok_or("the worker ended early")??;
        running.kill()?;
        running.wait()?;
        println!("Killed the worker after it had {last} orders.");
    }
    assert!(worker.output()?.status.success());

    let client = Client::local(folder.path().join("tables")).await?;
    let (mut scan, mut ids) = (client.scan("shop.orders").await?, Vec::<i64>::new());
    while let Some(batch) = scan.next_batch().await? {
        ids.extend(batch.column(0).as_primitive::<Int64Type>().values());
    }
    assert!(ids.into_iter().eq(0..ORDERS));
    println!("The table has each of the {ORDERS} orders once.");
    Ok(())
}
