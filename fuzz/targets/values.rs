//! The value parsers agree with the standard library, and with the encoder's shortcuts.
#![no_main]

use rowonce_fuzz::TABLE;
use rowonce_rows::{Batch, CsvEncoder, CsvOptions, value};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let bytes = text.as_bytes();
    if let Ok(number) = text.parse::<i64>() {
        assert_eq!(value::parse_int64(bytes), Ok(number));
    }
    if let (Ok(ours), Ok(theirs)) = (value::parse_float64(bytes), text.parse::<f64>()) {
        assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan());
    }

    // A bare field with room behind it takes the shortcuts, and a quoted one the parsers.
    let (bare, quoted) =
        (format!("{text}\n{:64}", ""), format!("\"{}\"", text.replace('"', "\"\"")));
    for column in 0..TABLE.plan.schema().fields().len() {
        let encode = |record: &str| {
            let encoder = CsvEncoder::new(&TABLE.plan, [Some(column)], CsvOptions::default());
            let mut batch = Batch::new();
            encoder
                .expect("the column exists")
                .encode_record(record.as_bytes(), &mut batch)
                .ok()?;
            Some(TABLE.check_encoded(&batch.take()))
        };
        let parsed = encode(&quoted);
        // A blank field is NULL only when it is bare.
        if !text.trim_ascii().is_empty() && !text.contains([',', '"', '\r', '\n']) {
            assert_eq!(encode(&bare), parsed, "column {column}");
        }
    }
});
