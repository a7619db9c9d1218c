//! What costs a save, and what is stored.

use rowonce_group::coordinator::{Cursor, Group, Join, Observer, Table};

use crate::rig::{NONE, Rig, automatic, manual};

#[test]
fn manual_polls_and_idle_polls_are_saved_once_a_quarter_interval() {
    for (config, rows) in [(manual(), 1), (automatic(), 0)] {
        let mut rig = Rig::new(0);
        let member = &mut rig.join(config);
        rig.poll(member, 1);
        rig.service.saves = 0;
        while rig.now_ms < 30_000 {
            rig.now_ms += 100;
            rig.write("one", rows);
            assert_eq!(rig.poll(member, 9).len(), rows);
        }
        assert_eq!(rig.service.saves, 4);
    }
}

#[test]
fn a_manual_members_idle_progress_is_committed_but_never_its_events() {
    let mut rig = Rig::new(0);
    let (idle, busy) = (&mut rig.join(manual()), &mut rig.join(manual()));
    rig.poll(idle, 0);
    rig.poll(busy, 0);
    rig.poll(idle, 0);
    rig.poll(idle, 0);
    rig.service.log("one").rows.extend([(1, 1); 3]);
    assert_eq!([rig.poll(idle, 9), rig.poll(busy, 9)], [vec![], vec![0, 1, 2]]);
    rig.now_ms += 7500;
    assert_eq!([rig.poll(idle, 9), rig.poll(busy, 9)], [NONE; 2]);
    assert_eq!(rig.group().tables()[0].committed()[..2], [3, 0]);
}

#[test]
fn committing_an_older_cursor_answers_with_the_furthest_one_presented() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let mut cursors = vec![group.handle_join(join().manual(true), observer, 0).unwrap()];
    for end in 1..=3 {
        let reads = group.handle_poll(cursors.last().unwrap(), 1, observer, 0).unwrap();
        let mut next = reads.cursor().clone();
        next.advance(&reads.tables()[0], end, 1);
        cursors.push(next);
    }
    // The reply with the last cursor may have been lost.
    assert_eq!(group.handle_commit(&cursors[1], observer, 0).as_ref(), Ok(&cursors[2]));
    let restarted = &mut Observer::new(0);
    assert_eq!(group.handle_commit(&cursors[1], restarted, 0).as_ref(), Ok(&cursors[1]));
    assert_eq!(group.tables()[0].committed(), &[1; 32]);
}

#[test]
fn a_cursor_with_equal_positions_is_short() {
    let (mut group, observer) = (Group::new(u64::MAX), &mut Observer::new(0));
    let cursor = group.handle_join(join(), observer, 0).unwrap();
    let reads = group.handle_poll(&cursor, 1, observer, 0).unwrap();
    let mut cursor = reads.cursor().clone();
    cursor.advance(&reads.tables()[0], 1_000_000_000, 1);
    assert!(cursor.encode().len() <= 40);
    assert_eq!(Cursor::decode(&cursor.encode()), Ok(cursor));
}

#[test]
fn a_record_begins_with_its_version_and_a_newer_one_is_refused() {
    let mut group = Group::new(1);
    group.handle_join(join(), &mut Observer::new(0), 0).unwrap();
    let json = serde_json::to_string(&group).unwrap();
    assert!(json.starts_with(r#"{"version":1,"#));
    group.handle_saved();
    assert_eq!(serde_json::from_str::<Group<()>>(&json).unwrap(), group);
    let error = serde_json::from_str::<Group<()>>(&json.replacen('1', "2", 1)).unwrap_err();
    assert!(error.to_string().contains("format 2"), "{error}");
}

#[test]
fn a_group_is_abandoned_once_it_is_idle_and_has_no_live_member() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    group.handle_join(join(), observer, 1000).unwrap();
    assert!(!group.is_abandoned(10, observer, 31_000));
    assert!(!group.is_abandoned(60_000, observer, 60_999));
    assert!(group.is_abandoned(60_000, observer, 61_000));
}

fn join() -> Join<()> {
    Join::new(vec![Table::new("t", 0, ())])
}
