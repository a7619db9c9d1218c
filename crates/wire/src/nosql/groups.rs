//! Descriptions of consumer groups. An extension.

use super::Fault;
use super::error::FAULT;
use super::fields::{Keyed, Result};
use crate::nson::Writer;

/// A consumer group, and how far behind it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// The group's id.
    pub id: String,
    /// The group's compartment.
    pub compartment: String,
    /// What it reads.
    pub tables: Vec<GroupTable>,
    /// Who reads.
    pub members: Vec<GroupMember>,
    /// The age of the oldest event that is not committed, if there is one.
    pub oldest_uncommitted_ms: Option<u64>,
    /// How often a member's partitions went back to their commits.
    pub redeliveries: u64,
}

/// A table that a group reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupTable {
    /// The table's name.
    pub name: String,
    /// The table's compartment.
    pub compartment: String,
    /// The table's id.
    pub ocid: String,
    /// An estimate of the events that are not committed.
    pub lag: u64,
    /// What stops the group from reading on, if anything.
    pub fault: Option<Fault>,
    /// Whether the group has committed anything since it began here, or was reset by force.
    pub has_read: bool,
}

/// A member of a group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupMember {
    /// The id that the group gave it.
    pub id: String,
    /// The id that it gave itself.
    pub static_id: Option<String>,
    /// How many partitions it owns, over all tables.
    pub partitions: u32,
    /// An estimate of the events in those that are not committed.
    pub lag: u64,
    /// The time since its last call.
    pub silent_ms: u64,
}

impl GroupInfo {
    /// An estimate of the events that are not committed, over all tables.
    pub fn lag(&self) -> u64 {
        self.tables.iter().fold(0, |sum, table| sum.saturating_add(table.lag))
    }

    pub(super) fn write(&self, out: &mut Writer) {
        out.key("id").string(&self.id);
        out.key("compartment").string(&self.compartment);
        out.key("tables").objects(&self.tables, |table, out| {
            out.key("name").string(&table.name);
            out.key("compartment").string(&table.compartment);
            out.key("ocid").string(&table.ocid);
            out.key("lag").ulong(table.lag);
            out.flag("has_read", table.has_read);
            if let Some(fault) = table.fault {
                out.key(FAULT).string(fault.name());
            }
        });
        out.key("members").objects(&self.members, |member, out| {
            out.key("id").string(&member.id);
            out.some_string("static_id", &member.static_id);
            out.key("partitions").uint(member.partitions);
            out.key("lag").ulong(member.lag);
            out.key("silent_ms").ulong(member.silent_ms);
        });
        if let Some(age) = self.oldest_uncommitted_ms {
            out.key("oldest_uncommitted_ms").ulong(age);
        }
        out.key("redeliveries").ulong(self.redeliveries);
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let tables = map.list("tables", |map| {
            Ok(GroupTable {
                name: map.required("name")?,
                compartment: map.required("compartment")?,
                ocid: map.required("ocid")?,
                lag: map.required("lag")?,
                fault: Fault::read(map)?,
                has_read: map.or_default("has_read")?,
            })
        })?;
        let members = map.list("members", |map| {
            Ok(GroupMember {
                id: map.required("id")?,
                static_id: map.optional("static_id")?,
                partitions: map.required("partitions")?,
                lag: map.required("lag")?,
                silent_ms: map.required("silent_ms")?,
            })
        })?;
        Ok(Self {
            id: map.required("id")?,
            compartment: map.required("compartment")?,
            tables,
            members,
            oldest_uncommitted_ms: map.optional("oldest_uncommitted_ms")?,
            redeliveries: map.required("redeliveries")?,
        })
    }
}
