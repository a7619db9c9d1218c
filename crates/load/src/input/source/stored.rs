//! The bytes of a file, a copy, a pipe or an object, before they are decoded.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Reader;
use super::object::Object;
use super::pipe::Pipe;
use super::spool::{Region, Spool};
use crate::input::InputError;

#[derive(Clone)]
pub(super) enum Stored {
    File { len: u64, modified: Option<SystemTime> },
    Spooled(Region),
    Pipe(Arc<Pipe>),
    Object(Arc<Object>),
}

/// Reads any part of a source, and fails if the source has changed. Cheap to clone.
#[derive(Clone)]
pub(in crate::input) struct Ranges(Arc<OpenRanges>);

struct OpenRanges {
    path: PathBuf,
    stored: Stored,
    file: Option<Mutex<File>>,
}

impl Stored {
    pub(super) fn len(&self) -> u64 {
        match self {
            Self::File { len, .. } => *len,
            Self::Spooled(region) => region.len(),
            Self::Pipe(pipe) => pipe.len(),
            Self::Object(object) => object.len(),
        }
    }

    /// Whether all of it is on this machine from the start.
    pub(super) fn is_at_hand(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Spooled(_))
    }

    pub(super) fn reader(&self, path: &Path, offset: u64) -> Result<Reader, InputError> {
        Ok(match self {
            Self::File { .. } => Box::new(open(path, offset)?),
            Self::Spooled(region) => Box::new(region.behind(offset)),
            Self::Pipe(pipe) => Box::new(pipe.reader(offset)),
            Self::Object(object) => Box::new(object.reader(offset..object.len())),
        })
    }

    pub(super) fn ranges(&self, path: &Path) -> Result<Ranges, InputError> {
        let file = matches!(self, Self::File { .. }).then(|| open(path, 0)).transpose()?;
        let (path, stored, file) = (path.into(), self.clone(), file.map(Mutex::new));
        Ok(Ranges(Arc::new(OpenRanges { path, stored, file })))
    }
}

impl Ranges {
    /// All that a spool has been given so far.
    pub(in crate::input) fn spooled(spool: &Spool) -> Self {
        let (path, stored) = ("a temporary file".into(), Stored::Spooled(spool.whole()));
        Self(Arc::new(OpenRanges { path, stored, file: None }))
    }

    pub(in crate::input) fn len(&self) -> u64 {
        self.0.stored.len()
    }

    /// The caller bounds the length. A range outside the source means that it is damaged.
    pub(in crate::input) fn read(&self, range: Range<u64>) -> Result<Bytes, InputError> {
        let path = || self.0.path.clone();
        if range.start > range.end || range.end > self.len() {
            let problem = "it refers to bytes beyond its end".into();
            return Err(InputError::Damaged { path: path(), problem });
        }
        let length = range.end - range.start;
        let mut bytes = Vec::with_capacity(length as usize);
        match self.0.append(range, &mut bytes) {
            Ok(true) if bytes.len() as u64 == length => Ok(bytes.into()),
            Ok(_) => Err(InputError::Changed { path: path() }),
            Err(error) => {
                Err(error.downcast().unwrap_or_else(|error| InputError::Io { path: path(), error }))
            }
        }
    }
}

impl OpenRanges {
    /// Returns whether the source is still what it was.
    fn append(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let length = range.end - range.start;
        match &self.stored {
            Stored::Spooled(region) => {
                region.behind(range.start).take(length).read_to_end(bytes)?
            }
            Stored::Pipe(pipe) => pipe.reader(range.start).take(length).read_to_end(bytes)?,
            Stored::Object(object) => object.reader(range).read_to_end(bytes)?,
            Stored::File { len, modified } => {
                let mut file = self.file.as_ref().expect("a file is opened with its ranges").lock();
                file.seek(SeekFrom::Start(range.start))?;
                (&*file).take(length).read_to_end(bytes)?;
                let now = file.metadata()?;
                return Ok(now.len() == *len && now.modified().ok() == *modified);
            }
        };
        Ok(true)
    }
}

fn open(path: &Path, offset: u64) -> Result<File, InputError> {
    let opened =
        File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    opened.map_err(|error| InputError::Io { path: path.into(), error })
}
