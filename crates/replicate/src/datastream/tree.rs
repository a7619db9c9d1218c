//! The trees of schemas, tables and columns, which the API spells anew for each database.

use std::collections::BTreeMap;

use rowonce_wire::datastream::source_object_identifier::{
    MysqlObjectIdentifier, OracleObjectIdentifier, PostgresqlObjectIdentifier, SourceIdentifier,
};
use rowonce_wire::datastream::{self as api, SourceObjectIdentifier};

use super::{Result, required};
use crate::Pattern;
use crate::source::{Column, Engine, Kind, Table, TableId};

/// Tables by their schema.
pub(super) type Found = BTreeMap<String, Vec<Table>>;

pub(super) trait Tree {
    /// One for each table, and for each schema that lists none.
    fn patterns(&self) -> Vec<Pattern>;

    fn of(found: Found) -> Self;
}

macro_rules! tree {
    ($root:ident.$schemas:ident, $schema:ident.$name:ident.$tables:ident,
     $table:ident.$columns:ident, $column:ident) => {
        impl Tree for api::$root {
            fn patterns(&self) -> Vec<Pattern> {
                let mut patterns = Vec::new();
                for schema in &self.$schemas {
                    let whole = Pattern { schema: schema.$name.clone(), ..<_>::default() };
                    patterns.extend(schema.$tables.iter().map(|table| Pattern {
                        table: table.table.clone(),
                        columns: table.$columns.iter().map(|it| column_name(&it.column)).collect(),
                        ..whole.clone()
                    }));
                    patterns.extend(schema.$tables.is_empty().then_some(whole));
                }
                patterns
            }

            #[allow(clippy::needless_update, reason = "only some columns have more fields")]
            fn of(found: Found) -> Self {
                let table = |table: Table| {
                    let column = |(column, ordinal_position): (&Column, i32)| {
                        let (data_type, [length, precision, scale]) = describe(column);
                        api::$column {
                            column: column.name.clone(),
                            data_type,
                            length,
                            precision,
                            scale,
                            primary_key: table.key.contains(&column.name),
                            nullable: column.nullable,
                            ordinal_position,
                            ..<_>::default()
                        }
                    };
                    let $columns = table.columns.iter().zip(1..).map(column).collect();
                    api::$table { table: table.id.name, $columns }
                };
                let schema = |($name, tables): (String, Vec<Table>)| api::$schema {
                    $name,
                    $tables: tables.into_iter().map(table).collect(),
                };
                Self { $schemas: found.into_iter().map(schema).collect() }
            }
        }
    };
}

tree!(
    PostgresqlRdbms.postgresql_schemas,
    PostgresqlSchema.schema.postgresql_tables,
    PostgresqlTable.postgresql_columns,
    PostgresqlColumn
);
tree!(
    MysqlRdbms.mysql_databases,
    MysqlDatabase.database.mysql_tables,
    MysqlTable.mysql_columns,
    MysqlColumn
);
tree!(
    OracleRdbms.oracle_schemas,
    OracleSchema.schema.oracle_tables,
    OracleTable.oracle_columns,
    OracleColumn
);

pub(super) fn identifier(database: Engine, table: &TableId) -> SourceObjectIdentifier {
    let TableId { schema, name: table } = table.clone();
    let identifier = match database {
        Engine::Postgres => {
            SourceIdentifier::PostgresqlIdentifier(PostgresqlObjectIdentifier { schema, table })
        }
        Engine::Mysql => {
            SourceIdentifier::MysqlIdentifier(MysqlObjectIdentifier { database: schema, table })
        }
        Engine::Oracle => {
            SourceIdentifier::OracleIdentifier(OracleObjectIdentifier { schema, table })
        }
    };
    SourceObjectIdentifier { source_identifier: Some(identifier) }
}

/// The table that an identifier names, which must be of the stream's database.
pub(super) fn table_id(
    database: Engine,
    identifier: Option<&SourceObjectIdentifier>,
) -> Result<TableId> {
    let names = match (database, identifier.and_then(|it| it.source_identifier.as_ref())) {
        (Engine::Postgres, Some(SourceIdentifier::PostgresqlIdentifier(it))) => {
            [&*it.schema, &it.table]
        }
        (Engine::Mysql, Some(SourceIdentifier::MysqlIdentifier(it))) => [&*it.database, &it.table],
        (Engine::Oracle, Some(SourceIdentifier::OracleIdentifier(it))) => [&*it.schema, &it.table],
        _ => ["", ""],
    };
    if names.contains(&"") {
        let prefix = database.prefix();
        return Err(required(&format!(
            "sourceObjectIdentifier.{prefix}Identifier, with both names,"
        )));
    }
    Ok(TableId::new(names[0], names[1]))
}

/// An empty name stands for all, as it does for schemas and tables.
fn column_name(name: &str) -> String {
    if name.is_empty() { "*" } else { name }.into()
}

/// Splits a type such as `numeric(10,2)` into its name, and its length, precision and scale.
fn describe(column: &Column) -> (String, [i32; 3]) {
    let text = column.source_type.to_uppercase();
    let parts = text.split_once('(').and_then(|(head, rest)| Some((head, rest.rsplit_once(')')?)));
    let Some((head, (sizes, tail))) = parts else { return (text, [0; 3]) };
    let number = |size: &str| size.split_whitespace().next()?.parse().ok();
    let mut sizes = sizes.split(',').map(|size| number(size).unwrap_or(0));
    let (first, second) = (sizes.next().unwrap_or(0), sizes.next().unwrap_or(0));
    let is_number = ["NUM", "DEC"].iter().any(|it| head.starts_with(it));
    let has_length = !is_number && matches!(column.kind, Some(Kind::String | Kind::Bytes));
    (format!("{head}{tail}"), if has_length { [first, 0, 0] } else { [0, first, second] })
}
