//! `cargo xtask bench`

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use crate::shell::{self, cargo, command};

/// These start the real binary. The others call the libraries.
const OF_THE_BINARY: [&str; 13] = [
    "9",
    "10",
    "11",
    "12",
    "13",
    "polls",
    "delay",
    "inference",
    "memory",
    "scheduler",
    "transaction",
    "transfer",
    "cluster",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Rows of the table in docs/benchmarks.md, or `cluster`, `polls`, `delay`, `inference`,
    /// `memory`, `scheduler`, `transaction` or `transfer` [default: all]
    rows: Vec<String>,
    /// Run the criterion benchmarks instead, which track one side over time
    #[arg(long, conflicts_with = "rows")]
    criterion: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.criterion {
        return shell::run(&mut cargo("bench --package rowonce-benches --bench rows"));
    }
    let packages = "-p rowonce-cli -p rowonce-benches -p rowonce-process-benches";
    shell::run(&mut cargo(&format!("build --release {packages}")))?;
    let built = |name: &str| shell::target_dir().join(format!("release/{name}{EXE_SUFFIX}"));
    let ratios = |rows: &[&str]| shell::run(command(built("ratios"), "").args(rows));
    let process =
        |rows: &[&str]| shell::run(command(built("process"), "").arg(built("rowonce")).args(rows));
    let (of_binary, of_libraries): (Vec<_>, Vec<_>) =
        args.rows.iter().map(String::as_str).partition(|row| OF_THE_BINARY.contains(row));
    // Both run, so that one miss hides no other.
    match (&of_libraries[..], &of_binary[..]) {
        ([], []) => ratios(&[]).and(process(&OF_THE_BINARY)),
        (rows, []) => ratios(rows),
        ([], rows) => process(rows),
        (first, second) => ratios(first).and(process(second)),
    }
}
