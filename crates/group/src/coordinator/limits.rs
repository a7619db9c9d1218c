//! What a group may hold.

use std::ops::RangeInclusive;

use super::Error;

/// The partitions of every table. A member that owns a partition owns it in all of the group's
/// tables, so a parent's and a child's rows with one shard key reach one member.
pub const PARTITIONS: usize = 32;
/// The most members of a group. Those beyond [`PARTITIONS`] stand by.
pub const MAX_MEMBERS: usize = 128;
/// The most tables of a group.
pub const MAX_TABLES: usize = 64;
/// The longest group id or static member id, in bytes.
pub const MAX_ID_BYTES: usize = 255;
/// The longest table id, in bytes.
pub const MAX_TABLE_ID_BYTES: usize = 4096;
/// The max poll intervals that a member may ask for: 100 ms to a day.
pub const INTERVALS_MS: RangeInclusive<u64> = 100..=86_400_000;
/// The max poll interval of a member that asks for none.
pub const DEFAULT_INTERVAL_MS: u64 = 30_000;
/// The most events that a member may hold uncommitted.
pub const MAX_UNCOMMITTED: u32 = 1_000_000;
/// The longest encoded [`Cursor`](super::Cursor). Most take a few dozen bytes.
pub const MAX_CURSOR_BYTES: usize = 80 + MAX_TABLES * (11 + PARTITIONS * 25);

/// How many former members a group remembers, to know their late joins and say why they left.
pub(super) const MAX_DEPARTED: usize = 64;
/// How long it remembers them: far longer than a request can be under way.
pub(super) const DEPARTED_MS: u64 = 3_600_000;
/// How many members' cursors an [`Observer`](super::Observer) remembers.
pub(super) const MAX_OBSERVED: usize = 4096;

/// Checks a group's id, which the driver keeps as the key of its record.
pub fn check_group_id(id: &str) -> Result<(), Error> {
    check_id("group id", id, MAX_ID_BYTES)
}

pub(super) fn check_id(what: &'static str, id: &str, max_bytes: usize) -> Result<(), Error> {
    if id.is_empty() || id.len() > max_bytes || id.chars().any(char::is_control) {
        return Err(Error::BadId { what, bytes: id.len(), max_bytes });
    }
    Ok(())
}
