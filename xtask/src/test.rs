//! `cargo xtask test`

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::node::Node;
use crate::python::Python;
use crate::readme;
use crate::shell::{self, cargo};

const CHROMIUM: &str = "ROWONCE_CHROMIUM";
const EXAMPLES: &[&str] =
    &["consumer", "exactly_once", "group_by_hand", "plain_threads", "service"];

pub(crate) fn run() -> Result<()> {
    let built =
        |name: &str| shell::target_dir().join(format!("debug/{name}{}", env::consts::EXE_SUFFIX));
    let mut left_out = Vec::new();
    let mut tests = cargo("test --workspace --all-features --locked --");
    shell::run(&mut cargo("build --package rowonce-testbed --locked"))?;
    let missing = shell::read(&mut shell::command(built("rowonce-testbed"), "install"))?;
    let missing: Vec<_> = missing.lines().filter_map(|line| line.split_once(": ")).collect();
    for (server, why) in &missing {
        // A test that needs a server has its name in the path.
        tests.args(["--skip", server]);
        left_out.push(format!("the tests with {server} ({why})"));
    }
    shell::run(&mut tests)?;
    // That has built the examples and the binary too.
    for example in EXAMPLES {
        shell::run(&mut shell::command(built(&format!("examples/{example}")), ""))?;
    }
    readme::check_example()?;
    readme::check(&mut shell::command(built("examples/readme"), ""))?;

    match missing.iter().find(|(server, _)| ["postgres", "minio"].contains(server)) {
        Some((server, _)) => left_out.push(format!("the fault harness (it needs {server})")),
        None => crate::faults::run_briefly()?,
    }

    match Python::install() {
        Ok(python) => {
            let mut pytest = python.command("-m pytest --quiet tests/python");
            if !missing.is_empty() {
                let skipped = missing.iter().map(|(server, _)| format!("not {server}"));
                pytest.arg("-k").arg(skipped.collect::<Vec<_>>().join(" and "));
            }
            pytest.env("ROWONCE_TESTBED", built("rowonce-testbed"));
            shell::run(pytest.env("ROWONCE_BINARY", built("rowonce")))?;
        }
        Err(error) => left_out.push(format!("Google's Python clients ({error:#})")),
    }
    match Node::install() {
        Ok(node) => {
            shell::run(node.npm("test --silent").env("ROWONCE_BINARY", built("rowonce")))?;
            match chromium(&built("rowonce-testbed")) {
                Ok(chromium) => {
                    let mut console = node.npm("run --silent console");
                    console.env(CHROMIUM, chromium).env("ROWONCE_BINARY", built("rowonce"));
                    // Without the testbed, the tests that need it are skipped.
                    if missing.iter().all(|(server, _)| *server != "postgres") {
                        console.env("ROWONCE_TESTBED", built("rowonce-testbed"));
                    }
                    shell::run(&mut console)?;
                }
                Err(error) => left_out.push(format!("the console in a browser ({error:#})")),
            }
        }
        Err(error) => {
            left_out.push(format!("Google's Node clients, and the console ({error:#})"));
        }
    }

    left_out.iter().for_each(|suite| eprintln!("Left out: {suite}"));
    ensure!(left_out.is_empty() || env::var_os("CI").is_none(), "CI must run every suite");
    Ok(())
}

fn chromium(testbed: &Path) -> Result<String> {
    let installed = |_| shell::read(&mut shell::command(testbed, "chromium"));
    let path = env::var(CHROMIUM).or_else(installed);
    let path = path.with_context(|| format!("put chromium on PATH, or name it in {CHROMIUM}"))?;
    Ok(path.trim_end().into())
}
