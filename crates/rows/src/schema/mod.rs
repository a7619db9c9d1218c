//! Table schemas, checked against BigQuery's rules when they are built.

mod field;
mod name;
mod of_type;
mod rest;
mod storage;
mod text;

use std::collections::HashSet;
use std::sync::Arc;

pub use field::{Field, Mode, RangeOf, Rounding, Type};
pub use name::{fold_name, is_plain_name, legal_name};

use crate::change::{SEQUENCE_COLUMN, TYPE_COLUMN};

const MAX_KEY_COLUMNS: usize = 16;
/// The most columns a table may have, nested ones included.
pub const MAX_COLUMNS: usize = 10_000;
/// The most levels of STRUCT within STRUCT.
pub const MAX_DEPTH: usize = 15;

/// The columns of a table. Cheap to clone.
///
/// With serde it is the `schema` of BigQuery's REST API. [`FromStr`](std::str::FromStr) reads that
/// JSON, a bare array of its fields, or the short form `id:INT64,name:STRING`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    fields: Arc<[Field]>,
}

/// A schema that BigQuery would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// One column is wrong.
    #[error("column {column:?} {problem}")]
    Column {
        /// Its name, or its dotted path.
        column: String,
        /// What is wrong and what would be right.
        problem: String,
    },
    /// There are more than [`MAX_COLUMNS`] columns.
    #[error("the schema has more than {MAX_COLUMNS} columns; keep some in a JSON column instead")]
    TooManyColumns,
    /// The text is not a schema.
    #[error("the schema is not valid: {0}")]
    Syntax(String),
}

impl Schema {
    /// Checks names, nesting and type parameters.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self, SchemaError> {
        let fields: Arc<[Field]> = fields.into_iter().collect();
        check_level(&fields, "", 0, &mut 0)?;
        Ok(Self { fields })
    }

    /// The top-level columns, in table order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The index of the top-level column with this name, in any case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = fold_name(name);
        self.fields.iter().position(|field| fold_name(&field.name) == name)
    }

    /// Checks that these columns can be a primary key, and returns their indexes.
    #[doc(hidden)]
    pub fn key_columns(&self, key: &[String]) -> Result<Vec<usize>, SchemaError> {
        use Type::{Float64, Geography, Interval, Json, Range, Struct};
        let mut indexes = Vec::new();
        for name in key {
            let refuse = |problem| Err(SchemaError::column(name, problem));
            let Some(index) = self.position(name) else {
                return refuse("is in the primary key, but not in the table");
            };
            let Field { kind, mode, .. } = &self.fields[index];
            if matches!(kind, Float64 | Geography | Interval | Json | Range(_) | Struct(_))
                || *mode == Mode::Repeated
            {
                return refuse("cannot be in a primary key, which takes single, exact values");
            }
            if indexes.contains(&index) || indexes.len() == MAX_KEY_COLUMNS {
                return refuse("is one too many for a primary key, which has up to 16 columns");
            }
            indexes.push(index);
        }
        Ok(indexes)
    }

    /// The same, with those REQUIRED top-level columns made NULLABLE that `relax` picks.
    #[doc(hidden)]
    pub fn relaxed(&self, relax: impl Fn(&Field) -> bool) -> Self {
        self.with_modes(|field| match field.mode {
            Mode::Required if relax(field) => Mode::Nullable,
            mode => mode,
        })
    }

    /// The same with the two pseudo-columns of [`change`](crate::change) at the end. No table may
    /// have them; this describes rows on their way to one.
    pub fn with_change_columns(&self) -> Self {
        let pseudo = [TYPE_COLUMN, SEQUENCE_COLUMN].map(|name| Field::new(name, Type::String));
        Self { fields: self.fields.iter().cloned().chain(pseudo).collect() }
    }

    pub(crate) fn with_modes(&self, mode: impl Fn(&Field) -> Mode) -> Self {
        let fields = self.fields.iter().map(|field| Field { mode: mode(field), ..field.clone() });
        Self { fields: fields.collect() }
    }
}

impl SchemaError {
    fn column(column: &str, problem: impl Into<String>) -> Self {
        Self::Column { column: column.chars().take(400).collect(), problem: problem.into() }
    }
}

fn check_level(
    fields: &[Field],
    parent: &str,
    depth: usize,
    count: &mut usize,
) -> Result<(), SchemaError> {
    let mut names = HashSet::new();
    for field in fields {
        *count += 1;
        if *count > MAX_COLUMNS {
            return Err(SchemaError::TooManyColumns);
        }
        let path = format!("{parent}{}", field.name);
        let refuse = |problem: &str| SchemaError::column(&path, problem);
        name::check(&field.name).map_err(|problem| refuse(&problem))?;
        field.check_parameters().map_err(refuse)?;
        if !names.insert(fold_name(&field.name)) {
            return Err(refuse("appears twice; names must differ by more than case"));
        }
        match &field.kind {
            Type::Struct(inner) if inner.is_empty() => {
                return Err(refuse("is a STRUCT without fields; give it at least one"));
            }
            Type::Struct(_) if depth == MAX_DEPTH => {
                return Err(refuse("nests STRUCTs more than 15 deep; make it a JSON column"));
            }
            Type::Struct(inner) => check_level(inner, &format!("{path}."), depth + 1, count)?,
            _ => {}
        }
    }
    Ok(())
}
