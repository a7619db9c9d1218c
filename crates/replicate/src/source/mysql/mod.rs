//! MySQL and MariaDB, through the row binlog.

mod binlog;
mod catalog;
mod check;
mod copy;
mod cursor;
mod gtid;
mod place;
mod session;
mod snapshot;
mod start;
mod value;
mod wire;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_transport::async_trait;

use self::catalog::Described;
use self::place::Token;
use self::session::Session;
use self::snapshot::TableSnapshot;
use self::value::{Charset, Charsets};
use super::{
    Check, Connection, Feed, Position, Result, Scope, Snapshot, Source, Start, Table, TableId,
    TableReader,
};

/// A MySQL or MariaDB server.
pub struct Mysql {
    connection: Connection,
    options: Options,
    scope: Scope,
    charsets: Arc<Charsets>,
    /// Kept between the short calls. One that fails or is cancelled does not put it back.
    idle: Mutex<Option<Session>>,
}

/// How the binary log is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Whether positions are GTIDs, which survive a failover, or else files and offsets.
    pub uses_gtids: bool,
    /// What to read the log as, which no other replica may use. Zero for a random number.
    pub server_id: u32,
}

impl Mysql {
    /// It does not connect yet.
    pub fn new(connection: Connection, options: Options, scope: Scope) -> Self {
        Self { connection, options, scope, charsets: Arc::default(), idle: Mutex::default() }
    }

    fn selects(&self, table: &TableId) -> bool {
        !catalog::is_system_schema(&table.schema) && self.scope.selection.has_table(table)
    }

    /// The server takes zero for a reader that does not wait for more.
    fn server_id(&self) -> u32 {
        Some(self.options.server_id).filter(|&id| id != 0).unwrap_or_else(random_server_id)
    }

    async fn session(&self) -> Result<Session> {
        let idle = self.idle.lock().take();
        if let Some(mut session) = idle
            && session.execute("DO 0").await.is_ok()
        {
            return Ok(session);
        }
        Session::open(&self.connection).await
    }

    fn keep(&self, session: Session) {
        *self.idle.lock() = Some(session);
    }

    async fn describe(&self, session: &mut Session) -> Result<Vec<Described>> {
        let mut listed = catalog::list(session, None).await?;
        listed.retain(|table| self.selects(&table.id));
        catalog::describe(session, &listed).await
    }

    async fn table_names(&self) -> Result<Vec<TableId>> {
        let mut session = self.session().await?;
        let listed = catalog::list(&mut session, None).await?;
        self.keep(session);
        let mut names: Vec<_> = listed.into_iter().map(|table| table.id).collect();
        names.retain(|table| self.selects(table));
        names.sort();
        Ok(names)
    }

    /// The types that a table's columns have today, by their names.
    async fn declared_types(&self, table: &TableId) -> Result<HashMap<String, String>> {
        let mut session = self.session().await?;
        let listed = catalog::list(&mut session, Some(table)).await?;
        let described = catalog::describe(&mut session, &listed).await?;
        self.keep(session);
        let columns =
            described.into_iter().flat_map(|it| it.table.columns.into_iter().zip(it.types));
        Ok(columns.map(|(column, sql_type)| (column.name, sql_type.name)).collect())
    }

    async fn charset(&self, collation: u64) -> Result<Arc<Charset>> {
        if let Some(known) = self.charsets.known(collation) {
            return Ok(known);
        }
        let mut session = self.session().await?;
        let charset = self.charsets.of_collation(&mut session, collation).await?;
        self.keep(session);
        Ok(charset)
    }
}

#[async_trait]
impl Source for Mysql {
    fn origin(&self) -> String {
        self.connection.address()
    }

    async fn check(&self) -> Vec<Check> {
        check::all(self).await
    }

    async fn tables(&self) -> Result<Vec<Table>> {
        let mut session = self.session().await?;
        let described = self.describe(&mut session).await?;
        self.keep(session);
        Ok(described.into_iter().map(|described| described.table).collect())
    }

    async fn start(&self, start: &Start, saved: Option<&Position>) -> Result<Position> {
        start::start(self, start, saved).await
    }

    async fn current_order(&self) -> Result<u64> {
        let mut session = self.session().await?;
        let end = session.end_of_log(self.options.uses_gtids).await?;
        self.keep(session);
        Ok(end.order())
    }

    async fn follow(&self, from: &Position, feed: Feed) -> Result<()> {
        // The server keeps its log by age, so there is nothing to tell it of what is durable.
        let from = Token::parse(from)?;
        tokio::select! {
            outcome = binlog::follow(self, &from, &feed.events) => outcome,
            () = feed.events.closed() => Ok(()),
        }
    }

    async fn snapshot(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(TableSnapshot::open(self, table).await?))
    }

    async fn release(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl TableReader for Mysql {
    async fn read(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(TableSnapshot::open_for_reading(self, table).await?))
    }
}

impl fmt::Debug for Mysql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { connection, options, .. } = self;
        let mut fields = f.debug_struct("Mysql");
        fields.field("connection", connection).field("options", options).finish_non_exhaustive()
    }
}

/// From the upper half, which people seldom choose.
fn random_server_id() -> u32 {
    fastrand::u32(1 << 31..)
}
