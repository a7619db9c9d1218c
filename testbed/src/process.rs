//! Ports, users and child processes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// The user and group that servers run as in place of root.
const NOBODY: u32 = 65_534;

const START_LIMIT: Duration = Duration::from_secs(180);

/// Runs a server, and sends it the signal that a line of input names. If the input closes first,
/// its owner has died: it ends the server and removes the folder.
const WATCHDOG: &str = r#"
folder=$1 last_signal=$2; shift 2
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
{
    if read -r signal <&3; then kill -s "$signal" $server; exit 0; fi
    trap '' TERM; kill -s "$last_signal" $server; exit 7
} &
reader=$!
wait $server
kill $reader 2>/dev/null
wait $reader
if [ $? = 7 ]; then rm -rf -- "$folder"; fi
"#;

/// A temporary folder that belongs to the user whom servers run as.
#[derive(Debug)]
pub(crate) struct Home(TempDir);

/// A running server. Declare it before its [`Home`], so that it is dropped first.
#[derive(Debug)]
pub(crate) struct Server {
    watchdog: Child,
    last_signal: &'static str,
    log: PathBuf,
}

impl Home {
    pub(crate) fn new(name: &str) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(&format!("rowonce-{name}-")).tempdir()?;
        hand_over(folder.path())?;
        Ok(Self(folder))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file that only the server may read.
    pub(crate) fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        hand_over(&path)?;
        Ok(path)
    }

    /// A program that runs here, as the folder's owner and with none of our settings.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().env("HOME", self.path());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Starts a server, which `last_signal` (such as `KILL`) ends at once with all its children.
    pub(crate) fn spawn(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        last_signal: &'static str,
    ) -> Result<Server> {
        let log = self.path().join("server.log");
        let file = File::options().create(true).append(true).open(&log)?;
        let mut command = self.command("/bin/sh");
        command.args(["-c", WATCHDOG, "watchdog"]).arg(self.path()).arg(last_signal);
        command.arg(program).args(arguments);
        // In a group of its own, the watchdog outlives a Ctrl-C and cleans up.
        command.process_group(0).stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(file);
        Ok(Server { watchdog: command.spawn()?, last_signal, log })
    }
}

impl Server {
    /// Waits for the condition, and fails with the server's log if it exits or takes minutes.
    pub(crate) fn wait_until(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while !is_ready() {
            if self.watchdog.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("the server did not start:\n{}", self.log());
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Sends a signal, such as `TERM`, and waits for the server to exit.
    pub(crate) fn stop(&mut self, signal: &str) {
        if let Some(mut input) = self.watchdog.stdin.take() {
            // Either fails only if the server has exited already.
            _ = input.write_all(format!("{signal}\n").as_bytes());
            _ = self.watchdog.wait();
        }
    }

    /// What it has printed so far.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(self.last_signal);
    }
}

/// Starts a server on a free port, and again on another if someone else took that first.
pub(crate) fn on_free_port<T>(mut start: impl FnMut(u16) -> Result<T>) -> Result<(u16, T)> {
    let mut tries_left = 5;
    loop {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        tries_left -= 1;
        match start(port) {
            Err(error) if tries_left > 0 && error.to_string().contains("already in use") => {}
            outcome => return outcome.map(|server| (port, server)),
        }
    }
}

/// Sends a request such as `GET /path` without a body, for the status of its answer.
pub(crate) fn http_status(port: u16, call: &str, headers: &[&str]) -> Result<u16> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_read_timeout(Some(START_LIMIT))?;
    let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
    let request = format!("{call} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n{headers}\r\n");
    socket.write_all(request.as_bytes())?;
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(line.split(' ').nth(1).context("the answer has no status")?.parse()?)
}

/// Runs a program on this input, for its standard output.
pub(crate) fn output(command: &mut Command, input: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    // A file, since a full pipe would wait for us while we wait for it.
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    let output = command.stdin(file).output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn is_root() -> bool {
    tempfile::tempfile().and_then(|file| file.metadata()).is_ok_and(|file| file.uid() == 0)
}

pub(crate) fn hand_over(path: &Path) -> Result<()> {
    if is_root() {
        chown(path, Some(NOBODY), Some(NOBODY))?;
    }
    Ok(())
}
