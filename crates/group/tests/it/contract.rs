//! The behaviour that Oracle's clients document and test.

use rowonce_group::member::{Call, Config, Error, Table};
use rowonce_wire::nosql::{ConsumerRequest, ErrorCode, Fault, Operation, Request, Start};

use crate::rig::{NONE, Rig, automatic, commit, commit_bundle, manual, poll};
use crate::service::ocid;

#[test]
fn a_limit_of_one_gives_one_event_at_a_time_and_then_none() {
    let mut rig = Rig::new(2);
    let member = &mut rig.join(automatic());
    assert_eq!(rig.poll(member, 1), [0]);
    assert_eq!(rig.poll(member, 1), [1]);
    assert!(rig.bundle(member, 1).messages.is_empty());
}

#[test]
fn an_automatic_poll_commits_the_one_before_it() {
    let mut rig = Rig::new(3);
    let member = &mut rig.join(automatic());
    assert_eq!([rig.poll(member, 1), rig.poll(member, 1)], [[0], [1]]);
    rig.ok(member, Call::Reset);
    assert_eq!(rig.poll(member, 9), [1, 2]);
}

#[test]
fn a_close_commits_only_in_automatic_mode() {
    for (config, next) in [(automatic(), 2), (manual(), 0)] {
        let mut rig = Rig::new(3);
        let member = &mut rig.join(config.clone());
        assert_eq!(rig.poll(member, 2), [0, 1]);
        rig.ok(member, Call::Close);
        let member = &mut rig.join(config);
        assert_eq!(rig.poll(member, 1), [next]);
    }
}

#[test]
fn a_close_may_be_repeated_and_other_calls_then_fail() {
    let mut rig = Rig::new(1);
    let member = &mut rig.join(manual());
    rig.ok(member, Call::Close);
    rig.ok(member, Call::Close);
    for call in [poll(1), commit(), Call::Reset, Call::Join] {
        assert_eq!(rig.call(member, call).unwrap_err(), Error::Closed);
    }
}

#[test]
fn a_reset_replays_the_uncommitted_and_a_rejoin_not_the_committed() {
    let mut rig = Rig::new(4);
    let member = &mut rig.join(manual());
    assert_eq!(rig.poll(member, 2), [0, 1]);
    rig.ok(member, commit());
    assert_eq!(rig.poll(member, 2), [2, 3]);
    rig.ok(member, Call::Reset);
    assert_eq!(rig.poll(member, 1), [2]);
    rig.ok(member, Call::Close);
    let member = &mut rig.join(manual());
    assert_eq!(rig.poll(member, 9), [2, 3]);
    assert_eq!(rig.group().redeliveries(), 2);
}

#[test]
fn committing_a_bundle_is_cumulative_and_an_older_one_does_nothing() {
    let mut rig = Rig::new(5);
    let member = &mut rig.join(manual());
    let [first, second, _] = [(); 3].map(|()| rig.bundle(member, 1));
    rig.ok(member, commit_bundle(&second));
    rig.ok(member, commit_bundle(&first));
    assert_eq!(rig.poll(member, 1), [3], "reading goes on where it was");
    rig.ok(member, Call::Reset);
    assert_eq!(rig.poll(member, 1), [2]);
}

#[test]
fn a_start_counts_only_for_a_new_table_or_under_a_force_reset() {
    let latest = || Config::new("g").table(Table::new("one").start(Start::Latest));
    let mut rig = Rig::new(2);
    let first = &mut rig.join(latest());
    rig.write("one", 1);
    assert_eq!(rig.poll(first, 9), [2], "the latest is fixed at the join");
    rig.join(automatic());
    assert_eq!(rig.poll(first, 9), NONE);
    rig.join(automatic().force_reset(true));
    assert_eq!(rig.poll(first, 9), [0, 1, 2], "a running member moves too");
}

#[test]
fn a_commit_from_before_a_force_reset_is_refused() {
    let mut rig = Rig::new(2);
    let member = &mut rig.join(manual());
    assert_eq!(rig.poll(member, 9), [0, 1]);
    rig.join(manual().force_reset(true));
    assert_eq!(rig.call(member, commit()).unwrap_err().fault(), Some(Fault::StaleCursor));
    assert_eq!(rig.poll(member, 9), [0, 1]);
}

#[test]
fn each_reply_has_one_table_in_rotation_from_the_first_listed() {
    let mut rig = Rig::new(3);
    rig.write("two", 1);
    let tables = ["two", "one", "TWO"].map(Table::new);
    let member = &mut rig.join(tables.into_iter().fold(Config::new("g"), Config::table));
    assert_eq!(rig.group().tables().len(), 2);
    rig.write("two", 1);
    for table in ["two", "one", "two", "one", "one"] {
        let messages = rig.bundle(member, 1).messages;
        assert_eq!(messages.iter().map(|it| &it.table_ocid).collect::<Vec<_>>(), [&ocid(table)]);
    }
}

#[test]
fn a_joins_tables_replace_the_groups_at_once() {
    let mut rig = Rig::new(1);
    let first = &mut rig.join(automatic());
    rig.join(Config::new("g").table(Table::new("two")));
    assert_eq!(rig.poll(first, 9), NONE);
    rig.write("two", 2);
    assert_eq!(rig.poll(first, 9), [0, 1]);
}

#[test]
fn tables_are_added_and_removed_for_the_whole_group() {
    let mut rig = Rig::new(0);
    rig.write("two", 2);
    let (reader, other) = (&mut rig.join(manual()), &mut rig.join(manual()));
    let (add, remove) = (Call::AddTable(Table::new("two")), Call::RemoveTable(Table::new("two")));
    rig.ok(other, remove.clone());
    rig.ok(other, add.clone());
    assert_eq!(rig.poll(reader, 1), [0]);
    rig.ok(reader, commit());
    rig.ok(reader, add.clone());
    assert_eq!(rig.poll(reader, 1), [1]);
    rig.ok(other, remove);
    rig.ok(other, add);
    rig.ok(reader, commit());
    assert_eq!(rig.poll(reader, 9), [0, 1], "a removal forgets the commits");
}

#[test]
fn a_delete_needs_force_while_members_live_and_then_stops_them() {
    let delete = |force_stop| {
        let request = ConsumerRequest::Delete { group: "g".into(), compartment: None, force_stop };
        Request::new(Operation::Consumer(request))
    };
    let mut rig = Rig::new(2);
    rig.serve(&delete(false)).expect("an unknown group is no error");
    let old = &mut rig.join(automatic());
    assert_eq!([rig.poll(old, 1), rig.poll(old, 1)], [[0], [1]]);
    assert_eq!(rig.serve(&delete(false)).unwrap_err().code, ErrorCode::ILLEGAL_STATE);
    rig.serve(&delete(true)).unwrap();

    let new = &mut rig.join(automatic());
    assert_eq!(rig.call(old, poll(1)).unwrap_err().fault(), Some(Fault::UnknownGroup));
    assert_eq!(rig.poll(new, 9), [0, 1]);
    rig.now_ms += 60_000;
    rig.serve(&delete(false)).expect("its members have timed out");
}

#[test]
fn groups_are_independent() {
    let mut rig = Rig::new(2);
    for group in ["g", "h"] {
        let member = &mut rig.join(Config::new(group).table(Table::new("one")));
        assert_eq!(rig.poll(member, 9), [0, 1]);
        rig.ok(member, commit());
    }
}

#[test]
fn falling_behind_is_an_error_until_a_force_reset() {
    let mut rig = Rig::new(5);
    let member = &mut rig.join(automatic());
    rig.service.log("one").retained = 3;
    let error = rig.call(member, poll(1)).unwrap_err();
    assert_eq!(error.fault(), Some(Fault::FellBehind));
    assert!(error.to_string().contains("force reset"), "{error}");
    rig.join(automatic().force_reset(true));
    assert_eq!(rig.poll(member, 9), [3, 4]);
}

#[test]
fn a_member_at_its_limit_must_commit_but_may_show_that_it_lives() {
    let mut rig = Rig::new(9);
    rig.service.max_uncommitted = 3;
    let member = &mut rig.join(manual());
    let first = rig.bundle(member, 2);
    assert_eq!(rig.poll(member, 9), [2]);
    let error = rig.call(member, poll(1)).unwrap_err();
    assert!(error.to_string().contains("3 uncommitted events"), "{error}");
    assert_eq!(rig.poll(member, 0), NONE);
    rig.ok(member, commit_bundle(&first));
    assert_eq!(rig.poll(member, 9), [3, 4]);
}
