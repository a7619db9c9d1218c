//! A damaged Arrow append is refused and stores nothing, or stores rows that the table can hold.
#![no_main]

use std::sync::LazyLock;

use rowonce_fuzz::{TABLE, WAREHOUSE};
use rowonce_rows::arrow::ipc;
use rowonce_transport::Intervals;

/// A valid schema and batch, back to back, and the length of the first.
static VALID: LazyLock<(Vec<u8>, usize)> = LazyLock::new(|| {
    let batches = WAREHOUSE.read(&WAREHOUSE.filled, "", Intervals::Standard).expect("it reads");
    let mut messages = ipc::schema_message(batches[0].schema_ref()).to_vec();
    let (length, mut batch) = (messages.len(), Vec::new());
    ipc::write_batch(&batches[0], &mut batch);
    WAREHOUSE.with_empty_table(|table| {
        WAREHOUSE.append_arrow(table, &messages, &batch).expect("undamaged, it is stored");
    });
    messages.extend(batch);
    (messages, length)
});

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let (mut messages, schema_length) = VALID.clone();
    for &[low, high, byte] in edits.as_chunks().0 {
        messages[usize::from(u16::from_le_bytes([low, high])) % VALID.0.len()] = byte;
    }
    let (schema, batch) = messages.split_at(schema_length);
    WAREHOUSE.with_empty_table(|table| {
        let is_stored = WAREHOUSE.append_arrow(table, schema, batch).is_some();
        let stored = WAREHOUSE.read(table, "", Intervals::Exact).expect("it reads");
        assert_eq!(stored.is_empty(), !is_stored);
        stored.iter().for_each(|batch| drop(TABLE.check_decoded(batch)));
    });
});
