//! What a `CREATE TABLE` says beyond a BigQuery schema. It is kept in the table's record.

use std::fmt;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Type};
use serde::{Deserialize, Serialize};
use serde_json::json;

const HOUR_MICROS: i64 = 3_600_000_000;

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

impl Column {
    /// The column of this name, in any case.
    pub(super) fn find<'a>(columns: &'a [Self], name: &str) -> Option<&'a Self> {
        columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The BigQuery column that holds it.
    pub(super) fn field(&self) -> Field {
        let mut field = self.nested_field();
        field.default = self.default.as_ref().map(|constant| match constant {
            Constant::Text(text) => json!(text).to_string(),
            Constant::Number(digits) if self.kind == Kind::Number => {
                format!("BIGNUMERIC '{digits}'")
            }
            other => other.to_string(),
        });
        field
    }

    /// Describes a BigQuery column in Oracle's terms, with what was declared for it if anything.
    pub(super) fn of(field: &Field, declared: &[Self]) -> Self {
        let declared = Self::find(declared, &field.name);
        let kind = match (&field.kind, declared.map(|it| it.kind.stored())) {
            // Fields may have been added to it since.
            (Type::Struct(fields), kind) => {
                let declared =
                    if let Some(Kind::Record(columns)) = kind { &columns[..] } else { &[] };
                Kind::Record(fields.iter().map(|field| Self::of(field, declared)).collect())
            }
            (_, Some(kind)) => kind.clone(),
            (Type::Bool, _) => Kind::Boolean,
            (Type::Int64, _) => Kind::Long,
            (Type::Float64, _) => Kind::Double,
            (Type::Numeric | Type::BigNumeric, _) => Kind::Number,
            (Type::Bytes, _) => Kind::Binary(None),
            (Type::Timestamp, _) => Kind::Timestamp(6),
            (Type::Json | Type::Range(_), _) => Kind::Json,
            _ => Kind::String,
        };
        let is_array = field.mode == Mode::Repeated;
        Self {
            name: field.name.clone(),
            kind: if is_array { Kind::Array(Box::new(kind)) } else { kind },
            not_null: field.mode == Mode::Required
                || is_array && declared.is_some_and(|it| it.not_null),
            default: declared.and_then(|it| it.default.clone()),
            comment: field.description.clone(),
        }
    }

    pub(super) fn is_among(&self, names: &[String]) -> bool {
        names.iter().any(|name| fold_name(name) == fold_name(&self.name))
    }

    /// BigQuery has no defaults within a STRUCT.
    fn nested_field(&self) -> Field {
        let stored = self.kind.stored();
        let kind = match stored {
            Kind::Boolean => Type::Bool,
            Kind::Integer | Kind::Long => Type::Int64,
            Kind::Float | Kind::Double => Type::Float64,
            Kind::Number => Type::BigNumeric,
            Kind::String | Kind::Enum(_) => Type::String,
            Kind::Binary(_) => Type::Bytes,
            Kind::Timestamp(_) => Type::Timestamp,
            Kind::Json | Kind::Array(_) | Kind::Map(_) => Type::Json,
            Kind::Record(fields) => Type::Struct(fields.iter().map(Self::nested_field).collect()),
        };
        let mut field = Field::new(&self.name, kind);
        field.description.clone_from(&self.comment);
        match (*stored != self.kind, self.not_null) {
            (true, _) => field.repeated(),
            (false, true) => field.required(),
            (false, false) => field,
        }
    }
}

impl Kind {
    /// The element of an ARRAY that a REPEATED column can hold, and any other type itself.
    pub(super) fn stored(&self) -> &Self {
        match self {
            Self::Array(element) if !matches!(**element, Self::Array(_) | Self::Json) => element,
            other => other,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::Long => "LONG",
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Number => "NUMBER",
            Self::String => "STRING",
            Self::Binary(_) => "BINARY",
            Self::Timestamp(_) => "TIMESTAMP",
            Self::Enum(_) => "ENUM",
            Self::Json => "JSON",
            Self::Array(_) => "ARRAY",
            Self::Map(_) => "MAP",
            Self::Record(_) => "RECORD",
        }
    }
}

impl Ttl {
    /// When a row that is written now expires: as at Oracle, on a full hour or day in UTC.
    pub(super) fn end_micros(self, now_micros: i64) -> Option<i64> {
        let (count, unit) = match self {
            Self::Hours(count) => (i64::from(count), HOUR_MICROS),
            Self::Days(count) => (i64::from(count), 24 * HOUR_MICROS),
        };
        let end = ((now_micros + unit - 1) / unit + count).saturating_mul(unit);
        (count > 0).then_some(end.min(rowonce_rows::value::MAX_TIMESTAMP))
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.name, self.kind, if self.not_null { " NOT NULL" } else { "" })?;
        match (&self.default, &self.kind) {
            (Some(Constant::Text(symbol)), Kind::Enum(_)) => write!(f, " DEFAULT {symbol}")?,
            (Some(constant), _) => write!(f, " DEFAULT {constant}")?,
            (None, _) => {}
        }
        self.comment.iter().try_for_each(|comment| write!(f, " COMMENT {}", json!(comment)))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters = match self {
            Self::Binary(Some(length)) => length.to_string(),
            Self::Timestamp(digits) => digits.to_string(),
            Self::Enum(symbols) => symbols.join(", "),
            Self::Array(element) | Self::Map(element) => element.to_string(),
            Self::Record(fields) => {
                fields.iter().map(Column::to_string).collect::<Vec<_>>().join(", ")
            }
            _ => return f.write_str(self.name()),
        };
        write!(f, "{}({parameters})", self.name())
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => write!(f, "{}", json!(text)),
        }
    }
}

impl fmt::Display for Ttl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hours(count) => write!(f, "{count} HOURS"),
            Self::Days(count) => write!(f, "{count} DAYS"),
        }
    }
}

fn find_integers(columns: &[Column], parent: &str, paths: &mut Vec<String>) {
    for Column { name, kind, .. } in columns {
        match kind.stored() {
            Kind::Integer => paths.push(format!("{parent}{name}")),
            Kind::Record(fields) => find_integers(fields, &format!("{parent}{name}."), paths),
            _ => {}
        }
    }
}
