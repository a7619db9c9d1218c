//! Guarded transactions and batch storage. Internal to rowonce: its API may change.
//!
//! The store holds versioned *records*, and *logs* of immutable batches. A batch is first staged in
//! a *segment* of a log, where no reader sees it; publishing a range of the segment's rows appends
//! them to the log and copies nothing. The store knows no protocol, and nothing of what the bytes mean.

mod body;
mod error;
mod group_commit;
mod sqlite;
mod txn;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

pub use body::Body;
pub use error::Error;
pub use txn::{Outcome, Txn, Version};

use body::Objects;
use group_commit::Committer;
use sqlite::Readers;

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

/// The end of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// How many rows are published, which is the position of the next one.
    pub rows: u64,
    /// The stored size of the published batches.
    pub bytes: u64,
    /// When rows were last published, in microseconds since 1970; zero if never.
    pub published_at_micros: i64,
}

/// Consecutive published rows that lie in one batch.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The log position of the first row.
    pub position: u64,
    /// Which rows of the batch these are.
    pub rows: std::ops::Range<u64>,
    /// How many rows the whole batch has.
    pub batch_rows: u64,
    batch_id: i64,
}

impl Store {
    /// Opens the store in `directory`, creating both where they are missing.
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory: Arc<Path> = directory.as_ref().into();
        blocking(move || {
            let writer = sqlite::open(&directory)?;
            let inner = Inner {
                readers: Readers::new(directory.clone()),
                objects: Objects::open(&directory)?,
                committer: Committer::start(writer, directory.clone())?,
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
        let applied = self.inner.committer.submit(txn).await?;
        for name in &applied.unused_objects {
            self.inner.objects.remove(name).await;
        }
        Ok(applied.outcome)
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

    /// Up to `limit` slices that cover the log from position `from` on, without a gap.
    pub async fn read_log(&self, log: &str, from: u64, limit: u32) -> Result<Vec<Slice>, Error> {
        let log = log.to_owned();
        self.read(move |db| sqlite::read_log(db, &log, from, limit)).await
    }

    /// The whole batch that a slice lies in, verified against its checksum.
    pub async fn read_batch(&self, slice: &Slice) -> Result<Bytes, Error> {
        let id = slice.batch_id;
        let body = self.read(move |db| sqlite::body(db, id)).await?;
        self.inner.objects.read(body).await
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
