//! Guarded transactions and batch storage. Internal to rowonce: its API may change.
//!
//! The store holds versioned *records*, and *logs* of immutable batches. A batch is first staged in
//! a *segment* of a log, where no reader sees it; publishing a range of the segment's rows appends
//! them to the log and copies nothing. A row keeps its *position* for good, even when its batch is
//! replaced. The store knows no protocol, and nothing of what the bytes mean.

mod body;
mod error;
mod group_commit;
mod log;
mod sqlite;
mod sweep;
mod txn;
mod wake;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

pub use body::Body;
pub use error::Error;
pub use log::{Head, Mark, Slice};
pub use txn::{Outcome, Txn, Version};

use body::Objects;
use group_commit::Committer;
use sqlite::Readers;
use wake::Bells;

/// The newest layout of a store that this build reads, and the one it writes.
pub const FORMAT: u32 = 1;

/// A store in a directory, which several processes may have open at once. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    inner: Arc<Inner>,
}

struct Inner {
    readers: Readers,
    committer: Committer,
    objects: Objects,
    bells: Arc<Bells>,
    directory: Arc<Path>,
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
    /// Opens the store in `directory`, creating both where they are missing.
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory: Arc<Path> = directory.as_ref().into();
        blocking(move || {
            let writer = sqlite::open(&directory)?;
            let bells = Arc::<Bells>::default();
            let inner = Inner {
                readers: Readers::new(directory.clone()),
                objects: Objects::open(&directory)?,
                committer: Committer::start(writer, directory.clone(), bells.clone())?,
                bells,
                directory,
            };
            Ok(Self { inner: Arc::new(inner) })
        })
        .await
    }

    /// Where the store lies.
    pub fn directory(&self) -> &Path {
        &self.inner.directory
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
        let applied = self.inner.committer.submit(txn).await?;
        for name in &applied.unused_objects {
            self.inner.objects.remove(name).await;
        }
        Ok((applied.outcome, applied.published_at_micros))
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
        self.read(move |db| sqlite::get(db, &key)).await
    }

    /// The record with each of these keys, all of one moment.
    pub async fn get_each(&self, keys: Vec<String>) -> Result<Vec<Option<Record>>, Error> {
        self.read(move |db| keys.iter().map(|key| sqlite::get(db, key)).collect()).await
    }

    /// Up to `limit` records whose keys start with `prefix` and sort after `after`, in byte order.
    pub async fn list(&self, prefix: &str, after: &str, limit: u32) -> Result<Vec<Record>, Error> {
        let (prefix, after) = (prefix.to_owned(), after.to_owned());
        self.read(move |db| sqlite::list(db, &prefix, &after, limit)).await
    }

    /// The end of a log. One that was never written is empty.
    pub async fn head(&self, log: &str) -> Result<Head, Error> {
        let log = log.to_owned();
        self.read(move |db| sqlite::head(db, &log)).await
    }

    /// The end of a log and the marks that it still has, both of one moment.
    pub async fn marks(&self, log: &str) -> Result<(Head, Vec<Mark>), Error> {
        let log = log.to_owned();
        self.read(move |db| sqlite::marks(db, &log)).await
    }

    /// The logs that have rows beyond [`Head::compacted`].
    pub async fn uncompacted(&self) -> Result<Vec<(String, Head)>, Error> {
        self.read(sqlite::uncompacted).await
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
        self.read(move |db| sqlite::read_log(db, &log, positions, limit)).await
    }

    /// Where the rows begin that were published after a time. Those before the range were not,
    /// and those from its end on were. It is empty unless it is that of a compacted batch.
    pub async fn find_time(&self, log: &str, micros: i64) -> Result<Range<u64>, Error> {
        let log = log.to_owned();
        self.read(move |db| sqlite::find_time(db, &log, micros)).await
    }

    /// The whole batch of each slice, verified against its checksum.
    ///
    /// It stops short at a batch that has left the log since; look that position up again.
    pub async fn read_batches(&self, slices: &[Slice]) -> Result<Vec<Bytes>, Error> {
        let ids: Vec<i64> = slices.iter().map(|slice| slice.batch_id).collect();
        let find = move |db: &rusqlite::Connection| {
            ids.into_iter().map_while(|id| sqlite::body(db, id).transpose()).collect()
        };
        let bodies: Vec<Body> = self.read(find).await?;
        let mut batches = Vec::with_capacity(bodies.len());
        for (body, &Slice { batch_id, .. }) in bodies.into_iter().zip(slices) {
            match self.inner.objects.read(body).await {
                Ok(bytes) => batches.push(bytes),
                Err(error) => match self.read(move |db| sqlite::body(db, batch_id)).await? {
                    Some(_) => return Err(error),
                    None => break,
                },
            }
        }
        Ok(batches)
    }

    /// Reads the first `rows` rows that are staged in a segment, only to verify their batches.
    pub async fn verify_staged(&self, log: &str, segment: &str, rows: u64) -> Result<(), Error> {
        let mut row = 0;
        while row < rows {
            let (log, segment) = (log.to_owned(), segment.to_owned());
            let body;
            (body, row) = self.read(move |db| sqlite::staged_body(db, &log, &segment, row)).await?;
            self.inner.objects.read(body).await?;
        }
        Ok(())
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&rusqlite::Connection) -> Result<T, error::Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let inner = self.inner.clone();
        blocking(move || inner.readers.run(query)).await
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
