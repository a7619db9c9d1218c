//! `cargo xtask test`

use std::env;

use anyhow::{Result, ensure};

use crate::python::Python;
use crate::shell::{self, cargo};

pub(crate) fn run() -> Result<()> {
    shell::run(&mut cargo("test --workspace --all-features --locked"))?;

    let mut left_out = Vec::new();
    match Python::install() {
        Ok(python) => {
            // The test run above has built it.
            let binary = format!("debug/rowonce{}", env::consts::EXE_SUFFIX);
            let mut pytest = python.command("-m pytest --quiet tests/python");
            shell::run(pytest.env("ROWONCE_BINARY", shell::target_dir().join(binary)))?;
        }
        Err(error) => left_out.push(format!("Google's Python clients ({error:#})")),
    }

    left_out.iter().for_each(|suite| eprintln!("Left out: {suite}"));
    ensure!(left_out.is_empty() || env::var_os("CI").is_none(), "CI must run every suite");
    Ok(())
}
