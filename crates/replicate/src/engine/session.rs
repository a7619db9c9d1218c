//! One unbroken spell of a stream. After any failure, another begins from the saved state.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, interval};

use super::fault::Result;
use super::sink::Sink;
use super::target::Style;
use super::{Context, Failure, Phase, STREAM, Until, stopped};
use crate::source::{self, Events, Feed, Position, TableId};
use crate::state::{Order, Stored, Stream};

const TICK: Duration = Duration::from_millis(50);
/// How often the position is saved. Keyed tables show their changes without that.
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// The log is read again for at most one part in this many of the time.
const REWIND_SHARE: u32 = 5;
/// With more tables than this, writers share their connections.
const MAX_OWN_CONNECTIONS: usize = 100;

pub(super) struct Session {
    pub(super) context: Arc<Context>,
    pub(super) stream: Stored<Stream>,
    pub(super) sinks: Vec<Sink>,
    pub(super) by_table: HashMap<TableId, usize>,
    /// The last position that the log has given.
    pub(super) reached: Position,
    pub(super) transaction: Transaction,
    pub(super) survey: super::survey::Survey,
    log: Option<Log>,
    durable: watch::Sender<Position>,
    pub(super) backfills: JoinSet<(TableId, u64, Result<()>)>,
    saved_at: Instant,
    /// When the log was last wound back, and the order at which it has caught up again.
    rewound: Option<(Instant, u64)>,
    next_rewind: Instant,
}

/// The transaction that the log is in, or was in last.
#[derive(Clone, Copy, Default)]
pub(super) struct Transaction {
    /// Counts those of the session, replays included.
    pub(super) serial: u64,
    pub(super) order: Order,
    pub(super) time_ms: i64,
}

struct Log {
    events: mpsc::Receiver<Events>,
    task: JoinSet<source::Result<()>>,
}

impl Session {
    pub(super) async fn open(context: Arc<Context>, stream: Stored<Stream>) -> Result<Self> {
        let position = stream.value.position.clone();
        let mut session = Self {
            survey: super::survey::Survey::new(context.source.current_order().await?),
            context,
            stream,
            sinks: Vec::new(),
            by_table: HashMap::new(),
            reached: position.clone(),
            transaction: Transaction::default(),
            log: None,
            durable: watch::Sender::new(position),
            backfills: JoinSet::new(),
            saved_at: Instant::now(),
            rewound: None,
            next_rewind: Instant::now(),
        };
        session.take_stock().await?;
        Ok(session)
    }

    pub(super) async fn run(
        mut self,
        until: Until,
        stop: &mut watch::Receiver<bool>,
    ) -> Result<()> {
        let goal = self.survey.order;
        let (mut ticks, mut has_log) = (interval(TICK), false);
        loop {
            let log = match &mut self.log {
                Some(log) => log,
                none => none.insert(Log::follow(&self.context, &self.reached, &self.durable)),
            };
            tokio::select! {
                biased;
                () = stopped(stop) => return self.save(true).await,
                Some(ended) = self.backfills.join_next() => self.conclude(ended).await?,
                _ = ticks.tick(), if has_log => {
                    // However slow the destination is, most of the time is left for the log.
                    let began = Instant::now();
                    self.tick().await?;
                    ticks.reset_after((3 * began.elapsed()).clamp(TICK, 5 * SAVE_EVERY));
                }
                events = log.next() => {
                    self.apply(events?).await?;
                    if !std::mem::replace(&mut has_log, true) {
                        self.context.status.send_modify(|status| status.phase = Phase::Running);
                    }
                }
            }
            let is_busy = |sink: &Sink| sink.object.job.is_running() || sink.skipped.is_some();
            if until == Until::CaughtUp
                && has_log
                && self.reached.order >= goal
                && !self.sinks.iter().any(is_busy)
            {
                self.context.status.send_modify(|status| status.running_backfills = 0);
                return self.save(true).await;
            }
        }
    }

    pub(super) fn shares_connections(&self) -> bool {
        self.sinks.len() > MAX_OWN_CONNECTIONS
    }

    /// Changes the stream's record, unless another process has.
    pub(super) async fn update_stream(&mut self, change: impl FnOnce(&mut Stream)) -> Result<()> {
        let mut stream = self.stream.value.clone();
        change(&mut stream);
        if stream != self.stream.value {
            let swapped =
                self.context.state.swap(STREAM, Some(&self.stream), Some(&stream)).await?;
            self.stream = swapped.flatten().ok_or_else(Failure::superseded)?;
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<()> {
        self.save(self.saved_at.elapsed() >= SAVE_EVERY).await?;
        self.look_around().await?;
        self.launch().await?;
        self.rewind();
        let running = self.sinks.iter().filter(|sink| sink.object.job.is_running()).count();
        self.context.status.send_if_modified(|status| {
            std::mem::replace(&mut status.running_backfills, running) != running
        });
        Ok(())
    }

    /// Makes appends visible. With `all`, it also settles keyed tables and saves the position.
    async fn save(&mut self, all: bool) -> Result<()> {
        let is_due = |sink: &Sink| sink.is_dirty && (all || sink.style() != Some(Style::Keyed));
        let due = self.sinks.iter_mut().enumerate().filter(|(_, sink)| is_due(sink));
        for (at, outcome) in
            join_all(due.map(|(at, sink)| async move { (at, sink.checkpoint().await) })).await
        {
            self.contain(at, outcome).await?;
        }
        if !all {
            return Ok(());
        }
        let stored = self.context.state.stream().await?;
        if stored.is_none_or(|stored| stored.owner != self.stream.value.owner) {
            return Err(Failure::superseded().into());
        }
        let held = self.sinks.iter().filter_map(|sink| sink.skipped.as_ref().map(|it| &it.from));
        let position =
            held.chain([&self.reached]).min_by_key(|it| it.order).cloned().unwrap_or_default();
        if position.order >= self.stream.value.position.order {
            self.update_stream(|stream| stream.position = position.clone()).await?;
            self.durable
                .send_if_modified(|old| std::mem::replace(old, position.clone()) != position);
        }
        self.saved_at = Instant::now();
        self.context.status.send_if_modified(|status| {
            std::mem::replace(&mut status.phase, Phase::Running) != Phase::Running
        });
        Ok(())
    }

    /// Reads the log again for tables that have passed over changes which no backfill has.
    pub(super) fn rewind(&mut self) {
        if let Some((began, order)) = self.rewound {
            if self.reached.order < order {
                return;
            }
            (self.rewound, self.next_rewind) = (None, began + began.elapsed() * REWIND_SHARE);
        }
        if Instant::now() < self.next_rewind {
            return;
        }
        let behind = self.sinks.iter_mut().filter(|sink| !sink.is_handing_over());
        let from = behind.filter_map(|sink| sink.skipped.take()).min_by_key(|it| it.from.order);
        if let Some(skipped) = from {
            self.rewound = Some((Instant::now(), self.reached.order));
            if skipped.from.order < self.reached.order {
                self.reached = skipped.from;
            }
            self.log = None;
        }
    }
}

impl Log {
    fn follow(context: &Context, from: &Position, durable: &watch::Sender<Position>) -> Self {
        let (source, from, mut task) = (context.source.clone(), from.clone(), JoinSet::new());
        let (sender, events) = mpsc::channel(4);
        let feed = Feed { events: sender, durable: durable.subscribe() };
        task.spawn(async move { source.follow(&from, feed).await });
        Self { events, task }
    }

    async fn next(&mut self) -> source::Result<Events> {
        if let Some(events) = self.events.recv().await {
            return Ok(events);
        }
        self.task.join_next().await.map_or(Ok(()), joined)?;
        Err(source::Error::unavailable("the source has ended its log"))
    }
}

/// The result of a task that nobody has cancelled. Its panic goes on here.
pub(super) fn joined<T>(outcome: Result<T, JoinError>) -> T {
    outcome.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => std::panic::resume_unwind(Box::new("the runtime is shutting down")),
    })
}
