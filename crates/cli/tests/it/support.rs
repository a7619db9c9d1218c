//! A folder to work in, and the processes that run there.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_rowonce");

/// A working folder whose embedded store is `data`.
pub(crate) struct Folder(TempDir);

/// A process that has ended.
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A process that is killed when it is dropped.
pub(crate) struct Running(pub(crate) Child);

pub(crate) struct Server {
    pub(crate) process: Running,
    pub(crate) url: String,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear().env("ROWONCE_DATA", "data").stdin(Stdio::null());
        command
    }

    /// rowonce, with arguments that hold no spaces.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn run(&self, words: &str) -> Ended {
        self.command(words).output().unwrap().into()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, words: &str) -> String {
        self.run(words).success()
    }

    #[track_caller]
    pub(crate) fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{words} --json"))).unwrap()
    }

    /// What a load reports as read, written and rejected.
    #[track_caller]
    pub(crate) fn counts(&self, words: &str) -> [u64; 3] {
        counts(&self.json(words))
    }

    /// One column of what `cat` prints.
    #[track_caller]
    pub(crate) fn column(&self, table: &str, column: &str) -> Vec<Value> {
        let rows = lines(&self.ok(&format!("cat {table}")));
        rows.into_iter().map(|mut row| row[column].take()).collect()
    }

    /// Serves a store of its own, so that rows reach it only over the network.
    pub(crate) fn serve(&self) -> Server {
        self.serve_with("")
    }

    pub(crate) fn serve_with(&self, flags: &str) -> Server {
        let mut serve = self.command(&format!("serve --listen 127.0.0.1:0 --data served {flags}"));
        serve.stderr(Stdio::null());
        Server::start(serve)
    }

    /// `cert.pem` and `key.pem`, for 127.0.0.1.
    pub(crate) fn write_certificate(&self) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        self.write("cert.pem", made.cert.pem());
        self.write("key.pem", made.signing_key.serialize_pem());
    }
}

impl Server {
    pub(crate) fn start(mut command: Command) -> Self {
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut process = Running(child);
        let mut first = String::new();
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut first).unwrap();
        let url = first.trim_end().strip_prefix("listening on ").expect("the first line").into();
        Self { process, url }
    }

    pub(crate) fn terminate(&self, folder: &Folder) {
        let kill = format!("kill -TERM {}", self.process.0.id());
        assert!(folder.program("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts the exit code, and that the last line is an error with all these parts.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, parts: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        let sentence = self.stderr.lines().last().unwrap_or_default();
        assert!(sentence.starts_with("error: "), "{}", self.stderr);
        for part in parts {
            assert!(sentence.contains(part), "{part:?} is not in {sentence:?}");
        }
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|it| it.try_into().unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub(crate) fn lines(ndjson: &str) -> Vec<Value> {
    ndjson.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(crate) fn counts(report: &Value) -> [u64; 3] {
    ["read", "written", "rejected"].map(|key| report[key].as_u64().unwrap())
}

/// A CSV file of about a kilobyte a row, with the columns `id` and `text`.
pub(crate) fn bulky_csv(rows: u64) -> String {
    let padding = "x".repeat(1000);
    let rows = (0..rows).map(|id| format!("{id},{padding}\n"));
    std::iter::once("id,text\n".to_owned()).chain(rows).collect()
}
