//! `cargo xtask lint`

use anyhow::Result;

use crate::node::Node;
use crate::python::Python;
use crate::shell::{self, cargo};

pub(crate) fn run() -> Result<()> {
    for words in [
        "fmt --all --check",
        "clippy --workspace --all-targets --all-features --locked -- --deny warnings",
        // The default features alone, which the line above never builds.
        "clippy --package rowonce --locked -- --deny warnings",
    ] {
        shell::run(&mut cargo(words))?;
    }
    let python = Python::install()?;
    shell::run(&mut python.command("-m ruff check . .ci"))?;
    shell::run(&mut python.command("-m ruff format --check . .ci"))?;
    shell::run(&mut Node::install()?.npm("run --silent lint"))
}
