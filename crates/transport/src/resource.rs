//! Datasets and tables. With serde they are the resources of BigQuery's REST API.

use rowonce_rows::Schema;
use rowonce_wire::{DatasetName, NameError, TableName};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The properties of a REST resource that have no field of their own here, such as `description`,
/// `labels` or `timePartitioning`, spelled as the REST API spells them.
pub type Settings = Map<String, Value>;

/// A dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RestDataset", into = "RestDataset")]
#[non_exhaustive]
pub struct Dataset {
    /// Its name.
    pub name: DatasetName,
    /// When it was created, in milliseconds since 1970. Set by the destination.
    pub created_millis: Option<i64>,
    /// Everything else, such as `location`.
    pub settings: Settings,
}

/// A table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RestTable", into = "RestTable")]
#[non_exhaustive]
pub struct Table {
    /// Its name.
    pub name: TableName,
    /// Its columns.
    pub schema: Schema,
    /// When it was created, in milliseconds since 1970. Set by the destination, like the next four.
    pub created_millis: Option<i64>,
    /// When it or its rows last changed.
    pub modified_millis: Option<i64>,
    /// How many rows are visible. Google leaves out those that were streamed recently.
    pub rows: Option<u64>,
    /// Their stored size.
    pub bytes: Option<u64>,
    /// Changes whenever the schema or the settings do.
    pub etag: Option<String>,
    /// Everything else.
    pub settings: Settings,
}

/// One page of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    /// The entries.
    pub items: Vec<T>,
    /// The token for the next page, if there may be one.
    pub next: Option<String>,
}

impl Dataset {
    /// A dataset to create.
    pub fn new(name: DatasetName) -> Self {
        Self { name, created_millis: None, settings: Settings::new() }
    }
}

impl Table {
    /// Whether it has streamed rows, which Google counts late.
    #[doc(hidden)]
    pub fn has_streaming_buffer(&self) -> bool {
        self.settings.contains_key("streamingBuffer")
    }

    /// A table to create.
    pub fn new(name: TableName, schema: Schema) -> Self {
        Self {
            name,
            schema,
            created_millis: None,
            modified_millis: None,
            rows: None,
            bytes: None,
            etag: None,
            settings: Settings::new(),
        }
    }

    /// Gives it a primary key, which upserts and deletes need.
    pub fn with_primary_key(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        let columns: Vec<String> = columns.into_iter().map(Into::into).collect();
        self.settings.insert(CONSTRAINTS.into(), json!({"primaryKey": {"columns": columns}}));
        self
    }

    /// The columns of its primary key, if it has one.
    pub fn primary_key(&self) -> Vec<String> {
        primary_key(&self.settings)
    }
}

/// The columns of the primary key in a table's settings.
pub fn primary_key(settings: &Settings) -> Vec<String> {
    let columns =
        settings.get(CONSTRAINTS).map(|constraints| &constraints["primaryKey"]["columns"]);
    let columns = columns.and_then(Value::as_array).into_iter().flatten();
    columns.map(|name| name.as_str().map_or_else(|| name.to_string(), Into::into)).collect()
}

const CONSTRAINTS: &str = "tableConstraints";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RestDataset {
    #[serde(default)]
    kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    dataset_reference: Reference,
    #[serde(default, with = "number_text", skip_serializing_if = "Option::is_none")]
    creation_time: Option<i64>,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RestTable {
    #[serde(default)]
    kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    etag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    table_reference: Reference,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<Schema>,
    #[serde(default, with = "number_text", skip_serializing_if = "Option::is_none")]
    num_rows: Option<u64>,
    #[serde(default, with = "number_text", skip_serializing_if = "Option::is_none")]
    num_bytes: Option<u64>,
    #[serde(default, with = "number_text", skip_serializing_if = "Option::is_none")]
    creation_time: Option<i64>,
    #[serde(default, with = "number_text", skip_serializing_if = "Option::is_none")]
    last_modified_time: Option<i64>,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    project_id: String,
    dataset_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    table_id: String,
}

impl Reference {
    fn new(dataset: &DatasetName, table: &str) -> Self {
        let (project_id, dataset_id) = (dataset.project().into(), dataset.id().into());
        Self { project_id, dataset_id, table_id: table.into() }
    }

    fn dataset(&self) -> Result<DatasetName, NameError> {
        DatasetName::new(&self.project_id, &self.dataset_id)
    }
}

impl From<Dataset> for RestDataset {
    fn from(Dataset { name, created_millis, settings }: Dataset) -> Self {
        Self {
            kind: "bigquery#dataset".into(),
            id: created_millis.map(|_| format!("{}:{}", name.project(), name.id())),
            dataset_reference: Reference::new(&name, ""),
            creation_time: created_millis,
            settings,
        }
    }
}

impl TryFrom<RestDataset> for Dataset {
    type Error = NameError;

    fn try_from(rest: RestDataset) -> Result<Self, NameError> {
        let name = rest.dataset_reference.dataset()?;
        Ok(Self { name, created_millis: rest.creation_time, settings: rest.settings })
    }
}

impl From<Table> for RestTable {
    fn from(table: Table) -> Self {
        let (dataset, id) = (table.name.dataset(), table.name.id());
        let full_id = |_| format!("{}:{}.{id}", dataset.project(), dataset.id());
        Self {
            kind: "bigquery#table".into(),
            etag: table.etag,
            id: table.created_millis.map(full_id),
            table_reference: Reference::new(dataset, id),
            schema: Some(table.schema).filter(|schema| !schema.fields().is_empty()),
            num_rows: table.rows,
            num_bytes: table.bytes,
            creation_time: table.created_millis,
            last_modified_time: table.modified_millis,
            settings: table.settings,
        }
    }
}

impl TryFrom<RestTable> for Table {
    type Error = NameError;

    fn try_from(rest: RestTable) -> Result<Self, NameError> {
        Ok(Self {
            name: rest.table_reference.dataset()?.table(&rest.table_reference.table_id)?,
            schema: rest.schema.unwrap_or_default(),
            created_millis: rest.creation_time,
            modified_millis: rest.last_modified_time,
            rows: rest.num_rows,
            bytes: rest.num_bytes,
            etag: rest.etag,
            settings: rest.settings,
        })
    }
}

/// The REST API writes 64-bit numbers as strings, and takes them either way.
mod number_text {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use serde_json::Value;

    pub(super) fn serialize<N: Display, S: Serializer>(
        number: &Option<N>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        number.as_ref().map(N::to_string).serialize(serializer)
    }

    pub(super) fn deserialize<'de, N: FromStr<Err: Display>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<N>, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(None),
            Value::String(text) => text.parse().map(Some).map_err(de::Error::custom),
            other => other.to_string().parse().map(Some).map_err(de::Error::custom),
        }
    }
}
