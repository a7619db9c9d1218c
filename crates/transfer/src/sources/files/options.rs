//! The parameters that all sources of files share.

use rowonce_load::input::{
    ColumnMatch, Format, Quote, ReadOptions, check_options, parse_delimiter,
};
use rowonce_wire::Status;

use super::given;
use crate::source::{Params, invalid};
use crate::sources::load_errors::in_parameters;
use crate::sources::parameters::refuse;

type Spelling = fn(&mut ReadOptions) -> &mut Option<String>;

/// What says how CSV spells its values. Other formats would have them misread without a word.
const OF_CSV_VALUES: [&str; 7] = [
    "null_marker",
    "null_markers",
    "time_zone",
    "date_format",
    "datetime_format",
    "time_format",
    "timestamp_format",
];

pub(super) struct Options {
    pub(super) read: ReadOptions,
    pub(super) replaces: bool,
    pub(super) deletes: bool,
    pub(super) max_bad_records: u64,
    /// One of [`OF_CSV_VALUES`] that is set.
    needs_csv: Option<&'static str>,
}

impl Options {
    pub(super) fn of(params: &Params) -> Result<Self, Status> {
        let is_set = |id: &&str| match given(params, id) {
            Some(text) => (*id, text) != ("time_zone", "UTC"),
            None => *id == "null_markers" && !params.list(id).is_empty(),
        };
        let options = Self {
            read: read_options(params)?,
            replaces: matches!(params.text("write_disposition"), Some("MIRROR" | "WRITE_TRUNCATE")),
            deletes: params.flag("delete_source_files") == Some(true),
            max_bad_records: count(params, "max_bad_records"),
            needs_csv: OF_CSV_VALUES.into_iter().find(is_set),
        };
        if let Some(format) = given(params, "file_format").filter(|format| *format != "CSV") {
            options.check_without_csv(&format!("file_format is {format}"))?;
        }
        Ok(options)
    }

    /// Refuses what only CSV obeys, since something is no CSV.
    pub(super) fn check_without_csv(&self, why: &str) -> Result<(), Status> {
        self.needs_csv.map_or(Ok(()), |id| {
            Err(refuse(id, format_args!("it applies only to CSV, and {why}; leave it out")))
        })
    }
}

fn read_options(params: &Params) -> Result<ReadOptions, Status> {
    let mut read = ReadOptions::default();
    read.strict = true;
    read.format = match given(params, "file_format") {
        Some("JSON") => Some(Format::Json),
        Some("AVRO") => Some(Format::Avro),
        Some("PARQUET") => Some(Format::Parquet),
        Some("ARROW") => Some(Format::Arrow),
        // Detected, unless the rows to skip could then be records of JSON.
        None if count(params, "skip_leading_rows") == 0 => None,
        _ => Some(Format::Csv),
    };
    // To Google, JSON is one object on each line, so that is the layout to be fast for.
    read.trusts_first_layout = read.format == Some(Format::Json);
    read.ignore_unknown_values = params.flag("ignore_unknown_values") == Some(true);
    let types = given(params, "decimal_target_types").into_iter().flat_map(|it| it.split(','));
    read.decimal_target_types = (types.map(str::parse).collect::<Result<_, _>>())
        .map_err(|error| refuse("decimal_target_types", error))?;
    read.use_avro_logical_types = params.flag("use_avro_logical_types");
    read.parquet_enum_as_string = params.flag("parquet_enum_as_string");
    read.parquet_enable_list_inference = params.flag("parquet_enable_list_inference");
    if matches!(read.format, None | Some(Format::Csv | Format::Json)) {
        read.encoding = (given(params, "encoding").map(str::parse).transpose())
            .map_err(|error| refuse("encoding", error))?;
    }
    // Forms send the options of CSV whatever the format.
    if matches!(read.format, None | Some(Format::Csv)) {
        add_csv_options(params, &mut read)?;
    }
    Ok(read)
}

fn add_csv_options(params: &Params, read: &mut ReadOptions) -> Result<(), Status> {
    let owned = |id| given(params, id).map(String::from);
    read.delimiter = character(params, "field_delimiter")?;
    read.quote = match (params.text("quote"), character(params, "quote")?) {
        (None, _) | (_, Some(b'"')) => Quote::Double,
        (_, Some(other)) => Quote::Other(other),
        (_, None) => Quote::None,
    };
    read.skip_leading_rows = Some(count(params, "skip_leading_rows"));
    let is_by_name = params.text("source_column_match") == Some("NAME");
    if is_by_name && read.skip_leading_rows == Some(0) {
        return Err(refuse("source_column_match", "NAME needs a header; set skip_leading_rows"));
    }
    read.column_match = is_by_name.then_some(ColumnMatch::Name);
    read.allow_quoted_newlines = params.flag("allow_quoted_newlines");
    read.allow_jagged_rows = params.flag("allow_jagged_rows") == Some(true);
    read.preserve_ascii_control_characters =
        params.flag("preserve_ascii_control_characters") == Some(true);
    let markers = params.list("null_markers").into_iter().map(String::from);
    read.null_markers = markers.chain(owned("null_marker")).collect();
    check_options(read)
        .map_err(|error| invalid(format_args!("params: {}", in_parameters(error))))?;
    // One at a time, so that a refusal can name the parameter.
    let spellings: [(_, Spelling); 5] = [
        ("time_zone", |read| &mut read.time_zone),
        ("date_format", |read| &mut read.date_format),
        ("datetime_format", |read| &mut read.datetime_format),
        ("time_format", |read| &mut read.time_format),
        ("timestamp_format", |read| &mut read.timestamp_format),
    ];
    spellings.into_iter().try_for_each(|(id, option)| {
        *option(read) = owned(id);
        check_options(read).map_err(|error| refuse(id, in_parameters(error)))
    })
}

fn character(params: &Params, id: &str) -> Result<Option<u8>, Status> {
    match given(params, id).map(parse_delimiter) {
        None => Ok(None),
        Some(Some(byte)) if !matches!(byte, 0 | b'\r' | b'\n') => Ok(Some(byte)),
        Some(_) => Err(refuse(id, r"give one ASCII character that ends no line, or \t for a tab")),
    }
}

fn count(params: &Params, id: &str) -> u64 {
    params.integer(id).and_then(|count| count.try_into().ok()).unwrap_or(0)
}
