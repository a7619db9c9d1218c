//! Reads single rows, by key or by position.

use arrow_array::{Array, RecordBatch};
use rowonce_rows::arrow::NsonPrinter;
use rowonce_wire::nosql::Row;
use rowonce_wire::nson::{Value, Writer};

use super::Result;
use super::form::Fitted;
use super::names::Located;
use super::round::version;
use super::values::restore_all;
use crate::keys::{KeyIndex, Latest};
use crate::log::columns::{Extra, log_schema, positions};
use crate::log::{LogReader, conform};
use crate::records::TableRecord;
use crate::snapshot::Snapshot;
use crate::{Warehouse, invalid, workers};

impl Warehouse {
    /// The row with the first key of `keys`, even if it has expired.
    pub(super) async fn current_row(&self, keys: &Fitted) -> Result<Option<Row>> {
        let (Located { name, table }, mut missed) = (&keys.found, None);
        loop {
            let history = self.history_of(name, &table.id).await?;
            let snapshot = history.latest()?;
            keys.check_current(&history.table)?;
            let index = KeyIndex::new(self, &snapshot)?;
            let latest = find(&index, &snapshot, keys).await?[0];
            let Some(latest) = latest.filter(|latest| !latest.is_delete) else { return Ok(None) };
            if let Some(stored) = index.read(&latest).await? {
                return workers::run(move || print(&history.table, &stored)).await?.map(Some);
            }
            // Either its partition was cleared, or it was replaced and dropped just now.
            if missed.replace(latest.position) == Some(latest.position) {
                return Ok(None);
            }
        }
    }

    /// None if the retention has dropped it.
    pub(super) async fn row_at(&self, found: &Located, position: u64) -> Result<Option<Row>> {
        let table = found.table.value.clone();
        let schema = log_schema(&table.schema, |_| true, &Extra::ALL);
        let mut reader = LogReader::new(&self.store, &table.id, position..position + 1, schema);
        let Some(stored) = reader.next().await? else { return Ok(None) };
        workers::run(move || print(&table, &stored)).await?.map(Some)
    }
}

/// The latest change to the key of each row, which may be later than the snapshot.
pub(super) async fn find(
    index: &KeyIndex,
    snapshot: &Snapshot,
    keys: &Fitted,
) -> Result<Vec<Option<Latest>>> {
    index.catch_up().await?;
    let rows = conform(&keys.rows, &log_schema(&snapshot.shape.schema, |_| true, &[]));
    Ok(index.find(&rows.map_err(invalid)?).await?)
}

/// When the first row of a batch of the log expires.
pub(super) fn expires_micros(stored: &RecordBatch) -> Option<i64> {
    Extra::Expires.times(stored).iter().next().flatten()
}

fn print(table: &TableRecord, stored: &RecordBatch) -> Result<Row> {
    let (schema, mut writer) = (table.schema.relaxed(|_| true), Writer::new());
    let columns: Vec<_> = (0..schema.fields().len()).collect();
    NsonPrinter::new(&schema, stored, &table.integer_columns())
        .and_then(|mut printer| printer.write(0, &columns, &mut writer))
        .map_err(invalid)?;
    let too_much = |why| invalid(format!("{why}; read this row through BigQuery's APIs"));
    let Value::Map(mut value) = Value::decode(writer.as_bytes()).map_err(too_much)? else {
        unreachable!("a row is printed as a map");
    };
    table.declaration().iter().for_each(|declared| restore_all(&mut value, &declared.columns));
    let metadata = Extra::Metadata.text(stored);
    Ok(Row {
        value,
        version: version(&table.id, positions(stored)[0]),
        modified_ms: Extra::Committed.times(stored).value(0) / 1000,
        expires_ms: expires_micros(stored).map(|micros| micros / 1000),
        metadata: metadata.is_valid(0).then(|| metadata.value(0).into()),
    })
}
