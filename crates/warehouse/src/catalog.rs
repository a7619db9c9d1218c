//! Creating, listing and deleting datasets and tables.

use std::fmt::Display;

use rowonce_store::{Txn, Version, now_micros};
use rowonce_transport::{Dataset, Page, Result, Settings, Table, TableApi, async_trait};
use rowonce_wire::{Code, DatasetName, Status, TableName};

use crate::partition::check_partitioning;
use crate::records::{
    CATALOG_KEY, CatalogRecord, DatasetRecord, Read, TableRecord, UpkeepRecord, dataset_key,
    datasets_prefix, put, table_key, tables_prefix, upkeep_key,
};
use crate::{DEFAULT_LOCATION, Warehouse, invalid, patch, settings};

const PAGE: u32 = 1000;

#[async_trait]
impl TableApi for Warehouse {
    async fn create_dataset(&self, dataset: &Dataset) -> Result<Dataset> {
        let mut settings = settings::checked(&dataset.settings)?;
        settings.entry("location").or_insert(DEFAULT_LOCATION.into());
        let record = DatasetRecord { created_millis: now_micros() / 1000, settings };
        let (mut txn, key) = (Txn::new(), dataset_key(&dataset.name));
        put(txn.guard(&key, None), &key, &record);
        let record = Read { key, version: txn.id(), value: record };
        match self.commit(txn).await? {
            true => Ok(describe_dataset(dataset.name.clone(), record)),
            false => Err(exists("Dataset", &dataset.name)),
        }
    }

    async fn get_dataset(&self, name: &DatasetName) -> Result<Dataset> {
        Ok(describe_dataset(name.clone(), self.dataset(name).await?))
    }

    async fn list_datasets(&self, project: &str, page_token: &str) -> Result<Page<Dataset>> {
        let records = self.read_page(&datasets_prefix(project), page_token, PAGE).await?;
        page(records, |record: Read<DatasetRecord>| {
            let name = DatasetName::new(project, record.name()).map_err(invalid)?;
            Ok(describe_dataset(name, record))
        })
    }

    async fn patch_dataset(
        &self,
        name: &DatasetName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Dataset> {
        loop {
            let (mut dataset, mut txn) = (self.dataset(name).await?, Txn::new());
            check_etag(etag, &dataset.version.to_string(), "Dataset", name)?;
            patch::merge(&mut dataset.settings, patch)?;
            dataset.rewrite(&mut txn);
            if self.commit(txn).await? {
                return Ok(describe_dataset(name.clone(), dataset));
            }
        }
    }

    async fn delete_dataset(&self, name: &DatasetName, with_tables: bool) -> Result<()> {
        loop {
            let mut txn = Txn::new();
            self.guard_catalog(&mut txn).await?;
            let dataset = self.dataset(name).await?;
            let tables = self.read_page::<TableRecord>(&tables_prefix(name), "", PAGE).await?;
            if !with_tables && tables.iter().any(|table| !table.has_expired()) {
                let message = format!("Dataset {name} is still in use; delete its tables first");
                return Err(Status::new(Code::FailedPrecondition, message));
            }
            tables.iter().for_each(|table| drop_table(&mut txn, table));
            let last_page = tables.len() < PAGE as usize;
            if last_page {
                dataset.guard(txn.delete(&dataset.key));
            }
            if self.commit(txn).await? && last_page {
                return Ok(());
            }
        }
    }

    async fn create_table(&self, table: &Table) -> Result<Table> {
        let settings = checked_settings(table)?;
        loop {
            if let Some(record) =
                self.try_create(Txn::new(), table, settings.clone(), |_| {}).await?
            {
                return self.describe_table(&table.name, record).await;
            }
        }
    }

    async fn get_table(&self, name: &TableName) -> Result<Table> {
        self.describe_table(name, self.table(name).await?).await
    }

    async fn list_tables(&self, name: &DatasetName, page_token: &str) -> Result<Page<Table>> {
        self.dataset(name).await?;
        let records = self.read_page(&tables_prefix(name), page_token, PAGE).await?;
        let mut page = page(records, |record: Read<TableRecord>| {
            let name = name.table(record.name()).map_err(invalid)?;
            let mut table = Table::new(name, Default::default());
            table.created_millis = Some(record.created_millis);
            table.settings = record.value.settings;
            Ok(table)
        })?;
        page.items.retain(|table| !settings::has_expired(&table.settings));
        Ok(page)
    }

    async fn patch_table(
        &self,
        name: &TableName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Table> {
        loop {
            let (mut table, mut txn) = (self.table(name).await?, Txn::new());
            check_etag(etag, &table.etag(), "Table", name)?;
            let before = table.shape();
            patch::apply(&mut table, patch)?;
            table.revise(&mut txn, before, None);
            table.rewrite(&mut txn);
            if self.commit(txn).await? {
                return self.describe_table(name, table).await;
            }
        }
    }

    async fn delete_table(&self, name: &TableName) -> Result<()> {
        loop {
            let mut txn = Txn::new();
            self.guard_catalog(&mut txn).await?;
            let table = self.table(name).await?;
            self.check_childless(&table).await?;
            drop_table(&mut txn, &table);
            if self.commit(txn).await? {
                return Ok(());
            }
        }
    }

    async fn delete_empty_table(&self, name: &TableName, created_millis: i64) -> Result<()> {
        let (table, mut txn) = (self.table(name).await?, Txn::new());
        drop_table(txn.guard_log_end(&table.id, 0), &table);
        match table.created_millis == created_millis && self.commit(txn).await? {
            true => Ok(()),
            false => Err(Status::new(Code::FailedPrecondition, format!("Table {name} is in use"))),
        }
    }
}

impl Warehouse {
    pub(crate) async fn table(&self, name: &TableName) -> Result<Read<TableRecord>> {
        let table = self.read::<TableRecord>(&table_key(name)).await?;
        table.filter(|table| !table.has_expired()).ok_or_else(|| not_found("Table", name))
    }

    async fn dataset(&self, name: &DatasetName) -> Result<Read<DatasetRecord>> {
        self.read(&dataset_key(name)).await?.ok_or_else(|| not_found("Dataset", name))
    }

    /// Creates the table if the guards of `txn` hold too. `finish` may add to its record.
    pub(crate) async fn try_create(
        &self,
        mut txn: Txn,
        table: &Table,
        mut settings: Settings,
        finish: impl FnOnce(&mut TableRecord),
    ) -> Result<Option<Read<TableRecord>>> {
        let (catalog, key) = (self.guard_catalog(&mut txn).await?, table_key(&table.name));
        let dataset = self.dataset(table.name.dataset()).await?;
        match self.read::<TableRecord>(&key).await? {
            Some(old) if old.has_expired() => drop_table(&mut txn, &old),
            Some(_) => return Err(exists("Table", &table.name)),
            None => {}
        }
        let created_millis =
            (self.store_micros().await? / 1000).max(catalog.last_created_millis + 1);
        settings.insert("type".into(), "TABLE".into());
        settings::inherit(&mut settings, &dataset.settings, created_millis);
        let mut record = TableRecord {
            id: Version::unique().to_string(),
            created_millis,
            changed_millis: created_millis,
            schema: table.schema.clone(),
            settings,
            ..TableRecord::default()
        };
        finish(&mut record);
        dataset.guard(&mut txn);
        put(&mut txn, CATALOG_KEY, &CatalogRecord { last_created_millis: created_millis });
        put(&mut txn, &key, &record);
        put(&mut txn, &upkeep_key(&record.id), &UpkeepRecord::default());
        let record = Read { key, version: txn.id(), value: record };
        Ok(self.commit(txn).await?.then_some(record))
    }

    /// Makes the transaction depend on no table being created meanwhile.
    pub(crate) async fn guard_catalog(&self, txn: &mut Txn) -> Result<CatalogRecord> {
        let catalog = self.read(CATALOG_KEY).await?;
        txn.guard(CATALOG_KEY, catalog.as_ref().map(|catalog| catalog.version));
        Ok(catalog.map(|catalog| catalog.value).unwrap_or_default())
    }

    async fn describe_table(&self, name: &TableName, record: Read<TableRecord>) -> Result<Table> {
        let (head, rows) = match self.history_of(name, &record.id).await {
            Ok(history) => (history.head, self.estimate_rows(&history.latest()?).await?),
            // It was created or patched to expire at once, or has been deleted since.
            Err(status) if status.code() == Code::NotFound => Default::default(),
            Err(status) => return Err(status),
        };
        let mut table = Table::new(name.clone(), record.schema.clone());
        table.created_millis = Some(record.created_millis);
        table.modified_millis = Some(record.changed_millis.max(head.published_at_micros / 1000));
        (table.rows, table.bytes) = (Some(rows), Some(head.bytes));
        table.etag = Some(record.etag());
        table.settings = record.value.settings;
        Ok(table)
    }
}

/// Checks a new table, and returns its settings as they are kept.
pub(crate) fn checked_settings(table: &Table) -> Result<Settings> {
    crate::defaults::check(table.schema.fields())?;
    table.schema.key_columns(&table.primary_key()).map_err(invalid)?;
    let settings = settings::checked(&table.settings)?;
    check_partitioning(&table.schema, &settings).map(|()| settings)
}

fn describe_dataset(name: DatasetName, record: Read<DatasetRecord>) -> Dataset {
    let mut dataset = Dataset::new(name);
    dataset.created_millis = Some(record.created_millis);
    dataset.settings = record.value.settings;
    dataset.settings.insert("etag".into(), record.version.to_string().into());
    dataset
}

fn check_etag(given: Option<&str>, current: &str, kind: &str, name: impl Display) -> Result<()> {
    if given.is_none_or(|given| given == current) {
        return Ok(());
    }
    let message = format!("{kind} {name} has changed since it was read; read it again");
    Err(Status::new(Code::Aborted, message))
}

pub(crate) fn drop_table(txn: &mut Txn, table: &Read<TableRecord>) {
    table.guard(txn.delete(&table.key).delete_prefix(&table.streams_prefix()).drop_log(&table.id));
    crate::keys::drop_indexes(txn.delete(&upkeep_key(&table.id)), &table.id);
}

fn page<R, T>(records: Vec<Read<R>>, describe: impl Fn(Read<R>) -> Result<T>) -> Result<Page<T>> {
    let next = records.get(PAGE as usize - 1).map(|last| last.name().to_owned());
    Ok(Page { items: records.into_iter().map(describe).collect::<Result<_>>()?, next })
}

pub(crate) fn not_found(kind: &str, name: impl Display) -> Status {
    Status::new(Code::NotFound, format_args!("Not found: {kind} {name}"))
}

fn exists(kind: &str, name: impl Display) -> Status {
    Status::new(Code::AlreadyExists, format_args!("Already Exists: {kind} {name}"))
}
