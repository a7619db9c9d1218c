//! Get, put, delete and write multiple.

use std::collections::HashMap;
use std::time::Duration;

use rowonce_rows::value::check_json;
use rowonce_store::now_micros;
use rowonce_wire::DatasetName;
use rowonce_wire::nosql::{
    Condition, Error, ErrorCode, Response, Row, Write, WriteOperation, WriteResult,
};
use rowonce_wire::nson::Map;

use super::Result;
use super::ddl::parse_ttl;
use super::form::Form;
use super::names::Located;
use super::round::{Action, Done, Job, Step, version};
use crate::{Warehouse, invalid, workers};

const MAX_OPERATIONS: usize = 1000;
const MAX_METADATA_BYTES: usize = 64 << 10;
/// For a request that gives none.
const DEFAULT_TIMEOUT_MS: u32 = 5000;

/// What the result of a write is to have.
struct Wanted {
    table: usize,
    is_put: bool,
    return_row: bool,
    is_by_version: bool,
}

impl Warehouse {
    pub(super) async fn get_row(&self, found: Located, key: Map) -> Result<Option<Row>> {
        let fit = move || {
            let mut form = Form::new(found)?;
            form.push_key(&key).and_then(|_| form.finish())
        };
        let key = workers::run(fit).await??;
        let row = self.current_row(&key).await?;
        Ok(row.filter(|row| row.expires_ms.is_none_or(|end| end > now_micros() / 1000)))
    }

    pub(super) async fn write_one(
        &self,
        home: &DatasetName,
        table: &str,
        write: Write,
        timeout_ms: u32,
    ) -> Result<WriteResult> {
        let operations = vec![WriteOperation { table: None, write, abort_on_failure: true }];
        match self.write_multiple(home, Some(table), operations, timeout_ms).await? {
            Response::WriteAborted { result, .. } => Ok(result),
            Response::WriteMultiple(mut results) => Ok(results.remove(0)),
            _ => unreachable!("a write has one of these two answers"),
        }
    }

    pub(super) async fn write_multiple(
        &self,
        home: &DatasetName,
        table: Option<&str>,
        operations: Vec<WriteOperation>,
        timeout_ms: u32,
    ) -> Result<Response> {
        if operations.len() > MAX_OPERATIONS {
            let problem =
                format!("write multiple takes up to {MAX_OPERATIONS} operations; split it");
            return Err(Error::new(ErrorCode::BATCH_COUNT_LIMIT, problem));
        }
        let (mut tables, mut by_name, mut wanted) =
            (Vec::<Located>::new(), HashMap::new(), Vec::new());
        for operation in &operations {
            let name = operation.table.as_deref().or(table);
            let name = name.ok_or_else(|| invalid("each operation must name a table"))?;
            if !by_name.contains_key(name) {
                let found = self.locate(home, name).await?;
                let known = tables.iter().position(|it| it.table.id == found.table.id);
                by_name.insert(name, known.unwrap_or(tables.len()));
                tables.extend(known.is_none().then_some(found));
            }
            wanted.push(Wanted::of(&operation.write, by_name[name]));
        }
        let (found, parts) = (tables.clone(), wanted.iter().map(|it| it.table).collect());
        let job = workers::run(move || job(found, operations, parts)).await??;
        let timeout_ms = if timeout_ms == 0 { DEFAULT_TIMEOUT_MS } else { timeout_ms };
        let outcome = self.write_in_lane(job, Duration::from_millis(timeout_ms.into())).await?;
        if let Some(&done) = outcome.steps.last().filter(|_| outcome.is_aborted) {
            let index = outcome.steps.len() - 1;
            let result = self.result(&tables, &wanted[index], done).await;
            return Ok(Response::WriteAborted { index: index as u32, result });
        }
        let mut results = Vec::new();
        for (wanted, done) in wanted.iter().zip(outcome.steps) {
            results.push(self.result(&tables, wanted, done).await);
        }
        Ok(Response::WriteMultiple(results))
    }

    async fn result(&self, tables: &[Located], wanted: &Wanted, done: Done) -> WriteResult {
        let (found, success) = (&tables[wanted.table], done.written.is_some());
        let version = done.written.filter(|_| wanted.is_put).map(|at| version(&found.table.id, at));
        // A caller whose version matched has the row already.
        let existing = match done
            .found
            .filter(|_| wanted.return_row && !(success && wanted.is_by_version))
        {
            // The write has happened, so failing to read the old row must not fail it.
            Some(position) => self.row_at(found, position).await.unwrap_or_else(|error| {
                tracing::warn!(table = %found.name, %error, "a replaced row cannot be returned");
                None
            }),
            None => None,
        };
        WriteResult { success, version, existing }
    }
}

impl Wanted {
    fn of(write: &Write, table: usize) -> Self {
        let (is_put, return_row, is_by_version) = match write {
            Write::Put(put) => {
                (true, put.return_row, matches!(put.condition, Condition::IfVersion(_)))
            }
            Write::Delete(delete) => (false, delete.return_row, delete.if_version.is_some()),
        };
        Self { table, is_put, return_row, is_by_version }
    }
}

/// `parts` has the index of each operation's table.
fn job(tables: Vec<Located>, operations: Vec<WriteOperation>, parts: Vec<usize>) -> Result<Job> {
    let mut forms = tables.into_iter().map(Form::new).collect::<Result<Vec<_>>>()?;
    let (is_single, mut steps) = (operations.len() == 1, Vec::new());
    for (operation, part) in operations.into_iter().zip(parts) {
        steps.push(step(&mut forms[part], part, operation).map_err(|error| match is_single {
            true => error,
            false => Error::new(error.code, format_args!("operation {}: {error}", steps.len())),
        })?);
    }
    Ok(Job { parts: forms.into_iter().map(Form::finish).collect::<Result<_>>()?, steps })
}

fn step(form: &mut Form, part: usize, operation: WriteOperation) -> Result<Step> {
    let (row, action, metadata) = match operation.write {
        Write::Put(put) => {
            let ttl = put.ttl.as_deref().map(parse_ttl).transpose()?;
            let action = Action::Put { condition: put.condition, ttl, renew: put.update_ttl };
            (form.push_row(&put.row, put.exact_match)?, action, put.metadata)
        }
        Write::Delete(delete) => {
            let action = Action::Delete { if_version: delete.if_version };
            (form.push_key(&delete.key)?, action, delete.metadata)
        }
    };
    let is_fit =
        |json: &String| json.len() <= MAX_METADATA_BYTES && check_json(json.as_bytes()).is_ok();
    if !metadata.as_ref().is_none_or(is_fit) {
        return Err(invalid("metadata must be one JSON value of up to 64 KiB").into());
    }
    Ok(Step { row: (part, row), action, metadata, abort_on_failure: operation.abort_on_failure })
}
