//! Rows whose values come as text, each with the index of its column, as from a database.

use std::fmt;

use crate::output::Output;
use crate::plan::{Column, Kind};
use crate::scan;
use crate::{Batch, Plan, RowError};

/// Encodes rows cell by cell.
///
/// ```
/// # use rowonce_rows::{Batch, CellEncoder, Plan};
/// let plan = Plan::new(&"id:INT64,name:STRING".parse()?);
/// let mut batch = Batch::new();
/// CellEncoder::new(&plan).encode(&mut batch, |row| row.text(0, b"7"))?;
/// assert_eq!(batch.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CellEncoder {
    row: Column,
}

/// A row or a STRUCT that is being written. A column that is given no value is NULL.
pub struct Cells<'a> {
    record: &'a mut Column,
    out: &'a mut Output,
}

impl CellEncoder {
    /// An encoder for the plan's rows.
    pub fn new(plan: &Plan) -> Self {
        Self { row: plan.row() }
    }

    /// Adds the row that `fill` writes, unless that fails.
    #[inline]
    pub fn encode(
        &mut self,
        batch: &mut Batch,
        fill: impl FnOnce(&mut Cells) -> Result<(), RowError>,
    ) -> Result<(), RowError> {
        batch.push(|out| write_record(&mut self.row, out, fill))
    }
}

impl Cells<'_> {
    /// Writes a value from its text, or adds an element to an array. BYTES are taken as they are.
    ///
    /// # Panics
    ///
    /// If there is no such column.
    #[inline]
    pub fn text(&mut self, column: usize, text: &[u8]) -> Result<(), RowError> {
        let (record, field) = (self.record.records, &mut self.record.fields[column]);
        let written = match field.kind {
            Kind::Array => write_value(&field.fields[0], text, self.out),
            _ => field.fill(record).and_then(|()| write_value(field, text, self.out)),
        };
        written.map_err(|error| error.within(field.name()))
    }

    /// Writes a STRUCT.
    ///
    /// # Panics
    ///
    /// If there is no such column.
    #[inline]
    pub fn record(
        &mut self,
        column: usize,
        fill: impl FnOnce(&mut Cells) -> Result<(), RowError>,
    ) -> Result<(), RowError> {
        let (record, field) = (self.record.records, &mut self.record.fields[column]);
        let written = match field.kind {
            Kind::Struct => field.fill(record).and_then(|()| write_record(field, self.out, fill)),
            _ => Err(field.mismatch()),
        };
        written.map_err(|error| error.within(field.name()))
    }
}

#[inline]
fn write_record(
    record: &mut Column,
    out: &mut Output,
    fill: impl FnOnce(&mut Cells) -> Result<(), RowError>,
) -> Result<(), RowError> {
    let start = record.open_record(out);
    fill(&mut Cells { record, out })?;
    record.close_record(start, out)
}

#[inline]
fn write_value(column: &Column, text: &[u8], out: &mut Output) -> Result<(), RowError> {
    macro_rules! usual {
        ($($kind:ident)*) => {
            match column.plain {
                $(Some(Kind::$kind) => {
                    // A zero inside the text ends a value too, so the length is checked.
                    let (start, window) = (out.len, scan::padded(text, 0));
                    let length = column.write_prefix(Kind::$kind, &window, |next| next == 0, out);
                    if length == Some(text.len()) {
                        return Ok(());
                    }
                    out.len = start;
                })*
                _ => {}
            }
        };
    }
    usual!(Int64 Float64 Numeric Timestamp DateTime Date Bool);
    if column.kind == Kind::Bytes {
        return column.check_length(|| text.len()).map(|()| out.bytes(column.tag, text));
    }
    column.write_text(text, out)
}

impl fmt::Debug for CellEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CellEncoder").finish_non_exhaustive()
    }
}

impl fmt::Debug for Cells<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cells").finish_non_exhaustive()
    }
}
