//! What passes between a [`Writer`](super::Writer) and the code that drives it.

use std::time::Duration;

use bytes::Bytes;
use rowonce_wire::storage::{RowError, StorageError};
use rowonce_wire::{Status, StreamName, TableName};

use super::Error;
use crate::stream::StreamKind;

/// The rows of one request. The writer only counts them; a clone should share their bytes.
pub trait Payload: Clone {
    /// How many rows there are.
    fn rows(&self) -> u64;

    /// Their encoded size.
    fn bytes(&self) -> usize;

    /// Stands for the writer schema. Only payloads with the same one share a connection.
    fn schema_id(&self) -> u64 {
        0
    }

    /// The same without the rows at these indexes, which ascend and are in range.
    fn without(&self, indexes: &[u64]) -> Self;
}

/// I/O for the driver to start.
#[derive(Clone, Debug, PartialEq)]
pub enum Action<P> {
    /// Make this call and report to [`handle_reply`](super::Writer::handle_reply), with
    /// `DEADLINE_EXCEEDED` if no answer comes. There is one call at a time.
    Call(Call),
    /// Open an `AppendRows` connection for a lane. Sends follow at once, so queue them.
    Connect {
        /// Which lane.
        lane: usize,
        /// The stream that its requests go to.
        stream: StreamName,
    },
    /// Send one request on the lane's connection.
    Send {
        /// Which lane.
        lane: usize,
        /// The request's offset.
        offset: Option<u64>,
        /// Its rows.
        payload: P,
    },
    /// Drop the lane's connection, and report nothing more from it.
    Disconnect {
        /// Which lane.
        lane: usize,
    },
}

/// A call with one answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    /// `CreateWriteStream`, answered by [`Reply::Created`].
    Create(TableName, StreamKind),
    /// `GetWriteStream`, answered by [`Reply::Found`].
    Get(StreamName),
    /// `FinalizeWriteStream`, answered by [`Reply::Finalized`].
    Finalize(StreamName),
    /// `FlushRows` up to and including this offset, answered by [`Reply::Flushed`].
    Flush(StreamName, u64),
    /// `BatchCommitWriteStreams`, answered by [`Reply::Committed`].
    Commit(TableName, Vec<StreamName>),
    /// A durable compare-and-swap of the writer's state, answered by [`Reply::Saved`].
    Save {
        /// What must be stored now.
        expected: Option<Bytes>,
        /// What takes its place.
        new: Bytes,
    },
}

/// The answer to a [`Call`].
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// The new stream.
    Created(StreamName),
    /// The stream exists.
    Found {
        /// Whether it has a commit time.
        committed: bool,
    },
    /// The stream's row count.
    Finalized(u64),
    /// The rows are visible.
    Flushed,
    /// The response's `stream_errors`; none means that the commit happened.
    Committed(Vec<StorageError>),
    /// The swap was tried.
    Saved {
        /// False if something else than expected was stored.
        swapped: bool,
    },
}

/// News for the writer's user.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<P> {
    /// Whatever an earlier writer left undone is settled, and rows may be written. Comes first.
    Opened(Opened),
    /// The destination has stored these rows.
    Acknowledged(P),
    /// The destination refused some of these rows. The others are sent again.
    Rejected(P, Vec<RowError>),
    /// A failure that may pass, and the wait before the next attempt.
    Retrying(Status, Duration),
    /// The checkpoint is durable.
    Checkpointed,
    /// Everything is stored and visible. Comes last.
    Finished,
    /// The writer has stopped. Comes last.
    Failed(Error),
}

/// Where a writer starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opened {
    /// The source position of the last checkpoint that holds; `None` at the very beginning.
    pub position: Option<Bytes>,
    /// Higher than that of every earlier writer with this state.
    pub epoch: u64,
    /// Set if an atomic write needs no more rows, because it is committed.
    pub committed: Option<Committed>,
}

/// Which writer saw an atomic write through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// An earlier one, to the end.
    Earlier,
    /// This one, which found the commit begun and completed it.
    OnOpening,
}
