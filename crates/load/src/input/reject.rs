//! Records that did not become rows.

use std::fmt;
use std::path::PathBuf;

use rowonce_rows::RowError;

use super::MAX_ROW_BYTES;

/// A record that the table cannot take. Displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reject {
    /// Its file.
    pub path: PathBuf,
    /// The line on which it starts, from 1. In Parquet, Avro and Arrow it is the row.
    pub line: u64,
    /// What is wrong with it.
    pub error: Reason,
    /// The record as the file has it, without its line end. A row of those three is JSON.
    pub record: Vec<u8>,
}

/// Why a record was rejected. Displays with the flag that would help, if one would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    fault: Fault,
    hint: Option<String>,
    /// What the file is counted in.
    unit: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Row(RowError),
    TooLarge { bytes: usize },
    RepeatedHeader,
}

impl Reason {
    /// The column's path, unless the record as a whole is wrong.
    pub fn column(&self) -> Option<&str> {
        self.row_error()?.column()
    }

    /// The offending text, cut to 80 characters.
    pub fn value(&self) -> Option<&str> {
        self.row_error()?.value()
    }

    pub(super) fn new(fault: Fault, hint: Option<String>) -> Self {
        Self { fault, hint, unit: "line" }
    }

    /// For a file that has no lines.
    pub(super) fn in_row(self) -> Self {
        Self { unit: "row", ..self }
    }

    fn row_error(&self) -> Option<&RowError> {
        match &self.fault {
            Fault::Row(error) => Some(error),
            _ => None,
        }
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} {}: {}", self.path.display(), self.error.unit, self.line, self.error)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fault {
            Fault::Row(error) => write!(f, "{error}")?,
            Fault::TooLarge { bytes } => write!(
                f,
                "expected a row of at most {} MiB, but this one encodes to {bytes} bytes",
                MAX_ROW_BYTES >> 20
            )?,
            Fault::RepeatedHeader => f.write_str("expected data, but found the header again")?,
        }
        self.hint.as_ref().map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Reject {}
