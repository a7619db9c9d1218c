//! A batch holds whole rows only.

use rowonce_rows::{Batch, Field, JsonEncoder, Type};

use super::Table;

#[test]
fn a_failed_row_leaves_no_trace() {
    let table = Table::new("s,d:DATE");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    let mut add = |day| {
        let row = format!(r#"{{"s":"x","d":"{day}"}}"#);
        encoder.encode(row.as_bytes(), &mut batch).map(|()| row).ok()
    };
    let added = ["2024-01-01", "2024-13-01", "2024-01-03"].map(&mut add);
    assert_eq!(added[1], None);
    assert_eq!(table.lines(&mut batch), added.into_iter().flatten().collect::<Vec<_>>());
}

#[test]
fn rows_after_a_mark_can_be_dropped() {
    let table = Table::new("v:INT64");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    encoder.encode(br#"{"v":1}"#, &mut batch).unwrap();
    let mark = batch.mark();
    encoder.encode(br#"{"v":2}"#, &mut batch).unwrap();
    batch.truncate(mark);
    encoder.encode(br#"{"v":3}"#, &mut batch).unwrap();
    assert_eq!(table.lines(&mut batch), [r#"{"v":1}"#, r#"{"v":3}"#]);

    batch.truncate(mark);
    assert_eq!((batch.len(), batch.byte_len()), (0, 0));
}

#[test]
fn lengths_of_every_width_are_framed() {
    let table = Table::of([super::record("r", "s")]);
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    let lengths = (120..132).chain(16_372..16_388).chain([1 << 21]);
    let rows: Vec<_> = lengths.map(|n| format!(r#"{{"r":{{"s":"{}"}}}}"#, "x".repeat(n))).collect();
    rows.iter().for_each(|row| encoder.encode(row.as_bytes(), &mut batch).unwrap());
    assert!(table.lines(&mut batch) == rows);
}

#[test]
fn the_widest_table_has_a_number_for_each_column() {
    let table = Table::of((0..10_000).map(|index| Field::new(format!("c{index}"), Type::Int64)));
    let members: Vec<_> = (0..10_000).map(|index| format!(r#""c{index}":{index}"#)).collect();
    let row = format!("{{{}}}", members.join(","));
    assert!(table.json(&row).unwrap() == row);
}
