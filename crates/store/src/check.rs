//! Verifies every checksum and reference of a store, which may be in use.

use std::collections::HashMap;
use std::ops::Range;

use crate::body::{Body, Place};
use crate::error::Cause;
use crate::sql::{self, Db, Row, params};
use crate::{Error, Store};

const SLICES_PER_STEP: u32 = 1024;

/// What [`Store::check`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    /// How many records it read.
    pub records: u64,
    /// How many batches it read.
    pub batches: u64,
    /// The size of those.
    pub bytes: u64,
    /// What is wrong.
    pub damage: Vec<Damage>,
}

/// Something that is altered or missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The log that it belongs to, if any.
    pub log: Option<String>,
    /// What it is, in words.
    pub what: String,
}

impl Store {
    /// Reads everything, changes nothing, and goes on past damage.
    pub async fn check(&self) -> Result<Checked, Error> {
        let (mut checked, files) = self.survey(check_database).await?;
        for (log, body) in files {
            let name = body.object().unwrap_or_default().to_owned();
            match self.inner.objects.read(body).await {
                Err(Error::Damaged { what, .. }) => {
                    // Its batch may have been compacted since.
                    if self.query(move |db| sql::is_used(db, &name)).await? {
                        checked.damage.push(Damage { log: Some(log), what });
                    }
                }
                other => drop(other?),
            }
        }
        Ok(checked)
    }

    /// The names of the logs of which anything is stored.
    pub async fn logs(&self) -> Result<Vec<String>, Error> {
        self.query(logs).await
    }

    /// The segment and the rows of each batch that has no row in its log. Only whoever staged it
    /// can tell whether it waits to be published, or has lost its entry.
    pub async fn unlisted(&self, log: &str) -> Result<Vec<(String, Range<u64>)>, Error> {
        let log = log.to_owned();
        self.read(move |db| unlisted(db, &log)).await
    }
}

impl Checked {
    fn note<T>(&mut self, log: Option<&str>, outcome: Result<T, Cause>) -> Result<(), Cause> {
        match outcome {
            Err(cause) if cause.is_damage() => {
                self.damage.push(Damage { log: log.map(Into::into), what: cause.to_string() });
                Ok(())
            }
            other => other.map(drop),
        }
    }
}

/// Also returns the batches that lie in files, each with its log.
fn check_database(db: &dyn Db) -> Result<(Checked, Vec<(String, Body)>), Cause> {
    let (mut checked, mut files) = (Checked::default(), Vec::new());
    let inspected = db.inspect().map(|findings| {
        checked.damage.extend(findings.into_iter().map(|what| Damage { log: None, what }));
    });
    checked.note(None, inspected)?;

    let records = db.each("SELECT key, version, checksum, value FROM records", &[], &mut |row| {
        checked.records += 1;
        checked.note(None, sql::verified_record(row))
    });
    checked.note(None, records)?;

    let sql = "SELECT length, checksum, object, body, log FROM batches";
    let batches = db.each(sql, &[], &mut |row| {
        let log = row.text(4)?;
        let verified = sql::parse_body(row).and_then(|body| {
            (checked.batches, checked.bytes) = (checked.batches + 1, checked.bytes + body.length);
            match &body.place {
                Place::Inline(bytes) => body.verify(bytes)?,
                Place::Object(_) => files.push((log.to_owned(), body)),
            }
            Ok(())
        });
        checked.note(Some(log), verified)
    });
    checked.note(None, batches)?;

    let logs = logs(db).and_then(|logs| {
        logs.iter().try_for_each(|log| checked.note(Some(log), check_log(db, log)))
    });
    checked.note(None, logs)?;
    Ok((checked, files))
}

/// Its marks are whole, and each of its positions lies in a batch.
fn check_log(db: &dyn Db, log: &str) -> Result<(), Cause> {
    let mut position = sql::marks(db, log)?.0.start;
    while let Some(last) = sql::read_log(db, log, position..u64::MAX, SLICES_PER_STEP)?.pop() {
        position = last.positions().end;
    }
    Ok(())
}

fn logs(db: &dyn Db) -> Result<Vec<String>, Cause> {
    let sql = "SELECT log FROM heads UNION SELECT log FROM entries UNION SELECT log FROM marks
               UNION SELECT log FROM batches";
    db.all(sql, &[], |row| Ok(row.text(0)?.to_owned()))
}

fn unlisted(db: &dyn Db, log: &str) -> Result<Vec<(String, Range<u64>)>, Cause> {
    let ranges = |table: &str| {
        let sql = format!("SELECT segment, first_row, end_row FROM {table} WHERE log = ?1");
        let parse =
            |row: &dyn Row| Ok((row.text(0)?.to_owned(), row.unsigned(1)?..row.unsigned(2)?));
        db.all(&sql, params![log], parse)
    };
    let mut listed = HashMap::<String, Vec<Range<u64>>>::new();
    for (segment, rows) in ranges("entries")? {
        listed.entry(segment).or_default().push(rows);
    }
    listed.values_mut().for_each(|entries| entries.sort_unstable_by_key(|rows| rows.end));
    let mut batches = ranges("batches")?;
    batches.retain(|(segment, rows)| {
        let entries = listed.get(segment).map_or(&[][..], Vec::as_slice);
        let next = entries.get(entries.partition_point(|entry| entry.end <= rows.start));
        next.is_none_or(|entry| entry.start >= rows.end)
    });
    Ok(batches)
}
