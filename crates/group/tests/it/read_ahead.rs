//! Bundles that are asked for early.

use rowonce_group::member::{Call, Config, Member};

use crate::rig::{Rig, automatic, commit, manual};

/// A member that has polled the events `0..4` in two bundles.
fn under_way(config: Config, rows: usize) -> (Rig, Member) {
    let mut rig = Rig::new(rows);
    let mut member = rig.join(config.read_ahead(Some(2)));
    assert_eq!([rig.poll(&mut member, 2), rig.poll(&mut member, 2)], [[0, 1], [2, 3]]);
    (rig, member)
}

fn read_ahead(rig: &mut Rig, member: &mut Member) {
    let attempt = member.poll_ahead(rig.now()).unwrap();
    let reply = rig.serve(&attempt.request);
    member.handle_response(attempt.id, reply, rig.now());
}

#[test]
fn an_early_bundle_needs_no_request_and_is_not_committed_with_the_one_before() {
    let (mut rig, mut member) = under_way(manual(), 9);
    read_ahead(&mut rig, &mut member);
    rig.ok(&mut member, commit());
    rig.sent.clear();
    assert_eq!((rig.poll(&mut member, 2), rig.sent.len()), (vec![4, 5], 0));

    read_ahead(&mut rig, &mut member);
    rig.ok(&mut member, Call::Reset);
    assert_eq!(rig.poll(&mut member, 2), [4, 5]);
}

#[test]
fn one_that_is_old_lost_or_of_another_size_is_asked_for_again() {
    for (pause_ms, is_lost, limit) in [(250, false, 2), (0, true, 2), (0, false, 1)] {
        let (mut rig, mut member) = under_way(manual(), 9);
        match is_lost {
            true => drop(member.poll_ahead(rig.now()).unwrap()),
            false => read_ahead(&mut rig, &mut member),
        }
        rig.now_ms += pause_ms;
        rig.sent.clear();
        assert_eq!(rig.poll(&mut member, limit), [4, 5][..limit as usize]);
        assert_eq!(rig.sent.len(), 1);
    }
}

#[test]
fn nothing_is_asked_for_that_would_commit_or_be_of_no_use() {
    let (rig, mut member) = under_way(automatic(), 9);
    assert!(member.poll_ahead(rig.now()).is_none(), "it would commit");
    let (rig, mut member) = under_way(manual(), 4);
    assert!(member.poll_ahead(rig.now()).is_none(), "nothing is left");

    let (mut rig, mut member) = under_way(manual(), 9);
    rig.poll(&mut member, 1);
    assert!(member.poll_ahead(rig.now()).is_none(), "the bundle is small");
    rig.now_ms += 250;
    rig.poll(&mut member, 2);
    assert!(member.poll_ahead(rig.now()).is_none(), "the program is slow");
}
