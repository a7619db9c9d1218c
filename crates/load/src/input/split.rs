//! Cuts the files into pieces that hold whole records.

use super::csv::quotes;
use super::source::{BLOCK_BYTES, Blocks};
use super::{Format, Input, InputError, InputFile, Position};

/// The longest record, with its line end.
pub const MAX_RECORD_BYTES: usize = 32 << 20;

/// Reads from several places to the ends of their files.
pub(super) struct Splitter {
    input: Input,
    starts: std::vec::IntoIter<Position>,
    reading: Option<(Blocks, Position)>,
    /// Read, but beyond the last piece.
    carry: Vec<u8>,
    piece_bytes: usize,
}

/// Where a piece lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) start: Position,
    pub(super) end: Position,
}

impl Splitter {
    /// Each of `starts` is the start of a record.
    pub(super) fn new(input: &Input, starts: Vec<Position>) -> Self {
        let block = BLOCK_BYTES as usize;
        Self {
            input: input.clone(),
            starts: starts.into_iter(),
            reading: None,
            carry: Vec::new(),
            piece_bytes: input.options().chunk_bytes.map_or(block, |bytes| bytes.clamp(1, block)),
        }
    }

    /// Replaces `text` with the next piece, which is never empty.
    pub(super) fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Piece>, InputError> {
        loop {
            let (mut blocks, start) = match self.reading.take() {
                Some(reading) => reading,
                None => {
                    let Some(start) = self.starts.next() else { return Ok(None) };
                    (self.input.file(start.file).source.blocks_from(start.offset)?, start)
                }
            };
            let file = self.input.file(start.file);
            text.clear();
            text.append(&mut self.carry);
            let length = fill(file, &mut blocks, start, self.piece_bytes, text)?;
            if length > 0 {
                self.carry.extend_from_slice(&text[length..]);
                text.truncate(length);
                let end = start.after(text, file.dialect.line_end);
                self.reading = Some((blocks, end));
                return Ok(Some(Piece { start, end }));
            }
        }
    }
}

/// Reads until `text` starts with whole records, and returns their length: 0 at the file's end.
fn fill(
    file: &InputFile,
    blocks: &mut Blocks,
    start: Position,
    piece_bytes: usize,
    text: &mut Vec<u8>,
) -> Result<usize, InputError> {
    // The slack lets the usual piece be the carry and one block, so that little is carried on.
    let (mut least, mut most) = (piece_bytes - piece_bytes / 4, piece_bytes + piece_bytes / 4);
    loop {
        while text.len() < least && !blocks.is_done(&file.source) {
            blocks.read(&file.source, text)?;
        }
        if text.len() <= most && blocks.is_done(&file.source) {
            return Ok(text.len());
        }
        let window = &text[..text.len().min(most)];
        let end = match file.dialect.format {
            Format::Csv => quotes::last_record_end(window, file.dialect.delimiter),
            Format::Ndjson => memchr::memrchr(b'\n', window).map(|at| at + 1),
        };
        match end {
            Some(end) => return Ok(end),
            None if window.len() == MAX_RECORD_BYTES => return Err(too_long(file, start, window)),
            None => {
                most = (most + most.min(BLOCK_BYTES as usize)).min(MAX_RECORD_BYTES);
                least = most;
            }
        }
    }
}

fn too_long(file: &InputFile, start: Position, record: &[u8]) -> InputError {
    let dialect = file.dialect;
    let runaway = (dialect.format == Format::Csv)
        .then(|| quotes::runaway(record, dialect.delimiter))
        .flatten();
    let (at, remedy) = match runaway {
        Some(quote) => (quote, "close the quote that opens on this line"),
        None => (0, "check the file's line ends, or split the record"),
    };
    let line = start.after(&record[..at], dialect.line_end).line + 1;
    InputError::RecordTooLong { path: file.source.path.clone(), line, remedy }
}
