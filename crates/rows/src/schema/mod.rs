//! Table schemas, checked against BigQuery's rules when they are built.

mod field;
mod name;
mod rest;
mod storage;
mod text;

use std::collections::HashSet;
use std::sync::Arc;

pub use field::{Field, Mode, RangeOf, Rounding, Type};
pub use name::{fold_name, is_plain_name, legal_name};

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
