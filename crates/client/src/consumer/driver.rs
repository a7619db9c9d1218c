//! Gives the group crate's machines a clock and a transport, and turns their errors into ours.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rowonce_group::member::{self, Attempt, AttemptId, Call, Exchange, Member, Step};
use rowonce_wire::nosql::{self, ErrorCode, Fault, Operation, Request, Response};
use rowonce_wire::{Code, Status};
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout_at};

use crate::client::now;
use crate::{Client, Error, Result};

/// Oracle's default. A client that retries nothing must still wait for a first answer.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(5);

type Answer = Result<Response, nosql::Error>;

pub(super) trait Machine {
    type Output;

    fn poll_step(&mut self, now: Instant) -> Step<Self::Output>;

    fn handle_response(&mut self, id: AttemptId, answer: Answer, now: Instant);

    fn wait(&mut self, until: Instant) -> impl Future<Output = ()> + Send {
        sleep_until(until.into())
    }
}

/// A member, and its request for the next bundle if it reads ahead.
pub(super) struct Driven {
    member: Member,
    ahead: JoinSet<(AttemptId, Answer)>,
}

impl Driven {
    pub(super) fn new(member: Member) -> Self {
        Self { member, ahead: JoinSet::new() }
    }

    pub(super) async fn call(
        &mut self,
        client: &Client,
        call: Call,
    ) -> Result<Option<member::Bundle>> {
        self.member.handle_call(call, now());
        let outcome = client.drive(self).await;
        if let Some(attempt) = self.member.poll_ahead(now()) {
            let client = client.clone();
            let mut sent = Box::pin(async move { (attempt.id, client.send(attempt).await) });
            self.ahead = JoinSet::new();
            // On a runtime with one thread, a task would begin only after the caller's work.
            match (&mut sent).now_or_never() {
                Some(answered) => self.ahead.spawn(async { answered }),
                None => self.ahead.spawn(sent),
            };
        }
        outcome
    }
}

impl Client {
    /// An answer reaches the machine and its outcome the caller with no await between them, which
    /// is what makes a call safe to cancel.
    pub(super) async fn drive<M: Machine>(&self, machine: &mut M) -> Result<M::Output> {
        let started = now();
        loop {
            match machine.poll_step(now()) {
                Step::Done(outcome) => return outcome.map_err(|it| failure(it, now() - started)),
                Step::Wait(until) => machine.wait(until).await,
                Step::Send(attempt) => {
                    let (id, answer) = (attempt.id, self.send(attempt).await);
                    match &answer {
                        Err(lost) if lost.code == ErrorCode::NETWORK => {
                            // A wrong address is to fail soon.
                            let after = self.patience();
                            if after < self.config().retry_for && now() - started >= after {
                                return Err(Error::GaveUp { after, last: status(lost) });
                            }
                            tracing::warn!(error = %lost, "a consumer's request got no answer");
                        }
                        _ => self.note_answer(),
                    }
                    machine.handle_response(id, answer, now());
                }
            }
        }
    }

    /// Makes a call that is safe to repeat.
    pub(super) async fn call_nosql(&self, request: Request) -> Result<Response> {
        self.drive(&mut Exchange::new(request, fastrand::u64(..), now())).await
    }

    pub(super) fn nosql_request(&self, operation: Operation) -> Request {
        let timeout_ms = self.nosql_timeout().as_millis().min(i32::MAX as u128) as u32;
        Request { project: self.nosql_project(), timeout_ms, ..Request::new(operation) }
    }

    pub(super) fn nosql_project(&self) -> Option<String> {
        self.config().has_bigquery_api.then(|| self.project().into())
    }

    pub(super) fn nosql_timeout(&self) -> Duration {
        self.config().retry_for.max(SHORTEST_TIMEOUT)
    }

    /// Gives up on a silent connection after the reply timeout, so that another can be tried.
    async fn send(&self, attempt: Attempt) -> Answer {
        let (mut request, limit) = (attempt.request, self.config().reply_timeout);
        let wait_ms = if let Operation::Poll(poll) = &request.operation { poll.wait_ms } else { 0 };
        let limit = limit.min(Duration::from_millis(request.timeout_ms.into()));
        request.timeout_ms = (limit.as_millis() as u32).max(1);
        let deadline = attempt.deadline.min(now() + Duration::from_millis(wait_ms.into()) + limit);
        let answer = timeout_at(deadline.into(), self.backend().nosql.call(request)).await;
        answer.unwrap_or_else(|_| {
            let message = format!("{} was silent for {limit:?}", self.destination());
            Err(nosql::Error::network(message, true))
        })
    }
}

impl Machine for Driven {
    type Output = Option<member::Bundle>;

    fn poll_step(&mut self, now: Instant) -> Step<Self::Output> {
        self.member.poll_step(now)
    }

    fn handle_response(&mut self, id: AttemptId, answer: Answer, now: Instant) {
        self.member.handle_response(id, answer, now);
    }

    async fn wait(&mut self, until: Instant) {
        match timeout_at(until.into(), self.ahead.join_next()).await {
            Ok(Some(Ok((id, answer)))) => self.handle_response(id, answer, now()),
            _ => sleep_until(until.into()).await,
        }
    }
}

impl Machine for Exchange {
    type Output = Response;

    fn poll_step(&mut self, now: Instant) -> Step<Response> {
        self.poll_step(now)
    }

    fn handle_response(&mut self, id: AttemptId, answer: Answer, now: Instant) {
        self.handle_response(id, answer, now);
    }
}

pub(super) fn unexpected() -> Error {
    Error::Protocol("an answer to another kind of request".into())
}

fn failure(error: member::Error, elapsed: Duration) -> Error {
    match (error.fault(), error) {
        (Some(fault), error) => Error::Consumer { fault, message: error.to_string() },
        // Oracle's service does not say why the group no longer knows a member.
        (None, member::Error::Expelled(cause)) => {
            Error::Consumer { fault: Fault::Evicted, message: cause.message }
        }
        (None, member::Error::TimedOut { last, .. }) => {
            let after = Duration::from_millis(elapsed.as_millis() as u64);
            Error::GaveUp { after, last: status(&last) }
        }
        (None, other) => Error::Refused(status(&other.into())),
    }
}

/// So that one set of codes serves all of a client's calls.
fn status(error: &nosql::Error) -> Status {
    let code = match error.code {
        ErrorCode::TABLE_NOT_FOUND | ErrorCode::RESOURCE_NOT_FOUND => Code::NotFound,
        ErrorCode::ILLEGAL_ARGUMENT | ErrorCode::BAD_PROTOCOL_MESSAGE => Code::InvalidArgument,
        ErrorCode::INVALID_AUTHORIZATION | ErrorCode::RETRY_AUTHENTICATION => Code::Unauthenticated,
        ErrorCode::UNAUTHORIZED => Code::PermissionDenied,
        ErrorCode::UNKNOWN_OPERATION
        | ErrorCode::OPERATION_NOT_SUPPORTED
        | ErrorCode::UNSUPPORTED_PROTOCOL => Code::Unimplemented,
        ErrorCode::READ_THROTTLED | ErrorCode::WRITE_THROTTLED | ErrorCode::OPERATION_THROTTLED => {
            Code::ResourceExhausted
        }
        ErrorCode::REQUEST_TIMEOUT => Code::DeadlineExceeded,
        ErrorCode::ILLEGAL_STATE | ErrorCode::BAD_ENDPOINT => Code::FailedPrecondition,
        _ if error.is_retryable() => Code::Unavailable,
        _ => Code::Unknown,
    };
    Status::new(code, error)
}
