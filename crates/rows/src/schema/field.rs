//! Columns and their types.

use std::fmt;

/// A column, or a field of a STRUCT. [`Schema::new`](super::Schema::new) checks it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Unique among its siblings, ignoring case.
    pub name: String,
    /// The type of its values.
    pub kind: Type,
    /// How many values a row has.
    pub mode: Mode,
    /// Free text for people.
    pub description: Option<String>,
    /// The most characters of a STRING, or bytes of a BYTES.
    pub max_length: Option<u64>,
    /// The precision and scale of a NUMERIC or BIGNUMERIC, where narrower than the type's own.
    pub digits: Option<(u8, u8)>,
    /// How a value is rounded to `digits`; half away from zero when unset.
    pub rounding: Option<Rounding>,
    /// The SQL expression for a missing value.
    pub default: Option<String>,
}

/// A BigQuery type. Displays as its GoogleSQL name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Bool,
    /// A signed 64-bit integer.
    Int64,
    /// An IEEE 754 double.
    Float64,
    /// A decimal with 29 digits before the point and 9 after.
    Numeric,
    /// A decimal with 38 (and part of a 39th) digits before the point and 38 after.
    BigNumeric,
    /// UTF-8 text.
    String,
    /// Raw bytes.
    Bytes,
    /// A day in the years 1 to 9999.
    Date,
    /// A time of day, to the microsecond.
    Time,
    /// A date and a time of day, in no zone.
    DateTime,
    /// An instant, to the microsecond.
    Timestamp,
    /// A JSON value.
    Json,
    /// A shape on the earth, as WKT or GeoJSON.
    Geography,
    /// Months, days and a duration.
    Interval,
    /// From a start up to an end; either may be unbounded.
    Range(RangeOf),
    /// A record.
    Struct(Vec<Field>),
}

/// What a RANGE ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeOf {
    /// `RANGE<DATE>`
    Date,
    /// `RANGE<DATETIME>`
    DateTime,
    /// `RANGE<TIMESTAMP>`
    Timestamp,
}

/// How many values a row has for a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// One or none.
    #[default]
    Nullable,
    /// Exactly one.
    Required,
    /// An array, never NULL and without NULLs.
    Repeated,
}

/// Which way a decimal that lies halfway is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Rounding {
    /// 2.5 becomes 3.
    #[serde(rename = "ROUND_HALF_AWAY_FROM_ZERO")]
    HalfAwayFromZero,
    /// 2.5 becomes 2.
    #[serde(rename = "ROUND_HALF_EVEN")]
    HalfEven,
}

impl Field {
    /// Its type with the parameters, as in `NUMERIC(10, 2)`.
    #[doc(hidden)]
    pub fn type_name(&self) -> String {
        match (&self.kind, self.max_length, self.digits) {
            (kind, Some(length), _) => format!("{kind}({length})"),
            (kind, _, Some((precision, scale))) => format!("{kind}({precision}, {scale})"),
            (kind, ..) => kind.to_string(),
        }
    }

    /// A NULLABLE column.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self {
            name: name.into(),
            kind,
            mode: Mode::Nullable,
            description: None,
            max_length: None,
            digits: None,
            rounding: None,
            default: None,
        }
    }

    /// The same column, REQUIRED.
    pub fn required(self) -> Self {
        Self { mode: Mode::Required, ..self }
    }

    /// The same column, REPEATED.
    pub fn repeated(self) -> Self {
        Self { mode: Mode::Repeated, ..self }
    }

    pub(super) fn check_parameters(&self) -> Result<(), &'static str> {
        match (&self.kind, self.max_length) {
            (_, None) | (Type::String | Type::Bytes, Some(1..)) => {}
            _ => return Err("has a length; only STRING and BYTES take one, of at least 1"),
        }
        let Some((precision, scale)) = self.digits else { return Ok(()) };
        let fits = |whole: u8, fraction: u8| {
            scale <= fraction && (scale.max(1)..=scale + whole).contains(&precision)
        };
        match self.kind {
            Type::Numeric if fits(29, 9) => Ok(()),
            Type::BigNumeric if fits(38, 38) => Ok(()),
            Type::Numeric => Err("needs a scale of 0 to 9 and at most 29 more digits of precision"),
            Type::BigNumeric => {
                Err("needs a scale of 0 to 38 and at most 38 more digits of precision")
            }
            _ => Err("has a precision; only NUMERIC and BIGNUMERIC take one"),
        }
    }
}

impl Type {
    /// The GoogleSQL name, without a RANGE's element or a STRUCT's fields.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bool => "BOOL",
            Self::Int64 => "INT64",
            Self::Float64 => "FLOAT64",
            Self::Numeric => "NUMERIC",
            Self::BigNumeric => "BIGNUMERIC",
            Self::String => "STRING",
            Self::Bytes => "BYTES",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::DateTime => "DATETIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Json => "JSON",
            Self::Geography => "GEOGRAPHY",
            Self::Interval => "INTERVAL",
            Self::Range(_) => "RANGE",
            Self::Struct(_) => "STRUCT",
        }
    }

    /// Builds a type from any of its names, in any case, and the parts that it may need.
    pub(super) fn assemble(
        name: &str,
        element: Option<&str>,
        fields: Vec<Field>,
    ) -> Result<Self, String> {
        let kind = match name.to_ascii_uppercase().as_str() {
            "STRUCT" | "RECORD" => return Ok(Self::Struct(fields)),
            "BOOL" | "BOOLEAN" => Self::Bool,
            "INT64" | "INTEGER" | "INT" | "BIGINT" | "SMALLINT" | "TINYINT" => Self::Int64,
            "FLOAT64" | "FLOAT" | "DOUBLE" => Self::Float64,
            "NUMERIC" | "DECIMAL" => Self::Numeric,
            "BIGNUMERIC" | "BIGDECIMAL" => Self::BigNumeric,
            "STRING" => Self::String,
            "BYTES" => Self::Bytes,
            "DATE" => Self::Date,
            "TIME" => Self::Time,
            "DATETIME" => Self::DateTime,
            "TIMESTAMP" => Self::Timestamp,
            "JSON" => Self::Json,
            "GEOGRAPHY" => Self::Geography,
            "INTERVAL" => Self::Interval,
            "RANGE" => Self::Range(match element.map(str::to_ascii_uppercase).as_deref() {
                Some("DATE") => RangeOf::Date,
                Some("DATETIME") => RangeOf::DateTime,
                Some("TIMESTAMP") => RangeOf::Timestamp,
                _ => return Err("is a RANGE, which needs DATE, DATETIME or TIMESTAMP".into()),
            }),
            _ => return Err(format!("has the unknown type {name:?}; use one of {TYPE_NAMES}")),
        };
        match fields.is_empty() {
            true => Ok(kind),
            false => Err(format!("is a {kind} but has fields; only a STRUCT takes them")),
        }
    }

    /// The fields of a STRUCT. Any other type has none.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Struct(fields) => fields,
            _ => &[],
        }
    }

    pub(super) fn element(&self) -> Option<Type> {
        match self {
            Self::Range(element) => Some(element.kind()),
            _ => None,
        }
    }
}

const TYPE_NAMES: &str = "STRING, INT64, FLOAT64, NUMERIC, BIGNUMERIC, BOOL, BYTES, DATE, TIME, \
    DATETIME, TIMESTAMP, JSON, GEOGRAPHY, INTERVAL, RANGE and STRUCT";

impl RangeOf {
    /// The type of the two bounds.
    pub fn kind(self) -> Type {
        match self {
            Self::Date => Type::Date,
            Self::DateTime => Type::DateTime,
            Self::Timestamp => Type::Timestamp,
        }
    }

    /// A RANGE is laid out like a STRUCT of these two.
    #[doc(hidden)]
    pub fn bounds(self) -> [Field; 2] {
        ["start", "end"].map(|name| Field::new(name, self.kind()))
    }
}

impl Mode {
    /// `NULLABLE`, `REQUIRED` or `REPEATED`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nullable => "NULLABLE",
            Self::Required => "REQUIRED",
            Self::Repeated => "REPEATED",
        }
    }

    pub(super) fn parse(name: &str) -> Result<Self, String> {
        [Self::Nullable, Self::Required, Self::Repeated]
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                format!("has the unknown mode {name:?}; use NULLABLE, REQUIRED or REPEATED")
            })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element() {
            Some(element) => write!(f, "RANGE<{element}>"),
            None => f.write_str(self.name()),
        }
    }
}
