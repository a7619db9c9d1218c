//! Opens a writer: checks its settings, prepares its table, and takes over from the last one.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowonce_append::stream::StreamKind;
use rowonce_append::writer::{Mode, Opened, Start, Writer as Core};
use rowonce_rows::Schema;
use rowonce_transport::{ApiVersion, Table};
use rowonce_wire::TableName;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::WriterBuilder;
use crate::client::now;
use crate::writer::calls::{Description, describe, use_checkpoints};
use crate::writer::driver::Driver;
use crate::writer::options::{MissingValue, MissingValues, Options};
use crate::writer::request::Request;
use crate::writer::shared::Shared;
use crate::writer::{Handle, Writer};
use crate::{Checkpoints, Client, Error, Result};

const MAX_STREAMS: usize = 64;
const DEFAULT_MAX_STREAMS: usize = 8;
/// How long a writer tries to get between the saves of its predecessor.
const TAKE_OVER_FOR: Duration = Duration::from_secs(10);
const TAKEOVER_PAUSE: Duration = Duration::from_millis(1);
const MAX_LINGER: Duration = Duration::from_secs(3600);

impl<T: ?Sized> WriterBuilder<T> {
    pub(super) async fn open<M>(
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
        let deadline = now() + TAKE_OVER_FOR;
        loop {
            match take_over(&client, &options, &schema).await {
                // The predecessor saved between this writer's read and its own first save.
                Err(Error::Superseded) if now() < deadline => {
                    tokio::time::sleep(TAKEOVER_PAUSE).await
                }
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
    let shared = Arc::new(Shared::new(client.clone(), options.clone(), schema)?);
    let (opening, opened) = oneshot::channel();
    // The handle exists from here on, so that a cancelled opening ends the driver too.
    let mut handle = Handle { shared: shared.clone(), opened: Opened::default() };
    // One task reads the state and saves it, since a busy predecessor would use any pause between.
    let drive = async move {
        match resume(&shared).await {
            // What it has read may be the state of a writer that was opened in its place.
            Ok(_) if opening.is_closed() => {}
            Ok(core) => Driver::new(shared, core, opening).run().await,
            Err(error) => shared.end(error),
        }
    };
    tokio::spawn(drive.in_current_span());
    handle.opened = opened.await.map_err(|_| handle.shared.inbox.lock().ending())?;
    Ok(handle)
}

async fn resume(Shared { client, options, .. }: &Shared) -> Result<Core<Request>> {
    let (lanes, config) = (vec![options.table.clone(); options.max_streams], options.core.clone());
    let saved = use_checkpoints(client, options.checkpoints.get(&options.checkpoint_key)).await?;
    let start = Start {
        saved: saved.map(Into::into),
        unix_seconds: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs()),
        seed: fastrand::u64(..),
    };
    Ok(Core::new(options.mode, lanes, config, start)?)
}

fn no_key(table: &TableName) -> Error {
    Error::Config(format!(
        "upserts need a primary key, and {table} has none; create it with `primary_key`"
    ))
}
