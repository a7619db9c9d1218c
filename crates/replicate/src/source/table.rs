//! A source's tables and columns.

use std::collections::HashSet;
use std::fmt;

use rowonce_rows::Type;
use serde::{Deserialize, Serialize};

/// A table's name, exactly as the source spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId {
    /// The schema, or MySQL's database.
    pub schema: String,
    /// The table.
    pub name: String,
}

/// A table as the catalog has it. The engine copies it again when this changes in a way that
/// changes rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    /// Its name.
    pub id: TableId,
    /// In the table's order.
    pub columns: Vec<Column>,
    /// The columns that tell rows apart, which every change in the log has. Empty if none do.
    pub key: Vec<String>,
    /// Outlasts a rename, and differs once the table is made anew. Empty if the source has none.
    pub identity: String,
    /// Changes when rows may have changed without row events, as by a rewriting ALTER or a detached
    /// partition. Empty if the log tells of all that by [`Event::Rewritten`](super::Event).
    ///
    /// One that begins with `+` is a list of words, and changes only by losing one of them.
    pub revision: String,
    /// Whether a table that appears under this name has all its rows in the log.
    pub is_logged_from_birth: bool,
    /// Why it cannot be replicated, with the way out.
    pub problem: Option<String>,
    /// What its user should know, such as that cascades are not logged.
    pub warnings: Vec<String>,
}

/// A column as the catalog has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type in the source's words, with its length or digits, such as `numeric(10,2)`.
    pub source_type: String,
    /// None if it cannot be replicated, which leaves it out with a warning.
    pub kind: Option<Kind>,
    /// Whether it takes NULL.
    pub nullable: bool,
    /// Whether adding it may have given the rows before it a value.
    pub fills_old_rows: bool,
}

/// The BigQuery type of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[allow(missing_docs, reason = "BigQuery defines them")]
pub enum Kind {
    Bool,
    Int64,
    Float64,
    Numeric,
    BigNumeric,
    String,
    Bytes,
    Date,
    Time,
    DateTime,
    Timestamp,
    Interval,
    Json,
}

/// The cells of a table's rows at one place in the log. Share one for as long as it holds: the
/// engine compares the pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The table's name at that place.
    pub table: TableId,
    /// The name and type of each cell, as the catalog would have given them then.
    pub columns: Vec<(String, Option<Kind>)>,
}

impl Table {
    /// Whether its revision vouches for all that an earlier description's did.
    pub(crate) fn extends(&self, earlier: &Self) -> bool {
        let words: HashSet<_> = self.revision.split(' ').collect();
        self.revision == earlier.revision
            || earlier.revision.starts_with('+')
                && earlier.revision.split(' ').all(|word| words.contains(word))
    }
}

impl TableId {
    /// A name from its parts.
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Self {
        Self { schema: schema.into(), name: name.into() }
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl Kind {
    /// The narrowest type that holds every decimal of this precision and scale.
    pub fn of_decimal(precision: i32, scale: i32) -> Self {
        match (precision - scale, scale) {
            (..=29, ..=9) => Self::Numeric,
            (..=38, ..=38) => Self::BigNumeric,
            _ => Self::String,
        }
    }
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Bool => Self::Bool,
            Kind::Int64 => Self::Int64,
            Kind::Float64 => Self::Float64,
            Kind::Numeric => Self::Numeric,
            Kind::BigNumeric => Self::BigNumeric,
            Kind::String => Self::String,
            Kind::Bytes => Self::Bytes,
            Kind::Date => Self::Date,
            Kind::Time => Self::Time,
            Kind::DateTime => Self::DateTime,
            Kind::Timestamp => Self::Timestamp,
            Kind::Interval => Self::Interval,
            Kind::Json => Self::Json,
        }
    }
}
