//! The bytes of a batch: inside the transaction when small, in a file of their own when large.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Cause;

pub(crate) const FOLDER: &str = "batches";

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

impl Body {
    /// Fails unless these are its bytes.
    pub(crate) fn verify(&self, bytes: &[u8]) -> Result<(), Cause> {
        if bytes.len() as u64 == self.length && xxh3_64(bytes) == self.checksum {
            return Ok(());
        }
        Err(Cause::Damaged(match self.object() {
            Some(name) => format!("the file {name} does not match its checksum"),
            None => "a batch in the database does not match its checksum".into(),
        }))
    }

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
