//! Each line of `nson.jsonl` has a value, the bytes of Oracle's Python client for it, and those of
//! its Java client where they are shorter.

use bytes::Bytes;
use rowonce_wire::nosql::{
    ConsumerRequest, CreateConsumer, ErrorCode, Operation, Request, Response, Start, TableStart,
    event,
};
use rowonce_wire::nson::{self, Value};
use serde_json::{Value as Json, json};

struct Vector {
    name: String,
    value: Value,
    python: Bytes,
    shortest: Bytes,
}

impl Vector {
    fn nson(&self, bytes: &Bytes) -> Bytes {
        let prefix: &[u8] = if self.name.starts_with("request_") { &[0, 4] } else { &[] };
        bytes.slice_ref(bytes.strip_prefix(prefix).unwrap())
    }
}

fn all() -> Vec<Vector> {
    let vectors = include_str!("nson.jsonl").lines().map(|line| {
        let line: Json = serde_json::from_str(line).unwrap();
        Vector {
            name: line["name"].as_str().unwrap().into(),
            value: value(&line["value"]),
            python: hex(&line["hex"]),
            shortest: hex(line.get("minimal_hex").unwrap_or(&line["hex"])),
        }
    });
    vectors.collect()
}

fn named(name: &str) -> Bytes {
    all().into_iter().find(|vector| vector.name == name).unwrap().python
}

fn hex(text: &Json) -> Bytes {
    let text = text.as_str().unwrap();
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

fn value(json: &Json) -> Value {
    let (kind, inner) = json.as_object().unwrap().iter().next().unwrap();
    let (text, list) = (|| inner.as_str().unwrap().to_owned(), || inner.as_array().unwrap().iter());
    match kind.as_str() {
        "int" => Value::Int(inner.as_i64().unwrap().try_into().unwrap()),
        "long" => Value::Long(text().parse().unwrap()),
        "double" => Value::Double(f64::from_bits(u64::from_str_radix(&text(), 16).unwrap())),
        "bool" => Value::Bool(inner.as_bool().unwrap()),
        "string" => Value::String(text()),
        "timestamp" => Value::Timestamp(text()),
        "number" => Value::Number(text()),
        "binary" => Value::Binary(hex(inner)),
        "null" => Value::Null,
        "json_null" => Value::JsonNull,
        "empty" => Value::Empty,
        "array" => Value::Array(list().map(value).collect()),
        "map" => {
            Value::Map(list().map(|it| (it[0].as_str().unwrap().into(), value(&it[1]))).collect())
        }
        "nson" => Value::Binary(value(inner).encode().into()),
        "request" => value(inner),
        other => panic!("{other}"),
    }
}

/// Without what a message is free to vary: the order of keys, and those that say nothing.
fn essence(value: &Value) -> Value {
    match value {
        Value::Array(values) => Value::Array(values.iter().map(essence).collect()),
        Value::Map(fields) => {
            let idle = ["ts", "c", "cm", "yy", "zz"];
            let kept = fields.iter().filter(|(key, _)| !idle.contains(&key.as_str()));
            let mut fields: Vec<_> = kept
                .map(|(key, value)| match (key.as_str(), value) {
                    ("mi", Value::Long(millis)) => (key.clone(), Value::Int(*millis as i32)),
                    _ => (key.clone(), essence(value)),
                })
                .filter(|(key, value)| (key.as_str(), value) != ("er", &Value::Long(0)))
                .collect();
            fields.sort_by(|left, right| left.0.cmp(&right.0));
            Value::Map(fields)
        }
        other => other.clone(),
    }
}

fn operation(request: &str) -> Operation {
    Request::decode(&named(&format!("request_{request}"))).unwrap().operation
}

#[test]
fn every_value_is_read_from_both_forms_and_written_in_the_short_one() {
    for vector in all() {
        assert_eq!(vector.value.encode(), vector.nson(&vector.shortest), "{}", vector.name);
        for bytes in [&vector.python, &vector.shortest].map(|bytes| vector.nson(bytes)) {
            // Compared as bytes, since NaN is among them.
            for read in [Value::decode(&bytes), nson::from_slice(&bytes)] {
                assert_eq!(read.unwrap().encode(), vector.value.encode(), "{}", vector.name);
            }
            for length in 0..bytes.len() {
                assert!(Value::decode(&bytes[..length]).is_err(), "{} {length}", vector.name);
            }
        }
    }
}

#[test]
fn every_request_is_understood_and_sent_as_python_sends_it() {
    for vector in all().iter().filter(|vector| vector.name.starts_with("request_")) {
        let sent = Request::decode(&vector.python).unwrap().encode();
        let sent = Value::decode(&vector.nson(&sent.into())).unwrap();
        assert_eq!(essence(&sent), essence(&vector.value), "{}", vector.name);
    }
}

#[test]
fn every_response_is_understood_and_sent_with_the_same_types() {
    for vector in all() {
        let Some(name) = vector.name.strip_prefix("response_") else { continue };
        let asked = match name.split('_').next().unwrap() {
            "create" | "error" => "create_defaults",
            "table" => "get_table",
            "write" => "write_multiple",
            same => same,
        };
        let outcome = Response::decode(&operation(asked), &vector.python);
        assert_eq!(outcome.is_err(), name.starts_with("error"), "{name}");
        let sent = outcome.map_or_else(|error| error.encode(), |response| response.encode());
        assert_eq!(essence(&Value::decode(&sent).unwrap()), essence(&vector.value), "{name}");
    }
}

#[test]
fn a_create_has_its_options_and_the_time_goes_before_the_location() {
    let table = |name, start| TableStart {
        ocid: format!("ocid1.nosqltable.oc1..{name}"),
        start,
        remove: false,
    };
    let create = Operation::Consumer(ConsumerRequest::Create(CreateConsumer {
        group: "g1".into(),
        compartment: Some("ocid1.compartment.oc1..c".into()),
        tables: vec![
            table("users", Start::Earliest),
            table("orders", Start::AtTime(1767225600000)),
        ],
        manual_commit: true,
        max_poll_interval_ms: Some(45_000),
        force_reset: true,
        static_id: None,
        token: None,
        keep_tables: false,
    }));
    assert_eq!(operation("create_all_options"), create);
    let tables = |body: &[u8]| Value::decode(&body[2..]).unwrap().get("p")?.get("ct").cloned();
    let python = named("request_create_all_options");
    assert_eq!(tables(&Request::new(create).encode()).unwrap(), tables(&python).unwrap());
}

#[test]
fn an_error_has_its_code_before_its_text() {
    let body = named("response_error_throttled");
    let error = Response::decode(&operation("poll"), &body).unwrap_err();
    assert_eq!((error.code, error.retry_after_ms), (ErrorCode::READ_THROTTLED, Some(250)));
    assert!(error.is_retryable());
    assert_eq!(error.encode(), body);
}

#[test]
fn events_are_read_and_written_byte_for_byte() {
    let mut rows = Vec::new();
    for vector in all().iter().filter(|vector| vector.name.starts_with("response_poll")) {
        let Ok(Response::Poll(poll)) = Response::decode(&operation("poll"), &vector.python) else {
            panic!("{}", vector.name)
        };
        for encoded in poll.messages.iter().flat_map(|message| &message.events) {
            let records: Vec<_> = event::records(encoded).unwrap().map(Result::unwrap).collect();
            assert_eq!(event::encode(&records), encoded);
            rows.extend(records.iter().map(|record| {
                let row: Json = nson::from_row(record.key, record.value).unwrap();
                json!([record.id, record.value.is_some(), record.partition, row])
            }));
        }
    }
    let expected = json!([
        ["e1", true, 1, {"id": 1, "name": "ann"}],
        ["e2", true, 2, {"id": 2, "name": "new"}],
        ["e3", false, 3, {"id": 3}],
        ["e4", true, 0, {"id": 4}],
        ["e5", true, 1, {"id": 5, "name": "a"}],
        ["e6", false, 2, {"id": 6}],
        ["e7", true, 3, {"id": 7, "qty": 2}],
    ]);
    assert_eq!(json!(rows), expected);
}
