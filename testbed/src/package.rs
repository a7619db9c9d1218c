//! Finding a server's programs, and installing them.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::process::{is_root, output};

/// Names the folder that packages from conda-forge and npm go to, in place of `target/servers`.
const FOLDER_VARIABLE: &str = "ROWONCE_SERVERS";
const OPEN_FOLDER: &str = "/var/cache/rowonce-servers";

/// A server's programs, and where to get them.
#[derive(Debug)]
pub struct Package {
    /// Such as `postgres`. The modules of the tests that need it begin with this.
    pub name: &'static str,
    /// What must lie together in one folder. The first is the server.
    pub(crate) programs: &'static [&'static str],
    /// Where to look besides PATH. A `*` stands for a version, and the highest wins.
    pub(crate) folders: &'static [&'static str],
    /// Whether a server of the right name is the right one.
    pub(crate) accepts: fn(&Path) -> bool,
    /// Its packages on conda-forge, if it has any.
    pub(crate) conda: &'static [&'static str],
    /// Its packages in Debian, if it has any.
    pub(crate) debian: &'static [&'static str],
    /// Its packages on npm, if its makers publish it there.
    pub(crate) npm: &'static [&'static str],
}

impl Package {
    /// The folder of its programs, which are installed first if they are missing.
    pub fn install(&self) -> Result<PathBuf> {
        if let Some(found) = self.find() {
            return Ok(found);
        }
        fs::create_dir_all(servers_folder())?;
        let lock = File::create(servers_folder().join("lock"))?;
        lock.lock()?;
        let mut failures = Vec::new();
        let ways: &[fn(&Self) -> Result<()>] = match self.npm {
            [] => &[Self::install_from_conda, Self::install_from_debian],
            _ => &[Self::install_from_npm],
        };
        for way in ways {
            // Another process may have held the lock for the same purpose.
            if self.find().is_none() {
                failures.extend(way(self).err().map(|error| format!("{error:#}")));
            }
        }
        self.find().with_context(|| {
            let (programs, failures) = (self.programs.join(", "), failures.join("; "));
            format!("cannot install {}: {failures}. Put {programs} on PATH", self.name)
        })
    }

    fn find(&self) -> Option<PathBuf> {
        let prefix = servers_folder().join(self.name);
        let ours = prefix.join("installed").exists().then(|| prefix.join("bin"));
        let usual = self.folders.iter().flat_map(|pattern| expand(pattern));
        path().into_iter().chain(usual).chain(ours).find_map(|folder| {
            // A link on PATH leads to the folder that has the rest.
            let server = folder.join(self.programs[0]).canonicalize().ok()?;
            let has_all = |folder: &&Path| self.programs.iter().all(|p| folder.join(p).is_file());
            let folder = [server.parent()?, &folder].into_iter().find(has_all)?;
            (self.accepts)(&server).then(|| folder.to_owned())
        })
    }

    fn install_from_conda(&self) -> Result<()> {
        if self.conda.is_empty() {
            bail!("conda-forge has no package");
        }
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge"]);
        self.install_with(create.args(self.conda))
    }

    fn install_from_npm(&self) -> Result<()> {
        let mut install = Command::new("npm");
        install.args(["install", "--global", "--ignore-scripts", "--no-audit", "--no-fund"]);
        self.install_with(install.args(self.npm))
    }

    fn install_with(&self, installer: &mut Command) -> Result<()> {
        let prefix = servers_folder().join(self.name);
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        output(installer.arg("--prefix").arg(&prefix), "")?;
        Ok(fs::write(prefix.join("installed"), "")?)
    }

    fn install_from_debian(&self) -> Result<()> {
        if self.debian.is_empty() {
            bail!("Debian has no package");
        }
        if !is_root() {
            bail!("`apt-get install {}` needs root", self.debian.join(" "));
        }
        output(Command::new("apt-get").arg("update"), "")?;
        let mut install = Command::new("apt-get");
        install.env("DEBIAN_FRONTEND", "noninteractive");
        install.args(["install", "--yes", "--no-install-recommends"]).args(self.debian);
        output(&mut install, "").map(drop)
    }
}

pub(crate) fn servers_folder() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let target = root.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    // Under root the servers run as another user, who cannot enter a home such as /root.
    let is_closed = |folder: &Path| folder.metadata().is_ok_and(|it| it.mode() & 1 == 0);
    match env::var_os(FOLDER_VARIABLE) {
        Some(folder) => root.join(folder),
        None if is_root() && target.ancestors().any(is_closed) => OPEN_FOLDER.into(),
        None => target.join("servers"),
    }
}

fn path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn expand(pattern: &str) -> Vec<PathBuf> {
    let Some((parent, rest)) = pattern.split_once("/*/") else { return vec![pattern.into()] };
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut versions: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    versions.sort_unstable();
    versions.iter().rev().map(|version| format!("{parent}/{version}/{rest}").into()).collect()
}
