//! Names and values as SQL.

pub(super) use postgres_protocol::escape::{
    escape_identifier as identifier, escape_literal as literal,
};

use crate::source::TableId;

pub(super) fn table_name(table: &TableId) -> String {
    format!("{}.{}", identifier(&table.schema), identifier(&table.name))
}

/// The rows that a table's changes are about: those of its partitions, but not of its heirs.
pub(super) fn own_rows(table: &TableId, is_partitioned: bool) -> String {
    format!("{}{}", if is_partitioned { "" } else { "ONLY " }, table_name(table))
}

/// The items, each quoted, with commas between.
pub(super) fn list(
    items: impl IntoIterator<Item = impl AsRef<str>>,
    quote: impl Fn(&str) -> String,
) -> String {
    items.into_iter().map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(", ")
}
