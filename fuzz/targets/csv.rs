//! The CSV encoder ends records where the tokenizer does, and its rows survive a round trip.
#![no_main]

use rowonce_fuzz::TABLE;
use rowonce_rows::{Batch, CsvEncoder, CsvFields, CsvOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[delimiter, first, second], text)) = data.split_first_chunk() else { return };
    let width = TABLE.plan.schema().fields().len();
    let columns = [first, second].map(|byte| Some(usize::from(byte) % 32).filter(|&n| n < width));
    let markers = ["NA", "0"].into_iter().take(usize::from(first >> 6));
    let options = CsvOptions::default().delimiter(delimiter).null_markers(markers);
    let Ok(mut encoder) = CsvEncoder::new(&TABLE.plan, columns, options) else { return };

    let (mut rest, mut batch) = (text, Batch::new());
    while !rest.is_empty() {
        let length = CsvFields::new(rest, delimiter).finish().consumed;
        assert!(length > 0, "a record takes at least a byte");
        if let Ok(encoded) = encoder.encode_record(rest, &mut batch) {
            assert_eq!(encoded, length);
        }
        rest = &rest[length..];
    }
    TABLE.check_encoded(&batch.take());
});
