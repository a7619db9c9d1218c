//! Runs one call at a time against the service, on a clock that jumps.

use std::time::{Duration, Instant};

use rowonce_group::coordinator::{Group, PARTITIONS};
use rowonce_group::member::{Attempt, Bundle, Call, Config, Error, Member, Step, Table};
use rowonce_wire::nosql::{self, Request, Response};

use crate::service::{self, Arrival, Service, Stay};

pub(crate) const NONE: [u64; 0] = [];

pub(crate) struct Rig {
    pub(crate) service: Service,
    pub(crate) now_ms: u64,
    pub(crate) sent: Vec<Request>,
    origin: Instant,
    nonce: u64,
}

impl Rig {
    /// With `rows` rows in the table `one`, and none in `two`.
    pub(crate) fn new(rows: usize) -> Self {
        let service = Service::new(&["one", "two"]);
        let mut rig =
            Self { service, now_ms: 0, sent: Vec::new(), origin: Instant::now(), nonce: 0 };
        rig.write("one", rows);
        rig
    }

    /// Rows go round the partitions.
    pub(crate) fn write(&mut self, table: &str, rows: usize) {
        let log = self.service.log(table);
        (0..rows).for_each(|_| log.rows.push((log.rows.len() % PARTITIONS, 1)));
    }

    pub(crate) fn join(&mut self, config: Config) -> Member {
        self.nonce += 1;
        let mut member = Member::new(config, self.nonce);
        self.ok(&mut member, Call::Join);
        member
    }

    pub(crate) fn ok(&mut self, member: &mut Member, call: Call) {
        self.call(member, call).unwrap();
    }

    pub(crate) fn call(
        &mut self,
        member: &mut Member,
        call: Call,
    ) -> Result<Option<Bundle>, Error> {
        self.call_through(member, call, |rig, request| Some(rig.serve(request)))
    }

    /// `link` stands between the member and the service, and returns `None` for silence.
    pub(crate) fn call_through(
        &mut self,
        member: &mut Member,
        call: Call,
        mut link: impl FnMut(&mut Self, &Request) -> Option<Result<Response, nosql::Error>>,
    ) -> Result<Option<Bundle>, Error> {
        member.handle_call(call, self.now());
        loop {
            match member.poll_step(self.now()) {
                Step::Send(attempt) => {
                    self.sent.push(attempt.request.clone());
                    if let Some(reply) = link(self, &attempt.request) {
                        member.handle_response(attempt.id, reply, self.now());
                    }
                }
                Step::Wait(until) => self.now_ms = (until - self.origin).as_millis() as u64,
                Step::Done(outcome) => return outcome,
            }
        }
    }

    /// Starts a call, and returns its first request unsent.
    pub(crate) fn start(&mut self, member: &mut Member, call: Call) -> Attempt {
        member.handle_call(call, self.now());
        let Step::Send(attempt) = member.poll_step(self.now()) else { panic!("nothing was sent") };
        attempt
    }

    /// Goes through the wire's encoding, as a real request would.
    pub(crate) fn serve(&mut self, request: &Request) -> Result<Response, nosql::Error> {
        self.nonce += 1;
        let request = Request::decode(&request.encode().into()).unwrap();
        let arrival = Arrival { request, nonce: self.nonce, now_ms: self.now_ms };
        let reply = self.service.handle(&arrival).reply;
        let body = reply.map_or_else(|error| error.encode(), |response| response.encode());
        Response::decode(&arrival.request.operation, &body.into())
    }

    pub(crate) fn bundle(&mut self, member: &mut Member, limit: u32) -> Bundle {
        self.call(member, poll(limit)).unwrap().unwrap()
    }

    /// The positions of one poll's events.
    pub(crate) fn poll(&mut self, member: &mut Member, limit: u32) -> Vec<u64> {
        positions(&self.bundle(member, limit))
    }

    pub(crate) fn group(&self) -> &Group<Stay> {
        &self.service.groups[&b'g']
    }

    /// How many partitions each member owns.
    pub(crate) fn shares(&self) -> Vec<usize> {
        let (members, owners) = (self.group().members(), self.group().owners());
        members.iter().map(|member| service::share(owners, member.id()).len()).collect()
    }

    pub(crate) fn now(&self) -> Instant {
        self.origin + Duration::from_millis(self.now_ms)
    }
}

pub(crate) fn automatic() -> Config {
    Config::new("g").table(Table::new("one"))
}

pub(crate) fn manual() -> Config {
    automatic().manual_commit(true)
}

pub(crate) fn poll(limit: u32) -> Call {
    Call::Poll { limit, wait: Duration::ZERO }
}

pub(crate) fn commit() -> Call {
    Call::Commit { timeout: None }
}

pub(crate) fn commit_bundle(bundle: &Bundle) -> Call {
    Call::CommitBundle { receipt: bundle.receipt.clone(), timeout: None }
}

pub(crate) fn positions(bundle: &Bundle) -> Vec<u64> {
    service::events(&bundle.messages).iter().map(|event| event.position).collect()
}
