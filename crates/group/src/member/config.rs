//! What a member is told at the start.

use std::time::Duration;

use rowonce_wire::nosql::{CreateConsumer, Operation, Request, Start, TABLE_OCID_PREFIX};

/// A table, by name or OCID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub(super) name: String,
    pub(super) compartment: Option<String>,
    pub(super) start: Start,
}

impl Table {
    /// A table in the configured compartment, to be read from its earliest event.
    pub fn new(name_or_ocid: impl Into<String>) -> Self {
        Self { name: name_or_ocid.into(), compartment: None, start: Start::Earliest }
    }

    /// Where to look for its name.
    pub fn compartment(self, compartment: Option<String>) -> Self {
        Self { compartment, ..self }
    }

    /// Where to begin if it is new to the group, or under a force reset.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    pub(super) fn is_ocid(&self) -> bool {
        self.name.starts_with(TABLE_OCID_PREFIX)
    }
}

/// A member's group, tables and habits.
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) create: CreateConsumer,
    pub(super) tables: Vec<Table>,
    pub(super) compartment: Option<String>,
    pub(super) project: Option<String>,
    pub(super) timeout: Duration,
    pub(super) read_ahead: Option<u32>,
}

impl Config {
    /// A member of `group` that commits automatically. It needs at least one table.
    pub fn new(group: impl Into<String>) -> Self {
        Self {
            create: CreateConsumer { group: group.into(), ..CreateConsumer::default() },
            tables: Vec::new(),
            compartment: None,
            project: None,
            timeout: Duration::from_secs(5),
            read_ahead: None,
        }
    }

    /// Adds a table. At the join, the tables replace the group's.
    pub fn table(mut self, table: Table) -> Self {
        self.tables.push(table);
        self
    }

    /// The compartment of the tables, and of the group, that name none.
    pub fn compartment(self, compartment: Option<String>) -> Self {
        Self { compartment, ..self }
    }

    /// The group's own compartment.
    pub fn group_compartment(mut self, compartment: Option<String>) -> Self {
        self.create.compartment = compartment;
        self
    }

    /// The project, which only rowonce has.
    pub fn project(self, project: Option<String>) -> Self {
        Self { project, ..self }
    }

    /// Whether a poll leaves the one before it uncommitted.
    pub fn manual_commit(mut self, manual: bool) -> Self {
        self.create.manual_commit = manual;
        self
    }

    /// How long the member may be silent before it is evicted. The service's default is 30 s.
    pub fn max_poll_interval(mut self, interval: Duration) -> Self {
        // Zero would mean the default; the service refuses what is out of its range.
        self.create.max_poll_interval_ms = Some(millis(interval).max(1));
        self
    }

    /// Whether the first join discards the group's commits. A later one never does.
    pub fn force_reset(mut self, force_reset: bool) -> Self {
        self.create.force_reset = force_reset;
        self
    }

    /// The id under which a restarted member regains its partitions, which only rowonce has.
    pub fn static_id(mut self, id: Option<String>) -> Self {
        self.create.static_id = id;
        self
    }

    /// How long a request and its retries may take, beyond a poll's wait. The default is 5 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// With manual commit, asks for the next bundle early after one of at least this many events,
    /// if more are waiting. The driver must then call [`Member::poll_ahead`] after each poll. Only
    /// rowonce's service is known to allow it.
    ///
    /// [`Member::poll_ahead`]: super::Member::poll_ahead
    pub fn read_ahead(self, least_events: Option<u32>) -> Self {
        Self { read_ahead: least_events, ..self }
    }

    /// How old a bundle that was asked for early may be when it is delivered.
    pub(super) fn freshness(&self) -> Duration {
        let tenth_ms = self.create.max_poll_interval_ms.map_or(u32::MAX, |ms| ms / 10);
        Duration::from_millis(tenth_ms.min(250).into())
    }

    pub(super) fn request(&self, operation: Operation, timeout: Duration) -> Request {
        Request {
            compartment: self.compartment.clone(),
            project: self.project.clone(),
            timeout_ms: millis(timeout),
            ..Request::new(operation)
        }
    }

    /// The longest wait to ask for in one request: short enough that a member whose request has
    /// vanished asks again before it is evicted.
    pub(super) fn longest_wait(&self) -> Duration {
        let third_ms = self.create.max_poll_interval_ms.map_or(u32::MAX, |ms| ms.div_ceil(3));
        Duration::from_millis(third_ms.min(10_000).into())
    }
}

/// Rounds up, and stops at what the protocol's INT holds.
pub(super) fn millis(duration: Duration) -> u32 {
    duration.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as u32
}
