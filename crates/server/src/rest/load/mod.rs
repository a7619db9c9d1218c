//! A load job's file, read into a scratch table from which the job then copies it.

mod options;

use std::path::Path;

use rowonce::load::{Format, Load, LoadError};
use rowonce::{Client, Field, MemoryCheckpoints, Schema, Table, Type};
use rowonce_transport::{Backend, Result};
use rowonce_warehouse::Upload;
use rowonce_wire::invalid;
use serde::Deserialize;
use serde_json::{Value, json};

use self::options::read_options;
use super::number;
use crate::App;

/// Advice that names flags of the command line, and the same for a job.
const ADVICE: [(&str, &str); 8] = [
    ("pass --add-columns", "set ALLOW_FIELD_ADDITION"),
    ("pass --ignore-unknown-values", "set ignoreUnknownValues"),
    ("--ignore-unknown-values", "ignoreUnknownValues"),
    ("pass --allow-jagged-rows", "set allowJaggedRows"),
    ("pass --cut-nanoseconds", "write it in microseconds"),
    ("leave out --format", "change sourceFormat"),
    ("pass --schema", "give a schema"),
    ("--encoding", "the job's encoding"),
];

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
    let options = read_options(config)?;
    let has_own_schema = !matches!(options.format, Some(Format::Csv | Format::Ndjson));
    let schema = schema(config, destination.clone(), options.autodetect || has_own_schema)?;
    // Scripted faults are for the caller's own writes.
    let client = Client::builder().over(Backend::new(app.warehouse.clone()), "this server");
    let mut table =
        app.warehouse.scratch_table(project, &format!("{:032x}", fastrand::u128(..))).await?;
    let bad_records = number(&config["maxBadRecords"]).unwrap_or(0);
    let load = Load::new(&client, &table.name.path(), [file]).read_options(options);
    let load = load.max_bad_records(bad_records);
    let explain = |error: LoadError| {
        // The rest of this one's text names flags of the command line.
        let problem = match error {
            LoadError::BadRecord { reject, .. } => {
                format!("{reject}; fix it, or raise maxBadRecords")
            }
            other => other.to_string(),
        };
        let problem = problem.replace(&file.display().to_string(), "the uploaded file");
        invalid(ADVICE.iter().fold(problem, |text, (flag, field)| text.replace(flag, field)))
    };
    table.schema = match schema {
        Some(schema) => schema,
        None => {
            let inferred = load.clone().dry_run().await.map_err(explain)?.schema;
            let kept = destination.filter(|_| config["writeDisposition"] != "WRITE_TRUNCATE");
            let known = kept.map(|table| table.schema).unwrap_or_default();
            // A column that the table has keeps its type, whatever this file's values look like.
            let column = |new: &Field| match known.position(&new.name).map(|at| &known.fields()[at])
            {
                Some(old) if !matches!(old.kind, Type::Struct(_)) => old.clone(),
                _ => new.clone(),
            };
            Schema::new(inferred.fields().iter().map(column)).map_err(invalid)?
        }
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
fn schema(config: &Value, destination: Option<Table>, can_infer: bool) -> Result<Option<Schema>> {
    if config["schema"]["fields"].as_array().is_some_and(|fields| !fields.is_empty()) {
        return Schema::deserialize(&config["schema"]).map(Some).map_err(invalid);
    }
    let updates = config["schemaUpdateOptions"].as_array();
    let may_change = config["writeDisposition"] == "WRITE_TRUNCATE"
        || updates.is_some_and(|updates| updates.contains(&json!("ALLOW_FIELD_ADDITION")));
    let existing = destination.map(|table| table.schema).filter(|it| !it.fields().is_empty());
    match (existing, can_infer) {
        (Some(_), true) if may_change => Ok(None),
        (None, false) => {
            Err(invalid("No schema specified on job or table; give one, or set autodetect"))
        }
        (existing, _) => Ok(existing),
    }
}
