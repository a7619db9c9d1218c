//! SQLite as the database of a store.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, MAIN_DB, OptionalExtension, ToSql, params_from_iter};

use crate::FORMAT;
use crate::error::Cause;
use crate::sql::{Access, Database, Db, Row, SCHEMA, Take, Value, check_format, meta, params};
use crate::txn::now_micros;

pub(crate) const FILE: &str = "store.sqlite";
/// How long another process may hold the write lock before we give up.
const LOCK_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Sqlite {
    /// A path, or the URI of a store that can only be read.
    file: PathBuf,
}

/// With the connection that opened it, which is fit for more.
type Opened = (Sqlite, Box<dyn Db>);

impl Sqlite {
    /// Creates the tables of a new store.
    pub(crate) fn open(directory: &Path) -> Result<Opened, Cause> {
        create_directory(directory)?;
        // Absolute, since SQLite would read a path that starts with `file:` as a URI.
        let sqlite = Self { file: std::path::absolute(directory)?.join(FILE) };
        let started = Instant::now();
        loop {
            match sqlite.prepare() {
                // When two processes turn on WAL at once, SQLite fails one without letting it wait.
                Err(cause)
                    if cause.sqlite_code() == Some(ErrorCode::DatabaseBusy)
                        && started.elapsed() < LOCK_WAIT =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return Ok((sqlite, Box::new(result?))),
            }
        }
    }

    /// Opens a store that may not be written, and leaves no trace in it. `None` if it may be.
    pub(crate) fn open_read_only(directory: &Path) -> Result<Option<Opened>, Cause> {
        let file = std::path::absolute(directory)?.join(FILE);
        if is_writable(directory, &file)? {
            return Ok(None);
        }
        // Even a reader would create the log's files. Without them, no process has the store open.
        let has_log = directory.join(format!("{FILE}-wal")).exists();
        let bytes = file.as_os_str().as_encoded_bytes().iter();
        let path: String = bytes.map(|byte| format!("%{byte:02X}")).collect();
        let uri = format!("file:{path}?mode=ro&immutable={}", u8::from(!has_log));
        let sqlite = Self { file: uri.into() };
        let db = sqlite.connect()?;
        match has_tables(&*db)? {
            true => Ok(Some((sqlite, db))),
            false => Err(Cause::Damaged(format!("{FILE} is empty"))),
        }
    }

    fn prepare(&self) -> Result<Connection, Cause> {
        let connection = self.connection()?;
        let db: &dyn Db = &connection;
        // Checked first, so that a store of a newer format is left untouched.
        let exists = has_tables(db)?;
        // `auto_vacuum` takes effect only on a new file.
        if !exists {
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        if !exists {
            db.within(Access::Alone, || {
                if has_tables(db)? {
                    return Ok(());
                }
                connection.execute_batch(SCHEMA)?;
                db.execute("INSERT INTO meta VALUES ('format', ?1)", params![i64::from(FORMAT)])
            })?;
        }
        Ok(connection)
    }

    fn connection(&self) -> Result<Connection, Cause> {
        let db = Connection::open(&self.file)?;
        db.busy_timeout(LOCK_WAIT)?;
        db.set_prepared_statement_cache_capacity(64);
        // `fullfsync` is what really syncs on macOS.
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864",
        )?;
        Ok(db)
    }
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Db>, Cause> {
        Ok(Box::new(self.connection()?))
    }
}

impl Db for Connection {
    fn begin(&self, access: Access) -> Result<(), Cause> {
        match access {
            Access::Snapshot | Access::Survey => Db::execute(self, "BEGIN", &[]),
            Access::Commit(_) | Access::Alone => Db::execute(self, "BEGIN IMMEDIATE", &[]),
        }
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<(), Cause> {
        self.prepare_cached(sql)?.execute(params_from_iter(params))?;
        Ok(())
    }

    fn each(&self, sql: &str, params: &[Value], take: Take) -> Result<(), Cause> {
        let mut query = self.prepare_cached(sql)?;
        let mut rows = query.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }

    fn end(&self, sql: &str) -> Result<(), Cause> {
        Db::execute(self, sql, &[])
    }

    fn now_micros(&self) -> Result<i64, Cause> {
        Ok(now_micros())
    }

    fn format_and_now(&self) -> Result<(Option<i64>, i64), Cause> {
        Ok((meta(self, "format")?, now_micros()))
    }

    fn shrink(&self, spare_pages: i64) -> Result<(), Cause> {
        let free = self.pragma_query_value(None, "freelist_count", |row| row.get(0));
        let surplus = free.optional()?.unwrap_or(0i64) - spare_pages;
        if surplus > 0 {
            // Each step frees one page, so the rows must be drained.
            self.pragma(None, "incremental_vacuum", surplus, |_| Ok(()))?;
        }
        Ok(())
    }

    fn inspect(&self) -> Result<Vec<String>, Cause> {
        let db: &dyn Db = self;
        let findings = db.all("PRAGMA integrity_check", &[], |row| Ok(row.text(0)?.to_owned()))?;
        Ok(findings.iter().filter(|it| *it != "ok").map(|it| format!("{FILE}: {it}")).collect())
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(assign)
    }
}

impl Row for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Result<Value<'_>, Cause> {
        match self.get_ref(column)? {
            ValueRef::Null => Ok(Value::Null),
            ValueRef::Integer(number) => Ok(Value::Integer(number)),
            ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes)),
            other => other.as_str().map(Value::Text).map_err(|_| Cause::mistyped()),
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

fn is_writable(directory: &Path, file: &Path) -> Result<bool, Cause> {
    // Nothing else would keep root out of a copy that was protected on purpose.
    for path in [directory, file] {
        if fs::metadata(path)?.permissions().readonly() {
            return Ok(false);
        }
    }
    let db = Connection::open(file)?;
    db.busy_timeout(LOCK_WAIT)?;
    if db.is_readonly(MAIN_DB)? {
        return Ok(false);
    }
    let failure = has_tables(&db).err().and_then(|cause| cause.sqlite_code());
    Ok(!matches!(failure, Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen)))
}

/// Whether the database is set up. Fails if it is, but not in a format that we read.
fn has_tables(db: &dyn Db) -> Result<bool, Cause> {
    let count = "SELECT count(*), count(*) FILTER (WHERE name = 'meta') FROM sqlite_schema";
    match db.one(count, &[], |row| Ok((row.signed(0)?, row.signed(1)?)))?.unwrap_or_default() {
        (0, _) => Ok(false),
        (_, 0) => Err(Cause::Damaged(format!("{FILE} is some other program's database"))),
        _ => check_format(db).map(|()| true),
    }
}
