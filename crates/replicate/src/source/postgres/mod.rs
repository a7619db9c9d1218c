//! PostgreSQL 13 and later: logical replication with pgoutput, and COPY at an exact snapshot.

mod array;
mod catalog;
mod check;
mod chunks;
mod client;
mod copy;
mod decoder;
mod error;
mod exercise;
mod fields;
mod follow;
mod login;
mod lookup;
mod pgoutput;
mod publication;
mod slot;
mod snapshot;
mod sql;
mod types;
mod value;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use rowonce_transport::async_trait;
use tokio::sync::Semaphore;

use self::catalog::Entry;
use self::client::Client;
pub use self::exercise::exercise_decoders;
use self::login::Purpose;
use self::snapshot::{OpenSnapshot, Use};
use super::{
    Check, Connection, Error, Feed, Position, Result, Scope, Snapshot, Source, Start, Table,
    TableId, TableReader,
};

const MIN_VERSION: u32 = 13;
const MAX_NAME_BYTES: usize = 63;
/// Ends the name of the managed publication for tables without a replica identity.
const INSERTS_SUFFIX: &str = "_inserts";

/// A PostgreSQL database.
pub struct Postgres {
    config: Arc<Config>,
    last_pid: AtomicU32,
}

/// What a stream reads through.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The logical replication slot.
    pub slot: String,
    /// The publication.
    pub publication: String,
    /// Whether rowonce creates and drops both, and keeps the selected tables published.
    pub is_managed: bool,
}

/// What all parts of the source share.
struct Config {
    connection: Connection,
    options: Options,
    scope: Scope,
    inserts_publication: String,
    /// A connection for the frequent small queries.
    idle: Mutex<Option<Client>>,
    temporary_slots: Semaphore,
    /// The connections that backfills may use beyond one each.
    helpers: Semaphore,
}

impl Postgres {
    /// It connects only when it is used.
    pub fn new(connection: Connection, options: Options, scope: Scope) -> Self {
        let stem = options.publication.floor_char_boundary(MAX_NAME_BYTES - INSERTS_SUFFIX.len());
        let config = Config {
            inserts_publication: format!("{}{INSERTS_SUFFIX}", &options.publication[..stem]),
            connection,
            options,
            scope,
            idle: Mutex::default(),
            temporary_slots: Semaphore::new(2),
            helpers: Semaphore::new(6),
        };
        Self { config: Arc::new(config), last_pid: AtomicU32::default() }
    }
}

#[async_trait]
impl Source for Postgres {
    fn origin(&self) -> String {
        format!("{}/{}", self.config.connection.address(), self.config.connection.database)
    }

    async fn check(&self) -> Vec<Check> {
        check::run(&self.config).await
    }

    async fn tables(&self) -> Result<Vec<Table>> {
        let config = &*self.config;
        let mut client = config.session().await?;
        let is_published = publication::exist(&mut client, config).await?;
        let entries = if is_published && config.options.is_managed {
            publication::admit(&mut client, config).await?
        } else {
            config.selected(&mut client).await?
        };
        let types = catalog::types_of(&mut client, &entries).await?;
        config.keep(client);
        Ok(entries.iter().map(|entry| entry.describe(&types, config, is_published)).collect())
    }

    async fn start(&self, start: &Start, saved: Option<&Position>) -> Result<Position> {
        if !matches!(start, Start::First | Start::NextAvailable | Start::MostRecent) {
            let message = "PostgreSQL has no such position; start at the next available one";
            return Err(Error::refused("START_UNSUPPORTED", message));
        }
        self.config.check_names()?;
        let mut client = self.config.connect(Purpose::Replication).await?;
        slot::start(&mut client, &self.config, start, saved).await
    }

    async fn current_order(&self) -> Result<u64> {
        let mut client = self.config.session().await?;
        let order = slot::mark(&mut client).await?;
        self.config.keep(client);
        Ok(order)
    }

    async fn follow(&self, from: &Position, feed: Feed) -> Result<()> {
        self.config.check_names()?;
        follow::follow(&self.config, &self.last_pid, from, feed).await
    }

    async fn snapshot(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(OpenSnapshot::open(&self.config, table, Use::Backfill).await?))
    }

    async fn release(&self) -> Result<Vec<String>> {
        let (config, mut removed) = (&*self.config, Vec::new());
        if config.options.is_managed {
            let mut client = config.session().await?;
            if slot::remove(&mut client, config).await? {
                removed.push(format!("replication slot {}", config.options.slot));
            }
            let publications = publication::remove(&mut client, config).await?;
            removed.extend(publications.iter().map(|name| format!("publication {name}")));
        }
        Ok(removed)
    }

    async fn leftovers(&self) -> Result<Vec<String>> {
        slot::idle_ones(&mut self.config.session().await?).await
    }
}

#[async_trait]
impl TableReader for Postgres {
    async fn read(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(OpenSnapshot::open(&self.config, table, Use::Read).await?))
    }
}

impl Config {
    async fn connect(&self, purpose: Purpose) -> Result<Client> {
        let client = login::connect(&self.connection, purpose).await?;
        check_version(&client).map(|()| client)
    }

    /// The kept connection if it still works, or else a new one.
    async fn session(&self) -> Result<Client> {
        let idle = self.idle.lock().take();
        if let Some(mut client) = idle
            && client.query("").await.is_ok()
        {
            return Ok(client);
        }
        self.connect(Purpose::Sql).await
    }

    fn keep(&self, client: Client) {
        *self.idle.lock() = Some(client);
    }

    async fn selected(&self, client: &mut Client) -> Result<Vec<Entry>> {
        let mut entries = catalog::load(client, self, None).await?;
        entries.retain(|entry| self.scope.selection.has_table(&entry.id));
        Ok(entries)
    }

    fn publications(&self) -> impl Iterator<Item = &str> {
        let names = [self.options.publication.as_str(), &self.inserts_publication];
        names.into_iter().take(if self.options.is_managed { 2 } else { 1 })
    }

    fn publication_for(&self, entry: &Entry) -> &str {
        if self.options.is_managed && !entry.has_identity() {
            &self.inserts_publication
        } else {
            &self.options.publication
        }
    }

    /// The server would cut a long name short, and so might take another stream's.
    fn check_names(&self) -> Result<()> {
        let Options { slot, publication, .. } = &self.options;
        let fits = |name: &str| (1..=MAX_NAME_BYTES).contains(&name.len());
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let message = if !fits(slot) || !slot.bytes().all(is_plain) {
            format!("the slot's name {slot:?} must be 1 to 63 lower-case letters, digits or `_`")
        } else if !fits(publication) {
            format!("the publication's name {publication:?} must have 1 to 63 bytes")
        } else {
            return Ok(());
        };
        Err(Error::refused("NAME_INVALID", message))
    }
}

fn check_version(client: &Client) -> Result<()> {
    if client.version < MIN_VERSION {
        let message = format!("this is PostgreSQL {}; {MIN_VERSION} is the least", client.version);
        return Err(Error::refused("VERSION_UNSUPPORTED", message));
    }
    Ok(())
}
