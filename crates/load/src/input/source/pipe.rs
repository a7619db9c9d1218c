//! Makes a pipe readable more than once.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Reader, Spool};

const STEP_BYTES: u64 = 256 << 10;

/// Is copied only as far as it has been read, so bad input is refused before it has filled the disk.
pub(super) struct Pipe {
    copy: Spool,
    /// What is not copied yet.
    rest: Mutex<Option<Reader>>,
}

pub(super) struct PipeReader {
    pipe: Arc<Pipe>,
    offset: u64,
}

impl Pipe {
    pub(super) fn new(reader: impl Read + Send + 'static) -> Arc<Self> {
        Arc::new(Self { copy: Spool::default(), rest: Mutex::new(Some(Box::new(reader))) })
    }

    /// How much has come so far.
    pub(super) fn len(&self) -> u64 {
        self.copy.whole().len()
    }

    /// `offset` is within what has come.
    pub(super) fn reader(self: &Arc<Self>, offset: u64) -> PipeReader {
        PipeReader { pipe: self.clone(), offset }
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut rest = self.pipe.rest.lock();
        if self.offset == self.pipe.len()
            && let Some(reader) = &mut *rest
            && self.pipe.copy.keep_all(&mut reader.take(STEP_BYTES))?.len() < STEP_BYTES
        {
            *rest = None;
        }
        let length = self.pipe.copy.whole().behind(self.offset).read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}
