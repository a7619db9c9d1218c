//! Where bytes come from. Nothing else opens a file or a bucket.
//!
//! A [`Source`] is what is stored, decompressed, turned into UTF-8 and, if it is JSON that spans
//! lines, framed anew. Lengths, offsets and hashes are those of the result.

mod bucket;
mod census;
mod compression;
mod connect;
mod encoding;
mod listing;
mod meter;
mod object;
mod pattern;
mod pipe;
mod reframe;
mod spool;
mod stage;
mod stored;

use std::io::{self, Read};
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_128;

pub(super) use self::census::{Census, Verdict};
pub(super) use self::compression::Compression;
pub use self::connect::{connect_bucket, prepare_tls};
pub use self::encoding::Encoding;
use self::encoding::Transcoder;
pub(super) use self::listing::MAX_FILES;
pub use self::listing::{Listing, Location};
pub(super) use self::meter::Meter;
pub use self::object::failure as bucket_failure;
use self::reframe::Reframer;
pub(super) use self::spool::Spool;
use self::stage::Staged;
pub(super) use self::stored::Ranges;
use self::stored::Stored;
use super::{InputError, MAX_RECORD_BYTES};

/// The unit of hashing. Fingerprints depend on it, so it can never change.
pub(super) const BLOCK_BYTES: u64 = 1 << 20;

type Reader = Box<dyn Read + Send>;

/// The content of one file, as it was when the input was opened.
#[derive(Clone)]
pub(super) struct Source {
    /// The name to show, which may be a URL.
    pub(super) path: PathBuf,
    /// Known once the first pass is done, like the hashes.
    pub(super) len: u64,
    /// One for each block.
    pub(super) hashes: Vec<u128>,
    pub(super) decoding: Decoding,
    stored: Stored,
}

/// What is done to the stored bytes, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Decoding {
    pub(super) compression: Option<Compression>,
    pub(super) encoding: Encoding,
    pub(super) reframes_json: bool,
}

/// Reads a source from some offset on, and refuses bytes that have changed.
pub(super) struct Blocks {
    reader: Reader,
    offset: u64,
}

impl Source {
    /// Whether its blocks can be read cheaply in any order.
    pub(super) fn is_seekable(&self) -> bool {
        self.decoding == Decoding::default() && self.stored.is_at_hand()
    }

    /// Forgets what was learned by reading it.
    pub(super) fn afresh(self) -> Self {
        Self::new(self.path, self.stored)
    }

    /// An empty file has one empty block.
    pub(super) fn block_count(&self) -> u64 {
        self.len.div_ceil(BLOCK_BYTES).max(1)
    }

    /// Replaces `buffer` with the first block, as far as its decoding is known.
    pub(super) fn read_head(&self, buffer: &mut Vec<u8>) -> Result<(), InputError> {
        buffer.clear();
        if self.is_seekable() {
            return self.append_block(&mut self.reader()?, 0, buffer);
        }
        let read = self.reader()?.take(BLOCK_BYTES).read_to_end(buffer);
        read.map(drop).map_err(|error| self.failed(error))
    }

    /// Replaces `buffer` with a block of a source that is seekable.
    pub(super) fn read_block(&self, block: u64, buffer: &mut Vec<u8>) -> Result<(), InputError> {
        buffer.clear();
        self.append_block(&mut self.reader_at(block * BLOCK_BYTES)?, block, buffer)
    }

    pub(super) fn blocks_from(&self, offset: u64) -> Result<Blocks, InputError> {
        Ok(Blocks { reader: self.reader_at(offset - offset % BLOCK_BYTES)?, offset })
    }

    /// The content from its start. Its errors are for [`Self::failed`].
    pub(super) fn reader(&self) -> Result<Reader, InputError> {
        self.decode(self.stored.reader(&self.path, 0)?)
    }

    /// [`Self::reader`], which tells `meter` of the stored bytes that it takes.
    pub(super) fn metered_reader(&self, meter: &Meter) -> Result<Reader, InputError> {
        self.decode(meter.watch(self.stored.reader(&self.path, 0)?))
    }

    /// Reads in any order, which only Parquet, Avro and Arrow files allow.
    pub(super) fn ranges(&self) -> Result<Ranges, InputError> {
        self.stored.ranges(&self.path)
    }

    /// Keeps the decoded content on disk, so that it can be read in any order.
    pub(super) fn unpack(&mut self, spool: &Spool) -> Result<(), InputError> {
        let region = spool.keep_all(&mut self.reader()?).map_err(|error| self.failed(error))?;
        self.stored = Stored::Spooled(region);
        (self.len, self.decoding) = (self.stored.len(), Decoding::default());
        Ok(())
    }

    /// Whether all of it is JSON, and framing it anew would find other records than its lines.
    pub(super) fn has_json_across_lines(&self) -> Result<bool, InputError> {
        let mut staged = Staged::new(&self.path, self.reader()?, Reframer::default());
        let (mut block, mut record_bytes) = (Vec::new(), 0);
        // A record that is too long is refused in either layout, so there is no need to go on.
        while record_bytes <= MAX_RECORD_BYTES {
            block.clear();
            let read = staged.by_ref().take(BLOCK_BYTES).read_to_end(&mut block);
            match read.map_err(|error| self.failed(error)) {
                Ok(0) => break,
                Ok(_) if block.contains(&b'\n') => record_bytes = 0,
                Ok(read) => record_bytes += read,
                Err(InputError::Json { .. }) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(staged.stage.has_left_lines())
    }

    /// How it is stored, unless that is as plain UTF-8.
    pub(super) fn describe(&self) -> String {
        let Decoding { compression, encoding, reframes_json } = self.decoding;
        let parts = [
            compression.map(|compression| compression.name().to_owned()),
            (encoding != Encoding::UTF_8).then(|| encoding.to_string()),
            reframes_json.then(|| "a JSON array or objects that span lines".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Explains an error of [`Self::reader`].
    pub(super) fn failed(&self, error: io::Error) -> InputError {
        let path = self.path.clone();
        error.downcast().unwrap_or_else(|error| match self.decoding.compression {
            Some(compression) if error.raw_os_error().is_none() => compression.fault(path, &error),
            _ => InputError::Io { path, error },
        })
    }

    fn new(path: PathBuf, stored: Stored) -> Self {
        Self { path, len: stored.len(), hashes: Vec::new(), decoding: Decoding::default(), stored }
    }

    fn decode(&self, mut reader: Reader) -> Result<Reader, InputError> {
        if let Some(compression) = self.decoding.compression {
            reader = compression.decoder(reader).map_err(|error| self.failed(error))?;
        }
        if self.decoding.encoding != Encoding::UTF_8 {
            reader = Staged::boxed(&self.path, reader, Transcoder::new(self.decoding.encoding));
        }
        if self.decoding.reframes_json {
            reader = Staged::boxed(&self.path, reader, Reframer::default());
        }
        Ok(reader)
    }

    fn reader_at(&self, offset: u64) -> Result<Reader, InputError> {
        if self.decoding == Decoding::default() {
            return self.stored.reader(&self.path, offset);
        }
        let mut skipped = self.reader()?.take(offset);
        io::copy(&mut skipped, &mut io::sink()).map_err(|error| self.failed(error))?;
        Ok(skipped.into_inner())
    }

    fn append_block(
        &self,
        reader: &mut Reader,
        block: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<(), InputError> {
        let offset = block * BLOCK_BYTES;
        let wanted = (self.len - offset).min(BLOCK_BYTES);
        // One byte more at the end shows whether the file has grown.
        let limit = wanted + u64::from(offset + wanted == self.len);
        buffer.reserve(limit as usize);
        let read = reader.take(limit).read_to_end(buffer).map_err(|error| self.failed(error))?;
        if read as u64 == wanted { Ok(()) } else { Err(self.changed()) }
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
        source.append_block(&mut self.reader, block, buffer)?;
        if xxh3_128(&buffer[start..]) != source.hashes[block as usize] {
            return Err(source.changed());
        }
        buffer.drain(start..start + (self.offset % BLOCK_BYTES) as usize);
        self.offset = (block + 1) * BLOCK_BYTES;
        Ok(())
    }
}
