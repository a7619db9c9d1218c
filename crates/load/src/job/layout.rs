//! A table's key, partitioning and clustering: those of a new one, and checks on one that exists.

use jiff::civil::DateTime;
use rowonce_rows::Schema;
use rowonce_rows::schema::fold_name;
use rowonce_transport::Table;
use serde_json::{Value, json};

use super::{Event, Load, LoadError};
use crate::input::InputError;

/// Each unit of partitioning, and how a decorator writes it.
const UNITS: [(&str, &str); 4] =
    [("YEAR", "YYYY"), ("MONTH", "YYYYMM"), ("DAY", "YYYYMMDD"), ("HOUR", "YYYYMMDDHH")];

/// Refuses what is wrong whatever the table and the files hold.
pub(super) fn check_arguments(load: &Load) -> Result<(), InputError> {
    let Some(partition) = &load.partition else { return Ok(()) };
    if !load.key.is_empty() {
        let problem = "upserts go to the whole table; leave out --key or the `$`";
        return Err(InputError::Usage(problem.into()));
    }
    check_partition(partition)
}

/// Refuses what may not follow the `$` of a table.
pub fn check_partition(partition: &str) -> Result<(), InputError> {
    partition_unit(partition).map(drop).ok_or_else(|| {
        InputError::Usage(format!(
            "${partition:.40} names no partition; write a time as $YYYY, $YYYYMM, $YYYYMMDD or \
             $YYYYMMDDHH"
        ))
    })
}

/// The table to create.
pub(super) fn new_table(load: &Load, schema: &Schema) -> Result<Table, LoadError> {
    let mut table = Table::new(load.table_name()?, schema.clone());
    table.settings = load.settings.clone();
    if let Some(unit) = load.partition.as_deref().and_then(partition_unit) {
        table.settings.entry("timePartitioning").or_insert(json!({ "type": unit }));
    }
    check_unit(load, &table)?;
    let clustering = table.settings.get("clustering").and_then(|it| it["fields"].as_array());
    let mut names = clustering.into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = names.find(|name| schema.position(name).is_none()) {
        let problem = format!("cannot be clustered by {name:?}; name one of its columns");
        return Err(refuse(&table, problem));
    }
    Ok(if load.key.is_empty() { table } else { table.with_primary_key(&load.key) })
}

pub(super) fn check_existing(load: &Load, table: &Table) -> Result<(), LoadError> {
    for name in ["timePartitioning", "rangePartitioning", "clustering"] {
        let (own, Some(asked)) = (table.settings.get(name), load.settings.get(name)) else {
            continue;
        };
        if own.map(essence) != Some(essence(asked)) {
            let own = own.map_or("none".into(), Value::to_string);
            let problem = format!(
                "exists, and its {name} is {own}, not {asked}; leave those flags out, or load into \
                 another table"
            );
            return Err(refuse(table, problem));
        }
    }
    check_key(load, table)?;
    check_unit(load, table)
}

fn check_key(load: &Load, table: &Table) -> Result<(), LoadError> {
    let own = table.primary_key();
    let folded = |key: &[String]| {
        key.iter().map(|name| fold_name(name)).collect::<std::collections::BTreeSet<_>>()
    };
    let problem = match (own.join(","), load.key.join(",")) {
        _ if folded(&own) == folded(&load.key) => return Ok(()),
        (own, asked) if asked.is_empty() => {
            load.tell(Event::Note(&format!(
                "the table has a primary key, but the rows are added whatever their keys; pass \
                 --key {own} to load them as upserts"
            )));
            return Ok(());
        }
        (own, _) if own.is_empty() => {
            "has no primary key, which upserts need; leave out --key, or load into a new table"
                .into()
        }
        (own, asked) => format!("has the primary key {own}, not {asked}; pass --key {own}"),
    };
    Err(refuse(table, problem))
}

fn check_unit(load: &Load, table: &Table) -> Result<(), LoadError> {
    let Some(partition) = &load.partition else { return Ok(()) };
    let own = table.settings.get("timePartitioning").map(|it| it["type"].as_str().unwrap_or("DAY"));
    let problem = match UNITS.into_iter().find(|&(unit, _)| Some(unit) == own) {
        _ if own == partition_unit(partition) => return Ok(()),
        Some((unit, pattern)) => {
            format!(
                "is partitioned by {unit}, so ${partition} is none of its own; write ${pattern}"
            )
        }
        None => format!("is not partitioned by time; leave out ${partition}"),
    };
    Err(refuse(table, problem))
}

/// The unit of a decorator that names a real time.
pub fn partition_unit(partition: &str) -> Option<&'static str> {
    let (unit, _) = UNITS.into_iter().find(|(_, pattern)| pattern.len() == partition.len())?;
    let whole = format!("{partition}{}", &"0000010100"[partition.len()..]);
    let time = DateTime::strptime("%Y%m%d%H%M", whole + "00").ok()?;
    (partition.bytes().all(|byte| byte.is_ascii_digit()) && time.year() > 0).then_some(unit)
}

/// What decides where rows lie, without the expiry and the like.
fn essence(setting: &Value) -> String {
    let unit = setting["type"].as_str().unwrap_or("DAY");
    fold_name(&json!([unit, setting["field"], setting["fields"], setting["range"]]).to_string())
}

fn refuse(table: &Table, problem: String) -> LoadError {
    LoadError::Table { table: table.name.clone(), problem }
}
