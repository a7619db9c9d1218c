//! A writer's settings.

mod open;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use rowonce_append::writer::{Config, Mode};
use rowonce_rows::Schema;
use rowonce_wire::{Status, TableName};

use super::calls::use_checkpoints;
use super::options::{MissingValue, MissingValues, OnBadRow, OnRetry};
use super::{
    AtLeastOnceWriter, AtomicWriter, BadRow, ExactlyOnceWriter, OrderedWriter,
    ResumableUpsertWriter, UpsertWriter,
};
use crate::{Checkpoints, Client, Error, MemoryCheckpoints, Result};

/// The settings of a writer. End with the method of a mode, which opens it.
///
/// ```
/// # #[tokio::main] async fn main() -> rowonce::Result<()> {
/// # let warehouse = rowonce::testing::TestWarehouse::new().await?;
/// # let client = warehouse.client();
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Stock {
///     sku: String,
///     left: u32,
/// }
/// let stock = client.writer("shop.stock").create_if_missing().primary_key(["sku"]).upsert().await?;
/// for left in [5, 4] {
///     stock.upsert(&Stock { sku: "tea".into(), left }).await?;
/// }
/// stock.finish().await?;
/// assert_eq!(client.table("shop.stock").await?.rows, Some(1));
/// # Ok(()) }
/// ```
#[must_use = "a builder does nothing until a mode opens it"]
pub struct WriterBuilder<T: ?Sized> {
    client: Client,
    table: String,
    name: Option<String>,
    create: Option<Result<Schema>>,
    primary_key: Vec<String>,
    core: Config,
    batch_bytes: usize,
    linger: Option<Duration>,
    streams: usize,
    max_streams: Option<usize>,
    timeout: Option<Duration>,
    ignore_unknown: bool,
    missing: MissingValues,
    gzip: bool,
    multiplexed: bool,
    on_bad_row: Option<OnBadRow>,
    on_retry: Option<OnRetry>,
    rows: PhantomData<fn(&T)>,
}

impl<T: ?Sized> WriterBuilder<T> {
    pub(crate) fn new(client: Client, table: &str) -> Self {
        let mut core = Config::default();
        core.retry_for = client.config().retry_for;
        core.reply_timeout = client.config().reply_timeout;
        core.new_table_grace = client.config().metadata_lag;
        // The driver learns of each bad row this way, and stops there if nobody takes it.
        core.skip_bad_rows = true;
        Self {
            client,
            table: table.into(),
            name: None,
            create: None,
            primary_key: Vec::new(),
            core,
            batch_bytes: 1 << 20,
            linger: None,
            streams: 1,
            max_streams: None,
            timeout: None,
            ignore_unknown: false,
            missing: MissingValues::default(),
            gzip: false,
            multiplexed: false,
            on_bad_row: None,
            on_retry: None,
            rows: PhantomData,
        }
    }

    /// Names the writer's checkpoint. The default is the table's full name.
    ///
    /// A writer takes over from the last one with its name, so two that run at once need two names.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Creates the table with these columns, and its dataset, if they are missing.
    pub fn create_with(self, schema: &Schema) -> Self {
        Self { create: Some(Ok(schema.clone())), ..self }
    }

    /// Like [`Self::create_with`], with the columns that [`Schema::of`] finds for the row type.
    pub fn create_if_missing<'de>(self) -> Self
    where
        T: serde::Deserialize<'de>,
    {
        Self { create: Some(Schema::of::<T>().map_err(Into::into)), ..self }
    }

    /// The primary key of a table that the writer creates. For upserts, an existing table must
    /// have this very key.
    pub fn primary_key(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { primary_key: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// A batch is sent once it has this many bytes. The default is 1 MiB.
    pub fn batch_bytes(self, batch_bytes: usize) -> Self {
        Self { batch_bytes, ..self }
    }

    /// A batch is sent this long after its first row, however small it is. At most an hour.
    ///
    /// The default is 5 ms, or 200 ms where rows are not visible before a checkpoint anyway.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger: Some(linger), ..self }
    }

    /// Writes wait while a stream has this many unanswered requests. The default is 1,000.
    pub fn max_requests_in_flight(mut self, requests: usize) -> Self {
        self.core.max_requests_in_flight = requests;
        self
    }

    /// Writes wait while a stream has this many unanswered bytes. The default is 32 MiB.
    pub fn max_bytes_in_flight(mut self, bytes: usize) -> Self {
        self.core.max_bytes_in_flight = bytes;
        self
    }

    /// Spreads batches over this many streams, at most 64, each with a pipe of its own. Except
    /// in an atomic write, that gives up their order.
    pub fn streams(self, streams: usize) -> Self {
        Self { streams, ..self }
    }

    /// Opens further streams, up to this many in all, while the others do not keep up. They share
    /// the pipe, and so take no more memory. Except in an atomic write, that gives up order.
    ///
    /// The default is 8 where it costs no order: in an atomic write, and at Google, which keeps none.
    pub fn max_streams(self, streams: usize) -> Self {
        Self { max_streams: Some(streams), ..self }
    }

    /// Ends each call, opening and the wait for an [`Ack`](super::Ack) included, with [`Error::Timeout`] after this long.
    ///
    /// Without it, a call ends once the client gives up retrying.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Leaves out fields that name no column, instead of refusing their rows.
    ///
    /// A new column is then left out too, until a response tells the writer of it.
    pub fn ignore_unknown_fields(self) -> Self {
        Self { ignore_unknown: true, ..self }
    }

    /// What is stored for a value that a row lacks. The default is NULL.
    pub fn missing_values(mut self, value: MissingValue) -> Self {
        self.missing.otherwise = value;
        self
    }

    /// The same for one top-level column, which takes precedence.
    pub fn missing_value(mut self, column: impl Into<String>, value: MissingValue) -> Self {
        self.missing.by_column.insert(column.into(), value);
        self
    }

    /// Compresses requests. It pays only on a slow or costly link, as gzip is slow itself.
    pub fn gzip(self) -> Self {
        Self { gzip: true, ..self }
    }

    /// Shares connections with the client's other multiplexed writers, for at-least-once rows and
    /// upserts. Each region starts with one connection, and gets up to 20 as they fill.
    pub fn multiplexed(self) -> Self {
        Self { multiplexed: true, ..self }
    }

    /// Hands each bad row to this callback, and stores the rest. It should not block for long.
    ///
    /// Without one, a row that the writer refuses fails its own write, and a row that only the
    /// destination refuses fails the writer.
    pub fn on_bad_row(self, callback: impl Fn(BadRow) + Send + Sync + 'static) -> Self {
        self.try_on_bad_row(move |row| {
            callback(row);
            Ok::<_, std::convert::Infallible>(())
        })
    }

    /// Like [`Self::on_bad_row`]. If the callback fails, the writer stops with
    /// [`Error::DeadLetter`], so that no checkpoint passes a row that is nowhere.
    pub fn try_on_bad_row<E: fmt::Display>(
        self,
        callback: impl Fn(BadRow) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        let callback =
            move |row| callback(row).map_err(|error| Error::DeadLetter(error.to_string()));
        Self { on_bad_row: Some(Box::new(callback)), ..self }
    }

    /// Tells this callback of each failure that is retried, and of the wait before that.
    pub fn on_retry(self, callback: impl Fn(&Status, Duration) + Send + Sync + 'static) -> Self {
        Self { on_retry: Some(Box::new(callback)), ..self }
    }

    /// Lets an atomic write begin anew if the last one with its name is committed.
    pub fn again(mut self, again: bool) -> Self {
        self.core.again = again;
        self
    }

    /// Opens a writer on the table's default stream: the cheapest, with possible duplicates.
    pub async fn at_least_once(self) -> Result<AtLeastOnceWriter<T>> {
        self.open(Mode::AtLeastOnce, false, MemoryCheckpoints::new()).await
    }

    /// Opens a writer whose rows are visible at once, and stay single and in order while it lives.
    pub async fn ordered(self) -> Result<OrderedWriter<T>> {
        self.open(Mode::Ordered, false, MemoryCheckpoints::new()).await
    }

    /// Opens a writer that takes over from its last checkpoint. Start the source at its `position`.
    pub async fn exactly_once(self, checkpoints: impl Checkpoints) -> Result<ExactlyOnceWriter<T>> {
        self.open(Mode::ExactlyOnce, false, checkpoints).await
    }

    /// Opens a write of all rows or none, or resumes one. Start the source at its `position`.
    pub async fn atomic(self, checkpoints: impl Checkpoints) -> Result<AtomicWriter<T>> {
        self.open(Mode::Atomic, false, checkpoints).await
    }

    /// Opens a writer of changes to a table with a primary key. The latest by the clock wins, also
    /// among several writers.
    pub async fn upsert(self) -> Result<UpsertWriter<T>> {
        self.open(Mode::AtLeastOnce, true, MemoryCheckpoints::new()).await
    }

    /// Opens a writer of changes that takes over from its last checkpoint, and outranks all that
    /// its predecessors sent or may still send. Start the source at its `position`.
    pub async fn resumable_upsert(
        self,
        checkpoints: impl Checkpoints,
    ) -> Result<ResumableUpsertWriter<T>> {
        self.open(Mode::Upsert, true, checkpoints).await
    }

    /// Whether the write with this name is committed, and its position. It takes nothing over.
    #[doc(hidden)]
    pub async fn peek(self, checkpoints: &dyn Checkpoints) -> Result<(bool, Option<bytes::Bytes>)> {
        let key = self.checkpoint_key(&self.client.table_name(&self.table)?);
        let saved = use_checkpoints(&self.client, checkpoints.get(&key)).await?;
        Ok(saved.as_deref().map(rowonce_append::writer::peek).transpose()?.unwrap_or_default())
    }

    fn checkpoint_key(&self, table: &TableName) -> String {
        format!("writers/{}", self.name.clone().unwrap_or_else(|| table.to_string()))
    }
}

impl<T: ?Sized> fmt::Debug for WriterBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriterBuilder").field("table", &self.table).finish_non_exhaustive()
    }
}
