//! Turns files into encoded rows, on all cores and in file order.
//!
//! There are up to three passes. [`Input::open`] hashes every block, and [`Input::infer`] and
//! [`Bound::encode`] check each block against its hash before they parse it. Every call blocks.

mod additions;
mod bind;
mod columnar;
mod csv;
mod encode;
mod error;
mod files;
mod infer;
mod json_layout;
mod open;
mod options;
mod pipeline;
mod reject;
mod sniff;
mod source;
mod split;
mod survey;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub(crate) use additions::add_missing;
pub use bind::Bound;
pub use columnar::DecimalTarget;
pub use csv::settings::{
    ColumnMatch, CsvDialect, DateOrder, DecimalMark, Quote, parse_delimiter, parse_quote,
};
pub use encode::{Chunk, Chunks, MAX_ROW_BYTES};
pub use error::InputError;
pub use infer::widen::Widened;
pub use open::check_options;
pub use options::{Format, ReadOptions};
pub use reject::{Reason, Reject};
use rowonce_rows::Schema;
use serde::{Deserialize, Serialize};
use sniff::Dialect;
use source::Source;
pub use source::{Encoding, Listing, Location, bucket_failure, connect_bucket, prepare_tls};
pub use split::MAX_RECORD_BYTES;

/// Files that have been recognised and fingerprinted. Cheap to clone.
#[derive(Clone)]
pub struct Input(Arc<Opened>);

/// A place between two records. The default is the start of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The index of the file.
    pub file: usize,
    /// How many of its bytes come before this place.
    pub offset: u64,
    /// How many of its lines end before this place, or its rows if it has no lines.
    pub line: u64,
}

/// Is told how many bytes a pass has done so far. The count never falls.
pub type OnProgress = Arc<dyn Fn(u64) + Send + Sync>;

struct Opened {
    files: Vec<InputFile>,
    options: ReadOptions,
    fingerprint: u128,
    /// About files that were left out, and encodings that were guessed.
    notes: Vec<String>,
    /// The inferred schema, and what only the pass over all records could learn.
    inferred: OnceLock<(Schema, Vec<String>)>,
}

#[derive(Clone)]
struct InputFile {
    source: Source,
    dialect: Dialect,
    /// The size of all earlier files.
    bytes_before: u64,
}

impl Input {
    /// Opens what these arguments name, as [`Listing::of`] finds it.
    pub fn open(
        paths: &[PathBuf],
        options: ReadOptions,
        progress: OnProgress,
    ) -> Result<Self, InputError> {
        Self::open_listed(Listing::of(paths)?, options, progress)
    }

    /// Detects how the files are written, and reads them once for their fingerprint. `progress`
    /// counts up to [`Listing::total_bytes`].
    pub fn open_listed(
        listing: Listing,
        options: ReadOptions,
        progress: OnProgress,
    ) -> Result<Self, InputError> {
        open::open(listing, options, &progress).map(|opened| Self(Arc::new(opened)))
    }

    /// The same files with other options. Their formats, encodings and delimiters stay.
    pub fn with_options(&self, options: ReadOptions) -> Self {
        Self(Arc::new(open::assemble(self.0.files.clone(), options, self.0.notes.clone())))
    }

    /// A hash of each file's decoded content, in order. It is the same in every version.
    pub fn digests(&self) -> Vec<u128> {
        let digest = |file: &InputFile| {
            let hashes = file.source.hashes.iter().flat_map(|hash| hash.to_le_bytes());
            xxhash_rust::xxh3::xxh3_128(&hashes.collect::<Vec<_>>())
        };
        self.0.files.iter().map(digest).collect()
    }

    /// How this file is stored, as in `gzip, UTF-16LE`. It is empty for plain UTF-8.
    pub fn describe_source(&self, file: usize) -> String {
        self.file(file).source.describe()
    }

    /// The size of all the files, decompressed and as UTF-8.
    pub fn total_bytes(&self) -> u64 {
        self.0.files.last().map_or(0, |last| last.bytes_before + last.source.len)
    }

    /// Reads all records, and finds a schema that holds every well-formed one unchanged.
    pub fn infer(&self, progress: OnProgress) -> Result<Schema, InputError> {
        let inferred = infer::infer(self, &progress)?;
        progress(self.total_bytes());
        self.0.inferred.get_or_init(|| inferred.clone());
        Ok(inferred.0)
    }

    /// Matches the files' fields to the columns of a table.
    pub fn bind(&self, schema: &Schema) -> Result<Bound, InputError> {
        Bound::new(self, schema)
    }

    fn file(&self, index: usize) -> &InputFile {
        &self.0.files[index]
    }

    fn options(&self) -> &ReadOptions {
        &self.0.options
    }

    fn bytes_before(&self, position: Position) -> u64 {
        self.file(position.file).bytes_before + position.offset
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input")
            .field("files", &self.0.files.len())
            .field("bytes", &self.total_bytes())
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}

impl Position {
    /// The place behind `text`, which starts here.
    fn after(self, text: &[u8], line_end: u8) -> Self {
        let lines = memchr::memchr_iter(line_end, text).count() as u64;
        Self { offset: self.offset + text.len() as u64, line: self.line + lines, ..self }
    }
}
