//! Hands out the buffers of one batch, each behind a window.
//!
//! Writers put whole tables in one batch, so the `arrow-ipc` crate, which holds a batch in memory,
//! cannot be used for them.

use std::io::{self, Read};
use std::ops::Range;

use arrow_ipc::{CompressionType, MetadataVersion, RecordBatch};

use crate::input::columnar::codec::{self, Codec};
use crate::input::columnar::flaw::{Flaw, Result};
use crate::input::columnar::window::Window;
use crate::input::source::{Ranges, Spool};

/// How much of a batch is held in memory, and as much again of all dictionaries.
pub(super) const MEMORY_BYTES: u64 = 32 << 20;

pub(super) struct Body<'a> {
    file: &'a Ranges,
    range: Range<u64>,
    codec: Option<Codec>,
    /// The length of each array, and how many NULLs it has.
    nodes: std::vec::IntoIter<[i64; 2]>,
    buffers: std::vec::IntoIter<[i64; 2]>,
    view_buffers: std::vec::IntoIter<i64>,
    pub(super) unions_have_validity: bool,
    room: &'a mut u64,
    spool: &'a Spool,
    step: u64,
}

/// A part of a file, from front to back.
struct Stream {
    window: Window,
    at: u64,
}

impl<'a> Body<'a> {
    /// Buffers beyond `room` are read in steps, and unpacked to `spool` if they are compressed.
    pub(super) fn new(
        file: &'a Ranges,
        range: Range<u64>,
        (batch, version): (RecordBatch, MetadataVersion),
        room: &'a mut u64,
        spool: &'a Spool,
    ) -> Result<Self> {
        let codec = match batch.compression().map(|it| it.codec()) {
            None => None,
            Some(CompressionType::LZ4_FRAME) => Some(Codec::Lz4Frame),
            Some(CompressionType::ZSTD) => Some(Codec::Zstd),
            Some(_) => {
                return Err(Flaw::refused("has an unknown codec; write it with lz4 or zstd"));
            }
        };
        let nodes = batch.nodes().into_iter().flatten().map(|it| [it.length(), it.null_count()]);
        let buffers = batch.buffers().into_iter().flatten().map(|it| [it.offset(), it.length()]);
        let (nodes, buffers): (Vec<_>, Vec<_>) = (nodes.collect(), buffers.collect());
        let view_buffers: Vec<_> = batch.variadicBufferCounts().into_iter().flatten().collect();
        Ok(Self {
            file,
            range,
            codec,
            step: ((16 << 20) / buffers.len().max(1) as u64).clamp(256, 32 << 10),
            nodes: nodes.into_iter(),
            buffers: buffers.into_iter(),
            view_buffers: view_buffers.into_iter(),
            unions_have_validity: version < MetadataVersion::V5,
            room,
            spool,
        })
    }

    pub(super) fn node(&mut self) -> Result<[u64; 2]> {
        sizes(self.nodes.next())
    }

    pub(super) fn view_buffers(&mut self) -> Result<Vec<Window>> {
        (0..self.view_buffers.next().ok_or_else(bad_batch)?).map(|_| self.buffer()).collect()
    }

    pub(super) fn buffer(&mut self) -> Result<Window> {
        let [offset, length] = sizes(self.buffers.next())?;
        if offset + length > self.range.end - self.range.start {
            return Err(bad_batch());
        }
        let stored = self.range.start + offset..self.range.start + offset + length;
        let Some(codec) = self.codec.filter(|_| length > 0) else { return Ok(self.plain(stored)) };
        let mut window = Window::new(self.file, stored.clone(), 256 << 10);
        let unpacked = match i64::from_le_bytes(window.fixed(0)?) {
            -1 => return Ok(self.plain(stored.start + 8..stored.end)),
            0 => return Ok(self.plain(0..0)),
            unpacked => u64::try_from(unpacked).map_err(|_| bad_batch())?,
        };
        let reader = codec.reader(Stream { window, at: 8 }).map_err(codec::corrupt)?;
        let mut reader = reader.take(unpacked + 1);
        let window = match self.room.checked_sub(unpacked) {
            Some(left) => {
                let mut bytes = Vec::with_capacity(unpacked as usize);
                reader.read_to_end(&mut bytes).map_err(codec::corrupt)?;
                *self.room = left;
                Window::onto(self.file, bytes.into())
            }
            None => {
                let start = self.spool.append(&[])?;
                let end = self.spool.append_all(&mut reader).map_err(codec::corrupt)?;
                Window::new(&Ranges::spooled(self.spool), start..end, self.step)
            }
        };
        if window.len() == unpacked { Ok(window) } else { Err(codec::wrong_length()) }
    }

    fn plain(&mut self, stored: Range<u64>) -> Window {
        let length = stored.end - stored.start;
        let left = self.room.checked_sub(length);
        *self.room = left.unwrap_or(*self.room);
        Window::new(self.file, stored, left.map_or(self.step, |_| length))
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.window.at_most(self.at, buffer.len() as u64).map_err(Flaw::into_io)?;
        buffer[..bytes.len()].copy_from_slice(bytes);
        self.at += bytes.len() as u64;
        Ok(bytes.len())
    }
}

fn sizes(pair: Option<[i64; 2]>) -> Result<[u64; 2]> {
    let pair = pair.filter(|pair| pair.iter().all(|&size| size >= 0));
    Ok(pair.ok_or_else(bad_batch)?.map(i64::cast_unsigned))
}

pub(super) fn bad_batch() -> Flaw {
    Flaw::damaged("a batch does not match its schema")
}
