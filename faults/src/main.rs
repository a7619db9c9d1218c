//! A fault harness in the manner of Jepsen: real nodes on loopback, at work while things break.
//!
//! The workloads only write down what they did and saw. The checker alone judges that.

mod checker;
mod disk;
mod history;
mod nemesis;
mod node;
mod power;
mod rest;
mod run;
mod site;
mod takeover;
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use run::Plan;
use site::Kind;

#[derive(Parser)]
#[command(bin_name = "cargo xtask faults")]
struct Cli {
    /// The binary to test
    #[arg(hide = true)]
    binary: PathBuf,
    #[command(subcommand)]
    scenario: Scenario,
}

#[derive(Subcommand)]
enum Scenario {
    /// Three nodes on PostgreSQL and MinIO
    Cluster(Plan),
    /// Two servers on one folder, whose disk fills up
    Embedded(Plan),
    /// The embedded store, as a power cut at each acknowledgement would leave it
    Power,
    /// All of them for a few seconds, and once without a guard, which the checker must notice
    Brief,
    /// Only judge the history of an earlier run
    Check { history: PathBuf },
}

fn main() -> ExitCode {
    let Cli { binary, scenario } = Cli::parse();
    let outcome =
        std::path::absolute(binary).map_err(Into::into).and_then(|binary| match scenario {
            Scenario::Cluster(plan) => expect_none(run::run(&binary, Kind::Cluster, &plan)?),
            Scenario::Embedded(plan) => expect_none(run::run(&binary, Kind::Embedded, &plan)?),
            Scenario::Power => power::run(&binary),
            Scenario::Brief => brief(&binary),
            Scenario::Check { history } => {
                expect_none(checker::check(history::read(&history)?).violations)
            }
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn brief(binary: &Path) -> Result<()> {
    let plan = |seconds, without_offsets| Plan { seconds, seed: Some(1), without_offsets };
    let others = || {
        power::run(binary)?;
        expect_none(run::run(binary, Kind::Embedded, &plan(5, false))?)?;
        let found = run::run(binary, Kind::Embedded, &plan(1, true))?;
        let doubled = found.iter().find(|it| it.contains("twice"));
        let doubled = doubled.context("the checker missed doubled rows")?;
        println!("Without offsets, the checker finds: {doubled}");
        Ok(())
    };
    thread::scope(|scope| {
        let others = scope.spawn(others);
        let cluster = run::run(binary, Kind::Cluster, &plan(20, false)).and_then(expect_none);
        cluster.and(others.join().expect("it does not panic"))
    })
}

fn expect_none(violations: Vec<String>) -> Result<()> {
    ensure!(violations.is_empty(), "promises were broken:\n{}", violations.join("\n"));
    Ok(())
}
