//! The clock, the network and the faults.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rowonce_group::coordinator::{Group, PARTITIONS, Table};
use rowonce_group::member::AttemptId;
use rowonce_wire::nosql::{self, ConsumerRequest, Operation, Request, Response};

use super::client::Client;
use super::model::{Model, Scene};
use super::{Findings, Rule};
use crate::service::{Arrival, MAX_REPLY_BYTES, Service, Stay};

pub(super) const TABLES: [&str; 3] = ["one", "two", "three"];
pub(super) const MAX_UNCOMMITTED: u32 = 14;
const GROUPS: [u8; 2] = *b"ab";
const FAULTS_END_MS: u64 = 4000;
/// By now the late copies have arrived.
const DRAIN_AT_MS: u64 = FAULTS_END_MS + 2000;
const GIVE_UP_MS: u64 = DRAIN_AT_MS + 20_000;

type Reply = Result<Response, nosql::Error>;

#[derive(Clone)]
enum Packet {
    /// With the time until which it may wait at the server, once it is there.
    Request(Option<(usize, AttemptId)>, Arrival, Option<u64>),
    Reply(usize, AttemptId, Reply),
}

/// All that changes the service, so that it can be played again.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "most inputs are requests")]
enum Input {
    Write(&'static str, (usize, usize)),
    Trim(&'static str, u64),
    Restart(u64),
    Request(Arrival, Reply, Option<Rc<Group<Stay>>>),
}

struct World<'a> {
    rng: Rng,
    origin: Instant,
    now_ms: u64,
    service: Service,
    since_ms: u64,
    down_until_ms: u64,
    clients: Vec<Client>,
    models: BTreeMap<u8, Model>,
    /// By time of arrival, and a number that tells them apart.
    packets: BTreeMap<(u64, u64), Packet>,
    serial: u64,
    inputs: Vec<Input>,
    /// Of a hundred packets, how many are lost, and how many repeated.
    badness: u8,
    server_waits: bool,
    trims: bool,
    findings: &'a mut Findings,
}

pub(super) fn run(seed: u64, findings: &mut Findings) {
    let mut rng = Rng::with_seed(seed);
    let mut world = World {
        origin: Instant::now(),
        now_ms: 0,
        service: new_service(),
        since_ms: 0,
        down_until_ms: 0,
        clients: Vec::new(),
        models: GROUPS.map(|name| (name, Model::default())).into(),
        packets: BTreeMap::new(),
        serial: 0,
        inputs: Vec::new(),
        badness: rng.u8(1..15),
        server_waits: rng.bool(),
        trims: rng.u8(..4) == 0,
        rng,
        findings,
    };
    while world.now_ms < FAULTS_END_MS {
        world.disturb();
        world.pass(10);
    }
    world.clients.iter_mut().for_each(|client| client.is_finished = true);
    world.badness = 0;
    world.pass(DRAIN_AT_MS - world.now_ms);
    world.drain();
    world.replay_alone(GROUPS[usize::from(!seed.is_multiple_of(4))]);
}

fn new_service() -> Service {
    Service { max_uncommitted: MAX_UNCOMMITTED, ..Service::new(&TABLES) }
}

impl World<'_> {
    fn disturb(&mut self) {
        let table = TABLES[self.rng.usize(..3)];
        let group = GROUPS[usize::from(self.rng.u8(..5) == 0)];
        let live: Vec<_> =
            (0..self.clients.len()).filter(|&at| !self.clients[at].is_finished).collect();
        match self.rng.u32(..1000) {
            0..400 => {
                // A few busy partitions make keys meet handovers.
                let spread = if self.rng.bool() { 4 } else { PARTITIONS };
                let bytes = if self.rng.u8(..30) == 0 {
                    2 * MAX_REPLY_BYTES
                } else {
                    self.rng.usize(1..300)
                };
                let row = (self.rng.usize(..spread), bytes);
                self.input(Input::Write(table, row));
            }
            roll @ 400..500 if live.len() < 2 || (roll < 425 && live.len() < 5) => {
                let force_reset = self.rng.u8(..7) == 0;
                self.clients.push(Client::new(group, force_reset, self.rng.fork()));
            }
            500..507 if !live.is_empty() => {
                self.clients[live[self.rng.usize(..live.len())]].is_finished = true;
                self.findings.note("member crash", true);
            }
            510..513 => {
                self.findings.note("restart", true);
                self.since_ms =
                    self.now_ms.max(self.since_ms) + self.rng.u64(..2) * self.rng.u64(..1200);
                self.down_until_ms = self.since_ms;
                self.packets.retain(|_, packet| !matches!(packet, Packet::Request(_, _, Some(_))));
                self.input(Input::Restart(self.since_ms));
            }
            520 => {
                let (group, force_stop) = (char::from(group).into(), self.rng.bool());
                let delete = ConsumerRequest::Delete { group, compartment: None, force_stop };
                let arrival = self.arrival(Request::new(Operation::Consumer(delete)));
                self.post(1, Packet::Request(None, arrival, None));
            }
            530..535 if self.trims => {
                let head = self.service.log(table).head();
                self.input(Input::Trim(table, head.saturating_sub(10)));
            }
            roll @ 600..660 if !self.inputs.is_empty() => self.resend_an_old_request(roll < 610),
            _ => {}
        }
    }

    /// Sends a request again however long ago it was made, perhaps to the wrong group.
    fn resend_an_old_request(&mut self, astray: bool) {
        let Input::Request(arrival, ..) = &self.inputs[self.rng.usize(..self.inputs.len())] else {
            return;
        };
        let mut arrival = arrival.clone();
        if astray && let Operation::Poll(poll) = &mut arrival.request.operation {
            poll.cursor = [&[poll.cursor[0] ^ b'a' ^ b'b'], &poll.cursor[1..]].concat().into();
        }
        self.post(1, Packet::Request(None, arrival, None));
    }

    /// Lets steady members finish what the others left.
    fn drain(&mut self) {
        for (&name, group) in &self.service.groups {
            let is_lost = |table: &Table<Stay>| {
                table.committed().iter().any(|&at| at < self.service.logs[table.id()].retained)
            };
            let force_reset = group.tables().iter().any(is_lost);
            let mut tables: Vec<_> = group.tables().iter().map(|it| it.id().to_owned()).collect();
            tables.push(TABLES[0].into());
            for _ in 0..self.rng.u8(1..4) {
                self.clients.push(Client::steady(name, &tables, force_reset, self.rng.fork()));
            }
        }
        self.pass(500);
        while self.now_ms < GIVE_UP_MS && !self.loose_ends().is_empty() {
            self.pass(250);
        }
        for (rule, what) in self.loose_ends() {
            self.findings.check(rule, false, || what);
        }
    }

    fn loose_ends(&self) -> Vec<(Rule, String)> {
        let mut ends = Vec::new();
        for (name, group) in &self.service.groups {
            let is_live = |client: &&Client| client.group == *name && !client.is_finished;
            if group.members().len() != self.clients.iter().filter(is_live).count() {
                ends.push((Rule::Retries, format!("orphans remain: {:?}", group.members())));
            }
            if group.owners() != group.targets() || group.owners().contains(&None) {
                ends.push((Rule::Incremental, format!("no convergence: {:?}", group.owners())));
            }
            for table in group.tables() {
                let log = &self.service.logs[table.id()];
                if let Some(event) = self.models[name].first_missing(*table.data(), log) {
                    ends.push((Rule::NoLoss, format!("{event:?} never arrived")));
                }
                // Idle partitions too, or they would fall behind retention.
                if table.committed().iter().any(|&committed| committed < log.head()) {
                    ends.push((Rule::Bounds, format!("a partition lags for good in {table:?}")));
                }
            }
        }
        ends
    }

    /// Plays one group's requests to a new service, without the other group's.
    fn replay_alone(&mut self, name: u8) {
        let mut alone = new_service();
        for input in &self.inputs {
            match input {
                Input::Request(arrival, reply, after) if arrival.group() == Some(name) => {
                    let is_same = alone.handle(arrival).reply == *reply
                        && alone.groups.get(&name) == after.as_ref();
                    self.findings.check(Rule::Isolation, is_same, || format!("{arrival:?}"));
                    self.findings.note("replay", true);
                }
                _ => apply(&mut alone, input),
            }
        }
    }

    fn pass(&mut self, duration_ms: u64) {
        let end_ms = self.now_ms + duration_ms;
        loop {
            let live = self.clients.iter().enumerate().filter(|(_, client)| !client.is_finished);
            let waking = live.map(|(index, client)| (client.wake_at_ms, Some(index)));
            let arriving = self.packets.keys().next().map(|key| (key.0, None));
            let Some((at_ms, client)) = waking.chain(arriving).min().filter(|it| it.0 < end_ms)
            else {
                break;
            };
            self.now_ms = self.now_ms.max(at_ms);
            self.findings.now_ms = self.now_ms;
            match client {
                Some(index) => self.wake(index),
                None => self.deliver(),
            }
        }
        self.now_ms = end_ms;
    }

    fn wake(&mut self, index: usize) {
        let (now, client) = (self.now(), &mut self.clients[index]);
        let model = self.models.get_mut(&client.group).unwrap();
        if let Some(attempt) = client.act((now, self.now_ms), model, self.findings) {
            let arrival = self.arrival(attempt.request);
            self.send(index, attempt.id, Packet::Request(Some((index, attempt.id)), arrival, None));
        }
    }

    fn deliver(&mut self) {
        let (from, mut arrival, wait_until_ms) = match self.packets.pop_first().unwrap().1 {
            Packet::Request(from, arrival, wait_until_ms) => (from, arrival, wait_until_ms),
            Packet::Reply(index, id, reply) => {
                let (now, client) = (self.now(), &mut self.clients[index]);
                client.member.handle_response(id, reply, now);
                if client.is_calling() {
                    client.wake_at_ms = self.now_ms;
                }
                return;
            }
        };
        let mut reply = Err(nosql::Error::network("the server is down", true));
        if self.now_ms >= self.down_until_ms {
            self.serial += 1;
            (arrival.nonce, arrival.now_ms) = (self.serial, self.now_ms);
            let wake_at_ms;
            (reply, wake_at_ms) = self.serve(&arrival);
            if let (Operation::Poll(poll), Ok(Response::Poll(result))) =
                (&arrival.request.operation, &mut reply)
                && self.server_waits
            {
                result.waited = true;
                let until_ms = wait_until_ms.unwrap_or(self.now_ms + u64::from(poll.wait_ms));
                if let Some(wake_at_ms) = wake_at_ms
                    && result.messages.is_empty()
                    && self.now_ms < until_ms
                {
                    let delay_ms = (wake_at_ms.min(until_ms) - self.now_ms).min(80);
                    return self.post(delay_ms, Packet::Request(from, arrival, Some(until_ms)));
                }
            }
        }
        if let Some((index, id)) = from {
            self.send(index, id, Packet::Reply(index, id, reply));
        }
    }

    /// Also returns when to look again, if the request may wait.
    fn serve(&mut self, arrival: &Arrival) -> (Reply, Option<u64>) {
        let Some(name) = arrival.group() else { return (self.service.handle(arrival).reply, None) };
        let before = self.service.groups.get(&name).cloned();
        let handled = self.service.handle(arrival);
        let after = self.service.groups.get(&name).cloned();
        let none = Group::new(0);
        let scene = Scene {
            arrival,
            handled: &handled,
            before: before.as_deref().unwrap_or(&none),
            after: after.as_deref().unwrap_or(&none),
            logs: &self.service.logs,
            since_ms: self.since_ms,
        };
        self.models.get_mut(&name).unwrap().observe(scene, self.findings);
        self.inputs.push(Input::Request(arrival.clone(), handled.reply.clone(), after));
        let waiting = handled.reads.filter(|reads| reads.may_wait());
        (handled.reply, waiting.map(|reads| reads.wake_at_ms()))
    }

    fn send(&mut self, client: usize, id: AttemptId, packet: Packet) {
        let delay_ms = self.rng.u64(1..8);
        if self.rng.u8(..100) < self.badness {
            let late_ms = if self.rng.bool() { self.rng.u64(..60) } else { self.rng.u64(..1500) };
            self.post(late_ms, packet.clone());
        }
        if self.rng.u8(..100) >= self.badness {
            self.post(delay_ms, packet);
        } else if self.rng.bool() {
            let cut = nosql::Error::network("the connection was cut", true);
            self.post(delay_ms, Packet::Reply(client, id, Err(cut)));
        }
    }

    fn post(&mut self, delay_ms: u64, packet: Packet) {
        self.serial += 1;
        self.packets.insert((self.now_ms + delay_ms, self.serial), packet);
    }

    fn input(&mut self, input: Input) {
        apply(&mut self.service, &input);
        self.inputs.push(input);
    }

    fn arrival(&self, request: Request) -> Arrival {
        Arrival { request, nonce: 0, now_ms: self.now_ms }
    }

    fn now(&self) -> Instant {
        self.origin + Duration::from_millis(self.now_ms)
    }
}

fn apply(service: &mut Service, input: &Input) {
    match *input {
        Input::Write(table, row) => service.log(table).rows.push(row),
        Input::Trim(table, retained) => service.log(table).retained = retained,
        Input::Restart(since_ms) => service.restart(since_ms),
        Input::Request(..) => {}
    }
}
