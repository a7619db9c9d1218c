//! Any bytes are refused or are a value that survives a round trip, and serde agrees on which.
#![no_main]

use std::time::SystemTime;

use rowonce_wire::nson::{Value, from_slice};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let decoded = Value::decode(bytes).map(|value| value.encode());
    assert_eq!(from_slice::<Value>(bytes).map(|value| value.encode()), decoded);
    assert_eq!(from_slice::<serde_json::Value>(bytes).is_ok(), decoded.is_ok());
    if let Ok(encoded) = decoded {
        assert!(encoded.len() <= bytes.len());
        assert_eq!(Value::decode(&encoded).expect("it was just written").encode(), encoded);
    }

    // The standard library is the reference for a NUMBER's digits.
    let text = String::from_utf8_lossy(bytes).into_owned();
    let integer = from_slice::<i128>(&Value::Number(text.clone()).encode()).ok();
    if let Ok(expected) = text.parse() {
        assert_eq!(integer, Some(expected));
    }
    if let Some(integer) = integer {
        assert_eq!(text.parse(), Ok(integer as f64));
    }
    from_slice::<SystemTime>(&Value::Timestamp(text).encode()).ok();
});
