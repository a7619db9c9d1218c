//! What the database says of itself and its tables.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::session::quote_table;
use super::types::{Declared, Type};
use super::{Cells, Database, Query, Session};
use crate::Selection;
use crate::source::{Column, Result, Shape, Table, TableId};

/// LogMiner skips a table that has a longer name, or a column with one.
const MAX_NAME_BYTES: usize = 30;

pub(super) const HIDES_ROWS: &str =
    "a policy hides rows from backfills unless the user has EXEMPT ACCESS POLICY";

const FACTS: &str = "SELECT dbid, resetlogs_change#, current_scn, log_mode, \
    supplemental_log_data_min, supplemental_log_data_all, force_logging, \
    SYS_CONTEXT('USERENV', 'CON_ID'), SYS_CONTEXT('USERENV', 'CON_NAME'), DBTIMEZONE, USER, \
    (SELECT MAX(all_column) FROM dba_supplemental_logging) FROM v$database";

/// One query, so that DDL cannot fall between the parts of a description.
const COLUMNS: &str = "SELECT t.owner, t.table_name, o.object_id, t.iot_type, t.logging, \
    (SELECT COUNT(*) FROM dba_log_groups g WHERE g.owner = t.owner \
      AND g.table_name = t.table_name AND g.log_group_type = 'ALL COLUMN LOGGING'), \
    (SELECT COUNT(*) FROM dba_policies v WHERE v.object_owner = t.owner \
      AND v.object_name = t.table_name AND v.enable = 'YES' AND v.sel = 'YES'), \
    c.column_name, c.data_type, DECODE(c.char_length, 0, c.data_length, c.char_length), \
    c.data_precision, c.data_scale, c.nullable, c.virtual_column, c.user_generated, \
    c.default_length, k.position, p.deferrable \
    FROM dba_tables t \
    JOIN dba_users u ON u.username = t.owner AND u.oracle_maintained = 'N' \
    JOIN dba_objects o ON o.owner = t.owner AND o.object_name = t.table_name \
      AND o.object_type = 'TABLE' \
    JOIN dba_tab_cols c ON c.owner = t.owner AND c.table_name = t.table_name \
    LEFT JOIN dba_constraints p ON p.owner = t.owner AND p.table_name = t.table_name \
      AND p.constraint_type = 'P' AND p.status = 'ENABLED' AND p.validated = 'VALIDATED' \
    LEFT JOIN dba_cons_columns k ON k.owner = p.owner AND k.constraint_name = p.constraint_name \
      AND k.column_name = c.column_name \
    WHERE t.temporary = 'N' AND t.secondary = 'N' AND t.nested = 'NO' AND t.dropped = 'NO' \
      AND t.iot_name IS NULL AND NOT EXISTS (SELECT 1 FROM dba_external_tables x \
      WHERE x.owner = t.owner AND x.table_name = t.table_name)";

/// The database's settings, and the time by its clock.
#[derive(Clone, Debug)]
pub(super) struct Facts {
    /// SCNs of different incarnations have nothing to do with each other.
    pub incarnation: String,
    pub scn: u64,
    pub is_archiving: bool,
    pub logs_minimally: bool,
    pub logs_all_columns: bool,
    pub forces_logging: bool,
    /// The pluggable database, if it is one.
    pub container: Option<String>,
    pub is_utc: bool,
    pub user: String,
}

/// A table, with all that reading its rows takes.
#[derive(Debug)]
pub(super) struct Layout {
    pub table: Table,
    pub shape: Arc<Shape>,
    /// For each column. None if its cells are always NULL.
    pub types: Vec<Option<Type>>,
    /// Each name that the log may have. Those of Oracle's own columns have no index.
    pub indexes: HashMap<String, Option<usize>>,
    /// The indexes of the key's columns, which all have a type.
    pub key: Vec<usize>,
    pub is_key_deferrable: bool,
    pub logs_all_columns: bool,
    /// The indexes of the large objects, whether they are streamed or not.
    pub large: Vec<usize>,
}

impl Facts {
    pub(super) fn read(session: &mut dyn Session) -> Result<Self> {
        let row = Query::new(FACTS).row(session)?;
        let is_pluggable = row.number::<u32>(7)? > 1;
        Ok(Self {
            incarnation: format!("{}.{}", row.text(0)?, row.text(1)?),
            scn: row.number(2)?,
            is_archiving: row.text(3)? == "ARCHIVELOG",
            logs_minimally: row.text(4)? != "NO",
            logs_all_columns: row.text(5)? == "YES" || row.text(11)? == "YES",
            forces_logging: row.text(6)? == "YES",
            container: is_pluggable.then_some(row.text(8)?.into()),
            is_utc: matches!(row.text(9)?, "+00:00" | "-00:00" | "UTC" | "GMT" | "Etc/UTC"),
            user: row.text(10)?.into(),
        })
    }
}

/// The selected tables, or just one of them.
pub(super) fn layouts(
    database: &Database,
    session: &mut dyn Session,
    only: Option<&TableId>,
) -> Result<Vec<Layout>> {
    let facts = Facts::read(session)?;
    let selection = &database.scope.selection;
    let mut query = Query::new("");
    let condition = match only {
        Some(TableId { schema, name }) => {
            format!(" AND t.owner = {} AND t.table_name = {}", query.bind(schema), query.bind(name))
        }
        None => owner_condition("t.owner", selection, &mut query),
    };
    query.sql =
        format!("{COLUMNS}{condition} ORDER BY t.owner, t.table_name, c.internal_column_id");
    let mut layouts = Vec::new();
    for rows in query.rows(session)?.chunk_by(|a, b| a.0.get(..2) == b.0.get(..2)) {
        let id = TableId::new(rows[0].text(0)?, rows[0].text(1)?);
        if selection.has_table(&id) {
            layouts.push(Layout::new(id, rows, &facts, database.options.streams_large_objects)?);
        }
    }
    Ok(layouts)
}

/// ` AND column IN (…)` if the selection spells its schemas out, which only saves the server work.
pub(super) fn owner_condition(column: &str, selection: &Selection, query: &mut Query) -> String {
    let schemas: BTreeSet<_> = selection.include.iter().map(|it| it.schema.as_str()).collect();
    let is_open = |schema: &&str| schema.is_empty() || schema.contains('*');
    if !(1..=1000).contains(&schemas.len()) || schemas.iter().any(is_open) {
        return String::new();
    }
    let binds: Vec<_> = schemas.iter().map(|schema| query.bind(schema)).collect();
    format!(" AND {column} IN ({})", binds.join(", "))
}

pub(super) fn logging_fix(table: &TableId) -> String {
    format!("ALTER TABLE {} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;", quote_table(table))
}

impl Layout {
    fn new(id: TableId, rows: &[Cells], facts: &Facts, streams_large: bool) -> Result<Self> {
        let (mut columns, mut types, mut large) = (Vec::new(), Vec::new(), Vec::new());
        let (mut indexes, mut key, mut warnings) = (HashMap::new(), Vec::new(), Vec::new());
        let mut unfit_key = None;
        for row in rows {
            let (name, index) = (row.text(7)?, columns.len());
            let is_users = row.text(14)? == "YES";
            indexes.insert(name.to_owned(), is_users.then_some(index));
            if !is_users {
                continue;
            }
            let declared = Declared {
                name: row.text(8)?,
                length: row.optional(9)?.unwrap_or(0),
                precision: row.optional::<i16>(10)?.map(i32::from),
                scale: row.optional::<i16>(11)?.map(i32::from),
            };
            // The log has no values of a virtual column.
            let is_virtual = row.text(13)? == "YES";
            let of = declared.resolve(facts.is_utc).filter(|_| !is_virtual);
            if let Some(position) = row.optional::<u32>(16)? {
                key.push((position, index));
                let has_nanos = declared.name.starts_with("TIMESTAMP") && declared.scale > Some(6);
                if of.is_none() || has_nanos {
                    unfit_key = Some(name);
                }
            }
            if of.is_some_and(Type::is_large) {
                large.push(index);
            }
            types.push(of.filter(|of| streams_large || !of.is_large()));
            columns.push(Column {
                name: name.into(),
                source_type: declared.describe(),
                kind: of.map(Type::kind),
                nullable: row.text(12)? == "Y" || of.is_some_and(Type::is_large),
                fills_old_rows: row.bytes(15)?.is_some(),
            });
        }
        if let Some(name) = unfit_key {
            key.clear();
            warnings.push(format!(
                "its key's column {name} cannot be replicated exactly, so it counts as keyless"
            ));
        }
        key.sort_unstable();
        let key: Vec<_> = key.into_iter().map(|(_, index)| index).collect();

        let (first, quoted) = (&rows[0], quote_table(&id));
        if !large.is_empty() && !streams_large {
            warnings.push("its large objects are NULL unless streamLargeObjects is set".into());
        }
        if first.text(4)? == "NO" && !facts.forces_logging {
            warnings.push(format!(
                "direct loads into it are not logged; run ALTER TABLE {quoted} LOGGING;"
            ));
        }
        if first.number::<u32>(6)? > 0 {
            warnings.push(HIDES_ROWS.into());
        }
        let logs_all_columns = facts.logs_all_columns || first.number::<u32>(5)? > 0;
        let names = columns.iter().map(|it| &it.name).chain([&id.schema, &id.name]);
        let longest = names.max_by_key(|name| name.len());
        let problem = if let Some(name) = longest.filter(|name| name.len() > MAX_NAME_BYTES) {
            Some(format!(
                "LogMiner skips it, since {name} is over {MAX_NAME_BYTES} bytes; rename that"
            ))
        } else if first.bytes(3)?.is_some() {
            Some("it is index-organized, so the log cannot tell its rows apart; exclude it".into())
        } else if streams_large && !large.is_empty() && key.is_empty() {
            Some("its large objects are looked up by key; add a primary key, or exclude it".into())
        } else if !logs_all_columns {
            Some(format!("the log lacks its unchanged columns; run {}", logging_fix(&id)))
        } else {
            None
        };

        let cells = columns.iter().map(|it| (it.name.clone(), it.kind)).collect();
        let shape = Arc::new(Shape { table: id.clone(), columns: cells });
        let table = Table {
            id,
            key: key.iter().map(|&index| columns[index].name.clone()).collect(),
            columns,
            identity: first.text(2)?.into(),
            revision: String::new(),
            // CREATE TABLE AS SELECT, and rows from before supplemental logging.
            is_logged_from_birth: false,
            problem,
            warnings,
        };
        let is_key_deferrable = first.text(17)? == "DEFERRABLE";
        Ok(Self { table, shape, types, indexes, key, is_key_deferrable, logs_all_columns, large })
    }

    pub(super) fn name(&self, column: usize) -> &str {
        &self.table.columns[column].name
    }

    /// The key's columns.
    pub(super) fn key_types(&self) -> impl Iterator<Item = (usize, Type)> {
        self.key.iter().filter_map(|&column| Some((column, self.types[column]?)))
    }
}
