//! Verifies a whole store, and names the table that each piece of damage belongs to.
//!
//! Writers may be at work, so a thing counts as having lost what it refers to only if it is there
//! both before and after that is found missing.

use std::collections::HashMap;

use rowonce_store::{Checked, Damage};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status, TableName};

use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema};
use crate::records::{Pages, STAGINGS_PREFIX, StreamRecord, TableRecord, dataset_key, upkeep_key};
use crate::upkeep::Tables;
use crate::uploads::UPLOADS_PREFIX;
use crate::{Warehouse, store_status};

const PAGE: u32 = 256;

impl Warehouse {
    /// Changes nothing, and may run beside writers. A piece of damage has its table's name as its log.
    pub async fn check(&self) -> Result<Checked> {
        let mut checked = self.store.check().await.map_err(store_status)?;
        let mut names = HashMap::new();
        match self.check_tables(&mut checked.damage, &mut names).await {
            // The store has named what cannot be read.
            Err(status) if status.code() == Code::DataLoss && !checked.damage.is_empty() => {}
            other => other?,
        }
        for damage in &mut checked.damage {
            damage.log = damage.log.take().map(|log| names.get(&log).cloned().unwrap_or(log));
        }
        Ok(checked)
    }

    /// Also notes the name of each log's table.
    async fn check_tables(
        &self,
        damage: &mut Vec<Damage>,
        names: &mut HashMap<String, String>,
    ) -> Result<()> {
        let (logs, mut tables) =
            (self.store.logs().await.map_err(store_status)?, Tables::default());
        while let Some((name, table)) = tables.next(self).await? {
            let log = Some(table.id.clone());
            if damage.iter().all(|damage| damage.log != log) {
                match self.check_table(&name, &table).await {
                    Err(status) if status.code() == Code::DataLoss => {
                        damage.push(Damage { log, what: status.message });
                    }
                    Err(status) if status.code() == Code::Unavailable => return Err(status),
                    // It was dropped or trimmed meanwhile, or is sound.
                    _ => {}
                }
            }
            names.insert(table.value.id, name.to_string());
        }
        let mut ownerless = Vec::new();
        for log in logs.into_iter().filter(|log| !names.contains_key(log)) {
            if !(log.starts_with(UPLOADS_PREFIX) && self.has_record(&log).await?) {
                ownerless.push(log);
            }
        }
        if !ownerless.is_empty() {
            let remaining = self.store.logs().await.map_err(store_status)?;
            damage.extend(ownerless.iter().filter(|log| remaining.contains(log)).map(|log| {
                let what = format!("the log {log} belongs to no table and no upload");
                Damage { log: None, what }
            }));
        }
        Ok(())
    }

    /// Its records and history are whole, its rows can be decoded, and no batch lacks or is left over.
    async fn check_table(&self, name: &TableName, table: &TableRecord) -> Result<()> {
        for (key, what) in [
            (dataset_key(name.dataset()), "its dataset is missing"),
            (upkeep_key(&table.id), "the record of its upkeep is missing"),
        ] {
            if !self.has_record(&key).await? {
                self.same_table(name, &table.id).await?;
                return Err(Status::new(Code::DataLoss, what));
            }
        }
        let history = self.history_of(name, &table.id).await?;
        let schema = log_schema(&table.schema, |_| false, &Extra::ALL);
        let positions = history.head.start..history.head.rows;
        let mut rows = LogReader::new(&self.store, &table.id, positions, schema);
        while rows.next().await?.is_some() {}
        self.check_streams(table).await?;
        self.check_unlisted(table).await
    }

    /// Each row that a stream may yet publish lies in a batch.
    async fn check_streams(&self, table: &TableRecord) -> Result<()> {
        let mut pages = Pages::<StreamRecord>::new(table.streams_prefix(), PAGE);
        while let Some(page) = pages.next(self).await? {
            for stream in &page {
                let rows = stream.state.unpublished();
                let Err(error) = self.store.verify_staged(&table.id, stream.name(), rows).await
                else {
                    continue;
                };
                // A commit and its compaction may have taken the batches away meanwhile.
                let now = self.read::<StreamRecord>(&stream.key).await?;
                if now.is_some_and(|now| now.version == stream.version) {
                    return Err(store_status(error));
                }
            }
        }
        Ok(())
    }

    /// Each batch that is not in the log waits for a stream or a job to publish it.
    async fn check_unlisted(&self, table: &TableRecord) -> Result<()> {
        let mut strays = Vec::new();
        for (segment, rows) in self.store.unlisted(&table.id).await.map_err(store_status)? {
            let stream = self.read::<StreamRecord>(&(table.streams_prefix() + &segment)).await?;
            let is_awaited = match stream {
                Some(stream) => stream.state.unpublished().contains(&rows.end.wrapping_sub(1)),
                None => self.has_record(&format!("{STAGINGS_PREFIX}{segment}")).await?,
            };
            if !is_awaited {
                strays.push((segment, rows));
            }
        }
        if !strays.is_empty() {
            let remaining = self.store.unlisted(&table.id).await.map_err(store_status)?;
            if let Some((segment, rows)) = strays.iter().find(|it| remaining.contains(it)) {
                let what = format!(
                    "the batch with rows {rows:?} of {segment} has no entry in the log, and no \
                     stream or job is to publish it"
                );
                return Err(Status::new(Code::DataLoss, what));
            }
        }
        Ok(())
    }

    async fn has_record(&self, key: &str) -> Result<bool> {
        Ok(self.store.get(key).await.map_err(store_status)?.is_some())
    }
}
