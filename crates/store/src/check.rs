//! Verifies every checksum and reference of a store, which may be in use.

use crate::body::{Body, Place};
use crate::error::Cause;
use crate::sql::{self, Db};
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

    let sql = "SELECT log FROM heads UNION SELECT log FROM entries UNION SELECT log FROM marks";
    let logs = db.all(sql, &[], |row| Ok(row.text(0)?.to_owned())).and_then(|logs| {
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
