//! The JSON encoder takes only JSON, and its rows survive a round trip.
#![no_main]

use rowonce_fuzz::TABLE;
use rowonce_rows::{Batch, JsonEncoder};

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
});
