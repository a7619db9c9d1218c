//! What it costs a whole `load` to infer its schema.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rowonce_benches::{Format, Workload};

use crate::files;
use crate::report::{Rounds, verdict};
use crate::server::{rowonce, scratch};

const ROUNDS: usize = 7;
const MOST: f64 = 1.5;
/// Each file is 100 to 250 MB.
const CASES: [(Workload, Format, usize); 5] = [
    (Workload::Events, Format::Csv, 1_000_000),
    (Workload::Wide, Format::Csv, 100_000),
    (Workload::Events, Format::Ndjson, 1_000_000),
    (Workload::Orders, Format::Ndjson, 400_000),
    (Workload::Messy, Format::Ndjson, 500_000),
];

pub(crate) fn all(binary: &Path) -> Result<bool> {
    println!("Inference");
    CASES.into_iter().try_fold(true, |all_met, case| Ok(all_met & compare(binary, case)?))
}

fn compare(binary: &Path, (workload, format, rows): (Workload, Format, usize)) -> Result<bool> {
    let folder = scratch(binary)?;
    let name = format!("{}.{}", workload.name(), format!("{format:?}").to_lowercase());
    let (path, schema) = (folder.path().join(&name), folder.path().join("schema.json"));
    files::write(&path, workload, format, rows)?;

    // Both sides then store the same types.
    let (_, table) = load(binary, &path, None, rows)?;
    fs::write(&schema, table["schema"].to_string())?;
    let mut rounds = Rounds::default();
    for _ in 0..ROUNDS {
        let (inferring, _) = load(binary, &path, None, rows)?;
        rounds.push(inferring, load(binary, &path, Some(&schema), rows)?.0);
    }
    let times = 1.0 / rounds.compare(rows, "with a schema").ratio;
    Ok(verdict(
        format_args!("{name}: {times:.2} times as long, must be at most {MOST}"),
        times <= MOST,
    ))
}

/// Loads into a new store, and gives the time that it took and the table.
fn load(
    binary: &Path,
    file: &Path,
    schema: Option<&Path>,
    rows: usize,
) -> Result<(Duration, serde_json::Value)> {
    let store = scratch(binary)?;
    let mut command = rowonce(binary, &store);
    command.args(["load", "bench.rows"]).arg(file);
    if let Some(schema) = schema {
        command.arg("--schema").arg(schema);
    }
    let start = Instant::now();
    let loaded = command.output()?;
    let elapsed = start.elapsed();
    ensure!(loaded.status.success(), "{}", String::from_utf8_lossy(&loaded.stderr));
    let shown = rowonce(binary, &store).args(["show", "bench.rows", "--json"]).output()?;
    let table: serde_json::Value = serde_json::from_slice(&shown.stdout)?;
    ensure!(table["numRows"] == *rows.to_string(), "the table has {} rows", table["numRows"]);
    Ok((elapsed, table))
}
