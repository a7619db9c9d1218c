//! The parts of a stored group.

use serde::{Deserialize, Serialize};

use super::limits::PARTITIONS;

/// A table that a group reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table<S> {
    pub(super) id: String,
    /// The epoch at which it was added or force-reset. Cursors know it by this, so that their
    /// positions do not outlive either.
    pub(super) serial: u64,
    pub(super) committed: [u64; PARTITIONS],
    pub(super) data: S,
}

impl<S> Table<S> {
    /// A table to be read from log position `start`, with what the driver wants kept beside it.
    /// Both count only if the table is new to the group, or under a force reset.
    pub fn new(id: impl Into<String>, start: u64, data: S) -> Self {
        Self { id: id.into(), serial: 0, committed: [start; PARTITIONS], data }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// For each partition, the log position before which everything is committed.
    pub fn committed(&self) -> &[u64; PARTITIONS] {
        &self.committed
    }

    /// What the driver keeps with it.
    pub fn data(&self) -> &S {
        &self.data
    }
}

/// A member, as its group knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    /// The epoch at which it joined.
    pub(super) id: u64,
    pub(super) static_id: Option<String>,
    pub(super) token: Option<u64>,
    pub(super) manual: bool,
    pub(super) interval_ms: u64,
    pub(super) max_uncommitted: u32,
    pub(super) seen_ms: u64,
    /// Only a member that has polled gets a share, so the orphan of a repeated join owns nothing.
    pub(super) has_polled: bool,
    /// The epoch of its join or last reset. Older cursors are void.
    pub(super) min_epoch: u64,
    /// The count of delivered events in the furthest cursor that it has committed.
    pub(super) settled: u64,
    pub(super) last_update: Option<LastUpdate>,
}

impl Membership {
    /// Its number, which the group never gives out again.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Its static id, if it has one.
    pub fn static_id(&self) -> Option<&str> {
        self.static_id.as_deref()
    }

    /// Whether it commits by hand.
    pub fn is_manual(&self) -> bool {
        self.manual
    }

    /// Its max poll interval.
    pub fn interval_ms(&self) -> u64 {
        self.interval_ms
    }

    /// When it last called. This may be behind by up to a quarter of its interval.
    pub fn seen_ms(&self) -> u64 {
        self.seen_ms
    }

    /// From when a call must be saved as a sign of life.
    pub(super) fn refresh_at_ms(&self) -> u64 {
        self.seen_ms.saturating_add(self.interval_ms / 4)
    }

    /// From when it is certain to have been silent for longer than its interval.
    pub(super) fn evict_at_ms(&self, since_ms: u64) -> u64 {
        self.refresh_at_ms().max(since_ms).saturating_add(self.interval_ms).saturating_add(1)
    }

    /// The least step for its next cursor, so that its next update is not taken for a late one.
    pub(super) fn min_step(&self) -> u64 {
        self.last_update.as_ref().map_or(0, |update| update.step.saturating_add(1))
    }
}

/// Enough of a member's last update to know a repeat of it, or of an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LastUpdate {
    pub(super) step: u64,
    pub(super) table: String,
    pub(super) is_removal: bool,
}

/// A former member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Departed {
    pub(super) id: u64,
    pub(super) token: Option<u64>,
    pub(super) at_ms: u64,
    pub(super) was_replaced: bool,
}

/// Who has one partition, and who is to have it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slot {
    pub(super) owner: Option<u64>,
    pub(super) target: Option<u64>,
    /// When the owner got it. Positions in older cursors are from an earlier tenure.
    pub(super) epoch: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) leaving: Option<Leaving>,
}

/// When a partition's owner stopped being its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Leaving {
    /// A cursor of this epoch or later shows all that the owner will ever get from the partition.
    /// An older one may be a late copy, with more read since.
    pub(super) epoch: u64,
    pub(super) at_ms: u64,
}

/// The record's format, which refuses any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(super) struct Version;

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        1
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        let known = u32::from(Self);
        if found == known {
            return Ok(Self);
        }
        Err(format!("the group has format {found}, and this build reads {known}; upgrade rowonce"))
    }
}
