//! Tables, streams and scans over the store. Internal to rowonce: its API may change.
//!
//! A [`Warehouse`] makes a [`Backend`](rowonce_transport::Backend): the embedded client calls it
//! directly, and the server calls it for the network. All that must last is in the store. Every
//! change is a guarded transaction, so any number of them may share one store.

mod append;
mod catalog;
mod changes;
mod check;
mod cluster;
mod data;
mod defaults;
mod interleave;
mod jobs;
mod keys;
mod log;
mod merge;
mod nosql;
mod overview;
mod partition;
mod patch;
mod read;
mod records;
mod scan;
mod settings;
mod snapshot;
mod sql;
mod staging;
mod stored;
mod streams;
#[cfg(test)]
mod tests;
mod turns;
mod upkeep;
mod uploads;
mod workers;

// The tests' helpers name this crate as an outsider does.
#[cfg(test)]
extern crate self as rowonce_warehouse;

use std::sync::Arc;
use std::time::Duration;

use rowonce_store::{Node, Outcome, Store, Txn};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status, invalid};

pub use changes::GroupName;
pub use data::{RowPage, RowRequest};
pub use jobs::{QueryState, Upload};
pub use overview::{RowTexts, StreamSummary, TableSummary, TextRow};
pub use upkeep::Upkeep;
pub use uploads::SharedUpload;

/// The region that datasets are in unless they name one.
const DEFAULT_LOCATION: &str = "US";

/// The tables in one store. Cheap to clone.
#[derive(Clone)]
pub struct Warehouse {
    store: Store,
    options: Options,
    budgets: Arc<append::Budgets>,
    writers: Arc<append::Writers>,
    merges: Arc<merge::Merges>,
    runs: Arc<jobs::Runs>,
    insert_ids: Arc<data::InsertIds>,
    changes: Arc<changes::Changes>,
    index_turns: Arc<turns::Turns>,
    nosql_lanes: Arc<nosql::Lanes>,
    signals: upkeep::Signals,
    node: Option<Node>,
}

/// How long a warehouse keeps things.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How far back tables can be read. Replaced rows are kept for this long.
    pub retention: Duration,
    /// How long a stream may be idle. By default, as at Google: 7 days if BUFFERED, otherwise 3.
    pub stream_expiry: Option<Duration>,
    /// How long an `AppendRows` connection may be idle.
    pub idle_close: Duration,
    /// How long a read session lasts.
    pub session_expiry: Duration,
    /// How long a file that nothing refers to, or a job's unpublished write, may lie idle.
    pub orphan_grace: Duration,
    /// About how much memory one merge of a keyed table may use before it turns to temporary files.
    pub merge_memory_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        let (retention, idle_close) = (Duration::from_secs(7 * 86_400), Duration::from_secs(600));
        Self {
            retention,
            stream_expiry: None,
            idle_close,
            session_expiry: Duration::from_secs(6 * 3600),
            orphan_grace: Duration::from_secs(3600),
            merge_memory_bytes: 64 << 20,
        }
    }
}

impl Options {
    /// The earliest time that can be read.
    fn horizon_micros(&self, now: i64) -> i64 {
        now.saturating_sub(micros(self.retention))
    }
}

impl Warehouse {
    /// Like [`Self::new`], with the retention that the store keeps, so that all its processes agree.
    /// One that is given is stored first.
    pub async fn with_stored_retention(store: Store, new: Option<Duration>) -> Result<Self> {
        let mut warehouse = Self::new(store, Options::default());
        if let Some(retention) = new {
            let mut txn = Txn::new();
            records::put(&mut txn, records::RETENTION_KEY, &retention.as_secs_f64());
            warehouse.commit(txn).await?;
        }
        let seconds = warehouse.read::<f64>(records::RETENTION_KEY).await?;
        let stored = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.value).ok());
        warehouse.options.retention = stored.unwrap_or(warehouse.options.retention);
        Ok(warehouse)
    }

    /// Serves the tables of this store.
    pub fn new(store: Store, options: Options) -> Self {
        Self {
            store,
            options,
            budgets: Arc::default(),
            writers: Arc::default(),
            merges: Arc::default(),
            runs: Arc::default(),
            insert_ids: Arc::default(),
            changes: Arc::default(),
            index_turns: Arc::default(),
            nosql_lanes: Arc::default(),
            signals: Default::default(),
            node: None,
        }
    }

    /// The clock that dates rows. In a cluster, this machine's may be seconds off.
    async fn store_micros(&self) -> Result<i64> {
        self.store.now_micros().await.map_err(store_status)
    }

    /// Whether the transaction held. If it did not, read again and build another.
    async fn commit(&self, txn: Txn) -> Result<bool> {
        let outcome = self.store.commit(txn).await.map_err(store_status)?;
        self.signals.committed.notify_one();
        Ok(outcome == Outcome::Committed)
    }
}

/// A store's failure as a status. Only what passes without anyone's help is retried by clients.
pub fn store_status(error: rowonce_store::Error) -> Status {
    use rowonce_store::Error::{Closed, Damaged, Fenced, Locked, Swept, Unavailable};
    let code = match error {
        Damaged { .. } => Code::DataLoss,
        Locked { .. } | Unavailable { .. } | Closed | Swept | Fenced => Code::Unavailable,
        _ => Code::FailedPrecondition,
    };
    Status::new(code, error)
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

fn unsupported(what: impl std::fmt::Display) -> Status {
    Status::new(Code::Unimplemented, format_args!("rowonce's own tables do not support {what}"))
}
