//! `rowonce completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub(crate) fn run(Args { shell }: Args) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rowonce", &mut script);
    output::write(&script)
}
