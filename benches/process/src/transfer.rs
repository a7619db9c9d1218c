//! A transfer of local files, beside `load` of the same files.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowonce_benches::{Format, Workload};
use serde_json::Value;

use crate::files;
use crate::report::{Rounds, verdict};
use crate::server::{rowonce, scratch};

const ROWS: usize = 2_000_000;
const ROUNDS: usize = 7;
const TARGET: f64 = 0.9;

pub(crate) fn beside_load(binary: &Path) -> Result<bool> {
    println!("transfer: `transfer run --wait` of local files into a new table, beside `load`");
    let mut all_met = true;
    for (format, extension, files) in [(Format::Ndjson, "json", 1), (Format::Csv, "csv", 200)] {
        let input = scratch(binary)?;
        for index in 0..files {
            let path = input.path().join(format!("{index}.{extension}"));
            files::write(&path, Workload::Events, format, ROWS / files)?;
        }
        let pattern = format!("{}/*", fs::canonicalize(input.path())?.display());
        let mut rounds = Rounds::default();
        for _ in 0..ROUNDS {
            let transferred = time(binary, &pattern, Some(extension))?;
            rounds.push(transferred, time(binary, &pattern, None)?);
        }
        let found = rounds.compare(ROWS, "load");
        let finding = format!("{files} of {extension}: {found}, must be at least {TARGET}");
        all_met &= verdict(finding, found.ratio >= TARGET);
    }
    Ok(all_met)
}

/// Fills a table in a new store: by a transfer of files of this format, or else by `load`.
fn time(binary: &Path, pattern: &str, transfer: Option<&str>) -> Result<Duration> {
    let store = scratch(binary)?;
    let run = |words: &str, last: &[&str]| {
        let ended = rowonce(binary, &store).args(words.split(' ')).args(last).output()?;
        ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        Ok(ended.stdout)
    };
    let create = format!(
        "transfer create local_files bench --name it --on-demand -p skip_leading_rows=1 -p \
         destination_table_name_template=rows -p file_format={} -p",
        transfer.unwrap_or("csv").to_uppercase()
    );
    // For both sides, so that neither pays for making the store.
    run(&create, &[&format!("data_path={pattern}")])?;
    let start = Instant::now();
    match transfer {
        Some(_) => run("transfer run it --wait", &[])?,
        None => run("load bench.rows", &[pattern])?,
    };
    let took = start.elapsed();
    let table: Value = serde_json::from_slice(&run("show bench.rows --json", &[])?)?;
    let stored = table["numRows"].as_str().context("the table has no count")?;
    ensure!(stored == ROWS.to_string(), "{ROWS} rows were read, and {stored} stored");
    Ok(took)
}
