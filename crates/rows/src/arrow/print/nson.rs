//! Rows as NSON maps, the form in which Oracle NoSQL's clients receive them.

use std::ops::Range;

use arrow_array::RecordBatch;
use rowonce_wire::nson::{Key, Text, Writer};

use super::super::BatchError;
use super::super::types::{Form, check_columns};
use super::view::{self, Quoted, Values, View};
use crate::Schema;
use crate::json::json_to_nson;

/// The most bytes of one row. NSON repeats the names of fields, so a row can grow a great deal.
pub const MAX_NSON_ROW_BYTES: usize = 64 << 20;

/// Prints the rows of one batch.
///
/// INT64 is LONG, FLOAT64 is DOUBLE, decimals are NUMBER, BYTES is BINARY, and a STRUCT or a RANGE
/// is a MAP. JSON keeps its own structure. The types that NSON lacks are STRINGs, as
/// [`Printer`](super::Printer) spells them.
pub struct NsonPrinter<'a> {
    views: Vec<View<'a>>,
    columns: Vec<Column>,
    is_sparse: bool,
}

/// What NSON needs of a column beyond its view.
struct Column {
    key: Key,
    is_int: bool,
    fields: Vec<Column>,
}

struct Output<'a> {
    writer: &'a mut Writer,
    limit: usize,
    is_sparse: bool,
}

impl<'a> NsonPrinter<'a> {
    /// The batch begins with the schema's columns, and may have more. `integers` has the dotted
    /// paths of the INT64 fields whose values are printed as INTEGER where they fit.
    pub fn new(
        schema: &Schema,
        batch: &'a RecordBatch,
        integers: &[String],
    ) -> Result<Self, BatchError> {
        let own: Vec<_> = (0..schema.fields().len().min(batch.num_columns())).collect();
        let own = batch.project(&own).map_err(|error| BatchError::Mismatch(error.to_string()))?;
        check_columns(&Form::Stored.fields(schema.fields()), &own)?;
        let views = view::views(schema.fields(), batch.columns());
        Ok(Self { columns: columns(&views, "", integers), views, is_sparse: false })
    }

    /// Leaves out NULLs and empty arrays, so that a row prints the same once its table, or one of
    /// its STRUCTs, has more columns.
    pub fn sparse(self) -> Self {
        Self { is_sparse: true, ..self }
    }

    /// Writes one MAP with these columns of a row. After an error, `writer` is spoilt.
    ///
    /// # Panics
    ///
    /// If there is no such row or column.
    pub fn write(
        &mut self,
        row: usize,
        columns: &[usize],
        writer: &mut Writer,
    ) -> Result<(), BatchError> {
        let limit = writer.position() + MAX_NSON_ROW_BYTES;
        let mut output = Output { writer, limit, is_sparse: self.is_sparse };
        output.map(columns.iter().map(|&at| (&self.views[at], &self.columns[at])), row)
    }
}

fn columns(views: &[View], parent: &str, integers: &[String]) -> Vec<Column> {
    let column = |view: &View| {
        let path = format!("{parent}{}", view.name);
        let element = if let Values::List(_, element) = &view.values { element } else { view };
        let fields = match &element.values {
            Values::Struct(fields) | Values::Range(fields) => {
                columns(fields, &format!("{path}."), integers)
            }
            _ => Vec::new(),
        };
        Column { key: Key::new(&view.name), is_int: integers.contains(&path), fields }
    };
    views.iter().map(column).collect()
}

fn is_vacant(view: &View, row: usize) -> bool {
    view.is_null(row)
        || matches!(&view.values, Values::List(offsets, _) if offsets[row] == offsets[row + 1])
}

impl Output<'_> {
    fn map<'v>(
        &mut self,
        fields: impl Iterator<Item = (&'v View<'v>, &'v Column)>,
        row: usize,
    ) -> Result<(), BatchError> {
        let map = self.writer.begin_map();
        for (view, column) in fields {
            if self.is_sparse && is_vacant(view, row) {
                continue;
            }
            self.writer.encoded_key(&column.key);
            self.value(view, column, row)?;
        }
        self.writer.end(map);
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, view: &View, column: &Column, row: usize) -> Result<(), BatchError> {
        match &view.values {
            _ if view.is_null(row) => self.writer.null(),
            Values::Bool(array) => self.writer.bool(array.value(row)),
            Values::Int64(values) => match i32::try_from(values[row]) {
                Ok(small) if column.is_int => self.writer.int(small),
                _ => self.writer.long(values[row]),
            },
            Values::Float64(values) => self.writer.double(values[row]),
            Values::String(array) => {
                let (start, end) = (array.value_offsets()[row], array.value_offsets()[row + 1]);
                self.writer
                    .string_at(&array.value_data()[start as usize..], (end - start) as usize);
            }
            Values::Json(array) => {
                json_to_nson(array.value(row), self.writer).map_err(|error| view.refuse(error))?;
            }
            Values::Quoted(Quoted::Bytes(array)) => self.writer.binary(array.value(row)),
            // The longest of the others is a BIGNUMERIC, with 79 characters.
            Values::Quoted(values) => {
                let kind = match values {
                    Quoted::Numeric(_) | Quoted::BigNumeric(_) => Text::Number,
                    Quoted::Timestamp(_) => Text::Timestamp,
                    _ => Text::String,
                };
                let written = self.writer.short_text(kind, |out| values.write(row, out));
                written.map_err(|error| view.refuse(error))?;
            }
            Values::Struct(fields) | Values::Range(fields) => self.nested(fields, column, row)?,
            Values::List(offsets, elements) => {
                self.list(view, elements, column, offsets[row]..offsets[row + 1])?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn nested(&mut self, fields: &[View], column: &Column, row: usize) -> Result<(), BatchError> {
        self.map(fields.iter().zip(&column.fields), row)
    }

    #[inline(never)]
    fn list(
        &mut self,
        list: &View,
        elements: &View,
        column: &Column,
        places: Range<i32>,
    ) -> Result<(), BatchError> {
        let array = self.writer.begin_array();
        for place in places {
            self.value(elements, column, place as usize)?;
            if self.writer.position() > self.limit {
                let problem = format!("takes over {MAX_NSON_ROW_BYTES} bytes as NSON");
                return Err(BatchError::Value { column: list.name.clone(), problem });
            }
        }
        self.writer.end(array);
        Ok(())
    }
}
