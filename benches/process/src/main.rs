//! `process BINARY PART…`: measures the real binary, and exits with 1 if a target is missed.

mod cluster;
mod consume;
mod durable;
mod event;
mod files;
mod growth;
mod inference;
mod load;
mod memory;
mod nats;
mod official;
mod poll;
mod replicate;
mod report;
mod scheduler;
mod server;
mod throttle;
mod throttled;
mod transfer;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "usage: process BINARY PART…; `cargo xtask bench --help` names the parts";

fn main() -> Result<ExitCode> {
    ensure!(!cfg!(debug_assertions), "timings need a release build; add --release");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (binary, rows) = arguments.split_first().context(USAGE)?;
    // The clients leave the other cores to the server.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (binary, mut all_met) = (Path::new(binary), true);
    for row in rows {
        all_met &= match row.as_str() {
            "8" => runtime.block_on(load::beside_duckdb(binary))?,
            "9" => runtime.block_on(durable::ingest(binary))?,
            "10" => runtime.block_on(durable::latency(binary))?,
            "11" => runtime.block_on(consume::beside_nats(binary))?,
            "12" => runtime.block_on(replicate::backfill(binary))?,
            "13" => runtime.block_on(replicate::drain(binary))?,
            "growth" => runtime.block_on(growth::all(binary))?,
            "official" => runtime.block_on(official::writers(binary))?,
            "throttled" => runtime.block_on(throttled::all(binary))?,
            "polls" => runtime.block_on(poll::all(binary))?,
            "delay" => runtime.block_on(replicate::delay(binary))?,
            "transaction" => runtime.block_on(replicate::large_transaction(binary))?,
            "inference" => inference::all(binary)?,
            "cluster" => runtime.block_on(cluster::throughput(binary))?,
            "memory" => runtime.block_on(memory::all(binary))?,
            "scheduler" => runtime.block_on(scheduler::all(binary))?,
            "transfer" => transfer::beside_load(binary)?,
            _ => bail!(USAGE),
        };
        println!();
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
