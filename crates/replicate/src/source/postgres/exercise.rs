//! The decoders on arbitrary bytes, for the fuzzer.

use super::fields::Fields;
use super::pgoutput::{self, Cell, Message};
use super::types::{Scalar, Type};
use super::{copy, value};
use crate::source::{Kind, Rows};

const SCALARS: [Scalar; 14] = [
    Scalar::Bool,
    Scalar::Integer,
    Scalar::Float,
    Scalar::Decimal(Kind::Numeric),
    Scalar::Money(2),
    Scalar::Text,
    Scalar::Bytea,
    Scalar::Bits,
    Scalar::Date,
    Scalar::Time,
    Scalar::TimeTz,
    Scalar::Timestamp,
    Scalar::Interval,
    Scalar::Json,
];

/// Reads the bytes as a message of the log, as a line of COPY and as a value of every type. It
/// panics only if a decoder does, or if a value differs between COPY and the log.
#[doc(hidden)]
pub fn exercise_decoders(bytes: &[u8]) {
    if let Ok(Message::Change { old, new, .. }) = pgoutput::parse(Fields(bytes)) {
        for tuple in old.into_iter().chain(new) {
            assert_eq!(tuple.cells().any(|cell| cell == Cell::Unchanged), tuple.has_unchanged);
        }
    }
    let escaped = bytes.iter().flat_map(|byte| match byte {
        b'\\' => b"\\\\",
        b'\t' => b"\\t",
        b'\n' => b"\\n",
        _ => std::slice::from_ref(byte),
    });
    let line: Vec<u8> = escaped.chain(b"\t\\N\n").copied().collect();
    for of in SCALARS.into_iter().flat_map(|it| [Type::Scalar(it), Type::Array(it, b',')]) {
        let (mut rows, mut scratch) = (Rows::default(), Vec::new());
        value::push(&mut rows, of, bytes);
        rows.push_null();
        rows.end_row();
        copy::push_line(&mut rows, &[of; 2], &line, &mut scratch).expect("the line is whole");
        assert!(rows.row(0).iter().eq(rows.row(1).iter()), "{of:?}");
        _ = copy::push_line(&mut rows, &[of; 2], bytes, &mut scratch);
    }
}

#[cfg(test)]
mod tests {
    use super::exercise_decoders;

    #[test]
    fn damaged_messages_and_values_cause_no_panic() {
        let samples: [&[u8]; 7] = [
            b"U\0\0\0\x01K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x012u",
            b"R\0\0\0\x01s\0t\0d\0\x01\x01id\0\0\0\0\x17\xff\xff\xff\xff",
            b"T\0\0\0\x01\0\0\0\0\x01",
            b"[0:1]={{\"a\\\"\",NULL},{1.5,\"\\\\x00\"}}",
            b"2024-01-02 03:04:05.678901+00",
            b"23:00:00.5-02:30",
            b"a\\tb\t\\N\n",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for sample in samples.iter().cycle().take(2000) {
            let mut bytes = sample.to_vec();
            bytes[random.usize(..sample.len())] = random.u8(..);
            exercise_decoders(&bytes[..random.usize(..2 * sample.len()).min(sample.len())]);
        }
    }
}
