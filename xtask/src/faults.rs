//! `cargo xtask faults`

use std::ffi::OsString;

use anyhow::Result;

use crate::shell::{self, cargo, command};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    /// For the harness, as in `cluster --seconds 1200`. `--help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, default_value = "brief")]
    arguments: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // As the tests build it, so that nothing is built twice. Assertions are then on, too.
    shell::run(&mut cargo("build --workspace --all-features --all-targets --locked"))?;
    let built = |name: &str| shell::target_dir().join("debug").join(name);
    shell::run(command(built("rowonce-faults"), "").arg(built("rowonce")).args(&args.arguments))
}

pub(crate) fn run_briefly() -> Result<()> {
    run(&Args { arguments: vec!["brief".into()] })
}
