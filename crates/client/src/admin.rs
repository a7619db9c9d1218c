//! Creating, finding and deleting datasets and tables.

use rowonce_rows::{Field, Schema};
use rowonce_transport::{Dataset, Page, Settings, Table};
use rowonce_wire::{Code, Status, TableName};

use crate::{Client, Error, Result};

impl Client {
    /// A table's schema, size and settings.
    pub async fn table(&self, table: &str) -> Result<Table> {
        let name = self.table_name(table)?;
        self.retry(|| self.backend().tables.get_table(&name)).await
    }

    /// Like [`Self::table`], with `None` for a table that does not exist.
    pub async fn find_table(&self, table: &str) -> Result<Option<Table>> {
        unless(Code::NotFound, self.table(table).await)
    }

    /// Creates a table, and its dataset if that is missing.
    ///
    /// A table that exists is returned as it is, whatever its schema.
    pub async fn create_table(&self, table: &str, schema: &Schema) -> Result<Table> {
        self.create_table_with(&Table::new(self.table_name(table)?, schema.clone())).await
    }

    /// Like [`Self::create_table`], with settings such as partitioning or a primary key.
    pub async fn create_table_with(&self, table: &Table) -> Result<Table> {
        let create = || self.retry(|| self.backend().tables.create_table(table));
        let mut created = create().await;
        if created.as_ref().is_err_and(|error| error.code() == Some(Code::NotFound)) {
            self.create_dataset(&Dataset::new(table.name.dataset().clone())).await?;
            created = create().await;
        }
        match unless(Code::AlreadyExists, created)? {
            Some(created) => Ok(created),
            None => self.table(&table.name.path()).await,
        }
    }

    /// Adds NULLABLE or REPEATED columns at the end. One that is there with this type is left alone.
    pub async fn add_columns(&self, table: &str, columns: &Schema) -> Result<Table> {
        let add = async || {
            let current = self.backend().tables.get_table(&self.table_name(table)?).await?;
            let is_there = |new: &Field| {
                let old = current.schema.position(&new.name).map(|at| &current.schema.fields()[at]);
                old.is_some_and(|old| old.kind == new.kind)
            };
            let new = columns.fields().iter().filter(|field| !is_there(field));
            let schema = Schema::new(current.schema.fields().iter().chain(new).cloned())?;
            let patch = Settings::from_iter([("schema".into(), serde_json::json!(schema))]);
            Ok(self
                .backend()
                .tables
                .patch_table(&current.name, &patch, current.etag.as_deref())
                .await?)
        };
        // A patch that lost a race is `ABORTED`, which is retried with the schema read afresh.
        let only_refusals = async || match add().await {
            Err(Error::Refused(status)) => Err(status),
            other => Ok(other),
        };
        self.retry(&only_refusals).await?.inspect(|_| self.note_table_change())
    }

    /// Replaces the properties that `patch` has, as the REST API spells them, and removes those
    /// that it sets to null.
    pub async fn patch_table(&self, table: &str, patch: &Settings) -> Result<Table> {
        let name = self.table_name(table)?;
        let patched = self.retry(|| self.backend().tables.patch_table(&name, patch, None)).await;
        patched.inspect(|_| self.note_table_change())
    }

    fn note_table_change(&self) {
        self.table_changes().fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    }

    /// Deletes a table with its rows and streams.
    pub async fn delete_table(&self, table: &str) -> Result<()> {
        let name = self.table_name(table)?;
        self.delete(|| self.backend().tables.delete_table(&name)).await
    }

    /// Deletes this very table if it has no rows, in one step, and says whether it did.
    ///
    /// BigQuery has no such call, so there the table always stays.
    #[doc(hidden)]
    pub async fn delete_table_if_empty(&self, table: &Table) -> Result<bool> {
        let created = table.created_millis.unwrap_or_default();
        let call = || self.backend().tables.delete_empty_table(&table.name, created);
        match self.retry(call).await {
            Err(Error::Refused(_)) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// The names of a dataset's tables, in order.
    pub async fn tables(&self, dataset: &str) -> Result<Vec<TableName>> {
        let name = &self.dataset_name(dataset)?;
        let page =
            |token: String| async move { self.backend().tables.list_tables(name, &token).await };
        Ok(self.all_pages(page).await?.into_iter().map(|table| table.name).collect())
    }

    /// Creates a dataset. One that exists is returned as it is.
    pub async fn create_dataset(&self, dataset: &Dataset) -> Result<Dataset> {
        let created = self.retry(|| self.backend().tables.create_dataset(dataset)).await;
        match unless(Code::AlreadyExists, created)? {
            Some(created) => Ok(created),
            None => self.dataset(&dataset.name.path()).await,
        }
    }

    /// A dataset's settings.
    pub async fn dataset(&self, dataset: &str) -> Result<Dataset> {
        let name = self.dataset_name(dataset)?;
        self.retry(|| self.backend().tables.get_dataset(&name)).await
    }

    /// The datasets of the client's project, in order. Those that start with `_` are hidden.
    pub async fn datasets(&self) -> Result<Vec<Dataset>> {
        let page = |token: String| async move {
            self.backend().tables.list_datasets(self.project(), &token).await
        };
        let mut datasets = self.all_pages(page).await?;
        datasets.retain(|dataset| !dataset.name.id().starts_with('_'));
        Ok(datasets)
    }

    /// Deletes a dataset that has no tables.
    pub async fn delete_dataset(&self, dataset: &str) -> Result<()> {
        let name = self.dataset_name(dataset)?;
        self.delete(|| self.backend().tables.delete_dataset(&name, false)).await
    }

    async fn delete<F>(&self, call: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<(), Status>>,
    {
        let mut attempts = 0;
        let count_and_call = || {
            attempts += 1;
            call()
        };
        match self.retry(count_and_call).await {
            // An earlier attempt deleted it, and its reply was lost.
            Err(error) if attempts > 1 && error.code() == Some(Code::NotFound) => Ok(()),
            other => other,
        }
    }

    async fn all_pages<T, F>(&self, page: impl Fn(String) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Result<Page<T>, Status>>,
    {
        let (mut all, mut next) = (Vec::new(), Some(String::new()));
        while let Some(token) = next {
            let page = self.retry(|| page(token.clone())).await?;
            all.extend(page.items);
            next = page.next;
        }
        Ok(all)
    }
}

fn unless<T>(code: Code, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Some(code) => Ok(None),
        other => other.map(Some),
    }
}
