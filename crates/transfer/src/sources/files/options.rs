//! The parameters that all sources of files share.

use rowonce_load::input::{ColumnMatch, Format, Quote, ReadOptions};
use rowonce_wire::Status;

use super::{given, refuse};
use crate::source::Params;

pub(super) struct Options {
    pub(super) read: ReadOptions,
    pub(super) replaces: bool,
    pub(super) deletes: bool,
    pub(super) max_bad_records: u64,
}

impl Options {
    pub(super) fn of(params: &Params) -> Result<Self, Status> {
        Ok(Self {
            read: read_options(params)?,
            replaces: matches!(params.text("write_disposition"), Some("MIRROR" | "WRITE_TRUNCATE")),
            deletes: params.flag("delete_source_files") == Some(true),
            max_bad_records: count(params, "max_bad_records"),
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
    read.ignore_unknown_values = params.flag("ignore_unknown_values") == Some(true);
    let types = given(params, "decimal_target_types").into_iter().flat_map(|it| it.split(','));
    read.decimal_target_types = (types.map(str::parse).collect::<Result<_, _>>())
        .map_err(|error| refuse("decimal_target_types", error))?;
    read.use_avro_logical_types = params.flag("use_avro_logical_types");
    read.parquet_enum_as_string = params.flag("parquet_enum_as_string");
    read.parquet_enable_list_inference = params.flag("parquet_enable_list_inference");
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
    if params.text("quote").unwrap_or("\"").as_bytes() == [read.delimiter.unwrap_or(b',')] {
        return Err(refuse("field_delimiter", "it must differ from the quote"));
    }
    read.encoding = (given(params, "encoding").map(str::parse).transpose())
        .map_err(|error| refuse("encoding", error))?;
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
    read.time_zone = owned("time_zone");
    read.date_format = owned("date_format");
    read.datetime_format = owned("datetime_format");
    read.time_format = owned("time_format");
    read.timestamp_format = owned("timestamp_format");
    Ok(())
}

fn character(params: &Params, id: &str) -> Result<Option<u8>, Status> {
    match given(params, id).map(str::as_bytes) {
        None => Ok(None),
        Some(br"\t" | b"tab") => Ok(Some(b'\t')),
        Some(&[byte]) if !matches!(byte, 0 | b'\r' | b'\n') => Ok(Some(byte)),
        Some(_) => Err(refuse(id, r"give one ASCII character that ends no line, or \t for a tab")),
    }
}

fn count(params: &Params, id: &str) -> u64 {
    params.integer(id).and_then(|count| count.try_into().ok()).unwrap_or(0)
}
