//! Keeps copies of pipes and objects on disk, since the input is read more than once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::input::InputError;

/// One temporary file for any number of copies, made when it is first needed. It has no name, so it is gone
/// however the process ends.
#[derive(Default)]
pub(in crate::input) struct Spool {
    file: Arc<Mutex<Option<File>>>,
    /// How much of the file has been handed out.
    end: Mutex<u64>,
}

/// One copy. Reading it shortens it from the front.
#[derive(Clone)]
pub(super) struct Region {
    file: Arc<Mutex<Option<File>>>,
    start: u64,
    end: u64,
}

impl Spool {
    /// Copies `len` bytes, while other threads do the same.
    pub(super) fn keep(&self, reader: &mut dyn Read, len: u64) -> io::Result<Region> {
        let start = {
            let mut end = self.end.lock();
            *end += len;
            *end - len
        };
        self.copy(&mut reader.take(len), start)
    }

    /// Copies bytes of unknown length, while other threads wait.
    pub(super) fn keep_all(&self, reader: &mut dyn Read) -> io::Result<Region> {
        let mut end = self.end.lock();
        let region = self.copy(reader, *end)?;
        *end = region.end;
        Ok(region)
    }

    /// Adds bytes at its end, and returns the new end.
    pub(in crate::input) fn append(&self, bytes: &[u8]) -> Result<u64, InputError> {
        let mut end = self.end.lock();
        self.write(*end, bytes).map_err(|error| InputError::Spool { folder: folder(), error })?;
        *end += bytes.len() as u64;
        Ok(*end)
    }

    /// The same with all that a reader gives.
    pub(in crate::input) fn append_all(&self, reader: &mut dyn Read) -> io::Result<u64> {
        self.keep_all(reader).map(|region| region.end)
    }

    /// All that it keeps.
    pub(super) fn whole(&self) -> Region {
        Region { file: self.file.clone(), start: 0, end: *self.end.lock() }
    }

    fn copy(&self, reader: &mut dyn Read, start: u64) -> io::Result<Region> {
        let (mut buffer, mut end) = (Vec::new(), start);
        while reader.take(256 << 10).read_to_end(&mut buffer)? > 0 {
            self.write(end, &buffer)
                .map_err(|error| io::Error::other(InputError::Spool { folder: folder(), error }))?;
            end += buffer.len() as u64;
            buffer.clear();
        }
        Ok(Region { file: self.file.clone(), start, end })
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file.lock();
        let file = match &mut *file {
            Some(file) => file,
            // A container's `/var/tmp` may be read-only.
            none => none.insert(tempfile::tempfile_in(folder()).or_else(|_| tempfile::tempfile())?),
        };
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }
}

impl Region {
    pub(super) fn len(&self) -> u64 {
        self.end - self.start
    }

    pub(super) fn behind(&self, offset: u64) -> Self {
        Self { start: self.start + offset.min(self.len()), ..self.clone() }
    }
}

impl Read for Region {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.len().min(buffer.len() as u64);
        if let Some(file) = &mut *self.file.lock() {
            file.seek(SeekFrom::Start(self.start))?;
            file.read_exact(&mut buffer[..length as usize])?;
        }
        self.start += length;
        Ok(length as usize)
    }
}

/// `/tmp` is often kept in memory, and `/var/tmp` is not.
fn folder() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    match std::env::var_os("TMPDIR") {
        None if on_disk.is_dir() => on_disk.into(),
        _ => std::env::temp_dir(),
    }
}
