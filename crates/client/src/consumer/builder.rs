//! A consumer's settings, and joining its group.

use std::time::Duration;

use rowonce_group::member::{Config, Member, Table};

use super::driver::Driven;
use super::{Consumer, Start};
use crate::{Client, Error, Result};

/// Smaller bundles take too little work to hide a request behind.
const READ_AHEAD_FROM_EVENTS: u32 = 100;

/// The settings of a [`Consumer`]. It needs at least one table; end with [`build`](Self::build).
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it is built"]
pub struct ConsumerBuilder {
    client: Client,
    group: String,
    compartment: Option<String>,
    tables: Vec<(String, Option<String>, Start)>,
    config: Config,
}

impl ConsumerBuilder {
    pub(crate) fn new(client: Client, group: &str) -> Self {
        let project = client.nosql_project();
        let read_ahead = project.is_some().then_some(READ_AHEAD_FROM_EVENTS);
        let config = Config::new(group).project(project).timeout(client.nosql_timeout());
        let config = config.read_ahead(read_ahead);
        Self { client, group: group.into(), compartment: None, tables: Vec::new(), config }
    }

    /// Adds a table, by name or OCID. In rowonce, `a.b` is a child table if there is one, and
    /// otherwise the table `b` of the dataset `a`.
    ///
    /// The tables **replace the group's**, for all its members. `start` counts only for a table
    /// that is new to the group, or with [`force_reset`](Self::force_reset).
    pub fn table(mut self, table: impl Into<String>, start: Start) -> Self {
        self.tables.push((table.into(), None, start));
        self
    }

    /// Like [`Self::table`], for one in another compartment than the consumer's.
    pub fn table_in(
        mut self,
        compartment: impl Into<String>,
        table: impl Into<String>,
        start: Start,
    ) -> Self {
        self.tables.push((table.into(), Some(compartment.into()), start));
        self
    }

    /// The compartment of the group, and of tables that name none. The default is Oracle's root
    /// compartment, and in rowonce the dataset `nosql`.
    pub fn compartment(self, compartment: impl Into<String>) -> Self {
        Self { compartment: Some(compartment.into()), ..self }
    }

    /// Lets each poll commit the one before it, and a close the last. This is the default.
    pub fn automatic_commit(self) -> Self {
        Self { config: self.config.manual_commit(false), ..self }
    }

    /// Commits only when told to. Reading goes on all the same.
    pub fn manual_commit(self) -> Self {
        Self { config: self.config.manual_commit(true), ..self }
    }

    /// How long the consumer may be silent before its group evicts it. The default is 30 seconds.
    pub fn max_poll_interval(self, interval: Duration) -> Self {
        Self { config: self.config.max_poll_interval(interval), ..self }
    }

    /// Discards the group's commits and applies the tables' starts, for running members too.
    pub fn force_reset(self) -> Self {
        Self { config: self.config.force_reset(true), ..self }
    }

    /// A fixed id, under which a restart takes its predecessor's share at once and disturbs no
    /// other member. The predecessor then fails as [`Fenced`](super::Fault::Fenced). Oracle's
    /// service has no such thing.
    pub fn member_id(self, id: impl Into<String>) -> Self {
        Self { config: self.config.static_id(Some(id.into())), ..self }
    }

    /// How long a request and its retries may take, beyond a poll's wait. The default is as long as
    /// the client retries, and at least five seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { config: self.config.timeout(timeout), ..self }
    }

    /// Creates the group, or joins it. The consumer gets its share of the events at its first poll.
    pub async fn build(self) -> Result<Consumer> {
        let Self { client, group, compartment, tables, config } = self;
        if group.is_empty() || tables.is_empty() {
            return Err(Error::Config("a consumer needs a group id and at least one table".into()));
        }
        let mut config =
            config.compartment(compartment.clone()).group_compartment(compartment.clone());
        for (name, own_compartment, start) in tables {
            let home = own_compartment.as_deref().or(compartment.as_deref());
            let name = client.name_for_member(&name, home).await?;
            config = config.table(Table::new(name).compartment(own_compartment).start(start));
        }
        let member = Driven::new(Member::new(config, fastrand::u64(..)));
        let mut consumer = Consumer { client, member, group, compartment };
        consumer.rejoin().await?;
        Ok(consumer)
    }
}
