//! A table cut into ranges of its key, and how far they are done. The server compares all keys.

use std::collections::BTreeMap;

use tokio::sync::{Mutex, mpsc};

use super::catalog::{Attribute, Entry};
use super::client::Client;
use super::sql::{identifier, list, literal};
use crate::source::{Piece, Result};

/// A key's values, as text.
type Bound = Vec<String>;

pub(super) struct Chunks {
    table: String,
    /// The key's columns as SQL. Without any, the table is one chunk.
    key: String,
    rows: u64,
    /// Begins each token, so that one of another version, table or key is not used.
    prefix: String,
    /// The number and lower bound of the next chunk, until the last is taken.
    next: Mutex<Option<(u64, Option<Bound>)>>,
    progress: Mutex<Progress>,
}

/// The keys after one bound, up to and including another.
pub(super) struct Chunk {
    number: u64,
    pub(super) conditions: Vec<String>,
    end: Option<Bound>,
}

#[derive(Default)]
struct Progress {
    /// All chunks before this one are done.
    first_open: u64,
    /// The ends of later ones that are done too.
    early: BTreeMap<u64, Bound>,
}

impl Chunks {
    pub(super) fn new(entry: &Entry, key: &[&Attribute], rows: u64, resume: Option<&str>) -> Self {
        let columns: Vec<_> = key.iter().map(|column| (&column.name, column.type_oid)).collect();
        let prefix = format!("1:{}:{}:", entry.oid, serde_json::json!(columns));
        let start =
            resume.and_then(|token| serde_json::from_str(token.strip_prefix(&prefix)?).ok());
        Self {
            table: entry.rows(),
            key: list(key.iter().map(|column| &column.name), identifier),
            rows: rows.clamp(1, 1 << 40),
            prefix,
            next: Mutex::new(Some((0, start))),
            progress: Mutex::default(),
        }
    }

    /// The next chunk that nobody has.
    pub(super) async fn take(&self, client: &mut Client) -> Result<Option<Chunk>> {
        let mut next = self.next.lock().await;
        let Some((number, start)) = next.take() else { return Ok(None) };
        let Self { table, key, .. } = self;
        let compare = |sign, bound: &Bound| format!("({key}) {sign} ({})", list(bound, literal));
        let mut conditions: Vec<_> = start.iter().map(|start| compare(">", start)).collect();
        let mut end = None;
        if !key.is_empty() {
            let (after, skipped) =
                (conditions.first().map_or("true", String::as_str), self.rows - 1);
            let query = format!(
                "SELECT {key} FROM {table} WHERE {after} ORDER BY {key} OFFSET {skipped} LIMIT 1"
            );
            end = client.query(&query).await?.pop().and_then(|row| row.into_iter().collect());
        }
        conditions.extend(end.iter().map(|end| compare("<=", end)));
        *next = end.clone().map(|end| (number + 1, Some(end)));
        Ok(Some(Chunk { number, conditions, end }))
    }

    /// Notes that a chunk's rows are sent, and sends a token if no earlier chunk is still open.
    pub(super) async fn finish(&self, chunk: Chunk, out: &mpsc::Sender<Piece>) {
        let mut progress = self.progress.lock().await;
        let Progress { first_open, early } = &mut *progress;
        early.extend(chunk.end.map(|end| (chunk.number, end)));
        let mut reached = None;
        while let Some(end) = early.remove(first_open) {
            *first_open += 1;
            reached = Some(end);
        }
        if let Some(end) = reached {
            _ = out.send(Piece::Resume(format!("{}{}", self.prefix, serde_json::json!(end)))).await;
        }
    }
}

impl Chunk {
    pub(super) fn is_last(&self) -> bool {
        self.end.is_none()
    }
}
