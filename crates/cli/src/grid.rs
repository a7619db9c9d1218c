//! Text in aligned columns.

use unicode_width::UnicodeWidthStr;

use crate::output::printable;

/// A longer cell is printed whole, but does not widen its column.
const MAX_COLUMN_WIDTH: usize = 60;

/// Columns whose widths come from the first rows, so that the rest can be streamed.
pub(crate) struct Grid {
    columns: Vec<Column>,
    has_begun: bool,
}

struct Column {
    title: String,
    is_number: bool,
    width: usize,
}

impl Grid {
    /// Takes each column's title, and whether it holds numbers.
    pub(crate) fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let column = |(title, is_number): (&str, bool)| Column {
            title: title.into(),
            is_number,
            width: printable(title).width(),
        };
        Self { columns: columns.into_iter().map(column).collect(), has_begun: false }
    }

    /// The lines of these rows. The first call puts the titles before them.
    pub(crate) fn lines(&mut self, rows: &[Vec<String>]) -> String {
        let mut text = String::new();
        if !std::mem::replace(&mut self.has_begun, true) {
            for row in rows {
                for (column, cell) in self.columns.iter_mut().zip(row) {
                    column.width = column.width.max(printable(cell).width().min(MAX_COLUMN_WIDTH));
                }
            }
            let titles: Vec<_> = self.columns.iter().map(|column| column.title.clone()).collect();
            let rules: Vec<_> =
                self.columns.iter().map(|column| "-".repeat(column.width)).collect();
            self.push_line(&titles, &mut text);
            self.push_line(&rules, &mut text);
        }
        rows.iter().for_each(|row| self.push_line(row, &mut text));
        text
    }

    fn push_line(&self, cells: &[String], text: &mut String) {
        let mut spaces = 0;
        for (column, cell) in self.columns.iter().zip(cells) {
            let cell = printable(cell);
            let padding = column.width.saturating_sub(cell.width());
            let (before, after) = if column.is_number { (padding, 0) } else { (0, padding) };
            spaces += before;
            // Spaces are held back, so that no line ends in them.
            if !cell.is_empty() {
                text.extend(std::iter::repeat_n(' ', std::mem::take(&mut spaces)));
                text.push_str(&cell);
            }
            spaces += after + 2;
        }
        text.push('\n');
    }
}
