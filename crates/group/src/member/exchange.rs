//! One request, with its retries and its deadline.

use std::time::{Duration, Instant};

use rowonce_wire::nosql::{self, ErrorCode, Operation, Request, Response};

use super::Error;
use super::config::millis;

/// How often a refusal such as throttling is retried.
const MAX_RETRIES: u32 = 10;

/// What the driver is to do next.
#[derive(Debug)]
pub enum Step<T> {
    /// Send this, and pass the answer to `handle_response`. At the deadline, drop it and go on.
    Send(Attempt),
    /// Ask again at this time, or after passing on an answer.
    Wait(Instant),
    /// The call is over.
    Done(Result<T, Error>),
}

/// One copy of a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// To be passed back with the answer.
    pub id: AttemptId,
    /// What to send.
    pub request: Request,
    /// When to stop waiting for the answer.
    pub deadline: Instant,
}

/// Ties an answer to its attempt, so that a late one is not taken for a later attempt's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AttemptId(pub(super) u64);

/// Sends one request until it is answered, refused or out of time. A [`Member`](super::Member) uses
/// it for each of its requests; a driver may for others that are safe to repeat, such as deleting
/// or listing groups.
#[derive(Debug)]
pub struct Exchange {
    request: Request,
    /// Until when a poll may wait at the server.
    wait_until: Instant,
    deadline: Instant,
    state: State,
    attempts: u32,
    refusals: u32,
    rng: fastrand::Rng,
}

#[derive(Debug)]
enum State {
    Due(Instant),
    Sent(AttemptId),
    Answered(Response),
    Failed(Error),
}

impl Exchange {
    /// Allows the request its `timeout_ms`, beyond a poll's wait. The seed spreads clients apart.
    pub fn new(request: Request, seed: u64, now: Instant) -> Self {
        let wait_ms = if let Operation::Poll(poll) = &request.operation { poll.wait_ms } else { 0 };
        let wait_until = now + Duration::from_millis(wait_ms.into());
        Self {
            deadline: wait_until + Duration::from_millis(request.timeout_ms.into()),
            request,
            wait_until,
            state: State::Due(now),
            attempts: 0,
            refusals: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// Takes the answer to an attempt. Any but the latest attempt's is ignored.
    pub fn handle_response(
        &mut self,
        id: AttemptId,
        response: Result<Response, nosql::Error>,
        now: Instant,
    ) {
        if !self.awaits(id) {
            return;
        }
        self.state = match response {
            Ok(response) => State::Answered(response),
            Err(error) if !error.is_retryable() => State::Failed(Error::Refused(error)),
            Err(error) => match self.retry_delay(&error) {
                Some(delay) if now + delay < self.deadline => State::Due(now + delay),
                _ => State::Failed(Error::TimedOut { attempts: self.attempts, last: error }),
            },
        };
    }

    /// What to do next. The answer is given out once; asking on after that starts the request over.
    pub fn poll_step(&mut self, now: Instant) -> Step<Response> {
        match std::mem::replace(&mut self.state, State::Due(now)) {
            State::Answered(response) => Step::Done(Ok(response)),
            State::Failed(error) => Step::Done(Err(error)),
            State::Due(at) if now < at => {
                self.state = State::Due(at);
                Step::Wait(at)
            }
            State::Due(_) => Step::Send(self.attempt(now)),
            State::Sent(id) if now < self.deadline => {
                self.state = State::Sent(id);
                Step::Wait(self.deadline)
            }
            State::Sent(_) => {
                let message = format!("no answer came within {} ms", self.request.timeout_ms);
                let last = nosql::Error::network(message, true);
                Step::Done(Err(Error::TimedOut { attempts: self.attempts, last }))
            }
        }
    }

    pub(super) fn awaits(&self, id: AttemptId) -> bool {
        matches!(self.state, State::Sent(sent) if sent == id)
    }

    fn attempt(&mut self, now: Instant) -> Attempt {
        let id = AttemptId(self.rng.u64(..));
        (self.state, self.attempts) = (State::Sent(id), self.attempts.saturating_add(1));
        let mut request = self.request.clone();
        request.timeout_ms =
            millis(self.deadline.saturating_duration_since(now.max(self.wait_until))).max(1);
        if let Operation::Poll(poll) = &mut request.operation {
            poll.wait_ms = millis(self.wait_until.saturating_duration_since(now));
        }
        Attempt { id, request, deadline: self.deadline }
    }

    fn retry_delay(&mut self, error: &nosql::Error) -> Option<Duration> {
        let doubled = |first_ms: u64, times: u32| first_ms << times.min(16);
        let earlier = self.attempts.saturating_sub(1);
        let delay_ms = match error.code {
            // Idle closes and restarts are routine, and a new connection often works at once.
            ErrorCode::NETWORK if earlier == 0 => 0,
            ErrorCode::NETWORK => doubled(10, earlier).min(400),
            ErrorCode::SECURITY_INFO_NOT_READY => doubled(100, earlier.saturating_sub(MAX_RETRIES)),
            _ if self.refusals == MAX_RETRIES => return None,
            _ => {
                self.refusals += 1;
                doubled(200, self.refusals - 1)
            }
        };
        let jittered_ms = delay_ms + self.rng.u64(..=delay_ms / 4);
        let asked_ms = error.retry_after_ms.filter(|&ms| ms > 0);
        Some(Duration::from_millis(asked_ms.map_or(jittered_ms, u64::from)))
    }
}
