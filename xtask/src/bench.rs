//! `cargo xtask bench`

use anyhow::Result;

use crate::shell::{self, cargo};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Rows of the table in docs/benchmarks.md [default: all]
    rows: Vec<String>,
    /// Run the criterion benchmarks instead, which track one side over time
    #[arg(long, conflicts_with = "rows")]
    criterion: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.criterion {
        return shell::run(&mut cargo("bench --package rowonce-benches --bench rows"));
    }
    shell::run(cargo("run --release --package rowonce-benches --bin ratios --").args(&args.rows))
}
