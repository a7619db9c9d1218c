//! The bytes of one open transaction: the older ones in a temporary file, the newer ones in memory.
//!
//! The file has no name and ends with the process, so what is in it needs no version.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use super::Error;

const READ_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub(super) struct Spool {
    file: Option<File>,
    file_len: u64,
    /// Where bytes are added.
    pub(super) tail: Vec<u8>,
}

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.file_len + self.tail.len() as u64
    }

    /// Moves what is in memory to the file.
    pub(super) fn spill(&mut self) -> io::Result<()> {
        if !self.tail.is_empty() {
            if self.file.is_none() {
                self.file = Some(tempfile::tempfile()?);
            }
            self.file_at(self.file_len)?.write_all(&self.tail)?;
            self.file_len = self.len();
        }
        self.tail = Vec::new();
        Ok(())
    }

    /// Goes back to an earlier [length](Self::len).
    pub(super) fn truncate(&mut self, len: u64) {
        self.tail.truncate(len.saturating_sub(self.file_len) as usize);
        self.file_len = self.file_len.min(len);
    }

    /// Reads it from first to last.
    pub(super) fn into_reader(self) -> io::Result<io::Take<Box<dyn Read + Send>>> {
        let (len, tail) = (self.len(), io::Cursor::new(self.tail));
        let reader: Box<dyn Read + Send> = match self.file {
            Some(mut file) => {
                file.rewind()?;
                Box::new(BufReader::with_capacity(READ_BYTES, file.take(self.file_len)).chain(tail))
            }
            None => Box::new(tail),
        };
        Ok(reader.take(len))
    }

    /// Reads on from an offset, but not across the end of a spill.
    #[cfg(feature = "oracle")]
    pub(super) fn reader_at(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(match offset.checked_sub(self.file_len) {
            Some(at) => Box::new(&self.tail[at as usize..]),
            None => Box::new(self.file_at(offset)?),
        })
    }

    #[cfg(feature = "oracle")]
    pub(super) fn set(&mut self, offset: u64, byte: u8) -> io::Result<()> {
        match offset.checked_sub(self.file_len) {
            Some(at) => self.tail[at as usize] = byte,
            None => self.file_at(offset)?.write_all(&[byte])?,
        }
        Ok(())
    }

    fn file_at(&self, offset: u64) -> io::Result<&File> {
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::UnexpectedEof)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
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
