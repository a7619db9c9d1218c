//! The server's errors, and what they mean for a stream.

use std::io;

use super::client::MAX_MESSAGE_BYTES;
use crate::source::Error;

/// The reasons of the server's errors that callers tell apart.
pub(super) mod reason {
    pub(crate) const IN_USE: &str = "SLOT_IN_USE";
    pub(crate) const UNDEFINED: &str = "OBJECT_MISSING";
    pub(crate) const DUPLICATE: &str = "OBJECT_EXISTS";
    pub(crate) const FILE_MISSING: &str = "WAL_REMOVED";
    pub(crate) const DENIED: &str = "PERMISSION_DENIED";
    pub(crate) const LOGIN: &str = "LOGIN_FAILED";
    pub(crate) const LOCKED: &str = "TABLE_LOCKED";
}

/// Reads an ErrorResponse.
pub(super) fn server_error(body: &[u8]) -> Error {
    let field = |tag: u8| {
        let text = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[tag]));
        text.map(String::from_utf8_lossy)
    };
    let parts: Vec<_> = [b'M', b'D', b'H'].into_iter().filter_map(field).collect();
    let parts: Vec<_> = parts.iter().map(|part| part.trim_end_matches('.')).collect();
    let message = format!("PostgreSQL says: {}", parts.join(". "));
    let code = field(b'C').unwrap_or_default();
    match (code.get(..2).unwrap_or_default(), &*code) {
        (_, "55006") => Error { reason: reason::IN_USE, ..Error::unavailable(message) },
        (_, "55P03") => Error { reason: reason::LOCKED, ..Error::unavailable(message) },
        (_, "58P01") => Error::refused(reason::FILE_MISSING, message),
        (_, "42704") => Error::refused(reason::UNDEFINED, message),
        (_, "42710" | "23505") => Error::refused(reason::DUPLICATE, message),
        (_, "42501") => Error::refused(reason::DENIED, message),
        (_, "22021") => Error::refused(
            "BAD_ENCODING",
            format!(
                "{message}; mend that text, and if it is in the log recover at the most recent position (--recover=now)"
            ),
        ),
        ("28" | "3D", _) => Error::refused(reason::LOGIN, message),
        ("08" | "40" | "53" | "57" | "58" | "72", _) => Error::unavailable(message),
        _ => Error::refused("SOURCE_REFUSED", message),
    }
}

#[cold]
pub(super) fn malformed(what: &str) -> Error {
    Error::refused("PROTOCOL_ERROR", format!("the server sent {what} that is not PostgreSQL's"))
}

pub(super) fn oversized() -> Error {
    let message = format!(
        "a row takes more than {} MiB as text; shorten it, or leave its largest column out of the \
         publication",
        MAX_MESSAGE_BYTES >> 20
    );
    Error::refused("ROW_TOO_LARGE", message)
}

pub(super) fn lost(error: io::Error) -> Error {
    Error::unavailable(format!("the connection to PostgreSQL was lost: {error}"))
}
