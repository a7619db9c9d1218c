//! Queries. Each checks what it reads, since SQLite itself has no checksums.

use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Row};

use super::{prefix_end, record_checksum, signed, unsigned};
use crate::body::{Body, Place};
use crate::error::Cause;
use crate::{Head, Record, Slice, Version};

pub(crate) fn get(db: &Connection, key: &str) -> Result<Option<Record>, Cause> {
    let mut query =
        db.prepare_cached("SELECT key, version, checksum, value FROM records WHERE key = ?1")?;
    query.query_and_then([key], verified_record)?.next().transpose()
}

pub(crate) fn list(
    db: &Connection,
    prefix: &str,
    after: &str,
    limit: u32,
) -> Result<Vec<Record>, Cause> {
    let mut query = db.prepare_cached(
        "SELECT key, version, checksum, value FROM records
         WHERE key >= ?1 AND key <> ?2 AND key < ?3 ORDER BY key LIMIT ?4",
    )?;
    let bounds = (prefix.max(after), after, prefix_end(prefix), limit);
    query.query_and_then(bounds, verified_record)?.collect()
}

pub(crate) fn head(db: &Connection, log: &str) -> Result<Head, Cause> {
    let mut query =
        db.prepare_cached("SELECT row_count, byte_count, published_at FROM heads WHERE log = ?1")?;
    let head = query.query_row([log], |row| {
        let (rows, bytes) = (unsigned(row, 0)?, unsigned(row, 1)?);
        Ok(Head { rows, bytes, published_at_micros: row.get(2)? })
    });
    Ok(head.optional()?.unwrap_or_default())
}

pub(crate) fn read_log(
    db: &Connection,
    log: &str,
    from: u64,
    limit: u32,
) -> Result<Vec<Slice>, Cause> {
    let end = head(db, log)?.rows;
    let mut slices = Vec::new();
    let mut position = from;
    while position < end && slices.len() < limit as usize {
        let slice = slice_at(db, log, position)?.ok_or_else(|| {
            Cause::Damaged(format!("row {position} of {end} in a table has no batch"))
        })?;
        position += slice.rows.end - slice.rows.start;
        slices.push(slice);
    }
    Ok(slices)
}

pub(crate) fn body(db: &Connection, batch_id: i64) -> Result<Body, Cause> {
    let mut query =
        db.prepare_cached("SELECT length, checksum, object, body FROM batches WHERE id = ?1")?;
    let body = query.query_row([batch_id], |row| {
        let place = match row.get(2)? {
            Some(name) => Place::Object(name),
            None => Place::Inline(row.get::<_, Vec<u8>>(3)?.into()),
        };
        Ok(Body { length: unsigned(row, 0)?, checksum: unsigned(row, 1)?, place })
    });
    body.optional()?.ok_or_else(|| Cause::Damaged(format!("batch {batch_id} is missing")))
}

/// A staged batch, without its bytes.
pub(super) struct Staged {
    id: i64,
    pub(super) rows: Range<u64>,
    pub(super) length: u64,
}

/// The batch that holds a row of a segment.
pub(super) fn staged_at(
    db: &Connection,
    log: &str,
    segment: &str,
    row: u64,
) -> Result<Option<Staged>, Cause> {
    let mut query = db.prepare_cached(
        "SELECT id, first_row, end_row, length FROM batches
         WHERE log = ?1 AND segment = ?2 AND end_row > ?3 ORDER BY end_row LIMIT 1",
    )?;
    let staged = query.query_row((log, segment, signed(row)), |found| {
        let rows = unsigned(found, 1)?..unsigned(found, 2)?;
        Ok(Staged { id: found.get(0)?, rows, length: unsigned(found, 3)? })
    });
    Ok(staged.optional()?.filter(|staged| staged.rows.contains(&row)))
}

fn slice_at(db: &Connection, log: &str, position: u64) -> Result<Option<Slice>, Cause> {
    let mut query = db.prepare_cached(
        "SELECT end_position, segment, first_row, end_row FROM entries
         WHERE log = ?1 AND end_position > ?2 ORDER BY end_position LIMIT 1",
    )?;
    let entry = query.query_row((log, signed(position)), |row| {
        Ok((unsigned(row, 0)?, row.get::<_, String>(1)?, unsigned(row, 2)?..unsigned(row, 3)?))
    });
    let Some((end_position, segment, published)) = entry.optional()? else { return Ok(None) };
    let row = published.end.checked_sub(end_position - position);
    let Some(row) = row.filter(|row| published.contains(row)) else { return Ok(None) };
    Ok(staged_at(db, log, &segment, row)?.map(|Staged { id, rows: batch, .. }| Slice {
        position,
        rows: row - batch.start..batch.end.min(published.end) - batch.start,
        batch_rows: batch.end - batch.start,
        batch_id: id,
    }))
}

fn verified_record(row: &Row) -> Result<Record, Cause> {
    let (key, value): (String, Vec<u8>) = (row.get(0)?, row.get(3)?);
    if unsigned(row, 2)? != record_checksum(&key, &value) {
        return Err(Cause::Damaged(format!("the record {key:?} does not match its checksum")));
    }
    Ok(Record { key, version: Version(row.get(1)?), value: value.into() })
}
