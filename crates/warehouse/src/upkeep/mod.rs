//! Compaction, retention and the removal of what has expired.
//!
//! Every step is one guarded transaction, so a pass may be killed at any moment, and any number of
//! processes may run one at once.

mod background;
mod compact;
mod expire;
mod retain;
mod tending;

use std::time::Duration;

pub(crate) use background::Signals;
use rowonce_transport::Result;
use rowonce_wire::TableName;

use crate::records::{Read, TABLES_PREFIX, TableRecord};
use crate::{Warehouse, invalid, store_status};

const PAGE: u32 = 256;
/// How long appended batches may wait for compaction, unless there are very many of them.
const COMPACT_AFTER: Duration = Duration::from_secs(60);
/// The time between two full passes in the background.
const PASS_EVERY: Duration = Duration::from_secs(600);

/// What a pass of [`Warehouse::upkeep`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upkeep {
    /// Parquet batches written in the place of others.
    pub compactions: u64,
    /// Rows dropped since they were replaced or cleared before the retention began.
    pub dropped_rows: u64,
    /// Tables deleted since their expiration time had passed.
    pub expired_tables: u64,
    /// Write streams removed, with their unpublished rows.
    pub expired_streams: u64,
    /// Stored read sessions removed.
    pub expired_sessions: u64,
    /// Writes of jobs removed that were never published.
    pub abandoned_writes: u64,
    /// Files removed that nothing referred to.
    pub orphan_files: u64,
}

/// How much a pass takes on.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    /// Everything that can be done.
    Eager,
    /// What is worth its cost by now.
    Thrifty,
    /// Only compaction that is due.
    Quick,
}

impl Warehouse {
    /// Compacts every table, applies the retention, and removes what has expired or was orphaned.
    ///
    /// A table that fails does not hold up the others; the first failure is returned at the end.
    /// A table that another pass is working on is left to it.
    pub async fn upkeep(&self) -> Result<Upkeep> {
        self.pass(Effort::Eager).await
    }

    async fn pass(&self, effort: Effort) -> Result<Upkeep> {
        let (mut done, mut outcome, mut tables) = (Upkeep::default(), Ok(()), Tables::default());
        while let Some((name, table)) = tables.next(self).await? {
            if table.has_expired() {
                outcome = outcome.and(self.expire_table(&table, &mut done).await);
                continue;
            }
            outcome = outcome.and(self.expire_streams(&table, &mut done).await);
            outcome = outcome.and(self.tend(&name, &table.id, effort, &mut done).await);
        }
        self.expire_leftovers(&mut done).await?;
        let swept = self.store.sweep(self.options.orphan_grace).await;
        done.orphan_files = swept.map_err(store_status)?;
        outcome.map(|()| done)
    }
}

/// Walks over the tables of all projects.
#[derive(Default)]
pub(crate) struct Tables {
    page: std::vec::IntoIter<Read<TableRecord>>,
    after: String,
}

impl Tables {
    pub(crate) async fn next(
        &mut self,
        warehouse: &Warehouse,
    ) -> Result<Option<(TableName, Read<TableRecord>)>> {
        if self.page.len() == 0 {
            self.page = warehouse.read_page(TABLES_PREFIX, &self.after, PAGE).await?.into_iter();
        }
        let Some(table) = self.page.next() else { return Ok(None) };
        self.after = table.key[TABLES_PREFIX.len()..].into();
        let name = TableName::parse(&self.after.replace('/', "."), "").map_err(invalid)?;
        Ok(Some((name, table)))
    }
}
