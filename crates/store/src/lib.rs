//! Guarded transactions and batch storage. Internal to rowonce: its API may change.
//!
//! The store holds versioned *records*, and *logs* of immutable batches. A batch is first staged in
//! a *segment* of a log, where no reader sees it; publishing a range of the segment's rows appends
//! them to the log and copies nothing. A row keeps its *position* for good, even when its batch is
//! replaced. The store knows no protocol, and nothing of what the bytes mean.

mod body;
mod breaker;
mod check;
#[cfg(feature = "cluster")]
mod cluster;
mod copy;
mod error;
mod group_commit;
mod lease;
mod log;
mod objects;
mod open;
mod pool;
#[cfg(feature = "cluster")]
mod postgres;
mod sql;
mod sqlite;
mod sweep;
mod txn;
mod wake;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

pub use body::Body;
pub use check::{Checked, Damage};
#[cfg(feature = "cluster")]
pub use cluster::Bucket;
pub use copy::Copied;
pub use error::Error;
pub use lease::{Lease, Node};
pub use log::{Head, Mark, Slice};
#[cfg(feature = "cluster")]
pub use postgres::Login;
pub use txn::{Outcome, Txn, Version, now_micros};

use error::Cause;
use group_commit::Committer;
use objects::Objects;
use open::Tuning;
use pool::Pool;
use sql::{Access, Db};
use txn::Guard;
use wake::Bells;

/// The newest layout of a store that this build reads, and the one it writes.
pub const FORMAT: u32 = 1;

/// A store, which several processes may have open at once. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    inner: Arc<Inner>,
    /// Guards every commit of this handle.
    lease: Option<Guard>,
}

struct Inner {
    readers: Pool,
    committer: Committer,
    objects: Objects,
    bells: Arc<Bells>,
    tuning: Tuning,
    /// Names the database in messages.
    place: String,
    directory: PathBuf,
}

/// A value, and the version that a transaction can be guarded by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its key.
    pub key: String,
    /// Changes with every write, and never returns to an earlier value.
    pub version: Version,
    /// Its value.
    pub value: Bytes,
}

impl Store {
    /// Drops this handle. If it is the last, the store's files are closed when this returns.
    pub async fn close(self) {
        tokio::task::spawn_blocking(move || drop(self)).await.ok();
    }

    /// Where the store lies. For one in a cluster, where this node keeps its own files.
    pub fn directory(&self) -> &Path {
        &self.inner.directory
    }

    /// Its directory, or the URL of its database without the login.
    pub fn place(&self) -> &str {
        &self.inner.place
    }

    /// Applies a transaction whole or not at all, and returns once that is on disk.
    ///
    /// Transactions that wait together share one sync. After an error the outcome is unknown;
    /// committing the same transaction again within an hour is safe and applies it at most once.
    pub async fn commit(&self, txn: Txn) -> Result<Outcome, Error> {
        Ok(self.commit_timed(txn).await?.0)
    }

    /// Like [`Self::commit`], with the time that its rows were published at, if it has any.
    pub async fn commit_timed(&self, txn: Txn) -> Result<(Outcome, Option<i64>), Error> {
        let applied = self.inner.committer.submit(Txn { lease: self.lease.clone(), ..txn }).await?;
        for name in &applied.unused_objects {
            self.inner.objects.remove(name).await;
        }
        Ok((applied.outcome, applied.published_at_micros))
    }

    /// The time on the database's clock, which dates the rows and marks of every log.
    pub async fn now_micros(&self) -> Result<i64, Error> {
        self.query(|db| db.now_micros()).await
    }

    /// Waits for the commits to a log that are under way in any process. Those that follow are
    /// dated after this call began.
    pub async fn await_commits(&self, log: &str) -> Result<(), Error> {
        // The guard waits for the log's lock. It cannot hold, so nothing is written or synced.
        let mut txn = Txn::new();
        txn.guard_log_end(log, u64::MAX);
        self.commit(txn).await.map(drop)
    }

    /// How many groups of transactions this handle has committed. Each cost one sync.
    pub fn groups_committed(&self) -> u64 {
        self.inner.committer.groups_committed()
    }

    /// Checksums a batch and, if it is large, writes and syncs its file, ready for [`Txn::stage`].
    pub async fn prepare(&self, bytes: Bytes) -> Result<Body, Error> {
        self.inner.objects.prepare(bytes).await
    }

    /// Gives back the space of a body that no transaction will stage.
    pub async fn abandon(&self, body: Body) {
        if let Some(name) = body.object() {
            self.inner.objects.remove(name).await;
        }
    }

    /// The record with this key.
    pub async fn get(&self, key: &str) -> Result<Option<Record>, Error> {
        let key = key.to_owned();
        self.look_up(move |db| sql::get(db, &key)).await
    }

    /// The record with each of these keys, all of one moment.
    pub async fn get_each(&self, keys: Vec<String>) -> Result<Vec<Option<Record>>, Error> {
        self.read(move |db| keys.iter().map(|key| sql::get(db, key)).collect()).await
    }

    /// Up to `limit` records whose keys start with `prefix` and sort after `after`, in byte order.
    pub async fn list(&self, prefix: &str, after: &str, limit: u32) -> Result<Vec<Record>, Error> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        self.query(move |db| sql::list(db, &prefix, &after, limit)).await
    }

    /// The end of a log. One that was never written is empty.
    pub async fn head(&self, log: &str) -> Result<Head, Error> {
        let log = log.to_owned();
        self.look_up(move |db| sql::head(db, &log)).await
    }

    /// The end of a log and the marks that it still has, both of one moment.
    pub async fn marks(&self, log: &str) -> Result<(Head, Vec<Mark>), Error> {
        let log = log.to_owned();
        self.look_up(move |db| db.within(Access::Snapshot, || sql::marks(db, &log))).await
    }

    /// The logs that have rows beyond [`Head::compacted`].
    pub async fn uncompacted(&self) -> Result<Vec<(String, Head)>, Error> {
        self.query(sql::uncompacted).await
    }

    /// Up to `limit` slices that cover these positions from the first on, without a gap, as far as
    /// the log goes.
    pub async fn read_log(
        &self,
        log: &str,
        positions: Range<u64>,
        limit: u32,
    ) -> Result<Vec<Slice>, Error> {
        let log = log.to_owned();
        self.read(move |db| sql::read_log(db, &log, positions.clone(), limit)).await
    }

    /// Where the rows begin that were published after a time. Those before the range were not,
    /// and those from its end on were. It is empty unless it is that of a compacted batch.
    pub async fn find_time(&self, log: &str, micros: i64) -> Result<Range<u64>, Error> {
        let log = log.to_owned();
        self.read(move |db| sql::find_time(db, &log, micros)).await
    }

    /// The whole batch of each slice, verified against its checksum.
    ///
    /// It stops short at a batch that has left the log since; look that position up again.
    pub async fn read_batches(&self, slices: &[Slice]) -> Result<Vec<Bytes>, Error> {
        let ids: Vec<i64> = slices.iter().map(|slice| slice.batch_id).collect();
        let find =
            move |db: &dyn Db| ids.iter().map_while(|&id| sql::body(db, id).transpose()).collect();
        let bodies: Vec<Body> = self.read(find).await?;
        let mut batches = Vec::with_capacity(bodies.len());
        for (body, &Slice { batch_id, .. }) in bodies.into_iter().zip(slices) {
            match self.inner.objects.read(body).await {
                Ok(bytes) => batches.push(bytes),
                Err(error) => match self.read(move |db| sql::body(db, batch_id)).await? {
                    Some(_) => return Err(error),
                    None => break,
                },
            }
        }
        Ok(batches)
    }

    /// Reads rows that are staged in a segment, only to verify their batches.
    pub async fn verify_staged(
        &self,
        log: &str,
        segment: &str,
        rows: Range<u64>,
    ) -> Result<(), Error> {
        let mut row = rows.start;
        while row < rows.end {
            let (log, segment) = (log.to_owned(), segment.to_owned());
            let body;
            (body, row) = self.read(move |db| sql::staged_body(db, &log, &segment, row)).await?;
            self.inner.objects.read(body).await?;
        }
        Ok(())
    }

    /// The rows of each batch of a segment that was staged with an ordinal, and that ordinal.
    pub async fn ordinals(
        &self,
        log: &str,
        segment: &str,
    ) -> Result<Vec<(Range<u64>, u64)>, Error> {
        let (log, segment) = (log.to_owned(), segment.to_owned());
        self.query(move |db| sql::ordinals(db, &log, &segment)).await
    }

    /// Like [`Self::query`], for a few rows by their key. SQLite finds those in less time than
    /// another thread takes to wake.
    async fn look_up<T: Send + 'static>(
        &self,
        query: impl Fn(&dyn Db) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        if self.inner.tuning.is_in_process {
            // Or a loop of look-ups would keep its thread from all other tasks.
            tokio::task::coop::consume_budget().await;
            if let Some(found) = self.inner.readers.try_idle(&query) {
                return Ok(found);
            }
        }
        self.query(query).await
    }

    /// Runs queries against one snapshot.
    async fn read<T: Send + 'static>(
        &self,
        queries: impl Fn(&dyn Db) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        self.query(move |db| db.within(Access::Snapshot, || queries(db))).await
    }

    /// Runs one query, which needs no transaction. If the connection fails, it is run again.
    async fn query<T: Send + 'static>(
        &self,
        query: impl Fn(&dyn Db) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let (inner, turn) = (self.inner.clone(), self.inner.readers.turn().await);
        blocking(move || {
            let _turn = turn;
            inner.readers.run(query).map_err(|cause| cause.in_store(&inner.place))
        })
        .await
    }

    /// Runs long work on a connection of its own, once.
    async fn survey<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Db) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let inner = self.inner.clone();
        blocking(move || {
            let done =
                inner.readers.connect().and_then(|db| db.within(Access::Survey, || work(&*db)));
            done.map_err(|cause| cause.in_store(&inner.place))
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_cancelled)) => Err(Error::Closed),
    }
}
