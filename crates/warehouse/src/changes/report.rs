//! How far behind groups are.

use rowonce_group::coordinator::{Membership, Table};
use rowonce_rows::Schema;
use rowonce_store::now_micros;
use rowonce_transport::Page;
use rowonce_wire::nosql::ocid::parse_ocid;
use rowonce_wire::nosql::{Error, Fault, GroupInfo, GroupMember, GroupTable, Response};

use super::poll::backlog;
use super::subscription::Subscription;
use super::{GROUPS_PREFIX, Group, GroupName, key_of, now_ms};
use crate::Warehouse;
use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema, positions};
use crate::nosql::Result;
use crate::nosql::names::dataset_of;
use crate::records::{Pages, Read};

const PAGE: u32 = 256;

/// One table of a group.
#[derive(Default)]
struct Standing {
    end: u64,
    oldest_uncommitted_micros: Option<i64>,
    fault: Option<Fault>,
}

impl Warehouse {
    /// A page of a project's groups.
    pub async fn groups(&self, project: &str, token: &str, limit: u32) -> Result<Page<GroupInfo>> {
        let page = self.read_paged(&format!("{GROUPS_PREFIX}{project}/"), token, limit).await?;
        let mut items = Vec::new();
        for group in page.items {
            items.push(self.report(group).await?);
        }
        Ok(Page { items, next: page.next })
    }

    /// One group, if it exists.
    pub async fn group(&self, (compartment, id): &GroupName) -> Result<Option<GroupInfo>> {
        match self.read(&key_of(compartment, id)).await? {
            Some(group) => self.report(group).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn list_groups(
        &self,
        project: &str,
        compartment: Option<&str>,
    ) -> Result<Response> {
        let mut prefix = format!("{GROUPS_PREFIX}{project}/");
        if compartment.is_some() {
            prefix = format!("{prefix}{}/", dataset_of(project, compartment)?.id());
        }
        let (mut groups, mut pages) = (Vec::new(), Pages::new(prefix, PAGE));
        while let Some(page) = pages.next(self).await? {
            for group in page {
                groups.push(self.report(group).await?);
            }
        }
        Ok(Response::Groups(groups))
    }

    pub(super) async fn describe_group(&self, key: &str) -> Result<Response> {
        let Some(group) = self.read(key).await? else {
            let (compartment, id) = split_key(key);
            let message = format!("the compartment {compartment} has no group {id:?}");
            return Err(Error::fault(Fault::UnknownGroup, message));
        };
        Ok(Response::Groups(vec![self.report(group).await?]))
    }

    async fn report(&self, Read { key, value: mut group, .. }: Read<Group>) -> Result<GroupInfo> {
        let now = now_ms();
        group.handle_timeout(&self.changes.observer.lock(), now);
        let mut tables = Vec::new();
        for table in group.tables() {
            tables.push((table, self.standing(table).await?));
        }
        let owners = group.owners();
        let member = |member: &Membership| {
            let owned = || (0..owners.len()).filter(|&at| owners[at] == Some(member.id()));
            let lag = |(table, standing): &(&Table<_>, Standing)| {
                backlog(owned().map(|partition| table.committed()[partition]), standing.end)
            };
            let mut told = GroupMember::default();
            told.id = member.id().to_string();
            told.static_id = member.static_id().map(String::from);
            told.partitions = owned().count() as u32;
            told.lag = tables.iter().map(lag).sum();
            told.silent_ms = now.saturating_sub(member.seen_ms());
            told
        };
        let table = |(table, standing): &(&Table<Subscription>, Standing)| {
            let name = parse_ocid(table.id()).map(|(name, _)| name);
            let mut told = GroupTable::default();
            told.name = name.as_ref().map_or(table.id(), |name| name.id()).into();
            told.compartment = name.as_ref().map_or("", |name| name.dataset().id()).into();
            told.ocid = table.id().into();
            told.lag = backlog(table.committed().iter().copied(), standing.end);
            told.fault = standing.fault;
            told.has_read = table.committed().iter().any(|&at| at > table.data().start);
            told
        };
        let oldest = tables.iter().filter_map(|(_, it)| it.oldest_uncommitted_micros).min();
        let (compartment, id) = split_key(&key);
        let mut info = GroupInfo::default();
        info.id = id.into();
        info.compartment = compartment.into();
        info.tables = tables.iter().map(table).collect();
        info.members = group.members().iter().map(member).collect();
        info.oldest_uncommitted_ms = oldest.map(|at| (now_micros() - at).max(0) as u64 / 1000);
        info.redeliveries = group.redeliveries();
        Ok(info)
    }

    async fn standing(&self, table: &Table<Subscription>) -> Result<Standing> {
        let first = table.committed().iter().copied().min().unwrap_or(0);
        let feed = match self.feed(table.id(), table.data(), first).await {
            Err(Error { fault: fault @ Some(_), .. }) => {
                let end = self.history_by_ocid(table.id()).await.map_or(0, |it| it.1.head.rows);
                return Ok(Standing { end, fault, ..Standing::default() });
            }
            feed => feed?,
        };
        let mut standing = Standing { end: feed.head.rows, ..Standing::default() };
        let schema =
            log_schema(&Schema::default(), |_| false, &[Extra::Position, Extra::Committed]);
        let mut reader = LogReader::new(&self.store, &feed.table.table.id, first..feed.end, schema);
        let promised = first.max(table.data().promised_from);
        if let Some(rows) = reader.next().await? {
            standing.oldest_uncommitted_micros = Some(Extra::Committed.times(&rows).value(0));
            let kept = positions(&rows).iter().filter(|&&position| position >= promised);
            standing.fault =
                kept.zip(promised..).any(|(&at, due)| at != due).then_some(Fault::FellBehind);
        } else if promised < feed.end {
            standing.fault = Some(Fault::FellBehind);
        }
        Ok(standing)
    }
}

/// The compartment and the id, which may itself have slashes.
pub(super) fn split_key(key: &str) -> (&str, &str) {
    let mut parts = key.splitn(4, '/').skip(2);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
