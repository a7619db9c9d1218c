//! Where a job's rows go, and what becomes of the rows that are there.

use arrow_array::{RecordBatch, UInt8Array};
use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_store::Txn;
use rowonce_transport::{Result, Settings, Table, TableApi};
use rowonce_wire::{Code, DatasetName, Status, TableName};
use serde_json::{Value, json};

use crate::defaults::ColumnDefault;
use crate::staging::{Placement, Staging};
use crate::stored::damaged;
use crate::{Warehouse, invalid};

/// What a job passes on to a table that it creates.
const TABLE_SETTINGS: [&str; 3] = ["timePartitioning", "rangePartitioning", "clustering"];

pub(super) struct Destination {
    pub(super) name: TableName,
    /// What follows the `$`.
    partition: Option<String>,
    disposition: Disposition,
    may_create: bool,
    may_add_columns: bool,
    may_relax_columns: bool,
    pub(super) settings: Settings,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Disposition {
    Empty,
    Append,
    Truncate,
    TruncateData,
}

/// Rows on their way to a destination.
pub(super) struct Write {
    pub(super) staging: Staging,
    defaults: Vec<(String, ColumnDefault)>,
    /// The log and its end, which a write into an empty table depends on.
    empty_at: Option<(String, u64)>,
}

impl Destination {
    /// Reads the `query`, `load` or `copy` part of a job's configuration.
    pub(super) fn new(project: &str, config: &Value, otherwise: Disposition) -> Result<Self> {
        let (name, partition) = table_reference(project, &config["destinationTable"])?;
        let disposition = match config["writeDisposition"].as_str() {
            None => otherwise,
            Some("WRITE_EMPTY") => Disposition::Empty,
            Some("WRITE_APPEND") => Disposition::Append,
            Some("WRITE_TRUNCATE") => Disposition::Truncate,
            Some("WRITE_TRUNCATE_DATA") => Disposition::TruncateData,
            Some(other) => return Err(invalid(format!("{other:.40} is no writeDisposition"))),
        };
        let updates = config["schemaUpdateOptions"].as_array().map_or(&[][..], Vec::as_slice);
        let given = TABLE_SETTINGS.into_iter().filter(|name| !config[name].is_null());
        Ok(Self {
            name,
            partition,
            disposition,
            may_create: config["createDisposition"] != "CREATE_NEVER",
            may_add_columns: updates.contains(&json!("ALLOW_FIELD_ADDITION")),
            may_relax_columns: updates.contains(&json!("ALLOW_FIELD_RELAXATION")),
            settings: given.map(|name| (name.into(), config[name].clone())).collect(),
        })
    }

    /// Creates the table if it is missing, and returns its creation time if it did.
    pub(super) async fn create(&self, warehouse: &Warehouse, rows: &Schema) -> Result<Option<i64>> {
        if !self.may_create {
            return Ok(None);
        }
        let mut table = Table::new(self.name.clone(), rows.clone());
        table.settings = self.settings.clone();
        if let Some(partition) = &self.partition {
            let unit = ["YEAR", "MONTH", "DAY", "HOUR"][(partition.len() / 2).clamp(2, 5) - 2];
            table.settings.entry("timePartitioning").or_insert(json!({ "type": unit }));
        }
        match warehouse.table(&self.name).await {
            Err(missing) if missing.code() == Code::NotFound => {}
            found => return found.map(|_| None),
        }
        match warehouse.create_table(&table).await {
            Err(raced) if raced.code() == Code::AlreadyExists => Ok(None),
            created => created.map(|table| table.created_millis),
        }
    }

    pub(super) async fn begin(&self, warehouse: &Warehouse, rows: &Schema) -> Result<Write> {
        let snapshot = warehouse.snapshot(&self.name, None).await?;
        if self.disposition == Disposition::Empty && warehouse.count(&snapshot).await? > 0 {
            let problem =
                format!("Already Exists: Table {} has rows; set a writeDisposition", self.name);
            return Err(Status::new(Code::AlreadyExists, problem));
        }
        let placement = match (self.disposition, self.partition.clone()) {
            (Disposition::Empty | Disposition::Append, None) => Placement::Append,
            (Disposition::Empty | Disposition::Append, Some(it)) => {
                Placement::AppendToPartition(it)
            }
            (Disposition::Truncate, None) => Placement::Replace(rows.clone()),
            (Disposition::TruncateData, None) => Placement::Truncate,
            (_, Some(partition)) => Placement::ReplacePartition(partition),
        };
        if !matches!(placement, Placement::Replace(_)) {
            let table = &snapshot.shape.schema;
            let fields = self.fit(table.fields(), rows.fields(), "")?;
            if fields != table.fields() {
                let schema = json!(Schema::new(fields).map_err(invalid)?);
                let patch = Settings::from_iter([("schema".into(), schema)]);
                warehouse.patch_table(&self.name, &patch, None).await?;
            }
        }
        let staging = warehouse.stage(&self.name, placement).await?;
        let mut defaults = Vec::new();
        for field in staging.schema().fields().iter().filter(|it| rows.position(&it.name).is_none())
        {
            defaults.extend(ColumnDefault::of(field)?.map(|default| (field.name.clone(), default)));
        }
        let must_be_empty = self.disposition == Disposition::Empty;
        let empty_at = must_be_empty.then_some((snapshot.log, snapshot.moment.rows));
        Ok(Write { staging, defaults, empty_at })
    }

    /// The table's columns, changed as far as the job may change them to take the rows.
    fn fit(&self, table: &[Field], rows: &[Field], parent: &str) -> Result<Vec<Field>> {
        if table.is_empty() {
            return Ok(rows.to_vec());
        }
        let refuse = |field: &Field, problem: &str| {
            let (table, name) = (&self.name, &field.name);
            invalid(format!(
                "Provided Schema does not match Table {table}: {parent}{name} {problem}"
            ))
        };
        let is_named = |a: &Field, b: &Field| fold_name(&a.name) == fold_name(&b.name);
        let mut fitted = table.to_vec();
        for column in &mut fitted {
            let given = rows.iter().find(|given| is_named(given, column));
            if column.mode == Mode::Required && given.is_none_or(|it| it.mode == Mode::Nullable) {
                if self.may_relax_columns {
                    column.mode = Mode::Nullable;
                } else if given.is_none() && column.default.is_none() {
                    return Err(refuse(column, "is REQUIRED, and the rows lack it"));
                }
            }
            let Some(given) = given else { continue };
            let limits = |field: &Field| (field.max_length, field.digits);
            match (&column.kind, &given.kind) {
                _ if (column.mode == Mode::Repeated) != (given.mode == Mode::Repeated) => {
                    return Err(refuse(column, "is an array on only one side"));
                }
                (Type::Struct(ours), Type::Struct(theirs)) => {
                    let path = format!("{parent}{}.", column.name);
                    column.kind = Type::Struct(self.fit(ours, theirs, &path)?);
                }
                (ours, theirs) if ours != theirs => {
                    return Err(refuse(column, &format!("has the type {ours}, not {theirs}")));
                }
                _ if limits(column) != (None, None) && limits(column) != limits(given) => {
                    return Err(refuse(column, "has a length or precision that the rows lack"));
                }
                _ => {}
            }
        }
        for new in rows.iter().filter(|given| !table.iter().any(|column| is_named(given, column))) {
            if !self.may_add_columns {
                return Err(refuse(new, "is no column; set ALLOW_FIELD_ADDITION to add it"));
            }
            let mut new = new.clone();
            new.mode = if new.mode == Mode::Repeated { new.mode } else { Mode::Nullable };
            fitted.push(new);
        }
        Ok(fitted)
    }
}

impl Write {
    pub(super) fn truncation(staging: Staging) -> Self {
        Self { staging, defaults: Vec::new(), empty_at: None }
    }

    pub(super) async fn add(&mut self, batch: RecordBatch) -> Result<()> {
        let names = batch.schema_ref().fields().iter().map(|field| field.name().clone());
        let mut columns: Vec<_> = names.zip(batch.columns().iter().cloned()).collect();
        for (name, default) in &self.defaults {
            let mut values = default.values(batch.num_rows(), jiff::Timestamp::now());
            if values.len() == 1 {
                let firsts = UInt8Array::from_value(0, batch.num_rows());
                values = arrow_select::take::take(&values, &firsts, None).map_err(damaged)?;
            }
            columns.push((name.clone(), values));
        }
        self.staging.write(RecordBatch::try_from_iter(columns).map_err(damaged)?).await
    }

    /// Like [`Staging::publish`].
    pub(super) async fn publish(&mut self, warehouse: &Warehouse, mut txn: Txn) -> Result<bool> {
        if let Some((log, rows)) = &self.empty_at {
            if warehouse.store.head(log).await.map_err(crate::store_status)?.rows != *rows {
                let problem = "Already Exists: the table got rows while the job ran";
                return Err(Status::new(Code::AlreadyExists, problem));
            }
            txn.guard_log_end(log, *rows);
        }
        self.staging.publish(txn).await
    }
}

/// A table, and the partition that its decorator names.
pub(super) fn table_reference(project: &str, given: &Value) -> Result<(TableName, Option<String>)> {
    let (Some(dataset), Some(id)) = (given["datasetId"].as_str(), given["tableId"].as_str()) else {
        return Err(invalid("the job lacks a table reference with a datasetId and a tableId"));
    };
    let (id, partition) = id.split_once('$').map_or((id, None), |(id, it)| (id, Some(it.into())));
    let dataset = DatasetName::new(given["projectId"].as_str().unwrap_or(project), dataset);
    Ok((dataset.and_then(|dataset| dataset.table(id)).map_err(invalid)?, partition))
}

pub(super) fn to_reference(table: &TableName) -> Value {
    let dataset = table.dataset();
    json!({"projectId": dataset.project(), "datasetId": dataset.id(), "tableId": table.id()})
}
