//! Files that carry their own schema: Parquet, Avro and Arrow IPC.
//!
//! A reader describes its file as [`Shapes`] and copies one row at a time to a [`Tape`]. All that
//! follows is the same for the three: inference, matching to a table, and encoding. The readers
//! look at a file through windows, so memory does not grow with its row groups or batches.

mod arrow;
mod avro;
mod codec;
mod decimal;
mod encode;
mod evidence;
mod fit;
mod flaw;
mod infer;
mod json;
mod merge;
mod pandas;
mod parquet;
mod scalar;
mod shape;
mod tape;
mod varint;
mod window;
mod wkb;

pub use self::decimal::DecimalTarget;
pub(super) use self::encode::Encoder;
pub(super) use self::fit::{Binder, Fitted};
use self::flaw::{Flaw, Result};
pub(super) use self::infer::infer;
use self::pandas::RangeIndex;
use self::shape::Shapes;
use self::tape::Tape;
use super::split::Piece;
use super::{Format, Input, InputError, InputFile, Position, ReadOptions};

/// Reads one file in pieces. A [`Position`] in it is its `line`, which counts rows; the `offset`
/// only shows progress.
pub(super) struct Reader {
    input: Input,
    rows: Box<dyn Rows>,
    next: Position,
    is_done: bool,
}

/// The rows of one file, in order.
trait Rows: Send {
    /// Adds the next row as one record. False at the end of the file.
    fn next(&mut self, tape: &mut Tape) -> Result<bool>;

    /// Passes over as many of the first `rows` as it can without decoding them, and counts those.
    fn skip(&mut self, rows: u64) -> Result<u64>;

    /// About how many of the file's bytes have been read.
    fn offset(&self) -> u64;

    /// Allows NULL in place of the columns that are not wanted. It comes before the first row.
    fn want(&mut self, _columns: &[bool]) {}
}

/// A file whose schema has been read.
struct Opened {
    shapes: Shapes,
    rows: Box<dyn Rows>,
    note: Option<&'static str>,
    /// What pandas says of the frame that it saved, or null.
    pandas: serde_json::Value,
}

impl Reader {
    pub(super) fn new(input: &Input, start: Position) -> Result<Self, InputError> {
        let file = input.file(start.file);
        let mut rows = open(file, input.options())?.rows;
        let explain = |flaw: Flaw| flaw.explain(file, start.line);
        let mut scratch = Vec::new();
        for _ in rows.skip(start.line).map_err(explain)?..start.line {
            scratch.clear();
            if !rows.next(&mut Tape::new(&mut scratch)).map_err(explain)? {
                return Err(InputError::Position);
            }
        }
        Ok(Self { input: input.clone(), rows, next: start, is_done: false })
    }

    /// Replaces `bytes` with the tape of the next rows: at least one, and about `enough` bytes.
    pub(super) fn next(
        &mut self,
        enough: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<Option<Piece>, InputError> {
        let (start, file) = (self.next, self.input.file(self.next.file));
        bytes.clear();
        while !self.is_done && bytes.len() < enough {
            let read = self.rows.next(&mut Tape::new(bytes));
            self.is_done = !read.map_err(|flaw| flaw.explain(file, self.next.line))?;
            self.next.line += u64::from(!self.is_done);
        }
        let offset = if self.is_done { u64::MAX } else { self.rows.offset() };
        self.next.offset = offset.min(file.source.len).max(start.offset);
        Ok((!bytes.is_empty()).then_some(Piece { start, end: self.next }))
    }
}

fn open(file: &InputFile, options: &ReadOptions) -> Result<Opened, InputError> {
    let opened = open_stored(file)?;
    let Some(index) = RangeIndex::of(&opened).filter(|_| !options.strict) else {
        return Ok(opened);
    };
    // A part of a frame still carries the bounds of the whole, which pandas then ignores too.
    let rows = open_stored(file)?.rows.skip(u64::MAX).map_err(|flaw| flaw.explain(file, 0))?;
    Ok(if rows == index.len { index.add_to(opened) } else { opened })
}

fn open_stored(file: &InputFile) -> Result<Opened, InputError> {
    let ranges = file.source.ranges()?;
    let opened = match file.dialect.format {
        Format::Parquet => parquet::open(ranges),
        Format::Avro => avro::open(ranges),
        _ => arrow::open(ranges),
    };
    let opened = opened.map_err(|flaw| flaw.explain(file, 0))?;
    match opened.shapes.columns().is_empty() {
        true => Err(InputError::NoColumns { path: file.source.path.clone() }),
        false => Ok(opened),
    }
}
