//! What the source's catalog means for an object. It does no I/O.

use std::collections::HashMap;

use rowonce_rows::schema::{fold_name, legal_name};

use super::target::METADATA;
use crate::source::{Column, Table};
use crate::{Mode, Spec};

/// BigQuery's limit.
const MAX_KEY_COLUMNS: usize = 16;

/// The table with only the columns that are replicated, and with what keeps it from BigQuery.
pub(crate) fn selected(spec: &Spec, mut table: Table) -> Table {
    table.columns.retain(|column| spec.selection.has_column(&table.id, &column.name));
    for Column { name, source_type, .. } in table.columns.extract_if(.., |it| it.kind.is_none()) {
        table.warnings.push(format!("the column {name:?} ({source_type}) cannot be replicated"));
    }
    table.problem = table.problem.take().or_else(|| problem(spec.mode, &table));
    table
}

fn problem(mode: Mode, table: &Table) -> Option<String> {
    let mut names = HashMap::from([(METADATA.to_owned(), METADATA)]);
    for Column { name, .. } in &table.columns {
        if let Some(other) = names.insert(fold_name(&legal_name(name)), name) {
            let problem = format!("the columns {other:?} and {name:?} are one name to BigQuery");
            return Some(format!("{problem}; rename or exclude one"));
        }
    }
    let is_left_out = |name: &&String| table.columns.iter().all(|column| column.name != **name);
    match table.key.iter().find(is_left_out) {
        _ if table.columns.is_empty() => Some("it has no column to replicate; include one".into()),
        _ if mode == Mode::AppendOnly => None,
        Some(name) => Some(format!("its key has {name:?}, which is not replicated; include it")),
        None if table.key.len() > MAX_KEY_COLUMNS => Some(format!(
            "its key has over {MAX_KEY_COLUMNS} columns, which BigQuery cannot merge by; give it a \
             shorter key, or replicate it append-only"
        )),
        None => None,
    }
}

/// How the rows may have changed without events, if they may. `is_reselected` says that a new
/// column may merely have been left out before.
pub(super) fn silent_change(old: &Table, new: &Table, is_reselected: bool) -> Option<&'static str> {
    let find = |table: &'_ Table, name: &str| table.columns.iter().position(|it| it.name == name);
    let has_lost_one = old.columns.iter().any(|column| find(new, &column.name).is_none());
    let has_values = |column: &Column| match find(old, &column.name) {
        Some(at) => old.columns[at].kind != column.kind,
        // A rename looks like this.
        None => column.fills_old_rows || has_lost_one || is_reselected,
    };
    if old.identity != new.identity {
        Some("the table was made anew")
    } else if !new.extends(old) || old.key != new.key {
        Some("the table was altered in a way that the log does not show")
    } else if new.columns.iter().any(has_values) {
        Some("a column has values that the log does not show")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Datasets;
    use crate::source::{Kind, TableId};

    fn table(columns: &[&str]) -> Table {
        let column = |name: &&str| Column {
            name: name.trim_end_matches('=').into(),
            source_type: "text".into(),
            kind: Some(Kind::String),
            nullable: true,
            fills_old_rows: name.ends_with('='),
        };
        Table {
            id: TableId::new("s", "t"),
            columns: columns.iter().map(column).collect(),
            key: vec!["id".into()],
            identity: String::new(),
            revision: String::new(),
            is_logged_from_birth: true,
            problem: None,
            warnings: Vec::new(),
        }
    }

    #[test]
    fn only_a_column_that_may_have_values_needs_a_backfill() {
        let changes =
            |new: &[&str]| silent_change(&table(&["id", "a="]), &table(new), false).is_some();
        assert!(!changes(&["id", "a=", "b"]) && !changes(&["id"]) && !changes(&["a", "id"]));
        assert!(changes(&["id", "a", "b="]) && changes(&["id", "b"]));
    }

    #[test]
    fn a_list_of_words_may_grow() {
        let at = |revision: &str| Table { revision: revision.into(), ..table(&["id"]) };
        let changes = |old, new| silent_change(&at(old), &at(new), false).is_some();
        assert!(!changes("+ a b", "+ a c b") && !changes("a", "a"));
        assert!(changes("+ a b", "+ a c") && changes("a", "a b"));
    }

    #[test]
    fn what_bigquery_cannot_hold_is_named() {
        let spec = Spec::new("s", Datasets::Single("d".into()));
        let problem = |columns| selected(&spec, table(columns)).problem.unwrap_or_default();
        assert_eq!(problem(&["id", "a.b"]), "");
        assert!(problem(&["id", "a.b", "A_b"]).contains(r#""a.b" and "A_b""#));
        assert!(problem(&["id", "datastream_metadata"]).contains("one name"));
        assert!(problem(&["a"]).contains(r#"key has "id""#));
    }
}
