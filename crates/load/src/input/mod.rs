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
pub use csv::settings::{ColumnMatch, CsvDialect, DateOrder, DecimalMark, Quote};
pub use encode::{Chunk, Chunks, MAX_ROW_BYTES};
pub use error::InputError;
pub use infer::widen::Widened;
pub use open::check_options;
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

/// How the records of a file are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text, quoted as in RFC 4180. TSV is this with a tab.
    Csv,
    /// One JSON object on each line.
    Ndjson,
    /// A JSON array of objects, or objects that follow each other in any layout.
    Json,
    /// Apache Parquet.
    Parquet,
    /// An Apache Avro container.
    Avro,
    /// An Apache Arrow IPC file or stream.
    Arrow,
}

/// What the user has said about the files. Whatever is unset is detected.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Overrides the extension and the content.
    pub format: Option<Format>,
    /// Lets the first MiB settle the layout of [`Format::Json`] too, which spares a pass.
    pub trusts_first_layout: bool,
    /// The encoding of text that has no byte order mark.
    pub encoding: Option<Encoding>,
    /// The byte between CSV fields.
    pub delimiter: Option<u8>,
    /// Whether each CSV file names its columns.
    pub header: Option<bool>,
    /// How many rows at the top of each file are not data. The last of them may be the header.
    pub skip_leading_rows: Option<u64>,
    /// Unquoted CSV fields that mean NULL.
    pub null_markers: Vec<String>,
    /// Whether to drop keys, columns and trailing fields that the schema lacks.
    pub ignore_unknown_values: bool,
    /// Whether Avro's dates and times become such columns rather than integers. Unset means yes.
    pub use_avro_logical_types: Option<bool>,
    /// Whether Parquet's ENUM becomes STRING rather than BYTES. Unset means yes.
    pub parquet_enum_as_string: Option<bool>,
    /// Whether Parquet's lists and maps become arrays rather than records around arrays. Unset
    /// means yes.
    pub parquet_enable_list_inference: Option<bool>,
    /// The types that a decimal of Parquet, Avro or Arrow may get. Empty means all three.
    pub decimal_target_types: Vec<DecimalTarget>,
    /// Whether the times of Parquet, Avro and Arrow lose their digits below a microsecond.
    pub cut_nanoseconds: bool,
    /// Reads CSV as BigQuery's load jobs do: split at commas unless told otherwise, matched by
    /// position, with no row skipped unasked, and with values only in BigQuery's own spellings.
    pub strict: bool,
    /// Lets a `strict` load find the delimiter and the header after all.
    pub autodetect: bool,
    /// How CSV fields find their columns. Unset, a header decides, unless `strict` is set.
    pub column_match: Option<ColumnMatch>,
    /// The character around CSV fields.
    pub quote: Quote,
    /// Whether a CSV record may lack its last fields, which are then NULL.
    pub allow_jagged_rows: bool,
    /// Whether a quoted CSV field may hold a line break. It may unless this is false.
    pub allow_quoted_newlines: Option<bool>,
    /// Whether a `strict` load takes CSV records that hold NUL. Any other load always does.
    pub preserve_ascii_control_characters: bool,
    /// Whether a CSV row of nothing but delimiters is a row of NULLs. It always is if `strict`.
    pub keep_empty_rows: bool,
    /// The decimal mark of the numbers in CSV.
    pub decimal_mark: Option<DecimalMark>,
    /// The order of day, month and year in CSV.
    pub date_order: Option<DateOrder>,
    /// How CSV spells a DATE, in BigQuery's format elements (`DD.MM.YYYY`) or strftime's.
    pub date_format: Option<String>,
    /// The same for a DATETIME.
    pub datetime_format: Option<String>,
    /// The same for a TIME.
    pub time_format: Option<String>,
    /// The same for a TIMESTAMP.
    pub timestamp_format: Option<String>,
    /// The zone of a TIMESTAMP in CSV that names none: an IANA name or an offset. Unset, it is UTC.
    pub time_zone: Option<String>,
    /// About how much input makes a chunk. Tests set it low.
    #[doc(hidden)]
    pub chunk_bytes: Option<usize>,
    /// How much of a bucket is copied to disk. Tests set it low.
    #[doc(hidden)]
    pub copy_bytes: Option<u64>,
}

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

impl Format {
    /// Whether it is binary and brings its own schema.
    fn is_columnar(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro | Self::Arrow)
    }
}

impl Position {
    /// The place behind `text`, which starts here.
    fn after(self, text: &[u8], line_end: u8) -> Self {
        let lines = memchr::memchr_iter(line_end, text).count() as u64;
        Self { offset: self.offset + text.len() as u64, line: self.line + lines, ..self }
    }
}
