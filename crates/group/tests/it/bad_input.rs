//! Limits, and cursors that are damaged.

use rowonce_group::coordinator::{
    Cursor, Error, Group, Join, MAX_CURSOR_BYTES, MAX_TABLES, Observer, Table, Update,
    check_group_id,
};

#[test]
fn a_join_outside_the_limits_is_refused_and_changes_nothing() {
    let cases = [
        (join(0), "at least one table"),
        (join(MAX_TABLES + 1), "at most 64 tables"),
        (join(1).interval_ms(99), "use 100 to 86400000 ms"),
        (join(1).interval_ms(u64::MAX), "out of range"),
        (join(1).static_id(Some("x".repeat(256))), "member id (256 bytes)"),
        (Join::new(vec![Table::new("", 0, ())]), "table id (0 bytes)"),
    ];
    for (join, expected) in cases {
        let mut group = Group::new(1);
        let error = group.handle_join(join, &mut Observer::new(0), 0).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(group, Group::new(1));
    }
}

#[test]
fn a_group_id_is_printable_and_bounded() {
    assert_eq!(check_group_id("billing/é"), Ok(()));
    for id in ["", "a\nb", &"x".repeat(256)] {
        assert!(matches!(check_group_id(id), Err(Error::BadId { .. })));
    }
}

#[test]
fn a_full_group_takes_no_more_tables() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let cursor = group.handle_join(join(MAX_TABLES), observer, 0).unwrap();
    let add = |id| Update::Add(Table::new(id, 0, ()));
    assert_eq!(group.handle_update(&cursor, add("new"), observer, 0), Err(Error::TooManyTables));
    group.handle_update(&cursor, add("0"), observer, 0).expect("it is there already");
}

#[test]
fn a_cursor_from_the_groups_future_is_refused() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let cursor = group.handle_join(join(1), observer, 0).unwrap();
    let mut restored = group.clone();
    let reads = group.handle_poll(&cursor, 1, observer, 0).unwrap();
    let refusal = restored.handle_commit(reads.cursor(), observer, 0);
    assert!(matches!(refusal, Err(Error::BadCursor { .. })));
}

#[test]
fn damaged_cursors_are_refused_or_read_exactly_and_nothing_panics() {
    let (mut group, observer) = (Group::new(1), &mut Observer::new(0));
    let cursor = group.handle_join(join(3).manual(true), observer, 0).unwrap();
    let reads = group.handle_poll(&cursor, 1, observer, 0).unwrap();
    let mut cursor = reads.cursor().clone();
    cursor.advance(&reads.tables()[1], u64::MAX, u32::MAX);
    let whole = cursor.encode();
    assert!((0..whole.len()).all(|length| Cursor::decode(&whole[..length]).is_err()));
    assert!(Cursor::decode(&[&whole[..], &[0]].concat()).is_err());
    assert!(Cursor::decode(&[&[2], &whole[1..]].concat()).is_err());
    assert!(Cursor::decode(&vec![1; MAX_CURSOR_BYTES + 1]).is_err());

    let (mut rng, mut readable) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let (mut bytes, at) = (whole.clone(), rng.usize(..whole.len()));
        match rng.u8(..3) {
            0 => bytes[at] = rng.u8(..),
            1 => bytes.insert(at, rng.u8(..)),
            _ => drop(bytes.splice(at..=at, [0xFF; 9].into_iter().chain([1]))),
        }
        let Ok(cursor) = Cursor::decode(&bytes) else { continue };
        assert_eq!(cursor.encode(), bytes);
        readable += 1;
        let (mut group, now_ms) = (group.clone(), if rng.bool() { 0 } else { u64::MAX });
        group.handle_poll(&cursor, u32::MAX, observer, now_ms).ok();
        group.handle_commit(&cursor, observer, now_ms).ok();
        group.handle_update(&cursor, Update::Remove("0".into()), observer, now_ms).ok();
        group.handle_reset(&cursor, observer, now_ms).ok();
        group.handle_close(&cursor, observer, now_ms).ok();
    }
    assert!(readable > 500);
}

fn join(tables: usize) -> Join<()> {
    Join::new((0..tables).map(|index| Table::new(index.to_string(), 0, ())).collect())
}
