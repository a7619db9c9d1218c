//! What a server must be like to hold a store, and the tables in its dialect.

use tokio_postgres::{Client, Error, SimpleQueryMessage};

use super::session::Session;
use crate::FORMAT;
use crate::error::Cause;
use crate::sql::{Access, Db, SCHEMA, check_format, params};
use crate::txn::now_micros;

const MAX_CLOCK_SKEW_MICROS: i64 = 10_000_000;

/// Every query has an index, and a plan that was made while the tables were empty must use it.
/// Setting `synchronous_commit` to itself keeps a reload from lowering it for this session.
const SESSION: &str = "
    SET search_path = rowonce; SET statement_timeout = 0; SET lock_timeout = '1500ms';
    SET idle_in_transaction_session_timeout = '30s'; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('fsync'),
        set_config('synchronous_commit', current_setting('synchronous_commit'), false),
        current_setting('full_page_writes'), current_setting('synchronous_standby_names') <> ''";

/// Returns the id of the session's process, or what is wrong with the server.
pub(super) async fn begin_session(client: &Client) -> Result<Result<i32, Cause>, Error> {
    let messages = client.simple_query(SESSION).await?;
    let row = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    let problem = match [0, 1, 2, 3, 4, 5].map(|column| row.and_then(|row| row.get(column))) {
        [_, Some("t"), ..] => "it is a standby; give the URL of the primary",
        [_, _, Some("off"), ..] => {
            "fsync is off, so a power cut could lose acknowledged rows; set fsync = on in \
             postgresql.conf"
        }
        [_, _, _, Some("off"), ..] => {
            "synchronous_commit is off, so a crash could lose acknowledged rows; set it to on, as \
             by ALTER DATABASE name SET synchronous_commit = on"
        }
        [.., Some("local"), _, Some("t")] => {
            "synchronous_commit is local, so a failover to its synchronous standby could lose \
             acknowledged rows; set it to on, as by ALTER DATABASE name SET synchronous_commit = on"
        }
        [.., Some("off"), _] => {
            "full_page_writes is off, so a power cut could tear pages with acknowledged rows; set \
             full_page_writes = on in postgresql.conf"
        }
        [pid, ..] => return Ok(pid.and_then(|pid| pid.parse().ok()).ok_or_else(Cause::mistyped)),
    };
    Ok(Err(Cause::Unsuitable(problem.into())))
}

pub(super) fn create_or_check(session: &Session) -> Result<(), Cause> {
    let db: &dyn Db = session;
    let (before, theirs, after) = (now_micros(), db.now_micros()?, now_micros());
    let skew = (before - theirs).max(theirs - after);
    if skew > MAX_CLOCK_SKEW_MICROS {
        return Err(Cause::Unsuitable(format!(
            "its clock and this machine's are {} s apart; set both by NTP",
            skew / 1_000_000
        )));
    }
    if !has_tables(db)? {
        let create = || if has_tables(db)? { Ok(()) } else { create(session) };
        db.within(Access::Alone, create).map_err(|cause| match cause {
            Cause::Unsuitable(problem) => Cause::Unsuitable(format!(
                "{problem}; give the user CREATE on the database, or an empty schema named rowonce"
            )),
            other => other,
        })?;
    }
    check_format(db)
}

pub(super) fn has_tables(db: &dyn Db) -> Result<bool, Cause> {
    db.exists("SELECT 1 FROM pg_tables WHERE schemaname = 'rowonce' AND tablename = 'meta'", &[])
}

fn create(session: &Session) -> Result<(), Cause> {
    let db: &dyn Db = session;
    // Even with IF NOT EXISTS, it would take a right that the schema's owner may lack.
    if !db.exists("SELECT 1 FROM pg_namespace WHERE nspname = 'rowonce'", &[])? {
        session.script("CREATE SCHEMA rowonce")?;
    }
    // Keys sort by their bytes, and may hold what TEXT cannot.
    let dialect = [
        ("key TEXT", "key BYTEA"),
        (" TEXT", " TEXT COLLATE \"C\""),
        (" BLOB", " BYTEA"),
        (" WITHOUT ROWID", ""),
        ("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    ];
    session
        .script(&dialect.iter().fold(SCHEMA.to_owned(), |sql, (from, to)| sql.replace(from, to)))?;
    // Most bodies are gone within a minute, so compressing them would cost more than it saves.
    session.script("ALTER TABLE batches ALTER COLUMN body SET STORAGE EXTERNAL")?;
    db.execute("INSERT INTO meta VALUES ('format', ?1)", params![i64::from(FORMAT)])
}
