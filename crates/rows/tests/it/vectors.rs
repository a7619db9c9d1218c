//! Known wire forms, through the value parsers and through each encoder.

use prost::encoding::decode_varint;
use rowonce_rows::{Batch, CsvEncoder, CsvOptions, JsonEncoder, Plan, SerdeEncoder, value};
use serde_json::json;

#[derive(Debug, serde::Deserialize)]
struct Vector {
    r#type: String,
    input: String,
    /// Hex for the decimals, an integer for the rest, and nothing for input that must be refused.
    wire: Option<String>,
}

#[test]
fn the_parsers_give_every_wire_form() {
    for vector in vectors() {
        let text = vector.input.as_bytes();
        let parsed = match vector.r#type.as_str() {
            "NUMERIC" => value::parse_numeric(text).map(|it| shortest(&it.to_le_bytes())),
            "BIGNUMERIC" => value::parse_bignumeric(text).map(|it| shortest(&it.to_le_bytes())),
            "DATE" => value::parse_date(text).map(|days| days.to_string()),
            "TIME" => value::parse_time(text).map(|it| value::pack_time(it).to_string()),
            "DATETIME" => {
                value::parse_datetime(text).map(|it| value::pack_datetime(it).to_string())
            }
            _ => value::parse_timestamp(text).map(|micros| micros.to_string()),
        };
        assert_eq!(parsed.ok(), vector.wire, "{vector:?}");
    }
}

#[test]
fn json_strings_give_every_wire_form() {
    for vector in vectors() {
        let row = json!({"v": vector.input}).to_string();
        let wire = encoded(&vector, |plan, batch| {
            JsonEncoder::new(plan).encode(row.as_bytes(), batch).is_ok()
        });
        assert_eq!(wire, vector.wire, "{vector:?}");
    }
}

#[test]
fn json_numbers_give_every_decimal() {
    let is_number = |it: &Vector| value::check_json(it.input.as_bytes()).is_ok();
    for vector in vectors().into_iter().filter(is_number) {
        let row = format!(r#"{{"v":{}}}"#, vector.input);
        let wire = encoded(&vector, |plan, batch| {
            JsonEncoder::new(plan).encode(row.as_bytes(), batch).is_ok()
        });
        assert_eq!(wire, vector.wire, "{vector:?}");
    }
}

#[test]
fn csv_fields_give_every_wire_form() {
    for vector in vectors() {
        for record in [format!("{}\n", vector.input), format!("\"{}\"", vector.input)] {
            let wire = encoded(&vector, |plan, batch| {
                let mut encoder = CsvEncoder::new(plan, [Some(0)], CsvOptions::default()).unwrap();
                encoder.encode_record(record.as_bytes(), batch).is_ok()
            });
            assert_eq!(wire, vector.wire, "{vector:?} as {record:?}");
        }
    }
}

#[test]
fn serde_gives_every_wire_form_and_cuts_a_seventh_digit() {
    for vector in vectors() {
        let wire = |text: &str| {
            encoded(&vector, |plan, batch| {
                SerdeEncoder::new(plan).encode(&json!({"v": text}), batch).is_ok()
            })
        };
        if vector.input.contains(".1234567") && vector.r#type.contains("TIME") {
            let cut = wire(&vector.input.replace(".1234567", ".123456")).unwrap();
            assert_eq!(wire(&vector.input), Some(cut), "{vector:?}");
        } else {
            assert_eq!(wire(&vector.input), vector.wire, "{vector:?}");
        }
    }
}

fn vectors() -> Vec<Vector> {
    let lines = include_str!("bigquery-values.jsonl").lines();
    let vectors: Vec<_> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(vectors.len(), 158);
    vectors
}

/// The one field that `encode` writes, in the vectors' notation.
fn encoded(vector: &Vector, encode: impl FnOnce(&Plan, &mut Batch) -> bool) -> Option<String> {
    let plan = Plan::new(&format!("v:{}:REQUIRED", vector.r#type).parse().unwrap());
    let mut batch = Batch::new();
    let accepted = encode(&plan, &mut batch);
    let rows = batch.take();
    assert_eq!(rows.len(), usize::from(accepted));
    let (tag, mut rest) = rows.iter().next()?.split_first().unwrap();
    let number = decode_varint(&mut rest).unwrap();
    if vector.r#type.ends_with("NUMERIC") {
        assert_eq!((*tag, number), (0x0a, rest.len() as u64));
        return Some(hex(rest));
    }
    assert_eq!((*tag, rest.len()), (0x08, 0));
    Some(number.cast_signed().to_string())
}

fn shortest(mut bytes: &[u8]) -> String {
    while let [.., 0..0x80, 0] | [.., 0x80..=0xff, 0xff] = bytes {
        bytes = &bytes[..bytes.len() - 1];
    }
    hex(bytes)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
