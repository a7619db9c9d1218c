//! Matches each file's fields to the columns of a table.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_rows::{Plan, Schema};

use super::columnar::{self, Fitted};
use super::csv::binder::{Binder, Mapping};
use super::csv::spelling::Rules;
use super::infer::conventions::Conventions;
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
    /// For each file, if it is CSV.
    pub(super) mappings: Vec<Option<Arc<Mapping>>>,
    /// For each file up to the last of Parquet, Avro or Arrow, if it is one of those.
    pub(super) fits: Vec<Option<Arc<Fitted>>>,
    pub(super) rules: Arc<Rules>,
    /// Found only once a value needs them, which in a clean file none does.
    conventions: Mutex<Option<Arc<Conventions>>>,
    notes: Vec<String>,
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

    /// Whether the file of this index has anything behind its header.
    pub fn has_records(&self, file: usize) -> bool {
        self.0.starts[file].offset < self.0.input.file(file).source.len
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
        let (rules, mut needs_evidence) = (Arc::new(Rules::new(input.options())?), false);
        let mut fitter = columnar::Binder::default();
        for (index, file) in input.0.files.iter().enumerate() {
            if file.dialect.format != Format::Csv {
                input.options().check_without_csv(&file.source.path)?;
            }
            if file.dialect.format.is_columnar() {
                notes.extend(fitter.bind(input, index, schema)?);
                starts.push(Position { file: index, ..Position::default() });
                mappings.push(None);
                continue;
            }
            if file.dialect.format == Format::Ndjson {
                starts.push(ndjson_start(input, index)?);
                mappings.push(None);
                continue;
            }
            let mut binder = Binder {
                input,
                plan: &plan,
                rules: &rules,
                columns: &columns,
                notes: Vec::new(),
                needs_evidence: false,
            };
            let (start, mapping) = binder.bind(index)?;
            needs_evidence |= binder.needs_evidence;
            // Many files are usually alike, and so are their mappings and notes.
            let earlier = mappings.last().cloned().flatten();
            let same = earlier.filter(|earlier: &Arc<Mapping>| **earlier == mapping);
            starts.push(start);
            mappings.push(Some(same.unwrap_or_else(|| mapping.into())));
            let fresh = binder.notes.into_iter().filter(|note| said.insert(note.clone()));
            notes.extend(fresh.map(|note| format!("{}: {note}", file.source.path.display())));
        }
        let (input, conventions, fits) = (input.clone(), Mutex::new(None), fitter.files);
        let mut binding =
            Binding { input, plan, starts, mappings, fits, rules, conventions, notes };
        let mut learned = match binding.input.0.inferred.get() {
            Some((own, learned)) if have_same_types(own, schema) => learned.clone(),
            _ => Vec::new(),
        };
        if needs_evidence {
            let conventions = Conventions::survey(&binding, false)?;
            learned.extend_from_slice(&conventions.notes);
            *binding.conventions.get_mut() = Some(conventions.into());
        }
        let mut said: HashSet<_> = binding.notes.iter().cloned().collect();
        binding.notes.extend(learned.into_iter().filter(|note| said.insert(note.clone())));
        Ok(Self(Arc::new(binding)))
    }
}

impl Binding {
    /// The conventions, if they have been found.
    pub(super) fn known_conventions(&self) -> Option<Arc<Conventions>> {
        self.conventions.lock().clone()
    }

    /// The conventions. The first caller reads all records for them, and any other waits.
    pub(super) fn conventions(&self) -> Result<Arc<Conventions>, InputError> {
        match &mut *self.conventions.lock() {
            Some(known) => Ok(known.clone()),
            unknown => Ok(unknown.insert(Conventions::survey(self, true)?.into()).clone()),
        }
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

/// A key's columns are REQUIRED for the load alone.
fn have_same_types(one: &Schema, other: &Schema) -> bool {
    let [one, other] = [one, other].map(|it| it.fields().iter().map(|it| (&it.name, &it.kind)));
    one.eq(other)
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
