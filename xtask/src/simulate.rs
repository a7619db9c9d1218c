//! `cargo xtask simulate`

use anyhow::Result;

use crate::shell::{self, cargo};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many schedules each of the three kinds runs
    #[arg(long, default_value_t = 1_000_000)]
    schedules: u64,
    /// Where the seeds start
    #[arg(long, default_value_t = 0)]
    first_seed: u64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut test =
        cargo("test --release --package rowonce-append --test it simulation:: -- --nocapture");
    test.env("ROWONCE_SIM_SCHEDULES", args.schedules.to_string());
    shell::run(test.env("ROWONCE_SIM_FIRST_SEED", args.first_seed.to_string()))
}
