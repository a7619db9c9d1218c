//! Shares, handovers, evictions and static members.

use std::time::Duration;

use rowonce_group::coordinator::{Error, Group, Join, MAX_MEMBERS, Observer, Table};
use rowonce_group::member::{self, Call};
use rowonce_wire::nosql::{Fault, Start};

use crate::rig::{NONE, Rig, automatic, commit, manual, poll};

#[test]
fn a_share_comes_with_the_old_poll_and_two_members_split_the_rows() {
    let mut rig = Rig::new(0);
    let (first, second) = (&mut rig.join(automatic()), &mut rig.join(automatic()));
    rig.poll(first, 0);
    assert_eq!(rig.shares(), [32, 0]);
    rig.poll(second, 0);
    rig.write("one", 100);
    assert_eq!(rig.poll(first, 100).len(), 50);
    assert_eq!(rig.poll(first, 100), NONE);
    assert_eq!(rig.poll(second, 100).len(), 50);
}

#[test]
fn a_partition_moves_when_its_owner_commits_and_the_rest_keep_flowing() {
    let mut rig = Rig::new(32);
    let (old, new) = (&mut rig.join(manual()), &mut rig.join(manual()));
    assert_eq!(rig.poll(old, 99).len(), 32);
    rig.write("one", 4);
    assert_eq!(rig.poll(new, 99), NONE);
    assert_eq!(rig.poll(old, 99), [32, 34]);
    assert_eq!(rig.poll(new, 99), NONE, "its keys' earlier events are uncommitted");
    rig.ok(old, commit());
    assert_eq!(rig.poll(new, 99), [33, 35]);
}

#[test]
fn an_owner_that_never_commits_loses_at_the_deadline_and_its_events_come_again() {
    let mut rig = Rig::new(4);
    let (old, new) = (&mut rig.join(manual()), &mut rig.join(manual()));
    assert_eq!(rig.poll(old, 9), [0, 1, 2, 3]);
    for now_ms in [0, 15_000, 30_000] {
        rig.now_ms = now_ms;
        assert_eq!([rig.poll(new, 9), rig.poll(old, 9)], [NONE; 2]);
    }
    rig.now_ms += 1;
    assert_eq!(rig.poll(new, 9), [1, 3]);
    assert_eq!(rig.group().redeliveries(), 1);

    // The old owner's cursor still has its places from before.
    rig.ok(new, Call::Close);
    rig.ok(old, commit());
    assert_eq!(rig.poll(old, 9), [1, 3]);
}

#[test]
fn a_late_copy_of_an_old_poll_does_not_release_what_was_read_since() {
    let mut rig = Rig::new(4);
    let (old, new) = (&mut rig.join(manual()), &mut rig.join(manual()));
    rig.poll(old, 0);
    assert_eq!(rig.poll(old, 9), [0, 1, 2, 3]);
    let old_poll = rig.sent.last().unwrap().clone();
    rig.poll(new, 9);
    rig.serve(&old_poll).unwrap();
    assert_eq!(rig.shares(), [32, 0]);
}

#[test]
fn an_evicted_member_is_told_so_and_rejoins_without_a_second_force_reset() {
    let mut rig = Rig::new(3);
    let config = manual().force_reset(true).max_poll_interval(Duration::from_secs(4));
    let member = &mut rig.join(config);
    rig.ok(member, Call::AddTable(member::Table::new("two").start(Start::Latest)));
    assert_eq!(rig.poll(member, 1), [0]);
    rig.ok(member, commit());
    rig.now_ms += 4000;
    assert_eq!(rig.poll(member, 1), [1]);
    rig.now_ms += 5001;
    for call in [poll(1), commit()] {
        let error = rig.call(member, call).unwrap_err();
        assert!(matches!(error, member::Error::Expelled(_)));
        assert!(error.to_string().contains("max poll interval; join again"), "{error}");
    }
    rig.ok(member, Call::Join);
    assert_eq!((rig.poll(member, 9), rig.group().tables().len()), (vec![1, 2], 2));
}

#[test]
fn a_rejoin_keeps_what_others_did_to_the_tables_unless_the_group_is_gone() {
    let mut rig = Rig::new(1);
    let evicted = &mut rig.join(manual().max_poll_interval(Duration::from_secs(1)));
    let other = &mut rig.join(manual().table(member::Table::new("two")));
    rig.ok(other, Call::RemoveTable(member::Table::new("one")));
    rig.write("two", 1);
    rig.now_ms += 5000;
    assert_eq!(rig.poll(other, 9), [0]);
    rig.ok(other, commit());
    let tables = rig.group().tables().to_vec();
    rig.call(evicted, poll(1)).unwrap_err();
    rig.ok(evicted, Call::Join);
    assert_eq!(rig.group().tables(), tables);

    rig.service.groups.clear();
    rig.ok(evicted, Call::Join);
    assert_eq!(rig.poll(evicted, 9), [0]);
}

#[test]
fn a_restarted_server_grants_a_fresh_interval() {
    let mut rig = Rig::new(2);
    let member = &mut rig.join(manual());
    assert_eq!(rig.poll(member, 1), [0]);
    rig.service.restart(100_000);
    rig.now_ms = 130_000;
    assert_eq!(rig.poll(member, 1), [1]);
}

#[test]
fn a_static_member_takes_its_own_place_and_stops_its_old_instance() {
    let mut rig = Rig::new(0);
    let named = || manual().static_id(Some("a".into()));
    let (other, old) = (&mut rig.join(manual()), &mut rig.join(named()));
    rig.poll(old, 0);
    rig.poll(other, 0);
    rig.poll(old, 0);
    rig.write("one", 4);
    assert_eq!(rig.poll(old, 9), [0, 2]);
    assert_eq!(rig.poll(other, 9), [1, 3]);
    let new = &mut rig.join(named());
    assert_eq!(rig.shares(), [16, 16]);
    assert_eq!(rig.call(old, commit()).unwrap_err().fault(), Some(Fault::Fenced));
    assert_eq!([rig.poll(new, 9), rig.poll(other, 9)], [vec![0, 2], vec![]]);
}

#[test]
fn a_static_member_restarts_in_a_full_group_whose_extra_members_stand_by() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    for index in 0..MAX_MEMBERS {
        let cursor = group.handle_join(named(&index.to_string()), observer, 0).unwrap();
        group.handle_poll(&cursor, 0, observer, 0).unwrap();
    }
    let mut targets = group.targets().to_vec();
    targets.sort();
    targets.dedup();
    assert_eq!(targets.len(), 32);
    assert_eq!(group.handle_join(named("new"), observer, 0), Err(Error::TooManyMembers));
    group.handle_join(named("7"), observer, 0).unwrap();
    assert_eq!(group.members().len(), MAX_MEMBERS);
}

#[test]
fn a_late_copy_of_a_join_neither_resets_nor_replaces() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let first = || named("a").force_reset(true).token(Some(1));
    let cursor = group.handle_join(first(), observer, 0).unwrap();
    let reads = group.handle_poll(&cursor, 9, observer, 0).unwrap();
    let mut cursor = reads.cursor().clone();
    cursor.advance(&reads.tables()[0], 5, 5);
    group.handle_commit(&cursor, observer, 0).unwrap();
    assert_eq!(group.handle_join(first(), observer, 0).unwrap().member(), cursor.member());

    let second = group.handle_join(named("a").token(Some(2)), observer, 0).unwrap();
    assert_eq!(group.handle_join(first(), observer, 0), Err(Error::Replaced));
    assert_eq!(group.handle_poll(&second, 9, observer, 0).unwrap().tables()[0].start(), 5);
}

#[test]
fn a_waiting_poll_returns_for_a_handover_and_wakes_for_an_eviction() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let old = group.handle_join(named("old").interval_ms(1000), observer, 0).unwrap();
    let reads = group.handle_poll(&old, 9, observer, 0).unwrap();
    assert_eq!((reads.may_wait(), reads.wake_at_ms()), (true, 250));
    let new = group.handle_join(named("new"), observer, 500).unwrap();
    assert_eq!(group.handle_poll(&new, 9, observer, 500).unwrap().wake_at_ms(), 1251);
    let reads = group.handle_poll(reads.cursor(), 9, observer, 500).unwrap();
    assert!(!reads.may_wait());
    assert!(group.handle_poll(reads.cursor(), 9, observer, 500).unwrap().may_wait());
    assert_eq!(group.owners(), group.targets());
}

fn named(id: &str) -> Join<()> {
    Join::new(vec![Table::new("t", 0, ())]).static_id(Some(id.into()))
}
