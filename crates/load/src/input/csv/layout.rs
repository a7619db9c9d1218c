//! A file's header, where its data starts, and what its first records look like.

use rowonce_rows::schema::MAX_COLUMNS;

use super::delimiter;
use super::evidence::{self, Look, Verdict};
use super::head::{Head, Row};
use super::judge::Judge;
use crate::input::{Input, InputError, Position};

pub(super) const IF_ONE_COLUMN: &str =
    "if the file has one column, pass a --delimiter that it does not use";

pub(in crate::input) struct Layout {
    /// Where the data starts.
    pub(in crate::input) data: Position,
    pub(in crate::input) header: Option<Header>,
    /// How many fields a record has: 0 in a file that has none.
    pub(in crate::input) width: usize,
    /// What was decided on weak evidence.
    pub(in crate::input) note: Option<String>,
    /// The first records.
    pub(super) sample: Vec<Row>,
    /// Whether rows of nothing but delimiters were left out among them.
    pub(super) has_empty_rows: bool,
}

pub(in crate::input) struct Header {
    pub(in crate::input) start: Position,
    /// As `skip_leading_rows` counts, which is not by lines.
    pub(in crate::input) number: u64,
    pub(in crate::input) cells: Vec<String>,
    pub(in crate::input) text: Vec<u8>,
}

/// The columns that a header is expected to name.
#[derive(Clone, Copy)]
pub(in crate::input) enum Known<'a> {
    /// Those of the files before it, if any. It may add more.
    SoFar(&'a [String]),
    Table(&'a [String]),
}

impl Layout {
    pub(in crate::input) fn of(
        input: &Input,
        file: usize,
        known: Known,
    ) -> Result<Self, InputError> {
        let head = Head::read(input, file)?;
        let mut layout = Judge { input, head: &head, known }.layout()?;
        layout.has_empty_rows = head.last_empty.is_some_and(|at| at >= layout.data);
        layout.sample = head.rows;
        layout.sample.retain(|row| row.start >= layout.data);
        // Where every row ends in a delimiter and the header does not, it is as if it did.
        let (width, reach) = (usual_width(&layout.sample), layout.reach());
        if let Some(header) = layout.header.as_mut().filter(|_| !input.options().strict)
            && reach <= layout.width
            && (layout.width..=MAX_COLUMNS).contains(&width)
        {
            layout.width = width;
            header.cells.resize(width, String::new());
        }
        layout.check_short_header(input).map(|()| layout)
    }

    /// R writes no name above its row names, and a lone column may hold commas. To drop the last
    /// field, as the message of each bad record would advise, would shift or cut every value.
    fn check_short_header(&self, input: &Input) -> Result<(), InputError> {
        let options = input.options();
        let may_be_title = self.width == 1 && options.skip_leading_rows.is_some();
        let is_settled = options.strict
            || options.ignore_unknown_values
            || options.matches_by_position()
            || may_be_title;
        let is_one_wider = |row: &Row| row.width == self.width + 1 && row.fault.is_none();
        match &self.header {
            Some(header)
                if !is_settled && self.sample.len() > 1 && self.sample.iter().all(is_one_wider) =>
            {
                let cause = match self.width {
                    1 => format!("; {IF_ONE_COLUMN}; otherwise"),
                    _ => ", as when R writes row names;".into(),
                };
                let problem = format!(
                    "the header has one field fewer than the rows{cause} add the missing name, or \
                     pass --no-header --skip-leading-rows {} and name all {} columns in --schema",
                    header.number,
                    self.width + 1,
                );
                Err(refuse(input, header.start, problem))
            }
            _ => Ok(()),
        }
    }

    /// How many fields the first records have up to the last that is not always blank.
    pub(in crate::input) fn reach(&self) -> usize {
        let width = usual_width(&self.sample);
        self.sample.iter().filter(|row| row.width == width).map(Row::reach).max().unwrap_or(0)
    }

    /// Whether this field is blank in all the first records.
    pub(super) fn is_empty(&self, field: usize) -> bool {
        let mut rows = self.sample.iter().filter(|row| row.width == self.width);
        rows.all(|row| row.looks.get(field).is_none_or(|&look| look == Look::Blank))
    }

    pub(in crate::input) fn note_on_units(&self) -> Option<String> {
        let (row, below) = self.sample.split_first().filter(|_| self.header.is_some())?;
        (below.len() > 1 && evidence::weigh(row, below) == Verdict::Header).then(|| {
            format!(
                "line {} looks like units or more of the header, and is loaded as a row; to leave \
                 it out, pass --schema with --no-header --skip-leading-rows {}",
                row.start.line + 1,
                row.number,
            )
        })
    }

    pub(super) fn new(
        data: Position,
        header: Option<Header>,
        width: usize,
        note: Option<String>,
    ) -> Self {
        Self { data, header, width, note, sample: Vec::new(), has_empty_rows: false }
    }
}

impl Header {
    /// How many cells it has up to the last name.
    pub(in crate::input) fn named_width(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.trim().is_empty());
        last.map_or(self.cells.len(), |last| last + 1)
    }
}

pub(super) fn usual_width(rows: &[Row]) -> usize {
    let widths: Vec<_> = rows.iter().map(|row| row.width).collect();
    delimiter::usual_width(&widths).map_or(0, |(width, _)| width)
}

/// The error for first rows that are ambiguous or do not suit the schema.
pub(in crate::input) fn refuse(input: &Input, at: Position, problem: String) -> InputError {
    let path = input.file(at.file).source.path.clone();
    InputError::Header { path, line: at.line + 1, problem }
}
