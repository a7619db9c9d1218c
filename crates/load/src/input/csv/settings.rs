//! What can be said about delimited text, and what was found out about it.

use std::fmt;

use serde::Serialize;

/// The character that encloses a CSV field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// The order of the numbers in a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
pub enum ColumnMatch {
    /// By the names in the header, which the file must have.
    Name,
    /// In the table's order, whatever a header says.
    Position,
}

/// How a CSV file is read. Displays as a phrase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CsvDialect {
    /// The character between fields.
    pub delimiter: char,
    /// The character around fields.
    pub quote: Option<char>,
    /// The line of the header, from 1.
    pub header_line: Option<u64>,
    /// The line on which the data starts.
    pub data_line: u64,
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
        write!(f, "fields split at {}, ", super::describe(self.delimiter as u8))?;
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
