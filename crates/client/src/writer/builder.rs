//! A writer's settings, and opening it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowonce_append::stream::StreamKind;
use rowonce_append::writer::{Config, Mode, Opened, Start, Writer as Core};
use rowonce_rows::Schema;
use rowonce_transport::{ApiVersion, Table};
use rowonce_wire::{Status, TableName};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::calls::{Description, describe, use_checkpoints};
use super::driver::Driver;
use super::inbox::Shared;
use super::options::{MissingValue, MissingValues, OnBadRow, OnRetry, Options};
use super::{
    AtLeastOnceWriter, AtomicWriter, BadRow, ExactlyOnceWriter, Handle, OrderedWriter,
    ResumableUpsertWriter, UpsertWriter, Writer,
};
use crate::{Checkpoints, Client, Error, MemoryCheckpoints, Result};

const MAX_STREAMS: usize = 64;
const DEFAULT_MAX_STREAMS: usize = 8;
const MAX_TAKEOVER_ATTEMPTS: u32 = 100;
const MAX_LINGER: Duration = Duration::from_secs(3600);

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

    async fn open<M>(
        self,
        mode: Mode,
        makes_changes: bool,
        checkpoints: impl Checkpoints,
    ) -> Result<Writer<T, M>> {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let span = tracing::info_span!("writer", table = self.table, ?mode);
        let opening = self.start(mode, makes_changes, Box::new(checkpoints)).instrument(span);
        tokio::time::timeout(limit, opening).await.unwrap_or(Err(Error::Timeout(limit)))
    }

    async fn start<M>(
        mut self,
        mode: Mode,
        makes_changes: bool,
        checkpoints: Box<dyn Checkpoints>,
    ) -> Result<Writer<T, M>> {
        self.check(mode)?;
        let (client, table) = (self.client.clone(), self.client.table_name(&self.table)?);
        self.primary_key = self.prepare_table(&table, makes_changes).await?;
        let Description { schema, region, created } = describe(&client, &table).await?;
        self.missing = self.missing.resolve(&schema)?;
        self.core.destination = format!("{table} as created at {created}");
        let options = Arc::new(self.into_options(table, region, mode, checkpoints));
        let mut attempts = 1..MAX_TAKEOVER_ATTEMPTS;
        loop {
            match take_over(&client, &options, &schema).await {
                // The predecessor saved between this writer's read and its own first save.
                Err(Error::Superseded) if attempts.next().is_some() => {}
                handle => return Ok(Writer { handle: Arc::new(handle?), types: PhantomData }),
            }
        }
    }

    /// Creates the table if that is asked for, and returns its key if the writer needs one.
    async fn prepare_table(&self, name: &TableName, needs_key: bool) -> Result<Vec<String>> {
        let table = match (&self.create, needs_key) {
            (None, false) => return Ok(Vec::new()),
            (None, true) => self.client.table(&self.table).await?,
            (Some(schema), _) => match self.client.find_table(&self.table).await? {
                Some(existing) => existing,
                None => {
                    self.create_table(Table::new(name.clone(), schema.clone()?), needs_key).await?
                }
            },
        };
        let (key, wanted) = (table.primary_key(), &self.primary_key);
        let columns = |key: &[String]| table.schema.key_columns(key).ok();
        match &key[..] {
            _ if !needs_key => Ok(Vec::new()),
            [] => Err(no_key(name)),
            _ if wanted.is_empty() || columns(&key) == columns(wanted) => Ok(key),
            _ => Err(Error::Config(format!(
                "{name} has the primary key {key:?}, not {wanted:?}; write to another table"
            ))),
        }
    }

    async fn create_table(&self, table: Table, needs_key: bool) -> Result<Table> {
        match &self.primary_key[..] {
            [] if needs_key => Err(no_key(&table.name)),
            [] => self.client.create_table_with(&table).await,
            key => self.client.create_table_with(&table.with_primary_key(key)).await,
        }
    }

    fn check(&self, mode: Mode) -> Result<()> {
        let limits = [self.core.max_requests_in_flight, self.core.max_bytes_in_flight];
        let MissingValues { otherwise, by_column } = &self.missing;
        let needs_v1 =
            self.multiplexed || *otherwise != MissingValue::Null || !by_column.is_empty();
        let problem = match self.streams.max(self.max_streams.unwrap_or(1)) {
            most if self.streams == 0 || self.max_streams == Some(0) || most > MAX_STREAMS => {
                format!("a writer takes 1 to {MAX_STREAMS} streams")
            }
            2.. if mode == Mode::Ordered => "an ordered writer has only one stream".into(),
            _ if self.multiplexed && mode.stream_kind() != StreamKind::Default => {
                "only at-least-once and upsert writers can be multiplexed".into()
            }
            _ if needs_v1 && self.client.config().api != ApiVersion::V1 => {
                "v1beta2 has no multiplexing and no missing-value settings; use v1".into()
            }
            _ if limits.contains(&0) => "the limits in flight must be at least 1".into(),
            _ if self.linger > Some(MAX_LINGER) => "linger is at most an hour".into(),
            _ => return Ok(()),
        };
        Err(Error::Config(problem))
    }

    fn into_options(
        self,
        table: TableName,
        region: String,
        mode: Mode,
        checkpoints: Box<dyn Checkpoints>,
    ) -> Options {
        let is_staged = matches!(mode, Mode::ExactlyOnce | Mode::Atomic);
        let is_order_at_stake = match mode {
            Mode::Atomic => false,
            Mode::Ordered => true,
            _ => self.client.config().keeps_order,
        };
        let may_grow = !is_order_at_stake && !self.multiplexed;
        let max_streams = self.max_streams.or(may_grow.then_some(DEFAULT_MAX_STREAMS));
        Options {
            checkpoint_key: self.checkpoint_key(&table),
            table,
            mode,
            checkpoints,
            core: self.core,
            batch_bytes: self.batch_bytes,
            linger: self.linger.unwrap_or(Duration::from_millis(if is_staged { 200 } else { 5 })),
            streams: self.streams,
            max_streams: max_streams.unwrap_or(1).max(self.streams),
            timeout: self.timeout,
            ignore_unknown: self.ignore_unknown,
            primary_key: self.primary_key,
            missing: self.missing,
            gzip: self.gzip,
            shared_in: self.multiplexed.then_some(region),
            on_bad_row: self.on_bad_row,
            on_retry: self.on_retry,
        }
    }
}

async fn take_over(client: &Client, options: &Arc<Options>, schema: &Schema) -> Result<Handle> {
    let saved = use_checkpoints(client, options.checkpoints.get(&options.checkpoint_key)).await?;
    let start = Start {
        saved: saved.map(Into::into),
        unix_seconds: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs()),
        seed: fastrand::u64(..),
    };
    let lanes = vec![options.table.clone(); options.max_streams];
    let core = Core::new(options.mode, lanes, options.core.clone(), start)?;

    let shared = Arc::new(Shared::new(client.clone(), options.clone(), schema)?);
    let (opening, opened) = oneshot::channel();
    tokio::spawn(Driver::new(shared.clone(), core, opening).run().in_current_span());
    // The handle exists from here on, so that a cancelled opening ends the driver too.
    let mut handle = Handle { shared, opened: Opened::default() };
    handle.opened = opened.await.map_err(|_| handle.shared.inbox.lock().ending())?;
    Ok(handle)
}

fn no_key(table: &TableName) -> Error {
    Error::Config(format!(
        "upserts need a primary key, and {table} has none; create it with `primary_key`"
    ))
}

impl<T: ?Sized> fmt::Debug for WriterBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriterBuilder").field("table", &self.table).finish_non_exhaustive()
    }
}
