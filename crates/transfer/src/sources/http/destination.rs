//! Where a report's rows go, and how its text is read.

use std::path::PathBuf;

use jiff::Timestamp;
use rowonce_load::input::{Format, ReadOptions};
use rowonce_load::{Load, partition_unit};
use rowonce_rows::Schema;
use rowonce_schedule::{Placeholder, Template};
use rowonce_transport::Settings;
use rowonce_wire::DatasetName;
use serde_json::json;

use super::declaration::{Declared, choose};
use super::values::Values;
use crate::source::Run;

const FORMATS: [(&str, Format); 5] = [
    ("CSV", Format::Csv),
    ("NDJSON", Format::Ndjson),
    ("JSON", Format::Json),
    ("PARQUET", Format::Parquet),
    ("AVRO", Format::Avro),
];

pub(super) struct Destination {
    /// With a decorator.
    table: Template,
    schema: Option<Schema>,
    partition_field: Option<String>,
    read: ReadOptions,
    max_bad_records: u64,
}

impl Destination {
    /// An error names the key.
    pub(super) fn new(declared: &Declared) -> Result<Self, String> {
        let mut table = declared.table.clone().unwrap_or_else(|| declared.id.replace('.', "_"));
        if !table.contains('$') {
            table += "${run_date}";
        }
        let public = declared.parameter.iter().filter(|it| !it.secret).map(|it| it.id.as_str());
        let table = Template::with_variables(&table, &Vec::from_iter(public));
        let table = table.map_err(|error| error.to_string()).and_then(check_name);
        let schema = declared.schema.as_deref().map(str::parse::<Schema>).transpose();
        let schema = schema.map_err(|error| format!("schema: {error}"))?;
        if let Some((schema, field)) = schema.as_ref().zip(declared.partition_field.as_ref())
            && schema.position(field).is_none()
        {
            return Err(format!("partition_field is {field:?}, which the schema lacks"));
        }
        let mut read = ReadOptions::default();
        read.format = choose("file_format", declared.file_format.as_deref(), &FORMATS)?;
        read.delimiter = match declared.field_delimiter {
            Some(other) if !other.is_ascii() => return Err("field_delimiter must be ASCII".into()),
            delimiter => delimiter.map(|it| it as u8),
        };
        read.skip_leading_rows = declared.skip_leading_rows;
        read.ignore_unknown_values = declared.ignore_unknown_values;
        Ok(Self {
            table: table.map_err(|error| format!("table: {error}"))?,
            schema,
            partition_field: declared.partition_field.clone(),
            read,
            max_bad_records: declared.max_bad_records,
        })
    }

    /// The table's id, and the partition that the run replaces.
    pub(super) fn place(&self, values: &Values) -> (String, String) {
        let name = values.in_name(&self.table);
        let (table, partition) = name.split_once('$').unwrap_or((&name, ""));
        (table.into(), partition.into())
    }

    /// Whether a new table's columns are known without a row.
    pub(super) fn has_schema(&self) -> bool {
        self.schema.is_some()
    }

    pub(super) fn load(&self, run: &Run, values: &Values, pages: &[PathBuf]) -> Load {
        let (table, partition) = self.place(values);
        let mut load = Load::new(run.client(), &run.table(&format!("{table}${partition}")), pages)
            .replace(true)
            .read_options(self.read.clone())
            .max_bad_records(self.max_bad_records)
            .add_columns(self.has_schema() || !self.read.ignore_unknown_values);
        if let Some(schema) = &self.schema {
            load = load.schema(schema.clone());
        }
        if let Some(field) = &self.partition_field {
            let unit = partition_unit(&partition);
            let partitioning = ("timePartitioning".into(), json!({"type": unit, "field": field}));
            load = load.table_settings(Settings::from_iter([partitioning]));
        }
        load
    }
}

/// Tries the template with a sample of a time and of each parameter.
fn check_name(table: Template) -> Result<Template, String> {
    let name = table.render_with(Timestamp::UNIX_EPOCH, |placeholder| match placeholder {
        Placeholder::Time(time) => time.into(),
        Placeholder::Variable(_) => "x".into(),
    });
    let (id, partition) = name.split_once('$').unwrap_or((&name, ""));
    DatasetName::new("p", "d").and_then(|it| it.table(id)).map_err(|error| error.to_string())?;
    match partition_unit(partition).is_some() {
        true => Ok(table),
        false => Err("after `$` it must give YYYY, YYYYMM, YYYYMMDD or YYYYMMDDHH".into()),
    }
}
