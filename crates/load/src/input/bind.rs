//! Matches each file's fields to the columns of a table.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{CsvEncoder, CsvOptions, Plan, Schema};

use super::csv::layout::{self, Header, Known, Layout};
use super::csv::{self, names};
use super::split::Splitter;
use super::{Chunks, CsvDialect, Format, Input, InputError, Position};

/// Input that has been matched to a table. Cheap to clone.
#[derive(Clone)]
pub struct Bound(pub(super) Arc<Binding>);

pub(super) struct Binding {
    pub(super) input: Input,
    pub(super) plan: Plan,
    /// Where the data of each file starts.
    pub(super) starts: Vec<Position>,
    /// For each file, unless it is NDJSON.
    pub(super) mappings: Vec<Option<Arc<Mapping>>>,
    notes: Vec<String>,
}

/// How the fields of a CSV file become columns.
#[derive(PartialEq)]
pub(super) struct Mapping {
    /// The column of each field.
    pub(super) columns: Vec<Option<usize>>,
    pub(super) options: CsvOptions,
    pub(super) header: Option<Vec<u8>>,
    dialect: CsvDialect,
}

impl Bound {
    /// What the user should know: names that were changed, and decisions made on weak evidence.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// Identifies the files' content and how it is read, whatever their names. Headers count by where
    /// the data starts, so that a flag which only confirms what was detected changes nothing.
    pub fn fingerprint(&self) -> u128 {
        let starts = self.0.starts.iter().flat_map(|start| start.offset.to_le_bytes());
        let content = self.0.input.0.fingerprint.to_le_bytes();
        xxhash_rust::xxh3::xxh3_128(&content.into_iter().chain(starts).collect::<Vec<_>>())
    }

    /// How the file of this index is read, if it is CSV.
    pub fn csv_dialect(&self, file: usize) -> Option<&CsvDialect> {
        Some(&self.0.mappings.get(file)?.as_ref()?.dialect)
    }

    /// The plan that the rows follow.
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Encodes the records behind `from`, which is the default or the end of an earlier chunk.
    pub fn encode(&self, from: Position) -> Chunks {
        Chunks::new(self, from)
    }

    pub(super) fn new(input: &Input, schema: &Schema) -> Result<Self, InputError> {
        if schema.fields().is_empty() {
            return Err(InputError::Usage("the table has no columns; pass --schema".into()));
        }
        let columns: Vec<_> = schema.fields().iter().map(|field| field.name.clone()).collect();
        let (plan, mut starts, mut mappings) = (Plan::new(schema), Vec::new(), Vec::new());
        let (mut notes, mut said) = (input.0.notes.clone(), HashSet::new());
        for (index, file) in input.0.files.iter().enumerate() {
            if file.dialect.format == Format::Ndjson {
                starts.push(ndjson_start(input, index)?);
                mappings.push(None);
                continue;
            }
            let mut binder = Binder { input, plan: &plan, columns: &columns, notes: Vec::new() };
            let (start, mapping) = binder.bind(index)?;
            // Many files are usually alike, and so are their mappings and notes.
            let earlier = mappings.last().cloned().flatten();
            let same = earlier.filter(|earlier: &Arc<Mapping>| **earlier == mapping);
            starts.push(start);
            mappings.push(Some(same.unwrap_or_else(|| mapping.into())));
            let fresh = binder.notes.into_iter().filter(|note| said.insert(note.clone()));
            notes.extend(fresh.map(|note| format!("{}: {note}", file.source.path.display())));
        }
        if let Some((_, learned)) = input.0.inferred.get().filter(|(own, _)| own == schema) {
            notes.extend_from_slice(learned);
        }
        Ok(Self(Arc::new(Binding { input: input.clone(), plan, starts, mappings, notes })))
    }
}

impl fmt::Debug for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bound")
            .field("input", &self.0.input)
            .field("plan", self.plan())
            .finish_non_exhaustive()
    }
}

/// Behind the byte order mark and the lines to skip.
pub(super) fn ndjson_start(input: &Input, file: usize) -> Result<Position, InputError> {
    let skipped = input.options().skip_leading_rows.unwrap_or(0);
    let mut start = Position { file, ..input.file(file).dialect.start };
    let (mut splitter, mut text) = (Splitter::new(input, vec![start]), Vec::new());
    while start.line < skipped && splitter.next(&mut text)?.is_some() {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if start.line < skipped {
                start = start.after(line, b'\n');
            }
        }
    }
    Ok(start)
}

/// Binds one CSV file.
struct Binder<'a> {
    input: &'a Input,
    plan: &'a Plan,
    columns: &'a [String],
    notes: Vec<String>,
}

impl Binder<'_> {
    fn bind(&mut self, file: usize) -> Result<(Position, Mapping), InputError> {
        let (dialect, given) = (self.input.file(file).dialect, self.input.options());
        let layout = Layout::of(self.input, file, Known::Table(self.columns))?;
        self.notes.extend(layout.note);
        if let Some(rival) = dialect.rival {
            self.notes.push(format!(
                "fields are split at {}, though {} would fit too; --delimiter overrides",
                csv::describe(dialect.delimiter),
                csv::describe(rival),
            ));
        }
        let columns = match &layout.header {
            Some(header) => self.by_name(header)?,
            None => self.by_position(layout.width),
        };
        if columns.len() == 1 && layout.width == 1 && given.delimiter.is_none() {
            let note = "read as one column, in which a blank line is NULL; if it has more, pass \
                        --delimiter";
            self.notes.push(note.into());
        }
        let options = CsvOptions::default()
            .delimiter(dialect.delimiter)
            .null_markers(&given.null_markers)
            .ignore_unknown(given.ignore_unknown_values);
        if let Err(error) = CsvEncoder::new(self.plan, columns.iter().copied(), options.clone()) {
            let at = layout.header.map_or(layout.data, |header| header.start);
            let problem = match error.column() {
                Some(name) => format!(
                    "the header lacks the REQUIRED column {name:?}; add it to the file, or load \
                     into a table where it is NULLABLE"
                ),
                None => error.to_string(),
            };
            return Err(layout::refuse(self.input, at, problem));
        }
        let dialect = CsvDialect {
            delimiter: dialect.delimiter.into(),
            quote: given.quote.byte().map(char::from),
            header_line: layout.header.as_ref().map(|header| header.start.line + 1),
            data_line: layout.data.line + 1,
        };
        let header = layout.header.filter(|_| layout.width > 1).map(|header| header.text);
        Ok((layout.data, Mapping { columns, options, header, dialect }))
    }

    fn by_position(&self, width: usize) -> Vec<Option<usize>> {
        let count = self.columns.len();
        let spare = width.saturating_sub(count);
        let spare = if self.input.options().ignore_unknown_values { spare } else { 0 };
        (0..count).map(Some).chain(std::iter::repeat_n(None, spare)).collect()
    }

    fn by_name(&mut self, header: &Header) -> Result<Vec<Option<usize>>, InputError> {
        let (cells, given) = (&header.cells, self.input.options());
        let found = names::resolve(cells, self.columns);
        let unknown: Vec<_> = cells
            .iter()
            .zip(&found)
            .filter(|(_, found)| found.is_none())
            .map(|(cell, _)| cell)
            .collect();

        // bq matches by position after a skipped header. That is safe while no name says otherwise.
        let in_place = found.iter().enumerate().all(|(at, found)| found.is_none_or(|to| to == at));
        let is_asked = given.skip_leading_rows.is_some() || unknown.len() == cells.len();
        if !unknown.is_empty() && in_place && is_asked && cells.len() == self.columns.len() {
            self.notes.push(format!(
                "columns are matched by position, as the table has none named {}",
                names::list(unknown)
            ));
            return Ok(self.by_position(cells.len()));
        }
        if unknown.len() == cells.len() || !unknown.is_empty() && !given.ignore_unknown_values {
            let drop = if unknown.len() == cells.len() {
                "check --delimiter"
            } else if unknown.iter().all(|cell| cell.trim().is_empty()) {
                "a header cell is empty, as behind a last delimiter, so pass \
                 --ignore-unknown-values to leave its fields out"
            } else {
                "pass --ignore-unknown-values to leave such fields out"
            };
            let problem = format!(
                "the table has no column named {}; {drop}, or pass --no-header \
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
