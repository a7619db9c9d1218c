//! `cargo xtask test`

use std::env;

use anyhow::{Result, ensure};

use crate::node::Node;
use crate::python::Python;
use crate::shell::{self, cargo};

const EXAMPLES: &[&str] =
    &["consumer", "exactly_once", "group_by_hand", "plain_threads", "service"];

pub(crate) fn run() -> Result<()> {
    shell::run(&mut cargo("test --workspace --all-features --locked"))?;
    // That has built the examples and the binary too.
    let built =
        |name: &str| shell::target_dir().join(format!("debug/{name}{}", env::consts::EXE_SUFFIX));
    for example in EXAMPLES {
        shell::run(&mut shell::command(built(&format!("examples/{example}")), ""))?;
    }

    let mut left_out = Vec::new();
    match Python::install() {
        Ok(python) => {
            let mut pytest = python.command("-m pytest --quiet tests/python");
            shell::run(pytest.env("ROWONCE_BINARY", built("rowonce")))?;
        }
        Err(error) => left_out.push(format!("Google's Python clients ({error:#})")),
    }
    match Node::install() {
        Ok(node) => shell::run(node.npm("test --silent").env("ROWONCE_BINARY", built("rowonce")))?,
        Err(error) => left_out.push(format!("Google's Node clients ({error:#})")),
    }

    left_out.iter().for_each(|suite| eprintln!("Left out: {suite}"));
    ensure!(left_out.is_empty() || env::var_os("CI").is_none(), "CI must run every suite");
    Ok(())
}
