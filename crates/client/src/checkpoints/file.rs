//! Checkpoints as files in a folder.
//!
//! A file holds the line `rowonce-checkpoint-file 1`, a line with the XXH3 checksum of all that
//! follows, a line with the key as a JSON string, and the value.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rowonce_transport::async_trait;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{CheckpointError, Checkpoints};

const FORMAT_LINE: &str = "rowonce-checkpoint-file ";
const FORMAT: u32 = 1;
const EXTENSION: &str = "checkpoint";

/// Checkpoints in a folder on a local disk, one file each. Several processes may share it.
#[derive(Clone, Debug)]
pub struct FileCheckpoints {
    folder: PathBuf,
}

impl FileCheckpoints {
    /// Uses this folder, which the first save creates.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        let folder = self.folder.clone();
        let explain = |error| format!("cannot use the checkpoints in {:?}: {error}", self.folder);
        Ok(tokio::task::spawn_blocking(move || work(&folder)).await?.map_err(explain)?)
    }
}

#[async_trait]
impl Checkpoints for FileCheckpoints {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        let name = file_name(key);
        self.run(move |folder| Ok(read(&folder.join(name))?.map(|(_, value)| value))).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        let mut keys = self.run(all_keys).await?;
        keys.retain(|key| key.starts_with(prefix));
        keys.sort();
        Ok(keys)
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        let (name, expected) = (file_name(key), expected.map(<[u8]>::to_vec));
        let content = new.map(|value| encode(key, value));
        self.run(move |folder| {
            create_folder(folder)?;
            let lock = File::create(folder.join("lock"))?;
            lock.lock()?;
            let path = folder.join(name);
            if read(&path)?.map(|(_, value)| value) != expected {
                return Ok(false);
            }
            match content {
                Some(content) => replace(&path, &content)?,
                None if expected.is_some() => fs::remove_file(path)?,
                None => {}
            }
            sync_folder(folder).map(|()| true)
        })
        .await
    }
}

/// Readable, yet unique and short on any file system.
fn file_name(key: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    let hint: String = key.chars().take(80).map(plain).collect();
    format!("{hint}-{:032x}.{EXTENSION}", xxh3_128(key.as_bytes()))
}

fn encode(key: &str, value: &[u8]) -> Vec<u8> {
    let body = [serde_json::Value::from(key).to_string().as_bytes(), b"\n", value].concat();
    [format!("{FORMAT_LINE}{FORMAT}\n{:016x}\n", xxh3_64(&body)).into_bytes(), body].concat()
}

fn read(path: &Path) -> io::Result<Option<(String, Vec<u8>)>> {
    let content = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        content => content?,
    };
    let damaged = || io::Error::other(format!("{path:?} is damaged; restore it from a copy"));
    let (first, rest) = split_line(&content).ok_or_else(damaged)?;
    let format = first.strip_prefix(FORMAT_LINE).and_then(|format| format.parse::<u32>().ok());
    if format.ok_or_else(damaged)? > FORMAT {
        return Err(io::Error::other(format!("{path:?} has a newer format; upgrade rowonce")));
    }
    let (checksum, body) = split_line(rest).ok_or_else(damaged)?;
    let is_intact = u64::from_str_radix(checksum, 16) == Ok(xxh3_64(body));
    let (key, value) = split_line(body).filter(|_| is_intact).ok_or_else(damaged)?;
    Ok(Some((serde_json::from_str(key)?, value.to_vec())))
}

fn split_line(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

fn all_keys(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut keys = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            keys.extend(read(&path)?.map(|(key, _)| key));
        }
    }
    Ok(keys)
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(temporary, path)
}

/// A new folder survives a power cut only once its parent is synced.
fn create_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing: Vec<_> = folder.ancestors().take_while(|path| !path.exists()).collect();
    fs::create_dir_all(&folder)?;
    missing.into_iter().filter_map(Path::parent).try_for_each(sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
