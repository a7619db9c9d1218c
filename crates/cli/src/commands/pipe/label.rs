//! The mark on a table that has all that a group has read from a source.

use anyhow::Result;
use rowonce::consumer::StreamedTable;
use rowonce::{Client, Settings, Table};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

/// A label's name, so that several groups can mark one table. A table made anew has none.
pub(super) struct Label(String);

impl Label {
    pub(super) fn new(group: &str, source: &StreamedTable) -> Self {
        // Labels are short, and take few kinds of characters.
        let hash = xxh3_64(format!("{}/{group}", source.ocid()).as_bytes());
        Self(format!("rowonce-pipe-{hash:016x}"))
    }

    pub(super) fn is_on(&self, table: &Table) -> bool {
        table.settings.get("labels").is_some_and(|labels| labels.get(&self.0).is_some())
    }

    pub(super) async fn attach(&self, client: &Client, table: &str) -> Result<()> {
        if !self.is_on(&client.table(table).await?) {
            let patch = Settings::from_iter([("labels".into(), json!({&self.0: "v1"}))]);
            client.patch_table(table, &patch).await?;
        }
        Ok(())
    }
}
