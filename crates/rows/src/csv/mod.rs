//! Rows written as CSV.

mod respell;
mod tokenizer;

use std::fmt;
use std::sync::Arc;

pub use respell::{Respell, Respelled};
pub use tokenizer::{CsvField, CsvFields, CsvRecord, CsvSyntax};

use crate::json::Reader;
use crate::json::syntax::Source;
use crate::output::{Output, Tag};
use crate::plan::{Column, Kind};
use crate::scan::{self, Lanes};
use crate::value::prefix::Window;
use crate::{Batch, Plan, RowError};

/// Encodes RFC 4180 records as rows, checking everything in one pass.
///
/// An unquoted empty field is NULL, and `""` is the empty STRING or BYTES. A STRUCT or REPEATED
/// column takes its field as JSON text.
///
/// ```
/// use rowonce_rows::{Batch, CsvEncoder, CsvOptions, Plan};
///
/// let plan = Plan::new(&"id:INT64,name:STRING".parse()?);
/// let options = CsvOptions::default().null_markers(["NA"]);
/// let mut encoder = CsvEncoder::new(&plan, [Some(1), None, Some(0)], options)?;
///
/// let (mut input, mut batch) = (&b"Ada,skipped,1\r\nNA,skipped,2"[..], Batch::new());
/// while !input.is_empty() {
///     input = &input[encoder.encode_record(input, &mut batch)?..];
/// }
/// assert_eq!(batch.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CsvEncoder {
    cells: Box<[Cell]>,
    options: CsvOptions,
    /// Bit n is set if a null marker is n bytes long, or the field is empty.
    null_lengths: u64,
    /// A record may end after this many fields.
    fewest_fields: usize,
    buffers: Buffers,
}

#[derive(Clone, Default)]
struct Buffers {
    unquoted: Vec<u8>,
    respelled: Vec<u8>,
}

/// The dialect of a CSV file. The default has commas and no null markers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsvOptions {
    syntax: CsvSyntax,
    null_markers: Vec<String>,
    ignore_unknown: bool,
}

/// One field of the file.
#[derive(Clone)]
struct Cell {
    column: Option<Column>,
    /// The column's kind, if its usual spelling cannot hold a delimiter or be a null marker.
    shortcut: Option<Kind>,
    respell: Option<Arc<dyn Respell>>,
}

impl CsvOptions {
    /// The byte between fields: any ASCII character but a quote, CR or LF.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { syntax: CsvSyntax { delimiter, ..self.syntax }, ..self }
    }

    #[doc(hidden)]
    pub fn syntax(self, syntax: CsvSyntax) -> Self {
        Self { syntax, ..self }
    }

    /// Texts that mean NULL in any column, where unquoted.
    ///
    /// With markers, an empty field in a STRING column is the empty string, unless it is one of them.
    pub fn null_markers(self, markers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { null_markers: markers.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether the JSON text of a STRUCT may have keys that name none of its fields.
    pub fn ignore_unknown(self, ignore_unknown: bool) -> Self {
        Self { ignore_unknown, ..self }
    }

    fn is_marker(&self, text: &[u8]) -> bool {
        self.null_markers.iter().any(|marker| marker.as_bytes() == text)
    }

    fn shortcut(&self, column: &Column) -> Option<Kind> {
        let is_value =
            |marker: &String| column.write_text(marker.as_bytes(), &mut Output::default()).is_ok();
        let CsvSyntax { delimiter, quote, is_padded } = self.syntax;
        let is_in_values = |byte: u8| byte.is_ascii_alphanumeric() || b"\0+-.: ".contains(&byte);
        let clashes = is_in_values(delimiter)
            || is_in_values(quote)
            || column.kind == Kind::String && (quote != b'"' || is_padded)
            || column.kind != Kind::String && self.null_markers.iter().any(is_value);
        column.plain.filter(|_| !clashes)
    }
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self { syntax: CsvSyntax::rfc_4180(b','), null_markers: Vec::new(), ignore_unknown: false }
    }
}

impl CsvEncoder {
    /// `columns` gives, for each field of a record, the index of its column in the schema, or `None`
    /// to skip the field.
    ///
    /// Fails if no record could be a row: a REQUIRED column has no field, a column has two, an index
    /// is not in the schema, or the delimiter cannot be one.
    pub fn new(
        plan: &Plan,
        columns: impl IntoIterator<Item = Option<usize>>,
        options: CsvOptions,
    ) -> Result<Self, RowError> {
        let CsvSyntax { delimiter, quote, .. } = options.syntax;
        if delimiter == quote || matches!(delimiter, b'\r' | b'\n' | 0x80..) {
            let expected = "an ASCII delimiter other than a quote or a line end";
            return Err(RowError::expecting(expected).found([delimiter]));
        }
        let mut row = plan.row();
        row.records += 1;
        let mut cell = |index: Option<usize>| {
            let Some(index) = index else {
                return Ok(Cell { column: None, shortcut: None, respell: None });
            };
            let missing = || RowError::expecting("the index of a column").found(index.to_string());
            let column = row.fields.get_mut(index).ok_or_else(missing)?;
            column.fill(row.records).map_err(|error| error.within(column.name()))?;
            Ok(Cell {
                shortcut: options.shortcut(column),
                column: Some(column.clone()),
                respell: None,
            })
        };
        let cells = columns.into_iter().map(&mut cell).collect::<Result<Box<_>, RowError>>()?;
        row.check_required()?;
        if cells.is_empty() {
            return Err(RowError::expecting("at least one field in a record"));
        }
        let lengths = options.null_markers.iter().map(|marker| 1 << marker.len().min(63));
        let null_lengths = lengths.fold(1, |all, length| all | length);
        let (fewest_fields, buffers) = (cells.len(), Buffers::default());
        Ok(Self { cells, options, null_lengths, fewest_fields, buffers })
    }

    /// Has the values of this field rewritten. A field that is skipped can only be refused.
    #[doc(hidden)]
    pub fn respell(&mut self, field: usize, respell: Arc<dyn Respell>) {
        let cell = &mut self.cells[field];
        cell.shortcut = cell.shortcut.filter(|_| !respell.doubts_usual());
        cell.respell = Some(respell);
    }

    /// Lets a record end after this many fields, but not before the last REQUIRED one.
    #[doc(hidden)]
    pub fn allow_short(&mut self, fewest_fields: usize) {
        let is_required = |cell: &Cell| cell.column.as_ref().is_some_and(Column::is_required);
        let required = self.cells.iter().rposition(is_required).map_or(0, |last| last + 1);
        self.fewest_fields = fewest_fields.max(required);
    }

    /// Adds the record at the start of `input`, and returns its length with its line end.
    ///
    /// The end of `input` also ends a record, and a blank line is a record of one empty field. After
    /// an error, [`CsvFields::finish`] says where the next record starts.
    pub fn encode_record(&mut self, input: &[u8], batch: &mut Batch) -> Result<usize, RowError> {
        batch.push(|out| self.record(input, out)).map_err(|error| self.explain(input, error))
    }

    #[inline(always)]
    fn record(&mut self, input: &[u8], out: &mut Output) -> Result<usize, RowError> {
        let (delimiter, last) = (self.options.syntax.delimiter, self.cells.len() - 1);
        let start = out.open(Tag::ROW);
        let mut at = 0;
        for (index, cell) in self.cells.iter_mut().enumerate() {
            let padded;
            let text = match scan::exact_chunk(input, at) {
                Some(text) => text,
                None => {
                    padded = scan::padded(input, at);
                    &padded
                }
            };
            let end = match cell.write_usual(text, delimiter, self.null_lengths, out) {
                Some(length) => at + length,
                None => cell.write_any(input, at, &self.options, &mut self.buffers, start, out)?,
            };
            if (input.get(end) == Some(&delimiter)) == (index == last) {
                if index != last && index + 1 >= self.fewest_fields {
                    at = end;
                    break;
                }
                return Err(RowError::expecting("one field for each column").at(end));
            }
            at = end + usize::from(index != last);
        }
        out.close(Tag::ROW, start);
        Ok(tokenizer::after_line_end(input, at))
    }

    /// A stray or missing delimiter puts values in the wrong columns, so it is the better reason.
    #[cold]
    fn explain(&self, input: &[u8], error: RowError) -> RowError {
        let (record, wanted) = (self.options.syntax.fields(input).finish(), self.cells.len());
        if (self.fewest_fields..=wanted).contains(&record.fields) || record.error.is_some() {
            // The walk has named the column already, if it got as far as the bad quote.
            return record.error.filter(|fault| fault.offset() != error.offset()).unwrap_or(error);
        }
        let plural = if wanted == 1 { "" } else { "s" };
        let expected = format_args!("{wanted} field{plural} rather than {}", record.fields);
        RowError::expecting(expected).found(input[..record.consumed].trim_ascii_end()).at(0)
    }
}

impl Cell {
    /// Writes a field in its usual spelling from the start of `text`, and returns its length.
    #[inline(always)]
    fn write_usual(
        &self,
        text: &Window,
        delimiter: u8,
        null_lengths: u64,
        out: &mut Output,
    ) -> Option<usize> {
        let column = self.column.as_ref()?;
        let ends = |next| next == delimiter || next == b'\n' || next == b'\r';
        let length = match self.shortcut? {
            Kind::String => {
                if text[0] == b'"' {
                    let [_, inside @ ..] = text.first_chunk::<33>()?;
                    let length = plain_length(inside, [b'"']);
                    if text[length + 1] != b'"' || !ends(text[length + 2]) {
                        return None;
                    }
                    out.leading_bytes(column.tag, inside, length);
                    return Some(length + 2);
                }
                let head = text.first_chunk()?;
                let length = plain_length(head, [delimiter, b'\n', b'\r']);
                if null_lengths >> length & 1 == 0 && ends(text[length]) {
                    out.leading_bytes(column.tag, head, length);
                    return Some(length);
                }
                return (null_lengths == 1 && length == 0 && ends(text[0]) && column.is_nullable())
                    .then_some(0);
            }
            Kind::Bool => column.write_prefix(Kind::Bool, text, ends, out),
            Kind::Int64 => column.write_prefix(Kind::Int64, text, ends, out),
            Kind::Float64 => column.write_prefix(Kind::Float64, text, ends, out),
            Kind::Numeric => column.write_prefix(Kind::Numeric, text, ends, out),
            Kind::Date => column.write_prefix(Kind::Date, text, ends, out),
            Kind::DateTime => column.write_prefix(Kind::DateTime, text, ends, out),
            Kind::Timestamp => column.write_prefix(Kind::Timestamp, text, ends, out),
            _ => return None,
        };
        length.or_else(|| (ends(text[0]) && column.is_nullable()).then_some(0))
    }

    /// Writes the field at `at`, and returns where it ends.
    #[inline(never)]
    fn write_any(
        &mut self,
        input: &[u8],
        at: usize,
        options: &CsvOptions,
        buffers: &mut Buffers,
        row_start: usize,
        out: &mut Output,
    ) -> Result<usize, RowError> {
        let mut fault = None;
        let (field, end) = tokenizer::read_field(input, at, options.syntax, &mut fault);
        let written = match fault {
            Some(fault) => Err(fault),
            None => self.write_field(field, options, buffers, row_start, out),
        };
        written.map(|()| end).map_err(|error| match &self.column {
            Some(column) => error.at(at).within(column.name()),
            None => error.at(at),
        })
    }

    fn write_field(
        &mut self,
        field: CsvField<'_>,
        options: &CsvOptions,
        Buffers { unquoted, respelled }: &mut Buffers,
        row_start: usize,
        out: &mut Output,
    ) -> Result<(), RowError> {
        let (exact, quoted) = (field.text_in(unquoted), field.is_quoted());
        let kind = self.column.as_ref().map(|column| column.kind);
        let text = if kind == Some(Kind::String) { exact } else { exact.trim_ascii() };
        let is_marker = !quoted && (options.is_marker(exact) || options.is_marker(text));
        let verdict = match &self.respell {
            _ if is_marker => Respelled::Null,
            Some(respell) if !text.is_empty() => {
                respelled.clear();
                respell.respell(text, respelled).map_err(|error| error.found(text))?
            }
            _ => Respelled::Same,
        };
        let Some(column) = &mut self.column else { return Ok(()) };
        let empty_is_value = match column.kind {
            Kind::String => quoted || column.is_required() || !options.null_markers.is_empty(),
            Kind::Bytes => quoted || column.is_required(),
            _ => false,
        };
        if verdict == Respelled::Null || text.is_empty() && !empty_is_value {
            return column.accept_null().map_err(|error| error.found(exact));
        } else if verdict == Respelled::Written {
            return column.write_text(respelled, out).map_err(|error| error.found(text));
        }
        match (column.kind, text) {
            (Kind::Struct | Kind::Array, _) | (Kind::Range, [b'{', ..]) => {
                let source = Source::for_row(text, true, row_start);
                Reader { source, ignore_unknown: options.ignore_unknown, keeps_json_null: false }
                    .document(column, out)
            }
            // Files with semicolons tend to come from where `1.000` is a thousand.
            (Kind::Int64, [.., b'.', b'0', b'0', b'0']) if options.syntax.delimiter == b';' => {
                Err(RowError::expecting("an INT64 without a point, which may separate thousands")
                    .found(text))
            }
            _ => column.write_text(text, out),
        }
    }
}

impl fmt::Debug for CsvEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsvEncoder").field("options", &self.options).finish_non_exhaustive()
    }
}

/// How many of the bytes come before the first that is one of `stops` or not ASCII.
#[inline(always)]
fn plain_length<const N: usize>(text: &[u8; 32], stops: [u8; N]) -> usize {
    let (halves, _) = text.as_chunks();
    let found = |half| Lanes::new(half).any_of(stops) | Lanes::new(half).non_ascii();
    (found(halves[0]) | found(halves[1]) << 16).trailing_zeros() as usize
}
