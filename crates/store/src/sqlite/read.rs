//! Queries. Each checks what it reads, since SQLite itself has no checksums.

use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, Row};

use super::{prefix_end, record_checksum, signed, unsigned};
use crate::body::{Body, Place};
use crate::error::Cause;
use crate::{Error, Head, Mark, Record, Slice, Version};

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
    let mut query = db.prepare_cached("SELECT * FROM heads WHERE log = ?1")?;
    Ok(query.query_row([log], parse_head).optional()?.unwrap_or_default())
}

pub(crate) fn uncompacted(db: &Connection) -> Result<Vec<(String, Head)>, Cause> {
    let mut query = db.prepare_cached("SELECT * FROM heads WHERE compacted_rows < row_count")?;
    query.query_and_then([], |row| Ok((row.get(0)?, parse_head(row)?)))?.collect()
}

pub(crate) fn marks(db: &Connection, log: &str) -> Result<(Head, Vec<Mark>), Cause> {
    let mut query = db.prepare_cached(
        "SELECT number, position, marked_at, checksum, value FROM marks
         WHERE log = ?1 ORDER BY number",
    )?;
    let damaged = || Cause::Damaged("a table's history is incomplete or altered".into());
    let verified = |row: &Row| {
        let (number, position) = (unsigned(row, 0)?, unsigned(row, 1)?);
        let value = row.get::<_, Vec<u8>>(4)?.into();
        let mark = Mark { number, position, at_micros: row.get(2)?, value };
        if unsigned(row, 3)? == mark_checksum(&mark) { Ok(mark) } else { Err(damaged()) }
    };
    let marks = query.query_and_then([log], verified)?.collect::<Result<Vec<_>, Cause>>()?;
    let head = head(db, log)?;
    let is_whole = marks.iter().map(|mark| mark.number).eq(head.oldest_mark.max(1)..=head.marks);
    // A head that is lost, or set back, would pass for a shorter table.
    let mut beyond =
        db.prepare_cached("SELECT 1 FROM entries WHERE log = ?1 AND end_position > ?2")?;
    if is_whole && !beyond.exists((log, signed(head.rows)))? {
        Ok((head, marks))
    } else {
        Err(damaged())
    }
}

pub(super) fn mark_checksum(Mark { number, position, at_micros, value }: &Mark) -> u64 {
    record_checksum(&format!("{number}/{position}/{at_micros}"), value)
}

pub(crate) fn read_log(
    db: &Connection,
    log: &str,
    positions: Range<u64>,
    limit: u32,
) -> Result<Vec<Slice>, Cause> {
    let Head { start, rows, .. } = head(db, log)?;
    let (mut position, end) = (positions.start, positions.end.min(rows));
    if position < start {
        return Err(Cause::Refused(Error::Trimmed { position, start }));
    }
    let mut slices = Vec::new();
    while position < end && slices.len() < limit as usize {
        let mut slice = slice_at(db, log, position)?;
        slice.rows.end = slice.rows.end.min(slice.rows.start + (end - position));
        position = slice.positions().end;
        slices.push(slice);
    }
    Ok(slices)
}

/// Bisects by position, since times never run backwards within a log.
pub(crate) fn find_time(db: &Connection, log: &str, micros: i64) -> Result<Range<u64>, Cause> {
    let head = head(db, log)?;
    let (mut early, mut late) = (head.start, head.rows);
    while early < late {
        let middle = early.midpoint(late);
        let slice = slice_at(db, log, middle)?;
        match slice.published_at_micros <= micros {
            true => early = slice.positions().end,
            false => late = middle,
        }
    }
    let first_late = (early < head.rows).then(|| slice_at(db, log, early)).transpose()?;
    Ok(first_late.filter(|slice| slice.weight.is_some()).map_or(early..early, |it| it.positions()))
}

pub(crate) fn body(db: &Connection, batch_id: i64) -> Result<Option<Body>, Cause> {
    let mut query =
        db.prepare_cached("SELECT length, checksum, object, body FROM batches WHERE id = ?1")?;
    let body = query.query_row([batch_id], |row| {
        let place = match row.get(2)? {
            Some(name) => Place::Object(name),
            None => Place::Inline(row.get::<_, Vec<u8>>(3)?.into()),
        };
        Ok(Body { length: unsigned(row, 0)?, checksum: unsigned(row, 1)?, place })
    });
    Ok(body.optional()?)
}

/// The batch that holds a row of a segment, and the row that follows it.
pub(crate) fn staged_body(
    db: &Connection,
    log: &str,
    segment: &str,
    row: u64,
) -> Result<(Body, u64), Cause> {
    let missing = || Cause::Damaged(format!("row {row} of a stream has no batch"));
    let staged = staged_at(db, log, segment, row)?.ok_or_else(missing)?;
    Ok((body(db, staged.id)?.ok_or_else(missing)?, staged.rows.end))
}

pub(crate) fn is_used(db: &Connection, object: &str) -> Result<bool, Cause> {
    Ok(db.prepare_cached("SELECT 1 FROM batches WHERE object = ?1")?.exists([object])?)
}

/// A staged batch, without its bytes.
pub(super) struct Staged {
    pub(super) id: i64,
    pub(super) rows: Range<u64>,
    pub(super) length: u64,
    weight: Option<u64>,
}

/// A range of a segment's rows that is part of a log.
pub(super) struct Entry {
    pub(super) positions: Range<u64>,
    pub(super) segment: String,
    pub(super) first_row: u64,
    pub(super) published_at: i64,
}

/// The batch that holds a row of a segment.
pub(super) fn staged_at(
    db: &Connection,
    log: &str,
    segment: &str,
    row: u64,
) -> Result<Option<Staged>, Cause> {
    let mut query = db.prepare_cached(
        "SELECT id, first_row, end_row, length, weight FROM batches
         WHERE log = ?1 AND segment = ?2 AND end_row > ?3 ORDER BY end_row LIMIT 1",
    )?;
    let staged = query.query_row((log, segment, signed(row)), |found| {
        let rows = unsigned(found, 1)?..unsigned(found, 2)?;
        let weight = found.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned);
        Ok(Staged { id: found.get(0)?, rows, length: unsigned(found, 3)?, weight })
    });
    Ok(staged.optional()?.filter(|staged| staged.rows.contains(&row)))
}

/// The entry that holds a position, which must be in the log.
pub(super) fn entry_at(db: &Connection, log: &str, position: u64) -> Result<Entry, Cause> {
    let mut query = db.prepare_cached(
        "SELECT end_position, segment, first_row, end_row, published_at FROM entries
         WHERE log = ?1 AND end_position > ?2 ORDER BY end_position LIMIT 1",
    )?;
    let entry = query.query_row((log, signed(position)), |row| {
        let (end, first_row) = (unsigned(row, 0)?, unsigned(row, 2)?);
        let positions = end.wrapping_sub(unsigned(row, 3)?.wrapping_sub(first_row))..end;
        Ok(Entry { positions, segment: row.get(1)?, first_row, published_at: row.get(4)? })
    });
    let entry = entry.optional()?.filter(|entry| entry.positions.contains(&position));
    entry.ok_or_else(|| no_batch(position))
}

pub(super) fn slice_at(db: &Connection, log: &str, position: u64) -> Result<Slice, Cause> {
    let entry = entry_at(db, log, position)?;
    let row = entry.first_row + (position - entry.positions.start);
    let batch = staged_at(db, log, &entry.segment, row)?.ok_or_else(|| no_batch(position))?;
    let end = batch.rows.end.min(row + (entry.positions.end - position));
    Ok(Slice {
        position,
        rows: row - batch.rows.start..end - batch.rows.start,
        batch_rows: batch.rows.end - batch.rows.start,
        batch_bytes: batch.length,
        published_at_micros: entry.published_at,
        weight: batch.weight,
        batch_id: batch.id,
    })
}

fn no_batch(position: u64) -> Cause {
    Cause::Damaged(format!("row {position} of a table has no batch"))
}

fn parse_head(row: &Row) -> rusqlite::Result<Head> {
    Ok(Head {
        rows: unsigned(row, 1)?,
        bytes: unsigned(row, 2)?,
        published_at_micros: row.get(3)?,
        start: unsigned(row, 4)?,
        compacted: unsigned(row, 5)?,
        marks: unsigned(row, 6)?,
        oldest_mark: unsigned(row, 7)?,
    })
}

fn verified_record(row: &Row) -> Result<Record, Cause> {
    let (key, value): (String, Vec<u8>) = (row.get(0)?, row.get(3)?);
    if unsigned(row, 2)? != record_checksum(&key, &value) {
        return Err(Cause::Damaged(format!("the record {key:?} does not match its checksum")));
    }
    Ok(Record { key, version: Version(row.get(1)?), value: value.into() })
}
