//! The last pass: records to rows.

mod hint;
mod worker;

use std::fmt;
use std::iter::FusedIterator;

use rowonce_wire::{MAX_REQUEST_BYTES, ProtoRows};

use self::worker::Encoder;
use super::pipeline::Pipeline;
use super::split::Splitter;
use super::{Bound, InputError, Position, Reject};

/// The largest encoded row. The rest of a request is left for its header and schema.
pub const MAX_ROW_BYTES: usize = MAX_REQUEST_BYTES - (1 << 20);
/// Rows and rejects can be far larger than their text, so either may end a chunk early.
pub(super) const FULL_BYTES: usize = 3 << 19;
pub(super) const FULL_REJECTS: usize = 1024;
/// A row above this size gets a chunk to itself.
pub(super) const LARGE_ROW_BYTES: usize = 4 << 20;

/// What became of a stretch of one file. It may have no rows.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The rows, in file order. They fit one request.
    pub rows: ProtoRows,
    /// The records that are not among them, in file order.
    pub rejects: Vec<Reject>,
    /// Where the next chunk starts.
    pub end: Position,
    /// How much of [`Input::total_bytes`](super::Input::total_bytes) lies before `end`.
    pub bytes_done: u64,
}

/// The chunks of the input, in order. An error is the last item. Dropping it stops its threads.
pub struct Chunks {
    pipeline: Option<Pipeline<Chunk>>,
    failure: Option<InputError>,
}

impl Chunks {
    pub(super) fn new(bound: &Bound, from: Position) -> Self {
        match start(bound, from) {
            Ok(pipeline) => Self { pipeline: Some(pipeline), failure: None },
            Err(error) => Self { pipeline: None, failure: Some(error) },
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.failure.take().map(Err).or_else(|| self.pipeline.as_mut()?.next())
    }
}

impl FusedIterator for Chunks {}

impl fmt::Debug for Chunks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chunks").finish_non_exhaustive()
    }
}

fn start(bound: &Bound, from: Position) -> Result<Pipeline<Chunk>, InputError> {
    let input = &bound.0.input;
    let file = input.0.files.get(from.file).ok_or(InputError::Position)?;
    let has_lines = !file.dialect.format.is_columnar();
    if from.offset > file.source.len || has_lines && from.line > from.offset {
        return Err(InputError::Position);
    }
    let starts = bound.0.starts[from.file..].iter().map(|&start| start.max(from)).collect();
    Pipeline::start(Splitter::new(input, starts), Encoder::new(bound))
}
