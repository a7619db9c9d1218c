//! The store's SQL, written once for SQLite and PostgreSQL.

mod db;
mod log;
mod read;
mod write;

pub(crate) use db::{Access, Database, Db, Row, Take, Value, params};
pub(crate) use read::{
    body, find_time, get, head, is_pinned, is_used, list, marks, meta, ordinals, parse_body,
    read_log, staged_body, uncompacted, verified_record,
};
pub(crate) use write::{Applied, commit};

use crate::FORMAT;
use crate::error::Cause;

/// In SQLite's dialect.
pub(crate) const SCHEMA: &str = include_str!("schema.sql");

pub(crate) fn check_format(db: &dyn Db) -> Result<(), Cause> {
    accept_format(meta(db, "format")?)
}

fn accept_format(found: Option<i64>) -> Result<(), Cause> {
    match found {
        Some(found) if found > FORMAT.into() => Err(Cause::NewerFormat(found)),
        Some(_) => Ok(()),
        None => Err(Cause::Damaged("it does not say which format it has".into())),
    }
}

/// Sorts after every key that starts with `prefix`.
fn prefix_end(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

/// Covers the key too, so that a damaged index cannot pass one record off as another.
fn record_checksum(key: &str, value: &[u8]) -> u64 {
    use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
    xxh3_64_with_seed(value, xxh3_64(key.as_bytes()))
}
