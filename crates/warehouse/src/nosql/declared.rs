//! What a `CREATE TABLE` says beyond a BigQuery schema. It is kept in the table's record.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declared {
    /// As it was created, within its dataset: `parent.child` for a child.
    pub(super) name: String,
    /// A child's begin with the key columns of its ancestors.
    pub(super) columns: Vec<Column>,
    /// How many columns of the primary key it has from its ancestors.
    pub(super) inherited_columns: usize,
    /// How many columns of the primary key are the shard key.
    pub(crate) shard_columns: usize,
    pub(super) ttl: Option<Ttl>,
}

/// A column, or a field of a RECORD.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) not_null: bool,
    pub(super) default: Option<Constant>,
    pub(super) comment: Option<String>,
}

/// One of Oracle NoSQL's types.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Boolean,
    Integer,
    Long,
    Float,
    Double,
    Number,
    String,
    /// With its length, if that is fixed.
    Binary(Option<u32>),
    /// With its digits after the second.
    Timestamp(u8),
    Enum(Vec<String>),
    Json,
    Array(Box<Kind>),
    Map(Box<Kind>),
    Record(Vec<Column>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Constant {
    Boolean(bool),
    Number(String),
    Text(String),
}

/// A time to live. Zero is for ever.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ttl {
    Hours(u32),
    Days(u32),
}

impl Declared {
    pub(crate) fn integer_columns(&self) -> Vec<String> {
        let mut paths = Vec::new();
        find_integers(&self.columns, "", &mut paths);
        paths
    }
}

fn find_integers(columns: &[Column], parent: &str, paths: &mut Vec<String>) {
    for Column { name, kind, .. } in columns {
        match if let Kind::Array(element) = kind { element } else { kind } {
            Kind::Integer => paths.push(format!("{parent}{name}")),
            Kind::Record(fields) => find_integers(fields, &format!("{parent}{name}."), paths),
            _ => {}
        }
    }
}
