//! The Node packages that hold Google's clients, the browser's driver and the linter.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, command};

const FOLDER: &str = "tests/node";

pub(crate) struct Node(());

impl Node {
    /// Installs what the lock file names, unless that has been done already.
    pub(crate) fn install() -> Result<Self> {
        let (node, folder) = (Self(()), Path::new(FOLDER));
        let installed = folder.join("node_modules/.installed-lock.json");
        let wanted = fs::read(folder.join("package-lock.json"))?;
        if fs::read(&installed).ok().as_ref() != Some(&wanted) {
            shell::run(&mut node.npm("ci --ignore-scripts --no-audit --no-fund"))
                .context("install Node 20 or later, with npm")?;
            fs::write(installed, wanted)?;
        }
        Ok(node)
    }

    pub(crate) fn npm(&self, words: &str) -> Command {
        let mut npm = command(if cfg!(windows) { "npm.cmd" } else { "npm" }, words);
        npm.current_dir(FOLDER);
        npm
    }
}
