//! Matches the fields of one CSV file to the columns of a table.

use std::sync::Arc;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Batch, CsvEncoder, CsvOptions, Plan, RowError};

use super::layout::{self, Header, Known, Layout};
use super::spelling::speller::{MustBeEmpty, Speller};
use super::spelling::{Doubt, Rules};
use super::{EMPTY_ROWS_NOTE, Placement, names};
use crate::input::infer::conventions::Conventions;
use crate::input::{CsvDialect, Input, InputError, Position};

/// A longer record is not worth encoding twice.
const MAX_TRIED_BYTES: usize = 64 << 10;

/// How the fields of a CSV file become columns.
#[derive(PartialEq)]
pub(in crate::input) struct Mapping {
    pub(in crate::input) placement: Arc<Placement>,
    pub(in crate::input) dialect: CsvDialect,
    options: CsvOptions,
    /// Whether a value in a field that has no column is dropped rather than refused.
    drops_strays: bool,
}

pub(in crate::input) struct Binder<'a> {
    pub(in crate::input) input: &'a Input,
    pub(in crate::input) plan: &'a Plan,
    pub(in crate::input) rules: &'a Arc<Rules>,
    pub(in crate::input) columns: &'a [String],
    pub(in crate::input) notes: Vec<String>,
    /// Whether the first rows hold a value that only the rest of its column can explain.
    pub(in crate::input) needs_evidence: bool,
}

impl Mapping {
    /// Without `conventions`, a value that needs them is refused with a [`Doubt`].
    pub(in crate::input) fn encoder(
        &self,
        plan: &Plan,
        rules: &Arc<Rules>,
        conventions: Option<&Conventions>,
    ) -> Result<CsvEncoder, RowError> {
        let (columns, delimiter) = (&self.placement.columns, self.dialect.delimiter as u8);
        let mut encoder = CsvEncoder::new(plan, columns.iter().copied(), self.options.clone())?;
        encoder.allow_short(self.placement.fewest_fields);
        for (field, &column) in columns.iter().enumerate() {
            if let Some(column) = column {
                let found = conventions.and_then(|all| all.get(delimiter, column));
                let convention = found.unwrap_or(rules.presumed(delimiter));
                let speller = Speller::new(&plan.schema().fields()[column], rules, convention);
                speller.into_iter().for_each(|it| encoder.respell(field, Arc::new(it)));
            } else if !self.drops_strays {
                encoder.respell(field, Arc::new(MustBeEmpty));
            }
        }
        Ok(encoder)
    }
}

impl Binder<'_> {
    pub(in crate::input) fn bind(
        &mut self,
        file: usize,
    ) -> Result<(Position, Mapping), InputError> {
        let (dialect, given) = (self.input.file(file).dialect, self.input.options());
        let layout = Layout::of(self.input, file, Known::Table(self.columns))?;
        self.notes.extend(layout.note.clone());
        self.notes.extend(layout.has_empty_rows.then(|| EMPTY_ROWS_NOTE.into()));
        if let Some(rival) = dialect.rival {
            self.notes.push(format!(
                "fields are split at {}, though {} would fit too; --delimiter overrides",
                super::describe(dialect.delimiter),
                super::describe(rival),
            ));
        }
        let columns = match &layout.header {
            Some(header) if !given.matches_by_position() => self.by_name(header, &layout)?,
            _ => self.by_position(&layout),
        };
        if columns.len() == 1 && layout.width == 1 && given.delimiter.is_none() && !given.strict {
            let note = "read as one column, in which a blank line is NULL; if it has more, pass \
                        --delimiter";
            self.notes.push(note.into());
        }
        let fewest_fields = match &layout.header {
            Some(header) if !given.matches_by_position() => header.named_width(),
            _ => self.columns.len(),
        };
        let mapping = Mapping {
            placement: Placement::new(given, &layout, columns, fewest_fields).into(),
            dialect: CsvDialect {
                delimiter: dialect.delimiter.into(),
                quote: given.quote.byte().map(char::from),
                is_padded: dialect.is_padded,
                header_line: layout.header.as_ref().map(|header| header.start.line + 1),
                data_line: layout.data.line + 1,
            },
            options: CsvOptions::default()
                .syntax(dialect.syntax())
                .null_markers(&given.null_markers)
                .ignore_unknown(given.ignore_unknown_values),
            drops_strays: given.ignore_unknown_values,
        };
        let mut encoder = mapping.encoder(self.plan, self.rules, None).map_err(|error| {
            let at = layout.header.as_ref().map_or(layout.data, |header| header.start);
            let problem = match error.column() {
                Some(name) => format!(
                    "the header lacks the REQUIRED column {name:?}; add it to the file, or load \
                     into a table where it is NULLABLE"
                ),
                None => error.to_string(),
            };
            layout::refuse(self.input, at, problem)
        })?;
        let mut batch = Batch::new();
        let tried = layout.sample.iter().filter(|row| row.text.len() <= MAX_TRIED_BYTES);
        let mut errors = tried.filter_map(|row| encoder.encode_record(&row.text, &mut batch).err());
        self.needs_evidence = errors.any(|it| Doubt::of(&it).is_some_and(Doubt::needs_evidence));
        Ok((layout.data, mapping))
    }

    fn by_position(&self, layout: &Layout) -> Vec<Option<usize>> {
        let (count, given) = (self.columns.len(), self.input.options());
        let may_be_wider = given.ignore_unknown_values || !given.strict && layout.reach() <= count;
        let spare = if may_be_wider { layout.width.saturating_sub(count) } else { 0 };
        (0..count).map(Some).chain(std::iter::repeat_n(None, spare)).collect()
    }

    fn by_name(
        &mut self,
        header: &Header,
        layout: &Layout,
    ) -> Result<Vec<Option<usize>>, InputError> {
        let (cells, given) = (&header.cells, self.input.options());
        let found = names::resolve(cells, self.columns);
        let is_unused = |at: usize| cells[at].trim().is_empty() && layout.is_empty(at);
        let used: Vec<_> = (0..cells.len()).filter(|&at| !is_unused(at)).collect();
        let unknown: Vec<_> =
            used.iter().filter(|&&at| found[at].is_none()).map(|&at| &cells[at]).collect();
        let knows_none = found.iter().all(Option::is_none);

        // bq matches by position after a skipped header. That is safe while no name says otherwise.
        let in_place = found.iter().enumerate().all(|(at, found)| found.is_none_or(|to| to == at));
        let is_asked =
            given.column_match.is_none() && (given.skip_leading_rows.is_some() || knows_none);
        let width = used.last().map_or(0, |last| last + 1);
        let is_as_wide = (width..=cells.len()).contains(&self.columns.len());
        if (knows_none || !unknown.is_empty()) && in_place && is_asked && is_as_wide {
            self.notes.push(format!(
                "columns are matched by position, as the table has none named {}",
                names::list(unknown)
            ));
            return Ok(self.by_position(layout));
        }
        if knows_none || !unknown.is_empty() && !given.ignore_unknown_values {
            let remedy = match knows_none {
                true => "check --delimiter",
                false => {
                    "pass --add-columns to add such columns or --ignore-unknown-values to \
                          leave them out"
                }
            };
            let problem = format!(
                "the table has no column named {}; {remedy}, or pass --no-header \
                 --skip-leading-rows {} to match columns by position",
                names::list(unknown),
                header.number,
            );
            return Err(layout::refuse(self.input, header.start, problem));
        }

        let mut absent = vec![true; self.columns.len()];
        for (cell, &index) in
            cells.iter().zip(&found).filter_map(|(cell, to)| Some((cell, to.as_ref()?)))
        {
            absent[index] = false;
            let column = &self.columns[index];
            if fold_name(cell) != fold_name(column) {
                self.notes.push(format!("header {} is loaded as {column:?}", names::quoted(cell)));
            }
        }
        if !unknown.is_empty() {
            self.notes.push(format!("left out, as not in the table: {}", names::list(unknown)));
        }
        if absent.contains(&true) {
            let absent = self.columns.iter().zip(absent).filter(|(_, absent)| *absent);
            let absent = names::list(absent.map(|(column, _)| column));
            self.notes.push(format!("left empty, as not in the header: {absent}"));
        }
        Ok(found)
    }
}
