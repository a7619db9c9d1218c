//! Batches as NDJSON, and as plain text for a table on a terminal.

mod nson;
mod rest;
mod text;
mod view;

use arrow_array::RecordBatch;
use arrow_schema::Fields;

pub use self::nson::{MAX_NSON_ROW_BYTES, NsonPrinter};
use self::view::View;
use super::BatchError;
use super::types::{Form, check_columns};
use crate::Schema;

/// Prints the batches of one table, in either of its Arrow forms.
///
/// INT64 and FLOAT64 are JSON numbers, except that integers beyond ±(2^53 − 1), `NaN` and the
/// infinities are strings. Decimals are strings, bytes are base64, times are ISO 8601 with `Z` on
/// TIMESTAMP only, and no fraction has trailing zeros. A JSON column is JSON, and a RANGE is
/// `{"start":…,"end":…}`.
#[derive(Clone, Debug)]
pub struct Printer {
    schema: Schema,
    stored: Fields,
    standard: Fields,
}

impl Printer {
    /// A printer for this table.
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            stored: Form::Stored.fields(schema.fields()),
            standard: Form::Standard.fields(schema.fields()),
        }
    }

    /// Appends one line for each row. After an error, `out` is as it was.
    pub fn write_ndjson(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<(), BatchError> {
        let (columns, start) = (self.views(batch)?, out.len());
        for row in 0..batch.num_rows() {
            view::write_object(&columns, row, out).inspect_err(|_| out.truncate(start))?;
            out.push(b'\n');
        }
        Ok(())
    }

    /// Appends rows as BigQuery's REST API lists them, each after a comma unless `out` is empty,
    /// until `out` has `enough` bytes. Returns how many. A TIMESTAMP is in microseconds or seconds.
    #[doc(hidden)]
    pub fn write_rest(
        &self,
        batch: &RecordBatch,
        in_micros: bool,
        enough: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize, BatchError> {
        let (columns, mut row) = (self.views(batch)?, 0);
        while row < batch.num_rows() && out.len() < enough {
            out.extend((!out.is_empty()).then_some(b','));
            rest::write_record(&columns, row, in_micros, out)?;
            row += 1;
        }
        Ok(row)
    }

    /// Each row's cells, with `None` for NULL. Scalars have no quotes or escapes; the rest is JSON.
    #[doc(hidden)]
    pub fn cells(&self, batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>, BatchError> {
        let columns = self.views(batch)?;
        let cells = |row| columns.iter().map(|column| column.cell(row)).collect();
        (0..batch.num_rows()).map(cells).collect()
    }

    fn views<'a>(&self, batch: &'a RecordBatch) -> Result<Vec<View<'a>>, BatchError> {
        check_columns(&self.stored, batch)
            .or_else(|error| check_columns(&self.standard, batch).map_err(|_| error))?;
        Ok(view::views(self.schema.fields(), batch.columns()))
    }
}
