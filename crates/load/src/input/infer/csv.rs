//! Infers the columns of delimited text.

use std::collections::HashMap;
use std::sync::Arc;

use rowonce_rows::schema::{MAX_COLUMNS, fold_name};
use rowonce_rows::{Field, SchemaError, Type};

use super::evidence::{self, Evidence, Finding, Holds};
use super::facts::{Facts, clue};
use super::remarks::Remarks;
use super::scalar::Seen;
use super::scan::Scanner;
use crate::input::csv::layout::{self, Known, Layout};
use crate::input::csv::spelling::Rules;
use crate::input::csv::{EMPTY_ROWS_NOTE, Placement, names};
use crate::input::{Input, InputError, OnProgress, Position};

/// The columns of all files, in the order in which they first appear.
struct Columns<'a> {
    input: &'a Input,
    /// Those of the table, which come first.
    known: &'a [String],
    names: Vec<String>,
    /// Whether each is left out if it has no values, as the one behind a last delimiter is.
    is_spare: Vec<bool>,
    indexes: HashMap<String, usize>,
    files: Vec<File>,
}

struct File {
    data: Position,
    placement: Arc<Placement>,
    has_header: bool,
}

/// The columns that the files have beside the `known` ones.
pub(super) fn infer(
    input: &Input,
    known: &[String],
    progress: &OnProgress,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, InputError> {
    let rules = Arc::new(Rules::new(input.options())?);
    let Columns { names, is_spare, files, .. } = Columns::of(input, known, notes)?;
    if names.len() == known.len() {
        return Ok(Vec::new());
    }
    let scanned = files.iter().map(|file| {
        (!file.placement.columns.is_empty()).then(|| (file.data, file.placement.clone()))
    });
    let scanner = Scanner {
        input: input.clone(),
        rules: rules.clone(),
        files: scanned.collect(),
        watched: (0..names.len()).map(|index| index >= known.len()).collect(),
        stops_at_text: true,
    };
    let scanned = scanner.run(|bytes| progress(bytes))?;
    let path = |at: Position| input.file(at.file).source.path.display();
    notes.extend(scanned.empty_row.map(|at| format!("{}: {EMPTY_ROWS_NOTE}", path(at))));
    notes.extend(scanned.total.map(|at| {
        format!("{}: line {} looks like a total, and is loaded as a row", path(at), at.line + 1)
    }));

    let findings = findings(&scanned.evidence, names.len(), &rules);
    let (mut fields, mut remarks) = (Vec::new(), Remarks::default());
    for (index, (name, findings)) in names.into_iter().zip(findings).enumerate().skip(known.len()) {
        if !is_spare[index] || findings.iter().any(|it| it.facts != Facts::default()) {
            let kind = kind(&findings, &name, &rules, &mut remarks);
            fields.push(Field::new(name, kind));
        }
    }
    notes.extend(remarks.into_notes());
    if known.is_empty() && !fields.is_empty() && !input.options().matches_by_position() {
        let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
        files.iter().try_for_each(|file| confirm(input, file, &names))?;
    }
    Ok(fields)
}

/// For each column, what was found under each delimiter.
fn findings(evidence: &Evidence, count: usize, rules: &Rules) -> Vec<Vec<Finding>> {
    let mut all = vec![Vec::new(); count];
    for (&delimiter, columns) in evidence {
        let holds = |index: usize| match columns[index].seen {
            seen if seen.has_digits() && seen.is_typed() => Holds::Numbers,
            _ => Holds::Other,
        };
        let found = evidence::weigh(columns, holds, delimiter, rules);
        all.iter_mut().zip(found).for_each(|(all, found)| all.push(found));
    }
    all
}

fn kind(findings: &[Finding], name: &str, rules: &Rules, remarks: &mut Remarks) -> Type {
    let has = |clue| findings.iter().any(|finding| finding.facts.has(clue));
    let mut seen = Seen::default();
    findings.iter().for_each(|finding| seen |= finding.seen());
    // A lone `no` may be Norway.
    if !seen.is_typed() || has(clue::YES) != has(clue::NO) {
        return Type::String;
    } else if let Some(doubt) = findings.iter().find_map(|finding| finding.doubt()) {
        remarks.doubt(doubt, name);
        return Type::String;
    }
    findings.iter().for_each(|&finding| remarks.reading(finding, name));
    if has(clue::NULL_WORD) {
        remarks.null_words(name);
    }
    if has(clue::ONE_PLACE) && has(clue::PADDED_TO_TWO) {
        remarks.like_versions(name);
    }
    match seen.kind() {
        Type::DateTime if rules.zone.is_some() && rules.pattern(&Type::DateTime).is_none() => {
            Type::Timestamp
        }
        kind => kind,
    }
}

/// Binding judges the first rows anew, knowing all the names, and is all that a resumed load does.
/// If it judged otherwise, the schema would be that of other rows than are loaded.
fn confirm(input: &Input, file: &File, names: &[String]) -> Result<(), InputError> {
    let bound = Layout::of(input, file.data.file, Known::Table(names))?;
    if bound.data == file.data && bound.header.is_some() == file.has_header {
        return Ok(());
    }
    let problem = "it is unclear whether the data starts here; pass --header or --no-header, and \
                   count the header and all rows above it in --skip-leading-rows";
    Err(layout::refuse(input, bound.data.min(file.data), problem.into()))
}

impl<'a> Columns<'a> {
    fn of(
        input: &'a Input,
        known: &'a [String],
        notes: &mut Vec<String>,
    ) -> Result<Self, InputError> {
        let (names, is_spare, indexes, files) = Default::default();
        let mut columns = Self { input, known, names, is_spare, indexes, files };
        known.iter().for_each(|name| _ = columns.index_of(name, false));
        for file in 0..input.0.files.len() {
            let layout = Layout::of(input, file, Known::SoFar(&columns.names))?;
            // Binding finds the names in the table, and so cannot know that they were in doubt.
            let said = layout.header.as_ref().and(layout.note.clone());
            let path = input.file(file).source.path.display();
            let said = said.into_iter().chain(layout.note_on_units().filter(|_| known.is_empty()));
            notes.extend(said.map(|note| format!("{path}: {note}")));
            columns.add(&layout)?;
        }
        columns.check_headless()?;
        Ok(columns)
    }

    fn add(&mut self, layout: &Layout) -> Result<(), InputError> {
        let (options, count) = (self.input.options(), self.names.len());
        let is_first = count == 0;
        let header = layout.header.as_ref().filter(|_| is_first || !options.matches_by_position());
        let (columns, fewest_fields): (Vec<_>, _) = match header {
            Some(header) => {
                let found = names::resolve(&header.cells, self.known).into_iter();
                let own = found.zip(names::unique(&header.cells)).zip(&header.cells);
                let column = |((found, name), cell): ((Option<usize>, String), &String)| {
                    let is_spare = cell.trim().is_empty() && !options.matches_by_position();
                    found.or_else(|| Some(self.index_of(&name, is_spare)))
                };
                (own.map(column).collect(), header.named_width())
            }
            None if is_first => {
                let reach = if options.strict { layout.width } else { layout.reach() };
                let column = |at| Some(self.index_of(&names::generated(at), at >= reach.max(1)));
                ((0..layout.width).map(column).collect(), reach)
            }
            None => {
                let columns = (0..layout.width).map(|at| (at < count).then_some(at));
                (columns.collect(), layout.reach())
            }
        };
        if self.names.len() > MAX_COLUMNS {
            return Err(InputError::Schema(SchemaError::TooManyColumns));
        }
        let placement = Placement::new(options, layout, columns, fewest_fields).into();
        self.files.push(File { data: layout.data, placement, has_header: layout.header.is_some() });
        Ok(())
    }

    fn index_of(&mut self, name: &str, is_spare: bool) -> usize {
        let index = *self.indexes.entry(fold_name(name)).or_insert(self.names.len());
        if index == self.names.len() {
            self.names.push(name.into());
            self.is_spare.push(is_spare);
        }
        self.is_spare[index] &= is_spare;
        index
    }

    /// A file without a header must have all the columns, since nothing says which it lacks.
    fn check_headless(&self) -> Result<(), InputError> {
        let (options, count) = (self.input.options(), self.names.len());
        let needed =
            self.is_spare.iter().rposition(|is_spare| !is_spare).map_or(0, |last| last + 1);
        let misfits = |file: &&File| {
            let Placement { columns, fewest_fields, .. } = &*file.placement;
            let is_narrow = (1..needed).contains(&columns.len()) && !options.allow_jagged_rows;
            !file.has_header && (is_narrow || *fewest_fields > count)
        };
        let Some(file) = self.files.iter().find(misfits).filter(|_| count > self.known.len())
        else {
            return Ok(());
        };
        let problem = format!(
            "this file has no header and {} fields in a row, but the files have {needed} columns \
             in all; load them one by one, or pass --header if each has one",
            file.placement.columns.len(),
        );
        Err(layout::refuse(self.input, file.data, problem))
    }
}
