//! The files of large batches, in a directory or a bucket.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use crate::body::{Body, FOLDER, Place};
use crate::breaker::Breaker;
use crate::error::{Cause, with_root};
use crate::{Error, Version, blocking};

/// From here on a file's own sync costs less than writing the bytes twice, through the database's log.
const OWN_FILE_BYTES: usize = 256 << 10;
/// How long a bucket may take to answer, and a second more for each MiB.
const PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Objects {
    files: Arc<dyn ObjectStore>,
    /// None for a bucket.
    directory: Option<PathBuf>,
    place: String,
    breaker: Breaker,
}

impl Objects {
    pub(crate) fn in_directory(directory: &Path) -> Result<Self, Cause> {
        let files = Arc::new(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true));
        let place = directory.display().to_string();
        Ok(Self { directory: Some(directory.into()), ..Self::in_bucket(files, place) })
    }

    pub(crate) fn in_bucket(files: Arc<dyn ObjectStore>, place: String) -> Self {
        Self { files, directory: None, place, breaker: Breaker::default() }
    }

    pub(crate) async fn prepare(&self, bytes: Bytes) -> Result<Body, Error> {
        let (length, checksum) = (bytes.len() as u64, xxh3_64(&bytes));
        if bytes.len() < OWN_FILE_BYTES {
            return Ok(Body { length, checksum, place: Place::Inline(bytes) });
        }
        let name = format!("{FOLDER}/{}", Version::unique());
        self.put(&name, bytes).await?;
        Ok(Body { length, checksum, place: Place::Object(name) })
    }

    pub(crate) async fn read(&self, body: Body) -> Result<Bytes, Error> {
        let missing = |name| Cause::Damaged(format!("the file {name} is missing"));
        let bytes = match &body.place {
            Place::Inline(bytes) => Ok(bytes.clone()),
            Place::Object(name) => self.get(name, body.length).await?.ok_or_else(|| missing(name)),
        };
        let verified = bytes.and_then(|bytes| body.verify(&bytes).map(|()| bytes));
        verified.map_err(|cause| cause.in_store(&self.place))
    }

    pub(crate) async fn put(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        self.call(bytes.len() as u64, self.files.put(&name.into(), bytes.into())).await.map(drop)
    }

    pub(crate) async fn get(&self, name: &str, length: u64) -> Result<Option<Bytes>, Error> {
        let get = async {
            match self.files.get(&name.into()).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        };
        self.call(length, get).await
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<(), Error> {
        match &self.directory {
            // object_store refuses the name of an unfinished file.
            Some(directory) => {
                let (path, place) = (directory.join(name), self.place.clone());
                let remove = move || fs::remove_file(path).map_err(Cause::from);
                blocking(move || remove().map_err(|cause| cause.in_store(&place))).await
            }
            None => self.call(0, self.files.delete(&name.into())).await,
        }
    }

    /// A file that stays behind only takes space, so failing to remove it fails nothing.
    pub(crate) async fn remove(&self, name: &str) {
        self.delete(name).await.ok();
    }

    /// The names of all files of batches, also of unfinished ones.
    pub(crate) async fn names(&self) -> Result<Vec<String>, Error> {
        if let Some(directory) = &self.directory {
            let (folder, place) = (directory.join(FOLDER), self.place.clone());
            let name = |entry: fs::DirEntry| format!("{FOLDER}/{}", entry.file_name().display());
            let list = move || fs::read_dir(folder)?.map(|entry| Ok(name(entry?))).collect();
            return blocking(move || Result::map_err(list(), |it: Cause| it.in_store(&place)))
                .await;
        }
        let (mut listing, mut names) = (self.files.list(Some(&FOLDER.into())), Vec::new());
        while let Some(meta) = self.call(0, async { listing.next().await.transpose() }).await? {
            names.push(meta.location.into());
        }
        Ok(names)
    }

    async fn call<T>(
        &self,
        bytes: u64,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Error> {
        let call = async {
            if self.directory.is_some() {
                return Ok(request.await?);
            }
            self.breaker.admit()?;
            let patience = PATIENCE + Duration::from_secs(bytes >> 20);
            match timeout(patience, request).await {
                Ok(Ok(answer)) => {
                    self.breaker.succeeded();
                    Ok(answer)
                }
                Ok(Err(error)) => Err(self.breaker.failed(with_root(&error))),
                Err(_) => Err(self.breaker.failed(format!("it gave no answer in {patience:?}"))),
            }
        };
        call.await.map_err(|cause: Cause| cause.in_store(&self.place))
    }
}
