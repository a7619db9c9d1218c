//! Protobuf's rules, REQUIRED, row errors and limits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rowonce_rows::arrow::{DecodeError, Decoder};
use rowonce_rows::{Field, Schema, Type};
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::Type as Proto;

use super::proto::*;

/// `s`, a record `r` of a REQUIRED `id`, a `note` and `tags`, and an array `rs` of such records.
pub(super) fn nested() -> Table {
    let record = r#""type":"RECORD","fields":[{"name":"id","type":"INT64","mode":"REQUIRED"},
        {"name":"note","type":"STRING"},{"name":"tags","type":"DATE","mode":"REPEATED"}]"#;
    let schema = format!(
        r#"[{{"name":"s","type":"STRING"}},{{"name":"r",{record}}},
            {{"name":"rs","mode":"REPEATED",{record}}}]"#
    );
    let inner = [
        field("id", 1, Proto::Int64),
        field("note", 2, Proto::String),
        repeated(field("tags", 3, Proto::Int32)),
    ];
    let fields = [field("s", 1, Proto::String), typed("r", 2, "R"), repeated(typed("rs", 3, "R"))];
    Table::new(&schema, &message("Row", fields, [message("R", inner, [])]))
}

pub(super) fn nested_row(id: i64) -> Vec<u8> {
    let record = [put!(int64, 1, id), put!(string, 2, "né"), put!(packed int32, 3, [1, 2])];
    let elements = nest(3, &record).repeat(id as usize % 3);
    [put!(string, 1, id.to_string()), nest(2, &record).repeat(id as usize % 2), elements].concat()
}

#[test]
fn zero_is_stored_and_absence_is_null() {
    let kinds =
        [("f", Proto::Double), ("i", Proto::Int64), ("b", Proto::Bool), ("s", Proto::String)];
    let fields = kinds.iter().zip(1..).map(|(&(name, kind), number)| field(name, number, kind));
    let table = Table::new("s,b:BOOL,i:INT64,f:FLOAT64,added", &message("Row", fields, []));
    let zeros =
        [put!(double, 1, 0.0), put!(int64, 2, 0), put!(bool, 3, false), put!(string, 4, "")];
    assert_eq!(
        table.lines(&[zeros.concat(), vec![]]),
        [
            r#"{"s":"","b":false,"i":0,"f":0.0,"added":null}"#,
            r#"{"s":null,"b":null,"i":null,"f":null,"added":null}"#
        ]
    );
}

#[test]
fn a_default_value_is_stored_for_an_unset_field() {
    let fields = [
        with_default(field("i", 1, Proto::Sint32), "-3"),
        with_default(field("f", 2, Proto::Double), "-inf"),
        with_default(field("y", 3, Proto::Bytes), r"\377\x00\n"),
        typed("r", 4, "R"),
    ];
    let inner = message("R", [with_default(field("b", 1, Proto::Bool), "true")], []);
    let schema = r#"[{"name":"i","type":"INT64","mode":"REQUIRED"},{"name":"f","type":"FLOAT"},
        {"name":"y","type":"BYTES"},{"name":"r","type":"RECORD","fields":[{"name":"b","type":"BOOL"}]}]"#;
    let table = Table::new(schema, &message("Row", fields, [inner]));
    assert_eq!(table.line(&[]), r#"{"i":-3,"f":"-Infinity","y":"/wAK","r":null}"#);
    assert_eq!(
        table.line(&[put!(sint32, 1, 0), nest(4, &[])]),
        r#"{"i":0,"f":"-Infinity","y":"/wAK","r":{"b":true}}"#
    );
}

#[test]
fn the_last_value_wins_and_messages_merge() {
    let row = [
        nest(2, &[put!(string, 2, "first"), put!(int32, 3, 1)]),
        put!(string, 1, "long and old"),
        nest(3, &[put!(int64, 1, 1), put!(int64, 1, 2)]),
        put!(string, 1, "new"),
        nest(2, &[put!(packed int32, 3, [2, 3]), put!(int64, 1, 7), put!(packed int32, 3, [])]),
    ];
    let expected = concat!(
        r#"{"s":"new","r":{"id":7,"note":"first","tags":["1970-01-02","1970-01-03","1970-01-04"]},"#,
        r#""rs":[{"id":2,"note":null,"tags":[]}]}"#
    );
    let empty = r#"{"s":null,"r":null,"rs":[]}"#;
    assert_eq!(nested().lines(&[row.concat(), vec![], row.concat()]), [expected, empty, expected]);
}

#[test]
fn only_the_value_that_wins_is_judged() {
    let descriptor = message("Row", [with_default(field("v", 1, Proto::String), "2000-01-01")], []);
    let table = Table::new("v:DATE", &descriptor);
    let (good, bad) = (put!(string, 1, "2024-01-01"), put!(string, 1, "soon"));
    assert_eq!(table.line(&[bad.clone(), good.clone()]), r#"{"v":"2024-01-01"}"#);
    assert!(table.refusal(&[good, bad]).contains("soon"));
}

#[test]
fn unknown_numbers_are_skipped_and_large_ones_found() {
    let table = Table::new("v:INT64", &message("Row", [field("v", 500_000_000, Proto::Int64)], []));
    let group = [vec![0x13, 0x1b], put!(int64, 500_000_000, 9), vec![0x1c, 0x14]].concat();
    let unknown =
        [put!(double, 1, 1.0), put!(float, 2, 1.0), put!(string, 3, "x"), put!(int64, 4, -1)];
    assert_eq!(table.line(&[put!(int64, 500_000_000, 5), unknown.concat(), group]), r#"{"v":5}"#);
}

#[test]
fn required_holds_wherever_its_parent_is_set() {
    let table = nested();
    assert_eq!(table.refusal(&[nest(2, &[])]), "Field value of r.id cannot be empty.");
    let elements = [nest(3, &[put!(int64, 1, 1)]), nest(3, &[])];
    assert_eq!(table.refusal(&elements), "Field value of rs.id cannot be empty.");
}

#[test]
fn bad_rows_are_listed_by_index_up_to_a_hundred() {
    let table = Table::single("DATE", Proto::String);
    let rows = ["2024-01-01", "2024-13-01", "2024-01-03"].map(|text| put!(string, 1, text));
    let indices = |rows: &[_]| table.bad_rows(rows).iter().map(|row| row.index).collect::<Vec<_>>();
    assert_eq!(indices(&rows), [1]);
    let many: Vec<_> = rows.iter().cycle().take(900).cloned().collect();
    assert_eq!(indices(&many), (1..300).step_by(3).collect::<Vec<_>>());
}

#[test]
fn a_row_cannot_reach_into_the_next() {
    let table = nested();
    for cut in [&[0x0a, 3, b'a'][..], &[0x0a], &[0x12, 2, 0x08, 0x80], &[0x20], &[0], &[0x24]] {
        let bad = table.bad_rows(&[cut.to_vec(), nested_row(5)]);
        assert_eq!(bad.len(), 1, "{cut:?}");
        assert_eq!(bad[0].message, "The row is not a valid protocol buffer message.");
    }
    assert!(table.refusal(&[put!(int64, 1, 1)]).starts_with("Wire type 0"));
}

#[test]
fn frames_must_agree_with_their_count() {
    for count in [1, 3] {
        let rows = ProtoRows::from_frames(vec![0x0a, 0, 0x0a, 0].into(), count);
        assert!(matches!(nested().decoder.decode(&rows), Err(DecodeError::Rows(_))));
    }
    assert_eq!(nested().decode(&[]).unwrap().num_rows(), 0);
}

#[test]
fn small_requests_cannot_expand_without_bound() {
    let wide: Vec<_> = (0..9_999).map(|n| Field::new(format!("c{n}"), Type::BigNumeric)).collect();
    let flat = Decoder::new(&Schema::new(wide.clone()).unwrap(), &message("Row", [], [])).unwrap();
    let empty_rows = ProtoRows::from_frames([0x0a, 0].repeat(1_000_000).into(), 1_000_000);
    assert_eq!(flat.decode(&empty_rows), Err(DecodeError::TooLarge));

    let schema = Schema::new([Field::new("r", Type::Struct(wide)).repeated()]).unwrap();
    let descriptor = message("Row", [repeated(typed("r", 1, "R"))], [message("R", [], [])]);
    let elements = ProtoRows::from_iter([nest(1, &[]).repeat(100_000)]);
    let decoded = Decoder::new(&schema, &descriptor).unwrap().decode(&elements);
    assert_eq!(decoded, Err(DecodeError::TooLarge));

    let padded = with_default(field("v", 1, Proto::Bytes), &"x".repeat(1 << 20));
    let table = Table::new("v:BYTES", &message("Row", [padded], []));
    assert_eq!(table.decoder.decode(&empty_rows), Err(DecodeError::TooLarge));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_to_one_row_never_spreads(edits in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let (table, good) = (nested(), nested_row(5));
        let mut damaged = good.clone();
        edits.iter().for_each(|&(at, byte)| damaged[at % good.len()] = byte % 40);
        match table.decode(&[good.clone(), damaged, good.clone()]) {
            Ok(batch) => {
                let (lines, expected) = (table.print(&batch), table.line(&[good]));
                prop_assert_eq!([&lines[0], &lines[2]], [&expected; 2]);
            }
            Err(DecodeError::Rows(bad)) => prop_assert!(bad.len() == 1 && bad[0].index == 1),
            Err(other) => prop_assert!(false, "{other}"),
        }
    }
}
