//! The JSON encoder takes only JSON, and its rows survive a round trip. What it has learned
//! from shuffled keys changes no answer.
#![no_main]

use std::sync::LazyLock;

use rowonce_fuzz::TABLE;
use rowonce_rows::{Batch, JsonEncoder};

static USED_TO_SHUFFLED_KEYS: LazyLock<JsonEncoder> = LazyLock::new(|| {
    let (mut encoder, mut batch) = (JsonEncoder::new(&TABLE.plan), Batch::new());
    let mut members: Vec<_> = ('a'..='q').map(|name| format!("\"{name}\":null")).collect();
    for _ in 0..40 {
        members.reverse();
        let row = format!("{{{}}}", members.join(","));
        encoder.encode(row.as_bytes(), &mut batch).expect("every column may be NULL");
    }
    encoder
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut batch = Batch::new();
    for ignore_unknown in [false, true] {
        let mut encoder = JsonEncoder::new(&TABLE.plan).ignore_unknown(ignore_unknown);
        if encoder.encode(text, &mut batch).is_ok() {
            serde_json::from_slice::<&serde_json::value::RawValue>(text).expect("it is JSON");
        }
        if let Ok(length) = encoder.encode_line(text, &mut batch) {
            let line = text.split_inclusive(|&byte| byte == b'\n').next();
            assert_eq!(length, line.unwrap_or_default().len());
        }
    }
    TABLE.check_encoded(&batch.take());

    let [new, used] = [JsonEncoder::new(&TABLE.plan), USED_TO_SHUFFLED_KEYS.clone()]
        .map(|mut it| (it.encode_line(text, &mut batch), TABLE.check_encoded(&batch.take())));
    assert_eq!(used, new);
});
