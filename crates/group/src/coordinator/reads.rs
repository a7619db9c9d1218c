//! What a poll may deliver.

use super::limits::PARTITIONS;
use super::{Cursor, Error};

/// What a poll may deliver.
///
/// The driver scans [`tables`](Self::tables) in order, stops after the first that gives events, and
/// records each scan, fruitful or not, with [`Cursor::advance`] on a copy of
/// [`cursor`](Self::cursor).
#[derive(Clone, Debug)]
pub struct Reads<S> {
    pub(super) tables: Vec<TableRead<S>>,
    pub(super) max_events: u32,
    pub(super) cursor: Cursor,
    pub(super) may_wait: bool,
    pub(super) wake_at_ms: u64,
}

impl<S> Reads<S> {
    /// The tables, beginning after the one that last gave this member events. There are none if it
    /// has no partition to read.
    pub fn tables(&self) -> &[TableRead<S>] {
        &self.tables
    }

    /// The most events that the reply may hold. Zero is a heartbeat.
    pub fn max_events(&self) -> u32 {
        self.max_events
    }

    /// Counts a reply's events against [`max_events`](Self::max_events) and `max_bytes`.
    pub fn budget(&self, max_bytes: usize) -> Budget {
        Budget { max_events: self.max_events, events: 0, bytes_left: max_bytes }
    }

    /// The reply's cursor if nothing is scanned.
    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// Whether a long poll that found nothing may go on waiting. It may not if it is a heartbeat,
    /// or if a handover needs the member to come back with the new cursor.
    pub fn may_wait(&self) -> bool {
        self.may_wait
    }

    /// When a waiting poll must be handled again even if neither the group nor a table has changed:
    /// to keep its member alive, or to take over from another.
    pub fn wake_at_ms(&self) -> u64 {
        self.wake_at_ms
    }
}

/// Which of a table's partitions may be read, and from where.
#[derive(Clone, Debug)]
pub struct TableRead<S> {
    pub(super) serial: u64,
    pub(super) id: String,
    pub(super) data: S,
    pub(super) positions: [Option<u64>; PARTITIONS],
}

impl<S> TableRead<S> {
    /// The table's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the driver keeps with the table.
    pub fn data(&self) -> &S {
        &self.data
    }

    /// For each partition, the first log position to look at, or `None` if it may not be read.
    pub fn positions(&self) -> &[Option<u64>; PARTITIONS] {
        &self.positions
    }

    /// Where the scan begins: the least of the positions.
    pub fn start(&self) -> u64 {
        self.positions.iter().flatten().copied().min().unwrap_or(u64::MAX)
    }

    /// Whether the event at `position`, which belongs to `partition`, is to be delivered.
    pub fn wants(&self, partition: usize, position: u64) -> bool {
        self.position(partition).is_some_and(|next| next <= position)
    }

    /// Fails if the scan would begin before `retained`, the first position that the table keeps.
    pub fn check_retained(&self, retained: u64) -> Result<(), Error> {
        let needed = self.start();
        if needed < retained {
            return Err(Error::FellBehind { table: self.id.clone(), needed, retained });
        }
        Ok(())
    }

    pub(super) fn position(&self, partition: usize) -> Option<u64> {
        *self.positions.get(partition)?
    }
}

/// The room left in a reply.
#[derive(Clone, Debug)]
pub struct Budget {
    max_events: u32,
    events: u32,
    bytes_left: usize,
}

impl Budget {
    /// Counts an event of `bytes` bytes if it fits; the scan ends at the first that does not. The
    /// first event fits whatever its size, or it would block its partition for good.
    pub fn admit(&mut self, bytes: usize) -> bool {
        let fits = self.events < self.max_events && (self.events == 0 || bytes <= self.bytes_left);
        if fits {
            self.events += 1;
            self.bytes_left = self.bytes_left.saturating_sub(bytes);
        }
        fits
    }

    /// How many events were admitted.
    pub fn events(&self) -> u32 {
        self.events
    }
}
