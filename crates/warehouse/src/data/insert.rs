//! `tabledata.insertAll`: JSON rows, appended to the default stream.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rowonce_rows::schema::fold_name;
use rowonce_rows::value::parse_numeric;
use rowonce_rows::{Batch, Field, JsonEncoder, Plan, Type};
use rowonce_transport::{AppendOptions, Result, WriteApi};
use rowonce_wire::storage::append_rows_request::{MissingValueInterpretation, ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::{AppendRowsRequest, ProtoSchema};
use rowonce_wire::{Code, ProtoRows, Status, TableName};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::records::TableRecord;
use crate::{Warehouse, invalid, workers};

const MAX_BYTES: usize = 10 << 20;
const MAX_ROWS: usize = 50_000;
/// An id is remembered for one to two such spans, or for as many further ids.
const REMEMBER_FOR: Duration = Duration::from_secs(60);
const REMEMBER_IDS: usize = 500_000;

/// The `insertId`s that this process has stored lately. As at Google, they are a best effort.
#[derive(Default)]
pub(crate) struct InsertIds(Mutex<(Option<Instant>, [HashSet<u128>; 2])>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    #[serde(borrow, default)]
    rows: Vec<Row<'a>>,
    skip_invalid_rows: Option<bool>,
    ignore_unknown_values: Option<bool>,
    template_suffix: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    insert_id: Option<Value>,
    #[serde(borrow)]
    json: &'a RawValue,
}

struct Encoded {
    plan: Plan,
    rows: ProtoRows,
    ids: HashSet<u128>,
    errors: Vec<Value>,
}

impl Warehouse {
    /// Takes the body of a request, and returns that of its response.
    pub async fn insert_all(&self, name: &TableName, body: Bytes) -> Result<Value> {
        let (table, warehouse) = (self.table(name).await?, self.clone());
        let encode = move || encode(&body, &table, &warehouse.insert_ids);
        let Encoded { plan, rows, ids, errors } = workers::run(encode).await??;
        if !rows.is_empty() {
            self.append_to_default(name, &plan, rows).await?;
            // Only now, or a repeat could be acknowledged for a row that then fails.
            self.insert_ids.remember(ids);
        }
        let mut response = json!({"kind": "bigquery#tableDataInsertAllResponse"});
        if !errors.is_empty() {
            response["insertErrors"] = errors.into();
        }
        Ok(response)
    }

    async fn append_to_default(
        &self,
        name: &TableName,
        plan: &Plan,
        rows: ProtoRows,
    ) -> Result<()> {
        let writer_schema = Some(ProtoSchema { proto_descriptor: Some(plan.descriptor().clone()) });
        let request = AppendRowsRequest {
            write_stream: name.default_stream().to_string(),
            rows: Some(Rows::ProtoRows(ProtoData { writer_schema, rows: Some(rows) })),
            default_missing_value_interpretation: MissingValueInterpretation::DefaultValue.into(),
            ..AppendRowsRequest::default()
        };
        let mut responses =
            self.append_rows(AppendOptions::default(), stream::iter([request]).boxed());
        match responses.next().await.transpose()?.and_then(|response| response.response) {
            Some(Response::AppendResult(_)) => Ok(()),
            Some(Response::Error(status)) => Err(status),
            None => Err(Status::new(Code::Unavailable, "the server is stopping")),
        }
    }
}

impl InsertIds {
    fn contains(&self, id: u128) -> bool {
        self.0.lock().1.iter().any(|ids| ids.contains(&id))
    }

    fn remember(&self, ids: HashSet<u128>) {
        self.0.lock().1[0].extend(ids);
    }

    fn forget_old(&self) {
        let (since, [new, old]) = &mut *self.0.lock();
        let age = since.get_or_insert_with(Instant::now).elapsed();
        if age > REMEMBER_FOR || new.len() > REMEMBER_IDS {
            (*old, *since) = (std::mem::take(new), Some(Instant::now()));
        }
        if age > 2 * REMEMBER_FOR {
            *old = HashSet::new();
        }
    }
}

fn encode(body: &[u8], table: &TableRecord, seen: &InsertIds) -> Result<Encoded> {
    let request: Request = serde_json::from_slice(body)
        .map_err(|error| invalid(format!("the body is no insertAll request: {error}")))?;
    if request.rows.is_empty() || request.rows.len() > MAX_ROWS || body.len() > MAX_BYTES {
        return Err(invalid("a request has 1 to 50,000 rows and at most 10 MiB; split it"));
    }
    if request.template_suffix.is_some_and(|suffix| !suffix.is_empty()) {
        return Err(invalid("rowonce has no template tables; create the table and write to it"));
    }
    seen.forget_old();
    let plan = Plan::new(&table.schema.relaxed(|field| field.default.is_some()));
    let mut encoder =
        JsonEncoder::new(&plan).ignore_unknown(request.ignore_unknown_values == Some(true));
    let (mut batch, mut ids, mut errors) = (Batch::new(), HashSet::new(), BTreeMap::new());
    let (row_type, error) = (
        Type::Struct(table.schema.fields().into()),
        |reason, at: &str, message| json!([{"reason": reason, "location": at, "debugInfo": "", "message": message}]),
    );
    for (index, row) in request.rows.iter().enumerate() {
        let id = row.insert_id.as_ref().filter(|id| **id != "");
        let id = id.map(|id| xxh3_128(format!("{}/{}/{id}", table.id, table.revision).as_bytes()));
        if id.is_some_and(|id| seen.contains(id) || ids.contains(&id)) {
            continue;
        }
        let respelled = respell(row.json, &row_type);
        match encoder.encode(respelled.as_deref().unwrap_or(row.json.get()).as_bytes(), &mut batch)
        {
            Ok(()) => ids.extend(id),
            Err(bad) => {
                errors.insert(index, error("invalid", bad.column().unwrap_or(""), bad.to_string()));
            }
        }
    }
    if !errors.is_empty() && request.skip_invalid_rows != Some(true) {
        batch.clear();
        for index in 0..request.rows.len() {
            errors.entry(index).or_insert_with(|| error("stopped", "", String::new()));
        }
    }
    let errors =
        errors.into_iter().map(|(index, errors)| json!({"index": index, "errors": errors}));
    Ok(Encoded { plan, rows: batch.take(), ids, errors: errors.collect() })
}

/// This API takes JSON as a string of its text, and a TIMESTAMP as seconds too. `None` if there is
/// nothing to change, or something that the encoder will refuse.
fn respell(value: &RawValue, kind: &Type) -> Option<String> {
    let (text, own) =
        (value.get(), |it: &RawValue, kind: &Type| respell(it, kind).unwrap_or(it.get().into()));
    match (kind, text.as_bytes()[0]) {
        _ if !is_respelled(kind) => None,
        (Type::Json, b'"') => {
            let inner: String = serde_json::from_str(text).ok()?;
            // Text that is no JSON value stays a string, and so can never reach beyond its field.
            serde_json::from_str::<&RawValue>(&inner).ok().map(|inner| inner.get().into())
        }
        (Type::Json, b'{') => None,
        (_, b'[') => {
            let elements: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            let is_flat = elements.iter().all(|element| !element.get().starts_with('['));
            let elements = is_flat.then(|| elements.iter().map(|element| own(element, kind)))?;
            Some(format!("[{}]", elements.collect::<Vec<_>>().join(",")))
        }
        (Type::Timestamp, _) => {
            let nanos = parse_numeric(text.trim_matches('"').as_bytes()).ok()?;
            let micros = i64::try_from((nanos + 500).div_euclid(1000)).ok()?;
            let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
            Some(format!(
                "\"{}Z\"",
                epoch.checked_add(jiff::SignedDuration::from_micros(micros)).ok()?
            ))
        }
        (Type::Struct(fields), b'{') => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let member = |(name, value): (&String, &&RawValue)| {
                let folded = fold_name(name);
                let mut special = fields.iter().filter(|field| is_respelled(&field.kind));
                let field = special.find(|field: &&Field| fold_name(&field.name) == folded);
                format!("{}:{}", json!(name), own(value, field.map_or(&Type::Bool, |it| &it.kind)))
            };
            Some(format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(",")))
        }
        _ => None,
    }
}

fn is_respelled(kind: &Type) -> bool {
    match kind {
        Type::Struct(fields) => fields.iter().any(|field| is_respelled(&field.kind)),
        _ => matches!(kind, Type::Json | Type::Timestamp),
    }
}
