//! Decides where a file's data starts, and whether a header names its fields.

use rowonce_rows::schema::MAX_COLUMNS;

use super::evidence::{self, Verdict};
use super::head::{Head, Row};
use super::layout::{Header, IF_ONE_COLUMN, Known, Layout, refuse, usual_width};
use super::names;
use super::title::{self, Start};
use crate::input::{ColumnMatch, Input, InputError};

const EITHER_FLAG: &str = "pass --header or --no-header";
const MAX_HEADER_BYTES: usize = 4 << 20;

pub(super) struct Judge<'a> {
    pub(super) input: &'a Input,
    pub(super) head: &'a Head,
    pub(super) known: Known<'a>,
}

/// How many of a row's cells name a known column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Named {
    None,
    Some,
    All,
}

impl Judge<'_> {
    pub(super) fn layout(&self) -> Result<Layout, InputError> {
        let (head, options) = (self.head, self.input.options());
        let by_name = (options.column_match == Some(ColumnMatch::Name)).then_some(true);
        match (options.header.or(by_name), options.skip_leading_rows) {
            (Some(false), _) | (None, Some(0)) => self.data(None),
            (None, _) if !options.detects() => match (&head.last_skipped, self.known) {
                (Some(row), Known::SoFar([])) => self.header(row, None),
                _ => self.data(None),
            },
            (Some(true), _) => {
                // Counting only the title among the rows to skip is an easy mistake.
                // But a header above rows that end in a delimiter is short too.
                let is_title = |row: &Row| {
                    options.detects()
                        && self.is_title(row)
                        && (row.filled() <= 1 || self.next_names_columns() || self.next_is_header())
                };
                let last_skipped = head.last_skipped.as_ref().filter(|row| !is_title(row));
                match last_skipped.or(head.rows.first()) {
                    Some(row) => self.header(row, None),
                    None => self.data(None),
                }
            }
            (None, _) => match &head.last_skipped {
                Some(row) if !self.is_title(row) => self.last_skipped_row(row),
                _ => self.first_row(),
            },
        }
    }

    /// The row is not loaded either way, so the question is only whether it gives the names.
    fn last_skipped_row(&self, row: &Row) -> Result<Layout, InputError> {
        let verdict = evidence::weigh(row, &self.head.rows);
        match (self.named(row), self.known) {
            _ if self.next_names_columns() => self.first_row(),
            (Named::All, _) => self.header(row, None),
            (Named::None, _) if self.next_is_header() => self.first_row(),
            (Named::None, Known::Table(_)) => self.data(None),
            _ if verdict == Verdict::Data => self.data(None),
            _ => self.header(row, None),
        }
    }

    fn first_row(&self) -> Result<Layout, InputError> {
        let Some((row, below)) = self.head.rows.split_first() else { return self.data(None) };
        let (named, line) = (self.named(row), row.start.line + 1);
        let refuse = |problem| Err(refuse(self.input, row.start, problem));
        let options = self.input.options();
        match title::find(&self.head.rows, |row| self.named(row) == Named::All) {
            _ if options.strict => {}
            Some(Start::Surely(header)) => {
                let note = format!(
                    "line {} is read as the header, and what is above it as a title, which is left \
                     out; --header or --no-header starts at line {line}",
                    header.start.line + 1
                );
                return self.header(header, Some(note));
            }
            Some(Start::Perhaps(header)) => return refuse(self.doubt_title(row, header)),
            None => {}
        }
        let as_data = |why: &str| {
            self.data(Some(format!("line {line} is read as data, as {why}; --header overrides")))
        };
        match (named, evidence::weigh(row, below), self.known) {
            (Named::All, ..) => self.header(row, None),
            (Named::None, ..) if row.filled() == 0 => as_data("it holds no names"),
            (Named::Some, Verdict::Data, _) => refuse(format!(
                "this row holds both values and the names of columns; {EITHER_FLAG}"
            )),
            (Named::Some, ..) | (_, Verdict::Header, Known::SoFar(_)) => self.header(row, None),
            (_, Verdict::Header, _) if options.matches_by_position() => self.header(row, None),
            // BigQuery takes text above text for data.
            (_, Verdict::Unknown, _) if options.strict => self.data(None),
            (_, Verdict::Data, Known::SoFar(_))
                if !options.strict && evidence::numbers_columns(row, below) =>
            {
                refuse(format!(
                    "this row could be data, or a header that numbers the columns as pandas does; \
                     {EITHER_FLAG}"
                ))
            }
            (_, Verdict::Data, Known::SoFar(_)) => as_data("it holds values"),
            (_, Verdict::Unknown, Known::SoFar([])) if !evidence::misses_a_value(row, below) => {
                let note = format!(
                    "line {line} is read as the header, though it looks like the rows below; \
                     --no-header overrides"
                );
                self.header(row, Some(note))
            }
            (_, Verdict::Conflict, Known::SoFar(_)) if evidence::is_run_of_periods(row, below) => {
                let note = format!(
                    "line {line} is read as the header, as it holds a run of years or dates; \
                     --no-header overrides"
                );
                self.header(row, Some(note))
            }
            (_, _, Known::SoFar(_)) | (_, Verdict::Conflict, _) => {
                refuse(format!("this row could be a header or data; {EITHER_FLAG}"))
            }
            (_, Verdict::Header, Known::Table(columns)) => refuse(format!(
                "this looks like a header, but names none of the table's columns ({}); pass \
                 --header to skip it and match columns by position, or --no-header to load it",
                names::list(columns),
            )),
            (_, Verdict::Data, Known::Table(_)) => as_data("it holds values"),
            (_, _, Known::Table(_)) => as_data("it names none of the table's columns"),
        }
    }

    fn doubt_title(&self, first: &Row, header: &Row) -> String {
        let is_data = evidence::weigh(header, &self.head.rows) == Verdict::Data;
        let table = format!(
            "a table of {} columns that starts on line {}",
            header.width,
            header.start.line + 1
        );
        let skip = format!("pass --skip-leading-rows {}", header.number - u64::from(is_data));
        match first.width {
            1 => format!(
                "this is the header of one column, or the title of {table}; {IF_ONE_COLUMN}, and \
                 if this is a title, {skip}"
            ),
            _ => format!(
                "this looks like the title of {table}; {skip}, or --header or --no-header to start \
                 here"
            ),
        }
    }

    fn next_is_header(&self) -> bool {
        let rows = self.head.rows.split_first();
        rows.is_some_and(|(row, below)| evidence::weigh(row, below) == Verdict::Header)
    }

    /// A title may hold a column's name too, so the row below it has the last word.
    fn next_names_columns(&self) -> bool {
        self.head.rows.first().is_some_and(|row| self.named(row) == Named::All)
    }

    /// Whether a skipped row is too short or too empty to be the header.
    fn is_title(&self, row: &Row) -> bool {
        let width = usual_width(&self.head.rows);
        let is_sparse = row.filled() == 0 || width > 2 && row.filled() == 1;
        let is_unterminated =
            row.width > 1 && self.head.rows.iter().map(Row::reach).max() == Some(row.width);
        let may_be_title = self.named(row) != Named::All || self.next_names_columns();
        may_be_title && width > 0 && (row.width != width && !is_unterminated || is_sparse)
    }

    fn named(&self, row: &Row) -> Named {
        let (Known::SoFar(columns) | Known::Table(columns)) = self.known;
        let cells = row.cells();
        let found = names::resolve(&cells, columns);
        // An empty cell matches a generated name by its place alone, which shows nothing.
        let written = cells.iter().zip(found).filter(|(cell, _)| !cell.trim().is_empty());
        let (named, others): (Vec<_>, Vec<_>) = written.partition(|(_, found)| found.is_some());
        match (named.len(), others.len()) {
            (0, _) => Named::None,
            (_, 0) => Named::All,
            _ => Named::Some,
        }
    }

    fn header(&self, row: &Row, note: Option<String>) -> Result<Layout, InputError> {
        self.check_width(row.width)?;
        let problem = match &row.fault {
            Some(fault) => format!(
                "the header is malformed: {fault}; check --delimiter, or if quotes are plain text \
                 in this file, pass --quote ''"
            ),
            None if row.text.len() > MAX_HEADER_BYTES => format!(
                "the header is longer than the limit of {} MiB; if this row is data, pass \
                 --no-header",
                MAX_HEADER_BYTES >> 20
            ),
            None if str::from_utf8(&row.text).is_err() => {
                "the header is not UTF-8; name the encoding, as in --encoding windows-1252".into()
            }
            None => {
                let header = Header {
                    start: row.start,
                    number: row.number,
                    cells: row.cells(),
                    text: row.text.clone(),
                };
                return Ok(Layout::new(row.end, Some(header), row.width, note));
            }
        };
        Err(refuse(self.input, row.start, problem))
    }

    fn data(&self, note: Option<String>) -> Result<Layout, InputError> {
        let width = usual_width(&self.head.rows);
        self.check_width(width)?;
        Ok(Layout::new(self.head.rest, None, width, note))
    }

    fn check_width(&self, width: usize) -> Result<(), InputError> {
        if width <= MAX_COLUMNS {
            return Ok(());
        }
        let problem = format!(
            "a row has {width} fields, but a table has at most {MAX_COLUMNS} columns; check \
             --delimiter and the file's line ends"
        );
        Err(refuse(self.input, self.head.rest, problem))
    }
}
