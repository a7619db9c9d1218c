//! The pass that gathers the facts of every CSV column.

use std::sync::Arc;

use super::evidence::Evidence;
use super::facts::Facts;
use super::skim;
use crate::input::csv::spelling::{Rules, words};
use crate::input::csv::{self, Placement, quotes};
use crate::input::pipeline::{Pipeline, Worker};
use crate::input::split::{Piece, Splitter};
use crate::input::{Input, InputError, Position};

const TOTALS: [&str; 6] = ["Total", "Totals", "Grand Total", "Sum", "Summe", "Gesamt"];
/// Skimming a piece is given up once it has failed on this many records in a row that add nothing.
const PATIENCE: usize = 32;

/// Where the data of a file starts, and where its fields go.
type Records = (Position, Arc<Placement>);

#[derive(Clone)]
pub(super) struct Scanner {
    pub(super) input: Input,
    pub(super) rules: Arc<Rules>,
    /// `None` leaves a file out.
    pub(super) files: Arc<[Option<Records>]>,
    /// Whether each column is looked at.
    pub(super) watched: Arc<[bool]>,
    /// Whether a column is left alone once it can only be text.
    pub(super) stops_at_text: bool,
}

#[derive(Default)]
pub(super) struct Scanned {
    pub(super) evidence: Evidence,
    /// The first row of nothing but delimiters that is left out.
    pub(super) empty_row: Option<Position>,
    /// The first record that calls itself a total.
    pub(super) total: Option<Position>,
}

impl Scanner {
    pub(super) fn run(self, progress: impl Fn(u64)) -> Result<Scanned, InputError> {
        let (input, mut all) = (self.input.clone(), Scanned::default());
        let starts = self.files.iter().flatten().map(|(start, _)| *start).collect();
        for result in Pipeline::start(Splitter::new(&input, starts), self)? {
            let (end, part) = result?;
            for (delimiter, found) in part.evidence {
                let known = all.evidence.entry(delimiter).or_insert_with(|| found.clone());
                known.iter_mut().zip(found).for_each(|(known, found)| *known |= found);
            }
            all.empty_row = all.empty_row.or(part.empty_row);
            all.total = all.total.or(part.total);
            progress(input.bytes_before(end));
        }
        Ok(all)
    }
}

impl Worker for Scanner {
    type Output = (Position, Scanned);

    fn work(
        &mut self,
        piece: Piece,
        text: &[u8],
        emit: &mut dyn FnMut(Self::Output) -> bool,
    ) -> Result<(), InputError> {
        let (options, dialect) = (self.input.options(), self.input.file(piece.start.file).dialect);
        let Some((_, placement)) = &self.files[piece.start.file] else { return Ok(()) };
        let (syntax, width) = (dialect.syntax(), placement.columns.len());
        let is_marker =
            |text: &[u8]| options.null_markers.iter().any(|marker| marker.as_bytes() == text);
        let place = |at: usize| piece.start.after(&text[..at], dialect.line_end);
        let mut columns = vec![Facts::default(); self.watched.len()];
        let mut watched: Vec<_> =
            placement.columns.iter().map(|to| to.filter(|&index| self.watched[index])).collect();
        let (mut found, mut at, mut news, mut buffer) = (Scanned::default(), 0, vec![], vec![]);
        let mut patience = if skim::applies(syntax, &self.rules) { PATIENCE } else { 0 };
        while at < text.len() {
            let rest = &text[at..];
            if let Some(length) = placement.empty_row(rest, syntax.delimiter) {
                if found.empty_row.is_none() && rest[..length].contains(&syntax.delimiter) {
                    found.empty_row = Some(place(at));
                }
                at += length;
                continue;
            } else if let Some(length) = csv::repeated_header(rest, placement.header.as_deref()) {
                at += length;
                continue;
            }
            if found.total.is_none() && width > 1 && is_total(rest, syntax.delimiter) {
                found.total = Some(place(at));
            }
            if patience > 0
                && let Some(length) = skim::skim(rest, syntax, &watched, &columns, &self.rules)
            {
                (at, patience) = (at + length, PATIENCE);
                continue;
            }
            let mut fields = syntax.fields(rest);
            for (slot, (index, field)) in watched.iter().zip(&mut fields).enumerate() {
                let Some(index) = *index else { continue };
                let exact = field.text();
                let value = exact.trim_ascii();
                if value.is_empty() || !field.is_quoted() && (is_marker(&exact) || is_marker(value))
                {
                    continue;
                }
                let facts = Facts::of(value, &self.rules, &mut buffer);
                if !columns[index].covers(facts) {
                    news.push((slot, index, facts));
                }
            }
            let record = fields.finish();
            if record.error.is_some() {
                csv::record_length(&self.input, rest, syntax, |quote| place(at + quote))?;
            } else if !news.is_empty() {
                // Only a record that will be loaded counts.
                let fits = record.fields <= width || options.ignore_unknown_values;
                let whole = &rest[..record.consumed];
                let used = &whole[..quotes::leading_fields(whole, syntax, width)];
                if fits && record.fields >= placement.fewest_fields && str::from_utf8(used).is_ok()
                {
                    for &(slot, index, facts) in &news {
                        columns[index] |= facts;
                        watched[slot]
                            .take_if(|_| self.stops_at_text && columns[index].seen.is_text());
                    }
                }
            }
            patience = patience.saturating_sub(news.is_empty().into());
            news.clear();
            at += record.consumed;
        }
        found.evidence.insert(syntax.delimiter, columns);
        emit((piece.end, found));
        Ok(())
    }
}

#[inline]
fn is_total(record: &[u8], delimiter: u8) -> bool {
    let starts_with = |word: &&str| {
        record.get(word.len()) == Some(&delimiter) && words::is(&record[..word.len()], word)
    };
    matches!(record[0], b'T' | b'S' | b'G') && TOTALS.iter().any(starts_with)
}
