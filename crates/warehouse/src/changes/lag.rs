//! The lag of groups alone, which is cheap enough to sample: no batch is read for it.

use std::collections::HashMap;

use rowonce_transport::Result;
use rowonce_wire::DatasetName;
use rowonce_wire::nosql::ocid::parse_ocid;

use super::poll::backlog;
use super::report::split_key;
use super::{GROUPS_PREFIX, Group};
use crate::{Warehouse, invalid, store_status};

/// Groups are read in pages of this many, which bounds the memory that a sample takes.
const PAGE: u32 = 50;

/// A group's compartment, and its id there.
pub type GroupName = (DatasetName, String);

impl Warehouse {
    /// The lag of the store's first groups, until there are `limit` of them or they read twice as
    /// many tables.
    pub async fn group_lags(&self, limit: usize) -> Result<Vec<(GroupName, u64)>> {
        let (mut lags, mut ends, mut after) = (Vec::new(), HashMap::new(), String::new());
        loop {
            let page = self.read_paged::<Group>(GROUPS_PREFIX, &after, PAGE).await?;
            for group in &page.items {
                if lags.len() >= limit || ends.len() >= 2 * limit {
                    return Ok(lags);
                }
                let project = group.key.split('/').nth(1).unwrap_or_default();
                let (compartment, id) = split_key(&group.key);
                let name = (DatasetName::new(project, compartment).map_err(invalid)?, id.into());
                lags.push((name, self.lag(group, &mut ends).await?));
            }
            let Some(next) = page.next else { return Ok(lags) };
            after = next;
        }
    }

    /// `ends` keeps the length of each table's log, since groups often share their tables.
    async fn lag(&self, group: &Group, ends: &mut HashMap<String, u64>) -> Result<u64> {
        let mut lag = 0;
        for table in group.tables() {
            let Some((_, log)) = parse_ocid(table.id()) else { continue };
            if !ends.contains_key(log) {
                ends.insert(log.into(), self.store.head(log).await.map_err(store_status)?.rows);
            }
            lag += backlog(table.committed().iter().copied(), ends[log]);
        }
        Ok(lag)
    }
}
