//! The small files that people type or save: schemas, declarations and secrets.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// More than 10,000 described columns take.
pub const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Reads one without its byte order mark. PowerShell saves a command's output as UTF-16.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            MAX_TEXT_BYTES >> 20
        )));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is neither UTF-8 nor UTF-16; save it as UTF-8")),
    }
}
