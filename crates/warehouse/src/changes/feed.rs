//! One table as one group may read it now: up to where, and what stops it there.

use std::sync::Arc;

use rowonce_store::Head;
use rowonce_wire::Code;
use rowonce_wire::nosql::ocid::parse_ocid;
use rowonce_wire::nosql::{Error, Fault};

use super::subscription::{Subscription, check_enabled};
use super::window::{Source, Window};
use crate::Warehouse;
use crate::keys::KeyIndex;
use crate::log::Moment;
use crate::nosql::Result;
use crate::nosql::names::Located;
use crate::records::{UpkeepRecord, upkeep_key};
use crate::snapshot::History;

const WAY_OUT: &str = "join with a force reset to choose a new start";

pub(super) struct Feed {
    pub(super) table: Located,
    pub(super) head: Head,
    /// The end of the log, or where it was cleared.
    pub(super) end: u64,
    /// Whether it was cleared at the end, so that nothing more will come.
    pub(super) is_ending: bool,
    source: Source,
    index: Option<KeyIndex>,
    promised_from: u64,
}

impl Warehouse {
    /// Fails if the group cannot read on from `position`.
    pub(super) async fn feed(
        &self,
        ocid: &str,
        subscription: &Subscription,
        position: u64,
    ) -> Result<Feed> {
        let (table, history) = self.history_by_ocid(ocid).await?;
        check_enabled(&table)?;
        let name = &table.name;
        let cleared_at = self.first_clear(&history, subscription.since).await?;
        if cleared_at.is_some_and(|at| at <= position) || position < history.head.start {
            let message = format!(
                "{name} or one of its partitions was truncated or replaced, and the rows that went \
                 have no events; {WAY_OUT}: the earliest gives the rows that it has now"
            );
            return Err(Error::fault(Fault::Cleared, message));
        }
        let mut snapshot = history.last_with(position)?;
        if snapshot.shape.key != subscription.key {
            let message = format!("the primary key of {name} has changed; {WAY_OUT}");
            return Err(Error::fault(Fault::KeyChanged, message));
        }
        let is_ranked = snapshot.shape.has_changes && !snapshot.shape.key.is_empty();
        let index = is_ranked.then(|| KeyIndex::new(self, &snapshot)).transpose()?;
        let end = cleared_at.unwrap_or(u64::MAX).min(snapshot.moment.rows);
        // The rows that a later clear took were events all the same.
        snapshot.cleared.retain(|(at, _)| cleared_at.is_none_or(|later| *at < later));
        let source = Source::new(snapshot, &table.table);
        let promised_from = subscription.promised_from;
        Ok(Feed {
            table,
            head: history.head,
            end,
            is_ending: cleared_at.is_some(),
            source,
            index,
            promised_from,
        })
    }

    pub(super) async fn history_by_ocid(&self, ocid: &str) -> Result<(Located, History)> {
        let gone = |name: &dyn std::fmt::Display| {
            let way_out = "remove it from the group, or build the consumer again";
            Error::fault(Fault::TableGone, format!("the table {name} was dropped; {way_out}"))
        };
        let (name, log) = parse_ocid(ocid).ok_or_else(|| gone(&ocid))?;
        match self.history_of(&name, log).await {
            Ok(history) => Ok((Located { name, table: history.table.clone() }, history)),
            Err(status) if status.code() == Code::NotFound => Err(gone(&name)),
            Err(status) => Err(status.into()),
        }
    }

    /// The position of the first clear after `since`, unless the table had no rows to lose.
    async fn first_clear(&self, history: &History, since: Moment) -> Result<Option<u64>> {
        let is_later = |clear: &Moment| clear.revision > since.revision && clear.rows > since.rows;
        if history.head.oldest_mark > since.revision {
            let upkeep = self.read::<UpkeepRecord>(&upkeep_key(&history.table.id)).await?;
            if upkeep.is_some_and(|upkeep| is_later(&upkeep.last_clear)) {
                return Ok(Some(0));
            }
        }
        Ok(history.clears().find(is_later).map(|clear| clear.rows))
    }
}

impl Feed {
    /// Whether the table's index has yet to reach `position`, after one more step if need be.
    pub(super) async fn is_indexing(&self, position: u64) -> Result<bool> {
        let Some(index) = &self.index else { return Ok(false) };
        let wanted = self.end.min(position.saturating_add(1));
        Ok(index.advance(wanted).await? < wanted)
    }

    /// Events from `position` on, which must be indexed and lie before the end.
    pub(super) async fn window(&self, warehouse: &Warehouse, position: u64) -> Result<Arc<Window>> {
        let read = self.source.read(warehouse, self.index.as_ref(), position);
        let window = warehouse.changes.windows.cached(self.source.id(), position, read).await?;
        if window.last_gap.is_some_and(|gap| gap >= position.max(self.promised_from)) {
            let message = format!(
                "the group fell behind the retention of {}, and changes that it has not read are \
                 gone; {WAY_OUT}: the earliest gives every row that is kept",
                self.table.name
            );
            return Err(Error::fault(Fault::FellBehind, message));
        }
        Ok(window)
    }

    /// Prepares the window at `position` while a member works on the one before, unless others are
    /// being read. If that fails, the poll that needs it tries again and meets the error.
    pub(super) fn read_ahead(&self, warehouse: &Warehouse, position: u64) {
        if position >= self.end || !warehouse.changes.windows.is_idle() {
            return;
        }
        let (warehouse, source, index) =
            (warehouse.clone(), self.source.clone(), self.index.clone());
        tokio::spawn(async move {
            let read = source.read(&warehouse, index.as_ref(), position);
            warehouse.changes.windows.cached(source.id(), position, read).await.ok();
        });
    }
}
