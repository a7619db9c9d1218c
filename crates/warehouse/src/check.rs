//! Verifies a whole store, and names the table that each piece of damage belongs to.

use std::collections::HashMap;

use rowonce_store::{Checked, Damage};
use rowonce_transport::Result;
use rowonce_wire::{Code, TableName};

use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema};
use crate::records::{Read, StreamRecord, TableRecord};
use crate::upkeep::Tables;
use crate::{Warehouse, store_status};

const PAGE: u32 = 256;

impl Warehouse {
    /// Changes nothing, and may run beside writers. A piece of damage has its table's name as its log.
    pub async fn check(&self) -> Result<Checked> {
        let mut checked = self.store.check().await.map_err(store_status)?;
        let (mut tables, mut names) = (Tables::default(), HashMap::new());
        loop {
            let (name, table) = match tables.next(self).await {
                Ok(Some(next)) => next,
                // The store has named the record.
                Err(status) if status.code() == Code::DataLoss && !checked.damage.is_empty() => {
                    break;
                }
                other => break other.map(drop)?,
            };
            let log = Some(table.id.clone());
            if checked.damage.iter().all(|damage| damage.log != log) {
                match self.check_table(&name, &table).await {
                    Err(status) if status.code() == Code::DataLoss => {
                        checked.damage.push(Damage { log, what: status.message });
                    }
                    Err(status) if status.code() == Code::Unavailable => return Err(status),
                    // It was dropped or trimmed meanwhile, or is sound.
                    _ => {}
                }
            }
            names.insert(table.value.id, name.to_string());
        }
        for damage in &mut checked.damage {
            damage.log = damage.log.take().map(|log| names.get(&log).cloned().unwrap_or(log));
        }
        Ok(checked)
    }

    /// Its history is whole, its rows can be decoded, and its streams have their batches.
    async fn check_table(&self, name: &TableName, table: &TableRecord) -> Result<()> {
        let history = self.history_of(name, &table.id).await?;
        let schema = log_schema(&table.schema, |_| false, &Extra::ALL);
        let positions = history.head.start..history.head.rows;
        let mut rows = LogReader::new(&self.store, &table.id, positions, schema);
        while rows.next().await?.is_some() {}

        let (prefix, mut after) = (table.streams_prefix(), String::new());
        loop {
            let page: Vec<Read<StreamRecord>> = self.read_page(&prefix, &after, PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.name().into();
            for stream in &page {
                let mut state = stream.state.clone();
                state.handle_finalize().ok();
                let pending = state.handle_commit().ok().and_then(|()| state.poll_publish());
                let Some(rows) = pending else { continue };
                let verified = self.store.verify_staged(&table.id, stream.name(), rows.end).await;
                // A commit and its compaction may have taken the batches away meanwhile.
                let now = self.read::<StreamRecord>(&stream.key).await?;
                if now.is_some_and(|now| now.version == stream.version) {
                    verified.map_err(store_status)?;
                }
            }
        }
    }
}
