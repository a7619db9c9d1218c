//! Turns the rows and keys of a request into a batch of a keyed table.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, Scalar};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_select::zip::zip;
use rowonce_rows::arrow::{DecodeError, Decoder};
use rowonce_rows::{Batch, JsonEncoder, Plan, Schema};
use rowonce_wire::nosql::{Error, ErrorCode};
use rowonce_wire::nson::{Map, Value};

use super::Result;
use super::declared::Column;
use super::names::Located;
use super::values::Fitter;
use crate::defaults::ColumnDefault;
use crate::invalid;
use crate::records::TableRecord;
use crate::sql::literal::json_as_text;

/// Measured as JSON.
const MAX_ROW_BYTES: usize = 10 << 20;

/// Gathers the rows of one table.
pub(super) struct Form {
    pub(super) found: Located,
    columns: Vec<Column>,
    key: Vec<usize>,
    plan: Plan,
    encoder: JsonEncoder,
    batch: Batch,
    /// For each column, the rows that take its default.
    defaulted: Vec<Vec<usize>>,
}

/// Rows in the form of the log, without its extra columns.
pub(super) struct Fitted {
    pub(super) found: Located,
    pub(super) rows: RecordBatch,
    /// Equal where keys are.
    identities: Rows,
}

impl Form {
    pub(super) fn new(found: Located) -> Result<Self> {
        let (schema, mut columns) = (&found.table.schema, found.table.columns());
        let key = key_columns(&found)?;
        key.iter().for_each(|&index| columns[index].not_null = true);
        let sent = Schema::new(schema.fields().iter().map(json_as_text)).map_err(invalid)?;
        let plan = Plan::new(&sent.relaxed(|_| true));
        let (encoder, defaulted) = (JsonEncoder::new(&plan), vec![Vec::new(); columns.len()]);
        Ok(Self { found, columns, key, plan, encoder, batch: Batch::new(), defaulted })
    }

    /// Returns the row's index.
    pub(super) fn push_row(&mut self, row: &Map, is_exact: bool) -> Result<usize> {
        let (mut fitter, fields) = (Fitter::new(is_exact), self.found.table.schema.fields());
        let values = fitter.match_up(row, &self.columns).map_err(|why| refusal("row", &why))?;
        let mut members = Vec::new();
        for (index, (value, field)) in values.into_iter().zip(fields).enumerate() {
            match value {
                None if ColumnDefault::of(field)?.is_some() => {
                    self.defaulted[index].push(self.batch.len());
                }
                _ => {
                    members.push((value.unwrap_or(&Value::Null), &self.columns[index], Some(field)))
                }
            }
        }
        fitter.members(members.into_iter()).map_err(|why| refusal("row", &why))?;
        self.push(&fitter.json)
    }

    /// Adds a row that has only its key, and returns its index.
    pub(super) fn push_key(&mut self, key: &Map) -> Result<usize> {
        let (mut fitter, fields) = (Fitter::new(true), self.found.table.schema.fields());
        let columns: Vec<_> = self.key.iter().map(|&index| self.columns[index].clone()).collect();
        let values = fitter.match_up(key, &columns).map_err(|why| {
            let names = self.found.table.primary_key().join(", ");
            refusal("key", &format!("{why}; a key has exactly these fields: {names}"))
        })?;
        let members = values.into_iter().flatten().zip(&columns).zip(&self.key);
        let members =
            members.map(|((value, column), &index)| (value, column, Some(&fields[index])));
        fitter.members(members).map_err(|why| refusal("key", &why))?;
        self.push(&fitter.json)
    }

    pub(super) fn finish(mut self) -> Result<Fitted> {
        let schema = &self.found.table.schema;
        let decoder = Decoder::new(&schema.relaxed(|_| true), self.plan.descriptor());
        let batch =
            decoder.map_err(invalid)?.decode(&self.batch.take()).map_err(|error| match error {
                DecodeError::Rows(bad) => invalid(bad.first().map_or("", |row| &row.message)),
                other => invalid(other),
            })?;
        let ((form, mut arrays, rows), now) = (batch.into_parts(), jiff::Timestamp::now());
        for ((array, field), defaulted) in
            arrays.iter_mut().zip(schema.fields()).zip(self.defaulted)
        {
            let default = (!defaulted.is_empty()).then(|| ColumnDefault::of(field)).transpose()?;
            let Some(default) = default.flatten() else { continue };
            let mask = (0..rows).map(|row| defaulted.binary_search(&row).is_ok());
            let mask = BooleanArray::new(mask.collect(), None);
            let filled = match default.values(rows, now) {
                one if one.len() == 1 => zip(&mask, &Scalar::new(one), array),
                each => zip(&mask, &each, array),
            };
            *array = filled.map_err(invalid)?;
        }
        Fitted::new(self.found, RecordBatch::try_new(form, arrays).map_err(invalid)?)
    }

    fn push(&mut self, json: &str) -> Result<usize> {
        if json.len() > MAX_ROW_BYTES {
            let problem = format!("the row has {} bytes as JSON; the limit is 10 MiB", json.len());
            return Err(Error::new(ErrorCode::ROW_SIZE_LIMIT, problem));
        }
        self.encoder.encode(json.as_bytes(), &mut self.batch).map_err(invalid)?;
        Ok(self.batch.len() - 1)
    }
}

impl Fitted {
    /// `rows` has at least the columns of the key.
    pub(super) fn new(found: Located, rows: RecordBatch) -> Result<Self> {
        let fields = found.table.schema.fields();
        let key =
            key_columns(&found)?.into_iter().map(|at| rows.schema_ref().index_of(&fields[at].name));
        let key = key.collect::<std::result::Result<Vec<_>, _>>().map_err(invalid)?;
        let keys = rows.project(&key).map_err(invalid)?;
        let sorted = keys.columns().iter().map(|it| SortField::new(it.data_type().clone()));
        let converter = RowConverter::new(sorted.collect()).map_err(invalid)?;
        let identities = converter.convert_columns(keys.columns()).map_err(invalid)?;
        Ok(Self { found, rows, identities })
    }

    /// Fails if the rows no longer suit their table, which may have gained columns though.
    pub(super) fn check_current(&self, now: &TableRecord) -> Result<()> {
        let Located { name, table } = &self.found;
        if now.generation == table.generation && now.primary_key() == table.primary_key() {
            return Ok(());
        }
        let problem = format!("the schema or the key of {name} was replaced meanwhile; try again");
        Err(Error::new(ErrorCode::TABLE_NOT_READY, problem))
    }

    pub(super) fn identity(&self, row: usize) -> Arc<[u8]> {
        self.identities.row(row).data().into()
    }
}

fn key_columns(Located { name, table }: &Located) -> Result<Vec<usize>> {
    let key = table.schema.key_columns(&table.primary_key()).map_err(invalid)?;
    if key.is_empty() {
        return Err(Error::from(invalid(format!(
            "{name} has no primary key, which puts, gets and deletes need; \
             give it one, or append to it through BigQuery's APIs"
        ))));
    }
    Ok(key)
}

fn refusal(what: &str, why: &str) -> Error {
    invalid(format_args!("in the {what}, the field {}", why.trim_start_matches('.'))).into()
}
