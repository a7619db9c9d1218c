//! What is particular to delimited text: its delimiter, its quotes and its header.

pub(super) mod binder;
pub(super) mod delimiter;
mod evidence;
mod head;
mod judge;
pub(super) mod layout;
pub(super) mod names;
pub(super) mod quotes;
pub(super) mod settings;
pub(super) mod spelling;
mod title;

use rowonce_rows::CsvSyntax;

use self::layout::Layout;
use super::sniff::BOM;
use super::{Input, InputError, Position, ReadOptions};

pub(super) const EMPTY_ROWS_NOTE: &str =
    "rows of nothing but delimiters are left out; --keep-empty-rows loads them as NULLs";

/// Where the fields of one file's records go.
#[derive(PartialEq)]
pub(super) struct Placement {
    /// The column of each field.
    pub(super) columns: Vec<Option<usize>>,
    /// A record may end after this many.
    pub(super) fewest_fields: usize,
    /// The header, if it can be told from data when it comes again.
    pub(super) header: Option<Vec<u8>>,
    keeps_empty_rows: bool,
}

impl Placement {
    pub(super) fn new(
        options: &ReadOptions,
        layout: &Layout,
        columns: Vec<Option<usize>>,
        fewest_fields: usize,
    ) -> Self {
        let fewest_fields = match options.allow_jagged_rows {
            true => columns.len().min(1),
            false if options.strict && !options.ignore_unknown_values => columns.len(),
            false => fewest_fields.min(columns.len()),
        };
        let header = layout.header.as_ref().filter(|_| layout.width > 1 && !options.strict);
        let header = header.map(|header| header.text.clone());
        Self { columns, fewest_fields, header, keeps_empty_rows: options.keeps_empty_rows() }
    }

    /// The length of the first line in `text`, if it is no record. In a single column every line is.
    #[inline(always)]
    pub(super) fn empty_row(&self, text: &[u8], delimiter: u8) -> Option<usize> {
        if text[0] > b' ' && text[0] != delimiter || self.columns.len() == 1 {
            return None;
        }
        empty_row(text, delimiter, self.keeps_empty_rows)
    }
}

/// The length of the first line in `text`, if it holds only white space and perhaps delimiters.
fn empty_row(text: &[u8], delimiter: u8, keeps_empty_rows: bool) -> Option<usize> {
    let is_nothing = |byte: &&u8| match **byte {
        byte if byte == delimiter => !keeps_empty_rows,
        // A form feed ends a page, and Ctrl-Z a file from DOS.
        byte => matches!(byte, b' ' | b'\t' | 0x0c | 0x1a),
    };
    let length = text.iter().take_while(is_nothing).count();
    line_end(&text[length..]).map(|end| length + end)
}

/// The length of the line end with which `text` starts: 0 at the end of the input.
#[inline(always)]
fn line_end(text: &[u8]) -> Option<usize> {
    match text {
        [] => Some(0),
        [b'\r', b'\n', ..] => Some(2),
        [b'\r' | b'\n', ..] => Some(1),
        _ => None,
    }
}

/// The length of the first record in `text`, with its line end.
///
/// Fails where a quote has run away, since skipping that record would lose the ones in it.
/// `place` says where an offset in `text` lies.
pub(super) fn record_length(
    input: &Input,
    text: &[u8],
    syntax: CsvSyntax,
    place: impl FnOnce(usize) -> Position,
) -> Result<usize, InputError> {
    let record = syntax.fields(text).finish();
    match record.error.and_then(|_| quotes::runaway(&text[..record.consumed], syntax)) {
        None => Ok(record.consumed),
        Some(quote) => {
            let Position { file, line, .. } = place(quote);
            let path = input.file(file).source.path.clone();
            Err(InputError::UnclosedQuote { path, line: line + 1 })
        }
    }
}

pub(super) fn without_line_end(record: &[u8]) -> &[u8] {
    let record = record.strip_suffix(b"\n").unwrap_or(record);
    record.strip_suffix(b"\r").unwrap_or(record)
}

/// A delimiter, as a message names it.
pub(super) fn describe(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "a tab".into(),
        _ => format!("{:?}", char::from(delimiter)),
    }
}

/// The length of the first record in `text`, if it is the header again, as in files that were joined.
#[inline(always)]
pub(super) fn repeated_header(text: &[u8], header: Option<&[u8]>) -> Option<usize> {
    let header = header?;
    let rest = text.strip_prefix(BOM).unwrap_or(text);
    let line_end = line_end(rest.get(header.len()..)?)?;
    rest.starts_with(header).then(|| text.len() - rest.len() + header.len() + line_end)
}
