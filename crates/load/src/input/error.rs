//! Why the input cannot be read at all. A fault in one record is a [`Reject`](super::Reject).

use std::io;
use std::path::PathBuf;

use rowonce_rows::SchemaError;

use super::MAX_RECORD_BYTES;
use super::source::MAX_FILES;

/// Input that cannot be loaded. Displays as one sentence with the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what each field is")]
pub enum InputError {
    /// The arguments make no sense, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// The system refused to open or read a file.
    #[error("cannot read {path}: {error}; check its path and permissions")]
    #[non_exhaustive]
    Io { path: PathBuf, error: io::Error },
    /// The file is of a kind that is not read.
    #[error("{path} is {kind}; {remedy}")]
    #[non_exhaustive]
    Unsupported { path: PathBuf, kind: &'static str, remedy: &'static str },
    /// A later pass read other bytes than the first.
    #[error("{path} changed while it was being read; load it again once nothing writes to it")]
    #[non_exhaustive]
    Changed { path: PathBuf },
    /// The file is cut short or corrupt.
    #[error("{path} is damaged: {problem}; copy or export it again")]
    #[non_exhaustive]
    Damaged { path: PathBuf, problem: String },
    /// A Parquet, Avro or Arrow file is beyond a limit, or does not suit the table.
    #[error("{path} {problem}")]
    #[non_exhaustive]
    Columnar { path: PathBuf, problem: String },
    /// JSON that spans lines is broken so that nobody can tell where the next record starts.
    #[error("{path}, line {line}: {problem}")]
    #[non_exhaustive]
    Json { path: PathBuf, line: u64, problem: &'static str },
    /// A folder, a pattern or a URL names nothing.
    #[error("{path} has no files to load; {remedy}")]
    #[non_exhaustive]
    NoFiles { path: PathBuf, remedy: String },
    /// There are more files than one load takes.
    #[error("there are more files than the limit of {MAX_FILES}; load them in several parts")]
    TooManyFiles,
    /// A bucket refused a request, or could not be reached.
    #[error("cannot read {path}: {problem}; check the name, the credentials and the endpoint")]
    #[non_exhaustive]
    Bucket { path: PathBuf, problem: String },
    /// The copy of a pipe could not be written.
    #[error(
        "cannot keep a copy of the input in {folder}: {error}; set TMPDIR to a folder with room"
    )]
    #[non_exhaustive]
    Spool { folder: PathBuf, error: io::Error },
    /// The first rows are ambiguous, or do not suit the schema.
    #[error("{path}, line {line}: {problem}")]
    #[non_exhaustive]
    Header { path: PathBuf, line: u64, problem: String },
    /// A quoted field has no proper end, so nobody can tell where the next record starts.
    #[error(
        "{path}, line {line}: the quote that opens a field here is not closed at the end of a \
         field; close it, or if it is part of the text, quote the field and double it; if \
         the file quotes no field, pass --quote ''"
    )]
    #[non_exhaustive]
    UnclosedQuote { path: PathBuf, line: u64 },
    /// A record is longer than [`MAX_RECORD_BYTES`].
    #[error(
        "{path}, line {line}: the record is longer than the limit of {} MiB; {remedy}",
        MAX_RECORD_BYTES >> 20
    )]
    #[non_exhaustive]
    RecordTooLong { path: PathBuf, line: u64, remedy: &'static str },
    /// There is nothing to infer a schema from.
    #[error("{path} has no record that shows its columns; check the file, or pass --schema")]
    #[non_exhaustive]
    NoColumns { path: PathBuf },
    /// Two keys differ only in characters that BigQuery forbids.
    #[error(
        "{path}: the keys {one} and {other} would share a column, since BigQuery forbids some of \
         their characters; rename one, as with jq, or if they mean the same, pass --schema"
    )]
    #[non_exhaustive]
    RivalKeys { path: PathBuf, one: String, other: String },
    /// The records need a schema that BigQuery would refuse.
    #[error("no table can hold these records, as {0}, or pass --schema")]
    Schema(SchemaError),
    /// The position to resume from is not in these files.
    #[error("the saved position lies outside the input; start the load afresh")]
    Position,
    /// The system refused a thread.
    #[error("cannot start a thread to read the input: {0}")]
    Thread(io::Error),
}

#[doc(hidden)]
impl InputError {
    pub fn io(path: impl Into<PathBuf>, error: io::Error) -> Self {
        Self::Io { path: path.into(), error }
    }

    pub fn changed(path: impl Into<PathBuf>) -> Self {
        Self::Changed { path: path.into() }
    }
}
