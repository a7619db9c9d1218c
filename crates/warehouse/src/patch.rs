//! Changes to a table's schema and settings.

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_store::now_micros;
use rowonce_transport::{Result, Settings};
use serde::Deserialize;
use serde_json::Value;

use crate::invalid;
use crate::partition::check_partitioning;
use crate::records::TableRecord;

/// Properties that clients send back as they got them, and that no patch changes.
const FIXED: &[&str] = &[
    "creationTime",
    "datasetReference",
    "etag",
    "id",
    "kind",
    "lastModifiedTime",
    "location",
    "numBytes",
    "numRows",
    "schema",
    "tableReference",
    "type",
];

pub(crate) fn apply(table: &mut TableRecord, patch: &Settings) -> Result<()> {
    if let Some(schema) = patch.get("schema").filter(|schema| !schema.is_null()) {
        let schema = Schema::deserialize(schema).map_err(invalid)?;
        if !table.schema.fields().is_empty() {
            check_evolution(table.schema.fields(), schema.fields(), "")?;
        }
        crate::defaults::check(schema.fields())?;
        table.schema = schema;
    }
    let key = table.primary_key();
    let partitioning = |table: &TableRecord| {
        let by_time = table.settings.get("timePartitioning");
        by_time.map(|it| (it["field"].clone(), it["type"].as_str().unwrap_or("DAY").to_owned()))
    };
    let before = partitioning(table);
    merge(&mut table.settings, patch)?;
    if partitioning(table) != before {
        return Err(invalid("a table keeps its partitioning; copy it into a new one instead"));
    }
    check_partitioning(&table.schema, &table.settings)?;
    table.schema.key_columns(&table.primary_key()).map_err(invalid)?;
    if table.has_changes && table.primary_key() != key {
        return Err(invalid("a table that has had upserts keeps its primary key; copy it instead"));
    }
    if table.declaration().is_some() && table.primary_key() != key {
        return Err(invalid("a table that DDL made keeps its primary key; copy it instead"));
    }
    table.changed_millis = now_micros() / 1000;
    Ok(())
}

/// Labels are patched one by one, and any other property whole.
pub(crate) fn merge(settings: &mut Settings, patch: &Settings) -> Result<()> {
    for (name, value) in patch.iter().filter(|(name, _)| !FIXED.contains(&name.as_str())) {
        match (settings.get_mut(name), value) {
            (_, Value::Null) => drop(settings.remove(name)),
            (Some(Value::Object(labels)), Value::Object(changes)) if name == "labels" => {
                labels.extend(changes.clone());
                labels.retain(|_, value| !value.is_null());
            }
            _ => drop(settings.insert(name.clone(), value.clone())),
        }
    }
    *settings = crate::settings::checked(settings)?;
    Ok(())
}

/// Rows that were stored under the old schema must be valid under the new one.
fn check_evolution(old: &[Field], new: &[Field], parent: &str) -> Result<()> {
    let find = |fields: &[Field], name| {
        fields.iter().position(|it| fold_name(&it.name) == fold_name(name))
    };
    let refuse = |field: &Field, problem: &str| {
        let path = format!("{parent}{}", field.name);
        Err(invalid(format!("Provided Schema does not match the table: field {path} {problem}")))
    };
    for was in old {
        let Some(is) = find(new, &was.name).map(|index| &new[index]) else {
            return refuse(was, "is missing in the new schema; a column cannot be dropped");
        };
        if is.mode != was.mode && (was.mode, is.mode) != (Mode::Required, Mode::Nullable) {
            return refuse(was, "has changed its mode; only REQUIRED can become NULLABLE");
        }
        match (&was.kind, &is.kind) {
            (Type::Struct(old), Type::Struct(new)) => {
                check_evolution(old, new, &format!("{parent}{}.", was.name))?;
            }
            (old, new) if (old, was.max_length, was.digits) == (new, is.max_length, is.digits) => {}
            _ => return refuse(was, "has changed its type; add a new column instead"),
        }
    }
    match new.iter().find(|is| is.mode == Mode::Required && find(old, &is.name).is_none()) {
        Some(added) => refuse(added, "is new, so it cannot be REQUIRED; make it NULLABLE"),
        None => Ok(()),
    }
}
