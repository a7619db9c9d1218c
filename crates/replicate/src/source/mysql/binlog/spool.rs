//! Holds a transaction's row events until its outcome is known.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use crate::source::{Error, Result};

/// More than this goes to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;

/// Events, each as its type, its length in four bytes, and its body. Nothing outlasts the process.
#[derive(Debug, Default)]
pub(super) struct Spool {
    file: Option<File>,
    file_len: u64,
    tail: Vec<u8>,
}

/// A spool being read.
pub(super) struct Replay {
    events: Box<dyn Read + Send>,
    bytes_left: u64,
}

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.file_len + self.tail.len() as u64
    }

    pub(super) fn push(&mut self, kind: u8, body: &[u8]) -> Result<()> {
        self.tail.push(kind);
        self.tail.extend((body.len() as u32).to_le_bytes());
        self.tail.extend_from_slice(body);
        self.keep_at_most(MEMORY_BYTES)
    }

    /// Frees its memory, if it takes more than this.
    pub(super) fn keep_at_most(&mut self, bytes: usize) -> Result<()> {
        if self.tail.len() > bytes {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile().map_err(disk_failed)?),
            };
            file.seek(SeekFrom::Start(self.file_len)).map_err(disk_failed)?;
            file.write_all(&self.tail).map_err(disk_failed)?;
            self.file_len += std::mem::take(&mut self.tail).len() as u64;
        }
        Ok(())
    }

    /// Goes back to an earlier [length](Self::len).
    pub(super) fn truncate(&mut self, len: u64) {
        self.file_len = self.file_len.min(len);
        self.tail.truncate((len - self.file_len) as usize);
    }

    pub(super) fn replay(self) -> Result<Replay> {
        let (bytes_left, tail) = (self.len(), io::Cursor::new(self.tail));
        let Some(mut file) = self.file else {
            return Ok(Replay { events: Box::new(tail), bytes_left });
        };
        file.rewind().map_err(disk_failed)?;
        let head = BufReader::with_capacity(256 << 10, file).take(self.file_len);
        Ok(Replay { events: Box::new(head.chain(tail)), bytes_left })
    }
}

impl Replay {
    /// Reads the next event into `body`, and returns its type.
    pub(super) fn next(&mut self, body: &mut Vec<u8>) -> Result<Option<u8>> {
        if self.bytes_left == 0 {
            return Ok(None);
        }
        let mut header = [0; 5];
        self.events.read_exact(&mut header).map_err(disk_failed)?;
        let [kind, len @ ..] = header;
        body.resize(u32::from_le_bytes(len) as usize, 0);
        self.events.read_exact(body).map_err(disk_failed)?;
        self.bytes_left -= 5 + body.len() as u64;
        Ok(Some(kind))
    }
}

pub(super) fn disk_failed(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!(
        "cannot keep a large transaction in {}: {error}; make room, or set TMPDIR",
        folder.display()
    );
    Error::refused("SPOOL_FAILED", message)
}
