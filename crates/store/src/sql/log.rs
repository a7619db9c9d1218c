//! The writes to a log. Those that delete batches return the files that they had.

use std::ops::Range;

use bytes::Bytes;

use super::read::{entry_at, head, mark_checksum, slice_at, staged_at};
use super::{Db, Value, params};
use crate::body::{Body, Place, created_micros};
use crate::error::Cause;
use crate::{Error, Head, Mark};

/// Up to this many free pages are left for later appends to fill: 64 MiB, which is several
/// compactions' worth. Giving pages back moves others, and holds up every commit meanwhile.
const SPARE_PAGES: i64 = 16_384;

type Files = Vec<String>;

pub(super) struct Log<'a> {
    pub(super) db: &'a dyn Db,
    pub(super) name: &'a str,
}

impl Log<'_> {
    pub(super) fn stage(
        &self,
        segment: &str,
        rows: &Range<u64>,
        body: &Body,
        weight: Option<u64>,
        ordinal: Option<u64>,
    ) -> Result<(), Cause> {
        if rows.is_empty() || staged_at(self.db, self.name, segment, rows.start)?.is_some() {
            return Err(Cause::Damaged(format!("rows {rows:?} cannot be stored twice")));
        }
        let inline = match &body.place {
            Place::Inline(bytes) => Some(&bytes[..]),
            Place::Object(name) => {
                let swept = "SELECT 1 FROM meta WHERE name = 'swept' AND value >= ?1";
                if self.db.exists(swept, params![created_micros(name)])? {
                    return Err(Cause::Refused(Error::Swept));
                }
                None
            }
        };
        let (Range { start, end }, &Body { length, checksum, .. }) = (rows.clone(), body);
        self.db.execute(
            "INSERT INTO batches
             (log, segment, first_row, end_row, length, checksum, weight, ordinal, object, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![
                self.name,
                segment,
                start,
                end,
                length,
                checksum,
                weight,
                ordinal,
                body.object(),
                inline
            ],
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
        let mark = params![self.name, number, position, at_micros, checksum, &value[..]];
        self.db.execute("INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6)", mark)?;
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
        self.stage(segment, &rows, body, Some(weight), None)?;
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
        let older = params![self.name, head.oldest_mark];
        self.db.execute("DELETE FROM marks WHERE log = ?1 AND number < ?2", older)?;
        self.put_head(&head)?;
        Ok(files)
    }

    pub(super) fn drop_staged(&self, segment: &str) -> Result<Files, Cause> {
        let listed = self.db.all(
            "SELECT first_row, end_row FROM entries WHERE log = ?1 AND segment = ?2",
            params![self.name, segment],
            |row| Ok(row.unsigned(0)?..row.unsigned(1)?),
        )?;
        let end = listed.iter().map(|rows| rows.end).max().unwrap_or(0);
        // A batch that is published in part stays until that part leaves the log.
        if let Some(batch) = staged_at(self.db, self.name, segment, end)? {
            let Range { start, end } = batch.rows;
            let used: u64 = listed.iter().map(|it| it.end.max(start) - it.start.max(start)).sum();
            let released = params![batch.id, (end - start).saturating_sub(used)];
            self.db.execute("UPDATE batches SET released = ?2 WHERE id = ?1", released)?;
        }
        let files = self.delete_batches(
            "DELETE FROM batches WHERE log = ?1 AND segment = ?2 AND first_row >= ?3
             RETURNING object",
            params![self.name, segment, end],
        )?;
        self.db.shrink(SPARE_PAGES)?;
        Ok(files)
    }

    pub(super) fn drop_all(&self) -> Result<Files, Cause> {
        let files = self.delete_batches(
            "DELETE FROM batches WHERE log = ?1 RETURNING object",
            params![self.name],
        )?;
        self.db.execute("DELETE FROM entries WHERE log = ?1", params![self.name])?;
        self.db.execute("DELETE FROM marks WHERE log = ?1", params![self.name])?;
        self.db.execute("DELETE FROM heads WHERE log = ?1", params![self.name])?;
        self.db.shrink(0)?;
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
                params![id, rows],
            )?);
            if rows < slice.batch_rows {
                let release = "UPDATE batches SET released = released + ?2 WHERE id = ?1";
                self.db.execute(release, params![id, rows])?;
            }
        }
        self.db.execute(
            "DELETE FROM entries WHERE log = ?1 AND end_position > ?2 AND end_position <= ?3",
            params![self.name, positions.start, positions.end],
        )?;
        head.compacted = head.compacted.max(positions.end);
        self.db.shrink(SPARE_PAGES)?;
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

    fn delete_batches(&self, sql: &str, params: &[Value]) -> Result<Files, Cause> {
        let mut files = Vec::new();
        self.db.each(sql, params, &mut |row| {
            if !row.is_null(0)? {
                files.push(row.text(0)?.into());
            }
            Ok(())
        })?;
        Ok(files)
    }

    /// Times never run backwards within a log, whatever the clock does.
    fn head_at(&self, now: i64) -> Result<Head, Cause> {
        let head = head(self.db, self.name)?;
        Ok(Head { published_at_micros: now.max(head.published_at_micros), ..head })
    }

    fn put_entry(&self, end: u64, segment: &str, rows: &Range<u64>, at: i64) -> Result<(), Cause> {
        self.db.execute(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (log, end_position) DO UPDATE SET first_row = ?4",
            params![self.name, end, segment, rows.start, rows.end, at],
        )
    }

    fn put_head(&self, head: &Head) -> Result<(), Cause> {
        let Head { rows, bytes, published_at_micros: at, start, compacted, marks, .. } = *head;
        self.db.execute(
            "INSERT INTO heads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (log) DO UPDATE SET row_count = ?2, byte_count = ?3, published_at = ?4,
                 start_row = ?5, compacted_rows = ?6, mark_count = ?7, oldest_mark = ?8",
            params![self.name, rows, bytes, at, start, compacted, marks, head.oldest_mark],
        )
    }
}
