//! Oracle as a source: flashback queries for snapshots, and LogMiner for the log.
//!
//! **It has never run against Oracle.** It is tested only over scripted rows, which stand in for a
//! server behind [`Session`].
//!
//! An order is a system change number (SCN). Commits that share one are fed as one transaction, so
//! a position never lies between them. The driver blocks, so every call runs on a thread of its own.

mod buffer;
mod catalog;
mod check;
mod ddl;
mod decode;
mod driver;
mod logs;
mod mine;
mod position;
pub mod redo;
mod select;
mod session;
mod snapshot;
mod spool;
mod types;
mod value;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rowonce_transport::async_trait;
use tokio::sync::{mpsc, oneshot};

pub use session::{Cells, Query, Session, server_error};

use self::catalog::Facts;
use super::{
    Check, Connection, Error, Feed, Position, Result, Scope, Snapshot, Source, Start, Table,
    TableId, TableReader,
};

/// An Oracle database, or one pluggable database. It has never run against Oracle.
pub struct Oracle {
    database: Arc<Database>,
    origin: String,
}

/// What is particular to an Oracle stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Whether CLOB, NCLOB and BLOB columns have their values, rather than NULL.
    pub streams_large_objects: bool,
}

/// How the log is read.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Open transactions go to temporary files once together they take more memory than this.
    pub memory_bytes: usize,
    /// The pause once the log has no more.
    pub poll: Duration,
}

/// What the threads of one source share.
struct Database {
    connect: Box<dyn Fn() -> Result<Box<dyn Session>> + Send + Sync>,
    /// Saves a login for each look at the catalog.
    idle: Mutex<Option<Box<dyn Session>>>,
    options: Options,
    scope: Scope,
    tuning: Tuning,
}

impl Oracle {
    /// The database whose service the connection names.
    pub fn new(connection: Connection, options: Options, scope: Scope) -> Self {
        let origin = format!("{}/{}", connection.address(), connection.database);
        let connect = move || driver::connect(&connection, "SERVICE_NAME");
        Self { origin, ..Self::with_sessions(connect, options, scope, Tuning::default()) }
    }

    /// One whose tables are only read, large objects included.
    pub(super) fn for_reading(connection: Connection, is_sid: bool, scope: Scope) -> Self {
        let keyword = if is_sid { "SID" } else { "SERVICE_NAME" };
        let connect = move || driver::connect(&connection, keyword);
        let options = Options { streams_large_objects: true };
        Self::with_sessions(connect, options, scope, Tuning::default())
    }

    /// The database that answers in the sessions that `connect` opens.
    pub fn with_sessions(
        connect: impl Fn() -> Result<Box<dyn Session>> + Send + Sync + 'static,
        options: Options,
        scope: Scope,
        tuning: Tuning,
    ) -> Self {
        let (connect, idle) = (Box::new(connect), Mutex::new(None));
        let database = Arc::new(Database { connect, idle, options, scope, tuning });
        Self { database, origin: String::new() }
    }

    async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Arc<Database>, &mut dyn Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.database.clone();
        on_thread(move || database.with_session(|session| job(&database, session))).await
    }
}

#[async_trait]
impl Source for Oracle {
    fn origin(&self) -> String {
        self.origin.clone()
    }

    async fn check(&self) -> Vec<Check> {
        let database = self.database.clone();
        let checks = on_thread(move || Ok(check::all(&database))).await;
        checks.unwrap_or_else(|error| check::without_login(&error))
    }

    async fn tables(&self) -> Result<Vec<Table>> {
        self.ask(|database, session| {
            let layouts = catalog::layouts(database, session, None)?;
            Ok(layouts.into_iter().map(|layout| layout.table).collect())
        })
        .await
    }

    async fn start(&self, start: &Start, saved: Option<&Position>) -> Result<Position> {
        let (start, saved) = (start.clone(), saved.cloned());
        self.ask(move |database, session| position::start(database, session, &start, saved)).await
    }

    async fn current_order(&self) -> Result<u64> {
        self.ask(|_, session| Ok(Facts::read(session)?.scn)).await
    }

    async fn follow(&self, from: &Position, feed: Feed) -> Result<()> {
        // Oracle keeps its logs by its own policy, so there is nothing to release.
        let (database, from) = (self.database.clone(), from.clone());
        relay(feed.events, move |out| mine::follow(&database, &from, out)).await
    }

    async fn snapshot(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        let table = table.clone();
        let open = self.ask(move |database, session| snapshot::open(database, session, &table));
        Ok(Box::new(open.await?))
    }

    async fn release(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl TableReader for Oracle {
    async fn read(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        let table = table.clone();
        let open = self.ask(move |database, session| snapshot::open(database, session, &table));
        Ok(Box::new(open.await?.for_reading()))
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self { memory_bytes: 64 << 20, poll: Duration::from_secs(1) }
    }
}

impl Database {
    /// A new session, whose values have the formats that [`value`] reads.
    fn session(&self) -> Result<Box<dyn Session>> {
        let mut session = (self.connect)()?;
        session.execute(&Query::new(types::session_settings()))?;
        Ok(session)
    }

    /// A new session where the logs are: a pluggable database has none of its own.
    fn mining_session(&self, facts: &Facts) -> Result<Box<dyn Session>> {
        let mut session = self.session()?;
        if facts.container.is_some() {
            session.execute(&Query::new("ALTER SESSION SET CONTAINER = CDB$ROOT"))?;
            session.execute(&Query::new(types::session_settings()))?;
        }
        Ok(session)
    }

    /// Lends a session, and keeps it for the next caller unless the job fails.
    fn with_session<T>(&self, job: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().take();
        let mut session = idle.map_or_else(|| self.session(), Ok)?;
        let outcome = job(&mut *session)?;
        let spare = self.idle.lock().replace(session);
        drop(spare);
        Ok(outcome)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // Logging off waits for the server.
        if let Some(session) = self.idle.get_mut().take() {
            thread::Builder::new().spawn(move || drop(session)).ok();
        }
    }
}

/// Starts the job at once. If the future is dropped, it still runs to its end.
fn on_thread<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let (sender, outcome) = oneshot::channel();
    let started = thread::Builder::new().name("oracle".into()).spawn(move || {
        sender.send(job()).ok();
    });
    async move {
        started.map_err(|error| Error::unavailable(format!("cannot start a thread: {error}")))?;
        outcome.await.unwrap_or_else(|_| Err(Error::unavailable("a call to Oracle panicked")))
    }
}

/// Passes on what a job sends. Its own channel closes with this future, which is how it is stopped.
async fn relay<T: Send + 'static>(
    out: mpsc::Sender<T>,
    job: impl FnOnce(&mpsc::Sender<T>) -> Result<()> + Send + 'static,
) -> Result<()> {
    let (sender, mut items) = mpsc::channel(1);
    let outcome = on_thread(move || job(&sender));
    loop {
        let item = tokio::select! {
            item = items.recv() => item,
            () = out.closed() => return Ok(()),
        };
        let Some(item) = item else { return outcome.await };
        if out.send(item).await.is_err() {
            return Ok(());
        }
    }
}

/// Unwinds a job that nobody listens to any more.
fn cancelled() -> Error {
    Error::unavailable("the call was cancelled")
}
