//! Holds a transaction's row events until its outcome is known.

use std::io::{self, Read};

use crate::source::Result;
use crate::source::spool::{self, disk_failed};

/// More than this goes to a temporary file.
const MEMORY_BYTES: usize = 4 << 20;

/// Events, each as its type, its length in four bytes, and its body.
#[derive(Debug, Default)]
pub(super) struct Spool(spool::Spool);

/// A spool being read.
pub(super) struct Replay(io::Take<Box<dyn Read + Send>>);

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.0.len()
    }

    pub(super) fn push(&mut self, kind: u8, body: &[u8]) -> Result<()> {
        self.0.tail.push(kind);
        self.0.tail.extend((body.len() as u32).to_le_bytes());
        self.0.tail.extend_from_slice(body);
        self.keep_at_most(MEMORY_BYTES)
    }

    /// Frees its memory, if it takes more than this.
    pub(super) fn keep_at_most(&mut self, bytes: usize) -> Result<()> {
        if self.0.tail.len() > bytes {
            self.0.spill().map_err(disk_failed)?;
        }
        Ok(())
    }

    /// Goes back to an earlier [length](Self::len).
    pub(super) fn truncate(&mut self, len: u64) {
        self.0.truncate(len);
    }

    pub(super) fn replay(self) -> Result<Replay> {
        self.0.into_reader().map(Replay).map_err(disk_failed)
    }
}

impl Replay {
    /// Reads the next event into `body`, and returns its type.
    pub(super) fn next(&mut self, body: &mut Vec<u8>) -> Result<Option<u8>> {
        if self.0.limit() == 0 {
            return Ok(None);
        }
        let mut header = [0; 5];
        self.0.read_exact(&mut header).map_err(disk_failed)?;
        let [kind, len @ ..] = header;
        body.resize(u32::from_le_bytes(len) as usize, 0);
        self.0.read_exact(body).map_err(disk_failed)?;
        Ok(Some(kind))
    }
}
