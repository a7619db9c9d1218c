//! A back end, with the deadlines and retries that every call gets.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rowonce_append::Backoff;
use rowonce_transport::{ApiVersion, Backend};
use rowonce_wire::{Code, DatasetName, Status, TableName};

use crate::consumer::ConsumerBuilder;
use crate::writer::{Pools, WriterBuilder};
use crate::{Error, Result};

/// The calls on one destination. Cheap to clone.
///
/// A table is named `dataset.table`, `project.dataset.table`, `project:dataset.table` or by its
/// resource path.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    backend: Backend,
    config: Config,
    has_answered: AtomicBool,
    pools: Pools,
    table_changes: AtomicU64,
}

/// How a [`Client`] behaves.
#[derive(Clone, Debug)]
pub struct Config {
    /// The project of names that have none.
    pub project: String,
    /// Says to people where rows go.
    pub destination: String,
    /// The version of the write service that the transport calls.
    pub api: ApiVersion,
    /// How long failures that may pass are retried.
    pub retry_for: Duration,
    /// The same, until the destination has answered for the first time.
    pub connect_for: Duration,
    /// How long one attempt waits for its answer.
    pub reply_timeout: Duration,
    /// How long the destination may take to notice a new table or column.
    pub metadata_lag: Duration,
    /// Whether the destination keeps rows in the order in which they came, which Google's does not.
    pub keeps_order: bool,
    /// Whether the destination has BigQuery's APIs and projects, which Oracle's service has not.
    pub has_bigquery_api: bool,
}

impl Client {
    /// For the facade. No part of the API.
    #[doc(hidden)]
    pub fn new(backend: Backend, config: Config) -> Self {
        Self(Arc::new(Inner {
            backend,
            config,
            has_answered: AtomicBool::new(false),
            table_changes: 0.into(),
            pools: Pools::default(),
        }))
    }

    /// Begins a writer of rows of type `T` to a table.
    pub fn writer<T: ?Sized>(&self, table: &str) -> WriterBuilder<T> {
        WriterBuilder::new(self.clone(), table)
    }

    /// Begins a consumer: a member of the group with this id.
    pub fn consumer(&self, group: &str) -> ConsumerBuilder {
        ConsumerBuilder::new(self.clone(), group)
    }

    /// The project of names that have none.
    pub fn project(&self) -> &str {
        &self.config().project
    }

    /// Where rows go, for people to read: a folder, a URL or `BigQuery`.
    pub fn destination(&self) -> &str {
        &self.config().destination
    }

    /// Checks a table's name, and completes it with the project.
    pub fn table_name(&self, table: &str) -> Result<TableName> {
        Ok(TableName::parse(table, self.project())?)
    }

    pub(crate) fn dataset_name(&self, dataset: &str) -> Result<DatasetName> {
        Ok(DatasetName::parse(dataset, self.project())?)
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.backend
    }

    pub(crate) fn pools(&self) -> &Pools {
        &self.0.pools
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    /// One attempt, which ends by the reply timeout.
    pub(crate) async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let limit = self.config().reply_timeout;
        tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
            let destination = self.destination();
            Err(Status::new(
                Code::DeadlineExceeded,
                format!("{destination} was silent for {limit:?}"),
            ))
        })
    }

    /// Makes a call that is safe to repeat until it succeeds, fails for good, or patience runs out.
    pub(crate) async fn retry<T, F>(&self, mut call: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let mut retries = self.retries();
        loop {
            match self.attempt(call()).await {
                Err(status) if retries.backoff.is_transient(&status) => {
                    retries.wait(status).await?
                }
                answer => {
                    self.note_answer();
                    return Ok(answer?);
                }
            }
        }
    }

    pub(crate) fn note_answer(&self) {
        self.0.has_answered.store(true, Ordering::Relaxed);
    }

    /// How long failures that may pass are retried.
    pub(crate) fn patience(&self) -> Duration {
        let Config { retry_for, connect_for, .. } = *self.config();
        let has_answered = self.0.has_answered.load(Ordering::Relaxed);
        if has_answered { retry_for } else { connect_for.min(retry_for) }
    }

    pub(crate) fn retries(&self) -> Retries {
        Retries::new(self.patience())
    }

    pub(crate) fn retries_for_lag(&self) -> Retries {
        Retries::new(self.config().metadata_lag)
    }

    /// Rises whenever this client changes a table, which outdates what its writers remember.
    pub(crate) fn table_changes(&self) -> &AtomicU64 {
        &self.0.table_changes
    }
}

pub(crate) struct Retries {
    pub(crate) backoff: Backoff,
    patience: Duration,
}

impl Retries {
    fn new(patience: Duration) -> Self {
        Self { backoff: Backoff::new(patience, fastrand::u64(..)), patience }
    }

    /// Waits for the next attempt, unless patience has run out.
    pub(crate) async fn wait(&mut self, status: Status) -> Result<()> {
        let Some(delay) = self.backoff.handle_failure(&status, now()) else {
            return Err(Error::GaveUp { after: self.patience, last: status });
        };
        tracing::warn!(%status, ?delay, "retrying");
        tokio::time::sleep(delay).await;
        Ok(())
    }
}

/// The runtime's clock, which tests can stop.
pub(crate) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(self.config()).finish()
    }
}
