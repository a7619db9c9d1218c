//! What the log leaves out, asked of the database.

use std::sync::Arc;
use std::time::Duration;

use super::client::{Client, Record};
use super::error::malformed;
use super::pgoutput::{Cell, Relation};
use super::sql::{identifier, list, literal, own_rows};
use super::types::{Type, Types};
use crate::source::{Result, Shape, TableId};

/// How a relation's changes are read.
pub(super) struct Layout {
    pub(super) oid: u32,
    pub(super) shape: Arc<Shape>,
    pub(super) types: Vec<Type>,
    /// The places of the key's columns, each with the schema of its `=`.
    pub(super) key: Vec<(usize, String)>,
    /// Whether two rows may share a key within a transaction.
    pub(super) is_deferrable: bool,
}

/// A connection beside the log's.
pub(super) struct Lookup {
    client: Client,
    /// The last transaction that was seen to be visible.
    visible: Option<u32>,
    /// The last table looked in: its OID, and its rows as SQL, for as long as `visible` stays.
    table: Option<(u32, String)>,
}

impl Lookup {
    pub(super) fn new(client: Client) -> Self {
        Self { client, visible: None, table: None }
    }

    pub(super) async fn layout(&mut self, relation: &Relation) -> Result<Layout> {
        let columns = &relation.columns;
        let oids = columns.iter().map(|column| column.type_oid).collect();
        let types = Types::load(&mut self.client, oids).await?;
        let mut key: Vec<_> = (0..columns.len()).filter(|&at| columns[at].is_identity).collect();
        let mut is_deferrable = false;
        if relation.is_identity_full {
            let query = format!(
                "SELECT json_build_array(attname, NOT indimmediate) FROM pg_index \
                 JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1]) \
                 WHERE indrelid = {} AND indisprimary",
                relation.oid
            );
            let primary = self.client.json::<(String, bool)>(&query).await?;
            let place = |(name, _): &(String, bool)| columns.iter().position(|it| it.name == *name);
            key = primary.iter().map(place).collect::<Option<_>>().unwrap_or_default();
            is_deferrable = !key.is_empty() && primary[0].1;
        }
        let resolved: Vec<_> =
            columns.iter().map(|column| types.resolve(column.type_oid, column.modifier)).collect();
        let kinds =
            columns.iter().zip(&resolved).map(|(it, of)| (it.name.clone(), Some(of.kind())));
        let shape = Arc::new(Shape { table: relation.id.clone(), columns: kinds.collect() });
        let with_schema = |at: usize| (at, types.operator_schema(columns[at].type_oid).to_owned());
        let key = key.into_iter().map(with_schema).collect();
        Ok(Layout { oid: relation.oid, shape, types: resolved, key, is_deferrable })
    }

    /// Whether a partition has been dropped or detached since it was written to.
    pub(super) async fn has_left(&mut self, partition: u32, root: u32) -> Result<bool> {
        let query = format!("SELECT FROM pg_partition_ancestors({partition}) WHERE relid = {root}");
        Ok(self.client.query(&query).await?.is_empty())
    }

    /// These columns of the row that now has the key of `row`, no older than transaction `xid`.
    pub(super) async fn row(
        &mut self,
        layout: &Layout,
        xid: u32,
        row: &[Cell<'_>],
        columns: &[usize],
    ) -> Result<Option<Record>> {
        self.wait_for(xid).await?;
        let Some(table) = self.rows_of(layout.oid).await? else { return Ok(None) };
        let name = |at: usize| layout.shape.columns[at].0.as_str();
        let is_equal = |(at, schema): &(usize, String)| {
            let Cell::Text(text) = row[*at] else { return "false".to_owned() };
            let (column, value) = (identifier(name(*at)), literal(&String::from_utf8_lossy(text)));
            format!("{column} OPERATOR({}.=) {value}", identifier(schema))
        };
        let condition = layout.key.iter().map(is_equal).collect::<Vec<_>>().join(" AND ");
        let columns = list(columns.iter().map(|&at| name(at)), identifier);
        let query = format!("SELECT {columns} FROM {table} WHERE {condition} LIMIT 1");
        Ok(self.client.query(&query).await?.pop())
    }

    /// A commit is in the log a moment before queries see it, or longer if it waits for a standby.
    async fn wait_for(&mut self, xid: u32) -> Result<()> {
        while self.visible != Some(xid) {
            let snapshot = self.client.value("SELECT pg_current_snapshot()").await?;
            let shown = shows(&snapshot.unwrap_or_default(), xid);
            if shown.ok_or_else(|| malformed("a snapshot"))? {
                (self.visible, self.table) = (Some(xid), None);
            } else {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        Ok(())
    }

    /// Under today's name, unless it was dropped.
    async fn rows_of(&mut self, oid: u32) -> Result<Option<String>> {
        if self.table.as_ref().is_none_or(|table| table.0 != oid) {
            let query = format!(
                "SELECT json_build_array(nspname, relname, relkind = 'p') FROM pg_class c \
                 JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = {oid}"
            );
            let found = self.client.json::<(String, String, bool)>(&query).await?.pop();
            self.table = found.map(|(schema, name, is_partitioned)| {
                (oid, own_rows(&TableId { schema, name }, is_partitioned))
            });
        }
        Ok(self.table.as_ref().map(|table| table.1.clone()))
    }
}

/// Whether a snapshot, `xmin:xmax:running,…`, shows a committed transaction. The log has only the
/// low half of its number.
fn shows(snapshot: &str, xid: u32) -> Option<bool> {
    let mut numbers = snapshot.split([':', ',']).filter_map(|it| it.parse::<u64>().ok());
    let next = numbers.nth(1)? as u32;
    Some((xid.wrapping_sub(next) as i32) < 0 && numbers.all(|running| running as u32 != xid))
}

#[cfg(test)]
mod tests {
    use super::shows;

    #[test]
    fn a_transaction_shows_once_it_has_ended_even_across_a_wraparound() {
        assert_eq!(
            [9, 10, 11, 12].map(|xid| shows("10:12:10", xid)),
            [true, false, true, false].map(Some)
        );
        let wrapped = "4294967290:4294967301:";
        assert_eq!([u32::MAX, 4, 5].map(|xid| shows(wrapped, xid)), [true, true, false].map(Some));
    }
}
