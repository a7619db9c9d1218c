//! Queries. Each checks what it reads, since the database itself may have no checksums.

use std::ops::Range;

use bytes::Bytes;

use super::{Db, Row, params, prefix_end, record_checksum};
use crate::body::{Body, Place};
use crate::error::Cause;
use crate::{Error, Head, Mark, Record, Slice, Version};

pub(crate) fn meta(db: &dyn Db, name: &str) -> Result<Option<i64>, Cause> {
    db.one("SELECT value FROM meta WHERE name = ?1", params![name], |row| row.signed(0))
}

pub(crate) fn get(db: &dyn Db, key: &str) -> Result<Option<Record>, Cause> {
    let sql = "SELECT key, version, checksum, value FROM records WHERE key = ?1";
    db.one(sql, params![key], verified_record)
}

pub(crate) fn list(
    db: &dyn Db,
    prefix: &str,
    after: &str,
    limit: u32,
) -> Result<Vec<Record>, Cause> {
    db.all(
        "SELECT key, version, checksum, value FROM records
         WHERE key >= ?1 AND key <> ?2 AND key < ?3 ORDER BY key LIMIT ?4",
        params![prefix.max(after), after, &prefix_end(prefix), i64::from(limit)],
        verified_record,
    )
}

pub(crate) fn head(db: &dyn Db, log: &str) -> Result<Head, Cause> {
    Ok(db.one("SELECT * FROM heads WHERE log = ?1", params![log], parse_head)?.unwrap_or_default())
}

pub(crate) fn uncompacted(db: &dyn Db) -> Result<Vec<(String, Head)>, Cause> {
    let sql = "SELECT * FROM heads WHERE compacted_rows < row_count";
    db.all(sql, &[], |row| Ok((row.text(0)?.into(), parse_head(row)?)))
}

pub(crate) fn marks(db: &dyn Db, log: &str) -> Result<(Head, Vec<Mark>), Cause> {
    let sql = "SELECT number, position, marked_at, checksum, value FROM marks
               WHERE log = ?1 ORDER BY number";
    let damaged = || Cause::Damaged("a table's history is incomplete or altered".into());
    let marks = db.all(sql, params![log], |row| {
        let (number, position) = (row.unsigned(0)?, row.unsigned(1)?);
        let value = Bytes::copy_from_slice(row.bytes(4)?);
        let mark = Mark { number, position, at_micros: row.signed(2)?, value };
        if row.unsigned(3)? == mark_checksum(&mark) { Ok(mark) } else { Err(damaged()) }
    })?;
    let head = head(db, log)?;
    let is_whole = marks.iter().map(|mark| mark.number).eq(head.oldest_mark.max(1)..=head.marks);
    // A head that is lost, or set back, would pass for a shorter table.
    let beyond = "SELECT 1 FROM entries WHERE log = ?1 AND end_position > ?2 LIMIT 1";
    if is_whole && !db.exists(beyond, params![log, head.rows])? {
        Ok((head, marks))
    } else {
        Err(damaged())
    }
}

pub(super) fn mark_checksum(Mark { number, position, at_micros, value }: &Mark) -> u64 {
    record_checksum(&format!("{number}/{position}/{at_micros}"), value)
}

pub(crate) fn read_log(
    db: &dyn Db,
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
pub(crate) fn find_time(db: &dyn Db, log: &str, micros: i64) -> Result<Range<u64>, Cause> {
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

pub(crate) fn body(db: &dyn Db, batch_id: i64) -> Result<Option<Body>, Cause> {
    let sql = "SELECT length, checksum, object, body FROM batches WHERE id = ?1";
    db.one(sql, params![batch_id], parse_body)
}

/// From a row that begins with `length, checksum, object, body`.
pub(crate) fn parse_body(row: &dyn Row) -> Result<Body, Cause> {
    let place = match row.is_null(2)? {
        true => Place::Inline(Bytes::copy_from_slice(row.bytes(3)?)),
        false => Place::Object(row.text(2)?.into()),
    };
    Ok(Body { length: row.unsigned(0)?, checksum: row.unsigned(1)?, place })
}

/// The batch that holds a row of a segment, and the row that follows it.
pub(crate) fn staged_body(
    db: &dyn Db,
    log: &str,
    segment: &str,
    row: u64,
) -> Result<(Body, u64), Cause> {
    let missing = || Cause::Damaged(format!("row {row} of a stream has no batch"));
    let staged = staged_at(db, log, segment, row)?.ok_or_else(missing)?;
    Ok((body(db, staged.id)?.ok_or_else(missing)?, staged.rows.end))
}

pub(crate) fn is_used(db: &dyn Db, object: &str) -> Result<bool, Cause> {
    db.exists("SELECT 1 FROM batches WHERE object = ?1", params![object])
}

/// Whether a copy is under way, which may need objects that no batch refers to any more.
pub(crate) fn is_pinned(db: &dyn Db) -> Result<bool, Cause> {
    meta(db, "pinned")?.map_or(Ok(false), |until| Ok(db.now_micros()? < until))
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

pub(crate) fn ordinals(
    db: &dyn Db,
    log: &str,
    segment: &str,
) -> Result<Vec<(Range<u64>, u64)>, Cause> {
    let sql = "SELECT first_row, end_row, ordinal FROM batches
               WHERE log = ?1 AND segment = ?2 AND ordinal IS NOT NULL ORDER BY end_row";
    db.all(sql, params![log, segment], |row| {
        Ok((row.unsigned(0)?..row.unsigned(1)?, row.unsigned(2)?))
    })
}

/// The batch that holds a row of a segment.
pub(super) fn staged_at(
    db: &dyn Db,
    log: &str,
    segment: &str,
    row: u64,
) -> Result<Option<Staged>, Cause> {
    let sql = "SELECT id, first_row, end_row, length, weight FROM batches
               WHERE log = ?1 AND segment = ?2 AND end_row > ?3 ORDER BY end_row LIMIT 1";
    let staged = db.one(sql, params![log, segment, row], |found| {
        let rows = found.unsigned(1)?..found.unsigned(2)?;
        let weight = (!found.is_null(4)?).then(|| found.unsigned(4)).transpose()?;
        Ok(Staged { id: found.signed(0)?, rows, length: found.unsigned(3)?, weight })
    });
    Ok(staged?.filter(|staged| staged.rows.contains(&row)))
}

/// The entry that holds a position, which must be in the log.
pub(super) fn entry_at(db: &dyn Db, log: &str, position: u64) -> Result<Entry, Cause> {
    let sql = "SELECT end_position, segment, first_row, end_row, published_at FROM entries
               WHERE log = ?1 AND end_position > ?2 ORDER BY end_position LIMIT 1";
    let entry = db.one(sql, params![log, position], |row| {
        let (end, first_row) = (row.unsigned(0)?, row.unsigned(2)?);
        let positions = end.wrapping_sub(row.unsigned(3)?.wrapping_sub(first_row))..end;
        let segment = row.text(1)?.into();
        Ok(Entry { positions, segment, first_row, published_at: row.signed(4)? })
    });
    entry?.filter(|entry| entry.positions.contains(&position)).ok_or_else(|| no_batch(position))
}

pub(super) fn slice_at(db: &dyn Db, log: &str, position: u64) -> Result<Slice, Cause> {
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

fn parse_head(row: &dyn Row) -> Result<Head, Cause> {
    Ok(Head {
        rows: row.unsigned(1)?,
        bytes: row.unsigned(2)?,
        published_at_micros: row.signed(3)?,
        start: row.unsigned(4)?,
        compacted: row.unsigned(5)?,
        marks: row.unsigned(6)?,
        oldest_mark: row.unsigned(7)?,
    })
}

/// From a row with `key, version, checksum, value`.
pub(crate) fn verified_record(row: &dyn Row) -> Result<Record, Cause> {
    let (key, value) = (row.text(0)?, row.bytes(3)?);
    if row.unsigned(2)? != record_checksum(key, value) {
        return Err(Cause::Damaged(format!("the record {key:?} does not match its checksum")));
    }
    let version = Version(row.bytes(1)?.try_into().map_err(|_| Cause::mistyped())?);
    Ok(Record { key: key.into(), version, value: Bytes::copy_from_slice(value) })
}
