//! Values as people type them. Each is rewritten in BigQuery's spelling and then parsed strictly,
//! so nothing here decides what a column can hold.

pub(in crate::input) mod day;
pub(in crate::input) mod moment;
pub(in crate::input) mod number;
pub(in crate::input) mod pattern;
mod reader;
pub(in crate::input) mod speller;
pub(in crate::input) mod words;

use rowonce_rows::{RowError, Type, value};

use self::pattern::Pattern;
use crate::input::{DateOrder, DecimalMark, InputError, ReadOptions};

/// What the user has said about values.
#[derive(Debug)]
pub(in crate::input) struct Rules {
    pub(in crate::input) is_strict: bool,
    /// Whether `NA` and its like are NULL in columns that are not text.
    pub(in crate::input) has_null_words: bool,
    pub(in crate::input) mark: Option<DecimalMark>,
    pub(in crate::input) order: Option<DateOrder>,
    pub(in crate::input) patterns: Vec<Pattern>,
    pub(in crate::input) zone: Option<String>,
}

/// How the values of one column are read where they could be read in two ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::input) struct Convention {
    /// Without one, only plain numbers are taken.
    pub(in crate::input) mark: Option<DecimalMark>,
    /// Without a mark, whether even `1.234` is refused.
    pub(in crate::input) doubts_points: bool,
    pub(in crate::input) order: Option<DateOrder>,
}

/// Why a value that may well be right is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::input) enum Doubt {
    Mark,
    Order,
    Century,
    /// It stands in a field that belongs to no column.
    Stray,
}

impl Rules {
    pub(in crate::input) fn new(options: &ReadOptions) -> Result<Self, InputError> {
        let formats = [
            (Type::Date, &options.date_format),
            (Type::Time, &options.time_format),
            (Type::DateTime, &options.datetime_format),
            (Type::Timestamp, &options.timestamp_format),
        ];
        let patterns = formats.into_iter().filter_map(|(kind, format)| {
            format.as_deref().map(|format| Pattern::new(kind, format))
        });
        if let Some(zone) = &options.time_zone
            && value::parse_timestamp(format!("2000-01-01 00:00:00 {zone}").as_bytes()).is_err()
        {
            return Err(InputError::Usage(format!(
                "--time-zone {zone:?} is no time zone; give a name such as Europe/Paris, or an \
                 offset such as +05:30"
            )));
        }
        Ok(Self {
            is_strict: options.strict,
            has_null_words: !options.strict && options.null_markers.is_empty(),
            mark: options.decimal_mark,
            order: options.date_order,
            patterns: patterns.collect::<Result<_, _>>()?,
            zone: options.time_zone.clone(),
        })
    }

    pub(in crate::input) fn pattern(&self, kind: &Type) -> Option<&Pattern> {
        self.patterns.iter().find(|pattern| pattern.kind == *kind)
    }

    /// What holds before any value has been seen.
    pub(in crate::input) fn presumed(&self, delimiter: u8) -> Convention {
        let doubts_points = !self.is_strict && usual_mark(delimiter) == DecimalMark::Comma;
        Convention { mark: self.mark, doubts_points, order: self.order }
    }
}

/// A spreadsheet saves semicolons where the comma is taken by the numbers.
pub(in crate::input) fn usual_mark(delimiter: u8) -> DecimalMark {
    if delimiter == b';' { DecimalMark::Comma } else { DecimalMark::Point }
}

impl Doubt {
    pub(in crate::input) fn of(error: &RowError) -> Option<Self> {
        let all = [Self::Mark, Self::Order, Self::Century, Self::Stray];
        all.into_iter().find(|doubt| doubt.expected() == error.expected())
    }

    /// Whether the rest of the column may settle it.
    pub(in crate::input) fn needs_evidence(self) -> bool {
        matches!(self, Self::Mark | Self::Order)
    }

    pub(in crate::input) fn remedy(self) -> &'static str {
        match self {
            Self::Mark => {
                "pass --decimal-mark point if commas separate thousands, as in 1,234.5, or \
                 --decimal-mark comma if points do, as in 1.234,5"
            }
            Self::Order => {
                "pass --date-order dmy if the day comes first, or --date-order mdy if the month does"
            }
            Self::Century => {
                "pass --date-order dmy, mdy or ymd, which takes the years 69 to 99 for 1969 to \
                 1999 and the others for 2000 to 2068"
            }
            Self::Stray => {
                "quote any field that holds the delimiter, or pass --ignore-unknown-values to \
                 leave it out"
            }
        }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Mark => "a number whose decimal mark is not ambiguous",
            Self::Order => "a date whose order of day and month is not ambiguous",
            Self::Century => "a date whose year has four digits",
            Self::Stray => "nothing in a field that belongs to no column",
        }
    }
}

impl From<Doubt> for RowError {
    fn from(doubt: Doubt) -> Self {
        Self::expecting(doubt.expected())
    }
}
