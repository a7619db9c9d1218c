//! The first records of a file, as evidence of how it is laid out.

use rowonce_rows::schema::MAX_COLUMNS;
use rowonce_rows::{CsvSyntax, RowError};

use super::evidence::Look;
use crate::input::split::Splitter;
use crate::input::{Input, InputError, Position};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 256 << 10;
/// Longer than any name, so the rest of a cell shows nothing and need not be copied.
const CELL_BYTES: usize = 2048;

pub(super) struct Head {
    /// The last of the rows that `skip_leading_rows` names, unless it is blank.
    pub(super) last_skipped: Option<Row>,
    /// Behind the skipped rows.
    pub(super) rest: Position,
    /// The first rows from there on, without the empty ones.
    pub(super) rows: Vec<Row>,
    /// The last row of nothing but delimiters that was left out among them.
    pub(super) last_empty: Option<Position>,
}

pub(in crate::input) struct Row {
    pub(super) start: Position,
    pub(super) end: Position,
    /// Its number among the file's rows, from 1, as `skip_leading_rows` counts them.
    pub(super) number: u64,
    /// Without its line end.
    pub(super) text: Vec<u8>,
    pub(super) width: usize,
    pub(super) looks: Vec<Look>,
    pub(super) fault: Option<RowError>,
    syntax: CsvSyntax,
}

impl Head {
    pub(super) fn read(input: &Input, file: usize) -> Result<Self, InputError> {
        let (dialect, options) = (input.file(file).dialect, input.options());
        let skipped = options.skip_leading_rows.unwrap_or(0);
        let mut start = Position { file, ..dialect.start };
        let mut head = Self { last_skipped: None, rest: start, rows: Vec::new(), last_empty: None };
        let (mut splitter, mut piece) = (Splitter::new(input, vec![start]), Vec::new());
        let (mut number, mut bytes) = (0, 0);
        while splitter.next(&mut piece)?.is_some() {
            let mut rest = &piece[..];
            while !rest.is_empty() {
                let place = |at| start.after(&rest[..at], dialect.line_end);
                let length = super::record_length(input, rest, dialect.syntax(), place)?;
                let (record, end) = (&rest[..length], place(length));
                number += 1;
                if number <= skipped {
                    head.rest = end;
                }
                if super::empty_row(record, dialect.delimiter, options.keeps_empty_rows()).is_some()
                {
                    if record.contains(&dialect.delimiter) {
                        head.last_empty = Some(start);
                    }
                } else if number >= skipped {
                    let row = Row::new(input, record, start..end, number);
                    if number == skipped {
                        head.last_skipped = Some(row);
                    } else {
                        head.rows.push(row);
                        bytes += length;
                    }
                }
                if head.rows.len() == SAMPLE_ROWS || bytes > SAMPLE_BYTES && head.rows.len() > 1 {
                    return Ok(head);
                }
                (start, rest) = (end, &rest[length..]);
            }
        }
        Ok(head)
    }
}

impl Row {
    fn new(input: &Input, record: &[u8], span: std::ops::Range<Position>, number: u64) -> Self {
        let syntax = input.file(span.start.file).dialect.syntax();
        let mut fields = syntax.fields(record);
        let markers = &input.options().null_markers;
        let looks =
            fields.by_ref().take(MAX_COLUMNS).map(|field| Look::of(cut(&field.text()), markers));
        let looks = looks.collect();
        let whole = fields.finish();
        Self {
            start: span.start,
            end: span.end,
            number,
            text: super::without_line_end(record).into(),
            width: whole.fields,
            looks,
            fault: whole.error,
            syntax,
        }
    }

    pub(super) fn cells(&self) -> Vec<String> {
        let fields = self.syntax.fields(&self.text).take(MAX_COLUMNS);
        fields.map(|field| String::from_utf8_lossy(cut(&field.text())).into_owned()).collect()
    }

    /// How many cells it has up to the last that is not blank.
    pub(super) fn reach(&self) -> usize {
        self.looks.iter().rposition(|&look| look != Look::Blank).map_or(0, |last| last + 1)
    }

    pub(super) fn is_comment(&self) -> bool {
        self.text.starts_with(b"# ") || self.text.starts_with(b"##")
    }

    /// How many of its cells hold something.
    pub(super) fn filled(&self) -> usize {
        self.looks.iter().filter(|look| !matches!(look, Look::Blank | Look::Missing)).count()
    }
}

fn cut(cell: &[u8]) -> &[u8] {
    &cell[..cell.len().min(CELL_BYTES)]
}
