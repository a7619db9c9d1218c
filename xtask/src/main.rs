//! Development commands, run as `cargo xtask`.

mod bench;
mod chart;
mod codegen;
mod faults;
mod fuzz;
mod instructions;
mod layers;
mod lint;
mod node;
mod package;
mod python;
mod readme;
mod shell;
mod simulate;
mod test;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, and run them all
    Test,
    /// Run rustfmt, clippy, ruff and Biome
    Lint,
    /// Check that no crate depends on a later layer, or on what it must not know
    Layers,
    /// Write the Rust types and the descriptor set for `protos/`
    Codegen {
        /// Write nothing, and fail if the committed code differs
        #[arg(long)]
        check: bool,
    },
    /// Build each feature alone, and use the binary and the library from outside the checkout
    Package(package::Args),
    /// Measure rowonce beside its peers, and fail if a target is missed
    Bench(bench::Args),
    /// Count the encoders' instructions per row, and fail if one costs over 5% more than recorded
    Instructions(instructions::Args),
    /// Put real nodes under load and faults, and check the history
    Faults(faults::Args),
    /// Fuzz the parsers and the decoder
    Fuzz(fuzz::Args),
    /// Run millions of schedules of the writer against the stream, with faults and crashes
    Simulate(simulate::Args),
}

fn main() -> ExitCode {
    let outcome = run(Task::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(task: Task) -> anyhow::Result<()> {
    std::env::set_current_dir(shell::workspace_root())?;
    match task {
        Task::Test => test::run(),
        Task::Lint => lint::run(),
        Task::Layers => layers::run(),
        Task::Codegen { check } => codegen::run(check),
        Task::Package(args) => package::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Instructions(args) => instructions::run(&args),
        Task::Simulate(args) => simulate::run(&args),
        Task::Faults(args) => faults::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
    }
}
