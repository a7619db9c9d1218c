//! Round trips, and bytes that are not NSON.

use fastrand::Rng;
use rowonce_wire::nson::{self, Error, Key, MAX_DEPTH, MAX_VALUES, Value, Writer};

fn random(rng: &mut Rng, depth: u32) -> Value {
    let text = |rng: &mut Rng| (0..rng.usize(..50)).map(|_| rng.char(..)).collect::<String>();
    match rng.u8(..if depth == 0 { 11 } else { 16 }) {
        0 => Value::Binary((0..rng.usize(..500)).map(|_| rng.u8(..)).collect()),
        1 => rng.bool().into(),
        2 => rng.f64().into(),
        3 => (rng.i32(..) >> rng.u32(..32)).into(),
        4 => (rng.i64(..) >> rng.u32(..64)).into(),
        5 => text(rng).into(),
        6 => Value::Timestamp(text(rng)),
        7 => Value::Number(text(rng)),
        8 => Value::JsonNull,
        9 => Value::Null,
        10 => Value::Empty,
        11 | 12 => Value::Array((0..rng.u8(..5)).map(|_| random(rng, depth - 1)).collect()),
        _ => Value::Map((0..rng.u8(..5)).map(|_| (text(rng), random(rng, depth - 1))).collect()),
    }
}

#[test]
fn values_survive_a_round_trip_and_so_does_whatever_damage_leaves_readable() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let value = random(&mut rng, 4);
        let mut bytes = value.encode();
        assert_eq!(Value::decode(&bytes), Ok(value), "seed {seed}");

        let at = rng.usize(..bytes.len());
        bytes[at] = rng.u8(..);
        if let Ok(again) = Value::decode(&bytes).map(|value| value.encode()) {
            assert_eq!(Value::decode(&again).unwrap().encode(), again, "seed {seed}");
        }
    }
}

#[test]
fn integers_survive_around_every_change_of_length() {
    for edge in (0..63).flat_map(|bits| [1_i64 << bits, -1 << bits]) {
        for value in (edge - 125..edge + 125).chain([i64::MIN, i64::MAX]).map(Value::Long) {
            assert_eq!(Value::decode(&value.encode()), Ok(value));
        }
    }
}

#[test]
fn encoded_keys_and_values_are_counted_like_any_other() {
    let inner = Value::Array(vec![1.into(), "x".into()]);
    let mut writer = Writer::from(vec![9]);
    let map = writer.begin_map();
    writer.encoded_key(&Key::new("a")).raw(&inner.encode());
    writer.key("b").null();
    writer.end(map);
    let expected = Value::Map(vec![("a".into(), inner), ("b".into(), Value::Null)]);
    assert_eq!(writer.into_bytes(), [vec![9], expected.encode()].concat());
}

#[test]
fn malformed_bytes_are_refused_for_what_is_wrong() {
    for (bytes, error) in [
        (&[13][..], Error::UnknownType(13)),
        (&[2, 2], Error::Bool(2)),
        (&[11, 11], Error::Trailing(1)),
        (&[7, 0x80, 0xff], Error::Utf8),
        (&[7, 0x7d], Error::Length(-2)),
        (&[1, 0xfb, 0x7f, 0, 0, 0], Error::Truncated),
        (&[4, 0xfb, 0x80, 0, 0, 0], Error::Overflow),
        (&[5, 0xff, 0x7f, 255, 255, 255, 255, 255, 255, 255], Error::Overflow),
        (&[5, 0, 0, 0, 0, 0, 0, 0, 0, 0], Error::Overflow),
        (&[0, 255, 255, 255, 255], Error::Length(-1)),
        (&[0, 0x7f, 255, 255, 255, 0, 0, 0, 0], Error::Truncated),
        (&[0, 0, 0, 0, 5, 0x7f, 255, 255, 255, 11], Error::Count { count: 0x7fff_ffff, bytes: 1 }),
        (&[6, 0, 0, 0, 4, 255, 255, 255, 255], Error::Count { count: -1, bytes: 0 }),
        (&[0, 0, 0, 0, 5, 0, 0, 0, 0, 11], Error::Count { count: 0, bytes: 1 }),
        (&[0, 0, 0, 0, 6, 0, 0, 0, 1, 11, 11], Error::Trailing(1)),
        (&[0, 0, 0, 0, 6, 0, 0, 0, 2, 2, 1], Error::Truncated),
        (&[6, 0, 0, 0, 6, 0, 0, 0, 1, 0x7e, 11], Error::Length(-1)),
    ] {
        assert_eq!(Value::decode(bytes), Err(error.clone()), "{bytes:?}");
        assert_eq!(nson::from_slice::<serde_json::Value>(bytes), Err(error), "{bytes:?}");
    }
}

#[test]
fn depth_is_bounded() {
    let nested = |depth| {
        let mut writer = Writer::new();
        let open: Vec<_> = (0..depth).map(|_| writer.begin_array()).collect();
        open.into_iter().rev().for_each(|array| writer.end(array));
        writer.into_bytes()
    };
    assert!(Value::decode(&nested(MAX_DEPTH)).is_ok());
    assert!(nson::from_slice::<serde_json::Value>(&nested(MAX_DEPTH)).is_ok());
    for bytes in [MAX_DEPTH + 1, 100_000].map(nested) {
        assert_eq!(Value::decode(&bytes), Err(Error::TooDeep));
        assert_eq!(nson::from_slice::<serde_json::Value>(&bytes), Err(Error::TooDeep));
    }
}

#[test]
fn the_number_of_values_is_bounded() {
    let nulls = |count| Value::decode(&Value::Array(vec![Value::Null; count]).encode()).err();
    assert_eq!(nulls(MAX_VALUES - 1), None);
    assert_eq!(nulls(MAX_VALUES), Some(Error::TooManyValues));
}

/// A struct's fields are read by shortcuts, and a value alone is not.
#[test]
fn a_field_reads_as_its_value_does_alone() {
    #[derive(serde::Deserialize)]
    struct Row<T> {
        field: T,
        after: Option<f64>,
    }
    fn check<T: serde::de::DeserializeOwned + std::fmt::Debug>(value: &[u8]) {
        let mut row = Writer::new();
        let map = row.begin_map();
        row.key("field").raw(value);
        row.key("after").double(0.5);
        row.end(map);
        let read = nson::from_row::<Row<T>>(&Value::Map(Vec::new()).encode(), Some(row.as_bytes()));
        let field = read.ok().filter(|row| row.after == Some(0.5)).map(|row| row.field);
        let alone = nson::from_slice::<T>(value).ok();
        assert_eq!(format!("{field:?}"), format!("{alone:?}"), "{value:x?}");
    }
    let mut rng = Rng::with_seed(2);
    for _ in 0..10_000 {
        let mut value = random(&mut rng, 0).encode();
        if rng.bool() {
            let at = rng.usize(..value.len());
            value[at] = [rng.u8(..), rng.u8(..13), 0x7E][rng.usize(..3)];
        }
        check::<Option<bool>>(&value);
        check::<Option<String>>(&value);
        check::<Option<rust_decimal::Decimal>>(&value);
        check::<i32>(&value);
        check::<i64>(&value);
        check::<u32>(&value);
        check::<u64>(&value);
        check::<f64>(&value);
    }
}
