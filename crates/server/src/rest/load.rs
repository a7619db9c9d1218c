//! A load job's file, read into a scratch table from which the job then copies it.

use std::path::Path;

use rowonce::load::{Format, Load, LoadError, ReadOptions};
use rowonce::{Client, MemoryCheckpoints, Schema, Table};
use rowonce_transport::{Backend, Result};
use rowonce_warehouse::Upload;
use rowonce_wire::{Code, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::App;

pub(super) async fn run(app: &App, project: &str, job: &Value, file: &Path) -> Result<Value> {
    let destination = app.warehouse.check_load_job(project, job).await?;
    // A load parses on every core, and holds its own buffers.
    let turn = app.loading.lock().await;
    let upload = read(app, project, &job["configuration"]["load"], destination, file).await;
    drop(turn);
    app.warehouse.insert_load_job(project, job, upload).await
}

async fn read(
    app: &App,
    project: &str,
    config: &Value,
    destination: Option<Table>,
    file: &Path,
) -> Result<Upload> {
    let (options, schema) = (read_options(config)?, schema(config, destination)?);
    // Scripted faults are for the caller's own writes.
    let client = Client::builder().over(Backend::new(app.warehouse.clone()), "this server");
    let mut table =
        app.warehouse.scratch_table(project, &format!("{:032x}", fastrand::u128(..))).await?;
    let bad_records = number(&config["maxBadRecords"]).unwrap_or(0);
    let load = Load::new(&client, &table.name.path(), [file]).read_options(options);
    let load = load.max_bad_records(bad_records);
    let explain = |error: LoadError| {
        let problem = error.to_string().replace(&file.display().to_string(), "the uploaded file");
        Status::new(Code::InvalidArgument, problem)
    };
    table.schema = match schema {
        Some(schema) => schema,
        None => load.clone().dry_run().await.map_err(explain)?.schema,
    };
    app.backend.tables.create_table(&table).await?;
    match load.run(MemoryCheckpoints::new()).await {
        Ok(report) => {
            let bytes = std::fs::metadata(file).map_or(0, |metadata| metadata.len());
            Ok(Upload { table: table.name, bytes, bad_records: report.rejected })
        }
        Err(error) => {
            // It expires anyway.
            app.backend.tables.delete_table(&table.name).await.ok();
            Err(explain(error))
        }
    }
}

/// `None` if it is to be inferred.
fn schema(config: &Value, destination: Option<Table>) -> Result<Option<Schema>> {
    if config["schema"]["fields"].as_array().is_some_and(|fields| !fields.is_empty()) {
        return Schema::deserialize(&config["schema"]).map(Some).map_err(invalid);
    }
    let updates = config["schemaUpdateOptions"].as_array();
    let may_change = config["writeDisposition"] == "WRITE_TRUNCATE"
        || updates.is_some_and(|updates| updates.contains(&json!("ALLOW_FIELD_ADDITION")));
    let existing = destination.map(|table| table.schema).filter(|it| !it.fields().is_empty());
    match (existing, config["autodetect"] == true) {
        (Some(_), true) if may_change => Ok(None),
        (None, false) => {
            Err(invalid("No schema specified on job or table; give one, or set autodetect"))
        }
        (existing, _) => Ok(existing),
    }
}

fn read_options(config: &Value) -> Result<ReadOptions> {
    for (name, usual) in [
        ("allowJaggedRows", json!(false)),
        ("quote", json!("\"")),
        ("encoding", json!("UTF-8")),
        ("timeZone", json!("UTC")),
        ("dateFormat", Value::Null),
        ("datetimeFormat", Value::Null),
        ("timeFormat", Value::Null),
        ("timestampFormat", Value::Null),
        ("jsonExtension", Value::Null),
    ] {
        if !config[name].is_null() && config[name] != usual {
            return Err(invalid(format!("rowonce does not load with this {name}; leave it out")));
        }
    }
    let mut options = ReadOptions::default();
    options.ignore_unknown_values = config["ignoreUnknownValues"] == true;
    match config["sourceFormat"].as_str().unwrap_or("CSV") {
        "CSV" => options.format = Some(Format::Csv),
        "NEWLINE_DELIMITED_JSON" => {
            options.format = Some(Format::Ndjson);
            return Ok(options);
        }
        other => {
            return Err(invalid(format!("rowonce does not load {other:.40}; send CSV or NDJSON")));
        }
    }
    let detects = config["autodetect"] == true;
    options.delimiter = match config["fieldDelimiter"].as_str().map(str::as_bytes) {
        None => (!detects).then_some(b','),
        Some(b"tab" | br"\t") => Some(b'\t'),
        Some(&[byte]) => Some(byte),
        Some(_) => return Err(invalid("fieldDelimiter must be one ASCII character")),
    };
    options.skip_leading_rows = number(&config["skipLeadingRows"]);
    options.header = match config["sourceColumnMatch"] == "NAME" {
        true => Some(true),
        false => (!detects || options.skip_leading_rows == Some(0)).then_some(false),
    };
    let markers =
        config["nullMarkers"].as_array().into_iter().flatten().chain([&config["nullMarker"]]);
    options.null_markers = markers.filter_map(Value::as_str).map(String::from).collect();
    Ok(options)
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

fn invalid(problem: impl std::fmt::Display) -> Status {
    Status::new(Code::InvalidArgument, problem)
}
