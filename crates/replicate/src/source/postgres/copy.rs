//! Reading chunks with COPY, in its text format.

use tokio::sync::mpsc;

use super::chunks::{Chunk, Chunks};
use super::client::{Client, OVERSIZED};
use super::error::{malformed, oversized, server_error};
use super::types::Type;
use super::value;
use crate::source::{Piece, Result, Rows};

/// What the connections of one copy share.
pub(super) struct Job {
    pub(super) select: String,
    pub(super) conditions: Vec<String>,
    pub(super) types: Vec<Type>,
    pub(super) chunks: Chunks,
    pub(super) out: mpsc::Sender<Piece>,
}

impl Job {
    /// Copies this chunk, and then others until none is left.
    pub(super) async fn work(&self, client: &mut Client, mut next: Option<Chunk>) -> Result<()> {
        while let Some(chunk) = next {
            self.copy(client, &chunk).await?;
            self.chunks.finish(chunk, &self.out).await;
            next = self.chunks.take(client).await?;
        }
        Ok(())
    }

    async fn copy(&self, client: &mut Client, chunk: &Chunk) -> Result<()> {
        let conditions = self.conditions.iter().chain(&chunk.conditions);
        let condition = conditions.fold("true".to_owned(), |all, one| all + " AND " + one);
        client.start_copy(&format!("COPY ({} WHERE {condition}) TO STDOUT", self.select)).await?;
        let (mut rows, mut scratch) = (Rows::default(), Vec::new());
        loop {
            match client.reader.buffered()? {
                Some((b'd', line)) => push_line(&mut rows, &self.types, line, &mut scratch)?,
                Some((b'c', _)) => break,
                Some((b'E', body)) => return Err(server_error(body)),
                Some((OVERSIZED, _)) => return Err(oversized()),
                Some(_) => {}
                None => drop(client.reader.fill().await?),
            }
            if rows.is_full_piece() {
                self.send(std::mem::take(&mut rows)).await;
            }
        }
        client.finish(None).await?;
        self.send(rows).await;
        Ok(())
    }

    /// Once `out` is closed, the copy as a whole is cancelled.
    async fn send(&self, rows: Rows) {
        if !rows.is_empty() {
            _ = self.out.send(Piece::Rows(rows)).await;
        }
    }
}

/// Adds the row of one line. The server sends each in a message of its own.
#[inline]
pub(super) fn push_line(
    rows: &mut Rows,
    types: &[Type],
    line: &[u8],
    scratch: &mut Vec<u8>,
) -> Result<()> {
    let line = line.strip_suffix(b"\n").ok_or_else(|| malformed("a row"))?;
    let has_escapes = memchr::memchr(b'\\', line).is_some();
    let mut ends = memchr::memchr_iter(b'\t', line).chain([line.len()]);
    let mut start = 0;
    for &of in types {
        let end = ends.next().ok_or_else(|| malformed("a row"))?;
        match &line[start..end] {
            text if !has_escapes => value::push(rows, of, text),
            b"\\N" => rows.push_null(),
            text => value::push(rows, of, unescape(text, scratch)),
        }
        start = end + 1;
    }
    if start < line.len() {
        return Err(malformed("a row"));
    }
    rows.end_row();
    Ok(())
}

#[inline]
fn unescape<'a>(mut text: &'a [u8], out: &'a mut Vec<u8>) -> &'a [u8] {
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', text).filter(|at| at + 1 < text.len()) {
        out.extend_from_slice(&text[..at]);
        out.push(match text[at + 1] {
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            same => same,
        });
        text = &text[at + 2..];
    }
    if out.is_empty() {
        return text;
    }
    out.extend_from_slice(text);
    out
}
