//! `cargo xtask package`

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::readme;
use crate::shell::{self, cargo, command};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// Check each crate with no feature, and with each one alone
    Features,
    /// Install the binary as the README says, and build its program beside the checkout
    Checkout,
    /// The same from the last commit
    Git,
    /// The same from the crates that `cargo package` builds
    Crates,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    features: BTreeMap<String, Vec<String>>,
    /// The registries that it is limited to.
    publish: Option<Vec<String>>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let metadata = shell::read(&mut cargo("metadata --no-deps --format-version 1"))?;
    let mut crates = serde_json::from_str::<Workspace>(&metadata)?.packages;
    crates.retain(|it| it.publish.is_none());
    let all = [Part::Features, Part::Checkout, Part::Git, Part::Crates];
    for part in if args.parts.is_empty() { &all[..] } else { &args.parts[..] } {
        // Outside the checkout, so that nothing of it is found by accident.
        let folder = tempfile::tempdir()?;
        match part {
            Part::Features => check_features(&crates)?,
            Part::Checkout => use_from_checkout(folder.path())?,
            Part::Git => use_from_git(folder.path())?,
            Part::Crates => use_from_crates(&crates, folder.path())?,
        }
    }
    Ok(())
}

fn check_features(crates: &[Crate]) -> Result<()> {
    for Crate { name, features, .. } in crates.iter().filter(|it| !it.features.is_empty()) {
        for feature in std::iter::once("").chain(features.keys().map(String::as_str)) {
            let words = format!("check --locked --package {name} --no-default-features");
            shell::run(cargo(&words).args(["--features", feature]))?;
        }
    }
    Ok(())
}

fn use_from_checkout(folder: &Path) -> Result<()> {
    let (root, readme) = (shell::workspace_root(), fs::read_to_string("README.md")?);
    let install = readme.lines().find(|line| line.starts_with("cargo install "));
    let words = install.context("the README installs nothing")?.trim_start_matches("cargo ");
    use_binary(folder, &mut cargo_in(root, words))?;
    use_library(folder, &format!("path = {:?}", root.join("crates/rowonce")))
}

fn use_from_git(folder: &Path) -> Result<()> {
    let url = format!("file://{}", shell::workspace_root().display());
    let mut install = cargo_in(folder, "install rowonce-cli --locked --git");
    // In the shared folder, cargo would take the checkout's build for this one and compile nothing.
    use_binary(folder, install.arg(&url).env("CARGO_TARGET_DIR", folder.join("target")))?;
    use_library(folder, &format!("git = {url:?}"))
}

fn use_from_crates(crates: &[Crate], folder: &Path) -> Result<()> {
    shell::run(&mut cargo("package --locked --no-verify --allow-dirty"))?;
    // The unpacked crates stand in for the registry's.
    let mut config = String::from("[patch.crates-io]\n");
    for Crate { name, version, .. } in crates {
        let archive = shell::target_dir().join(format!("package/{name}-{version}.crate"));
        shell::run(command("tar", "-xzmf").arg(archive).current_dir(folder))?;
        fs::rename(folder.join(format!("{name}-{version}")), folder.join(name))?;
        writeln!(config, "{name}.path = {name:?}")?;
    }
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), config)?;
    use_binary(folder, &mut cargo_in(folder, "install --path rowonce-cli"))?;
    use_library(folder, &format!("version = {:?}", env!("CARGO_PKG_VERSION")))
}

fn use_binary(folder: &Path, install: &mut Command) -> Result<()> {
    shell::run(install.args(["--debug", "--root"]).arg(folder))?;
    let rowonce = |words: &str| {
        let mut rowonce = command(program(&folder.join("bin"), "rowonce"), words);
        shell::read(rowonce.args(["--endpoint", "local", "--data", "data"]).current_dir(folder))
    };
    fs::write(folder.join("orders.csv"), "id,item\n1,tea\n")?;
    rowonce("load shop.orders orders.csv")?;
    let rows = rowonce("cat shop.orders")?;
    ensure!(rows == "{\"id\":1,\"item\":\"tea\"}\n", "the installed binary printed {rows}");
    Ok(())
}

/// Builds a new project with the README's dependencies, but with rowonce from `source`.
fn use_library(folder: &Path, source: &str) -> Result<()> {
    let project = folder.join("project");
    fs::create_dir_all(project.join("src"))?;
    let dependencies = readme::block("toml")?;
    let in_readme = "path = \"../rowonce/crates/rowonce\"";
    ensure!(dependencies.contains(in_readme), "the README's dependencies lack {in_readme}");
    let package = "[package]\nname = \"project\"\nedition = \"2024\"\n";
    let manifest = format!("{package}{}", dependencies.replace(in_readme, source));
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("src/main.rs"), readme::block("rust")?)?;
    shell::run(&mut cargo_in(&project, "build"))?;
    readme::check(&mut Command::new(program(&shell::target_dir().join("debug"), "project")))
}

/// Shares the workspace's built dependencies.
fn cargo_in(folder: &Path, words: &str) -> Command {
    let mut cargo = cargo(words);
    cargo.env("CARGO_TARGET_DIR", shell::target_dir()).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo.current_dir(folder);
    cargo
}

fn program(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{EXE_SUFFIX}"))
}
