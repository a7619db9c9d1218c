//! A page of rows as text.

use arrow_array::RecordBatch;
use rowonce_rows::Schema;
use rowonce_rows::arrow::{Printer, arrow_schema};
use rowonce_transport::Result;
use rowonce_wire::TableName;

use crate::log::columns::{Extra, log_schema, positions};
use crate::log::{LogReader, conform};
use crate::scan::Selection;
use crate::snapshot::Snapshot;
use crate::stored::damaged;
use crate::{Warehouse, invalid, workers};

const MAX_COLUMNS: usize = 100;
const MAX_CELL_BYTES: usize = 400;

/// Some rows of a table, for people to read.
#[derive(Debug)]
pub struct RowTexts {
    /// The table's first columns.
    pub columns: Schema,
    /// In commit order.
    pub rows: Vec<TextRow>,
    /// How many the whole table has.
    pub total: u64,
    /// If not, merging would cost too much, and these are the table's changes as they were
    /// written, with those that later ones have undone.
    pub is_merged: bool,
}

/// One of [`RowTexts`].
#[derive(Debug)]
pub struct TextRow {
    /// Its place among them all, from zero.
    pub index: u64,
    /// Whether it is a change that deletes its key.
    pub is_delete: bool,
    /// `None` for NULL. A long one is cut, and ends with `…`.
    pub cells: Vec<Option<String>>,
}

impl Warehouse {
    /// Up to `limit` rows, from the one with the index `from`.
    pub async fn row_texts(&self, name: &TableName, from: u64, limit: usize) -> Result<RowTexts> {
        let snapshot = self.snapshot(name, None).await?;
        let columns = snapshot.shape.schema.fields().iter().take(MAX_COLUMNS).cloned();
        let columns = Schema::new(columns).map_err(invalid)?;
        if !snapshot.is_dense() && !self.is_cheap_to_merge(&snapshot).await? {
            return self.change_texts(&snapshot, columns, from, limit).await;
        }
        let (total, positions) = (self.count(&snapshot).await?, snapshot.positions());
        let selection = Selection { columns: columns.clone(), predicate: None };
        let mut scan = self.scan(snapshot, selection, positions, from).await?;
        let mut rows = Vec::new();
        while rows.len() < limit
            && let Some(batch) = scan.next().await?
        {
            for cells in texts(&columns, batch, limit - rows.len()).await? {
                rows.push(TextRow { index: from + rows.len() as u64, is_delete: false, cells });
            }
        }
        Ok(RowTexts { columns, rows, total, is_merged: true })
    }

    pub(crate) async fn change_texts(
        &self,
        snapshot: &Snapshot,
        columns: Schema,
        from: u64,
        limit: usize,
    ) -> Result<RowTexts> {
        let (start, end) = (snapshot.start, snapshot.moment.rows);
        let schema = log_schema(&columns, |_| true, &[Extra::Position, Extra::ChangeType]);
        let wanted = start.saturating_add(from).min(end)..end;
        let mut reader = LogReader::new(&self.store, &snapshot.log, wanted, schema);
        let mut rows = Vec::new();
        while rows.len() < limit
            && let Some(batch) = reader.next().await?
        {
            let own = conform(&batch, &arrow_schema(&columns)).map_err(damaged)?;
            let cells = texts(&columns, own, limit - rows.len()).await?;
            let changes = positions(&batch).iter().zip(Extra::ChangeType.text(&batch));
            rows.extend(changes.zip(cells).map(|((position, change), cells)| TextRow {
                index: position - start,
                is_delete: change == Some("DELETE"),
                cells,
            }));
        }
        Ok(RowTexts { columns, rows, total: end - start, is_merged: false })
    }
}

async fn texts(
    columns: &Schema,
    batch: RecordBatch,
    limit: usize,
) -> Result<Vec<Vec<Option<String>>>> {
    let (printer, batch) = (Printer::new(columns), batch.slice(0, batch.num_rows().min(limit)));
    let rows = workers::run(move || printer.cells(&batch)).await?.map_err(damaged)?;
    Ok(rows.into_iter().map(|row| row.into_iter().map(|it| it.map(cut)).collect()).collect())
}

fn cut(text: String) -> String {
    match text.len() > MAX_CELL_BYTES {
        true => format!("{}…", &text[..text.floor_char_boundary(MAX_CELL_BYTES)]),
        false => text,
    }
}
