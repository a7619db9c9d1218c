//! Creating, dropping, changing and listing tables.

use rowonce_rows::{Mode, Schema};
use rowonce_store::Txn;
use rowonce_transport::{Dataset, Result, Table, TableApi};
use rowonce_wire::nosql::{Response, TableRequest, TableResult, TableState};
use rowonce_wire::{Code, DatasetName, Status};

use super::ddl::{self, Create, Statement};
use super::declared::{Column, Declared};
use super::names::{CHILD_SEPARATOR, Located, dataset_of, split_namespace};
use super::values::check_defaults;
use crate::records::{Pages, Read, TableRecord, datasets_prefix, tables_prefix};
use crate::{Warehouse, invalid, workers};

const PAGE: u32 = 256;

/// Where a new table goes.
struct Place {
    dataset: DatasetName,
    parent: Option<Located>,
    /// Within the dataset, with its ancestors as they were created.
    name: String,
}

impl Warehouse {
    pub(super) async fn change_table(
        &self,
        home: &DatasetName,
        table: Option<&str>,
        TableRequest { statement, limits, streaming }: TableRequest,
    ) -> Result<TableResult> {
        let limits = limits.map(|it| [it.read_units, it.write_units, it.storage_gb, it.mode]);
        let configure = |table: &mut TableRecord| {
            table.limits = limits.or(table.limits);
            table.is_muted = streaming.map_or(table.is_muted, |is_on| !is_on);
        };
        let Some(statement) = statement else {
            let problem = "a table request needs a statement, or a table and what to change";
            let table = table.filter(|_| limits.is_some() || streaming.is_some());
            let table = table.ok_or_else(|| invalid(problem))?;
            loop {
                let (mut found, mut txn) = (self.locate(home, table).await?, Txn::new());
                configure(&mut found.table);
                found.table.rewrite(&mut txn);
                if self.commit(txn).await? {
                    return Ok(found.describe(home));
                }
            }
        };
        match workers::run(move || ddl::parse(&statement)).await?? {
            Statement::Create(create) => {
                Ok(self.create_by_ddl(home, &create, configure).await?.describe(home))
            }
            Statement::Drop { name, if_exists } => {
                let dropped =
                    async { self.delete_table(&self.locate(home, &name).await?.name).await };
                match dropped.await {
                    Err(status) if status.code() == Code::NotFound && if_exists => {}
                    Err(status) if status.code() == Code::FailedPrecondition => {
                        return Err(invalid(status.message));
                    }
                    outcome => outcome?,
                }
                Ok(TableResult { name, state: TableState::Dropped, ..TableResult::default() })
            }
        }
    }

    /// The names in a dataset from the one with index `start` on, in byte order of their ids.
    pub(super) async fn list_names(
        &self,
        home: &DatasetName,
        namespace: Option<&str>,
        start: u32,
        limit: u32,
    ) -> Result<Response> {
        let dataset = dataset_of(home.project(), namespace.or(Some(home.id())))?;
        let prefix = tables_prefix(&self.as_spelled(dataset).await?);
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        let (mut tables, mut to_skip) = (Vec::new(), start as usize);
        let mut pages = Pages::<TableRecord>::new(prefix, PAGE);
        while tables.len() < limit
            && let Some(page) = pages.next(self).await?
        {
            let live: Vec<_> = page.iter().filter(|table| !table.has_expired()).collect();
            let wanted = live.iter().skip(to_skip).take(limit - tables.len());
            tables.extend(wanted.map(|table| table.created_name().to_owned()));
            to_skip = to_skip.saturating_sub(live.len());
        }
        let last_index = start.saturating_add(tables.len() as u32);
        Ok(Response::ListTables { tables, last_index })
    }

    /// Fails if the table has a child.
    pub(crate) async fn check_childless(&self, table: &Read<TableRecord>) -> Result<()> {
        let mut pages = Pages::<TableRecord>::new(format!("{}{CHILD_SEPARATOR}", table.key), PAGE);
        let (parent, family) = (table.created_name(), format!("{}.", table.created_name()));
        while let Some(page) = pages.next(self).await? {
            let mut names = page.iter().filter(|it| !it.has_expired()).map(Read::created_name);
            if let Some(child) = names.find(|name| name.starts_with(&family)) {
                let message =
                    format!("Table {parent} has the child table {child}; drop that first");
                return Err(Status::new(Code::FailedPrecondition, message));
            }
        }
        Ok(())
    }

    async fn create_by_ddl(
        &self,
        home: &DatasetName,
        create: &Create,
        configure: impl Fn(&mut TableRecord),
    ) -> Result<Located> {
        loop {
            // Before the search, so that two spellings of a name cannot both be created.
            let mut txn = Txn::new();
            self.guard_catalog(&mut txn).await?;
            let place = self.place(home, &create.name).await?;
            let (table, declared) = define(create, &place)?;
            match self.find_in(&place.dataset, &place.name).await? {
                Some(found) if create.if_not_exists => return Ok(found),
                Some(found) => {
                    let message = format!("Table already exists: {}", found.created_name());
                    return Err(Status::new(Code::AlreadyExists, message));
                }
                None => {}
            }
            let settings = crate::catalog::checked_settings(&table)?;
            match self.create_dataset(&Dataset::new(place.dataset)).await {
                Err(status) if status.code() != Code::AlreadyExists => return Err(status),
                _ => {}
            }
            place.parent.iter().for_each(|parent| parent.table.guard(&mut txn));
            let finish = |record: &mut TableRecord| {
                (record.declared, record.is_muted) = (Some(declared), true);
                configure(record);
            };
            match self.try_create(txn, &table, settings, finish).await {
                Ok(Some(record)) => return Ok(Located { name: table.name, table: record }),
                Ok(None) => {}
                Err(status) if status.code() == Code::AlreadyExists => {
                    // Unless it is another table with the same id, the next round finds it.
                    if self.find_in(table.name.dataset(), &place.name).await?.is_none() {
                        return Err(status);
                    }
                }
                Err(status) => return Err(status),
            }
        }
    }

    /// `a.b` is a child if there is a table `a`, and otherwise a table in the dataset `a`.
    async fn place(&self, home: &DatasetName, text: &str) -> Result<Place> {
        let (namespace, path) = split_namespace(home, text)?;
        let (dataset, name) = match path.rsplit_once('.') {
            None => (namespace.unwrap_or_else(|| home.clone()), path),
            Some((first, own)) => {
                let parent = &text[..text.len() - own.len() - 1];
                if namespace.is_none()
                    && !first.contains('.')
                    && self.find_in(home, first).await?.is_none()
                {
                    (dataset_of(home.project(), Some(first))?, own)
                } else {
                    let parent = self.locate(home, parent).await?;
                    let name = format!("{}.{own}", parent.created_name());
                    return Ok(Place {
                        dataset: parent.name.dataset().clone(),
                        parent: Some(parent),
                        name,
                    });
                }
            }
        };
        Ok(Place { dataset: self.as_spelled(dataset).await?, parent: None, name: name.into() })
    }

    /// The dataset as it was created, if it exists in another case only.
    async fn as_spelled(&self, dataset: DatasetName) -> Result<DatasetName> {
        let ids = self.spellings(&datasets_prefix(dataset.project()), dataset.id()).await?;
        match ids.first().filter(|_| ids.iter().all(|id| id != dataset.id())) {
            Some(id) => DatasetName::new(dataset.project(), id).map_err(invalid),
            None => Ok(dataset),
        }
    }
}

/// The BigQuery table that a statement asks for, and what the statement says beyond that.
fn define(create: &Create, place: &Place) -> Result<(Table, Declared)> {
    let (mut fields, mut columns, mut key) = (Vec::new(), Vec::new(), Vec::new());
    let mut shard_columns = create.shard_columns.unwrap_or(create.key.len());
    if let Some(Located { table: parent, name }) = &place.parent {
        if create.shard_columns.is_some() {
            return Err(invalid("a child table has its parent's shard key; leave SHARD out"));
        }
        if parent.primary_key().is_empty() {
            return Err(invalid(format!("{name} has no primary key, so it can have no child")));
        }
        let described = parent.columns();
        for index in parent.schema.key_columns(&parent.primary_key()).map_err(invalid)? {
            let mut field = parent.schema.fields()[index].clone().required();
            field.default = None;
            columns.push(Column { default: None, ..described[index].clone() });
            key.push(field.name.clone());
            fields.push(field);
        }
        shard_columns = parent.shard_key().len();
    }
    let inherited_columns = key.len();
    for name in &create.key {
        let unknown = || invalid(format!("{name} is in the primary key, but is no column"));
        key.push(Column::find(&create.columns, name).ok_or_else(unknown)?.name.clone());
    }
    check_defaults(&create.columns)?;
    for column in &create.columns {
        let field = column.field();
        let is_key = column.is_among(&key) && field.mode != Mode::Repeated;
        fields.push(if is_key { field.required() } else { field });
        columns.push(column.clone());
    }
    let id = place.dataset.table(&place.name.replace('.', CHILD_SEPARATOR)).map_err(invalid)?;
    let mut table = Table::new(id, Schema::new(fields).map_err(invalid)?).with_primary_key(key);
    table.settings.extend(create.comment.clone().map(|text| ("description".into(), text.into())));
    let (name, ttl) = (place.name.clone(), create.ttl);
    Ok((table, Declared { name, columns, inherited_columns, shard_columns, ttl }))
}
