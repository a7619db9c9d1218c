//! Oracle's column types, and the SQL that turns each into text and back.

use std::fmt::Write;

use super::Query;
use crate::source::Kind;

/// With the sign, or a year before Christ would read as one after.
pub(super) const DATE: &str = "SYYYY-MM-DD HH24:MI:SS";
const TIMESTAMP: &str = "SYYYY-MM-DD HH24:MI:SS.FF9";
const ZONED: &str = "SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM";

/// A type that can be replicated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    /// NUMBER and FLOAT, which are both decimal.
    Number(Kind),
    BinaryFloat,
    BinaryDouble,
    Text {
        is_national: bool,
        is_padded: bool,
    },
    Raw,
    RowId,
    Date,
    Timestamp,
    Zoned,
    /// WITH LOCAL TIME ZONE, in a database whose zone is UTC.
    Local,
    Months,
    Seconds,
    Clob,
    Blob,
}

/// A type as the catalog describes it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declared<'a> {
    pub name: &'a str,
    pub length: u32,
    pub precision: Option<i32>,
    pub scale: Option<i32>,
}

/// LogMiner writes values in the formats of the session that reads them.
pub(super) fn session_settings() -> String {
    format!(
        "ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN' NLS_DATE_FORMAT = '{DATE}' \
         NLS_TIMESTAMP_FORMAT = '{TIMESTAMP}' NLS_TIMESTAMP_TZ_FORMAT = '{ZONED}' \
         NLS_NUMERIC_CHARACTERS = '.,' NLS_SORT = BINARY NLS_COMP = BINARY TIME_ZONE = '+00:00'"
    )
}

impl Declared<'_> {
    /// None if it cannot be replicated.
    pub(super) fn resolve(self, is_database_utc: bool) -> Option<Type> {
        Some(match self.name {
            "NUMBER" => Type::Number(match (self.precision.unwrap_or(38), self.scale) {
                (_, None) => Kind::String,
                (precision, Some(scale @ ..=0)) if precision - scale <= 18 => Kind::Int64,
                (precision, Some(scale)) => Kind::of_decimal(precision, scale),
            }),
            "FLOAT" => Type::Number(Kind::Float64),
            "BINARY_FLOAT" => Type::BinaryFloat,
            "BINARY_DOUBLE" => Type::BinaryDouble,
            name @ ("CHAR" | "NCHAR" | "VARCHAR2" | "NVARCHAR2") => {
                Type::Text { is_national: name.starts_with('N'), is_padded: !name.ends_with('2') }
            }
            "RAW" => Type::Raw,
            "ROWID" => Type::RowId,
            "DATE" => Type::Date,
            "CLOB" | "NCLOB" => Type::Clob,
            "BLOB" => Type::Blob,
            name if name.starts_with("INTERVAL YEAR") => Type::Months,
            name if name.starts_with("INTERVAL DAY") => Type::Seconds,
            name => match name.strip_prefix("TIMESTAMP(")?.split_once(')')?.1 {
                "" => Type::Timestamp,
                " WITH TIME ZONE" => Type::Zoned,
                // The log does not say whether it shows the database's zone or the session's.
                " WITH LOCAL TIME ZONE" if is_database_utc => Type::Local,
                _ => return None,
            },
        })
    }

    /// As in CREATE TABLE.
    pub(super) fn describe(self) -> String {
        let Self { name, length, precision, scale } = self;
        match (name, precision, scale) {
            ("NUMBER", Some(precision), Some(scale)) => format!("NUMBER({precision},{scale})"),
            ("NUMBER", None, Some(scale)) => format!("NUMBER(*,{scale})"),
            ("FLOAT", Some(precision), _) => format!("FLOAT({precision})"),
            ("CHAR" | "NCHAR" | "VARCHAR2" | "NVARCHAR2" | "RAW", ..) => {
                format!("{name}({length})")
            }
            _ => name.into(),
        }
    }
}

impl Type {
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Number(kind) => kind,
            Self::BinaryFloat | Self::BinaryDouble => Kind::Float64,
            Self::Text { .. } | Self::Raw | Self::RowId | Self::Clob => Kind::String,
            Self::Months | Self::Seconds => Kind::String,
            Self::Date => Kind::DateTime,
            Self::Timestamp | Self::Zoned | Self::Local => Kind::Timestamp,
            Self::Blob => Kind::Bytes,
        }
    }

    pub(super) fn is_large(self) -> bool {
        matches!(self, Self::Clob | Self::Blob)
    }

    /// The expression that gives a column as the log would show it.
    pub(super) fn select(self, column: &str) -> String {
        match self {
            Self::Text { .. } | Self::Clob | Self::Blob => column.into(),
            Self::Number(_) => format!("TO_CHAR({column}, 'TM9')"),
            Self::Raw => format!("RAWTOHEX({column})"),
            Self::RowId => format!("ROWIDTOCHAR({column})"),
            Self::Local => format!("TO_CHAR(SYS_EXTRACT_UTC({column}))"),
            _ => format!("TO_CHAR({column})"),
        }
    }

    /// Binds such text, and gives the expression that has the column's type again.
    pub(super) fn bind(self, text: &str, query: &mut Query) -> String {
        let function = match self {
            // A bind passes through the database's character set, which may lack these characters.
            Self::Text { is_national: true, .. } => {
                let escaped = text.encode_utf16().fold(String::new(), |mut escaped, unit| {
                    write!(escaped, "\\{unit:04X}").expect("a string takes any text");
                    escaped
                });
                return format!("UNISTR({})", query.bind(escaped));
            }
            Self::Text { .. } | Self::Clob | Self::Blob => return query.bind(text),
            Self::Number(_) => "TO_NUMBER",
            Self::BinaryFloat => "TO_BINARY_FLOAT",
            Self::BinaryDouble => "TO_BINARY_DOUBLE",
            Self::Raw => "HEXTORAW",
            Self::RowId => "CHARTOROWID",
            Self::Date => "TO_DATE",
            Self::Timestamp | Self::Local => "TO_TIMESTAMP",
            Self::Zoned => "TO_TIMESTAMP_TZ",
            Self::Months => "TO_YMINTERVAL",
            Self::Seconds => "TO_DSINTERVAL",
        };
        format!("{function}({})", query.bind(text))
    }
}
