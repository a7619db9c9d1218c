//! Transactions: guards that must all hold, and writes that then all happen.

use std::fmt;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use crate::{Body, Record};

/// Guards and writes, built up and then given to [`Store::commit`](crate::Store::commit).
#[derive(Clone, Debug)]
pub struct Txn {
    pub(crate) id: Version,
    /// Unlike the other guards, it cannot hold again once it has failed.
    pub(crate) lease: Option<Guard>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) writes: Vec<Write>,
}

/// What became of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a transaction in conflict wrote nothing"]
pub enum Outcome {
    /// Every write is on disk.
    Committed,
    /// A guard did not hold, and nothing was written.
    Conflict,
}

/// A record's version: the id of the transaction that wrote it.
///
/// Ids are unique without any shared counter, and begin with the time, so that their index grows at
/// one end and old ones are pruned by range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub(crate) [u8; 16]);

#[derive(Clone, Debug)]
pub(crate) enum Guard {
    Record { key: String, version: Option<Version> },
    LogEnd { log: String, rows: u64 },
}

#[derive(Clone, Debug)]
pub(crate) enum Write {
    Put { key: String, value: Bytes },
    Delete { key: String },
    DeletePrefix { prefix: String },
    Stage { log: String, segment: String, rows: Range<u64>, body: Body, ordinal: Option<u64> },
    Publish { log: String, segment: String, rows: Range<u64> },
    Mark { log: String, value: Bytes },
    Replace { log: String, positions: Range<u64>, body: Body, weight: u64 },
    Trim { log: String, position: u64, mark: u64 },
    DropStaged { log: String, segment: String },
    DropLog { log: String },
    Sweep { newest_micros: i64 },
    Pin { for_micros: i64 },
    ForgetOldTxns,
}

impl Txn {
    /// An empty transaction with a new id.
    pub fn new() -> Self {
        Self { id: Version::unique(), lease: None, guards: Vec::new(), writes: Vec::new() }
    }

    /// Its id, which is also the version of every record that it writes.
    pub fn id(&self) -> Version {
        self.id
    }

    /// Holds only if the record with this key has this version, or is absent for `None`.
    pub fn guard(&mut self, key: &str, version: Option<Version>) -> &mut Self {
        self.guards.push(Guard::Record { key: key.into(), version });
        self
    }

    /// Holds only if nobody has written or deleted the record since it was read.
    pub fn guard_unchanged(&mut self, record: &Record) -> &mut Self {
        self.guard(&record.key, Some(record.version))
    }

    /// Holds only if the log has exactly this many rows.
    pub fn guard_log_end(&mut self, log: &str, rows: u64) -> &mut Self {
        self.guards.push(Guard::LogEnd { log: log.into(), rows });
        self
    }

    /// Creates or replaces a record.
    pub fn put(&mut self, key: &str, value: impl Into<Bytes>) -> &mut Self {
        self.write(Write::Put { key: key.into(), value: value.into() })
    }

    /// Deletes a record, if there is one.
    pub fn delete(&mut self, key: &str) -> &mut Self {
        self.write(Write::Delete { key: key.into() })
    }

    /// Deletes every record whose key starts with `prefix`.
    pub fn delete_prefix(&mut self, prefix: &str) -> &mut Self {
        self.write(Write::DeletePrefix { prefix: prefix.into() })
    }

    /// Stores a batch as the given rows of a segment, unseen by readers.
    pub fn stage(&mut self, log: &str, segment: &str, rows: Range<u64>, body: Body) -> &mut Self {
        self.stage_at(log, segment, rows, body, None)
    }

    /// Like [`Self::stage`], with a number for [`Store::ordinals`](crate::Store::ordinals).
    pub fn stage_at(
        &mut self,
        log: &str,
        segment: &str,
        rows: Range<u64>,
        body: Body,
        ordinal: Option<u64>,
    ) -> &mut Self {
        self.write(Write::Stage { log: log.into(), segment: segment.into(), rows, body, ordinal })
    }

    /// Appends staged rows of a segment to the log. The range may begin and end inside batches.
    pub fn publish(&mut self, log: &str, segment: &str, rows: Range<u64>) -> &mut Self {
        self.write(Write::Publish { log: log.into(), segment: segment.into(), rows })
    }

    /// Notes an event at what is then the end of the log.
    pub fn mark(&mut self, log: &str, value: impl Into<Bytes>) -> &mut Self {
        self.write(Write::Mark { log: log.into(), value: value.into() })
    }

    /// Puts one compacted batch in the place of published rows, and deletes the batches that no
    /// longer serve. `weight` is the caller's own measure of its size.
    pub fn replace(
        &mut self,
        log: &str,
        positions: Range<u64>,
        body: Body,
        weight: u64,
    ) -> &mut Self {
        self.write(Write::Replace { log: log.into(), positions, body, weight })
    }

    /// Deletes the rows before a position, and the marks before the one with this number.
    pub fn trim(&mut self, log: &str, position: u64, mark: u64) -> &mut Self {
        self.write(Write::Trim { log: log.into(), position, mark })
    }

    /// Deletes the rows of a segment that come after its published ones.
    pub fn drop_staged(&mut self, log: &str, segment: &str) -> &mut Self {
        self.write(Write::DropStaged { log: log.into(), segment: segment.into() })
    }

    /// Deletes a log with all its batches, published or not.
    pub fn drop_log(&mut self, log: &str) -> &mut Self {
        self.write(Write::DropLog { log: log.into() })
    }

    pub(crate) fn write(&mut self, write: Write) -> &mut Self {
        self.writes.push(write);
        self
    }
}

impl Write {
    pub(crate) fn log(&self) -> Option<&str> {
        match self {
            Self::Stage { log, .. }
            | Self::Publish { log, .. }
            | Self::Mark { log, .. }
            | Self::Replace { log, .. }
            | Self::Trim { log, .. }
            | Self::DropStaged { log, .. }
            | Self::DropLog { log } => Some(log),
            _ => None,
        }
    }

    pub(crate) fn key(&self) -> Option<&str> {
        match self {
            Self::Put { key, .. } | Self::Delete { key } => Some(key),
            _ => None,
        }
    }
}

impl Default for Txn {
    fn default() -> Self {
        Self::new()
    }
}

impl Version {
    /// An id that no other has, in this process or another.
    pub fn unique() -> Self {
        // Each `RandomState` has another key, drawn from the operating system.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0u8);
        Self::at(now_micros(), random)
    }

    pub(crate) fn at(micros: i64, random: u64) -> Self {
        Self((u128::from(micros.cast_unsigned()) << 64 | u128::from(random)).to_be_bytes())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:030x}", u128::from_be_bytes(self.0))
    }
}

/// This machine's clock, which in a cluster may differ from the store's.
pub fn now_micros() -> i64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_1970.as_micros().try_into().unwrap_or(i64::MAX)
}
