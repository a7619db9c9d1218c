//! The server's side: what each of the four stream types allows, and when its rows become visible.

mod status;

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The state of one write stream. It counts rows; storing them is the caller's job.
///
/// After any `handle_*` calls, store the appended rows, this state and the range from
/// [`Self::poll_publish`] in one transaction, and answer only once that is durable.
///
/// ```
/// use rowonce_append::stream::{Stream, StreamKind};
///
/// let mut stream = Stream::new(StreamKind::Buffered);
/// assert_eq!(stream.handle_append(Some(0), 3), Ok(0..3));
/// assert_eq!(stream.poll_publish(), None);
/// stream.handle_flush(1)?;
/// assert_eq!(stream.poll_publish(), Some(0..2));
/// # Ok::<(), rowonce_append::stream::StreamError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    kind: StreamKind,
    phase: Phase,
    rows: u64,
    visible: u64,
    published: u64,
}

/// When a stream's rows become visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StreamKind {
    /// On acknowledgement. Every table has one; it takes no offsets and never ends.
    Default,
    /// On acknowledgement.
    Committed,
    /// On commit, all at once.
    Pending,
    /// On flush.
    Buffered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Open,
    Finalized,
    Committed,
}

/// A request that the stream refuses. It has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// An append begins before the end of the stream.
    #[error("offset {offset} is taken; if this was a retry, continue from offset {next}")]
    OffsetTaken {
        /// The append's offset.
        offset: u64,
        /// The end of the stream.
        next: u64,
    },
    /// An append begins past the end of the stream.
    #[error("offset {offset} would leave a gap; resend the rows from offset {next} first")]
    OffsetAhead {
        /// The append's offset.
        offset: u64,
        /// The end of the stream.
        next: u64,
    },
    /// A flush names a row that the stream does not have.
    #[error("offset {offset} cannot be flushed, since the stream has only {rows} rows")]
    FlushAhead {
        /// The last row to flush.
        offset: u64,
        /// The stream's row count.
        rows: u64,
    },
    /// An append is empty.
    #[error("an append needs at least one row")]
    NoRows,
    /// An offset or a finalize was sent to the default stream.
    #[error(
        "the default stream takes no offsets and cannot be finalized; create a stream for that"
    )]
    NotOnDefault,
    /// A flush or a commit was sent to a type of stream that has none.
    #[error("this takes a {needed:?} stream, not a {found:?} one")]
    WrongKind {
        /// The type that allows the request.
        needed: StreamKind,
        /// The stream's type.
        found: StreamKind,
    },
    /// An append or a flush came after the finalize.
    #[error("the stream is finalized; create another")]
    Finalized,
    /// A commit came before the finalize.
    #[error("the stream is not finalized; finalize it before the commit")]
    NotFinalized,
    /// A commit was repeated.
    #[error("the stream is committed already")]
    AlreadyCommitted,
}

impl Stream {
    /// An empty stream.
    pub fn new(kind: StreamKind) -> Self {
        Self { kind, phase: Phase::Open, rows: 0, visible: 0, published: 0 }
    }

    /// Its type.
    pub fn kind(&self) -> StreamKind {
        self.kind
    }

    /// Checks an append without making it, since a wrong offset outranks wrong rows.
    pub fn check_append(&self, offset: Option<u64>) -> Result<(), StreamError> {
        let next = self.rows;
        match offset {
            _ if self.phase != Phase::Open => Err(StreamError::Finalized),
            Some(_) if self.kind == StreamKind::Default => Err(StreamError::NotOnDefault),
            Some(offset) if offset < next => Err(StreamError::OffsetTaken { offset, next }),
            Some(offset) if offset > next => Err(StreamError::OffsetAhead { offset, next }),
            _ => Ok(()),
        }
    }

    /// Appends rows, at exactly `offset` if there is one, and returns their offsets.
    pub fn handle_append(
        &mut self,
        offset: Option<u64>,
        rows: u64,
    ) -> Result<Range<u64>, StreamError> {
        self.check_append(offset)?;
        if rows == 0 {
            return Err(StreamError::NoRows);
        }
        self.rows += rows;
        if matches!(self.kind, StreamKind::Default | StreamKind::Committed) {
            self.visible = self.rows;
        }
        Ok(self.rows - rows..self.rows)
    }

    /// Makes the rows up to and including `offset` visible. A repeat changes nothing.
    pub fn handle_flush(&mut self, offset: u64) -> Result<(), StreamError> {
        self.require(StreamKind::Buffered)?;
        if self.phase != Phase::Open {
            return Err(StreamError::Finalized);
        }
        if offset >= self.rows {
            return Err(StreamError::FlushAhead { offset, rows: self.rows });
        }
        self.visible = self.visible.max(offset + 1);
        Ok(())
    }

    /// Ends the stream and returns its row count. It flushes nothing, and may be repeated.
    pub fn handle_finalize(&mut self) -> Result<u64, StreamError> {
        if self.kind == StreamKind::Default {
            return Err(StreamError::NotOnDefault);
        }
        if self.phase == Phase::Open {
            self.phase = Phase::Finalized;
        }
        Ok(self.rows)
    }

    /// Makes all rows of a finalized PENDING stream visible.
    pub fn handle_commit(&mut self) -> Result<(), StreamError> {
        self.require(StreamKind::Pending)?;
        match self.phase {
            Phase::Open => Err(StreamError::NotFinalized),
            Phase::Committed => Err(StreamError::AlreadyCommitted),
            Phase::Finalized => {
                (self.phase, self.visible) = (Phase::Committed, self.rows);
                Ok(())
            }
        }
    }

    /// The rows that have become visible since the last call.
    pub fn poll_publish(&mut self) -> Option<Range<u64>> {
        let rows = self.published..self.visible;
        self.published = self.visible;
        (!rows.is_empty()).then_some(rows)
    }

    /// The rows that are appended, and that [`Self::poll_publish`] has not given yet.
    pub fn unpublished(&self) -> Range<u64> {
        self.published..self.rows
    }

    fn require(&self, needed: StreamKind) -> Result<(), StreamError> {
        match self.kind {
            found if found != needed => Err(StreamError::WrongKind { needed, found }),
            _ => Ok(()),
        }
    }
}
