//! Copies one moment of a live store into an empty one, of either back end.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

use crate::body::{Body, Place};
use crate::error::Cause;
use crate::sql::{self, Access, Db, Row, Value};
use crate::txn::Write;
use crate::{Error, Store, Txn, lease};

/// How long files are kept for a copy that has died.
const PIN_FOR: Duration = Duration::from_secs(60);
const FILES_AT_ONCE: usize = 4;

/// What makes up a store. Nothing refers to a batch's id, so the copy gives new ones.
const TABLES: [(&str, &str); 5] = [
    ("records", "key, version, checksum, value"),
    (
        "batches",
        "length, checksum, object, body, log, segment, first_row, end_row, released, weight, \
         ordinal",
    ),
    ("entries", "log, end_position, segment, first_row, end_row, published_at"),
    ("marks", "log, number, position, marked_at, checksum, value"),
    (
        "heads",
        "log, row_count, byte_count, published_at, start_row, compacted_rows, mark_count, oldest_mark",
    ),
];

/// How much a copy holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    /// Records.
    pub records: u64,
    /// Batches, published or not.
    pub batches: u64,
    /// The size of those.
    pub bytes: u64,
}

impl Store {
    /// Copies the store as it is now, while others go on writing, and verifies what it copies.
    /// The target must be empty, and stays so unless this succeeds.
    pub async fn copy_to(&self, target: &Self) -> Result<Copied, Error> {
        target.read(check_empty).await?;
        // Files keep their names, which makes them old enough for the target's sweep.
        let renew = async || futures_util::future::try_join(self.pin(), target.pin()).await;
        renew().await?;
        let keep_pinned = async {
            loop {
                tokio::time::sleep(PIN_FOR / 6).await;
                // If the pin lapses and a file goes, the copy fails for that.
                renew().await.ok();
            }
        };
        let (source, target, runtime) = (self.clone(), target.clone(), Handle::current());
        let copy = self.survey(move |db| {
            sql::check_format(db)?;
            let sql = "SELECT length, checksum, object FROM batches WHERE object IS NOT NULL";
            let files = db.all(sql, &[], sql::parse_body)?;
            runtime.block_on(source.copy_files(files, &target)).map_err(Cause::Refused)?;
            target.fill_from(db)
        });
        match select(pin!(copy), pin!(keep_pinned)).await {
            Either::Left((copied, _)) | Either::Right((copied, _)) => copied,
        }
    }

    async fn pin(&self) -> Result<(), Error> {
        // If another user writes to a store that is read-only to us, the copy may fail for a file.
        if self.inner.tuning.writers == 0 {
            return Ok(());
        }
        let pin = Write::Pin { for_micros: PIN_FOR.as_micros() as i64 };
        self.commit(Txn { writes: vec![pin], ..Txn::new() }).await.map(drop)
    }

    async fn copy_files(&self, files: Vec<Body>, target: &Self) -> Result<(), Error> {
        let copy = async |body: Body| {
            let name = body.object().unwrap_or_default().to_owned();
            target.inner.objects.put(&name, self.inner.objects.read(body).await?).await
        };
        stream::iter(files).map(Ok).try_for_each_concurrent(FILES_AT_ONCE, copy).await
    }

    fn fill_from(&self, source: &dyn Db) -> Result<Copied, Cause> {
        let own = |cause: Cause| Cause::Refused(cause.in_store(self.place()));
        let (db, mut copied) = (self.inner.readers.connect().map_err(own)?, Copied::default());
        // After a failure, closing the connection rolls back.
        db.begin(Access::Alone).and_then(|()| check_empty(&*db)).map_err(own)?;
        for (table, columns) in TABLES {
            let count = columns.split(',').count();
            let numbers: Vec<_> = (1..=count).map(|number| format!("?{number}")).collect();
            let insert = format!("INSERT INTO {table} ({columns}) VALUES ({})", numbers.join(", "));
            source.each(&format!("SELECT {columns} FROM {table}"), &[], &mut |row| {
                let mut values =
                    (0..count).map(|it| row.value(it)).collect::<Result<Vec<_>, _>>()?;
                match table {
                    "records" if lease::is_transient(row.text(0)?) => return Ok(()),
                    "records" => {
                        sql::verified_record(row)?;
                        values[0] = Value::Text(row.text(0)?);
                        copied.records += 1;
                    }
                    "batches" => {
                        copied.bytes += verified_length(row)?;
                        copied.batches += 1;
                    }
                    _ => {}
                }
                db.execute(&insert, &values).map_err(own)
            })?;
        }
        db.end("COMMIT").map_err(own)?;
        Ok(copied)
    }
}

fn verified_length(row: &dyn Row) -> Result<u64, Cause> {
    let body = sql::parse_body(row)?;
    match &body.place {
        Place::Inline(bytes) => body.verify(bytes).map(|()| body.length),
        Place::Object(_) => Ok(body.length),
    }
}

fn check_empty(db: &dyn Db) -> Result<(), Cause> {
    for (table, _) in TABLES {
        if db.exists(&format!("SELECT 1 FROM {table} LIMIT 1"), &[])? {
            let problem =
                "it holds one already; give a new folder, or a database that no node has used";
            return Err(Cause::Unsuitable(problem.into()));
        }
    }
    Ok(())
}
