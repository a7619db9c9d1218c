//! Asks for the next bundle while the program works on the one before.
//!
//! With manual commit a poll changes no position, so to the group this is a poll that came early,
//! and an answer that is never used is one that was lost.

use std::time::{Duration, Instant};

use bytes::Bytes;
use rowonce_wire::nosql::{self, Operation, PollRequest, PollResult, Response};

use super::{Attempt, AttemptId, Bundle, Member};

#[derive(Debug, Default)]
pub(super) struct ReadAhead {
    /// The limit of the poll to make, if one is due.
    due: Option<u32>,
    sent: Option<Sent>,
    last_bundle_at: Option<Instant>,
}

#[derive(Debug)]
struct Sent {
    id: AttemptId,
    cursor: Bytes,
    limit: u32,
    /// From then on, the group may have changed too much for the answer to be of use.
    stale_at: Instant,
    answer: Option<PollResult>,
}

/// What there is for a poll that is about to be made.
pub(super) enum Early {
    Nothing,
    Awaited { until: Instant },
    Events(PollResult),
}

impl Member {
    /// A request to send without waiting for it, after a poll has given a bundle. Its answer goes to
    /// [`Self::handle_response`] like any other. There is none without [`Config::read_ahead`].
    ///
    /// [`Config::read_ahead`]: super::Config::read_ahead
    pub fn poll_ahead(&mut self, now: Instant) -> Option<Attempt> {
        let (limit, cursor) = (self.ahead.due.take()?, self.cursor.clone());
        let (id, stale_at) = (AttemptId(self.rng.u64(..)), now + self.config.freshness());
        self.ahead.sent = Some(Sent { id, cursor: cursor.clone(), limit, stale_at, answer: None });
        let poll = Operation::Poll(PollRequest { cursor, limit, wait_ms: 0 });
        let request = self.config.request(poll, self.config.timeout);
        Some(Attempt { id, request, deadline: now + self.config.timeout })
    }

    /// Decides whether to read ahead of a bundle that is being delivered.
    pub(super) fn plan_ahead(
        &mut self,
        bundle: &Bundle,
        limit: u32,
        was_early: bool,
        now: Instant,
    ) {
        let events: usize = bundle.messages.iter().map(|message| message.events.len()).sum();
        let has_backlog = bundle.remaining > 0
            && self.config.read_ahead.is_some_and(|least| events >= least.max(1) as usize);
        let is_brisk = self.ahead.is_brisk(self.config.freshness(), now);
        // A poll that was answered early has yet to show the group that its member is alive.
        let is_due = was_early || has_backlog && is_brisk && self.config.create.manual_commit;
        self.ahead.due = is_due.then_some(limit);
    }
}

impl ReadAhead {
    pub(super) fn handle_response(
        &mut self,
        id: AttemptId,
        response: Result<Response, nosql::Error>,
    ) {
        let Some(sent) = self.sent.as_mut().filter(|it| it.id == id && it.answer.is_none()) else {
            return;
        };
        match response {
            Ok(Response::Poll(result))
                if result.messages.iter().any(|it| !it.events.is_empty()) =>
            {
                sent.answer = Some(result);
            }
            // The poll itself will wait for events, or meet the error.
            _ => self.sent = None,
        }
    }

    pub(super) fn take(&mut self, cursor: &Bytes, limit: u32, now: Instant) -> Early {
        let fits =
            |sent: &Sent| sent.cursor == *cursor && sent.limit == limit && now < sent.stale_at;
        match self.sent.take().filter(fits) {
            None => Early::Nothing,
            Some(Sent { answer: Some(result), .. }) => Early::Events(result),
            Some(sent) => Early::Awaited { until: self.sent.insert(sent).stale_at },
        }
    }

    pub(super) fn discard(&mut self) {
        (self.due, self.sent) = (None, None);
    }

    /// Whether the last bundle took so little time that an early answer would have been of use.
    fn is_brisk(&mut self, freshness: Duration, now: Instant) -> bool {
        self.last_bundle_at.replace(now).is_some_and(|last| now < last + freshness)
    }
}
