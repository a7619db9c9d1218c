//! Column defaults: which expressions a table may have, and their values.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Float64Array, StringArray, Time64MicrosecondArray,
    TimestampMicrosecondArray,
};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rowonce_rows::value::DAY_MICROS;
use rowonce_rows::{Field, Mode, Type};
use rowonce_transport::Result;
use sqlparser::ast::{Expr, Value};

use crate::invalid;
use crate::sql::{self, literal};

const UUID_CHARS: u64 = 36;
const ALLOWED: &str = "a default is a constant, CURRENT_TIMESTAMP, CURRENT_DATE, CURRENT_TIME, \
    CURRENT_DATETIME, GENERATE_UUID or RAND";

/// What a column takes in place of a missing value.
pub(crate) enum ColumnDefault {
    /// One row.
    Constant(ArrayRef),
    Timestamp,
    Date(TimeZone),
    /// CURRENT_DATE in a DATETIME column.
    Midnight(TimeZone),
    Time(TimeZone),
    DateTime(TimeZone),
    Uuid,
    Random,
}

/// Refuses the defaults that no append could apply.
pub(crate) fn check(columns: &[Field]) -> Result<()> {
    columns.iter().try_for_each(|column| ColumnDefault::of(column).and(refuse_nested(column)))
}

fn refuse_nested(parent: &Field) -> Result<()> {
    let Type::Struct(fields) = &parent.kind else { return Ok(()) };
    fields.iter().try_for_each(|field| match field.default {
        Some(_) => Err(invalid(format_args!(
            "field {:?} of a STRUCT cannot have a default; give one to its whole column",
            field.name
        ))),
        None => refuse_nested(field),
    })
}

impl ColumnDefault {
    /// A default of NULL is the same as none.
    pub(crate) fn of(column: &Field) -> Result<Option<Self>> {
        let Some(text) = &column.default else { return Ok(None) };
        let parsed = sql::parse_expr(text).and_then(|expr| Self::parse(&expr, column));
        match parsed {
            Ok(Self::Constant(value)) if value.is_null(0) => Ok(None),
            Ok(default) => Ok(Some(default)),
            Err(problem) => Err(invalid(format_args!(
                "the default {text:.200} of column {:?} is refused: {problem}; {ALLOWED}",
                column.name
            ))),
        }
    }

    fn parse(expr: &Expr, column: &Field) -> Result<Self> {
        let (name, arguments) = match (literal::call(expr), expr) {
            (Some(call), _) if !call.0.starts_with("ST_GEOG") => call,
            (_, Expr::Identifier(bare)) if bare.value.to_uppercase().starts_with("CURRENT_") => {
                (bare.value.to_uppercase(), Vec::new())
            }
            _ => return literal::to_array(expr, column).map(Self::Constant),
        };
        let holds_uuid = column.max_length.is_none_or(|most| most >= UUID_CHARS);
        let kind = (column.mode != Mode::Repeated).then_some(&column.kind);
        Ok(match (name.as_str(), kind, &arguments[..]) {
            ("CURRENT_TIMESTAMP", Some(Type::Timestamp), []) => Self::Timestamp,
            ("CURRENT_DATE", Some(Type::Date), zone) => Self::Date(time_zone(zone)?),
            ("CURRENT_DATE", Some(Type::DateTime), zone) => Self::Midnight(time_zone(zone)?),
            ("CURRENT_TIME", Some(Type::Time), zone) => Self::Time(time_zone(zone)?),
            ("CURRENT_DATETIME", Some(Type::DateTime), zone) => Self::DateTime(time_zone(zone)?),
            ("GENERATE_UUID", Some(Type::String), []) if holds_uuid => Self::Uuid,
            ("RAND", Some(Type::Float64), []) => Self::Random,
            _ => return Err(invalid(format_args!("{name:.100} cannot fill this column"))),
        })
    }

    /// The values for this many rows, in stored form; or a single one, if all rows get the same.
    pub(crate) fn values(&self, rows: usize, now: Timestamp) -> ArrayRef {
        let utc = now.as_microsecond();
        let local = |zone: &TimeZone| utc + i64::from(zone.to_offset(now).seconds()) * 1_000_000;
        let day = |zone| local(zone).div_euclid(DAY_MICROS);
        let instant = |micros| TimestampMicrosecondArray::from(vec![micros]);
        match self {
            Self::Constant(value) => value.clone(),
            Self::Timestamp => Arc::new(instant(utc).with_timezone("UTC")),
            Self::Date(zone) => Arc::new(Date32Array::from(vec![day(zone) as i32])),
            Self::Midnight(zone) => Arc::new(instant(day(zone) * DAY_MICROS)),
            Self::Time(zone) => {
                Arc::new(Time64MicrosecondArray::from(vec![local(zone).rem_euclid(DAY_MICROS)]))
            }
            Self::DateTime(zone) => Arc::new(instant(local(zone))),
            Self::Uuid => Arc::new(StringArray::from_iter_values(
                (0..rows).map(|_| uuid::Uuid::new_v4().to_string()),
            )),
            Self::Random => {
                Arc::new(Float64Array::from_iter_values((0..rows).map(|_| fastrand::f64())))
            }
        }
    }
}

fn time_zone(arguments: &[&Expr]) -> Result<TimeZone> {
    let zone = match arguments {
        [] => Some(TimeZone::UTC),
        [Expr::Value(value)] => match &value.value {
            Value::SingleQuotedString(name) => {
                jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok()
            }
            _ => None,
        },
        _ => None,
    };
    zone.ok_or_else(|| {
        invalid("its argument must be a time zone, such as 'Asia/Tokyo' or '+09:00'")
    })
}
