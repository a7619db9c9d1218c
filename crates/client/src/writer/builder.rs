//! A writer's settings, and opening it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowonce_append::writer::{Config, Mode, Opened, Start, Writer as Core};
use rowonce_rows::Schema;
use rowonce_wire::{Status, TableName};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::calls::{fetch_schema, use_checkpoints};
use super::driver::Driver;
use super::inbox::Shared;
use super::{
    AtLeastOnceWriter, AtomicWriter, BadRow, ExactlyOnceWriter, Handle, OrderedWriter, Writer,
};
use crate::{Checkpoints, Client, Error, MemoryCheckpoints, Result};

const MAX_STREAMS: usize = 64;
const MAX_LINGER: Duration = Duration::from_secs(3600);

type OnBadRow = Box<dyn Fn(BadRow) + Send + Sync>;
type OnRetry = Box<dyn Fn(&Status, Duration) + Send + Sync>;

/// The settings of a writer. End with the method of a mode, which opens it.
#[must_use = "a builder does nothing until a mode opens it"]
pub struct WriterBuilder<T: ?Sized> {
    client: Client,
    table: String,
    name: Option<String>,
    create: Option<Schema>,
    core: Config,
    batch_bytes: usize,
    linger: Option<Duration>,
    streams: usize,
    timeout: Option<Duration>,
    ignore_unknown: bool,
    on_bad_row: Option<OnBadRow>,
    on_retry: Option<OnRetry>,
    rows: PhantomData<fn(&T)>,
}

/// The settings of an open writer.
pub(super) struct Options {
    pub(super) table: TableName,
    pub(super) mode: Mode,
    pub(super) checkpoints: Box<dyn Checkpoints>,
    pub(super) key: String,
    pub(super) core: Config,
    pub(super) batch_bytes: usize,
    pub(super) linger: Duration,
    pub(super) streams: usize,
    pub(super) timeout: Option<Duration>,
    pub(super) ignore_unknown: bool,
    pub(super) on_bad_row: Option<OnBadRow>,
    pub(super) on_retry: Option<OnRetry>,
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
            core,
            batch_bytes: 1 << 20,
            linger: None,
            streams: 1,
            timeout: None,
            ignore_unknown: false,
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
        Self { create: Some(schema.clone()), ..self }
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

    /// Spreads batches over up to this many streams, at most 64, which gives up their order.
    pub fn streams(self, streams: usize) -> Self {
        Self { streams, ..self }
    }

    /// Ends each call, opening included, with [`Error::Timeout`] after this long.
    ///
    /// Without it, a call ends once the client gives up retrying.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Leaves out fields that name no column, instead of refusing their rows.
    pub fn ignore_unknown_fields(self) -> Self {
        Self { ignore_unknown: true, ..self }
    }

    /// Hands each bad row to this callback, and stores the rest. It should not block for long.
    ///
    /// Without one, a row that the writer refuses fails its own write, and a row that only the
    /// destination refuses fails the writer.
    pub fn on_bad_row(self, callback: impl Fn(BadRow) + Send + Sync + 'static) -> Self {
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
        self.open(Mode::AtLeastOnce, MemoryCheckpoints::new()).await
    }

    /// Opens a writer whose rows are visible at once, and stay single and in order while it lives.
    pub async fn ordered(self) -> Result<OrderedWriter<T>> {
        self.open(Mode::Ordered, MemoryCheckpoints::new()).await
    }

    /// Opens a writer that takes over from its last checkpoint. Start the source at its `position`.
    pub async fn exactly_once(self, checkpoints: impl Checkpoints) -> Result<ExactlyOnceWriter<T>> {
        self.open(Mode::ExactlyOnce, checkpoints).await
    }

    /// Opens a write of all rows or none, or resumes one. Start the source at its `position`.
    pub async fn atomic(self, checkpoints: impl Checkpoints) -> Result<AtomicWriter<T>> {
        self.open(Mode::Atomic, checkpoints).await
    }

    async fn open<M>(self, mode: Mode, checkpoints: impl Checkpoints) -> Result<Writer<T, M>> {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let span = tracing::info_span!("writer", table = self.table, ?mode);
        let opening = self.start(mode, Box::new(checkpoints)).instrument(span);
        tokio::time::timeout(limit, opening).await.unwrap_or(Err(Error::Timeout(limit)))
    }

    async fn start<M>(self, mode: Mode, checkpoints: Box<dyn Checkpoints>) -> Result<Writer<T, M>> {
        self.check(mode)?;
        let (client, table) = (self.client.clone(), self.client.table_name(&self.table)?);
        let schema = match &self.create {
            Some(schema) => match client.find_table(&self.table).await? {
                Some(existing) => existing.schema,
                None => client.create_table(&self.table, schema).await?.schema,
            },
            None => fetch_schema(&client, &table).await?,
        };
        let options = self.into_options(table, mode, checkpoints);
        let saved = use_checkpoints(&client, options.checkpoints.get(&options.key)).await?;
        let start = Start {
            saved: saved.map(Into::into),
            unix_seconds: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs()),
            seed: fastrand::u64(..),
        };
        let lanes = vec![options.table.clone(); options.streams];
        let core = Core::new(mode, lanes, options.core.clone(), start)?;

        let shared = Arc::new(Shared::new(client, options, &schema));
        let (opening, opened) = oneshot::channel();
        tokio::spawn(Driver::new(shared.clone(), core, opening).run().in_current_span());
        // The handle exists from here on, so that a cancelled opening ends the driver too.
        let mut handle = Handle { shared, opened: Opened::default() };
        handle.opened = opened.await.map_err(|_| handle.shared.inbox.lock().ending())?;
        Ok(Writer { handle: Arc::new(handle), types: PhantomData })
    }

    fn check(&self, mode: Mode) -> Result<()> {
        let limits = [self.core.max_requests_in_flight, self.core.max_bytes_in_flight];
        let problem = match self.streams {
            streams if streams == 0 || streams > MAX_STREAMS => {
                format!("a writer takes 1 to {MAX_STREAMS} streams")
            }
            2.. if mode == Mode::Ordered => "an ordered writer has only one stream".into(),
            _ if limits.contains(&0) => "the limits in flight must be at least 1".into(),
            _ if self.linger > Some(MAX_LINGER) => "linger is at most an hour".into(),
            _ => return Ok(()),
        };
        Err(Error::Config(problem))
    }

    fn into_options(
        self,
        table: TableName,
        mode: Mode,
        checkpoints: Box<dyn Checkpoints>,
    ) -> Options {
        let is_staged = matches!(mode, Mode::ExactlyOnce | Mode::Atomic);
        Options {
            key: format!("writers/{}", self.name.unwrap_or_else(|| table.to_string())),
            table,
            mode,
            checkpoints,
            core: self.core,
            batch_bytes: self.batch_bytes,
            linger: self.linger.unwrap_or(Duration::from_millis(if is_staged { 200 } else { 5 })),
            streams: self.streams,
            timeout: self.timeout,
            ignore_unknown: self.ignore_unknown,
            on_bad_row: self.on_bad_row,
            on_retry: self.on_retry,
        }
    }
}

impl<T: ?Sized> fmt::Debug for WriterBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriterBuilder").field("table", &self.table).finish_non_exhaustive()
    }
}
