//! Tables, columns and keys, from `information_schema`.

use std::collections::{BTreeMap, BTreeSet};

use super::session::{Session, literal, quote, quote_table};
use crate::source::{Column, Kind, Result, Table, TableId};

const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

/// A table, with what a copy needs to know of it.
#[derive(Debug)]
pub(super) struct Described {
    pub(super) table: Table,
    /// For each of its columns.
    pub(super) types: Vec<SqlType>,
    /// Whether a snapshot of it needs no lock.
    pub(super) has_snapshots: bool,
    /// Whether an index has the rows in the order of the key.
    pub(super) is_key_ordered: bool,
    /// Whether foreign keys change its rows without a trace in the log.
    pub(super) has_unlogged_cascades: bool,
}

#[derive(Clone, Debug)]
pub(super) struct SqlType {
    /// Without its length, such as `varchar`. MariaDB's checked LONGTEXT is `json`.
    pub(super) name: String,
    pub(super) charset: String,
    pub(super) collation: String,
}

/// A table as `information_schema.TABLES` has it.
#[derive(Debug)]
pub(super) struct Listed {
    pub(super) id: TableId,
    engine: String,
    is_versioned: bool,
}

/// The tables of one schema that are being described, by their names as the server lists them.
struct Schema<'a> {
    session: &'a mut Session,
    name: &'a str,
    only: Option<&'a str>,
    tables: BTreeMap<String, Described>,
}

pub(super) fn is_system_schema(name: &str) -> bool {
    SYSTEM_SCHEMAS.contains(&name)
}

/// Every table that the user can see, or only this one.
pub(super) async fn list(session: &mut Session, only: Option<&TableId>) -> Result<Vec<Listed>> {
    let condition = match only {
        Some(table) => condition("TABLE_SCHEMA", &table.schema, Some(&table.name)),
        None => format!("TABLE_SCHEMA NOT IN ('{}')", SYSTEM_SCHEMAS.join("', '")),
    };
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, ENGINE, TABLE_TYPE FROM information_schema.TABLES \
         WHERE {condition} AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"
    );
    let rows = session.query(&sql).await?.into_iter();
    let listed = rows.map(|[schema, name, engine, table_type]| Listed {
        id: TableId::new(fold(session, schema), fold(session, name)),
        engine,
        is_versioned: table_type != "BASE TABLE",
    });
    Ok(listed.filter(|listed| only.is_none_or(|only| listed.id == *only)).collect())
}

/// In the order of their names. One that is dropped meanwhile is left out.
pub(super) async fn describe(session: &mut Session, tables: &[Listed]) -> Result<Vec<Described>> {
    let mut all = Vec::new();
    for name in tables.iter().map(|it| it.id.schema.as_str()).collect::<BTreeSet<_>>() {
        let listed: Vec<_> = tables.iter().filter(|it| it.id.schema == name).collect();
        let only = (listed.len() == 1).then(|| listed[0].id.name.as_str());
        let tables = listed.iter().map(|it| (it.id.name.clone(), Described::new(it))).collect();
        let mut schema = Schema { session, name, only, tables };
        schema.read_columns().await?;
        if schema.session.is_mariadb {
            schema.read_json_checks().await?;
        }
        schema.read_keys().await?;
        schema.read_cascades().await?;
        all.extend(schema.tables.into_values().filter(|it| !it.table.columns.is_empty()));
    }
    Ok(all)
}

impl Described {
    fn new(listed: &Listed) -> Self {
        let Listed { id, engine, is_versioned } = listed;
        let has_snapshots = ["InnoDB", "ROCKSDB"].iter().any(|it| engine.eq_ignore_ascii_case(it));
        let convert = format!("ALTER TABLE {} ENGINE = InnoDB", quote_table(id));
        let problem = match engine.to_ascii_uppercase().as_str() {
            _ if *is_versioned => Some(format!(
                "its history is logged as if it were its rows; exclude it, or run ALTER TABLE {} \
                 DROP SYSTEM VERSIONING",
                quote_table(id)
            )),
            "BLACKHOLE" | "FEDERATED" | "MRG_MYISAM" | "CONNECT" | "SPIDER" => Some(format!(
                "the rows of a {engine} table are not those in the binary log; exclude it"
            )),
            _ => None,
        };
        let warning = format!("{engine} has no snapshots, so a backfill blocks writers; {convert}");
        let table = Table {
            id: id.clone(),
            columns: Vec::new(),
            key: Vec::new(),
            identity: String::new(),
            revision: String::new(),
            is_logged_from_birth: true,
            problem,
            warnings: Vec::from_iter((!has_snapshots).then_some(warning)),
        };
        let types = Vec::new();
        Self { table, types, has_snapshots, is_key_ordered: false, has_unlogged_cascades: false }
    }
}

impl Schema<'_> {
    async fn read_columns(&mut self) -> Result<()> {
        // MariaDB shows a default as SQL, so NULL as a word.
        let no_default = if self.session.is_mariadb { "COLUMN_DEFAULT = 'NULL'" } else { "FALSE" };
        let columns = format!(
            "COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, NUMERIC_PRECISION, NUMERIC_SCALE, \
             CHARACTER_SET_NAME, COLLATION_NAME, IS_NULLABLE, \
             (COLUMN_DEFAULT IS NULL OR {no_default}) AND EXTRA NOT LIKE '%GENERATED%'"
        );
        let rows =
            self.read::<10>("COLUMNS", "TABLE_SCHEMA", &columns, "ORDER BY ORDINAL_POSITION");
        for row in rows.await? {
            let [table, name, sql_type, source_type, precision, scale, charset, collation, ..] =
                &row;
            let [.., nullable, starts_empty] = &row;
            let Some(described) = self.tables.get_mut(table) else { continue };
            let digits = [precision, scale].map(|number| number.parse().unwrap_or(0));
            described.table.columns.push(Column {
                name: name.clone(),
                source_type: source_type.clone(),
                kind: Some(kind(sql_type, source_type, digits)),
                nullable: nullable == "YES",
                fills_old_rows: nullable != "YES" || starts_empty != "1",
            });
            let [name, charset, collation] = [sql_type, charset, collation].map(String::clone);
            described.types.push(SqlType { name, charset, collation });
        }
        Ok(())
    }

    /// MariaDB's JSON is LONGTEXT with a check.
    async fn read_json_checks(&mut self) -> Result<()> {
        let checks =
            self.read("CHECK_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CHECK_CLAUSE", "").await?;
        for [table, clause] in checks {
            let Some(described) = self.tables.get_mut(&table) else { continue };
            for (column, sql_type) in described.table.columns.iter_mut().zip(&mut described.types) {
                let check = format!("json_valid({})", quote(&column.name));
                if sql_type.name == "longtext"
                    && clause == check
                    && column.source_type == "longtext"
                {
                    (sql_type.name, column.source_type) = ("json".into(), "json".into());
                    column.kind = Some(Kind::Json);
                }
            }
        }
        Ok(())
    }

    /// The primary key, or else the shortest unique one whose columns take no NULL.
    async fn read_keys(&mut self) -> Result<()> {
        let columns = "INDEX_NAME, COLUMN_NAME, \
                       INDEX_TYPE = 'BTREE' AND SUB_PART IS NULL AND COLLATION = 'A'";
        let rest = "AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX";
        let mut indexes = BTreeMap::<_, (Vec<String>, bool)>::new();
        for row in self.read("STATISTICS", "TABLE_SCHEMA", columns, rest).await? {
            let [table, index, column, is_ordered] = row;
            let entry = indexes.entry((table, index)).or_insert((Vec::new(), true));
            entry.0.push(column);
            entry.1 &= is_ordered == "1";
        }
        let mut indexes = Vec::from_iter(indexes);
        indexes.sort_by_key(|((_, index), (columns, _))| (index != "PRIMARY", columns.len()));
        for ((table, _), (key, is_ordered)) in indexes {
            let Some(described) = self.tables.get_mut(&table) else { continue };
            let columns = &described.table.columns;
            let is_whole =
                |name: &String| columns.iter().any(|it| it.name == *name && !it.nullable);
            if described.table.key.is_empty() && key.iter().all(is_whole) {
                (described.table.key, described.is_key_ordered) = (key, is_ordered);
            }
        }
        Ok(())
    }

    async fn read_cascades(&mut self) -> Result<()> {
        // From 9.6, MySQL cascades above the storage engine, where it is logged.
        if !self.session.is_mariadb && self.session.release >= [9, 6, 0] {
            let variables = self.session.variables(&["innodb_native_foreign_keys"]).await?;
            if variables.values().any(|value| value == "OFF") {
                return Ok(());
            }
        }
        let rules = "CONCAT('ON UPDATE ', UPDATE_RULE, ' ON DELETE ', DELETE_RULE)";
        let mut rules =
            self.read("REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA", rules, "").await?;
        // MariaDB shows those only to a user who may write, but the definition to every reader.
        if self.session.is_mariadb {
            let rest = "AND REFERENCED_TABLE_NAME IS NOT NULL GROUP BY TABLE_NAME";
            for [table, _] in self.read("KEY_COLUMN_USAGE", "TABLE_SCHEMA", "1", rest).await? {
                if self.tables.contains_key(&table) && rules.iter().all(|[it, _]| *it != table) {
                    let id = TableId::new(self.name, &table);
                    let sql = format!("SHOW CREATE TABLE {}", quote_table(&id));
                    match self.session.query(&sql).await {
                        Ok(rows) => {
                            rules.extend(rows.into_iter().map(|[_, it]| [table.clone(), it]))
                        }
                        Err(error) if matches!(error.reason, "TABLE_MISSING" | "ACCESS_DENIED") => {
                        }
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        for [table, rules] in rules {
            let actions = ["UPDATE CASCADE", "UPDATE SET ", "DELETE CASCADE", "DELETE SET "];
            if let Some(described) = self.tables.get_mut(&table)
                && actions.iter().any(|action| rules.contains(action))
                && !std::mem::replace(&mut described.has_unlogged_cascades, true)
            {
                let warning = "a foreign key cascades into it, and such changes are not in the \
                               binary log; a backfill repairs the copy";
                described.table.warnings.push(warning.to_owned());
            }
        }
        Ok(())
    }

    /// Rows of a view, each with its table's name first.
    async fn read<const N: usize>(
        &mut self,
        view: &str,
        schema_column: &str,
        columns: &str,
        rest: &str,
    ) -> Result<Vec<[String; N]>> {
        let condition = condition(schema_column, self.name, self.only);
        let sql = format!(
            "SELECT TABLE_NAME, {columns} FROM information_schema.{view} WHERE {condition} {rest}"
        );
        let mut rows = self.session.query::<N>(&sql).await?;
        for row in &mut rows {
            row[0] = fold(self.session, std::mem::take(&mut row[0]));
        }
        Ok(rows)
    }
}

fn condition(schema_column: &str, schema: &str, table: Option<&str>) -> String {
    let table = table.map(|name| format!(" AND TABLE_NAME = {}", literal(name)));
    format!("{schema_column} = {}{}", literal(schema), table.unwrap_or_default())
}

fn fold(session: &Session, name: String) -> String {
    if session.folds_names { name.to_lowercase() } else { name }
}

/// It must agree with what a table map's reader makes of the same column.
fn kind(sql_type: &str, full_type: &str, [precision, scale]: [i32; 2]) -> Kind {
    match sql_type {
        "bigint" if full_type.contains("unsigned") => Kind::Numeric,
        "bit" if precision == 64 => Kind::Numeric,
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "bit" | "year" => Kind::Int64,
        "decimal" => Kind::of_decimal(precision, scale),
        "float" | "double" => Kind::Float64,
        "date" => Kind::Date,
        "datetime" => Kind::DateTime,
        "timestamp" => Kind::Timestamp,
        "time" => Kind::Interval,
        "json" => Kind::Json,
        _ => Kind::String,
    }
}
