//! Opens a view of one table at a known place in the log.

use std::sync::Arc;
use std::time::Duration;

use rowonce_transport::async_trait;
use tokio::sync::mpsc;

use super::Mysql;
use super::catalog::{self, Described};
use super::copy::Copier;
use super::session::{Session, quote_table};
use super::value::Charsets;
use crate::source::{Copy, Error, ErrorKind, Piece, Result, Snapshot, Table, TableId};

const BEGIN: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

pub(super) struct TableSnapshot {
    session: Session,
    order: u64,
    described: Described,
    charsets: Arc<Charsets>,
    chunk_rows: u64,
}

impl TableSnapshot {
    pub(super) async fn open(source: &Mysql, table: &TableId) -> Result<Self> {
        let (mut session, uses_gtids) =
            (Session::open(&source.connection).await?, source.options.uses_gtids);
        session.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        let has_snapshots = describe(&mut session, table).await?.has_snapshots;
        // Reading from the table keeps DDL away from it until the snapshot ends.
        let touch = format!("SELECT 1 FROM {} LIMIT 0", quote_table(table));
        let order = if !has_snapshots {
            lock(&mut session, table).await?;
            session.end_of_log(uses_gtids).await?.order()
        } else if session.is_mariadb {
            begin_on_mariadb(&mut session, &touch, uses_gtids).await?
        } else {
            // While nobody can write to this table, any place in the log is right for it.
            let mut guard = Session::open(&source.connection).await?;
            session.execute("SET lock_wait_timeout = 1").await?;
            lock(&mut guard, table).await?;
            session.execute(BEGIN).await?;
            session.execute(&touch).await?;
            let order = guard.end_of_log(uses_gtids).await?.order();
            // That this succeeds shows that the lock was held throughout.
            guard.execute("UNLOCK TABLES").await?;
            order
        };
        let described = describe(&mut session, table).await?;
        if described.has_snapshots != has_snapshots {
            return Err(Error::unavailable(format!("{table} has just changed its engine")));
        }
        let (charsets, chunk_rows) = (source.charsets.clone(), source.scope.chunk_rows.max(1));
        Ok(Self { session, order, described, charsets, chunk_rows })
    }

    /// One query sees one moment, in any engine and without a lock of ours.
    pub(super) async fn open_for_reading(source: &Mysql, table: &TableId) -> Result<Self> {
        let mut session = Session::open(&source.connection).await?;
        session.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        session.execute("START TRANSACTION READ ONLY").await?;
        // The catalog tells a missing table more clearly than this, which keeps DDL away.
        let touched =
            session.execute(&format!("SELECT 1 FROM {} LIMIT 0", quote_table(table))).await;
        let mut described = describe(&mut session, table).await?;
        touched?;
        (described.is_key_ordered, described.table.problem) = (false, None);
        described.table.warnings.clear();
        Ok(Self { session, order: 0, described, charsets: source.charsets.clone(), chunk_rows: 1 })
    }
}

#[async_trait]
impl Snapshot for TableSnapshot {
    fn order(&self) -> u64 {
        self.order
    }

    fn table(&self) -> &Table {
        &self.described.table
    }

    async fn copy(mut self: Box<Self>, copy: Copy, out: mpsc::Sender<Piece>) -> Result<()> {
        let Self { session, described, charsets, chunk_rows, .. } = &mut *self;
        // A filter may pass over many rows before it finds one.
        session.patience = Duration::from_secs(3600);
        let copier = Copier::new(session, described, charsets, &copy).await?;
        tokio::select! {
            outcome = copier.run(session, *chunk_rows, copy.resume.as_deref(), &out) => outcome,
            () = out.closed() => Ok(()),
        }
    }
}

async fn describe(session: &mut Session, table: &TableId) -> Result<Described> {
    let listed = catalog::list(session, Some(table)).await?;
    catalog::describe(session, &listed).await?.pop().ok_or_else(|| {
        let message = format!("{table} does not exist, or the user has no right to it");
        Error::refused("TABLE_MISSING", message)
    })
}

/// New writers queue behind a lock that waits, so it gives up after a second.
async fn lock(session: &mut Session, table: &TableId) -> Result<()> {
    session.execute("SET lock_wait_timeout = 1").await?;
    let outcome = session.execute(&format!("LOCK TABLES {} READ", quote_table(table))).await;
    outcome.map_err(|error| {
        let way_out = match error.kind {
            ErrorKind::Unavailable => "that needs a moment without an open write to it",
            _ => "grant the user SELECT and LOCK TABLES on its database",
        };
        Error {
            message: format!("cannot lock {table} for its snapshot: {error}; {way_out}"),
            ..error
        }
    })
}

/// MariaDB tells a snapshot's place in the log, so it needs no lock.
async fn begin_on_mariadb(session: &mut Session, touch: &str, uses_gtids: bool) -> Result<u64> {
    const STATUS: &str = "SHOW SESSION STATUS LIKE 'binlog\\_snapshot\\_%'";
    // The server answers from one buffer for all sessions, so we take turns and ask twice.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

    // The log is written a moment before its transactions can be seen.
    let least = session.end_of_log(uses_gtids).await?.order();
    for _ in 0..100 {
        session.execute(BEGIN).await?;
        session.execute(touch).await?;
        let turn = TURN.lock().await;
        let (status, again) = (session.query::<2>(STATUS).await?, session.query(STATUS).await?);
        drop(turn);
        if let [[_, file], [_, offset]] = &status[..]
            && status == again
        {
            let offset = offset.parse().unwrap_or(0);
            let order = session.mariadb_or_file_place(file, offset, uses_gtids).await?.order();
            if order >= least {
                return Ok(order);
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Err(Error::unavailable("the server's snapshots lag behind its binary log"))
}
