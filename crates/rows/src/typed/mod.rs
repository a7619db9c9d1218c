//! Input whose values carry their own types: protobuf messages and Arrow batches.
//!
//! Both are walked as a tree of [`Node`]s, so one encoder and one printer serve them.

mod encode;
mod print;

use std::fmt::{self, Display};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
pub use encode::TypedEncoder;
pub(crate) use print::to_json;

use crate::RowError;
use crate::plan::Kind;
use crate::value::civil::{DAY, SECOND};
use crate::value::{self, I256, Interval};

pub(crate) type Visit<'v, N> = &'v mut dyn FnMut(&str, &N) -> Result<(), RowError>;

/// A row, or a value inside one.
pub(crate) trait Node: Sized {
    /// What it holds. The kind of its column, if known, says how a bare number or bytes are meant.
    fn datum(&self, column: Option<Kind>) -> Result<Datum<'_>, RowError>;

    /// Visits a record's fields with their names, or a list's elements.
    fn children(&self, visit: Visit<'_, Self>) -> Result<(), RowError>;
}

/// The same for the loader's files, whose values already suit their columns.
#[doc(hidden)]
pub trait Tree: Sized {
    fn datum(&self) -> Result<Datum<'_>, RowError>;

    fn children(&self, visit: Visit<'_, Self>) -> Result<(), RowError>;
}

impl<T: Tree> Node for T {
    fn datum(&self, _: Option<Kind>) -> Result<Datum<'_>, RowError> {
        Tree::datum(self)
    }

    fn children(&self, visit: Visit<'_, Self>) -> Result<(), RowError> {
        Tree::children(self, visit)
    }
}

/// Displays as the text that its own type of column would read.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f32),
    Double(f64),
    /// The digits, and how many of them follow the point.
    Decimal(I256, i32),
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Days from 1970.
    Date(i64),
    /// Microseconds, like the next two.
    Time(i64),
    DateTime(i64),
    Timestamp(i64),
    Interval(Interval),
    Record,
    List,
}

impl Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => Self::Double(number.into()).fmt(f),
            Self::Double(number) => write!(f, "{number:?}"),
            Self::Decimal(digits, scale) => digits.write_scaled(scale, f),
            Self::Text(text) => String::from_utf8_lossy(text).fmt(f),
            Self::Bytes(bytes) => Base64Display::new(bytes, &STANDARD).fmt(f),
            Self::Date(days) if !is_date(days) => write!(f, "{days} days from 1970"),
            Self::Date(days) => {
                let packed = value::pack_datetime(days * DAY);
                write!(f, "{:04}-{:02}-{:02}", packed >> 46, packed >> 42 & 15, packed >> 37 & 31)
            }
            Self::Time(micros) => {
                let (seconds, micros) = (micros.div_euclid(SECOND), micros.rem_euclid(SECOND));
                write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
                if micros == 0 { Ok(()) } else { write!(f, ".{micros:06}") }
            }
            Self::DateTime(micros) => {
                let (days, time) = (micros.div_euclid(DAY), micros.rem_euclid(DAY));
                write!(f, "{}T{}", Self::Date(days), Self::Time(time))
            }
            Self::Timestamp(micros) => write!(f, "{}Z", Self::DateTime(micros)),
            Self::Interval(interval) => interval.fmt(f),
            Self::Record => f.write_str("{…}"),
            Self::List => f.write_str("[…]"),
        }
    }
}

fn is_date(days: i64) -> bool {
    (value::MIN_DATE.into()..=value::MAX_DATE.into()).contains(&days)
}
