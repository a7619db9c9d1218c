//! The requests of one lane: sent without waiting for replies, and sent again after a failure.
//!
//! A request is never split or joined once it is queued, and gets its offset from the rows before
//! it. So a resend repeats it exactly, which is all that the server compares.

use std::collections::VecDeque;
use std::time::Instant;

use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::{AppendRowsResponse, RowError};
use rowonce_wire::{Code, Status, StreamName};

use super::{Action, Config, Error, Event, Payload};
use crate::Backoff;

pub(super) type Events<P> = VecDeque<Event<P>>;

#[derive(Debug)]
pub(super) struct Pipeline<P> {
    lane: usize,
    config: Config,
    uses_offsets: bool,
    /// In offset order: `refused`, then `sent`, then `waiting`.
    refused: VecDeque<Request<P>>,
    sent: VecDeque<Request<P>>,
    waiting: VecDeque<Request<P>>,
    /// Why the first of `refused` was. It is acted on once `sent` has drained.
    refusal: Option<(Status, Vec<RowError>)>,
    /// Whether to wait for each reply until a request is acknowledged.
    sends_singly: bool,
    queued_bytes: usize,
    sent_bytes: usize,
    /// Rows known to be in the stream.
    acknowledged: u64,
    /// The end of the furthest request with an unknown outcome. It may still arrive at any time.
    unsettled_end: u64,
    link: Link,
    backoff: Backoff,
    resume_at: Option<Instant>,
    reply_due: Option<Instant>,
}

#[derive(Debug)]
struct Request<P> {
    payload: P,
    offset: u64,
    sends: u32,
}

#[derive(Debug)]
enum Link {
    Closed,
    Open { schema_id: u64 },
    Closing,
}

/// What a pipeline cannot solve on its own stream.
#[derive(Debug)]
pub(super) enum Trouble {
    /// The stream no longer exists.
    Gone,
    /// Bad rows must be taken out, but an old request could still land on a renumbered offset.
    CannotRenumber,
    Fatal(Error),
}

impl<P: Payload> Pipeline<P> {
    pub(super) fn new(lane: usize, uses_offsets: bool, config: Config, seed: u64) -> Self {
        Self {
            lane,
            uses_offsets,
            refused: VecDeque::new(),
            sent: VecDeque::new(),
            waiting: VecDeque::new(),
            refusal: None,
            sends_singly: false,
            queued_bytes: 0,
            sent_bytes: 0,
            acknowledged: 0,
            unsettled_end: 0,
            link: Link::Closed,
            backoff: Backoff::new(config.retry_for, seed),
            resume_at: None,
            reply_due: None,
            config,
        }
    }

    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    /// Whether the stream may hold more rows than were acknowledged.
    pub(super) fn is_unsettled(&self) -> bool {
        self.uses_offsets && self.unsettled_end > self.acknowledged
    }

    pub(super) fn is_empty(&self) -> bool {
        self.requests() == 0
    }

    pub(super) fn queued_bytes(&self) -> usize {
        self.queued_bytes
    }

    pub(super) fn has_room(&self) -> bool {
        self.is_empty()
            || (self.requests() < self.config.max_requests_in_flight
                && self.queued_bytes < self.config.max_bytes_in_flight)
    }

    pub(super) fn handle_rows(&mut self, payload: P) {
        self.queued_bytes += payload.bytes();
        self.waiting.push_back(Request { payload, offset: 0, sends: 0 });
    }

    pub(super) fn handle_response(
        &mut self,
        response: AppendRowsResponse,
        now: Instant,
        events: &mut Events<P>,
    ) -> Result<(), Trouble> {
        let request = self.sent.pop_front().ok_or_else(|| broken("a reply to no request"))?;
        self.sent_bytes -= request.payload.bytes();
        self.reply_due = now.checked_add(self.config.reply_timeout);
        match response.response {
            Some(Response::AppendResult(result)) => {
                let elsewhere = |offset: i64| offset.cast_unsigned() != request.offset;
                if self.uses_offsets && result.offset.is_some_and(elsewhere) {
                    return Err(broken("rows were stored at another offset than requested"));
                }
                self.handle_stored(request, events);
            }
            Some(Response::Error(status)) if self.is_repeat(&status, &request) => {
                self.handle_stored(request, events);
            }
            Some(Response::Error(status)) => {
                // An internal error, say, does not promise that nothing was written.
                if self.backoff.is_transient(&status) {
                    self.unsettled_end = self.unsettled_end.max(request.end());
                }
                self.refusal.get_or_insert((status, response.row_errors));
                self.refused.push_back(request);
            }
            None => return Err(broken("a reply with neither a result nor an error")),
        }
        match self.refusal.take_if(|_| self.sent.is_empty()) {
            Some((status, row_errors)) => self.handle_refusal(status, row_errors, now, events),
            None => Ok(()),
        }
    }

    pub(super) fn handle_disconnect(
        &mut self,
        status: Status,
        now: Instant,
        events: &mut Events<P>,
    ) -> Result<(), Trouble> {
        self.link = Link::Closed;
        // A stream expires only after days without an append, so none of these can be in it.
        if let Some(last) = self.sent.back().filter(|_| status.code() != Code::NotFound) {
            self.unsettled_end = self.unsettled_end.max(last.end());
        }
        let repeat = self.sent.front().is_some_and(|first| self.is_repeat(&status, first));
        if let Some(first) = self.sent.pop_front_if(|_| repeat) {
            self.handle_stored(first, events);
        }
        // The refusal came first, and may be why the requests behind it ended the connection.
        if let Some((status, row_errors)) = self.refusal.take() {
            // Those would do so again, and leave the offsets in doubt on every new stream.
            self.sends_singly |= self.uses_offsets && !row_errors.is_empty();
            return self.handle_refusal(status, row_errors, now, events);
        }
        let owed_nothing = self.sent.is_empty();
        self.rewind();
        if repeat || owed_nothing { Ok(()) } else { self.retry(status, now, events) }
    }

    pub(super) fn handle_timeout(
        &mut self,
        now: Instant,
        events: &mut Events<P>,
    ) -> Result<(), Trouble> {
        self.resume_at.take_if(|&mut at| at <= now);
        if self.sent.is_empty() || self.reply_due.is_none_or(|due| now < due) {
            return Ok(());
        }
        let silence = format!("no reply came for {:?}", self.config.reply_timeout);
        let result =
            self.handle_disconnect(Status::new(Code::DeadlineExceeded, silence), now, events);
        self.link = Link::Closing;
        result
    }

    /// Takes the row count of the finalized stream, which settles every request.
    pub(super) fn handle_stream_end(
        &mut self,
        rows: u64,
        events: &mut Events<P>,
    ) -> Result<(), Error> {
        while let Some(request) = self.waiting.pop_front_if(|_| self.acknowledged < rows) {
            self.acknowledge(request, events);
        }
        match self.acknowledged {
            written if written == rows => Ok(()),
            written => Err(Error::Protocol(format!("{written} rows were sent, {rows} stored"))),
        }
    }

    /// Prepares to send what is queued to another stream, from offset zero.
    pub(super) fn leave_stream(&mut self) {
        (self.acknowledged, self.unsettled_end) = (0, 0);
        self.waiting.iter_mut().for_each(|request| request.sends = 0);
        self.close();
    }

    pub(super) fn close(&mut self) {
        if matches!(self.link, Link::Open { .. }) {
            self.link = Link::Closing;
        }
    }

    pub(super) fn wants_to_send(&self) -> bool {
        !self.waiting.is_empty() && self.refusal.is_none() && self.resume_at.is_none()
    }

    pub(super) fn poll_action(
        &mut self,
        stream: Option<&StreamName>,
        now: Instant,
    ) -> Option<Action<P>> {
        let lane = self.lane;
        let next = self.waiting.front().filter(|_| self.wants_to_send()).map(|next| &next.payload);
        match (&self.link, next.zip(stream)) {
            (Link::Closing, _) => {}
            (_, None) => return None,
            (Link::Closed, Some((next, stream))) => {
                self.link = Link::Open { schema_id: next.schema_id() };
                return Some(Action::Connect { lane, stream: stream.clone() });
            }
            (Link::Open { schema_id }, Some((next, _))) if *schema_id == next.schema_id() => {
                return self.send_next(now);
            }
            // A new schema needs a new connection, once the old one owes nothing.
            (Link::Open { .. }, _) if self.sent.is_empty() => {}
            (Link::Open { .. }, _) => return None,
        }
        self.link = Link::Closed;
        Some(Action::Disconnect { lane })
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        if self.sent.is_empty() { self.resume_at } else { self.reply_due }
    }

    fn requests(&self) -> usize {
        self.refused.len() + self.sent.len() + self.waiting.len()
    }

    fn send_next(&mut self, now: Instant) -> Option<Action<P>> {
        let mut request = self.waiting.pop_front_if(|next| {
            self.sent.is_empty()
                || (!self.sends_singly
                    && self.sent.len() < self.config.max_requests_in_flight
                    && self.sent_bytes + next.payload.bytes() <= self.config.max_bytes_in_flight)
        })?;
        if self.sent.is_empty() {
            self.reply_due = now.checked_add(self.config.reply_timeout);
        }
        request.offset = self.sent.back().map_or(self.acknowledged, Request::end);
        request.sends += 1;
        self.sent_bytes += request.payload.bytes();
        let (offset, payload) =
            (self.uses_offsets.then_some(request.offset), request.payload.clone());
        self.sent.push_back(request);
        Some(Action::Send { lane: self.lane, offset, payload })
    }

    /// Whether an error says that an earlier send of this very request was stored.
    fn is_repeat(&self, status: &Status, request: &Request<P>) -> bool {
        self.uses_offsets && status.code() == Code::AlreadyExists && request.sends > 1
    }

    fn handle_stored(&mut self, request: Request<P>, events: &mut Events<P>) {
        if self.uses_offsets {
            // A stream has no gaps, so those before it are stored too, whatever their replies said.
            self.refusal = None;
            while let Some(earlier) = self.refused.pop_front() {
                self.acknowledge(earlier, events);
            }
        }
        self.acknowledge(request, events);
    }

    fn acknowledge(&mut self, request: Request<P>, events: &mut Events<P>) {
        self.acknowledged += request.payload.rows();
        self.queued_bytes -= request.payload.bytes();
        self.sends_singly = false;
        self.backoff.handle_success();
        events.push_back(Event::Acknowledged(request.payload));
    }

    fn rewind(&mut self) {
        while let Some(request) = self.sent.pop_back().or_else(|| self.refused.pop_back()) {
            self.waiting.push_front(request);
        }
        (self.sent_bytes, self.refusal) = (0, None);
    }

    fn handle_refusal(
        &mut self,
        status: Status,
        mut row_errors: Vec<RowError>,
        now: Instant,
        events: &mut Events<P>,
    ) -> Result<(), Trouble> {
        self.rewind();
        if row_errors.is_empty() {
            return self.retry(status, now, events);
        }
        if !self.config.skip_bad_rows {
            return Err(Trouble::Fatal(Error::BadRows(row_errors)));
        }
        if self.is_unsettled() {
            return Err(Trouble::CannotRenumber);
        }
        let request = self.waiting.pop_front().expect("the refused request was just put back");
        row_errors.sort_by_key(|error| error.index);
        row_errors.dedup_by_key(|error| error.index);
        let indexes: Vec<_> = row_errors.iter().map(|error| error.index.cast_unsigned()).collect();
        if indexes.iter().any(|&index| index >= request.payload.rows()) {
            return Err(broken("an error for a row that the request does not have"));
        }
        let rest = Request { payload: request.payload.without(&indexes), ..request };
        self.queued_bytes = self.queued_bytes - request.payload.bytes() + rest.payload.bytes();
        events.push_back(Event::Rejected(request.payload, row_errors));
        match rest.payload.rows() {
            0 => self.acknowledge(rest, events),
            _ => self.waiting.push_front(rest),
        }
        // Their offsets are new, so ALREADY_EXISTS can no longer mean a repeat.
        self.waiting.iter_mut().for_each(|request| request.sends = 0);
        Ok(())
    }

    fn retry(
        &mut self,
        status: Status,
        now: Instant,
        events: &mut Events<P>,
    ) -> Result<(), Trouble> {
        let young = self.backoff.failing_for(now) < self.config.new_table_grace;
        let gone = status.code() == Code::NotFound && self.uses_offsets;
        let may_pass = match (status.code(), status.cause()) {
            (_, Some(Cause::StreamFinalized)) => return Err(Trouble::Fatal(Error::Superseded)),
            // Google can lag behind a new column, a new table, and its own last append.
            (_, Some(Cause::SchemaMismatchExtraFields)) => young,
            (Code::NotFound, _) => gone || young,
            (Code::OutOfRange, _) => self.uses_offsets,
            _ => self.backoff.is_transient(&status),
        };
        if !may_pass {
            return Err(Trouble::Fatal(Error::Refused(status)));
        }
        let Some(delay) = self.backoff.handle_failure(&status, now) else {
            return Err(Trouble::Fatal(Error::GaveUp {
                after: self.config.retry_for,
                last: status,
            }));
        };
        self.resume_at = (!delay.is_zero()).then(|| now + delay);
        events.push_back(Event::Retrying(status, delay));
        if gone { Err(Trouble::Gone) } else { Ok(()) }
    }
}

impl<P: Payload> Request<P> {
    fn end(&self) -> u64 {
        self.offset + self.payload.rows()
    }
}

fn broken(what: &str) -> Trouble {
    Trouble::Fatal(Error::Protocol(what.into()))
}
