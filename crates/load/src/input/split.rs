//! Cuts the files into pieces that hold whole records.

use super::columnar;
use super::csv::quotes;
use super::sniff::Dialect;
use super::source::{BLOCK_BYTES, Blocks, Source};
use super::{Format, Input, InputError, InputFile, Position};

/// The longest record, with its line end.
pub const MAX_RECORD_BYTES: usize = 32 << 20;

/// Reads from several places to the ends of their files.
pub(super) struct Splitter {
    input: Input,
    starts: std::vec::IntoIter<Position>,
    reading: Option<(Blocks, Position)>,
    rows: Option<columnar::Reader>,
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
            rows: None,
            carry: Vec::new(),
            piece_bytes: input.options().chunk_bytes.map_or(block, |bytes| bytes.clamp(1, block)),
        }
    }

    /// Replaces `text` with the next piece, which is never empty. That of a columnar file is a tape.
    pub(super) fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Piece>, InputError> {
        loop {
            if let Some(rows) = &mut self.rows {
                match rows.next(self.piece_bytes, text)? {
                    None => self.rows = None,
                    piece => return Ok(piece),
                }
            }
            let (mut blocks, start) = match self.reading.take() {
                Some(reading) => reading,
                None => {
                    let Some(start) = self.starts.next() else { return Ok(None) };
                    if self.input.file(start.file).dialect.format.is_columnar() {
                        self.rows = Some(columnar::Reader::new(&self.input, start)?);
                        continue;
                    }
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
        match last_record_end(file.dialect, window) {
            Some(end) => return Ok(end),
            None if window.len() == MAX_RECORD_BYTES => {
                return Err(too_long(&file.source, file.dialect, start, window));
            }
            None => {
                most = (most + most.min(BLOCK_BYTES as usize)).min(MAX_RECORD_BYTES);
                least = most;
            }
        }
    }
}

/// How much of `text`, which lies at `start`, is whole records. Fails if the first is too long.
pub(super) fn whole_records(
    source: &Source,
    dialect: Dialect,
    start: Position,
    text: &[u8],
) -> Result<usize, InputError> {
    match last_record_end(dialect, text) {
        None if text.len() > MAX_RECORD_BYTES => Err(too_long(source, dialect, start, text)),
        end => Ok(end.unwrap_or(0)),
    }
}

fn last_record_end(dialect: Dialect, text: &[u8]) -> Option<usize> {
    match dialect.format {
        Format::Csv => quotes::last_record_end(text, dialect.syntax()),
        _ => memchr::memrchr(b'\n', text).map(|at| at + 1),
    }
}

fn too_long(source: &Source, dialect: Dialect, start: Position, record: &[u8]) -> InputError {
    let runaway = (dialect.format == Format::Csv)
        .then(|| quotes::runaway(record, dialect.syntax()))
        .flatten();
    let (at, remedy) = match runaway {
        Some(quote) => (quote, "close the quote that opens on this line"),
        None if source.decoding.reframes_json => (
            0,
            "check its brackets, or if it wraps the rows, take them out, as with jq -c '.rows[]'",
        ),
        None if record.starts_with(b"{") => (
            0,
            "check the file's line ends, or if the record wraps the rows, take them out, as with \
             jq -c '.rows[]'",
        ),
        None => (0, "check the file's line ends, or split the record"),
    };
    let line = start.after(&record[..at], dialect.line_end).line + 1;
    InputError::RecordTooLong { path: source.path.clone(), line, remedy }
}
