//! Infers the columns of delimited text.

use std::collections::HashMap;
use std::sync::Arc;

use rowonce_rows::schema::{MAX_COLUMNS, fold_name};
use rowonce_rows::{CsvFields, Field, SchemaError};

use super::scalar::Seen;
use crate::input::csv::layout::{self, Known, Layout};
use crate::input::csv::{self, names, quotes};
use crate::input::pipeline::{Pipeline, Worker};
use crate::input::split::{Piece, Splitter};
use crate::input::{Input, InputError, OnProgress, Position};

/// Where one file's fields go.
struct Placement {
    data: Position,
    columns: Vec<usize>,
    has_header: bool,
    /// The header, if it can be told from data when it comes again.
    header: Option<Vec<u8>>,
}

#[derive(Clone)]
struct Scanner {
    input: Input,
    placements: Arc<[Placement]>,
    columns: Vec<Column>,
}

#[derive(Clone, Copy, Default)]
struct Column {
    /// Apart from texts such as `NA`.
    seen: Seen,
    /// The first such text.
    null_like: Option<&'static str>,
}

pub(super) fn infer(
    input: &Input,
    progress: &OnProgress,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, InputError> {
    let (names, placements) = place(input, notes)?;
    let starts = placements.iter().filter(|file| !file.columns.is_empty()).map(|file| file.data);
    let splitter = Splitter::new(input, starts.collect());
    let mut columns = vec![Column::default(); names.len()];
    let scanner =
        Scanner { input: input.clone(), placements: placements.into(), columns: columns.clone() };
    for result in Pipeline::start(splitter, scanner)? {
        let (end, found) = result?;
        columns.iter_mut().zip(found).for_each(|(column, found)| column.join(found));
        progress(input.bytes_before(end));
    }

    for word in csv::NULL_LIKE {
        let is_spoiled = |column: &Column| column.null_like == Some(word) && column.seen.is_typed();
        let spoiled = names.iter().zip(&columns).filter(|(_, column)| is_spoiled(column));
        let spoiled = names::list(spoiled.map(|(name, _)| name));
        if !spoiled.is_empty() {
            notes.push(format!(
                "loaded as STRING only because of the text {word}: {spoiled}; if that means \
                 NULL, pass --null-marker='{word}'"
            ));
        }
    }
    let grouped = names.iter().zip(&columns).filter(|(_, column)| column.seen.may_be_grouped());
    let grouped = names::list(grouped.map(|(name, _)| name));
    if !grouped.is_empty() {
        notes.push(format!(
            "loaded as STRING, as a point as in 1.234 may separate thousands: {grouped}; if it is \
             a decimal point, pass --schema"
        ));
    }
    let field = |(name, column): (String, Column)| {
        Field::new(name, column.null_like.map_or(column.seen, |_| Seen::TEXT).kind())
    };
    Ok(names.into_iter().zip(columns).map(field).collect())
}

/// The columns of all files, in the order in which they first appear.
fn place(
    input: &Input,
    notes: &mut Vec<String>,
) -> Result<(Vec<String>, Vec<Placement>), InputError> {
    let (mut names, mut indexes) = (Vec::new(), HashMap::new());
    let (mut placements, mut unnamed) = (Vec::new(), Vec::new());
    for file in 0..input.0.files.len() {
        let Layout { data, header, width, note } = Layout::of(input, file, Known::SoFar(&names))?;
        // Binding finds the names in the table, and so cannot know that they were in doubt.
        if let (Some(_), Some(note)) = (&header, note) {
            notes.push(format!("{}: {note}", input.file(file).source.path.display()));
        }
        let own = match &header {
            Some(header) => names::unique(&header.cells),
            None if names.is_empty() => (0..width).map(names::generated).collect(),
            None => names.iter().take(width).cloned().collect(),
        };
        let mut column = |name: String| {
            *indexes.entry(fold_name(&name)).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            })
        };
        let columns = own.into_iter().map(&mut column).collect();
        if names.len() > MAX_COLUMNS {
            return Err(InputError::Schema(SchemaError::TooManyColumns));
        } else if header.is_none() && width > 0 {
            unnamed.push((data, width));
        }
        let has_header = header.is_some();
        let header = header.filter(|_| width > 1).map(|header| header.text);
        placements.push(Placement { data, columns, has_header, header });
    }
    if let Some((data, width)) = unnamed.into_iter().find(|&(_, width)| width != names.len()) {
        let problem = format!(
            "this file has no header and {width} fields in a row, but the files have {} columns \
             in all; load them one by one, or pass --header if each has one",
            names.len()
        );
        return Err(layout::refuse(input, data, problem));
    }
    if !names.is_empty() {
        placements.iter().try_for_each(|placement| confirm(input, placement, &names))?;
    }
    Ok((names, placements))
}

/// Binding judges the first rows anew, knowing all the names, and is all that a resumed load does.
/// If it judged otherwise, the schema would be that of other rows than are loaded.
fn confirm(input: &Input, placement: &Placement, names: &[String]) -> Result<(), InputError> {
    let bound = Layout::of(input, placement.data.file, Known::Table(names))?;
    if bound.data == placement.data && bound.header.is_some() == placement.has_header {
        return Ok(());
    }
    let problem = "it is unclear whether the data starts here; pass --header or --no-header, and \
                   count the header and all rows above it in --skip-leading-rows";
    Err(layout::refuse(input, bound.data.min(placement.data), problem.into()))
}

impl Worker for Scanner {
    type Output = (Position, Vec<Column>);

    fn work(
        &mut self,
        piece: Piece,
        text: &[u8],
        emit: &mut dyn FnMut(Self::Output) -> bool,
    ) -> Result<(), InputError> {
        let (file, options) = (piece.start.file, self.input.options());
        let (placement, dialect) = (&self.placements[file], self.input.file(file).dialect);
        let is_marker =
            |text: &[u8]| options.null_markers.iter().any(|marker| marker.as_bytes() == text);
        let (mut at, mut news) = (0, Vec::new());
        while at < text.len() {
            let rest = &text[at..];
            if let Some(length) = csv::repeated_header(rest, placement.header.as_deref()) {
                at += length;
                continue;
            }
            let mut fields = CsvFields::new(rest, dialect.delimiter);
            for (&index, field) in placement.columns.iter().zip(&mut fields) {
                let column = self.columns[index];
                if column.seen.is_text() {
                    continue;
                }
                let exact = field.text();
                let value = exact.trim_ascii();
                if value.is_empty() || !field.is_quoted() && (is_marker(&exact) || is_marker(value))
                {
                    continue;
                }
                let seen = match dialect.delimiter {
                    b';' => Seen::of_field(value).doubting_points(value),
                    _ => Seen::of_field(value),
                };
                match seen.is_text().then(|| csv::null_like(value)).flatten() {
                    Some(_) if column.null_like.is_some() => {}
                    Some(word) => news.push((index, Column { null_like: Some(word), ..column })),
                    None if column.seen.covers(seen) => {}
                    None => news.push((index, Column { seen, ..column })),
                }
            }
            let record = fields.finish();
            if record.error.is_some() {
                let place = |quote| piece.start.after(&text[..at + quote], dialect.line_end);
                csv::record_length(&self.input, rest, dialect.delimiter, place)?;
            } else if !news.is_empty() {
                // Only a record that will be loaded may change a type.
                let width = placement.columns.len();
                let has_spare = record.fields > width && options.ignore_unknown_values;
                let whole = &rest[..record.consumed];
                let used = &whole[..quotes::leading_fields(whole, dialect.delimiter, width)];
                if (record.fields == width || has_spare) && str::from_utf8(used).is_ok() {
                    news.iter().for_each(|&(index, found)| self.columns[index].join(found));
                }
            }
            news.clear();
            at += record.consumed;
        }
        emit((piece.end, self.columns.clone()));
        Ok(())
    }
}

impl Column {
    fn join(&mut self, other: Self) {
        self.seen |= other.seen;
        self.null_like = self.null_like.or(other.null_like);
    }
}
