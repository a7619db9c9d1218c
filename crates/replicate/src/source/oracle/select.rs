//! Flashback queries: a table's rows as they were at an SCN.

use super::catalog::Layout;
use super::session::{quote, quote_table};
use super::types::Type;
use super::{Cells, Query, value};
use crate::filter::{Filter, Literal};
use crate::source::{Error, Result, Rows};

/// A query for some columns of a table, to which conditions are added.
pub(super) struct Select<'a> {
    layout: &'a Layout,
    query: Query,
    conditions: Vec<String>,
}

impl<'a> Select<'a> {
    pub(super) fn new(layout: &'a Layout, columns: &[usize], scn: u64) -> Self {
        let mut query = Query::new("");
        let cells = columns.iter().enumerate().map(|(alias, &index)| {
            let cell = layout.types[index].map(|of| of.select(&column(layout.name(index))));
            format!("{} c{alias}", cell.as_deref().unwrap_or("TO_CHAR(NULL)"))
        });
        let cells = cells.collect::<Vec<_>>().join(", ");
        let (table, scn) = (quote_table(&layout.table.id), query.bind(scn));
        query.sql = format!("SELECT {cells} FROM {table} AS OF SCN TO_NUMBER({scn}) t");
        if columns.iter().any(|&index| layout.types[index].is_some_and(Type::is_large)) {
            query.batch_rows = 4;
        }
        Self { layout, query, conditions: Vec::new() }
    }

    pub(super) fn filter(&mut self, filter: &Filter) {
        let layout = self.layout;
        let identifier = |name: &str| {
            let of = layout.indexes.get(name).and_then(|&index| layout.types[index?]);
            // Unlike a literal, a bind is not padded to the length of a CHAR.
            let is_padded = matches!(of, Some(Type::Text { is_padded: true, .. }));
            if is_padded { format!("NVL(RTRIM({0}), {0})", column(name)) } else { column(name) }
        };
        let condition = filter.to_sql(&identifier, &mut |literal| match literal {
            Literal::Text(text) => self.query.bind(text),
            Literal::Number(digits) => format!("TO_NUMBER({})", self.query.bind(digits)),
            Literal::Bool(value) => u8::from(*value).to_string(),
        });
        self.conditions.push(condition);
    }

    /// Only the row with this key, given in Oracle's text.
    pub(super) fn at(&mut self, key: &[&str]) {
        for (part, text) in self.layout.key_types().zip(key) {
            let condition = self.compare(part, "=", text);
            self.conditions.push(condition);
        }
    }

    /// Only rows after this key. The server compares, so its collation decides.
    pub(super) fn after(&mut self, key: &[String]) {
        let parts: Vec<_> = self.layout.key_types().zip(key).collect();
        let mut condition = String::new();
        for (index, &(part, text)) in parts.iter().enumerate() {
            condition += &if index + 1 == parts.len() {
                self.compare(part, ">", text) + &")".repeat(index)
            } else {
                // The first comparison is the one that the index can seek to.
                let at_least = self.compare(part, ">=", text);
                format!("{at_least} AND ({} OR ", self.compare(part, ">", text))
            };
        }
        self.conditions.push(condition);
    }

    pub(super) fn all(mut self) -> Query {
        if !self.conditions.is_empty() {
            self.query.sql += &format!(" WHERE {}", self.conditions.join(" AND "));
        }
        self.query
    }

    /// The first rows in the key's order.
    pub(super) fn first(self, rows: u64) -> Query {
        let key: Vec<_> = self.layout.table.key.iter().map(|name| column(name)).collect();
        let mut query = self.all();
        query.sql += &format!(" ORDER BY {} FETCH FIRST {rows} ROWS ONLY", key.join(", "));
        query
    }

    fn compare(&mut self, (index, of): (usize, Type), operator: &str, text: &str) -> String {
        let value = of.bind(text, &mut self.query);
        format!("{} {operator} {value}", column(self.layout.name(index)))
    }
}

/// Adds a row whose first cells are those of `columns`.
pub(super) fn push_row(
    layout: &Layout,
    columns: &[usize],
    cells: &Cells,
    rows: &mut Rows,
) -> Result<usize> {
    for (cell, &index) in columns.iter().enumerate() {
        match layout.types[index].zip(cells.bytes(cell)?) {
            Some((of, text)) => value::push(of, text, rows).ok_or_else(|| {
                let (table, name) = (&layout.table.id, layout.name(index));
                let message = format!("a value of {table}.{name} cannot be read; please report it");
                Error::refused("ORACLE_VALUE_UNREADABLE", message)
            })?,
            None => rows.push_null(),
        }
    }
    Ok(rows.end_row())
}

fn column(name: &str) -> String {
    format!("t.{}", quote(name))
}
