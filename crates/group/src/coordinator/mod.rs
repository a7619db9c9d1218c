//! The side that shares a group's partitions among its members and keeps its commits.
//!
//! For each request the driver loads the [`Group`], calls one `handle_*` method and, if
//! [`Group::needs_save`], saves it by compare-and-swap **before it replies**, even with an error.
//! If the swap fails it starts again from the load. Any number of processes may do so at once.
//! Times are Unix milliseconds.

mod assign;
mod calls;
mod cursor;
mod error;
mod join;
mod limits;
mod observer;
mod positions;
mod reads;
mod record;

use serde::{Deserialize, Serialize};

pub use calls::Update;
pub use cursor::Cursor;
pub use error::Error;
pub use join::Join;
pub use limits::{
    DEFAULT_INTERVAL_MS, INTERVALS_MS, MAX_CURSOR_BYTES, MAX_ID_BYTES, MAX_MEMBERS,
    MAX_TABLE_ID_BYTES, MAX_TABLES, MAX_UNCOMMITTED, PARTITIONS, check_group_id,
};
pub use observer::Observer;
pub use reads::{Budget, Reads, TableRead};
pub use record::{Membership, Table};

use record::{Departed, Slot, Version};

/// One consumer group: its tables, commits, members and assignment. `S` is what the driver keeps
/// with each table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group<S> {
    version: Version,
    incarnation: u64,
    /// Rises with every change that cursors must be ordered against.
    epoch: u64,
    /// The epoch of the last force reset.
    forced_epoch: u64,
    active_ms: u64,
    redeliveries: u64,
    tables: Vec<Table<S>>,
    members: Vec<Membership>,
    departed: Vec<Departed>,
    slots: [Slot; PARTITIONS],
    #[serde(skip)]
    changed: bool,
}

impl<S> Group<S> {
    /// An empty group. `incarnation` is random: it tells this group's cursors from those of any
    /// other, whatever its name.
    pub fn new(incarnation: u64) -> Self {
        Self {
            version: Version,
            incarnation,
            epoch: 0,
            forced_epoch: 0,
            active_ms: 0,
            redeliveries: 0,
            tables: Vec::new(),
            members: Vec::new(),
            departed: Vec::new(),
            slots: [Slot::default(); PARTITIONS],
            changed: false,
        }
    }

    /// Whether it has changed since it was loaded. No reply may be sent until it is saved.
    pub fn needs_save(&self) -> bool {
        self.changed
    }

    /// Reports that it was saved, for a driver that keeps the value instead of loading it again.
    pub fn handle_saved(&mut self) {
        self.changed = false;
    }

    /// Checks that the group may be deleted, which the driver does by removing its record.
    pub fn check_delete(&self, force: bool, observer: &Observer, now_ms: u64) -> Result<(), Error> {
        let is_live = |member: &&Membership| now_ms < member.evict_at_ms(observer.since_ms);
        match self.members.iter().filter(is_live).count() {
            members if members > 0 && !force => Err(Error::InUse { members }),
            _ => Ok(()),
        }
    }

    /// What [`new`](Self::new) was given.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// Its tables, in the order in which they were listed.
    pub fn tables(&self) -> &[Table<S>] {
        &self.tables
    }

    /// Its members. Call [`handle_timeout`](Self::handle_timeout) first to leave out silent ones.
    pub fn members(&self) -> &[Membership] {
        &self.members
    }

    /// For each partition, the id of the member that has it.
    pub fn owners(&self) -> [Option<u64>; PARTITIONS] {
        self.slots.map(|slot| slot.owner)
    }

    /// For each partition, the id of the member that has it once the handovers are over.
    pub fn targets(&self) -> [Option<u64>; PARTITIONS] {
        self.slots.map(|slot| slot.target)
    }

    /// How often a member's share went back to its commits: by a reset or close with uncommitted
    /// events, an eviction, a static restart or a handover's deadline. The last three count
    /// whether or not anything was uncommitted, which only the member's cursor could tell.
    pub fn redeliveries(&self) -> u64 {
        self.redeliveries
    }

    /// When a member last called, to within a quarter of its interval.
    pub fn active_ms(&self) -> u64 {
        self.active_ms
    }

    /// Whether it has no live member and has had no call for `idle_ms`, so that it may be deleted.
    pub fn is_abandoned(&self, idle_ms: u64, observer: &Observer, now_ms: u64) -> bool {
        now_ms.saturating_sub(self.active_ms) >= idle_ms
            && self.check_delete(false, observer, now_ms).is_ok()
    }

    fn next_epoch(&mut self) -> u64 {
        self.changed = true;
        self.epoch = self.epoch.saturating_add(1);
        self.epoch
    }

    fn count_redelivery(&mut self) {
        self.redeliveries = self.redeliveries.saturating_add(1);
    }
}
