//! Development commands, run as `cargo xtask`.

mod codegen;
mod shell;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the Rust types for `protos/`
    Codegen {
        /// Write nothing, and fail if the committed code differs
        #[arg(long)]
        check: bool,
    },
}

fn main() -> anyhow::Result<()> {
    std::env::set_current_dir(shell::workspace_root())?;
    match Task::parse() {
        Task::Codegen { check } => codegen::run(check),
    }
}
