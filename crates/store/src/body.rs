//! The bytes of a batch: inside the transaction when small, in a file of their own when large.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::local::LocalFileSystem;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Cause;
use crate::{Error, Version, sqlite};

pub(crate) const FOLDER: &str = "batches";
/// From here on a file's own sync costs less than writing the bytes twice, through SQLite's log.
const OWN_FILE_BYTES: usize = 256 << 10;

/// A checksummed batch that a transaction can stage.
#[derive(Clone, Debug)]
pub struct Body {
    pub(crate) length: u64,
    pub(crate) checksum: u64,
    pub(crate) place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Inline(Bytes),
    Object(String),
}

pub(crate) struct Objects {
    files: LocalFileSystem,
    directory: PathBuf,
}

impl Body {
    pub(crate) fn object(&self) -> Option<&str> {
        match &self.place {
            Place::Inline(_) => None,
            Place::Object(name) => Some(name),
        }
    }
}

/// When a batch's file was begun, if this is the name of one or of its unfinished `NAME#1`.
pub(crate) fn created_micros(object: &str) -> Option<i64> {
    let id = object.strip_prefix(FOLDER)?.strip_prefix('/')?.split('#').next()?;
    let id = u128::from_str_radix(id, 16).ok().filter(|_| id.len() >= 30)?;
    (id >> 64).try_into().ok()
}

impl Objects {
    pub(crate) fn open(directory: &Path) -> Result<Self, Error> {
        let open = || -> Result<_, Cause> {
            sqlite::create_directory(&directory.join(FOLDER))?;
            Ok(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true))
        };
        let files = open().map_err(|cause| cause.in_store(directory))?;
        Ok(Self { files, directory: directory.into() })
    }

    pub(crate) async fn prepare(&self, bytes: Bytes) -> Result<Body, Error> {
        let (length, checksum) = (bytes.len() as u64, xxh3_64(&bytes));
        if bytes.len() < OWN_FILE_BYTES {
            return Ok(Body { length, checksum, place: Place::Inline(bytes) });
        }
        let name = format!("{FOLDER}/{}", Version::unique());
        let stored = self.files.put(&name.as_str().into(), bytes.into()).await;
        stored.map_err(|error| Cause::from(error).in_store(&self.directory))?;
        Ok(Body { length, checksum, place: Place::Object(name) })
    }

    pub(crate) async fn read(&self, body: Body) -> Result<Bytes, Error> {
        self.read_verified(body).await.map_err(|cause| cause.in_store(&self.directory))
    }

    /// A file that stays behind only takes space, so failing to remove it fails nothing.
    pub(crate) async fn remove(&self, name: &str) {
        self.files.delete(&name.into()).await.ok();
    }

    async fn read_verified(&self, body: Body) -> Result<Bytes, Cause> {
        let (bytes, what) = match body.place {
            Place::Inline(bytes) => (bytes, format!("a batch in {}", sqlite::FILE)),
            Place::Object(name) => match self.files.get(&name.as_str().into()).await {
                Err(object_store::Error::NotFound { .. }) => {
                    return Err(Cause::Damaged(format!("the file {name} is missing")));
                }
                found => (found?.bytes().await?, format!("the file {name}")),
            },
        };
        if bytes.len() as u64 != body.length || xxh3_64(&bytes) != body.checksum {
            return Err(Cause::Damaged(format!("{what} does not match its checksum")));
        }
        Ok(bytes)
    }
}
