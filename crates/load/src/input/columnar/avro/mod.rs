//! Avro's object container: a header with the schema, and blocks of rows.

mod schema;
mod value;

use bytes::{Buf, Bytes};

use self::schema::Types;
use super::codec::{self, Codec};
use super::flaw::{Flaw, Result};
use super::tape::Tape;
use super::window::Window;
use super::{Opened, Rows};
use crate::input::columnar::varint::zigzag;
use crate::input::source::Ranges;

const MAX_BLOCK_BYTES: usize = 64 << 20;
const MAX_SCHEMA_BYTES: usize = 4 << 20;

struct Container {
    file: Cursor,
    codec: Option<Codec>,
    /// Follows the header and each block.
    marker: [u8; 16],
    types: Types,
    block: Bytes,
    rows_left: u64,
}

struct Cursor {
    window: Window,
    at: u64,
}

pub(super) fn open(file: Ranges) -> Result<Opened> {
    let mut file = Cursor { window: Window::new(&file, 0..file.len(), 1 << 20), at: 4 };
    let (mut schema, mut codec) = (None, None);
    while let entries @ (..=-1 | 1..) = file.long()? {
        if entries < 0 {
            file.long()?;
        }
        for _ in 0..entries.unsigned_abs() {
            match &*file.setting()? {
                b"avro.schema" => schema = Some(file.setting()?),
                b"avro.codec" => codec = codec_named(&file.setting()?)?,
                _ => file.at = file.size()?.saturating_add(file.at),
            }
        }
    }
    let (shapes, types) = schema::parse(&schema.ok_or_else(|| Flaw::damaged("it has no schema"))?)?;
    let marker = file.marker()?;
    let rows = Container { file, codec, marker, types, block: Bytes::new(), rows_left: 0 };
    Ok(Opened { shapes, rows: Box::new(rows), note: None, pandas: <_>::default() })
}

impl Rows for Container {
    fn next(&mut self, tape: &mut Tape) -> Result<bool> {
        while self.rows_left == 0 {
            if !self.block.is_empty() {
                return Err(Flaw::damaged("a block holds more than its rows"));
            }
            if self.file.is_done() {
                return Ok(false);
            }
            self.read_block()?;
        }
        let mut rest = &self.block[..];
        self.types.copy_row(&mut rest, tape)?;
        self.block.advance(self.block.len() - rest.len());
        self.rows_left -= 1;
        Ok(true)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let mut skipped = 0;
        while skipped < rows && !self.file.is_done() {
            let (start, count) = (self.file.at, self.file.size()?);
            if count > rows - skipped {
                self.file.at = start;
                break;
            }
            self.file.at = self.file.size()?.saturating_add(self.file.at);
            self.end_block()?;
            skipped += count;
        }
        Ok(skipped)
    }

    fn offset(&self) -> u64 {
        self.file.at
    }
}

impl Container {
    fn read_block(&mut self) -> Result<()> {
        let too_large =
            || Flaw::over_limit("a block", MAX_BLOCK_BYTES, "write it with smaller ones");
        self.block = Bytes::new();
        self.rows_left = self.file.size()?;
        let stored = self.file.sized(MAX_BLOCK_BYTES)?.ok_or_else(too_large)?;
        self.end_block()?;
        let unpack =
            |codec: Codec, packed| codec.unpack(packed, MAX_BLOCK_BYTES)?.ok_or_else(too_large);
        self.block = match (self.codec, stored.split_last_chunk()) {
            (None, _) => stored.clone(),
            (Some(Codec::Snappy), Some((packed, crc))) => {
                let block = unpack(Codec::Snappy, packed)?;
                codec::check_crc(&block, u32::from_be_bytes(*crc))?;
                block.into()
            }
            (Some(codec), _) => unpack(codec, &stored)?.into(),
        };
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        match self.file.marker()? == self.marker {
            true => Ok(()),
            false => Err(Flaw::damaged("a block does not end with the file's marker")),
        }
    }
}

impl Cursor {
    fn is_done(&self) -> bool {
        self.at == self.window.len()
    }

    fn long(&mut self) -> Result<i64> {
        let mut rest = self.window.at_most(self.at, 10)?;
        let before = rest.len();
        let number = zigzag(&mut rest).ok_or_else(|| Flaw::damaged("it ends too early"))?;
        self.at += (before - rest.len()) as u64;
        Ok(number)
    }

    fn size(&mut self) -> Result<u64> {
        self.long()?.try_into().map_err(|_| Flaw::damaged("a length in it is negative"))
    }

    /// Bytes behind their length. `None` if there are more than `most`.
    fn sized(&mut self, most: usize) -> Result<Option<Bytes>> {
        let size = self.size()?;
        // A length beyond the end is damage, which the window reports.
        if size > most as u64 && size <= self.window.len() - self.at {
            return Ok(None);
        }
        let bytes = self.window.take(self.at, size)?;
        self.at += size;
        Ok(Some(bytes))
    }

    fn setting(&mut self) -> Result<Bytes> {
        let too_large = || Flaw::over_limit("a schema", MAX_SCHEMA_BYTES, "write fewer columns");
        self.sized(MAX_SCHEMA_BYTES)?.ok_or_else(too_large)
    }

    fn marker(&mut self) -> Result<[u8; 16]> {
        self.window.fixed(self.at).inspect(|_| self.at += 16)
    }
}

fn codec_named(name: &[u8]) -> Result<Option<Codec>> {
    match name {
        b"null" => Ok(None),
        b"deflate" => Ok(Some(Codec::Deflate)),
        b"snappy" => Ok(Some(Codec::Snappy)),
        b"zstandard" => Ok(Some(Codec::Zstd)),
        _ => Err(Flaw::refused(format!(
            "is compressed with {:?}; write it with deflate, snappy or zstandard",
            String::from_utf8_lossy(&name[..name.len().min(40)])
        ))),
    }
}
