//! How a load job's file is read: strictly, and with Google's defaults.

use rowonce::load::{ColumnMatch, Format, ReadOptions};
use rowonce_load::input::{parse_delimiter, parse_quote};
use rowonce_transport::Result;
use rowonce_wire::invalid;
use serde_json::Value;

use crate::rest::number;

pub(super) fn read_options(config: &Value) -> Result<ReadOptions> {
    let unsupported = ["jsonExtension", "hivePartitioningOptions", "referenceFileSchemaUri"];
    if let Some(name) = unsupported.into_iter().find(|name| !config[name].is_null()) {
        return Err(invalid(format!("rowonce does not load with {name}; leave it out")));
    }
    let mut options = ReadOptions::default();
    options.strict = true;
    options.autodetect = config["autodetect"] == true;
    options.ignore_unknown_values = config["ignoreUnknownValues"] == true;
    let format = match config["sourceFormat"].as_str().unwrap_or("CSV") {
        "CSV" => Format::Csv,
        "NEWLINE_DELIMITED_JSON" => Format::Ndjson,
        "PARQUET" => Format::Parquet,
        "AVRO" => Format::Avro,
        "ARROW" => Format::Arrow,
        other => {
            return Err(invalid(format!(
                "rowonce does not load {other:.40}; send CSV, NEWLINE_DELIMITED_JSON, PARQUET, \
                 AVRO or ARROW"
            )));
        }
    };
    options.format = Some(format);
    match format {
        Format::Csv => add_csv(config, &mut options)?,
        Format::Ndjson => refuse_spellings(config)?,
        _ => add_columnar(config, &mut options)?,
    }
    Ok(options)
}

fn add_csv(config: &Value, options: &mut ReadOptions) -> Result<()> {
    let text = |name: &str| config[name].as_str().map(String::from);
    let encoding = config["encoding"].as_str().unwrap_or("UTF-8");
    options.encoding = Some(encoding.parse().map_err(invalid)?);
    if let Some(delimiter) = config["fieldDelimiter"].as_str() {
        let refuse = || invalid("fieldDelimiter must be one ASCII character");
        options.delimiter = Some(parse_delimiter(delimiter).ok_or_else(refuse)?);
    }
    options.quote = parse_quote(config["quote"].as_str().unwrap_or("\""))
        .ok_or_else(|| invalid("quote must be one ASCII character, or empty"))?;
    options.skip_leading_rows = number(&config["skipLeadingRows"]);
    let is_by_name = config["sourceColumnMatch"] == "NAME";
    options.column_match = is_by_name.then_some(ColumnMatch::Name);
    let has_no_header = !options.autodetect || options.skip_leading_rows == Some(0);
    options.header = if is_by_name { Some(true) } else { has_no_header.then_some(false) };
    let markers =
        config["nullMarkers"].as_array().into_iter().flatten().chain([&config["nullMarker"]]);
    options.null_markers = markers.filter_map(Value::as_str).map(String::from).collect();
    options.allow_jagged_rows = config["allowJaggedRows"] == true;
    options.allow_quoted_newlines = config["allowQuotedNewlines"].as_bool();
    options.preserve_ascii_control_characters = config["preserveAsciiControlCharacters"] == true;
    options.time_zone = text("timeZone");
    options.date_format = text("dateFormat");
    options.datetime_format = text("datetimeFormat");
    options.time_format = text("timeFormat");
    options.timestamp_format = text("timestampFormat");
    Ok(())
}

/// JSON is read only in BigQuery's own spellings.
fn refuse_spellings(config: &Value) -> Result<()> {
    let is_utc = config["timeZone"].as_str().is_some_and(|zone| zone.eq_ignore_ascii_case("UTC"));
    let names = ["timeZone", "dateFormat", "datetimeFormat", "timeFormat", "timestampFormat"];
    match names[is_utc.into()..].iter().find(|name| !config[name].is_null()) {
        Some(name) => Err(invalid(format!("rowonce applies {name} only to CSV; leave it out"))),
        None => Ok(()),
    }
}

fn add_columnar(config: &Value, options: &mut ReadOptions) -> Result<()> {
    let parquet = &config["parquetOptions"];
    options.use_avro_logical_types = Some(config["useAvroLogicalTypes"] == true);
    options.parquet_enum_as_string = Some(parquet["enumAsString"] == true);
    options.parquet_enable_list_inference = Some(
        parquet["enableListInference"] == true || parquet["mapTargetType"] == "ARRAY_OF_STRUCT",
    );
    let targets = config["decimalTargetTypes"].as_array().into_iter().flatten();
    let targets = targets.map(|name| name.as_str().unwrap_or_default().parse().map_err(invalid));
    options.decimal_target_types = targets.collect::<Result<_>>()?;
    Ok(())
}
