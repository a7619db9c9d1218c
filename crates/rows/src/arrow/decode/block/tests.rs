//! Blocks give what the thorough pass by rows gives, or nothing.

use fastrand::Rng;
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::DescriptorProto;

use super::super::pass::{Care, Pass};
use crate::arrow::{Decoder, RecordBatch};
use crate::{Batch, Field, JsonEncoder, Mode, Plan, Schema, Type};

#[test]
fn rows_in_order_are_read_in_blocks() {
    let (plan, mut rng) = (plan(), Rng::with_seed(1));
    for count in [0, 1, 63, 64, 65, 200] {
        let rows = rows(&plan, count, &mut rng);
        assert!(read_alike(&plan, plan.descriptor(), &rows).is_some(), "{count} rows");
    }
}

#[test]
fn keys_of_three_bytes_are_read_in_blocks() {
    let fields = (0..2100).map(|number| Field::new(format!("c{number}"), Type::Int64));
    let plan = Plan::new(&Schema::new(fields).unwrap());
    let row = br#"{"c14":1,"c15":2,"c2046":3,"c2047":-4,"c2099":5}"#;
    let (mut encoder, mut batch) = (JsonEncoder::new(&plan), Batch::new());
    (0..3).for_each(|_| encoder.encode(row, &mut batch).unwrap());
    assert!(read_alike(&plan, plan.descriptor(), &batch.take()).is_some());
}

#[test]
fn defaults_are_filled_in_or_left_to_the_pass_by_rows() {
    let plan = plan();
    let rows = rows(&plan, 100, &mut Rng::with_seed(1));
    for (name, is_read) in [("i", true), ("s", false)] {
        let mut descriptor = plan.descriptor().clone();
        let field = descriptor.field.iter_mut().find(|field| field.name() == name).unwrap();
        field.default_value = Some("7".into());
        assert_eq!(read_alike(&plan, &descriptor, &rows).is_some(), is_read, "{name}");
    }
}

#[test]
fn damaged_rows_are_read_alike_or_given_up() {
    let (plan, mut rng, mut read) = (plan(), Rng::with_seed(1), 0);
    let (rows, decoder) =
        (rows(&plan, 3, &mut rng), Decoder::new(plan.schema(), plan.descriptor()));
    let decoder = decoder.unwrap();
    for at in 0..rows.frames().len().min(1500) {
        let mut frames = rows.frames().to_vec();
        frames[at] ^= 1 << rng.u8(..8);
        let damaged = ProtoRows::from_frames(frames.into(), rows.len());
        read += usize::from(compare(&decoder, &damaged).is_some());
    }
    assert!((100..1400).contains(&read), "{read}");
}

#[test]
fn a_missing_required_value_is_noticed_at_any_depth() {
    let loose = |text: &str| text.replace("REQUIRED", "NULLABLE");
    let strict = plan();
    let schema = serde_json::from_str(&loose(&serde_json::to_string(strict.schema()).unwrap()));
    let plan = Plan::new(&schema.unwrap());
    for (row, is_good) in [
        (r#"{"id":1,"one":{"id":1},"many":[{"id":1,"one":{"id":1}}]}"#, true),
        (r#"{}"#, false),
        (r#"{"id":1,"one":{}}"#, false),
        (r#"{"id":1,"many":[{"id":1},{}]}"#, false),
        (r#"{"id":1,"many":[{"id":1,"one":{}}]}"#, false),
    ] {
        let (mut encoder, mut batch) = (JsonEncoder::new(&plan), Batch::new());
        let good = r#"{"id":1,"many":[{"id":1}]}"#;
        for row in [good; 70].into_iter().chain([row]) {
            encoder.encode(row.as_bytes(), &mut batch).unwrap();
        }
        assert_eq!(
            read_alike(&strict, plan.descriptor(), &batch.take()).is_some(),
            is_good,
            "{row}"
        );
    }
}

fn read_alike(plan: &Plan, descriptor: &DescriptorProto, rows: &ProtoRows) -> Option<RecordBatch> {
    compare(&Decoder::new(plan.schema(), descriptor).unwrap(), rows)
}

fn compare(decoder: &Decoder, rows: &ProtoRows) -> Option<RecordBatch> {
    let batch = Pass::run(decoder, rows, Care::InBlocks).ok()?;
    assert_eq!(Pass::run(decoder, rows, Care::Thorough).as_ref(), Ok(&batch));
    Some(batch)
}

fn plan() -> Plan {
    let scalars = "b:BOOL,i:INT64,f:FLOAT64,n:NUMERIC,s:STRING,by:BYTES,d:DATE,ts:TIMESTAMP,\
        dt:DATETIME,j:JSON,r:RANGE<DATE>";
    let mut fields = vec![Field::new("id", Type::Int64).required()];
    fields.extend_from_slice(scalars.parse::<Schema>().unwrap().fields());
    fields.push(Field::new("numbers", Type::Int64).repeated());
    fields.push(Field::new("words", Type::String).repeated());
    let nest = |inner: &[Field]| {
        let field = |name| Field::new(name, Type::Struct(inner.to_vec()));
        [&fields[..], &[field("one"), field("many").repeated()]].concat()
    };
    Plan::new(&Schema::new(nest(&nest(&fields))).unwrap())
}

fn rows(plan: &Plan, count: usize, rng: &mut Rng) -> ProtoRows {
    let (mut encoder, mut batch) = (JsonEncoder::new(plan), Batch::new());
    for _ in 0..count {
        encoder.encode(object(plan.schema().fields(), rng).as_bytes(), &mut batch).unwrap();
    }
    batch.take()
}

fn object(fields: &[Field], rng: &mut Rng) -> String {
    let member = |field: &Field| {
        let text = match field.mode {
            Mode::Nullable if rng.u8(..3) == 0 => "null".into(),
            Mode::Repeated => {
                let elements: Vec<_> = (0..rng.u8(..4)).map(|_| value(&field.kind, rng)).collect();
                format!("[{}]", elements.join(","))
            }
            _ => value(&field.kind, rng),
        };
        format!("\"{}\":{text}", field.name)
    };
    format!("{{{}}}", fields.iter().map(member).collect::<Vec<_>>().join(","))
}

fn value(kind: &Type, rng: &mut Rng) -> String {
    let (number, year) = (rng.i64(..) >> rng.u8(..64), rng.u16(1..9999));
    match kind {
        Type::Struct(fields) => object(fields, rng),
        Type::Bool => rng.bool().to_string(),
        Type::String | Type::Bytes => {
            let length = 4 * [0, 1, 8, 9, 32, rng.usize(..8)][rng.usize(..6)];
            format!("\"{}\"", (0..length).map(|_| rng.alphabetic()).collect::<String>())
        }
        Type::Date | Type::DateTime | Type::Timestamp => format!("\"{year:04}-03-01\""),
        Type::Range(_) => format!("\"[{year:04}-03-01, 9999-01-01)\""),
        _ => number.to_string(),
    }
}
