//! Applies a group of transactions under one SQLite commit.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior};

use super::log::Log;
use super::read::head;
use super::{check_format, prefix_end, record_checksum, signed};
use crate::error::Cause;
use crate::txn::{Guard, Write, now_micros};
use crate::{Error, Outcome, Txn, Version};

const REMEMBER_TXNS_MICROS: i64 = 3_600_000_000;

pub(crate) struct Applied {
    pub(crate) outcome: Outcome,
    /// The time that its last published rows got, if it published any.
    pub(crate) published_at_micros: Option<i64>,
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
            Err(own_fault @ (Cause::Damaged(_) | Cause::Refused(_))) => {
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
    let mut applied = Applied {
        outcome: Outcome::Committed,
        published_at_micros: None,
        unused_objects: Vec::new(),
    };
    if db.prepare_cached("SELECT 1 FROM txns WHERE id = ?1")?.exists([txn.id.0])? {
        return Ok(applied);
    }
    for guard in &txn.guards {
        if !holds(db, guard)? {
            return Ok(Applied { outcome: Outcome::Conflict, ..applied });
        }
    }
    execute(db, "INSERT INTO txns VALUES (?1)", [txn.id.0])?;
    let (open, unused) = (|name| Log { db, name }, &mut applied.unused_objects);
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
                open(log).stage(segment, rows, body, None)?;
            }
            Write::Publish { log, segment, rows } => {
                let published = open(log).publish(segment, rows, now)?;
                applied.published_at_micros = published.or(applied.published_at_micros);
            }
            Write::Mark { log, value } => open(log).mark(value, now)?,
            Write::Replace { log, positions, body, weight } => {
                let segment = format!("compacted/{}/{}", txn.id, positions.start);
                unused.extend(open(log).replace(positions, &segment, body, *weight)?);
            }
            Write::Trim { log, position, mark } => unused.extend(open(log).trim(*position, *mark)?),
            Write::DropStaged { log, segment } => unused.extend(open(log).drop_staged(segment)?),
            Write::DropLog { log } => unused.extend(open(log).drop_all()?),
            Write::Fence { newest_micros } => execute(
                db,
                "INSERT INTO meta VALUES ('swept', ?1)
                 ON CONFLICT (name) DO UPDATE SET value = max(value, ?1)",
                [newest_micros],
            )?,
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

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<(), Cause> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}
