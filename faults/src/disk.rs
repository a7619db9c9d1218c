//! A small disk that can be filled: a tmpfs that only the processes in its namespace see.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) struct Disk {
    /// Keeps the namespace until its input closes.
    keeper: Child,
    /// As this process reaches it.
    ballast: PathBuf,
}

impl Disk {
    pub(crate) fn mount(folder: &Path, megabytes: u64) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let script = format!("mount -t tmpfs -o size={megabytes}m none \"$0\" && echo && read _");
        let mut keeper = Command::new("unshare");
        keeper.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]).arg(folder);
        let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let is_ready = keeper.stdout.take().context("it has no output")?.read(&mut [0])? == 1;
        let ballast = format!("/proc/{}/root{}/ballast", keeper.id(), folder.display()).into();
        let disk = Self { keeper, ballast };
        ensure!(is_ready, "this user may not mount a tmpfs in a namespace");
        Ok(disk)
    }

    /// Runs a program where the disk is mounted.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        command.arg(self.keeper.id().to_string()).arg(program);
        command
    }

    pub(crate) fn fill(&self) -> Result<()> {
        let (mut file, block) = (File::create(&self.ballast)?, vec![0; 1 << 20]);
        loop {
            match file.write_all(&block) {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Ok(()),
                other => other?,
            }
        }
    }

    pub(crate) fn free(&self) -> Result<()> {
        Ok(fs::remove_file(&self.ballast)?)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.keeper.wait().ok();
    }
}
