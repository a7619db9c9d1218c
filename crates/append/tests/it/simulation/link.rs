//! The way between writers and the destination. It drops, delays and cuts, but as with TCP, what
//! arrives on one connection arrives in order and without gaps.

use std::time::Duration;

use rowonce_append::writer::Call;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::{Code, Status, StreamName};

use super::agenda::{Agenda, Input, Output, Step};
use super::coverage::{CallKind, Seen};
use super::destination::Destination;
use super::faults::{Disaster, Fault, Moment};
use super::scenario::{Batch, Quirks, REPLY_TIMEOUT, pick};

pub(super) struct Link {
    quirks: Quirks,
    connections: Vec<Connection>,
    destination_down_until: Duration,
}

struct Connection {
    number: usize,
    writer: usize,
    stream: StreamName,
    last_request_at: Duration,
    last_response_at: Duration,
    /// Requests that were sent and have not arrived.
    under_way: usize,
    drops_requests: bool,
    drops_responses: bool,
    closed_by_destination: bool,
    abandoned_by_writer: bool,
}

impl Link {
    pub(super) fn new(quirks: Quirks) -> Self {
        Self { quirks, connections: Vec::new(), destination_down_until: Duration::ZERO }
    }

    pub(super) fn connect(&mut self, writer: usize, stream: StreamName) -> usize {
        let number = self.connections.len();
        self.connections.push(Connection {
            number,
            writer,
            stream,
            last_request_at: Duration::ZERO,
            last_response_at: Duration::ZERO,
            under_way: 0,
            drops_requests: false,
            drops_responses: false,
            closed_by_destination: false,
            abandoned_by_writer: false,
        });
        number
    }

    /// What was sent on the connection may still arrive.
    pub(super) fn abandon(&mut self, connection: usize) {
        self.connections[connection].abandoned_by_writer = true;
    }

    pub(super) fn send(
        &mut self,
        number: usize,
        offset: Option<u64>,
        batch: Batch,
        agenda: &mut Agenda,
    ) {
        let connection = &mut self.connections[number];
        let fault = agenda.roll(Moment::Send).inspect(|&fault| agenda.suffer(fault));
        if matches!(fault, Some(Fault::CutBeforeAppend | Fault::CutAheadOfAppend)) {
            connection.cut(agenda);
        }
        let at = match fault {
            Some(Fault::CutAheadOfAppend | Fault::SlowAppend) => agenda.later(),
            _ => agenda.soon(),
        };
        connection.drops_requests |=
            matches!(fault, Some(Fault::CutBeforeAppend | Fault::SilenceBeforeAppend));
        if !connection.drops_requests {
            connection.under_way += 1;
            connection.last_request_at = connection.last_request_at.max(at);
            let append = Output::Append { connection: number, offset, batch };
            agenda
                .schedule(connection.last_request_at, Step::FromWriter(connection.writer, append));
        }
    }

    pub(super) fn deliver_append(
        &mut self,
        number: usize,
        offset: Option<u64>,
        batch: Batch,
        destination: &mut Destination,
        agenda: &mut Agenda,
    ) {
        let connection = &mut self.connections[number];
        connection.under_way -= 1;
        if agenda.now < self.destination_down_until {
            connection.close(Status::new(Code::Unavailable, "down"), agenda);
        }
        if connection.closed_by_destination {
            return;
        }
        let fault = agenda.roll(Moment::Append).inspect(|&fault| agenda.suffer(fault));
        let fickle =
            (fault == Some(Fault::FickleRefusal)).then(|| agenda.rng.usize(..batch.rows.len()));
        let mut outcome = match fault {
            Some(Fault::AppendQuota) => Err(Status::new(Code::ResourceExhausted, "quota")),
            Some(Fault::StaleEnd) => Err(Status::new(Code::OutOfRange, "stale end")),
            Some(Fault::InternalBeforeAppend) => Err(Status::new(Code::Internal, "")),
            _ => destination.append(&connection.stream, offset, batch, fickle),
        };
        match &outcome {
            Ok(response) if response.row_errors.is_empty() && connection.abandoned_by_writer => {
                agenda.see(Seen::AbandonedAppendStored);
            }
            Err(status) if status.code() == Code::AlreadyExists => agenda.see(Seen::RepeatRefused),
            _ => {}
        }
        match fault {
            Some(Fault::CutAfterAppend) => connection.cut(agenda),
            Some(Fault::SilenceAfterAppend) => connection.drops_responses = true,
            Some(Fault::SlowResponse) => {
                connection.last_response_at = connection.last_response_at.max(agenda.later());
            }
            Some(Fault::InternalAfterAppend) => outcome = Err(Status::new(Code::Internal, "")),
            _ => {}
        }
        match outcome {
            Err(status) if agenda.rng.u32(..100) < self.quirks.closing_percent => {
                connection.close(status, agenda);
            }
            outcome => connection.respond(Ok(outcome.unwrap_or_else(in_band)), agenda),
        }
    }

    pub(super) fn deliver_call(
        &mut self,
        writer: usize,
        call: Call,
        awaited: bool,
        destination: &mut Destination,
        agenda: &mut Agenda,
    ) {
        let kind = CallKind::of(&call);
        let reaches = kind == CallKind::Save || agenda.now >= self.destination_down_until;
        if !awaited {
            reaches.then(|| destination.call(writer, call));
            return;
        }
        let fault = reaches.then(|| agenda.roll(Moment::Call)).flatten();
        let lost = |agenda: &mut Agenda| {
            let silence = (agenda.now + REPLY_TIMEOUT, Code::DeadlineExceeded);
            let reset = (agenda.soon(), Code::Unavailable);
            let (at, code) = pick(&mut agenda.rng, [silence, reset]);
            (at, Err(Status::new(code, "no reply")))
        };
        let (at, reply) = match fault.inspect(|&fault| agenda.suffer(fault)) {
            None if reaches => (agenda.soon(), destination.call(writer, call)),
            None => (agenda.soon(), Err(Status::new(Code::Unavailable, "down"))),
            Some(Fault::CallQuota) => {
                (agenda.soon(), Err(Status::new(Code::ResourceExhausted, "")))
            }
            Some(Fault::CallLate) => {
                let at = agenda.later();
                agenda
                    .schedule(at, Step::FromWriter(writer, Output::Call { call, awaited: false }));
                lost(agenda)
            }
            Some(Fault::ReplyLost) => {
                agenda.see(Seen::ReplyLost(kind));
                destination.call(writer, call).ok();
                lost(agenda)
            }
            Some(_) => lost(agenda),
        };
        agenda.schedule(at, Step::ToWriter(writer, Input::Reply(kind, reply)));
    }

    /// What the destination has done stays done, but no answer under way arrives.
    pub(super) fn crash_destination(&mut self, agenda: &mut Agenda) {
        self.destination_down_until = self.destination_down_until.max(agenda.later());
        let restarted = || Status::new(Code::Unavailable, "restarted");
        let mut interrupted = Vec::new();
        for step in agenda.under_way() {
            match step {
                Step::ToWriter(_, Input::Response(_, response)) => *response = Err(restarted()),
                Step::ToWriter(_, Input::Reply(kind, reply)) if *kind != CallKind::Save => {
                    interrupted.push(*kind);
                    *reply = Err(restarted());
                }
                _ => {}
            }
        }
        interrupted.into_iter().for_each(|kind| agenda.see(Seen::DestinationCrashedDuring(kind)));
        self.connections.iter_mut().for_each(|connection| connection.close(restarted(), agenda));
    }

    /// The writer may send more before it hears of this.
    pub(super) fn close_idle_connections(&mut self, agenda: &mut Agenda) {
        for connection in &mut self.connections {
            let in_use = !connection.closed_by_destination && !connection.abandoned_by_writer;
            if in_use && connection.under_way == 0 {
                agenda.suffer(Fault::Disaster(Disaster::IdleClose));
                connection.close(Status::new(Code::Aborted, "inactive"), agenda);
            }
        }
    }
}

impl Connection {
    fn respond(&mut self, response: Result<AppendRowsResponse, Status>, agenda: &mut Agenda) {
        if !self.drops_responses && !self.abandoned_by_writer {
            self.drops_responses = response.is_err();
            self.last_response_at = self.last_response_at.max(agenda.soon());
            let input = Input::Response(self.number, response);
            agenda.schedule(self.last_response_at, Step::ToWriter(self.writer, input));
        }
    }

    /// Only the writer learns of a cut, so the destination takes whatever still reaches it.
    fn cut(&mut self, agenda: &mut Agenda) {
        let code = pick(&mut agenda.rng, [Code::Unavailable, Code::Cancelled, Code::Unknown]);
        self.respond(Err(Status::new(code, "cut")), agenda);
    }

    fn close(&mut self, status: Status, agenda: &mut Agenda) {
        self.closed_by_destination = true;
        self.respond(Err(status), agenda);
    }
}

fn in_band(status: Status) -> AppendRowsResponse {
    AppendRowsResponse { response: Some(Response::Error(status)), ..Default::default() }
}
