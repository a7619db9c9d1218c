//! `cargo xtask bench`

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::chart;
use crate::node::Node;
use crate::python::Python;
use crate::shell::{self, cargo, command};

const OF_THE_LIBRARIES: &[&str] = &["1", "2", "3", "4", "5", "6", "7", "14"];
const OF_THE_BINARY: &[&str] = &[
    "8",
    "9",
    "10",
    "11",
    "12",
    "13",
    "cluster",
    "delay",
    "growth",
    "inference",
    "memory",
    "official",
    "polls",
    "scheduler",
    "throttled",
    "transaction",
    "transfer",
];
/// Whatever is built with these packages has the same features, and so shares their dependencies.
pub(crate) const BUILD: &str =
    "build --release --locked -p rowonce-cli -p rowonce-benches -p rowonce-process-benches";
const DUCKDB: &str = "duckdb-cli==2.0.1";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Rows and parts of docs/performance.md [default: all]
    #[arg(value_parser = [OF_THE_LIBRARIES, OF_THE_BINARY].concat())]
    parts: Vec<String>,
    /// Where to draw the latest ratio of each row [default: target/bench/ratios.svg]
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Run the criterion benchmarks instead, which track one side over time
    #[arg(long, conflicts_with = "parts")]
    criterion: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.criterion {
        return shell::run(&mut cargo("bench --package rowonce-benches --bench rows"));
    }
    let parts = match &args.parts[..] {
        [] => [OF_THE_LIBRARIES, OF_THE_BINARY].concat(),
        parts => parts.iter().map(String::as_str).collect(),
    };
    shell::run(&mut cargo(BUILD))?;
    let folder = shell::target_dir().join("bench");
    fs::create_dir_all(&folder)?;
    let findings = folder.join("findings.ndjson");
    if args.parts.is_empty() {
        fs::write(&findings, "")?;
    }

    // All run, so that one miss hides no other.
    let failed = |part: &&str| {
        measure(part, &findings).inspect_err(|error| eprintln!("error: {error:#}")).is_err()
    };
    let failed: Vec<_> = parts.into_iter().filter(failed).collect();
    if findings.exists() {
        let path = args.chart.clone().unwrap_or(folder.join("ratios.svg"));
        fs::write(&path, chart::draw(&fs::read_to_string(findings)?)?)?;
        eprintln!("The chart is {}", path.display());
    }
    if !failed.is_empty() {
        bail!("these failed, or missed their target: {}", failed.join(", "));
    }
    Ok(())
}

fn measure(part: &str, findings: &Path) -> Result<()> {
    let built = |name: &str| shell::target_dir().join(format!("release/{name}{EXE_SUFFIX}"));
    if part == "2" {
        let mut run = cargo("run --release --locked --manifest-path benches/bigquery/Cargo.toml");
        run.arg("--target-dir").arg(shell::target_dir());
        return shell::run(run.args(["--", "--record"]).arg(findings));
    } else if OF_THE_LIBRARIES.contains(&part) {
        return shell::run(command(built("ratios"), "--record").arg(findings).arg(part));
    }
    let mut process = command(built("process"), "");
    process.arg(built("rowonce")).arg(part).env("ROWONCE_FINDINGS", findings);
    if part == "8" {
        process.env("ROWONCE_DUCKDB", install_duckdb()?);
    } else if part == "official" {
        Node::install()?;
        process.env("ROWONCE_PYTHON", Python::install()?.command("").get_program());
    }
    shell::run(&mut process)
}

fn install_duckdb() -> Result<PathBuf> {
    let folder = shell::target_dir().join("bench").join(DUCKDB);
    let program = folder.join(format!("duckdb_cli/duckdb{EXE_SUFFIX}"));
    if !program.exists() {
        let mut pip = Python::install()?.command("-m pip install --quiet --target");
        shell::run(pip.arg(folder).arg(DUCKDB))?;
    }
    Ok(program)
}
