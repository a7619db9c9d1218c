//! What the tests of `tail`, `groups` and `pipe` share.

use std::io::{BufRead, BufReader, Lines, Read};
use std::process::{ChildStderr, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use rowonce::writer::ChangeType;
use rowonce::writer::row::Json;
use rowonce::{Client, Schema};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Ended, Folder, Running, lines};

/// A program that changes the table `d.t`, whose key is `id`, through the library.
pub(crate) struct Source {
    pub(crate) runtime: Runtime,
    pub(crate) client: Client,
}

/// A command that runs until it is stopped.
pub(crate) struct Following {
    pub(crate) process: Running,
    pub(crate) stdout: Option<Lines<BufReader<ChildStdout>>>,
    stderr: BufReader<ChildStderr>,
}

impl Source {
    pub(crate) fn embedded(folder: &Folder, columns: &str) -> Self {
        Self::open(Client::local(folder.path("data")), columns)
    }

    pub(crate) fn open(
        client: impl Future<Output = rowonce::Result<Client>>,
        columns: &str,
    ) -> Self {
        let runtime = Runtime::new().unwrap();
        let (client, schema) = (runtime.block_on(client).unwrap(), columns.parse::<Schema>());
        let writer = client.writer::<()>("d.t").create_with(&schema.unwrap()).primary_key(["id"]);
        runtime.block_on(writer.upsert()).unwrap();
        Self { runtime, client }
    }

    /// Upserts the rows, and deletes the key of those that follow a minus.
    pub(crate) fn change(&self, rows: &[&str]) {
        self.runtime.block_on(async {
            let writer = self.client.writer::<()>("d.t").upsert().await.unwrap();
            for row in rows {
                let (change, row) = match row.strip_prefix('-') {
                    Some(key) => (ChangeType::Delete, key),
                    None => (ChangeType::Upsert, *row),
                };
                writer.apply(change, None, Json(row.as_bytes())).await.unwrap();
            }
            writer.finish().await.unwrap();
        });
    }

    pub(crate) fn set_columns(&self, columns: &str) {
        let schema = serde_json::to_value(columns.parse::<Schema>().unwrap()).unwrap();
        let patch = [("schema".into(), schema)].into_iter().collect();
        self.runtime.block_on(self.client.patch_table("d.t", &patch)).unwrap();
    }
}

impl Following {
    /// Returns after its first note. A `tail` has joined its group by then.
    pub(crate) fn start(folder: &Folder, words: &str) -> Self {
        let mut command = folder.command(words);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = child.stdout.take().map(|stdout| BufReader::new(stdout).lines());
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let (process, mut first) = (Running(child), String::new());
        stderr.read_line(&mut first).unwrap();
        assert!(first.starts_with("Following ") || first.starts_with("Writing "), "{first}");
        Self { process, stdout, stderr }
    }

    pub(crate) fn event(&mut self) -> Value {
        serde_json::from_str(&self.stdout.as_mut().unwrap().next().unwrap().unwrap()).unwrap()
    }

    pub(crate) fn signal(&self, folder: &Folder, name: &str) {
        let kill = format!("kill -{name} {}", self.process.0.id());
        assert!(folder.program("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for its end, without reading its output until then.
    pub(crate) fn end(mut self) -> Ended {
        until(|| self.process.0.try_wait().unwrap().is_some());
        let (code, mut stderr) = (self.process.0.wait().unwrap().code(), String::new());
        self.stderr.read_to_string(&mut stderr).unwrap();
        let stdout =
            self.stdout.take().into_iter().flatten().map(|it| it.unwrap() + "\n").collect();
        Ended { code, stdout, stderr }
    }
}

/// A keyed table's rows by `id`, or none if it is missing.
pub(crate) fn sorted_rows(folder: &Folder, table: &str) -> Vec<Value> {
    let mut rows = lines(&folder.run(&format!("cat {table}")).stdout);
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}

#[track_caller]
pub(crate) fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
