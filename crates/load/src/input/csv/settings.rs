//! What can be said about delimited text, and what was found out about it.

use std::fmt;
use std::path::Path;

use crate::input::{InputError, ReadOptions};

/// The character that encloses a CSV field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quote {
    /// `"`, as in RFC 4180.
    #[default]
    Double,
    /// Another ASCII character. It too is doubled inside a field.
    Other(u8),
    /// No character is special.
    None,
}

/// The character before the fraction of a number. The other one may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// The order of the numbers in a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

/// How the fields of a CSV file find their columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnMatch {
    /// By the names in the header, which the file must have.
    Name,
    /// In the table's order, whatever a header says.
    Position,
}

/// How a CSV file is read. Displays as a phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CsvDialect {
    /// The character between fields.
    pub delimiter: char,
    /// The character around fields.
    pub quote: Option<char>,
    /// Whether the spaces behind each delimiter are dropped.
    pub is_padded: bool,
    /// The line of the header, from 1.
    pub header_line: Option<u64>,
    /// The line on which the data starts.
    pub data_line: u64,
}

impl ReadOptions {
    /// Whether the delimiter and the header are looked for.
    pub(in crate::input) fn detects(&self) -> bool {
        !self.strict || self.autodetect
    }

    pub(in crate::input) fn matches_by_position(&self) -> bool {
        self.column_match.map_or(self.strict, |given| given == ColumnMatch::Position)
    }

    pub(in crate::input) fn keeps_empty_rows(&self) -> bool {
        self.keep_empty_rows || self.strict
    }

    /// Other formats do not apply these, so their times would be misread without a word.
    pub(in crate::input) fn check_without_csv(&self, path: &Path) -> Result<(), InputError> {
        let flags = [
            ("--time-zone", self.time_zone.as_ref().is_some_and(|zone| zone != "UTC")),
            ("--date-format", self.date_format.is_some()),
            ("--datetime-format", self.datetime_format.is_some()),
            ("--time-format", self.time_format.is_some()),
            ("--timestamp-format", self.timestamp_format.is_some()),
        ];
        let Some((flag, _)) = flags.into_iter().find(|(_, is_set)| *is_set) else { return Ok(()) };
        Err(InputError::Usage(format!(
            "{flag} is only for delimited text, and {} is JSON, Parquet, Avro or Arrow; leave it \
             out, and write the file's times with their offsets, as text in ISO 8601",
            path.display()
        )))
    }

    /// Those of the CSV options that are set, as a fingerprint takes them. This can never change.
    pub(in crate::input) fn csv_fingerprint(&self) -> Vec<u8> {
        let flag = |is_set: bool| is_set.then(String::new);
        let number = |number: Option<u8>| number.map(|it| it.to_string());
        let set = [
            flag(self.strict),
            number(self.column_match.map(|it| it as u8)),
            number((self.quote != Quote::Double).then(|| self.quote.byte().unwrap_or(0))),
            flag(self.allow_jagged_rows),
            flag(self.allow_quoted_newlines == Some(false)),
            flag(self.strict && self.preserve_ascii_control_characters),
            flag(self.keep_empty_rows),
            number(self.decimal_mark.map(|it| it as u8)),
            number(self.date_order.map(|it| it as u8)),
            self.date_format.clone(),
            self.datetime_format.clone(),
            self.time_format.clone(),
            self.timestamp_format.clone(),
            self.time_zone.clone(),
        ];
        let entry = |(index, value): (usize, Option<String>)| {
            value.map(|value| format!("csv{index}:{}:{value}", value.len()))
        };
        set.into_iter().enumerate().filter_map(entry).collect::<String>().into_bytes()
    }
}

/// Reads one ASCII character, or `tab` or `\t`.
pub fn parse_delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        b"tab" | br"\t" => Some(b'\t'),
        &[byte] => Some(byte),
        _ => None,
    }
}

/// Reads one ASCII character, or the empty text for none.
pub fn parse_quote(text: &str) -> Option<Quote> {
    match text.as_bytes() {
        b"" => Some(Quote::None),
        b"\"" => Some(Quote::Double),
        &[byte] => Some(Quote::Other(byte)),
        _ => None,
    }
}

impl Quote {
    pub(in crate::input) fn byte(self) -> Option<u8> {
        match self {
            Self::Double => Some(b'"'),
            Self::Other(byte) => Some(byte),
            Self::None => None,
        }
    }
}

impl fmt::Display for CsvDialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padding = if self.is_padded { " and spaces" } else { "" };
        write!(f, "fields split at {}{padding}, ", super::describe(self.delimiter as u8))?;
        match self.quote {
            Some(quote) => write!(f, "quoted with {quote}, ")?,
            None => f.write_str("never quoted, ")?,
        }
        match self.header_line {
            Some(line) => write!(f, "header on line {line}"),
            None => write!(f, "no header, data from line {}", self.data_line),
        }
    }
}
