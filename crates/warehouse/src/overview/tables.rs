//! The projects of a store, and the tables of a project.

use rowonce_transport::{Page, Result};
use rowonce_wire::{Code, DatasetName, TableName};

use crate::records::{DATASETS_PREFIX, DatasetRecord, Read, TABLES_PREFIX, TableRecord};
use crate::{Warehouse, invalid, store_status};

/// A list merges no longer log than this to count a table's rows.
const MAX_LISTED_MERGE_ROWS: u64 = 20_000;
/// Sorts right after `/`, so a key that ends with it lies past all that is under a name.
const PAST: char = '0';

/// A table in a list.
#[derive(Debug)]
pub struct TableSummary {
    /// Its name.
    pub name: TableName,
    /// How many top-level columns it has.
    pub columns: usize,
    /// How many rows it has, or else has at most.
    pub rows: u64,
    /// Which of the two that is.
    pub is_counted: bool,
    /// Their stored size.
    pub bytes: u64,
    /// When it or its rows last changed.
    pub modified_millis: i64,
}

impl Warehouse {
    /// The first projects that have a dataset.
    pub async fn projects(&self, limit: usize) -> Result<Vec<String>> {
        let (mut projects, mut after) = (Vec::new(), String::new());
        while projects.len() < limit
            && let Some(next) =
                self.read_page::<DatasetRecord>(DATASETS_PREFIX, &after, 1).await?.pop()
        {
            let project = next.key.split('/').nth(1).unwrap_or_default();
            after = format!("{project}{PAST}");
            projects.push(project.into());
        }
        Ok(projects)
    }

    /// A page of the tables whose `DATASET.TABLE` starts with `start`. Hidden datasets, whose ids
    /// begin with `_`, are left out unless `start` asks for them.
    pub async fn table_summaries(
        &self,
        project: &str,
        start: &str,
        page_token: &str,
        limit: usize,
    ) -> Result<Page<TableSummary>> {
        let home = format!("{TABLES_PREFIX}{project}/");
        let prefix = home.clone() + &start.replacen('.', "/", 1);
        let (mut items, mut after) = (Vec::new(), page_token.to_owned());
        while let Some(table) = self.table_after(&prefix, &format!("{home}{after}")).await? {
            let (dataset, id) = table.key[home.len()..].split_once('/').unwrap_or_default();
            if dataset.starts_with('_') && start.is_empty() {
                after = format!("{dataset}{PAST}");
                continue;
            }
            if items.len() == limit {
                return Ok(Page { items, next: Some(after) });
            }
            let name = DatasetName::new(project, dataset).and_then(|it| it.table(id));
            match self.summary(name.map_err(invalid)?, &table).await {
                // It has expired, or was deleted since it was listed.
                Err(status) if status.code() == Code::NotFound => {}
                summary => items.push(summary?),
            }
            after = format!("{dataset}/{id}");
        }
        Ok(Page { items, next: None })
    }

    async fn table_after(&self, prefix: &str, key: &str) -> Result<Option<Read<TableRecord>>> {
        let mut found = self.store.list(prefix, key, 1).await.map_err(store_status)?;
        found.pop().map(Read::parse).transpose()
    }

    async fn summary(&self, name: TableName, table: &TableRecord) -> Result<TableSummary> {
        let history = self.history_of(&name, &table.id).await?;
        let snapshot = history.latest()?;
        let positions = snapshot.moment.rows - snapshot.start;
        let counted = match snapshot.is_dense() || positions <= MAX_LISTED_MERGE_ROWS {
            // A damaged table is still listed. Reading it reports the damage.
            true => self.count(&snapshot).await.ok(),
            false => None,
        };
        Ok(TableSummary {
            name,
            columns: table.schema.fields().len(),
            rows: counted.unwrap_or(positions),
            is_counted: counted.is_some(),
            bytes: history.head.bytes,
            modified_millis: table.changed_millis.max(history.head.published_at_micros / 1000),
        })
    }
}
