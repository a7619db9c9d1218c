//! Files in a temporary folder, and what becomes of them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rowonce_load::input::{Bound, Chunk, Input, InputError, Position, ReadOptions, Reject};
use rowonce_rows::arrow::{Decoder, Printer};
use rowonce_rows::{Field, Mode, Schema, Type};
use tempfile::TempDir;

/// How [`Loaded::rows`] shows NULL.
pub(crate) const NULL: &str = "∅";

pub(crate) struct Files {
    folder: TempDir,
    pub(crate) paths: Vec<PathBuf>,
    options: ReadOptions,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Loaded {
    pub(crate) schema: Schema,
    pub(crate) rows: Vec<Vec<String>>,
    /// The rows as `cat` prints them.
    pub(crate) ndjson: String,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) notes: Vec<String>,
}

pub(crate) fn file(name: &str, content: impl AsRef<[u8]>) -> Files {
    let folder = tempfile::tempdir().unwrap();
    Files { folder, paths: Vec::new(), options: ReadOptions::default() }.and(name, content)
}

pub(crate) fn csv(content: impl AsRef<[u8]>) -> Files {
    file("a.csv", content)
}

pub(crate) fn ndjson(content: impl AsRef<[u8]>) -> Files {
    file("a.ndjson", content)
}

impl Files {
    pub(crate) fn and(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        self.paths.push(path);
        self
    }

    pub(crate) fn with(mut self, set: impl FnOnce(&mut ReadOptions)) -> Self {
        set(&mut self.options);
        self
    }

    pub(crate) fn open(&self) -> Result<Input, InputError> {
        Input::open(&self.paths, self.options.clone(), Arc::new(|_| {}))
    }

    /// Reads as a load into a new table does.
    pub(crate) fn try_infer(&self) -> Result<Loaded, InputError> {
        let input = self.open()?;
        let schema = input.infer(Arc::new(|_| {}))?;
        Loaded::read(&input.bind(&schema)?, Position::default())
    }

    /// Reads as a load into an existing table does, and so as a resumed one.
    pub(crate) fn try_load(&self, schema: &Schema) -> Result<Loaded, InputError> {
        Loaded::read(&self.open()?.bind(schema)?, Position::default())
    }

    #[track_caller]
    pub(crate) fn infer(&self) -> Loaded {
        self.try_infer().unwrap()
    }

    #[track_caller]
    pub(crate) fn load(&self, schema: &str) -> Loaded {
        self.try_load(&schema.parse().unwrap()).unwrap()
    }

    #[track_caller]
    pub(crate) fn infer_error(&self) -> String {
        self.try_infer().unwrap_err().to_string()
    }

    #[track_caller]
    pub(crate) fn load_error(&self, schema: &str) -> String {
        self.try_load(&schema.parse().unwrap()).unwrap_err().to_string()
    }
}

impl Loaded {
    pub(crate) fn read(bound: &Bound, from: Position) -> Result<Self, InputError> {
        Ok(Self::of(bound, &bound.encode(from).collect::<Result<Vec<_>, _>>()?))
    }

    pub(crate) fn of(bound: &Bound, chunks: &[Chunk]) -> Self {
        let schema = bound.plan().schema().clone();
        let decoder = Decoder::new(&schema, bound.plan().descriptor()).unwrap();
        let (printer, mut rows, mut ndjson) = (Printer::new(&schema), Vec::new(), Vec::new());
        for chunk in chunks.iter().filter(|chunk| !chunk.rows.is_empty()) {
            let batch = decoder.decode(&chunk.rows).unwrap();
            printer.write_ndjson(&batch, &mut ndjson).unwrap();
            for row in printer.cells(&batch).unwrap() {
                rows.push(row.into_iter().map(|cell| cell.unwrap_or(NULL.into())).collect());
            }
        }
        let rejects = chunks.iter().flat_map(|chunk| chunk.rejects.clone()).collect();
        let ndjson = String::from_utf8(ndjson).unwrap();
        Self { schema, rows, ndjson, rejects, notes: bound.notes().to_vec() }
    }

    /// The schema, as in `id:INT64,tags:[STRING],at:{x:FLOAT64}`.
    pub(crate) fn columns(&self) -> String {
        describe(self.schema.fields())
    }

    pub(crate) fn rejected_lines(&self) -> Vec<u64> {
        self.rejects.iter().map(|reject| reject.line).collect()
    }

    /// These rows, and no rejects.
    #[track_caller]
    pub(crate) fn assert_rows<const N: usize>(&self, rows: &[[&str; N]]) {
        assert_eq!(self.rejects, []);
        assert_eq!(self.rows, rows);
    }

    #[track_caller]
    pub(crate) fn assert_note(&self, parts: &[&str]) {
        let is_found = self.notes.iter().any(|note| parts.iter().all(|part| note.contains(part)));
        assert!(is_found, "no note has {parts:?}: {:#?}", self.notes);
    }
}

#[track_caller]
pub(crate) fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

fn describe(fields: &[Field]) -> String {
    let one = |field: &Field| {
        let kind = match &field.kind {
            Type::Struct(fields) => format!("{{{}}}", describe(fields)),
            kind => kind.to_string(),
        };
        match field.mode {
            Mode::Repeated => format!("{}:[{kind}]", field.name),
            _ => format!("{}:{kind}", field.name),
        }
    };
    fields.iter().map(one).collect::<Vec<_>>().join(",")
}
