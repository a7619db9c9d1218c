//! What a user can say about files.

use super::{ColumnMatch, DateOrder, DecimalMark, DecimalTarget, Encoding, Quote};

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
    #[doc(hidden)]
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

impl Format {
    /// Whether it is binary and brings its own schema.
    pub(super) fn is_columnar(self) -> bool {
        matches!(self, Self::Parquet | Self::Avro | Self::Arrow)
    }
}
