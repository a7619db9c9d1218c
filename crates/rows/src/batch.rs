//! Encoded rows that wait to be sent.

use std::fmt;

use bytes::Bytes;
use rowonce_wire::ProtoRows;

use crate::RowError;
use crate::output::{Output, Tag};

/// The rows of one append, framed in place as they will travel.
///
/// Encoders add to it; a row that fails leaves it unchanged. It has no size limit of its own: call
/// [`take`](Self::take) when [`byte_len`](Self::byte_len) is as large as a request should be.
#[derive(Default)]
// With `end.rows` right behind `output.len`, the compiler reads both as one vector, and that read
// stalls on every row until the two separate writes before it have landed.
#[repr(C)]
pub struct Batch {
    output: Output,
    /// How much to allocate for the next rows, once the buffer has been taken.
    capacity: usize,
    /// The end of the last whole row. What a failed row wrote lies beyond it.
    end: Mark,
}

/// A place between two rows of a [`Batch`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    rows: usize,
    bytes: usize,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty batch that allocates room for this many bytes with its first row.
    pub fn with_capacity(bytes: usize) -> Self {
        // Fields are written as whole words, which reach a little past the last row.
        Self { capacity: bytes.saturating_add(64), ..Self::default() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.end.rows
    }

    /// The size of the rows with their framing.
    pub fn byte_len(&self) -> usize {
        self.end.bytes
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.end.rows == 0
    }

    /// Drops all rows and keeps the memory.
    pub fn clear(&mut self) {
        self.end = Mark::default();
    }

    /// The current end, to [`truncate`](Self::truncate) to later.
    pub fn mark(&self) -> Mark {
        self.end
    }

    /// Drops the rows added since `mark`, which holds only while the rows before it are still here.
    ///
    /// A mark past the end changes nothing.
    pub fn truncate(&mut self, mark: Mark) {
        if mark.rows <= self.end.rows && mark.bytes <= self.end.bytes {
            self.end = mark;
        }
    }

    /// Hands over the rows, and leaves the batch empty.
    pub fn take(&mut self) -> ProtoRows {
        let Mark { rows, bytes } = std::mem::take(&mut self.end);
        let buffer = &mut self.output.bytes;
        // A few rows must not pin a large buffer for as long as they are in flight.
        if bytes <= buffer.capacity() / 4 {
            return ProtoRows::from_frames(Bytes::copy_from_slice(&buffer[..bytes]), rows);
        }
        self.capacity = self.capacity.max(bytes + bytes / 8);
        buffer.truncate(bytes);
        ProtoRows::from_frames(std::mem::take(buffer).into(), rows)
    }

    /// Adds fields to the last row, which starts at `row`.
    pub(crate) fn extend_last(&mut self, row: Mark, write: impl FnOnce(&mut Output)) {
        assert_eq!(row.rows + 1, self.end.rows, "the mark lies just before the last row");
        self.output.len = self.end.bytes;
        let start = self.output.reopen_row(row.bytes);
        write(&mut self.output);
        self.output.close(Tag::ROW, start);
        self.end.bytes = self.output.len;
    }

    /// Keeps the framed row that `write` produces, unless it fails.
    #[inline(always)]
    pub(crate) fn push<T>(
        &mut self,
        write: impl FnOnce(&mut Output) -> Result<T, RowError>,
    ) -> Result<T, RowError> {
        if self.output.bytes.capacity() == 0 {
            self.output.bytes.reserve_exact(self.capacity);
        }
        self.output.len = self.end.bytes;
        let outcome = write(&mut self.output)?;
        self.end = Mark { rows: self.end.rows + 1, bytes: self.output.len };
        Ok(outcome)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} rows, {} bytes)", self.len(), self.byte_len())
    }
}
