//! The clock, the messages under way, and the one source of chance.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rowonce_append::writer::{Call, Reply};
use rowonce_wire::Status;
use rowonce_wire::storage::AppendRowsResponse;

use super::coverage::{CallKind, Seen};
use super::faults::{Dice, Fault, Moment};
use super::scenario::{Batch, REPLY_TIMEOUT, pick};

#[derive(Debug)]
pub(super) enum Step {
    StartWriter,
    /// The end of a writer's stall, or of the delay of what a dead one had sent.
    Release(usize),
    ToWriter(usize, Input),
    FromWriter(usize, Output),
}

#[derive(Debug)]
pub(super) enum Input {
    Reply(CallKind, Result<Reply, Status>),
    /// On the connection with this number. An error ends it.
    Response(usize, Result<AppendRowsResponse, Status>),
    Timeout,
    SourceHasRows,
}

#[derive(Debug)]
pub(super) enum Output {
    Call { call: Call, awaited: bool },
    Append { connection: usize, offset: Option<u64>, batch: Batch },
}

pub(super) struct Agenda {
    pub(super) now: Duration,
    /// What the writers take for time zero. Only differences from it matter.
    pub(super) origin: Instant,
    pub(super) rng: Rng,
    /// When the direct effect of the latest fault ends.
    pub(super) disturbed_until: Option<Duration>,
    pub(super) seen: Vec<Seen>,
    pub(super) trace: Option<String>,
    dice: Dice,
    /// Steps that are due at the same time keep the order in which they were scheduled.
    steps: BTreeMap<(Duration, u64), Step>,
    scheduled: u64,
}

impl Agenda {
    pub(super) fn new(rng: Rng, dice: Dice) -> Self {
        Self {
            now: Duration::ZERO,
            origin: Instant::now(),
            rng,
            disturbed_until: None,
            seen: Vec::new(),
            trace: None,
            dice,
            steps: BTreeMap::new(),
            scheduled: 0,
        }
    }

    pub(super) fn instant(&self) -> Instant {
        self.origin + self.now
    }

    pub(super) fn schedule(&mut self, at: Duration, step: Step) {
        self.scheduled += 1;
        self.steps.insert((at, self.scheduled), step);
    }

    /// Advances to the next step, or to a writer's deadline if that comes sooner.
    pub(super) fn advance(&mut self, deadline: Option<(Duration, usize)>) -> Option<Step> {
        let next = self.steps.first_key_value().map(|(&(at, _), _)| at);
        let (at, step) = match deadline.filter(|&(due, _)| next.is_none_or(|next| due < next)) {
            Some((due, writer)) => (due, Step::ToWriter(writer, Input::Timeout)),
            None => self.steps.pop_first().map(|((at, _), step)| (at, step))?,
        };
        self.now = self.now.max(at);
        Some(step)
    }

    pub(super) fn under_way(&mut self) -> impl Iterator<Item = &mut Step> {
        self.steps.values_mut()
    }

    /// When a message that is sent now arrives.
    pub(super) fn soon(&mut self) -> Duration {
        self.now + Duration::from_micros(self.rng.u64(100..5000))
    }

    /// When a fault that begins now ends: within a few round trips, or long after every timeout.
    pub(super) fn later(&mut self) -> Duration {
        let longest =
            pick(&mut self.rng, [REPLY_TIMEOUT / 100, REPLY_TIMEOUT / 10, REPLY_TIMEOUT * 3]);
        let end = self.now + longest.mul_f64(self.rng.f64());
        self.disturb_until(end);
        end
    }

    pub(super) fn disturb_until(&mut self, end: Duration) {
        self.disturbed_until = self.disturbed_until.max(Some(end));
    }

    pub(super) fn roll(&mut self, moment: Moment) -> Option<Fault> {
        self.dice.roll(moment, &mut self.rng)
    }

    /// Records a fault that has taken effect.
    pub(super) fn suffer(&mut self, fault: Fault) {
        self.disturb_until(self.now);
        self.see(Seen::Fault(fault));
    }

    pub(super) fn see(&mut self, seen: Seen) {
        self.note(format_args!("  ! {seen:?}"));
        self.seen.push(seen);
    }

    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{:>11.6} {what}", self.now.as_secs_f64()).unwrap();
        }
    }
}
