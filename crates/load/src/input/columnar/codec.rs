//! Decompresses pages, blocks and buffers, never beyond a limit.

use std::io::{self, Read};

use super::flaw::{Flaw, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Codec {
    Snappy,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    Lz4Frame,
    Lz4Block,
    /// Parquet's first LZ4, which writers have understood in three ways.
    Lz4Hadoop,
}

impl Codec {
    /// `None` if the result is longer than `most`.
    pub(super) fn unpack(self, packed: &[u8], most: usize) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let outcome = match self {
            Self::Snappy => match snap::raw::decompress_len(packed) {
                Ok(length) if length > most => return Ok(None),
                _ => snap::raw::Decoder::new().decompress_vec(packed).map_err(io::Error::other),
            },
            Self::Lz4Block => lz4_flex::block::decompress(packed, most).map_err(io::Error::other),
            Self::Lz4Hadoop => {
                let others = |_| Self::Lz4Block.unpack(packed, most);
                return match hadoop(packed, most) {
                    None => Self::Lz4Frame.unpack(packed, most).or_else(others),
                    bytes => Ok(bytes),
                };
            }
            _ => self.reader(packed).and_then(|reader| {
                reader.take(most as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
            }),
        };
        let bytes = outcome.map_err(corrupt)?;
        Ok((bytes.len() <= most).then_some(bytes))
    }

    /// For data whose length the file gives.
    pub(super) fn unpack_exactly(self, packed: &[u8], length: usize) -> Result<Vec<u8>> {
        let bytes = match self {
            // In one step, it needs no window besides the result.
            Self::Zstd => Some(zstd::bulk::decompress(packed, length).map_err(corrupt)?),
            _ => self.unpack(packed, length)?,
        };
        bytes.filter(|bytes| bytes.len() == length).ok_or_else(wrong_length)
    }

    /// Only for the codecs that are streams.
    pub(super) fn reader<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Deflate => Box::new(flate2::read::DeflateDecoder::new(packed)),
            Self::Brotli => Box::new(brotli::Decompressor::new(packed, 4096)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            _ => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        })
    }
}

pub(super) fn corrupt(error: io::Error) -> Flaw {
    error.downcast::<crate::input::InputError>().map_or_else(
        |error| Flaw::damaged(format!("its compressed data is corrupt ({error})")),
        Flaw::from,
    )
}

pub(super) fn wrong_length() -> Flaw {
    Flaw::damaged("its compressed data has another length than it says")
}

pub(super) fn check_crc(bytes: &[u8], expected: u32) -> Result<()> {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    if crc.sum() == expected { Ok(()) } else { Err(Flaw::damaged("a checksum does not match")) }
}

/// Runs of blocks. A run starts with its length unpacked, and a block with its length packed.
fn hadoop(mut packed: &[u8], most: usize) -> Option<Vec<u8>> {
    let length =
        |rest: &mut &[u8]| Some(u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?) as usize);
    let mut bytes = Vec::new();
    while !packed.is_empty() {
        let mut at = bytes.len();
        bytes.resize(at.checked_add(length(&mut packed)?).filter(|&end| end <= most)?, 0);
        while at < bytes.len() {
            let size = length(&mut packed)?;
            at += lz4_flex::block::decompress_into(packed.split_off(..size)?, &mut bytes[at..])
                .ok()?;
        }
    }
    Some(bytes)
}
