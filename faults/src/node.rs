//! One `rowonce serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// It is killed when it is dropped.
pub(crate) struct Node {
    pub(crate) process: Child,
    pub(crate) port: u16,
}

impl Node {
    /// `command` runs the binary, and has no arguments for it yet.
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        command.args(["serve", "--listen", "127.0.0.1:0", "--faults"]);
        let process = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let (mut node, mut line) = (Self { process, port: 0 }, String::new());
        BufReader::new(node.process.stdout.take().context("it has no output")?)
            .read_line(&mut line)?;
        node.port = line.trim_end().rsplit_once(':').context("a node did not start")?.1.parse()?;
        Ok(node)
    }

    /// Its peak.
    pub(crate) fn resident_kib(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        line.split_whitespace().next()?.parse().ok()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Sends a signal, such as `STOP`, to a process of ours.
pub(crate) fn signal(pid: u32, name: &str) -> Result<()> {
    let status = Command::new("/bin/sh").args(["-c", &format!("kill -s {name} {pid}")]).status()?;
    ensure!(status.success(), "cannot send SIG{name}");
    Ok(())
}
