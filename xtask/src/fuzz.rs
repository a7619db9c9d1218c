//! `cargo xtask fuzz`

use anyhow::Result;

use crate::shell::{self, cargo};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names in fuzz/targets [default: all]
    targets: Vec<String>,
    /// How long each target runs
    #[arg(long, default_value_t = 60)]
    seconds: u32,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let listed = shell::read(&mut cargo("fuzz list")).or_else(|_| {
        shell::run(&mut cargo("install cargo-fuzz --locked"))?;
        shell::read(&mut cargo("fuzz list"))
    })?;
    let all: Vec<_> = listed.lines().map(String::from).collect();
    for target in if args.targets.is_empty() { &all } else { &args.targets } {
        // Sanitizers need a nightly compiler, and find little in safe code.
        let mut fuzz = cargo("fuzz run --sanitizer none --debug-assertions");
        let time = format!("-max_total_time={}", args.seconds);
        shell::run(fuzz.args([target, "--", &time, "-timeout=10", "-dict=fuzz/tokens.dict"]))?;
    }
    Ok(())
}
