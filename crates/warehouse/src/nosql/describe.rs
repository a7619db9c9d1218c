//! Any table in Oracle's terms: its DDL and its schema as JSON.

use std::fmt::Write;

use rowonce_wire::DatasetName;
use rowonce_wire::nosql::{Limits, TableResult, TableState};
use serde_json::{Value, json};

use super::declared::{Column, Constant, Kind};
use super::names::Located;
use crate::records::TableRecord;

impl Located {
    /// Its name in the result finds it again from the compartment `home`.
    pub(super) fn describe(&self, home: &DatasetName) -> TableResult {
        let limits = |[read_units, write_units, storage_gb, mode]: [i32; 4]| Limits {
            read_units,
            write_units,
            storage_gb,
            mode,
        };
        let (name, columns) = (self.name_from(home), self.table.columns());
        TableResult {
            state: TableState::Active,
            ocid: Some(self.ocid()),
            compartment: Some(self.compartment().into()),
            limits: self.table.limits.map(limits),
            ddl: Some(self.ddl(&name, &columns)),
            schema: Some(self.schema_json(&columns).to_string()),
            operation_id: None,
            name,
        }
    }

    fn name_from(&self, home: &DatasetName) -> String {
        match self.compartment().eq_ignore_ascii_case(home.id()) {
            true => self.created_name().into(),
            false => format!("{}.{}", self.compartment(), self.created_name()),
        }
    }

    fn ddl(&self, name: &str, columns: &[Column]) -> String {
        let (table, key) = (&self.table, self.table.primary_key());
        let (inherited, key) =
            key.split_at(table.declaration().map_or(0, |it| it.inherited_columns));
        let own = columns.iter().filter(|column| !column.is_among(inherited));
        let show =
            |it: &Column| Column { not_null: it.not_null && !it.is_among(key), ..it.clone() };
        let mut items: Vec<_> = own.map(|column| show(column).to_string()).collect();
        let shard = if inherited.is_empty() { table.shard_key() } else { Vec::new() };
        let rest = key[shard.len()..].iter().cloned();
        let shard = (!shard.is_empty()).then(|| format!("SHARD({})", shard.join(", ")));
        if !key.is_empty() {
            let parts: Vec<_> = shard.into_iter().chain(rest).collect();
            items.push(format!("PRIMARY KEY({})", parts.join(", ")));
        }
        let comment = table.settings.get("description").map(|text| format!(" COMMENT {text}"));
        let mut ddl =
            format!("CREATE TABLE {name}{} ({})", comment.unwrap_or_default(), items.join(", "));
        if let Some(ttl) = table.declaration().and_then(|declared| declared.ttl) {
            write!(ddl, " USING TTL {ttl}").expect("a string takes any text");
        }
        ddl
    }

    fn schema_json(&self, columns: &[Column]) -> Value {
        let (table, name) = (&self.table, self.created_name());
        let parent = name.rsplit_once('.').map(|(parent, _)| parent);
        without_nulls(json!({
            "json_version": 1,
            "type": "table",
            "name": name.rsplit('.').next(),
            "parent": parent,
            "comment": table.settings.get("description"),
            "ttl": table.declaration().and_then(|it| it.ttl).map(|ttl| ttl.to_string()),
            "fields": columns.iter().map(column_json).collect::<Value>(),
            "primaryKey": table.primary_key(),
            "shardKey": table.shard_key(),
        }))
    }
}

impl TableRecord {
    /// One for each column of the schema, in its order.
    pub(super) fn columns(&self) -> Vec<Column> {
        let declared = self.declaration().map_or(&[][..], |declared| &declared.columns);
        self.schema.fields().iter().map(|field| Column::of(field, declared)).collect()
    }
}

fn column_json(column: &Column) -> Value {
    let mut json = kind_json(&column.kind);
    json["name"] = json!(column.name);
    json["nullable"] = json!(!column.not_null);
    json["comment"] = json!(column.comment);
    json["default"] = match &column.default {
        Some(Constant::Boolean(value)) => json!(value),
        // A double would round it.
        Some(Constant::Number(digits)) if column.kind == Kind::Number => json!(digits),
        Some(Constant::Number(digits)) => digits.parse().unwrap_or_else(|_| json!(digits)),
        Some(Constant::Text(text)) => json!(text),
        None => Value::Null,
    };
    without_nulls(json)
}

fn kind_json(kind: &Kind) -> Value {
    let name = kind.name();
    match kind {
        Kind::Binary(Some(size)) => json!({"type": "FIXED_BINARY", "size": size}),
        Kind::Timestamp(digits) => json!({"type": name, "precision": digits}),
        Kind::Enum(symbols) => json!({"type": name, "symbols": symbols}),
        Kind::Array(element) | Kind::Map(element) => {
            json!({"type": name, "collection": kind_json(element)})
        }
        Kind::Record(fields) => {
            json!({"type": name, "fields": fields.iter().map(column_json).collect::<Value>()})
        }
        _ => json!({"type": name}),
    }
}

fn without_nulls(mut json: Value) -> Value {
    if let Value::Object(members) = &mut json {
        members.retain(|_, value| !value.is_null());
    }
    json
}
