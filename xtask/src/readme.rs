//! The README's program.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

/// Its copy, which cargo builds with the tests.
const EXAMPLE: &str = "crates/rowonce/examples/readme.rs";

pub(crate) fn check_example() -> Result<()> {
    let block = block("rust")?;
    let example = fs::read_to_string(EXAMPLE)?;
    let code = example.split_once("\n\n").map(|(_title, code)| code);
    ensure!(code == Some(&block), "the README's program differs from {EXAMPLE}");
    Ok(())
}

/// The first fenced block in this language.
pub(crate) fn block(language: &str) -> Result<String> {
    let readme = fs::read_to_string("README.md")?;
    let rest = readme.split_once(&format!("```{language}\n"));
    let block = rest.and_then(|(_, rest)| rest.split("```").next());
    Ok(block.with_context(|| format!("the README has no {language}"))?.into())
}

/// Runs the built program twice in a new folder. The second run must go on behind the first.
pub(crate) fn check(program: &mut Command) -> Result<()> {
    let folder = tempfile::tempdir()?;
    program.current_dir(&folder);
    let printed = shell::read(program)? + &shell::read(program)?;
    let expected: String = (0..6).map(|id| format!("Some(Order {{ id: {id} }})\n")).collect();
    ensure!(printed == expected, "the README's program printed:\n{printed}");
    Ok(())
}
