//! Opens the embedded store, and puts together a store of either kind.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::Cause;
use crate::group_commit::Committer;
use crate::objects::Objects;
use crate::pool::Pool;
use crate::sql::{Database, Db};
use crate::sqlite::Sqlite;
use crate::wake::Bells;
use crate::{Error, Inner, Store, blocking, body, sqlite};

/// How the back ends differ in use.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    /// How many connections commit at once. None does in a store that is read-only.
    pub(crate) writers: usize,
    /// How many read at once, and how many of those stay open.
    pub(crate) readers: usize,
    pub(crate) idle_readers: usize,
    /// Another process rings no bell here, so a waiter also looks this often.
    pub(crate) look_every: Duration,
    /// Whether an open connection reads without waiting for a lock or a network.
    pub(crate) is_in_process: bool,
}

const EMBEDDED: Tuning = Tuning {
    writers: 1,
    readers: 256,
    idle_readers: 4,
    look_every: Duration::from_millis(15),
    is_in_process: true,
};

impl Store {
    /// Opens the store in `directory`, creating both where they are missing.
    pub async fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = directory.as_ref().to_owned();
        blocking(move || {
            let place = directory.display().to_string();
            let open = || {
                let (sqlite, writer) = Sqlite::open(&directory)?;
                sqlite::create_directory(&directory.join(body::FOLDER))?;
                let objects = Objects::in_directory(&directory)?;
                Self::assemble(Arc::new(sqlite), writer, objects, EMBEDDED, &place, directory)
            };
            open().map_err(|cause| cause.in_store(&place))
        })
        .await
    }

    /// Opens a store that exists, to check or copy it. Its folder may be read-only.
    pub async fn open_to_read(directory: &Path) -> Result<Self, Error> {
        let (own, place) = (directory.to_owned(), directory.display().to_string());
        let read_only = blocking(move || {
            let open = || {
                let Some((sqlite, db)) = Sqlite::open_read_only(&own)? else { return Ok(None) };
                let (objects, tuning) =
                    (Objects::in_directory(&own)?, Tuning { writers: 0, ..EMBEDDED });
                Self::assemble(Arc::new(sqlite), db, objects, tuning, &place, own).map(Some)
            };
            open().map_err(|cause| cause.in_store(&place))
        });
        match read_only.await? {
            Some(store) => Ok(store),
            None => Self::open(directory).await,
        }
    }

    pub(crate) fn assemble(
        database: Arc<dyn Database>,
        writer: Box<dyn Db>,
        objects: Objects,
        tuning: Tuning,
        place: &str,
        directory: PathBuf,
    ) -> Result<Self, Cause> {
        let (bells, writers) = (Arc::<Bells>::default(), Pool::new(&database, 0, tuning.writers));
        writers.put_back(writer);
        let inner = Inner {
            readers: Pool::new(&database, tuning.readers, tuning.idle_readers),
            committer: Committer::start(writers, tuning.writers, place, bells.clone())?,
            objects,
            bells,
            tuning,
            place: place.into(),
            directory,
        };
        Ok(Self { inner: Arc::new(inner), lease: None })
    }

    /// Whether a store was ever opened in this directory.
    pub fn exists(directory: &Path) -> bool {
        directory.join(sqlite::FILE).is_file()
    }
}
