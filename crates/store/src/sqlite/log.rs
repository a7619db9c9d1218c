//! The writes to a log. Those that delete batches return the files that they had.

use std::ops::Range;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Params};

use super::read::{entry_at, head, mark_checksum, slice_at, staged_at};
use super::write::execute;
use super::{signed, unsigned};
use crate::body::{Body, Place, created_micros};
use crate::error::Cause;
use crate::{Error, Head, Mark};

/// Up to this many free pages are left for later appends to fill.
const SPARE_PAGES: i64 = 1024;

type Files = Vec<String>;

pub(super) struct Log<'a> {
    pub(super) db: &'a Connection,
    pub(super) name: &'a str,
}

impl Log<'_> {
    pub(super) fn stage(
        &self,
        segment: &str,
        rows: &Range<u64>,
        body: &Body,
        weight: Option<u64>,
    ) -> Result<(), Cause> {
        if rows.is_empty() || staged_at(self.db, self.name, segment, rows.start)?.is_some() {
            return Err(Cause::Damaged(format!("rows {rows:?} cannot be stored twice")));
        }
        let inline = match &body.place {
            Place::Inline(bytes) => Some(&bytes[..]),
            Place::Object(name) => {
                let swept = "SELECT 1 FROM meta WHERE name = 'swept' AND value >= ?1";
                if self.db.prepare_cached(swept)?.exists([created_micros(name)])? {
                    return Err(Cause::Refused(Error::Swept));
                }
                None
            }
        };
        let [first, end, length, checksum] =
            [rows.start, rows.end, body.length, body.checksum].map(signed);
        let weight = weight.map(signed);
        execute(
            self.db,
            "INSERT INTO batches
             (log, segment, first_row, end_row, length, checksum, weight, object, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            (self.name, segment, first, end, length, checksum, weight, body.object(), inline),
        )
    }

    /// Returns the time that the rows get, if there are any.
    pub(super) fn publish(
        &self,
        segment: &str,
        rows: &Range<u64>,
        now: i64,
    ) -> Result<Option<i64>, Cause> {
        if rows.is_empty() {
            return Ok(None);
        }
        let mut head = self.head_at(now)?;
        let mut row = rows.start;
        while row < rows.end {
            let batch = staged_at(self.db, self.name, segment, row)?
                .ok_or_else(|| Cause::Damaged(format!("row {row} of a stream has no batch")))?;
            // A batch that is published in parts counts once, with its first row.
            head.bytes += if batch.rows.start == row { batch.length } else { 0 };
            row = batch.rows.end;
        }
        head.rows += rows.end - rows.start;
        self.put_entry(head.rows, segment, rows, head.published_at_micros)?;
        self.put_head(&head).map(|()| Some(head.published_at_micros))
    }

    pub(super) fn mark(&self, value: &Bytes, now: i64) -> Result<(), Cause> {
        let mut head = self.head_at(now)?;
        head.marks += 1;
        let (number, position, at_micros) = (head.marks, head.rows, head.published_at_micros);
        let checksum = mark_checksum(&Mark { number, position, at_micros, value: value.clone() });
        let [number, position, checksum] = [number, position, checksum].map(signed);
        let mark = (self.name, number, position, at_micros, checksum, &value[..]);
        execute(self.db, "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6)", mark)?;
        self.put_head(&head)
    }

    pub(super) fn replace(
        &self,
        positions: &Range<u64>,
        segment: &str,
        body: &Body,
        weight: u64,
    ) -> Result<Files, Cause> {
        let rows = 0..positions.end.saturating_sub(positions.start);
        self.stage(segment, &rows, body, Some(weight))?;
        let mut head = head(self.db, self.name)?;
        let published_at = entry_at(self.db, self.name, positions.end - 1)?.published_at;
        let files = self.remove(positions, &mut head)?;
        self.put_entry(positions.end, segment, &rows, published_at)?;
        head.bytes += body.length;
        self.put_head(&head)?;
        Ok(files)
    }

    pub(super) fn trim(&self, position: u64, mark: u64) -> Result<Files, Cause> {
        let mut head = head(self.db, self.name)?;
        let files = self.remove(&(head.start..position), &mut head)?;
        head.start = head.start.max(position);
        head.oldest_mark = head.oldest_mark.max(mark.min(head.marks));
        let older = (self.name, signed(head.oldest_mark));
        execute(self.db, "DELETE FROM marks WHERE log = ?1 AND number < ?2", older)?;
        self.put_head(&head)?;
        Ok(files)
    }

    pub(super) fn drop_staged(&self, segment: &str) -> Result<Files, Cause> {
        let mut query = self.db.prepare_cached(
            "SELECT first_row, end_row FROM entries WHERE log = ?1 AND segment = ?2",
        )?;
        let listed =
            query.query_map((self.name, segment), |row| Ok(unsigned(row, 0)?..unsigned(row, 1)?));
        let listed = listed?.collect::<Result<Vec<_>, _>>()?;
        let end = listed.iter().map(|rows| rows.end).max().unwrap_or(0);
        // A batch that is published in part stays until that part leaves the log.
        if let Some(batch) = staged_at(self.db, self.name, segment, end)? {
            let Range { start, end } = batch.rows;
            let used: u64 = listed.iter().map(|it| it.end.max(start) - it.start.max(start)).sum();
            let released = (batch.id, signed((end - start).saturating_sub(used)));
            execute(self.db, "UPDATE batches SET released = ?2 WHERE id = ?1", released)?;
        }
        let files = self.delete_batches(
            "DELETE FROM batches WHERE log = ?1 AND segment = ?2 AND first_row >= ?3
             RETURNING object",
            (self.name, segment, signed(end)),
        )?;
        self.shrink(SPARE_PAGES)?;
        Ok(files)
    }

    pub(super) fn drop_all(&self) -> Result<Files, Cause> {
        let files = self
            .delete_batches("DELETE FROM batches WHERE log = ?1 RETURNING object", [self.name])?;
        execute(self.db, "DELETE FROM entries WHERE log = ?1", [self.name])?;
        execute(self.db, "DELETE FROM marks WHERE log = ?1", [self.name])?;
        execute(self.db, "DELETE FROM heads WHERE log = ?1", [self.name])?;
        self.shrink(0)?;
        Ok(files)
    }

    /// Takes positions out of the log, and deletes each batch whose last rows they were.
    fn remove(&self, positions: &Range<u64>, head: &mut Head) -> Result<Files, Cause> {
        let (mut files, mut position) = (Vec::new(), positions.start);
        self.split_entry(positions.start, head)?;
        self.split_entry(positions.end, head)?;
        while position < positions.end {
            let slice = slice_at(self.db, self.name, position)?;
            position = slice.positions().end;
            let (id, rows) = (slice.batch_id, slice.rows.end - slice.rows.start);
            if slice.rows.start == 0 {
                head.bytes = head.bytes.saturating_sub(slice.batch_bytes);
            }
            files.extend(self.delete_batches(
                "DELETE FROM batches WHERE id = ?1 AND released + ?2 >= end_row - first_row
                 RETURNING object",
                (id, signed(rows)),
            )?);
            if rows < slice.batch_rows {
                let release = "UPDATE batches SET released = released + ?2 WHERE id = ?1";
                execute(self.db, release, (id, signed(rows)))?;
            }
        }
        execute(
            self.db,
            "DELETE FROM entries WHERE log = ?1 AND end_position > ?2 AND end_position <= ?3",
            (self.name, signed(positions.start), signed(positions.end)),
        )?;
        head.compacted = head.compacted.max(positions.end);
        self.shrink(SPARE_PAGES)?;
        Ok(files)
    }

    /// Makes an entry begin at this position.
    fn split_entry(&self, position: u64, head: &Head) -> Result<(), Cause> {
        if !(head.start..head.rows).contains(&position) {
            return Ok(());
        }
        let entry = entry_at(self.db, self.name, position)?;
        let row = |position| entry.first_row + (position - entry.positions.start);
        let Range { start, end } = entry.positions;
        if start < position {
            for (from, to) in [(start, position), (position, end)] {
                self.put_entry(to, &entry.segment, &(row(from)..row(to)), entry.published_at)?;
            }
        }
        Ok(())
    }

    fn delete_batches(&self, sql: &str, params: impl Params) -> Result<Files, Cause> {
        let mut query = self.db.prepare_cached(sql)?;
        let objects = query.query_map(params, |row| row.get::<_, Option<String>>(0))?;
        Ok(objects.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// Gives free pages back to the file system.
    fn shrink(&self, spare_pages: i64) -> Result<(), Cause> {
        let free = self.db.pragma_query_value(None, "freelist_count", |row| row.get(0));
        let surplus = free.optional()?.unwrap_or(0i64) - spare_pages;
        if surplus > 0 {
            // Each step frees one page, so the rows must be drained.
            self.db.pragma(None, "incremental_vacuum", surplus, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Times never run backwards within a log, whatever the clock does.
    fn head_at(&self, now: i64) -> Result<Head, Cause> {
        let head = head(self.db, self.name)?;
        Ok(Head { published_at_micros: now.max(head.published_at_micros), ..head })
    }

    fn put_entry(&self, end: u64, segment: &str, rows: &Range<u64>, at: i64) -> Result<(), Cause> {
        execute(
            self.db,
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (log, end_position) DO UPDATE SET first_row = ?4",
            (self.name, signed(end), segment, signed(rows.start), signed(rows.end), at),
        )
    }

    fn put_head(&self, head: &Head) -> Result<(), Cause> {
        let [rows, bytes, start, compacted, marks, oldest] =
            [head.rows, head.bytes, head.start, head.compacted, head.marks, head.oldest_mark]
                .map(signed);
        execute(
            self.db,
            "INSERT INTO heads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (log) DO UPDATE SET row_count = ?2, byte_count = ?3, published_at = ?4,
                 start_row = ?5, compacted_rows = ?6, mark_count = ?7, oldest_mark = ?8",
            (self.name, rows, bytes, head.published_at_micros, start, compacted, marks, oldest),
        )
    }
}
