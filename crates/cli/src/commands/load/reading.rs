//! The flags that say how files are written.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rowonce::load::{
    ColumnMatch, DateOrder, DecimalMark, DecimalTarget, Encoding, Format, Quote, ReadOptions,
};
use rowonce_load::input;

#[derive(clap::Args)]
pub(super) struct Reading {
    #[command(flatten)]
    any: Any,
    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    columnar: Columnar,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the files (detected unless given)")]
struct Any {
    /// How the records are written
    #[arg(long, alias = "source-format", ignore_case = true)]
    format: Option<FormatFlag>,

    /// The encoding of text, such as utf-16, windows-1252 or shift_jis
    #[arg(long, short = 'E', value_name = "NAME")]
    encoding: Option<Encoding>,

    /// How many rows at the top of each file are not data, the header included
    #[arg(long, value_name = "N")]
    skip_leading_rows: Option<u64>,

    /// Drop keys and fields that the table has no column for
    #[arg(long)]
    ignore_unknown_values: bool,

    /// What `bq` needs to be told, and rowonce does unless it is --strict.
    #[arg(long, hide = true, overrides_with = "autodetect")]
    autodetect: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rows of CSV")]
struct Rows {
    /// The character between fields, or `tab`
    #[arg(long, alias = "field-delimiter", short = 'F', value_name = "CHAR")]
    #[arg(value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The character around fields, or '' for none [default: "]
    #[arg(long, value_name = "CHAR", value_parser = parse_quote)]
    quote: Option<Quote>,

    /// The first row of each file names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row of each file is data
    #[arg(long)]
    no_header: bool,

    /// How fields find their columns [default: by name if there is a header]
    #[arg(long, value_name = "HOW", ignore_case = true)]
    #[arg(value_parser = one_of([("name", ColumnMatch::Name), ("position", ColumnMatch::Position)]))]
    source_column_match: Option<ColumnMatch>,

    /// Fill a row that lacks its last fields with NULL
    #[arg(long)]
    allow_jagged_rows: bool,

    /// Whether a quoted field may hold a line break [default: true]
    #[arg(long, value_name = "BOOL", require_equals = true, hide_possible_values = true)]
    allow_quoted_newlines: Option<bool>,

    /// Load a row of nothing but delimiters as NULLs, instead of skipping it
    #[arg(long)]
    keep_empty_rows: bool,

    /// Read as BigQuery does: guess nothing, match by position, and take only its spellings
    #[arg(long)]
    strict: bool,

    /// With --strict, take records that hold NUL
    #[arg(long)]
    preserve_ascii_control_characters: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Values in CSV")]
struct Values {
    /// An unquoted field that means NULL, such as NA. May be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null_marker: Vec<String>,

    /// How `bq` gives several.
    #[arg(long, hide = true, value_delimiter = ',', allow_hyphen_values = true)]
    null_markers: Vec<String>,

    /// The character before the fraction of a number: point or comma
    #[arg(long, value_name = "MARK", value_parser = parse_decimal_mark)]
    decimal_mark: Option<DecimalMark>,

    /// The order of day, month and year in dates such as 01/02/2024
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    #[arg(value_parser = one_of([
        ("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd),
    ]))]
    date_order: Option<DateOrder>,

    /// How a DATE is spelled, as in DD.MM.YYYY or %d.%m.%Y
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,

    /// The same for a DATETIME
    #[arg(long, value_name = "FORMAT")]
    datetime_format: Option<String>,

    /// The same for a TIME
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,

    /// The same for a TIMESTAMP
    #[arg(long, value_name = "FORMAT")]
    timestamp_format: Option<String>,

    /// The zone of a TIMESTAMP that names none, as in Europe/Paris or +01:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Parquet, Avro and Arrow")]
struct Columnar {
    /// The types that a decimal may get, of NUMERIC, BIGNUMERIC and STRING [default: all]
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    decimal_target_types: Vec<DecimalTarget>,

    /// Whether Avro's dates and times become such columns rather than integers [default: true]
    #[arg(long, value_name = "BOOL", require_equals = true, hide_possible_values = true)]
    use_avro_logical_types: Option<bool>,

    /// Drop the digits of times that are finer than a microsecond, as BigQuery has no place for them
    #[arg(long)]
    cut_nanoseconds: bool,

    /// Whether Parquet's ENUM becomes STRING rather than BYTES [default: true]
    #[arg(long, value_name = "BOOL", require_equals = true, hide_possible_values = true)]
    parquet_enum_as_string: Option<bool>,

    /// Whether Parquet's lists become arrays rather than records around arrays [default: true]
    #[arg(long, value_name = "BOOL", require_equals = true, hide_possible_values = true)]
    parquet_enable_list_inference: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatFlag {
    Csv,
    Tsv,
    #[value(alias = "jsonl", alias = "newline_delimited_json")]
    Ndjson,
    Json,
    Parquet,
    Avro,
    #[value(alias = "feather")]
    Arrow,
}

impl Reading {
    pub(super) fn options(self) -> ReadOptions {
        let Self { any, rows, values, columnar } = self;
        let mut options = ReadOptions::default();
        options.format = any.format.map(|format| match format {
            FormatFlag::Csv | FormatFlag::Tsv => Format::Csv,
            FormatFlag::Ndjson => Format::Ndjson,
            FormatFlag::Json => Format::Json,
            FormatFlag::Parquet => Format::Parquet,
            FormatFlag::Avro => Format::Avro,
            FormatFlag::Arrow => Format::Arrow,
        });
        options.autodetect = any.autodetect;
        options.encoding = any.encoding;
        options.skip_leading_rows = any.skip_leading_rows;
        options.ignore_unknown_values = any.ignore_unknown_values;

        let tab = (any.format == Some(FormatFlag::Tsv)).then_some(b'\t');
        options.delimiter = rows.delimiter.or(tab);
        options.quote = rows.quote.unwrap_or_default();
        options.header = (rows.header || rows.no_header).then_some(rows.header);
        options.column_match = rows.source_column_match;
        options.allow_jagged_rows = rows.allow_jagged_rows;
        options.allow_quoted_newlines = rows.allow_quoted_newlines;
        options.keep_empty_rows = rows.keep_empty_rows;
        options.strict = rows.strict;
        options.preserve_ascii_control_characters = rows.preserve_ascii_control_characters;

        options.null_markers = [values.null_marker, values.null_markers].concat();
        options.decimal_mark = values.decimal_mark;
        options.date_order = values.date_order;
        options.date_format = values.date_format;
        options.datetime_format = values.datetime_format;
        options.time_format = values.time_format;
        options.timestamp_format = values.timestamp_format;
        options.time_zone = values.time_zone;

        options.decimal_target_types = columnar.decimal_target_types;
        options.cut_nanoseconds = columnar.cut_nanoseconds;
        options.use_avro_logical_types = columnar.use_avro_logical_types;
        options.parquet_enum_as_string = columnar.parquet_enum_as_string;
        options.parquet_enable_list_inference = columnar.parquet_enable_list_inference;
        options
    }
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).map(move |given| {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
        chosen.expect("clap has checked the value").1
    })
}

fn parse_decimal_mark(text: &str) -> Result<DecimalMark, &'static str> {
    match &*text.to_ascii_lowercase() {
        "." | "point" | "dot" => Ok(DecimalMark::Point),
        "," | "comma" => Ok(DecimalMark::Comma),
        _ => Err("give `point` or `comma`"),
    }
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    input::parse_delimiter(text).ok_or("give one ASCII character, or `tab`")
}

fn parse_quote(text: &str) -> Result<Quote, &'static str> {
    let text = if text == "none" { "" } else { text };
    input::parse_quote(text).ok_or("give one ASCII character, or '' for none")
}
