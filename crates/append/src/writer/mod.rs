//! The client's side: pipelining, offsets, resending, checkpoints, commits and recovery.

mod calls;
mod config;
mod error;
mod io;
mod lane;
mod pipeline;
mod saved;
mod steps;

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::{Status, TableName};

pub use config::{Config, Mode};
pub use error::Error;
pub use io::{Action, Call, Committed, Event, Opened, Payload, Reply};
pub use saved::peek;

use crate::Backoff;
use crate::stream::StreamKind;
use lane::{Lane, LaneStream};
use pipeline::{Pipeline, Trouble};
use saved::Checkpoint;
use steps::{Plan, Step};

/// Writes rows with the promise of one [`Mode`].
///
/// Rows travel in *lanes*, each with its own table, stream and connection. Order holds within a lane,
/// and a checkpoint covers all of them. After every input, drain [`Self::poll_action`] and then
/// [`Self::poll_event`], and wait for more input or for [`Self::poll_timeout`].
///
/// Here a connection is cut, and the writer repeats its request at the same offset. The crate's
/// `plain_threads` example has a whole driver.
///
/// ```
/// use std::time::Instant;
///
/// use rowonce_append::writer::{Action, Call, Config, Event, Mode, Payload, Reply, Start, Writer};
/// use rowonce_wire::{Code, Status, TableName};
///
/// #[derive(Clone, Debug, PartialEq)]
/// struct Blanks(u64);
///
/// impl Payload for Blanks {
///     fn rows(&self) -> u64 { self.0 }
///     fn bytes(&self) -> usize { 0 }
///     fn without(&self, indexes: &[u64]) -> Self { Self(self.0 - indexes.len() as u64) }
/// }
///
/// let (table, now) = (TableName::from_path("projects/p/datasets/d/tables/t")?, Instant::now());
/// let start = Start { saved: None, unix_seconds: 1_700_000_000, seed: 7 };
/// let mut writer = Writer::new(Mode::Ordered, vec![table.clone()], Config::default(), start)?;
/// assert_eq!(writer.poll_action(now), None);
/// assert!(matches!(writer.poll_event(), Some(Event::Opened(_))));
///
/// writer.handle_rows(0, Blanks(3));
/// assert!(matches!(writer.poll_action(now), Some(Action::Call(Call::Create(..)))));
/// writer.handle_reply(Ok(Reply::Created(table.stream("s")?)), now);
/// assert!(matches!(writer.poll_action(now), Some(Action::Connect { .. })));
/// let send = writer.poll_action(now);
/// assert_eq!(send, Some(Action::Send { lane: 0, offset: Some(0), payload: Blanks(3) }));
///
/// writer.handle_disconnect(0, Status::new(Code::Unavailable, "connection reset"), now);
/// assert!(matches!(writer.poll_action(now), Some(Action::Connect { .. })));
/// assert_eq!(writer.poll_action(now), send);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Writer<P> {
    mode: Mode,
    config: Config,
    lanes: Vec<Lane<P>>,
    plan: Plan,
    /// The state as it is stored now.
    stored: Option<Bytes>,
    calling: Calling,
    backoff: Backoff,
    barrier: Option<Barrier>,
    save_at: Option<Instant>,
    events: VecDeque<Event<P>>,
    stopped: bool,
}

/// What a writer needs from the world to begin.
#[derive(Clone, Debug)]
pub struct Start {
    /// The state that the last [`Call::Save`] stored, if any.
    pub saved: Option<Bytes>,
    /// The time of day, as the lowest epoch to take.
    pub unix_seconds: u64,
    /// Random, and different for every writer.
    pub seed: u64,
}

#[derive(Debug, PartialEq)]
enum Calling {
    No,
    Yes,
    After(Instant),
}

/// A checkpoint in progress. No rows are taken meanwhile.
#[derive(Debug)]
enum Barrier {
    AwaitingAcknowledgements { position: Bytes, last: bool },
    Planned,
}

impl<P: Payload> Writer<P> {
    /// A writer with one lane for each entry of `tables`, which may repeat.
    ///
    /// # Panics
    /// If an atomic writer is given different tables, which no commit can span.
    pub fn new(
        mode: Mode,
        tables: Vec<TableName>,
        config: Config,
        start: Start,
    ) -> Result<Self, Error> {
        let one_table = tables.windows(2).all(|pair| pair[0] == pair[1]);
        assert!(one_table || mode != Mode::Atomic, "an atomic write goes to one table");
        let uses_offsets = mode.stream_kind() != StreamKind::Default;
        let mut seeds = fastrand::Rng::with_seed(start.seed);
        let lane = |(index, table): (usize, TableName)| Lane {
            pipeline: Pipeline::new(index, uses_offsets, config.clone(), seeds.u64(..)),
            stream: match uses_offsets {
                true => LaneStream::None,
                false => LaneStream::Open(table.default_stream()),
            },
            checkpointed: 0,
            left: Vec::new(),
            table,
        };
        Ok(Self {
            mode,
            lanes: tables.into_iter().enumerate().map(lane).collect(),
            plan: Plan::open(mode, &start, &config)?,
            stored: start.saved,
            calling: Calling::No,
            backoff: Backoff::new(config.retry_for, seeds.u64(..)),
            barrier: None,
            save_at: None,
            events: VecDeque::new(),
            stopped: false,
            config,
        })
    }

    /// Whether rows or a checkpoint may be handed in: it is open, and no checkpoint is under way.
    pub fn is_ready(&self) -> bool {
        !self.stopped && !self.plan.opening && self.barrier.is_none()
    }

    /// Whether the lane is within its limits. Rows beyond them are kept, but not yet sent.
    pub fn has_room(&self, lane: usize) -> bool {
        self.lanes[lane].pipeline.has_room()
    }

    /// The bytes in a lane that are not yet acknowledged.
    pub fn queued_bytes(&self, lane: usize) -> usize {
        self.lanes[lane].pipeline.queued_bytes()
    }

    /// Queues one request's rows.
    ///
    /// # Panics
    /// Unless [`Self::is_ready`].
    pub fn handle_rows(&mut self, lane: usize, payload: P) {
        assert!(self.is_ready(), "these rows would fall on the wrong side of a checkpoint");
        match payload.rows() {
            0 => self.events.push_back(Event::Acknowledged(payload)),
            _ if self.plan.is_committed() => self.stop(Event::Failed(Error::AlreadyCommitted)),
            _ => self.lanes[lane].pipeline.handle_rows(payload),
        }
    }

    /// Begins a checkpoint of all rows so far; `position` is where the source goes on after them.
    /// A mode that saves nothing only waits for the acknowledgements.
    ///
    /// # Panics
    /// Unless [`Self::is_ready`].
    pub fn handle_checkpoint(&mut self, position: Bytes) {
        self.raise_barrier(position, false);
    }

    /// Like [`Self::handle_checkpoint`], and then commits or finalizes the streams.
    pub fn handle_finish(&mut self, position: Bytes) {
        self.raise_barrier(position, true);
    }

    /// Takes the answer to the current [`Action::Call`].
    ///
    /// # Panics
    /// If there is none.
    pub fn handle_reply(&mut self, reply: Result<Reply, Status>, now: Instant) {
        assert_eq!(self.calling, Calling::Yes, "a reply needs a call");
        if !self.stopped
            && let Err(error) = self.conclude_call(reply, now)
        {
            self.stop(Event::Failed(error));
        }
    }

    /// Takes the next response on a lane's connection.
    pub fn handle_response(&mut self, lane: usize, response: AppendRowsResponse, now: Instant) {
        self.in_lane(lane, |pipeline, events| pipeline.handle_response(response, now, events));
    }

    /// Takes the end of a lane's connection, or the failure to open it.
    pub fn handle_disconnect(&mut self, lane: usize, status: Status, now: Instant) {
        self.in_lane(lane, |pipeline, events| pipeline.handle_disconnect(status, now, events));
    }

    /// Takes the passing of time. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        if matches!(self.calling, Calling::After(at) if at <= now) {
            self.calling = Calling::No;
        }
        if self.save_at.take_if(|&mut at| at <= now).is_some() {
            self.plan.save();
        }
        for lane in 0..self.lanes.len() {
            self.in_lane(lane, |pipeline, events| pipeline.handle_timeout(now, events));
        }
    }

    /// The next I/O to start. A writer that has stopped asks for none: drop its connections.
    pub fn poll_action(&mut self, now: Instant) -> Option<Action<P>> {
        if self.stopped {
            return None;
        }
        self.plan_checkpoint();
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if lane.stream == LaneStream::None && lane.pipeline.wants_to_send() {
                lane.stream = LaneStream::Changing;
                self.plan.steps.push_back(Step::Create { lane: index });
            }
            if let Some(action) = lane.poll_action(now) {
                return Some(action);
            }
        }
        self.next_call(now).map(Action::Call)
    }

    /// The next news for the user.
    pub fn poll_event(&mut self) -> Option<Event<P>> {
        self.events.pop_front()
    }

    /// When [`Self::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let retry_at = match self.calling {
            Calling::After(at) => Some(at),
            _ => None,
        };
        let lanes = self.lanes.iter().map(|lane| lane.pipeline.poll_timeout());
        lanes.chain([retry_at, self.save_at]).flatten().min().filter(|_| !self.stopped)
    }

    fn raise_barrier(&mut self, position: Bytes, last: bool) {
        assert!(self.is_ready(), "there is one checkpoint at a time");
        self.barrier = Some(Barrier::AwaitingAcknowledgements { position, last });
    }

    fn plan_checkpoint(&mut self) {
        let Some(Barrier::AwaitingAcknowledgements { position, last }) = &self.barrier else {
            return;
        };
        if !self.lanes.iter().all(Lane::is_settled) {
            return;
        }
        let mut checkpoint = Checkpoint { position: position.clone(), streams: Vec::new() };
        for lane in &mut self.lanes {
            checkpoint.streams.append(&mut lane.left);
            let Some(stream) = lane.current() else { continue };
            match self.mode.stream_kind() {
                StreamKind::Default => continue,
                StreamKind::Committed => {}
                StreamKind::Buffered => lane.checkpointed = stream.rows,
                StreamKind::Pending => {
                    self.plan.steps.push_back(Step::Finalize(stream.clone()));
                    lane.leave_stream();
                }
            }
            checkpoint.streams.push(stream);
        }
        self.plan.checkpoint(checkpoint, *last);
        (self.barrier, self.save_at) = (Some(Barrier::Planned), None);
    }

    fn in_lane(
        &mut self,
        index: usize,
        input: impl FnOnce(&mut Pipeline<P>, &mut VecDeque<Event<P>>) -> Result<(), Trouble>,
    ) {
        let lane = &mut self.lanes[index];
        if !self.stopped
            && let Err(trouble) = input(&mut lane.pipeline, &mut self.events)
        {
            match lane.handle_trouble(trouble, self.mode, index) {
                Ok(step) => self.plan.steps.extend(step),
                Err(error) => self.stop(Event::Failed(error)),
            }
        }
    }

    fn stop(&mut self, last: Event<P>) {
        self.stopped = true;
        self.events.push_back(last);
    }
}
