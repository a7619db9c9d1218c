//! The Python environment that holds Google's clients, the peers and the linter.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, command};

const REQUIREMENTS: &str = "tests/python/requirements.txt";

pub(crate) struct Python(PathBuf);

impl Python {
    /// Makes the environment under `target/`, unless it matches the requirements already.
    pub(crate) fn install() -> Result<Self> {
        let folder = shell::target_dir().join("python");
        let program = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
        let (python, installed) = (Self(folder.join(program)), folder.join("requirements.txt"));
        let wanted = fs::read(REQUIREMENTS)?;
        if fs::read(&installed).ok().as_ref() != Some(&wanted) {
            shell::run(command("python3", "-m venv --clear").arg(&folder))
                .context("install Python 3.11 or later, with its venv module")?;
            shell::run(python.command("-m pip install --quiet --requirement").arg(REQUIREMENTS))?;
            fs::write(installed, wanted)?;
        }
        Ok(python)
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        command(&self.0, words)
    }
}
