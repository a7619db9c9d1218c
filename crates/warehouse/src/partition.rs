//! One time partition of a table, as a decorator such as `$20240229` names it.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use jiff::civil::DateTime;
use jiff::{Span, ToSpan};
use rowonce_rows::schema::fold_name;
use rowonce_rows::value::DAY_MICROS;
use rowonce_rows::{Mode, Schema, Type};
use rowonce_transport::{Result, Settings};
use serde::{Deserialize, Serialize};

use crate::invalid;
use crate::log::columns::Extra;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partition {
    /// None for a table that is partitioned by ingestion time.
    pub(crate) column: Option<String>,
    /// Since 1970, in UTC.
    pub(crate) micros: Range<i64>,
}

/// A table's `timePartitioning`.
struct Partitioning<'a> {
    column: Option<&'a str>,
    unit: Span,
    pattern: &'static str,
}

impl Partition {
    /// Reads what follows the `$`, which must be in the table's own unit.
    pub(crate) fn parse(decorator: &str, settings: &Settings) -> Result<Self> {
        let Partitioning { column, unit, pattern } = Partitioning::of(settings)?
            .ok_or_else(|| invalid("the table is not partitioned by time; leave out the `$`"))?;
        let start = || {
            if decorator.len() != pattern.len() || !decorator.bytes().all(|b| b.is_ascii_digit()) {
                return None;
            }
            let part = |at, or| decorator.get(at..at + 2).map_or(Some(or), |it| it.parse().ok());
            let year = decorator[..4].parse().ok().filter(|&year| year > 0)?;
            DateTime::new(year, part(4, 1)?, part(6, 1)?, part(8, 0)?, 0, 0, 0).ok()
        };
        let start = start().ok_or_else(|| {
            invalid(format!("{decorator:.40} is no partition of this table; write it as {pattern}"))
        })?;
        let epoch = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
        let micros = |time: DateTime| time.duration_since(epoch).as_micros() as i64;
        let end = start.checked_add(unit).map_or(i64::MAX, micros);
        Ok(Self { column: column.map(fold_name), micros: micros(start)..end })
    }

    /// Whether each row lies in the partition. By ingestion time, that takes the log's columns.
    pub(crate) fn holds(&self, batch: &RecordBatch) -> Vec<bool> {
        let inside = |micros: Option<i64>| micros.is_some_and(|at| self.micros.contains(&at));
        let Some(name) = &self.column else {
            let times = Extra::Partition.times(batch).iter().zip(Extra::Committed.times(batch));
            return times.map(|(named, committed)| inside(named.or(committed))).collect();
        };
        let index = batch.schema_ref().fields().iter().position(|it| fold_name(it.name()) == *name);
        let column = index.map(|index| batch.column(index));
        if let Some(days) = column.and_then(|it| it.as_primitive_opt::<Date32Type>()) {
            return days
                .iter()
                .map(|day| inside(day.map(|it| i64::from(it) * DAY_MICROS)))
                .collect();
        }
        match column.and_then(|it| it.as_primitive_opt::<TimestampMicrosecondType>()) {
            Some(times) => times.iter().map(inside).collect(),
            None => vec![false; batch.num_rows()],
        }
    }
}

impl<'a> Partitioning<'a> {
    fn of(settings: &'a Settings) -> Result<Option<Self>> {
        let Some(setting) = settings.get("timePartitioning") else { return Ok(None) };
        let (unit, pattern) = match setting["type"].as_str().unwrap_or("DAY") {
            "YEAR" => (1.year(), "YYYY"),
            "MONTH" => (1.month(), "YYYYMM"),
            "DAY" => (1.day(), "YYYYMMDD"),
            "HOUR" => (1.hour(), "YYYYMMDDHH"),
            _ => return Err(invalid("timePartitioning's type must be HOUR, DAY, MONTH or YEAR")),
        };
        Ok(Some(Self { column: setting["field"].as_str(), unit, pattern }))
    }
}

/// Checks that a table can be partitioned as its settings say.
pub(crate) fn check_partitioning(schema: &Schema, settings: &Settings) -> Result<()> {
    let Some(name) = Partitioning::of(settings)?.and_then(|it| it.column) else { return Ok(()) };
    if schema.fields().is_empty() {
        return Ok(());
    }
    let field = schema.position(name).map(|index| &schema.fields()[index]);
    match field.filter(|field| field.mode != Mode::Repeated).map(|field| &field.kind) {
        Some(Type::Date | Type::DateTime | Type::Timestamp) => Ok(()),
        _ => Err(invalid(format!(
            "timePartitioning names {name:?}, which is no top-level DATE, DATETIME or TIMESTAMP"
        ))),
    }
}
