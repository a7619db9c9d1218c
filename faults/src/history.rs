//! What the workloads did and saw, one line of JSON each, in the order in which it happened.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Consecutive ids of rows.
pub(crate) type Ids = Range<u64>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Promise {
    AtLeastOnce,
    Once,
    OnceInOrder,
    /// A row's key is its id modulo this, and the highest id stays.
    Latest(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    Table {
        table: String,
        promise: Promise,
    },
    /// Before the call that lets these rows become visible.
    Offered {
        table: String,
        ids: Ids,
        is_atomic: bool,
    },
    /// After it has succeeded.
    Acked {
        table: String,
        ids: Ids,
    },
    /// Before a read. A table has one at a time.
    Reading {
        table: String,
    },
    /// After it, in the order of the rows.
    Read {
        table: String,
        ids: Vec<Ids>,
    },
    /// Before a member of the group commits them: the partition and the id of each.
    Consumed {
        table: String,
        rows: Vec<(i32, u64)>,
    },
    /// The group has committed all there is.
    CaughtUp {
        table: String,
    },
    /// In seconds: a schedule's slots that have passed, and the run times of its runs among those.
    Runs {
        config: String,
        slots: Vec<i64>,
        runs: Vec<i64>,
    },
    /// A source at rest and its copy: each row's key and value.
    Replicated {
        source: Vec<(u64, u64)>,
        copy: Vec<(u64, u64)>,
    },
    /// Something did not come back by itself, or a node ended or panicked, or the store is damaged.
    Broken(String),
    /// A call has failed. The code is gRPC's, HTTP's or a consumer's fault, or else `NoAnswer` or `Other`.
    Failed {
        call: String,
        code: String,
        message: String,
    },
    /// Before the disk of the store is filled.
    DiskFull,
    /// The most that a node's process has had resident.
    Memory {
        node: usize,
        mib: u64,
    },
    /// How long a stream was waited for to move from a node that this fault had struck.
    Takeover {
        fault: String,
        millis: u64,
    },
    /// A fault, or a failure of the source, for whoever reads the history.
    Note(String),
}

pub(crate) struct History {
    file: Mutex<File>,
    began: Instant,
}

impl History {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: File::create(path)?.into(), began: Instant::now() })
    }

    pub(crate) fn record(&self, event: Event) {
        let line = serde_json::to_string(&(self.began.elapsed().as_millis(), event));
        let line = line.expect("an event has only string keys") + "\n";
        self.file.lock().write_all(line.as_bytes()).expect("the history can be written");
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<Event>> {
    let parse = |line: std::io::Result<String>| Ok(serde_json::from_str::<(u64, Event)>(&line?)?.1);
    BufReader::new(File::open(path)?).lines().map(parse).collect()
}

pub(crate) fn runs(ids: impl IntoIterator<Item = u64>) -> Vec<Ids> {
    let mut runs: Vec<Ids> = Vec::new();
    for id in ids {
        match runs.last_mut() {
            Some(last) if last.end == id => last.end += 1,
            _ => runs.push(id..id + 1),
        }
    }
    runs
}
