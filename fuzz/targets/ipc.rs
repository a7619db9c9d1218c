//! A damaged Arrow message is refused, or is a batch that can be written and read again.
#![no_main]

use std::sync::LazyLock;

use rowonce_fuzz::TABLE;
use rowonce_rows::arrow::ipc;
use rowonce_rows::{Batch, JsonEncoder};

/// Damage to a valid message gets further than random bytes do.
static VALID: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let row = br#"{"b":1,"f":"text","l":[1],"p":{"b":[1,2],"f":["x"]},"q":[{"a":1}]}"#;
    let (mut rows, mut message) = (Batch::new(), Vec::new());
    JsonEncoder::new(&TABLE.plan).encode(row, &mut rows).expect("the row is valid");
    ipc::write_batch(&TABLE.decoder.decode(&rows.take()).expect("it decodes"), &mut message);
    message
});

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let (schema, mut message) = (TABLE.decoder.schema(), VALID.clone());
    for &[low, high, byte] in edits.as_chunks().0 {
        message[usize::from(u16::from_le_bytes([low, high])) % VALID.len()] = byte;
    }
    if let Ok(batch) = ipc::read_batch(schema, message.into()) {
        let mut rewritten = Vec::new();
        ipc::write_batch(&batch, &mut rewritten);
        assert_eq!(ipc::read_batch(schema, rewritten.into()).expect("it reads again"), batch);
    }
});
