//! Any bytes are refused or are a value that survives a round trip, and serde agrees on which.
#![no_main]

use std::time::SystemTime;

use rowonce_wire::nson::{Value, from_slice};

/// A struct is read through shortcuts, which a `Value` is not.
#[derive(serde::Deserialize)]
struct Row<'a> {
    id: Option<i64>,
    text: Option<&'a str>,
    score: Option<f64>,
    ok: Option<bool>,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let decoded = Value::decode(bytes).map(|value| value.encode());
    assert_eq!(from_slice::<Value>(bytes).map(|value| value.encode()), decoded);
    assert_eq!(from_slice::<serde_json::Value>(bytes).is_ok(), decoded.is_ok());
    if let (Ok(row), Ok(value)) = (from_slice::<Row>(bytes), Value::decode(bytes)) {
        match (value.get("id"), value.get("text"), value.get("score"), value.get("ok")) {
            (Some(Value::Long(id)), ..) => assert_eq!(row.id, Some(*id)),
            (_, Some(Value::String(text)), ..) => assert_eq!(row.text, Some(text.as_str())),
            (.., Some(Value::Double(score)), _) if !score.is_nan() => {
                assert_eq!(row.score, Some(*score));
            }
            (.., Some(Value::Bool(ok))) => assert_eq!(row.ok, Some(*ok)),
            _ => {}
        }
    }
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
