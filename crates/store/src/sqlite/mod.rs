//! The SQLite database of a store: opening it, and its connections.

mod log;
mod read;
mod write;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub(crate) use read::{
    body, find_time, get, head, is_used, list, marks, read_log, staged_body, uncompacted,
};
pub(crate) use write::{Applied, commit};

use crate::error::Cause;
use crate::{Error, FORMAT};

pub(crate) const FILE: &str = "store.sqlite";
/// How long another process may hold the write lock before we give up.
const LOCK_WAIT: Duration = Duration::from_secs(30);
const MAX_IDLE_READERS: usize = 4;

/// Opens the writing connection, and creates the tables of a new store.
pub(crate) fn open(directory: &Path) -> Result<Connection, Error> {
    let started = Instant::now();
    loop {
        match prepare(directory) {
            // When two processes turn on WAL at once, SQLite fails one without letting it wait.
            Err(cause)
                if cause.sqlite_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result.map_err(|cause| cause.in_store(directory)),
        }
    }
}

/// Creates a directory and its parents so that they outlast a power cut.
pub(crate) fn create_directory(directory: &Path) -> io::Result<()> {
    let directory = std::path::absolute(directory)?;
    let missing = directory.ancestors().take_while(|path| !path.is_dir()).count();
    fs::create_dir_all(&directory)?;
    // Windows cannot open a directory as a file, and journals its metadata anyway.
    let mut parents = directory.ancestors().skip(1).take(if cfg!(unix) { missing } else { 0 });
    parents.try_for_each(|parent| File::open(parent)?.sync_all())
}

/// Connections for queries, each used by one thread at a time.
pub(crate) struct Readers {
    directory: Arc<Path>,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub(crate) fn new(directory: Arc<Path>) -> Self {
        Self { directory, idle: Mutex::default() }
    }

    /// Runs queries against one snapshot.
    pub(crate) fn run<T>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, Error> {
        let run = || {
            let reused = self.idle.lock().pop();
            let mut db = reused.map_or_else(|| connect(&self.directory), Ok)?;
            let result = query(&*db.transaction()?)?;
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE_READERS {
                idle.push(db);
            }
            Ok(result)
        };
        run().map_err(|cause: Cause| cause.in_store(&self.directory))
    }
}

fn connect(directory: &Path) -> Result<Connection, Cause> {
    // Absolute, since SQLite would read a path that starts with `file:` as a URI.
    let db = Connection::open(std::path::absolute(directory)?.join(FILE))?;
    db.busy_timeout(LOCK_WAIT)?;
    db.set_prepared_statement_cache_capacity(48);
    Ok(db)
}

fn prepare(directory: &Path) -> Result<Connection, Cause> {
    create_directory(directory)?;
    let mut db = connect(directory)?;
    // Checked first, so that a store of a newer format is left untouched.
    let exists = has_tables(&db)?;
    // `auto_vacuum` takes effect only on a new file. `fullfsync` is what really syncs on macOS.
    if !exists {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 67108864",
    )?;
    if !exists {
        let txn = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if !has_tables(&txn)? {
            txn.execute_batch(include_str!("schema.sql"))?;
            txn.execute("INSERT INTO meta VALUES ('format', ?1)", [FORMAT])?;
        }
        txn.commit()?;
    }
    Ok(db)
}

/// Whether the database is set up. Fails if it is, but not in a format that we read.
fn has_tables(db: &Connection) -> Result<bool, Cause> {
    let count = "SELECT count(*), count(*) FILTER (WHERE name = 'meta') FROM sqlite_schema";
    match db.query_row(count, [], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))? {
        (0, _) => Ok(false),
        (_, 0) => Err(Cause::Damaged(format!("{FILE} is some other program's database"))),
        _ => check_format(db).map(|()| true),
    }
}

fn check_format(db: &Connection) -> Result<(), Cause> {
    let mut query = db.prepare_cached("SELECT max(value) FROM meta WHERE name = 'format'")?;
    match query.query_row([], |row| row.get::<_, i64>(0))? {
        found if found > FORMAT.into() => Err(Cause::NewerFormat(found)),
        _ => Ok(()),
    }
}

/// SQL has no unsigned numbers. Counts stay far below 2^63, and checksums keep their bits.
fn signed(number: u64) -> i64 {
    number.cast_signed()
}

fn unsigned(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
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
