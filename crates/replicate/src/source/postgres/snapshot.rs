//! A table at an exact place in the log.

use std::sync::Arc;

use rowonce_transport::async_trait;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::catalog::{self, Entry};
use super::chunks::Chunks;
use super::client::Client;
use super::copy::Job;
use super::error::malformed;
use super::login::Purpose;
use super::sql::{identifier, list, literal};
use super::types::Types;
use super::{Config, slot};
use crate::filter::Literal;
use crate::source::{Copy, Error, Piece, Result, Snapshot, Table, TableId};

/// The most connections that help with one table.
const MAX_HELPERS: usize = 3;

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// Without statistics the planner would sort the rest of the table to find each chunk's end.
const PLANNING: &str = "SET LOCAL enable_sort = off; SET LOCAL max_parallel_workers_per_gather = 0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Backfill,
    /// It needs no place in the log, and is never resumed.
    Read,
}

pub(super) struct OpenSnapshot {
    config: Arc<Config>,
    /// In the snapshot's transaction, with the table locked against DDL.
    client: Client,
    purpose: Use,
    order: u64,
    entry: Entry,
    types: Types,
    table: Table,
}

impl OpenSnapshot {
    pub(super) async fn open(config: &Arc<Config>, id: &TableId, purpose: Use) -> Result<Self> {
        // DDL between the snapshot and the lock is rare, and the next try is after it.
        for _ in 0..5 {
            if let Some(snapshot) = Self::try_open(config, id, purpose).await? {
                return Ok(snapshot);
            }
        }
        Err(Error::unavailable(format!("{id} keeps being altered while its backfill starts")))
    }

    async fn try_open(config: &Arc<Config>, id: &TableId, purpose: Use) -> Result<Option<Self>> {
        let (mut client, order) = match purpose {
            Use::Backfill => begin_in_log(config).await?,
            Use::Read => {
                let mut client = config.connect(Purpose::Sql).await?;
                client.query(&format!("{BEGIN}; {PLANNING}")).await?;
                (client, 0)
            }
        };
        let entries = catalog::load(&mut client, config, Some(id)).await?;
        let Some(entry) = entries.first() else {
            return Err(Error::refused("TABLE_MISSING", format!("there is no table {id}")));
        };
        let locked = client.query(&lock(entry)).await;
        // TRUNCATE and rewrites hide rows even from older snapshots, and queries use today's names.
        let mut outside = config.session().await?;
        let current = catalog::load(&mut outside, config, Some(id)).await?;
        config.keep(outside);
        if current != entries {
            return Ok(None);
        }
        // The server's own refusal does not say how to mend it.
        if let Some(flaw) = entry.unreadable(config).filter(|_| purpose == Use::Read) {
            return Err(Error::refused("TABLE_UNREADABLE", flaw.into_text()));
        }
        locked?;
        let types = catalog::types_of(&mut client, &entries).await?;
        let config = config.clone();
        Ok(entries.into_iter().next().map(|entry| {
            let table = match purpose {
                Use::Backfill => {
                    entry.describe(&types, &config, !config.options.publication.is_empty())
                }
                Use::Read => entry.describe_for_reading(&types, &config),
            };
            Self { config, client, purpose, order, entry, types, table }
        }))
    }

    fn job(&self, copy: &Copy, out: mpsc::Sender<Piece>) -> Result<Job> {
        let column = |name: &String| {
            let missing = || format!("{} has no column {name}", self.entry.id);
            let found = self.entry.columns.iter().find(|column| column.name == *name);
            found.ok_or_else(|| Error::refused("COLUMN_MISSING", missing()))
        };
        let resolve = |name| column(name).map(|it| self.types.resolve(it.type_oid, it.modifier));
        let types = copy.columns.iter().map(resolve).collect::<Result<_>>()?;

        let published = self.entry.membership.as_ref().and_then(|it| it.filter.as_ref());
        let mut conditions: Vec<_> = published.iter().map(|filter| format!("({filter})")).collect();
        conditions.extend(copy.filter.iter().map(|filter| {
            filter.to_sql(&identifier, &mut |value| match value {
                Literal::Number(digits) => format!("{}::numeric", literal(digits)),
                Literal::Text(text) => literal(text),
                Literal::Bool(truth) => truth.to_string(),
            })
        }));

        let mut key = self.entry.key().iter().map(column).collect::<Result<Vec<_>>>()?;
        // Finding the chunks would walk the whole key, where an index could serve the filter.
        let is_one_query = self.purpose == Use::Read && copy.filter.is_some();
        if is_one_query || !key.iter().all(|column| self.types.is_built_in(column.type_oid)) {
            key.clear();
        }
        let chunks =
            Chunks::new(&self.entry, &key, self.config.scope.chunk_rows, copy.resume.as_deref());
        let select =
            format!("SELECT {} FROM {}", list(&copy.columns, identifier), self.entry.rows());
        Ok(Job { select, conditions, types, chunks, out })
    }
}

#[async_trait]
impl Snapshot for OpenSnapshot {
    fn order(&self) -> u64 {
        self.order
    }

    fn table(&self) -> &Table {
        &self.table
    }

    async fn copy(mut self: Box<Self>, copy: Copy, out: mpsc::Sender<Piece>) -> Result<()> {
        let job = Arc::new(self.job(&copy, out)?);
        let first = job.chunks.take(&mut self.client).await?;
        let mut helpers = JoinSet::new();
        if first.as_ref().is_some_and(|chunk| !chunk.is_last()) {
            let snapshot = self.client.value("SELECT pg_export_snapshot()").await?;
            // A helper must not queue behind DDL that waits for us.
            let begin = format!(
                "{}; SET LOCAL lock_timeout = '1s'; {}",
                import(&snapshot.unwrap_or_default()),
                lock(&self.entry)
            );
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            for _ in 0..MAX_HELPERS.min(cores - 1).max(1) {
                helpers.spawn(help(self.config.clone(), begin.clone(), job.clone()));
            }
        }
        let helped = async {
            while let Some(outcome) = helpers.join_next().await {
                outcome.map_err(Error::unavailable)??;
            }
            Ok(())
        };
        let both = async { tokio::try_join!(job.work(&mut self.client, first), helped).map(drop) };
        tokio::select! {
            outcome = both => outcome,
            () = job.out.closed() => Ok(()),
        }
    }
}

/// A connection in a transaction, and the LSN that its snapshot stands at.
async fn begin_in_log(config: &Config) -> Result<(Client, u64)> {
    // Only a new slot ties a snapshot to an LSN. A server has few, so ours are brief.
    let turn = config.temporary_slots.acquire().await.map_err(Error::unavailable)?;
    let (mut exporter, mut client) =
        tokio::try_join!(config.connect(Purpose::Replication), config.connect(Purpose::Sql))?;
    let name = format!("rowonce_snapshot_{}", exporter.pid);
    let how = "TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT";
    let [_, Some(lsn), Some(snapshot), ..] = &slot::create(&mut exporter, &name, how).await?[..]
    else {
        return Err(malformed("a snapshot"));
    };
    client.query(&import(snapshot)).await?;
    exporter.query(&format!("DROP_REPLICATION_SLOT {name}")).await?;
    drop((exporter, turn));
    Ok((client, slot::parse_lsn(lsn)?))
}

/// Takes a share of the chunks, if a connection can be had. The others manage without it.
async fn help(config: Arc<Config>, begin: String, job: Arc<Job>) -> Result<()> {
    let Ok(_place) = config.helpers.try_acquire() else { return Ok(()) };
    let Ok(mut client) = config.connect(Purpose::Sql).await else { return Ok(()) };
    if client.query(&begin).await.is_err() {
        return Ok(());
    }
    let first = job.chunks.take(&mut client).await?;
    job.work(&mut client, first).await
}

fn import(snapshot: &str) -> String {
    let snapshot = literal(snapshot);
    format!("{BEGIN}; SET TRANSACTION SNAPSHOT {snapshot}; {PLANNING}")
}

/// Unlike LOCK TABLE, it needs no more rights than the copy.
fn lock(entry: &Entry) -> String {
    format!("SELECT FROM {} LIMIT 0", entry.rows())
}
