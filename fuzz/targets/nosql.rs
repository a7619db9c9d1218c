//! Any request, response or event is refused or survives a round trip.
#![no_main]

use bytes::Bytes;
use rowonce_wire::nosql::{ConsumerRequest, Operation, Request, Response, event};
use rowonce_wire::nson::Value;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "a", "ac", "as", "cc", "ce", "co", "ct", "cu", "e", "eb", "ec", "ei", "el", "em", "er", "es",
    "ev", "fr", "gr", "ir", "k", "l", "li", "lm", "ls", "lx", "ma", "md", "me", "mi", "mm", "mt",
    "n", "o", "od", "os", "pi", "pv", "r", "rh", "ri", "rk", "rr", "rv", "se", "so", "ss", "st",
    "tb", "to", "tt", "wa", "wf", "wi", "wr", "ws", "x", "x_groups", "xp", "y",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(Bytes::copy_from_slice(bytes));
    // Sizes and counts rarely survive a mutation, so the bytes also steer well-formed messages.
    let mut choices = bytes.iter().copied();
    let opcode = i32::from(choices.next().unwrap_or(0)).into();
    let payload = map(&mut choices, 0);
    check(payload.encode().into());
    let header = Value::Map(vec![("o".into(), opcode)]);
    let request = Value::Map(vec![("h".into(), header), ("p".into(), payload)]);
    check([vec![0, 4], request.encode()].concat().into());
});

fn check(body: Bytes) {
    if let Ok(request) = Request::decode(&body) {
        let again = Bytes::from(request.encode());
        assert_eq!(Request::decode(&again).expect("it was just written").encode(), again);
    }
    for asked in [
        Operation::Consumer(ConsumerRequest::Close { cursor: Bytes::new() }),
        Operation::Consumer(ConsumerRequest::List { compartment: None }),
        Operation::Poll(<_>::default()),
        Operation::Table(<_>::default()),
        Operation::ListTables { start: 0, limit: 0, namespace: None },
        Operation::Get { key: Vec::new(), eventual: false },
        Operation::Put(<_>::default()),
        Operation::Delete(<_>::default()),
        Operation::WriteMultiple(Vec::new()),
    ] {
        if let Ok(response) = Response::decode(&asked, &body) {
            let again = Bytes::from(response.encode());
            let read = Response::decode(&asked, &again).expect("it was just written");
            assert_eq!(read.encode(), again);
        }
    }
    if let Ok(records) = event::records(&body).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        let again = event::encode(&records);
        assert_eq!(event::records(&again).and_then(Iterator::collect), Ok(records));
    }
}

fn map(choices: &mut impl Iterator<Item = u8>, depth: u8) -> Value {
    let mut fields = Vec::new();
    while let Some(key) = choices.next().and_then(|choice| KEYS.get(usize::from(choice) % 64)) {
        fields.push((key.to_string(), value(choices, depth + 1)));
    }
    Value::Map(fields)
}

fn value(choices: &mut impl Iterator<Item = u8>, depth: u8) -> Value {
    let [kind, detail] = [(); 2].map(|()| choices.next().unwrap_or(0));
    match kind % 8 {
        0 => i32::from(detail).into(),
        1 => (i64::from(detail as i8) << (kind / 4)).into(),
        2 => (detail > 127).into(),
        3 => "é".repeat(detail.into()).into(),
        4 => Value::Binary(vec![detail].into()),
        5 if depth < 8 => map(choices, depth),
        6 if depth < 8 => {
            Value::Array((0..detail % 3).map(|_| value(choices, depth + 1)).collect())
        }
        _ => Value::Null,
    }
}
