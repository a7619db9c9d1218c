//! Finding a table by its name or OCID, and learning its columns.

use std::time::Duration;

use rowonce_rows::{Field, Schema, Type};
use rowonce_wire::nosql::ocid::{OWN_PREFIX, parse_ocid};
use rowonce_wire::nosql::{
    Operation, Request, Response, TABLE_OCID_PREFIX, TableRequest, TableResult, TableState,
};
use rowonce_wire::{Code, Status, TableName};
use serde::Deserialize;

use super::Record;
use super::driver::unexpected;
use super::json::{NullJson, Printer};
use crate::client::now;
use crate::{Client, Error, Result};

const STATE_CHECKED_EVERY: Duration = Duration::from_secs(1);

/// A table as its change stream shows it, with BigQuery's types for Oracle's.
#[derive(Clone, Debug)]
pub struct StreamedTable {
    name: String,
    ocid: String,
    schema: Schema,
    primary_key: Vec<String>,
    row: Printer,
    exact_row: Printer,
    key: Printer,
}

/// Oracle's JSON for a table, for a column, and for the element of an array.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    #[serde(default)]
    name: String,
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    fields: Vec<Definition>,
    collection: Option<Box<Definition>>,
    #[serde(default)]
    primary_key: Vec<String>,
}

impl Client {
    /// Describes a table that can be consumed, by its name or OCID.
    pub async fn streamed_table(
        &self,
        table: &str,
        compartment: Option<&str>,
    ) -> Result<StreamedTable> {
        let (found, ocid) = self.find_streamed(table, compartment).await?;
        let own_name = parse_ocid(&ocid).map(|(name, _)| name);
        // BigQuery's API has the exact types, of which Oracle's JSON knows only some.
        let exact = match &own_name {
            Some(name) if self.config().has_bigquery_api => Some(self.table(&name.path()).await?),
            _ => None,
        };
        let (schema, primary_key) = match exact {
            Some(table) => (table.schema.clone(), table.primary_key()),
            None => Definition::read(&found)?,
        };
        let name = match own_name {
            // The answer may have the dataset already, and spells a child's id with dots.
            Some(name) => {
                let created = found.name.get(found.name.len().saturating_sub(name.id().len())..);
                format!("{}.{}", name.dataset().id(), created.unwrap_or(name.id()))
            }
            None => found.name,
        };
        let position = |name: &String| schema.position(name);
        let key = primary_key.iter().filter_map(position).map(|at| &schema.fields()[at]);
        let key = Printer::new(key, NullJson::Printed);
        let [row, exact_row] =
            [NullJson::Printed, NullJson::LeftOut].map(|it| Printer::new(schema.fields(), it));
        Ok(StreamedTable { name, ocid, schema, primary_key, row, exact_row, key })
    }

    /// Switches a table's change stream on or off, and waits until that has happened.
    ///
    /// A table of Oracle's, or one that was made with its DDL, has none until then.
    pub async fn enable_change_streaming(
        &self,
        table: &str,
        compartment: Option<&str>,
        enabled: bool,
    ) -> Result<()> {
        let table = self.name_for_member(table, compartment).await?;
        let change = TableRequest { streaming: Some(enabled), ..TableRequest::default() };
        let (mut operation, started, limit) =
            (Operation::Table(change), now(), self.nosql_timeout());
        loop {
            let request = self.table_request(&table, compartment, operation);
            let Response::Table(found) = self.call_nosql(request).await? else {
                return Err(unexpected());
            };
            match found.state {
                TableState::Active => return Ok(()),
                TableState::Creating | TableState::Updating if now() - started < limit => {}
                state => {
                    let message = format!("{table} is not active but {state:?}; try again later");
                    return Err(Status::new(Code::FailedPrecondition, message).into());
                }
            }
            tokio::time::sleep(STATE_CHECKED_EVERY).await;
            operation = Operation::GetTable { operation_id: found.operation_id };
        }
    }

    /// The member looks tables up in Oracle's spellings. For BigQuery's longer ones, it gets the OCID.
    pub(super) async fn name_for_member(
        &self,
        table: &str,
        compartment: Option<&str>,
    ) -> Result<String> {
        match self.with_project(table) {
            Some(_) => Ok(self.find_streamed(table, compartment).await?.1),
            None => Ok(table.into()),
        }
    }

    /// Reads `project.dataset.table`, `project:dataset.table` or a resource path.
    fn with_project(&self, table: &str) -> Option<TableName> {
        let is_long = table.matches(['.', ':', '/']).count() > 1;
        let may_be = self.config().has_bigquery_api && !table.starts_with(TABLE_OCID_PREFIX);
        self.table_name(table).ok().filter(|_| is_long && may_be)
    }

    fn table_request(
        &self,
        table: &str,
        compartment: Option<&str>,
        operation: Operation,
    ) -> Request {
        let (table, compartment) = (Some(table.into()), compartment.map(Into::into));
        Request { table, compartment, ..self.nosql_request(operation) }
    }

    async fn find_streamed(
        &self,
        table: &str,
        compartment: Option<&str>,
    ) -> Result<(TableResult, String)> {
        let request =
            self.table_request(table, compartment, Operation::GetTable { operation_id: None });
        let mut response = self.call_nosql(request.clone()).await;
        // Oracle's spellings come first: `a.b.c` may be a grandchild, and `a:b.c` in a namespace.
        if let Err(error) = &response
            && matches!(error.code(), Some(Code::NotFound | Code::InvalidArgument))
            && let Some(name) = self.with_project(table)
        {
            let request = Request {
                table: Some(name.id().into()),
                compartment: Some(name.dataset().id().into()),
                project: Some(name.dataset().project().into()),
                ..request
            };
            response = self.call_nosql(request).await;
        }
        let Response::Table(mut found) = response? else { return Err(unexpected()) };
        let ocid = found.ocid.take().ok_or_else(|| {
            Error::Config(format!("{table} has no OCID, so this service has no change streams"))
        })?;
        Ok((found, ocid))
    }
}

impl StreamedTable {
    /// `dataset.table` in rowonce, and the name as it was created at Oracle.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its id. A table that is dropped and created again has another.
    pub fn ocid(&self) -> &str {
        &self.ocid
    }

    /// Its columns, those of the key included.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The columns of its primary key, if it has one.
    pub fn primary_key(&self) -> &[String] {
        &self.primary_key
    }

    /// Appends a record's row as one JSON object, as `rowonce cat` prints it and
    /// [`write_json`](crate::writer::Writer::write_json) reads it. A delete has only its key.
    ///
    /// Returns whether the schema has all of the record's fields. Others come last, and are a sign
    /// that the table has new columns.
    pub fn write_row(&self, record: &Record, out: &mut Vec<u8>) -> Result<bool> {
        self.write_with(&self.row, record, out)
    }

    /// Like [`Self::write_row`], as [`ExactJson`](crate::writer::row::ExactJson) reads it: a JSON
    /// column that is NULL is left out, which tells it from JSON's own `null`.
    #[doc(hidden)]
    pub fn write_exact_row(&self, record: &Record, out: &mut Vec<u8>) -> Result<bool> {
        self.write_with(&self.exact_row, record, out)
    }

    /// Like [`Self::write_row`], for the key alone.
    pub fn write_key(&self, record: &Record, out: &mut Vec<u8>) -> Result<bool> {
        self.key.write(&[record.encoded_key()], out).map_err(|error| record.unreadable(error))
    }

    fn write_with(&self, printer: &Printer, record: &Record, out: &mut Vec<u8>) -> Result<bool> {
        let Some(image) = record.current_image() else { return self.write_key(record, out) };
        let maps = [record.encoded_key(), image.encoded()];
        printer.write(&maps, out).map_err(|error| record.unreadable(error))
    }
}

impl Record {
    /// Its place in its table's log, which rises with every change. Only rowonce tells it.
    pub fn position(&self) -> Option<u64> {
        let id = self.table_ocid().starts_with(OWN_PREFIX).then(|| self.id())?;
        u64::from_str_radix(id.rsplit_once('-')?.1, 16).ok()
    }
}

impl Definition {
    fn read(table: &TableResult) -> Result<(Schema, Vec<String>)> {
        let json = table.schema.as_deref().unwrap_or_default();
        let definition: Self = serde_json::from_str(json).map_err(|error| {
            Error::Protocol(format!("a schema of {} that cannot be read: {error}", table.name))
        })?;
        let column = |column: &Self| match definition.primary_key.contains(&column.name) {
            true => column.field().required(),
            false => column.field(),
        };
        Ok((Schema::new(definition.fields.iter().map(column))?, definition.primary_key))
    }

    fn field(&self) -> Field {
        let element = self.collection.as_deref().filter(|_| self.type_name() == "ARRAY");
        match element.map(Self::single_type) {
            // A REPEATED column takes neither arrays nor JSON's null.
            Some(Type::Json) | None => Field::new(&self.name, self.single_type()),
            Some(element) => Field::new(&self.name, element).repeated(),
        }
    }

    fn single_type(&self) -> Type {
        match self.type_name().as_str() {
            "BOOLEAN" => Type::Bool,
            "INTEGER" | "LONG" => Type::Int64,
            "FLOAT" | "DOUBLE" => Type::Float64,
            "NUMBER" => Type::BigNumeric,
            "STRING" | "ENUM" => Type::String,
            "BINARY" | "FIXED_BINARY" => Type::Bytes,
            "TIMESTAMP" => Type::Timestamp,
            "RECORD" if !self.fields.is_empty() => {
                Type::Struct(self.fields.iter().map(Self::field).collect())
            }
            _ => Type::Json,
        }
    }

    /// Without parameters, such as the precision of `TIMESTAMP(3)`.
    fn type_name(&self) -> String {
        self.kind.split('(').next().unwrap_or_default().trim().to_ascii_uppercase()
    }
}
