//! The member's requests, and calls that are abandoned or misplaced.

use std::time::Duration;

use rowonce_group::member::{Call, Config, Error, Member, Step, Table};
use rowonce_wire::nosql::{self, ErrorCode, Operation, PollResult, Request, Response};

use crate::rig::{NONE, Rig, automatic, commit_bundle, manual, poll, positions};
use crate::service::{Log, ocid};

#[test]
fn a_service_that_does_not_wait_is_asked_every_100_ms_until_it_has_events() {
    let mut rig = Rig::new(0);
    let member = &mut rig.join(automatic());
    let mut times = Vec::new();
    let mut link = |rig: &mut Rig, request: &Request| {
        times.push(rig.now_ms);
        rig.write("one", usize::from(rig.now_ms == 350));
        Some(rig.serve(request))
    };
    let empty = rig.call_through(member, wait(9, 250), &mut link).unwrap().unwrap();
    let first = rig.call_through(member, wait(9, 9000), &mut link).unwrap().unwrap();
    assert_eq!([positions(&empty), positions(&first)], [vec![], vec![0]]);
    assert_eq!(times, [0, 100, 200, 250, 250, 350]);
}

#[test]
fn a_service_that_waits_is_asked_to_in_parts_and_without_pauses() {
    let mut rig = Rig::new(0);
    let member = &mut rig.join(automatic());
    let mut waits = Vec::new();
    let link = |rig: &mut Rig, request: &Request| {
        let Operation::Poll(poll) = &request.operation else { panic!("{request:?}") };
        waits.push(poll.wait_ms);
        rig.now_ms += u64::from(poll.wait_ms);
        Some(Ok(Response::Poll(PollResult { waited: true, ..PollResult::default() })))
    };
    rig.call_through(member, wait(9, 25_000), link).unwrap();
    assert_eq!(waits, [10_000, 10_000, 5000]);
    rig.write("one", 1);
    assert_eq!(rig.poll(member, 9), [0], "a reply without a cursor leaves it unchanged");
}

#[test]
fn a_heartbeat_does_not_wait_and_a_wait_may_be_endless() {
    let mut rig = Rig::new(1);
    let member = &mut rig.join(automatic());
    assert_eq!(positions(&rig.call(member, wait(0, 1000)).unwrap().unwrap()), NONE);
    let endless = Call::Poll { limit: 1, wait: Duration::MAX };
    assert_eq!(positions(&rig.call(member, endless).unwrap().unwrap()), [0]);
    assert_eq!(rig.now_ms, 0);
}

#[test]
fn an_abandoned_poll_skips_nothing_even_if_its_reply_came() {
    let mut rig = Rig::new(2);
    let member = &mut rig.join(automatic());
    let first = rig.start(member, poll(1));
    let reply = rig.serve(&first.request);
    member.handle_response(first.id, reply.clone(), rig.now());
    rig.start(member, poll(1));
    member.handle_response(first.id, reply, rig.now());
    assert!(matches!(member.poll_step(rig.now()), Step::Wait(_)), "a late reply is ignored");
    assert_eq!(rig.poll(member, 9), [0, 1]);
}

#[test]
fn an_abandoned_reset_is_completed_before_a_close_can_commit() {
    let mut rig = Rig::new(1);
    let member = &mut rig.join(automatic());
    assert_eq!(rig.poll(member, 1), [0]);
    rig.start(member, Call::Reset);
    rig.ok(member, Call::Close);
    let member = &mut rig.join(automatic());
    assert_eq!(rig.poll(member, 1), [0]);
}

#[test]
fn an_abandoned_removal_cannot_undo_a_later_addition() {
    let mut rig = Rig::new(1);
    let member = &mut rig.join(automatic());
    let late = rig.start(member, Call::RemoveTable(Table::new(ocid("one"))));
    rig.ok(member, Call::AddTable(Table::new("one")));
    rig.serve(&late.request).unwrap_err();
    assert_eq!(rig.poll(member, 1), [0]);
}

#[test]
fn a_bundle_of_another_member_or_from_before_a_reset_is_refused() {
    let mut rig = Rig::new(1);
    let (member, other) = (&mut rig.join(manual()), &mut rig.join(manual()));
    let bundle = rig.bundle(member, 1);
    assert_eq!(rig.call(other, commit_bundle(&bundle)).unwrap_err(), Error::StaleBundle);
    rig.ok(member, Call::Reset);
    assert_eq!(rig.call(member, commit_bundle(&bundle)).unwrap_err(), Error::StaleBundle);
    assert_eq!(rig.poll(member, 1), [0]);
}

#[test]
fn names_are_looked_up_in_their_compartments_and_ocids_are_not() {
    let mut rig = Rig::new(0);
    let config = automatic()
        .compartment(Some("home".into()))
        .table(Table::new(ocid("one")))
        .table(Table::new("two").compartment(Some("away".into())));
    rig.join(config);
    let sent = rig.sent.iter().map(|it| (it.table.as_deref(), it.compartment.as_deref().unwrap()));
    let expected = [(Some("one"), "home"), (Some("two"), "away"), (None, "home")];
    assert_eq!(sent.collect::<Vec<_>>(), expected);
}

#[test]
fn a_table_that_was_dropped_or_made_again_is_removed_by_its_name() {
    for is_made_again in [false, true] {
        let mut rig = Rig::new(0);
        let member = &mut rig.join(automatic());
        rig.service.logs.clear();
        rig.service.logs.extend(is_made_again.then(|| (ocid("one#2"), Log::default())));
        rig.ok(member, Call::RemoveTable(Table::new("one")));
        assert_eq!(rig.group().tables(), []);
    }
}

#[test]
fn a_failed_join_says_why() {
    let mut rig = Rig::new(0);
    let member = &mut Member::new(Config::new("g").table(Table::new("nine")), 1);
    let error = rig.call(member, Call::Join).unwrap_err();
    assert_eq!(error.to_string(), "cannot look up the table nine: no such table");
    assert_eq!(rig.call(member, poll(1)).unwrap_err(), Error::NotJoined);

    let member = &mut Member::new(Config::new("g").table(Table::new(ocid("one"))), 1);
    let old = nosql::Error::new(ErrorCode::ILLEGAL_ARGUMENT, "Unknown opcode: 43");
    let error = rig.call_through(member, Call::Join, |_, _| Some(Err(old.clone()))).unwrap_err();
    assert!(error.to_string().contains("does not support change streams"), "{error}");
    let link = |_: &mut Rig, _: &Request| Some(Ok(Response::Consumer { cursor: None }));
    let error = rig.call_through(member, Call::Join, link).unwrap_err();
    assert_eq!(error, Error::BadResponse { missing: "cursor" });
}

fn wait(limit: u32, wait_ms: u64) -> Call {
    Call::Poll { limit, wait: Duration::from_millis(wait_ms) }
}
