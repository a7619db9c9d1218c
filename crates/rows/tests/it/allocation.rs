//! Once their buffers have grown, the encoders allocate nothing.

use std::collections::BTreeMap;

use rowonce_rows::{
    Batch, CsvEncoder, CsvOptions, Field, JsonEncoder, Plan, Schema, SerdeEncoder, Type,
};
use serde_json::{Value, json};

#[test]
fn json_allocates_nothing() {
    let row = Value::from_iter(columns().map(|(name, value)| (name.to_uppercase(), value)));
    let (line, mut encoder) = (row.to_string(), JsonEncoder::new(&plan()));
    assert_eq!(allocations(|batch| _ = encoder.encode_line(line.as_bytes(), batch).unwrap()), 0);
}

#[test]
fn csv_allocates_nothing() {
    let fields = columns().map(|(_, value)| {
        let text = value.as_str().map_or(value.to_string(), String::from);
        format!("\"{}\"", text.replace('"', "\"\""))
    });
    let record = fields.join(",");
    let indexes = (0..fields.len()).map(Some);
    let mut encoder = CsvEncoder::new(&plan(), indexes, CsvOptions::default()).unwrap();
    let encode = |batch: &mut _| _ = encoder.encode_record(record.as_bytes(), batch).unwrap();
    assert_eq!(allocations(encode), 0);
}

#[test]
fn serde_allocates_nothing() {
    #[derive(serde::Serialize)]
    struct Row {
        ts: chrono::DateTime<chrono::Utc>,
        n: rust_decimal::Decimal,
        big: f64,
        by: Vec<u8>,
        iv: std::time::Duration,
        s: uuid::Uuid,
        j: Vec<u32>,
    }
    let row = Row {
        ts: chrono::DateTime::from_timestamp_nanos(1_709_208_000_123_456_789),
        n: rust_decimal::Decimal::new(410, 2),
        big: 0.25,
        by: vec![1, 2, 3],
        iv: std::time::Duration::from_millis(1500),
        s: uuid::Uuid::max(),
        j: vec![1, 2],
    };
    let (map, mut encoder) = (BTreeMap::from(columns()), SerdeEncoder::new(&plan()));
    assert_eq!(allocations(|batch| encoder.encode(&row, batch).unwrap()), 0);
    assert_eq!(allocations(|batch| encoder.encode(&map, batch).unwrap()), 0);
}

fn plan() -> Plan {
    let flat = "b:BOOL,i:INT64,f:FLOAT64,n:NUMERIC(9,2),big:BIGNUMERIC,s:STRING,by:BYTES,d:DATE,\
        t:TIME,dt:DATETIME,ts:TIMESTAMP,j:JSON,g:GEOGRAPHY,iv:INTERVAL,r:RANGE<DATE>";
    let mut fields = flat.parse::<Schema>().unwrap().fields().to_vec();
    fields.push(Field::new("items", Type::Struct(vec![Field::new("a b", Type::Date)])).repeated());
    Plan::new(&Schema::new(fields).unwrap())
}

/// A value for each column, mostly spelled so that it misses the fast paths.
fn columns() -> [(&'static str, Value); 16] {
    [
        ("b", json!("yes")),
        ("i", json!("1e3")),
        ("f", json!(1.5e300)),
        ("n", json!("1.005")),
        ("big", json!("1e-38")),
        ("s", json!("a \"quoted\"\nline of more than thirty-two bytes, é")),
        ("by", json!("AQID")),
        ("d", json!("2024-2-9")),
        ("t", json!("1:2:3.5")),
        ("dt", json!("2024-02-29")),
        ("ts", json!("2024-02-29 12:00:00 Europe/Paris")),
        ("j", json!({"a": [1, null]})),
        ("g", json!("POINT(1 2)")),
        ("iv", json!("P1DT2S")),
        ("r", json!("[2024-01-01, UNBOUNDED)")),
        ("items", json!([{"A B": "2024-2-9"}, {}])),
    ]
}

fn allocations(mut encode: impl FnMut(&mut Batch)) -> u64 {
    let mut batch = Batch::with_capacity(1 << 20);
    encode(&mut batch);
    let counted = allocation_counter::measure(|| (0..100).for_each(|_| encode(&mut batch)));
    assert_eq!(batch.len(), 101);
    counted.count_total
}
