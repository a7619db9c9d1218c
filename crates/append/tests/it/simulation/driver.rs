//! One writer's core, the code that does its I/O, and a user who feeds it the source's rows.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use rowonce_append::writer::{Action, Event, Mode, Payload, Start, Writer};
use rowonce_wire::Code;

use super::agenda::{Agenda, Input, Output, Step};
use super::coverage::{CallKind, Seen};
use super::link::Link;
use super::promises::Promises;
use super::scenario::{Batch, Row, Scenario, pick};

/// With so few rows, this many can only be an endless loop.
const MAX_ACTIONS_PER_INPUT: usize = 1000;

pub(super) struct Driver {
    number: usize,
    core: Writer<Batch>,
    connections: Vec<Option<Connection>>,
    pub(super) call: Option<CallKind>,
    /// Set once it has opened.
    pub(super) epoch: Option<u64>,
    /// The next row to read.
    position: usize,
    rows_read: usize,
    schema: u64,
    awaits_source: bool,
}

/// What a driver shares with the rest of the world.
pub(super) struct Surroundings {
    pub(super) scenario: Scenario,
    pub(super) agenda: Agenda,
    pub(super) link: Link,
    pub(super) promises: Promises,
    /// Where the user goes on in the modes that save nothing.
    pub(super) position_noted_by_user: usize,
}

struct Connection {
    number: usize,
    schema: Option<u64>,
    /// The size of each unanswered request.
    in_flight: VecDeque<usize>,
}

impl Driver {
    pub(super) fn new(number: usize, saved: Option<Bytes>, around: &mut Surroundings) -> Self {
        let Surroundings { scenario, agenda, .. } = around;
        // Machines disagree about the time.
        let unix_seconds = 1_700_000_000 + agenda.now.as_secs() + agenda.rng.u64(..3);
        let start = Start { saved, unix_seconds, seed: agenda.rng.u64(..) };
        let tables = (0..scenario.lanes).map(|lane| scenario.table_of_lane(lane)).collect();
        Self {
            number,
            core: Writer::new(scenario.mode, tables, scenario.config.clone(), start).unwrap(),
            connections: (0..scenario.lanes).map(|_| None).collect(),
            call: None,
            epoch: None,
            position: 0,
            rows_read: 0,
            schema: 0,
            awaits_source: false,
        }
    }

    pub(super) fn deadline(&self, agenda: &Agenda) -> Option<Duration> {
        self.core.poll_timeout().map(|due| due - agenda.origin)
    }

    /// Does all that follows from an input. Returns the writer's last event once it has stopped.
    pub(super) fn handle(
        &mut self,
        input: Input,
        around: &mut Surroundings,
    ) -> Option<Event<Batch>> {
        self.take_input(input, around);
        for _ in 0..MAX_ACTIONS_PER_INPUT {
            if let Some(action) = self.core.poll_action(around.agenda.instant()) {
                around.agenda.note(format_args!("  writer {} does {action:?}", self.number));
                self.start(action, around);
            } else if let Some(event) = self.core.poll_event() {
                around.agenda.note(format_args!("  writer {} tells {event:?}", self.number));
                if matches!(event, Event::Finished | Event::Failed(_)) {
                    return Some(event);
                }
                self.take_event(event, around);
            } else if self.may_write(&around.scenario) {
                self.write(around);
            } else {
                return None;
            }
        }
        panic!("writer {} never comes to rest", self.number);
    }

    pub(super) fn abandon_connections(&self, link: &mut Link) {
        self.connections.iter().flatten().for_each(|connection| link.abandon(connection.number));
    }

    fn take_input(&mut self, input: Input, around: &mut Surroundings) {
        let now = around.agenda.instant();
        match input {
            Input::Reply(_, reply) => {
                self.call = None;
                self.core.handle_reply(reply, now);
            }
            Input::Response(number, response) => {
                let is_it =
                    |it: &Option<Connection>| it.as_ref().is_some_and(|it| it.number == number);
                let Some(lane) = self.connections.iter().position(is_it) else { return };
                match response {
                    Ok(response) => {
                        self.connections[lane].as_mut().unwrap().in_flight.pop_front();
                        self.core.handle_response(lane, response, now);
                    }
                    Err(status) => {
                        self.disconnect(lane, &mut around.link);
                        self.core.handle_disconnect(lane, status, now);
                    }
                }
            }
            Input::Timeout => self.core.handle_timeout(now),
            Input::SourceHasRows => self.awaits_source = false,
        }
    }

    fn start(&mut self, action: Action<Batch>, around: &mut Surroundings) {
        match action {
            Action::Call(call) => {
                assert_eq!(self.call.replace(CallKind::of(&call)), None, "two calls at once");
                let (at, call) = (around.agenda.soon(), Output::Call { call, awaited: true });
                around.agenda.schedule(at, Step::FromWriter(self.number, call));
            }
            Action::Connect { lane, stream } => {
                assert_eq!(*stream.table(), around.scenario.table_of_lane(lane));
                let number = around.link.connect(self.number, stream);
                let connection = Connection { number, schema: None, in_flight: VecDeque::new() };
                assert!(self.connections[lane].replace(connection).is_none(), "two connections");
            }
            Action::Send { lane, offset, payload } => {
                let connection =
                    self.connections[lane].as_mut().expect("a send needs a connection");
                connection.check_send(&payload, around);
                around.link.send(connection.number, offset, payload, &mut around.agenda);
                if self.connections.iter().flatten().filter(|it| !it.in_flight.is_empty()).count()
                    > 1
                {
                    around.agenda.see(Seen::SeveralLanesInFlight);
                }
            }
            Action::Disconnect { lane } => self.disconnect(lane, &mut around.link),
        }
    }

    fn disconnect(&mut self, lane: usize, link: &mut Link) {
        link.abandon(self.connections[lane].take().expect("there is a connection to end").number);
    }

    fn take_event(&mut self, event: Event<Batch>, around: &mut Surroundings) {
        let Surroundings { scenario, agenda, promises, position_noted_by_user, .. } = around;
        match event {
            Event::Opened(opened) => {
                self.epoch = Some(opened.epoch);
                self.position = match scenario.mode {
                    Mode::AtLeastOnce | Mode::Ordered => *position_noted_by_user,
                    _ => opened.position.as_ref().map_or(0, |position| position[0].into()),
                };
                promises.check_opened(self.number, &opened, self.position, agenda);
            }
            Event::Acknowledged(batch) => promises.check_acknowledged(self.number, &batch),
            Event::Rejected(batch, errors) => {
                assert!(scenario.config.skip_bad_rows, "rows were skipped unasked");
                agenda.see(Seen::RowSkipped);
                promises.check_rejected(self.number, &batch, &errors);
            }
            Event::Retrying(status, _) => {
                if status.code() == Code::DeadlineExceeded && status.message.contains("came for") {
                    agenda.see(Seen::WatchdogFired);
                }
            }
            Event::Checkpointed => {
                promises.check_checkpointed(self.number);
                *position_noted_by_user = self.position;
            }
            event => panic!("the simulation does not know {event:?}"),
        }
    }

    fn may_write(&self, scenario: &Scenario) -> bool {
        let has_room = || (0..scenario.lanes).all(|lane| self.core.has_room(lane));
        self.core.is_ready() && !self.awaits_source && (!scenario.waits_for_room || has_room())
    }

    fn write(&mut self, around: &mut Surroundings) {
        let Surroundings { scenario, agenda, promises, .. } = around;
        let is_done = self.position == scenario.source.len();
        let is_due = agenda.rng.u32(..=scenario.requests_per_checkpoint) == 0;
        if is_done || is_due {
            let position = Bytes::from(vec![u8::try_from(self.position).unwrap()]);
            agenda.note(format_args!("  writer {} checkpoints {}", self.number, self.position));
            promises.note_checkpoint(self.number, self.position);
            match is_due {
                true => self.core.handle_checkpoint(position),
                false => self.core.handle_finish(position),
            }
        } else {
            self.write_rows(around);
        }
        let agenda = &mut around.agenda;
        if agenda.rng.u8(..3) == 0 {
            self.awaits_source = true;
            let pause = Duration::from_millis(pick(&mut agenda.rng, [1, 3, 10, 1500]));
            agenda.schedule(agenda.now + pause, Step::ToWriter(self.number, Input::SourceHasRows));
        }
    }

    fn write_rows(&mut self, around: &mut Surroundings) {
        let Surroundings { scenario, agenda, promises, .. } = around;
        if scenario.changes_schema && agenda.rng.u8(..3) == 0 {
            self.schema += 1;
            agenda.see(Seen::SchemaChanged);
        }
        let end = (self.position + agenda.rng.usize(1..=4)).min(scenario.source.len());
        let epoch = self.epoch.expect("a writer that is ready has told that it opened");
        for table in 0..scenario.tables {
            let lane = agenda.rng.choice((table..scenario.lanes).step_by(scenario.tables)).unwrap();
            let row = |position| Row {
                position,
                change: scenario.source[position],
                writer: self.number,
                lane,
                sequence: (epoch, self.rows_read + position - self.position),
            };
            let rows = (self.position..end).map(row);
            let rows = rows.filter(|row| row.change.key % scenario.tables == table).collect();
            let batch = Batch { rows, schema: self.schema };
            promises.note_written(self.number, &batch);
            self.core.handle_rows(lane, batch);
        }
        self.rows_read += end - self.position;
        self.position = end;
    }
}

impl Connection {
    fn check_send(&mut self, batch: &Batch, around: &mut Surroundings) {
        assert_eq!(*self.schema.get_or_insert(batch.schema), batch.schema, "two schemas at once");
        self.in_flight.push_back(batch.bytes());
        let (requests, bytes) = (self.in_flight.len(), self.in_flight.iter().sum::<usize>());
        let config = &around.scenario.config;
        assert!(requests <= config.max_requests_in_flight, "{requests} requests are in flight");
        assert!(
            requests == 1 || bytes <= config.max_bytes_in_flight,
            "{bytes} bytes are in flight"
        );
        if requests > 1 && requests == config.max_requests_in_flight {
            around.agenda.see(Seen::RequestLimitReached);
        }
        if requests > 1 && bytes == config.max_bytes_in_flight {
            around.agenda.see(Seen::ByteLimitReached);
        }
    }
}
