//! Drives a consumer group with no async runtime: two members on plain threads share the events of
//! a coordinator that keeps its record in memory.
//!
//! To read from a real service, keep [`call`] and post each request's bytes there instead.

use std::collections::BTreeSet;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rowonce_group::coordinator::{self, Cursor, Group, Join, Observer, PARTITIONS};
use rowonce_group::member::{Bundle, Call, Config, Error, Member, Step, Table};
use rowonce_wire::nosql::{
    self, ConsumerRequest, ErrorCode, Message, Operation, PollResult, Request, Response,
};

const ORDERS: &str = "ocid1.nosqltable.orders";
const EVENTS: u64 = 200;

type Reply = Result<Response, nosql::Error>;
type Service = mpsc::Sender<(Request, mpsc::Sender<Reply>)>;

fn main() -> Result<(), Error> {
    let (service, requests): (Service, _) = mpsc::channel();
    thread::spawn(move || {
        let (mut group, mut observer, start) = (Group::new(1), Observer::new(0), Instant::now());
        for (request, reply_to) in requests {
            let now_ms = start.elapsed().as_millis() as u64;
            let reply = serve(&mut group, &mut observer, request.operation, now_ms);
            // A durable service writes the group here if `needs_save`, before it replies.
            group.handle_saved();
            reply_to.send(reply).ok();
        }
    });

    let seen = Mutex::new(BTreeSet::new());
    thread::scope(|scope| {
        let (service, seen) = (&service, &seen);
        let members = [1, 2].map(|seed| scope.spawn(move || consume(seed, service, seen)));
        members.into_iter().try_for_each(|member| member.join().expect("a member panicked"))
    })?;
    println!("all {} events arrived", seen.lock().unwrap().len());
    Ok(())
}

fn consume(seed: u64, service: &Service, seen: &Mutex<BTreeSet<Vec<u8>>>) -> Result<(), Error> {
    let config = Config::new("billing").table(Table::new(ORDERS)).manual_commit(true);
    let mut member = Member::new(config, seed);
    call(&mut member, Call::Join, service)?;
    while seen.lock().unwrap().len() < EVENTS as usize {
        let poll = Call::Poll { limit: 10, wait: Duration::from_millis(100) };
        let Some(bundle) = call(&mut member, poll, service)? else { continue };
        let events = bundle.messages.iter().flat_map(|message| &message.events);
        seen.lock().unwrap().extend(events.map(|event| event.to_vec()));
        call(&mut member, Call::CommitBundle { receipt: bundle.receipt, timeout: None }, service)?;
    }
    call(&mut member, Call::Close, service).map(drop)
}

/// The whole of a member's driver.
fn call(member: &mut Member, call: Call, service: &Service) -> Result<Option<Bundle>, Error> {
    member.handle_call(call, Instant::now());
    loop {
        match member.poll_step(Instant::now()) {
            Step::Send(attempt) => {
                let (reply_to, replies) = mpsc::channel();
                service.send((attempt.request, reply_to)).ok();
                let patience = attempt.deadline.saturating_duration_since(Instant::now());
                if let Ok(reply) = replies.recv_timeout(patience) {
                    member.handle_response(attempt.id, reply, Instant::now());
                }
            }
            Step::Wait(until) => thread::sleep(until.saturating_duration_since(Instant::now())),
            Step::Done(outcome) => return outcome,
        }
    }
}

/// The coordinator's driver, over a log whose events are their own positions. One that strangers
/// can reach must also sign its cursors.
fn serve(
    group: &mut Group<()>,
    observer: &mut Observer,
    operation: Operation,
    now_ms: u64,
) -> Reply {
    let cursor = match operation {
        Operation::Poll(poll) => {
            let cursor = Cursor::decode(&poll.cursor)?;
            let reads = group.handle_poll(&cursor, poll.limit, observer, now_ms)?;
            let (mut next, mut messages) = (reads.cursor().clone(), Vec::new());
            if let Some(table) = reads.tables().first() {
                let is_wanted = |&at: &u64| table.wants(at as usize % PARTITIONS, at);
                let mut wanted = (table.start()..EVENTS).filter(is_wanted);
                let found = wanted.by_ref().take(reads.max_events() as usize);
                let events: Vec<_> = found.map(|at| at.to_string().into()).collect();
                next.advance(table, wanted.next().unwrap_or(EVENTS), events.len() as u32);
                messages
                    .extend((!events.is_empty()).then(|| Message { events, ..Message::default() }));
            }
            let cursor = Some(next.encode().into());
            return Ok(Response::Poll(PollResult { cursor, messages, ..PollResult::default() }));
        }
        Operation::Consumer(ConsumerRequest::Create(create)) => {
            let join = Join::new(vec![coordinator::Table::new(ORDERS, 0, ())]);
            Some(group.handle_join(join.manual(create.manual_commit), observer, now_ms)?)
        }
        Operation::Consumer(ConsumerRequest::Commit { cursor }) => {
            Some(group.handle_commit(&Cursor::decode(&cursor)?, observer, now_ms)?)
        }
        Operation::Consumer(ConsumerRequest::Close { cursor }) => {
            group.handle_close(&Cursor::decode(&cursor)?, observer, now_ms)?;
            None
        }
        _ => return Err(nosql::Error::new(ErrorCode::OPERATION_NOT_SUPPORTED, "not served here")),
    };
    Ok(Response::Consumer { cursor: cursor.map(|cursor| cursor.encode().into()) })
}
