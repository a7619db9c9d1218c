//! Where bytes come from. Nothing else opens a file, and later passes see only [`Blocks`], a
//! forward-only stream, so a compressed or remote source needs to provide no more than that.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::InputError;

/// The unit of hashing. Fingerprints depend on it, so it can never change.
pub(super) const BLOCK_BYTES: u64 = 1 << 20;

/// A regular file, as it was when the input was opened.
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) len: u64,
    /// One for each block, once the first pass is done.
    pub(super) hashes: Vec<u128>,
}

/// Reads a source from some offset on, and refuses bytes that have changed.
pub(super) struct Blocks {
    file: File,
    offset: u64,
}

impl Source {
    pub(super) fn new(path: &Path) -> Result<Self, InputError> {
        let refuse = |kind, remedy| InputError::Unsupported { path: path.into(), kind, remedy };
        const SAVE: &str = "save the data to a file and load that, as it is read more than once";
        if path == Path::new("-") {
            return Err(refuse("standard input", SAVE));
        }
        if path.to_str().is_some_and(|path| path.contains("://")) && !path.exists() {
            return Err(refuse("a URL", "download the file and load the copy"));
        }
        // Asked before opening, which would wait for a pipe's writer.
        let metadata =
            fs::metadata(path).map_err(|error| InputError::Io { path: path.into(), error })?;
        if metadata.is_dir() {
            return Err(refuse("a folder", "name the files in it, as in FOLDER/*.csv"));
        } else if !metadata.is_file() {
            return Err(refuse("a pipe or a device", SAVE));
        }
        Ok(Self { path: path.into(), len: metadata.len(), hashes: Vec::new() })
    }

    /// An empty file has one empty block.
    pub(super) fn block_count(&self) -> u64 {
        self.len.div_ceil(BLOCK_BYTES).max(1)
    }

    /// Reads one block into `buffer` for the first time, and returns its hash.
    pub(super) fn hash_block(&self, block: u64, buffer: &mut Vec<u8>) -> Result<u128, InputError> {
        buffer.clear();
        self.append_block(&self.open()?, block, buffer)
    }

    pub(super) fn blocks_from(&self, offset: u64) -> Result<Blocks, InputError> {
        Ok(Blocks { file: self.open()?, offset })
    }

    fn open(&self) -> Result<File, InputError> {
        File::open(&self.path).map_err(|error| self.failed(error))
    }

    fn append_block(
        &self,
        mut file: &File,
        block: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<u128, InputError> {
        let (start, offset) = (buffer.len(), block * BLOCK_BYTES);
        let wanted = (self.len - offset).min(BLOCK_BYTES);
        // One byte more at the end shows whether the file has grown.
        let limit = wanted + u64::from(offset + wanted == self.len);
        buffer.reserve(limit as usize);
        let read = file
            .seek(SeekFrom::Start(offset))
            .and_then(|_| file.take(limit).read_to_end(buffer))
            .map_err(|error| self.failed(error))?;
        if read as u64 != wanted {
            return Err(self.changed());
        }
        Ok(xxh3_128(&buffer[start..]))
    }

    fn failed(&self, error: io::Error) -> InputError {
        InputError::Io { path: self.path.clone(), error }
    }

    fn changed(&self) -> InputError {
        InputError::Changed { path: self.path.clone() }
    }
}

impl Blocks {
    pub(super) fn is_done(&self, source: &Source) -> bool {
        self.offset >= source.len
    }

    /// Appends the bytes up to the end of the next block. There must be one.
    pub(super) fn read(&mut self, source: &Source, buffer: &mut Vec<u8>) -> Result<(), InputError> {
        let (start, block) = (buffer.len(), self.offset / BLOCK_BYTES);
        if source.append_block(&self.file, block, buffer)? != source.hashes[block as usize] {
            return Err(source.changed());
        }
        buffer.drain(start..start + (self.offset % BLOCK_BYTES) as usize);
        self.offset = (block + 1) * BLOCK_BYTES;
        Ok(())
    }
}
