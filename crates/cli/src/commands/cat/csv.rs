//! Rows as CSV that `load` reads back unchanged, or that a spreadsheet may safely open.

use rowonce::{Field, Mode, Type};

use super::is_number;

/// A CSV library cannot be told to quote the empty string but not NULL.
pub(super) struct Writer {
    fields: Vec<Field>,
    guards_formulas: bool,
    /// Whether a row was nothing but delimiters, which `load` takes for an empty one.
    pub(super) has_bare_row: bool,
}

impl Writer {
    pub(super) fn new(fields: &[Field], guards_formulas: bool) -> Self {
        Self { fields: fields.into(), guards_formulas, has_bare_row: false }
    }

    pub(super) fn header(&self) -> String {
        let names = self.fields.iter().map(|field| self.cell(field.name.clone(), false, false));
        names.collect::<Vec<_>>().join(",") + "\n"
    }

    pub(super) fn row(&mut self, cells: Vec<Option<String>>) -> String {
        let pairs = || cells.iter().zip(&self.fields);
        let is_all_null = cells.len() > 1 && cells.iter().all(Option::is_none);
        // With quotes, it is not taken for the header come again.
        let is_like_header = pairs().all(|(cell, field)| cell.as_ref() == Some(&field.name));
        let cell = |(cell, field): (Option<String>, &Field)| {
            cell.map(|text| self.cell(text, is_number(field), is_like_header)).unwrap_or_default()
        };
        let mut texts: Vec<_> = cells.into_iter().zip(&self.fields).map(cell).collect();
        if is_all_null {
            // Anywhere else, two quotes are NULL too.
            let can_be_empty = |field: &Field| {
                field.mode != Mode::Repeated && matches!(field.kind, Type::String | Type::Bytes)
            };
            match self.fields.iter().position(|field| !can_be_empty(field)) {
                Some(index) => texts[index] = "\"\"".into(),
                None => self.has_bare_row = true,
            }
        }
        texts.join(",") + "\n"
    }

    fn cell(&self, mut text: String, is_number: bool, is_quoted: bool) -> String {
        let is_plain_number = is_number && text.ends_with(|last: char| last.is_ascii_digit());
        if self.guards_formulas && !is_plain_number && is_formula(&text) {
            text.insert(0, '\'');
        }
        // Readers guess the delimiter, and some trim spaces.
        let needs_quotes = text.is_empty()
            || text.contains([',', '"', '\r', '\n', ';', '\t', '|'])
            || text.trim().len() < text.len();
        if is_quoted || needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}
