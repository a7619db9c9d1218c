//! JSON: its syntax, and rows written in it.

mod lead;
#[cfg(feature = "arrow")]
mod nson;
mod reader;
mod shuffled;
pub(crate) mod syntax;
mod usual;

use std::fmt;

pub(crate) use lead::Lead;
pub(crate) use reader::Reader;
pub(crate) use shuffled::Surprises;
use syntax::Source;
pub(crate) use usual::{PutJson, put_json};

#[cfg(feature = "arrow")]
pub use self::nson::json_to_nson;
use crate::plan::Column;
use crate::{Batch, Plan, RowError};

/// Encodes JSON objects as rows, checking everything in one pass.
///
/// Keys match columns in any case, and otherwise by [`legal_name`](crate::schema::legal_name).
///
/// ```
/// use rowonce_rows::{Batch, JsonEncoder, Plan};
///
/// let plan = Plan::new(&"id:INT64,day:DATE".parse()?);
/// let (mut encoder, mut batch) = (JsonEncoder::new(&plan), Batch::new());
/// encoder.encode(br#"{"id": 1, "day": "2024-02-29"}"#, &mut batch)?;
///
/// let error = encoder.encode(br#"{"id": 2, "day": "soon"}"#, &mut batch).unwrap_err();
/// assert_eq!((error.column(), error.value()), (Some("day"), Some("soon")));
/// assert_eq!(batch.take().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct JsonEncoder {
    row: Column,
    ignore_unknown: bool,
}

impl JsonEncoder {
    /// An encoder that refuses keys which name no column.
    pub fn new(plan: &Plan) -> Self {
        Self { row: plan.row(), ignore_unknown: false }
    }

    /// Whether to skip keys that name no column. Their values must still be valid JSON.
    pub fn ignore_unknown(self, ignore_unknown: bool) -> Self {
        Self { ignore_unknown, ..self }
    }

    /// Adds the row that `json` holds: exactly one object, which may span lines.
    pub fn encode(&mut self, json: &[u8], batch: &mut Batch) -> Result<(), RowError> {
        let reader = self.reader(Source::document(json));
        batch.push(|out| reader.document(&mut self.row, out))
    }

    /// Like [`Self::encode`], but `null` in a JSON column is JSON's own value, and not NULL.
    #[doc(hidden)]
    pub fn encode_exact(&mut self, json: &[u8], batch: &mut Batch) -> Result<(), RowError> {
        let reader = Reader { keeps_json_null: true, ..self.reader(Source::document(json)) };
        batch.push(|out| reader.document(&mut self.row, out))
    }

    /// Adds the row on the first line of NDJSON, and returns that line's length with its line end.
    ///
    /// A blank line adds no row. The end of `input` also ends a line. A record never crosses a line
    /// feed, so after an error the next one starts behind the first line feed.
    pub fn encode_line(&mut self, input: &[u8], batch: &mut Batch) -> Result<usize, RowError> {
        let source = Source::for_row(input, false, batch.byte_len());
        let reader = self.reader(source);
        let line_end = |at: usize| match input.get(at) {
            Some(b'\n') => Some(at + 1),
            Some(_) => None,
            None => Some(at),
        };
        let start = source.skip_space(0);
        if let Some(blank) = line_end(start) {
            return Ok(blank);
        }
        batch.push(|out| {
            let end = source.skip_space(reader.any_value(&mut self.row, start, out)?);
            line_end(end).ok_or_else(|| reader.unexpected(end, "the line to end after the object"))
        })
    }

    fn reader<'a>(&self, source: Source<'a>) -> Reader<'a> {
        Reader { source, ignore_unknown: self.ignore_unknown, keeps_json_null: false }
    }
}

impl fmt::Debug for JsonEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonEncoder")
            .field("ignore_unknown", &self.ignore_unknown)
            .finish_non_exhaustive()
    }
}
