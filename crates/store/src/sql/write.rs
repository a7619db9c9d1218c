//! Applies a group of transactions under one commit of the database.

use super::log::Log;
use super::read::{head, is_pinned};
use super::{Access, Db, accept_format, params, prefix_end, record_checksum};
use crate::error::Cause;
use crate::txn::{Guard, Write};
use crate::{Error, Outcome, Txn, Version};

const REMEMBER_TXNS_MICROS: i64 = 3_600_000_000;

pub(crate) struct Applied {
    pub(crate) outcome: Outcome,
    /// The time that its last published rows got, if it published any.
    pub(crate) published_at_micros: Option<i64>,
    /// Files that nothing refers to any more.
    pub(crate) unused_objects: Vec<String>,
}

/// Returns one result for each transaction, after the sync. If the group fails, it may be repeated.
pub(crate) fn commit(db: &dyn Db, txns: &[Txn]) -> Result<Vec<Result<Applied, Cause>>, Cause> {
    // A transaction fails by its own fault so seldom that starting over is cheaper than savepoints.
    let mut faults: Vec<Option<Cause>> = txns.iter().map(|_| None).collect();
    loop {
        let mut current = None;
        let group = db.within(Access::Commit(txns), || {
            // Read under the locks, so that whoever has waited for them sees all earlier times.
            let (format, now) = db.format_and_now()?;
            // A newer rowonce may have migrated the store since this process opened it.
            accept_format(format)?;
            let mut results = Vec::with_capacity(txns.len());
            for (index, txn) in txns.iter().enumerate().filter(|it| faults[it.0].is_none()) {
                current = Some(index);
                results.push(match recognise(db, txn)? {
                    Some(result) => result,
                    None => Ok(apply(db, txn, now)?),
                });
            }
            current = None;
            let mut applied = results.iter_mut().flatten();
            if applied.any(|it| !it.unused_objects.is_empty()) && is_pinned(db)? {
                results.iter_mut().flatten().for_each(|it| it.unused_objects.clear());
            }
            Ok(results)
        });
        match (group, current) {
            (Ok(results), _) => {
                let mut results = results.into_iter();
                let merged = faults.into_iter().map(|it| it.map(Err).or_else(|| results.next()));
                return Ok(merged.flatten().collect());
            }
            (Err(fault @ (Cause::Damaged(_) | Cause::Refused(_))), Some(index)) => {
                faults[index] = Some(fault);
            }
            (Err(cause), _) => return Err(cause),
        }
    }
}

fn forget_old_txns(db: &dyn Db) -> Result<(), Cause> {
    let before = Version::at((db.now_micros()? - REMEMBER_TXNS_MICROS).max(0), 0);
    db.execute("DELETE FROM txns WHERE id < ?1", params![&before.0[..]])
}

/// The result of a transaction that is not to be applied.
fn recognise(db: &dyn Db, txn: &Txn) -> Result<Option<Result<Applied, Cause>>, Cause> {
    let unwritten = |outcome, published_at_micros| {
        Ok(Some(Ok(Applied { outcome, published_at_micros, unused_objects: Vec::new() })))
    };
    if db.exists("SELECT 1 FROM txns WHERE id = ?1", params![&txn.id.0[..]])? {
        // The exact time is not kept. At this one, its rows were there.
        let log = txn.writes.iter().rev().find_map(|write| match write {
            Write::Publish { log, rows, .. } if !rows.is_empty() => Some(log),
            _ => None,
        });
        let head = log.map(|log| head(db, log)).transpose()?;
        return unwritten(Outcome::Committed, head.map(|head| head.published_at_micros));
    }
    if let Some(lease) = &txn.lease
        && !holds(db, lease)?
    {
        return Ok(Some(Err(Cause::Refused(Error::Fenced))));
    }
    for guard in &txn.guards {
        if !holds(db, guard)? {
            return unwritten(Outcome::Conflict, None);
        }
    }
    Ok(None)
}

fn apply(db: &dyn Db, txn: &Txn, now: i64) -> Result<Applied, Cause> {
    let mut applied = Applied {
        outcome: Outcome::Committed,
        published_at_micros: None,
        unused_objects: Vec::new(),
    };
    db.execute("INSERT INTO txns VALUES (?1)", params![&txn.id.0[..]])?;
    let (open, unused) = (|name| Log { db, name }, &mut applied.unused_objects);
    for write in &txn.writes {
        match write {
            Write::Put { key, value } => db.execute(
                "INSERT INTO records VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (key) DO UPDATE SET version = ?2, checksum = ?3, value = ?4",
                params![key, &txn.id.0[..], record_checksum(key, value), &value[..]],
            )?,
            Write::Delete { key } => {
                db.execute("DELETE FROM records WHERE key = ?1", params![key])?
            }
            Write::DeletePrefix { prefix } => db.execute(
                "DELETE FROM records WHERE key >= ?1 AND key < ?2",
                params![prefix, &prefix_end(prefix)],
            )?,
            Write::Stage { log, segment, rows, body, ordinal } => {
                open(log).stage(segment, rows, body, None, *ordinal)?;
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
            Write::Sweep { newest_micros } => raise(db, "swept", *newest_micros)?,
            Write::Pin { for_micros } => raise(db, "pinned", db.now_micros()? + for_micros)?,
            Write::ForgetOldTxns => forget_old_txns(db)?,
        }
    }
    Ok(applied)
}

fn raise(db: &dyn Db, name: &str, value: i64) -> Result<(), Cause> {
    db.execute(
        "INSERT INTO meta VALUES (?1, ?2)
         ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE meta.value < ?2",
        params![name, value],
    )
}

fn holds(db: &dyn Db, guard: &Guard) -> Result<bool, Cause> {
    match guard {
        Guard::Record { key, version } => {
            let sql = "SELECT version FROM records WHERE key = ?1";
            let is_it = db.one(sql, params![key], |row| {
                let found = row.bytes(0)?;
                Ok(version.is_some_and(|version| version.0 == found))
            })?;
            Ok(is_it.unwrap_or(version.is_none()))
        }
        Guard::LogEnd { log, rows } => Ok(head(db, log)?.rows == *rows),
    }
}
