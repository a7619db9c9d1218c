//! The consumer's side: turns calls into requests, for rowonce or for Oracle's service.
//!
//! The driver passes a [`Call`] to [`Member::handle_call`], then does what [`Member::poll_step`]
//! says until that is [`Step::Done`]. It may abandon a call at any point by making another.

mod ahead;
mod config;
mod error;
mod exchange;
mod plan;
mod tasks;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rowonce_wire::nosql::{self, Message, Response};

pub use config::{Config, Table};
pub use error::Error;
pub use exchange::{Attempt, AttemptId, Exchange, Step};

use ahead::{Early, ReadAhead};
use tasks::{Change, Task};

/// What a member can be asked to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Call {
    /// Joins the group, or joins it again after an eviction, which leaves the group's tables as
    /// they are. A membership that is still live is left to time out.
    Join,
    /// Gets the first events that come within `wait`, or an empty bundle. In automatic mode it
    /// commits the poll before it.
    Poll {
        /// The most events. Zero only shows that the member is alive.
        limit: u32,
        /// How long to wait for one.
        wait: Duration,
    },
    /// Commits everything that was polled.
    Commit {
        /// In place of the configured timeout.
        timeout: Option<Duration>,
    },
    /// Commits a bundle and those before it. Reading goes on from where it is.
    CommitBundle {
        /// The bundle's.
        receipt: Receipt,
        /// In place of the configured timeout.
        timeout: Option<Duration>,
    },
    /// Goes back to the commits. If it fails or is abandoned, the next call completes it first.
    Reset,
    /// Adds a table to the whole group.
    AddTable(Table),
    /// Removes a table from the whole group, which forgets its commits.
    RemoveTable(Table),
    /// Leaves the group, and in automatic mode commits the last poll. It may be repeated.
    Close,
}

/// What one poll gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bundle {
    /// The events, by table. There is no message without events.
    pub messages: Vec<Message>,
    /// An estimate of the member's backlog after these.
    pub remaining: u64,
    /// For [`Call::CommitBundle`].
    pub receipt: Receipt,
}

/// Stands for a bundle in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    cursor: Bytes,
    run: u64,
    number: u64,
}

/// One member of a consumer group. It has one call under way at a time.
#[derive(Debug)]
pub struct Member {
    config: Config,
    standing: Standing,
    /// Never ahead of what the driver has been given, so a lost reply skips nothing.
    cursor: Bytes,
    /// Random, and new after each join and reset: the receipts of another run are void.
    run: u64,
    bundles: u64,
    committed_bundles: u64,
    /// The OCID that each table had when this member put it in the group.
    ocids: Vec<(Table, String)>,
    /// A reset may have been applied, which would void the cursor.
    owes_reset: bool,
    /// A change that may still be on its way, and the cursor that it carries.
    unsettled: Option<(Change, Bytes)>,
    /// What is left of the call; the first is under way.
    tasks: VecDeque<Task>,
    timeout: Duration,
    exchange: Option<Exchange>,
    ahead: ReadAhead,
    failure: Option<Error>,
    rng: fastrand::Rng,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Standing {
    New,
    Joined,
    Expelled(nosql::Error),
    Closing,
    Closed,
}

impl Member {
    /// One that has yet to join. `seed` is random, and differs from every other member's.
    pub fn new(config: Config, seed: u64) -> Self {
        Self {
            timeout: config.timeout,
            config,
            standing: Standing::New,
            cursor: Bytes::new(),
            run: 0,
            bundles: 0,
            committed_bundles: 0,
            ocids: Vec::new(),
            owes_reset: false,
            unsettled: None,
            tasks: VecDeque::new(),
            exchange: None,
            ahead: ReadAhead::default(),
            failure: None,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// Starts a call. One that is still under way is abandoned, and its events come again.
    pub fn handle_call(&mut self, call: Call, now: Instant) {
        self.tasks.clear();
        self.exchange = None;
        if !matches!(call, Call::Poll { .. } | Call::Commit { .. } | Call::CommitBundle { .. }) {
            self.ahead.discard();
        }
        self.failure = self.plan(call, now).err();
    }

    /// Takes the answer to an attempt. A late or repeated one is ignored.
    pub fn handle_response(
        &mut self,
        id: AttemptId,
        response: Result<Response, nosql::Error>,
        now: Instant,
    ) {
        match &mut self.exchange {
            Some(exchange) if exchange.awaits(id) => exchange.handle_response(id, response, now),
            _ => self.ahead.handle_response(id, response),
        }
    }

    /// What to do next. A poll ends with a bundle, which counts as delivered from here on. Any other
    /// call ends with none, as does asking when no call is under way.
    pub fn poll_step(&mut self, now: Instant) -> Step<Option<Bundle>> {
        if let Some(error) = self.failure.take() {
            return Step::Done(Err(error));
        }
        if let Some(&Task::Poll { limit, .. }) = self.tasks.front() {
            match self.ahead.take(&self.cursor, limit, now) {
                Early::Nothing => {}
                Early::Awaited { until } => return Step::Wait(until),
                Early::Events(result) => {
                    self.tasks.clear();
                    let bundle = self.deliver(result);
                    self.plan_ahead(&bundle, limit, true, now);
                    return Step::Done(Ok(Some(bundle)));
                }
            }
        }
        while let Some(task) = self.tasks.pop_front() {
            let mut exchange = match (self.exchange.take(), &task) {
                (Some(exchange), _) => exchange,
                (None, &Task::Poll { ask_at, .. }) if now < ask_at => {
                    self.tasks.push_front(task);
                    return Step::Wait(ask_at);
                }
                (None, _) => Exchange::new(self.request(&task, now), self.rng.u64(..), now),
            };
            let step = match exchange.poll_step(now) {
                Step::Send(attempt) => Step::Send(attempt),
                Step::Wait(until) => Step::Wait(until),
                Step::Done(answer) => match self.finish(task, answer, now) {
                    Ok(None) => continue,
                    outcome => {
                        self.tasks.clear();
                        if outcome.is_err() {
                            self.ahead.discard();
                        }
                        return Step::Done(outcome);
                    }
                },
            };
            self.tasks.push_front(task);
            self.exchange = Some(exchange);
            return step;
        }
        Step::Done(Ok(None))
    }

    /// Whether it is in its group, as far as it knows.
    pub fn is_joined(&self) -> bool {
        self.standing == Standing::Joined
    }
}
