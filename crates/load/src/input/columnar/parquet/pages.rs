//! The pages of one column in one row group, checked and decompressed.

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;

use super::levels::Levels;
use super::thrift::Value;
use crate::input::columnar::codec::{self, Codec};
use crate::input::columnar::flaw::{Flaw, Result};
use crate::input::columnar::window::Window;
use crate::input::source::Ranges;

/// For a page as it is stored and unpacked together, with its dictionary. DuckDB ends a page only
/// at 100 MB.
pub(super) const MAX_PAGE_BYTES: usize = 160 << 20;
/// A header may hold the least and the greatest value in full.
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub(super) struct Pages {
    window: Window,
    at: u64,
    /// No page starts here or later.
    length: u64,
    codec: Option<Codec>,
    /// The highest repetition and definition levels.
    most: [u8; 2],
}

pub(super) enum Page {
    Dictionary(Encoded),
    Data { levels: [Levels; 2], count: u64, values: Encoded, bytes: usize },
}

/// Values without NULLs.
#[derive(Clone)]
pub(super) struct Encoded {
    pub(super) bytes: Bytes,
    pub(super) count: u32,
    pub(super) encoding: Encoding,
}

impl Pages {
    /// `chunk` is the column's entry in the footer.
    pub(super) fn new(file: &Ranges, chunk: Value, most: [u8; 2], step: u64) -> Result<Self> {
        let [other_file, metadata] = chunk.fields([1, 3]);
        if other_file.bytes().is_some_and(|name| !name.is_empty()) {
            return Err(Flaw::refused("only points to the rows of other files; load those"));
        }
        let [codec, length, data, dictionary] = metadata.fields([4, 7, 9, 11]).map(Value::size);
        let codec = match codec.ok_or_else(super::bad_footer)? {
            0 => None,
            1 => Some(Codec::Snappy),
            2 => Some(Codec::Gzip),
            4 => Some(Codec::Brotli),
            5 => Some(Codec::Lz4Hadoop),
            6 => Some(Codec::Zstd),
            7 => Some(Codec::Lz4Block),
            _ => return Err(Flaw::refused("has LZO or an unknown codec; write it with zstd")),
        };
        // Some writers put 0 for a page that is not there.
        let start = [data, dictionary].into_iter().flatten().filter(|&at| at > 0).min();
        let (start, length) = start.zip(length).ok_or_else(super::bad_footer)?;
        // Early versions of parquet-mr left the dictionary's header out of the length.
        let end = (start + length).saturating_add(100).min(file.len());
        Ok(Self { window: Window::new(file, start..end, step), at: 0, length, codec, most })
    }

    /// `held` is what the column's dictionary takes.
    pub(super) fn next(&mut self, held: usize) -> Result<Option<Page>> {
        while self.at < self.length {
            let header = self.header()?;
            let [kind, unpacked, stored, crc, first, dictionary, second] =
                Value::Struct(&header).fields([1, 2, 3, 4, 5, 7, 8]);
            let (unpacked, stored) = unpacked.size().zip(stored.size()).ok_or_else(bad_page)?;
            let needed = self.codec.map_or(0, |_| unpacked).saturating_add(stored);
            if needed > MAX_PAGE_BYTES.saturating_sub(held) as u64 {
                return Err(too_large());
            }
            let (bytes, unpacked) = (self.window.take(self.at, stored)?, unpacked as usize);
            self.at += stored;
            crc.integer().map_or(Ok(()), |crc| codec::check_crc(&bytes, crc as u32))?;
            return Ok(Some(match kind.integer() {
                Some(0) => self.first_version(first, self.unpack(bytes, unpacked)?)?,
                Some(1) => continue,
                Some(2) => {
                    let [count, encoding] = dictionary.fields([1, 2]);
                    let bytes = self.unpack(bytes, unpacked)?;
                    Page::Dictionary(Encoded::new(bytes, count.size(), encoding)?)
                }
                Some(3) => self.second_version(second, bytes, unpacked)?,
                _ => return Err(bad_page()),
            }));
        }
        Ok(None)
    }

    fn header(&mut self) -> Result<Bytes> {
        for most in [256, 16 << 10, MAX_HEADER_BYTES] {
            let header = Value::parse(&mut self.window.at_most(self.at, most)?);
            if let Some(header) = header.and_then(Value::bytes) {
                self.at += header.len() as u64;
                return Ok(Bytes::copy_from_slice(header));
            }
        }
        Err(bad_page())
    }

    fn first_version(&self, header: Value, mut bytes: Bytes) -> Result<Page> {
        let [count, encoding, definitions, repetitions] = header.fields([1, 2, 3, 4]);
        let size = bytes.len();
        let mut levels = |most, encoding: Value| match encoding.integer() {
            _ if most == 0 => Ok(Levels::default()),
            Some(3) => {
                let length = bytes.try_get_u32_le().map_err(|_| bad_page())?;
                Ok(Levels::new(split(&mut bytes, Some(length.into()))?, most))
            }
            _ => Err(unknown_encoding()),
        };
        let levels = [levels(self.most[0], repetitions)?, levels(self.most[1], definitions)?];
        Page::data(levels, count, bytes, encoding, size)
    }

    fn second_version(&self, header: Value, mut bytes: Bytes, unpacked: usize) -> Result<Page> {
        let [count, encoding, definitions, repetitions, is_packed] = header.fields([1, 4, 5, 6, 7]);
        let stored = bytes.len();
        // Copied, so that they do not keep the packed values in memory.
        let mut levels = |most, length: Value| {
            split(&mut bytes, length.size())
                .map(|it| Levels::new(Bytes::copy_from_slice(&it), most))
        };
        let levels = [levels(self.most[0], repetitions)?, levels(self.most[1], definitions)?];
        let level_bytes = stored - bytes.len();
        if is_packed.integer() != Some(0) {
            bytes = self.unpack(bytes, unpacked.checked_sub(level_bytes).ok_or_else(bad_page)?)?;
        }
        let size = level_bytes + bytes.len();
        Page::data(levels, count, bytes, encoding, size)
    }

    fn unpack(&self, stored: Bytes, length: usize) -> Result<Bytes> {
        match self.codec {
            None => Ok(stored),
            Some(_) if length == 0 => Ok(Bytes::new()),
            Some(codec) => codec.unpack_exactly(&stored, length).map(Bytes::from),
        }
    }
}

impl Page {
    fn data(
        levels: [Levels; 2],
        count: Value,
        values: Bytes,
        encoding: Value,
        bytes: usize,
    ) -> Result<Self> {
        let count = count.size().ok_or_else(bad_page)?;
        let values = Encoded::new(values, levels[1].clone().count_highest(count), encoding)?;
        Ok(Self::Data { levels, count, values, bytes })
    }
}

impl Encoded {
    fn new(bytes: Bytes, count: Option<u64>, encoding: Value) -> Result<Self> {
        let encoding = match encoding.integer().ok_or_else(bad_page)? {
            0 => Encoding::PLAIN,
            2 => Encoding::PLAIN_DICTIONARY,
            3 => Encoding::RLE,
            5 => Encoding::DELTA_BINARY_PACKED,
            6 => Encoding::DELTA_LENGTH_BYTE_ARRAY,
            7 => Encoding::DELTA_BYTE_ARRAY,
            8 => Encoding::RLE_DICTIONARY,
            9 => Encoding::BYTE_STREAM_SPLIT,
            10 => Encoding::ALP,
            _ => return Err(unknown_encoding()),
        };
        let count = count.and_then(|count| count.try_into().ok()).ok_or_else(bad_page)?;
        Ok(Self { bytes, count, encoding })
    }
}

fn split(bytes: &mut Bytes, length: Option<u64>) -> Result<Bytes> {
    let length = length.filter(|&length| length <= bytes.len() as u64).ok_or_else(bad_page)?;
    Ok(bytes.split_to(length as usize))
}

pub(super) fn bad_page() -> Flaw {
    Flaw::damaged("a page cannot be decoded")
}

pub(super) fn too_large() -> Flaw {
    Flaw::over_limit("a page", MAX_PAGE_BYTES, "write it with smaller pages or row groups")
}

fn unknown_encoding() -> Flaw {
    Flaw::refused("has a page in an obsolete or unknown encoding; write it again with defaults")
}
