//! Applies a group of transactions under one SQLite commit.

use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior};

use super::read::{head, staged_at};
use super::{check_format, prefix_end, record_checksum, signed};
use crate::body::Place;
use crate::error::Cause;
use crate::txn::{Guard, Write, now_micros};
use crate::{Error, Outcome, Txn, Version};

const REMEMBER_TXNS_MICROS: i64 = 3_600_000_000;

pub(crate) struct Applied {
    pub(crate) outcome: Outcome,
    /// Files that nothing refers to any more.
    pub(crate) unused_objects: Vec<String>,
}

/// Returns one result for each transaction, after the sync.
pub(crate) fn commit(
    db: &mut Connection,
    txns: &[Txn],
    directory: &Path,
) -> Vec<Result<Applied, Error>> {
    match commit_group(db, txns) {
        Ok(results) => {
            results.into_iter().map(|result| result.map_err(|c| c.in_store(directory))).collect()
        }
        Err(cause) => {
            let error = cause.in_store(directory);
            txns.iter().map(|_| Err(error.clone())).collect()
        }
    }
}

fn commit_group(db: &mut Connection, txns: &[Txn]) -> Result<Vec<Result<Applied, Cause>>, Cause> {
    let mut group = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // A newer rowonce may have migrated the store since this process opened it.
    check_format(&group)?;
    let now = now_micros();
    let forget_before = Version::at((now - REMEMBER_TXNS_MICROS).max(0), 0);
    execute(&group, "DELETE FROM txns WHERE id < ?1", [forget_before.0])?;

    let mut results = Vec::with_capacity(txns.len());
    for txn in txns {
        let alone = group.savepoint()?;
        match apply(&alone, txn, now) {
            Ok(applied) => {
                alone.commit()?;
                results.push(Ok(applied));
            }
            Err(own_fault @ Cause::Damaged(_)) => {
                alone.finish()?;
                results.push(Err(own_fault));
            }
            // SQLite may have rolled the whole group back.
            Err(cause) => return Err(cause),
        }
    }
    group.commit()?;
    Ok(results)
}

fn apply(db: &Connection, txn: &Txn, now: i64) -> Result<Applied, Cause> {
    let mut applied = Applied { outcome: Outcome::Committed, unused_objects: Vec::new() };
    if db.prepare_cached("SELECT 1 FROM txns WHERE id = ?1")?.exists([txn.id.0])? {
        return Ok(applied);
    }
    for guard in &txn.guards {
        if !holds(db, guard)? {
            return Ok(Applied { outcome: Outcome::Conflict, ..applied });
        }
    }
    execute(db, "INSERT INTO txns VALUES (?1)", [txn.id.0])?;
    for write in &txn.writes {
        match write {
            Write::Put { key, value } => execute(
                db,
                "INSERT INTO records VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (key) DO UPDATE SET version = ?2, checksum = ?3, value = ?4",
                (key, txn.id.0, signed(record_checksum(key, value)), &value[..]),
            )?,
            Write::Delete { key } => execute(db, "DELETE FROM records WHERE key = ?1", [key])?,
            Write::DeletePrefix { prefix } => execute(
                db,
                "DELETE FROM records WHERE key >= ?1 AND key < ?2",
                (prefix, prefix_end(prefix)),
            )?,
            Write::Stage { log, segment, rows, body } => {
                if rows.is_empty() || staged_at(db, log, segment, rows.start)?.is_some() {
                    return Err(Cause::Damaged(format!("rows {rows:?} cannot be stored twice")));
                }
                let inline = match &body.place {
                    Place::Inline(bytes) => Some(&bytes[..]),
                    Place::Object(_) => None,
                };
                let [first, end, length, checksum] =
                    [rows.start, rows.end, body.length, body.checksum].map(signed);
                execute(
                    db,
                    "INSERT INTO batches
                     (log, segment, first_row, end_row, length, checksum, object, body)
                     VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                    (log, segment, first, end, length, checksum, body.object(), inline),
                )?;
            }
            Write::Publish { log, segment, rows } => publish(db, log, segment, rows, now)?,
            Write::DropLog { log } => applied.unused_objects.extend(drop_log(db, log)?),
        }
    }
    Ok(applied)
}

fn holds(db: &Connection, guard: &Guard) -> Result<bool, Cause> {
    match guard {
        Guard::Record { key, version } => {
            let mut query = db.prepare_cached("SELECT version FROM records WHERE key = ?1")?;
            Ok(query.query_row([key], |row| row.get(0).map(Version)).optional()? == *version)
        }
        Guard::LogEnd { log, rows } => Ok(head(db, log)?.rows == *rows),
    }
}

fn publish(
    db: &Connection,
    log: &str,
    segment: &str,
    rows: &Range<u64>,
    now: i64,
) -> Result<(), Cause> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut head = head(db, log)?;
    let mut row = rows.start;
    while row < rows.end {
        let batch = staged_at(db, log, segment, row)?
            .ok_or_else(|| Cause::Damaged(format!("row {row} of a stream has no batch")))?;
        // A batch that is published in parts counts once, with its first row.
        head.bytes += if batch.rows.start == row { batch.length } else { 0 };
        row = batch.rows.end;
    }
    let end_position = signed(head.rows + (rows.end - rows.start));
    // Times never run backwards within a log, whatever the clock does.
    let at = now.max(head.published_at_micros);
    execute(
        db,
        "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        (log, end_position, segment, signed(rows.start), signed(rows.end), at),
    )?;
    execute(
        db,
        "INSERT INTO heads VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (log) DO UPDATE SET row_count = ?2, byte_count = ?3, published_at = ?4",
        (log, end_position, signed(head.bytes), at),
    )
}

fn drop_log(db: &Connection, log: &str) -> Result<Vec<String>, Cause> {
    let mut query =
        db.prepare_cached("SELECT object FROM batches WHERE log = ?1 AND object IS NOT NULL")?;
    let objects = query.query_map([log], |row| row.get(0))?.collect::<Result<_, _>>()?;
    execute(db, "DELETE FROM batches WHERE log = ?1", [log])?;
    execute(db, "DELETE FROM entries WHERE log = ?1", [log])?;
    execute(db, "DELETE FROM heads WHERE log = ?1", [log])?;
    // Each step frees one page, so the rows must be drained.
    db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    Ok(objects)
}

fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<(), Cause> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}
