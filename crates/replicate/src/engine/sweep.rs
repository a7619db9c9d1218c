//! Deletes a keyed table's rows by their keys, at a number that later changes outrank.

use rowonce_client::Client;
use rowonce_client::writer::AtLeastOnceWriter;
use rowonce_rows::Batch;
use rowonce_rows::arrow::Printer;
use rowonce_rows::schema::legal_name;

use super::fault::{Fault, Result};
use super::layout::{Effect, Layout, Stamp};
use super::target::{METADATA, Target};
use crate::source::{Kind, Rows, Table};

/// Deletes every row, or those that do not have this uuid.
pub(super) async fn delete_keys(
    client: &Client,
    (target, table): (&Target, &Table),
    writer: &AtLeastOnceWriter<()>,
    spared_uuid: Option<&str>,
    stamp: &Stamp,
) -> Result<()> {
    writer.flush().await?;
    // No legal name has a backtick or a backslash, and the uuid is our own.
    let columns: Vec<_> = target.key.iter().map(|name| format!("`{}`", legal_name(name))).collect();
    let name = client.table_name(&target.name)?;
    let mut sql = format!("SELECT {} FROM `{name}`", columns.join(", "));
    if let Some(uuid) = spared_uuid {
        sql += &format!(" WHERE {METADATA}.uuid IS NULL OR {METADATA}.uuid != '{uuid}'");
    }
    // BYTES come back as the text that they were stored as.
    let as_read = |kind| if kind == Kind::Bytes { Kind::String } else { kind };
    let kind = |name: &str| table.columns.iter().find(|it| it.name == name)?.kind.map(as_read);
    let key: Vec<_> = target.key.iter().map(|name| Some((&name[..], kind(name)?))).collect();
    let changed = || Fault::table("DESTINATION_CHANGED", format!("the key of {name} has changed"));
    let mut layout = Layout::new(target, &key).ok_or_else(changed)?;

    let mut scan = client.query(&sql).await?;
    let (printer, mut batch) = (Printer::new(scan.schema()), Batch::new());
    while let Some(found) = scan.next_batch().await? {
        let mut keys = Rows::default();
        for cells in printer.cells(&found).map_err(|_| changed())? {
            // A row without a key was not written by replication, and cannot be deleted.
            if cells.iter().all(Option::is_some) {
                cells.iter().flatten().for_each(|cell| keys.push(cell.as_bytes()));
                keys.end_row();
            }
        }
        keys.iter().try_for_each(|key| layout.encode(key, Effect::Delete, stamp, &mut batch))?;
        writer.write_encoded(&layout.plan, batch.take()).await?;
    }
    Ok(writer.flush().await?)
}
