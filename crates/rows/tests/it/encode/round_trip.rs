//! For arbitrary schemas and rows: encoding, decoding and printing returns the value.
//!
//! Rows are made in the form that the printer promises, with no help from the crate under test.

use base64::Engine;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rowonce_rows::arrow::ipc;
use rowonce_rows::value::{MAX_DATE, MAX_NUMERIC, MAX_TIMESTAMP, MIN_DATE, MIN_TIMESTAMP};
use rowonce_rows::{Batch, CsvOptions, Field, JsonEncoder, Mode, RangeOf, SerdeEncoder, Type};
use serde_json::{Value, json};

use super::{Table, csv_quoted};

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_encoder_returns_the_value((fields, rows) in table()) {
        let (table, mut batch) = (Table::of(fields.clone()), Batch::new());
        let mut json = JsonEncoder::new(&table.plan);
        let mut csv = table.csv_encoder(CsvOptions::default());
        let mut serde = SerdeEncoder::new(&table.plan);
        for row in &rows {
            json.encode(row.to_string().as_bytes(), &mut batch)?;
            json.encode(format!("{row:#}").as_bytes(), &mut batch)?;
            csv.encode_record(csv_record(&fields, row).as_bytes(), &mut batch)?;
            serde.encode(row, &mut batch)?;
        }
        let printed = table.lines(&mut batch);
        prop_assert_eq!(printed.len(), 4 * rows.len());
        for (index, line) in printed.iter().enumerate() {
            prop_assert_eq!(&serde_json::from_str::<Value>(line)?, &rows[index / 4], "{}", index);
        }
    }

    #[test]
    fn stored_and_printed_rows_read_back_unchanged((fields, rows) in table()) {
        let (table, mut batch) = (Table::of(fields), Batch::new());
        let mut serde = SerdeEncoder::new(&table.plan);
        rows.iter().try_for_each(|row| serde.encode(row, &mut batch))?;
        let decoded = table.decode(&mut batch);

        let mut message = Vec::new();
        ipc::write_batch(&decoded, &mut message);
        let schema = ipc::read_schema(&ipc::schema_message(&decoded.schema()))?;
        let stored = ipc::read_batch(&schema, message.into())?;

        let (ndjson, mut json) = (table.print(&stored).join("\n"), JsonEncoder::new(&table.plan));
        let mut rest = ndjson.as_bytes();
        while !rest.is_empty() {
            rest = &rest[json.encode_line(rest, &mut batch)?..];
        }
        prop_assert_eq!(table.decode(&mut batch), decoded);
    }
}

fn table() -> impl Strategy<Value = (Vec<Field>, Vec<Value>)> {
    use Type::*;
    let scalar = prop::sample::select(vec![
        Bool,
        Int64,
        Float64,
        Numeric,
        BigNumeric,
        String,
        Bytes,
        Date,
        Time,
        DateTime,
        Timestamp,
        Json,
        Geography,
        Interval,
        Range(RangeOf::Date),
        Range(RangeOf::DateTime),
        Range(RangeOf::Timestamp),
    ]);
    let kind = scalar.prop_recursive(3, 12, 4, |inner| columns(inner).prop_map(Struct));
    columns(kind).prop_flat_map(|fields| (Just(fields.clone()), vec(object(&fields), 0..5)))
}

fn columns(kind: impl Strategy<Value = Type>) -> impl Strategy<Value = Vec<Field>> {
    const STEMS: &[&str] =
        &["c", "Col_", "col_", "a_name_of_more_than_16_bytes", "", "ü #", "Row_"];
    let modes = prop::sample::select(&[Mode::Nullable, Mode::Required, Mode::Repeated][..]);
    vec((prop::sample::select(STEMS), kind, modes), 1..6).prop_map(|columns| {
        let column = |(index, (stem, kind, mode))| {
            let mut field = Field::new(format!("{stem}{index}"), kind);
            field.mode = mode;
            field
        };
        columns.into_iter().enumerate().map(column).collect()
    })
}

fn object(fields: &[Field]) -> BoxedStrategy<Value> {
    let member = |field: &Field| {
        let value = match field.mode {
            Mode::Required => value(&field.kind),
            Mode::Nullable => {
                prop::option::weighted(0.8, value(&field.kind)).prop_map_into().boxed()
            }
            Mode::Repeated => vec(value(&field.kind), 0..3).prop_map_into().boxed(),
        };
        (Just(field.name.clone()), value)
    };
    fields.iter().map(member).collect::<Vec<_>>().prop_map(Value::from_iter).boxed()
}

fn value(kind: &Type) -> BoxedStrategy<Value> {
    let shifted = |(number, shift): (i128, u32)| number >> shift;
    match kind {
        Type::Bool => any::<bool>().prop_map_into().boxed(),
        Type::Int64 => (any::<i64>(), 0..64u32).prop_map(|(n, shift)| integer(n >> shift)).boxed(),
        // Few digits, since serde_json does not read every double back exactly.
        Type::Float64 => prop_oneof![
            9 => any::<i32>().prop_map(|n| json!(f64::from(n) / 1000.0)),
            1 => prop::sample::select(&["NaN", "Infinity", "-Infinity"][..]).prop_map_into(),
        ]
        .boxed(),
        Type::Numeric => {
            (-MAX_NUMERIC..=MAX_NUMERIC, 0..128u32).prop_map(shifted).prop_map(numeric).boxed()
        }
        Type::BigNumeric => pattern(r"-?[1-9][0-9]{0,37}(\.[0-9]{0,37}[1-9])?"),
        Type::String => {
            vec(any::<char>(), 0..40).prop_map(|it| String::from_iter(it).into()).boxed()
        }
        Type::Bytes => vec(any::<u8>(), 0..150)
            .prop_map(|bytes| base64::prelude::BASE64_STANDARD.encode(bytes).into())
            .boxed(),
        Type::Date | Type::DateTime | Type::Timestamp => {
            let kind = kind.clone();
            (MIN_TIMESTAMP..=MAX_TIMESTAMP).prop_map(move |micros| instant(&kind, micros)).boxed()
        }
        Type::Time => pattern(r"([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]{0,5}[1-9])?"),
        Type::Json => {
            let samples = [json!("a\n"), json!(0), json!([null, {"é": 1.5}]), json!({})];
            prop::sample::select(samples.to_vec()).boxed()
        }
        Type::Geography => pattern(r"POINT\(-?1[0-7][0-9] -?[0-8][0-9]\.[0-9]\)"),
        Type::Interval => pattern(r"-?[1-9]{1,4}-[0-9] -?[1-9]{1,6} -?[1-9]{1,7}:5:59(\.0?[1-9])?"),
        Type::Range(of) => range(of.kind()),
        Type::Struct(fields) => object(fields),
        other => panic!("no values are made for {other}"),
    }
}

fn pattern(regex: &'static str) -> BoxedStrategy<Value> {
    Strategy::prop_map(regex, Value::String).boxed()
}

fn range(kind: Type) -> BoxedStrategy<Value> {
    let bounds = (prop::option::of(MIN_DATE..0), prop::option::of(0..=MAX_DATE));
    let bound = move |days: i32| instant(&kind, i64::from(days) * 86_400_000_000);
    bounds
        .prop_map(move |(start, end)| json!({"start": start.map(&bound), "end": end.map(&bound)}))
        .boxed()
}

fn integer(number: i64) -> Value {
    if number.unsigned_abs() < 1 << 53 { number.into() } else { number.to_string().into() }
}

fn numeric(scaled: i128) -> Value {
    let (sign, size) = (if scaled < 0 { "-" } else { "" }, scaled.unsigned_abs());
    trimmed(&format!("{sign}{}.{:09}", size / 1_000_000_000, size % 1_000_000_000)).into()
}

fn instant(kind: &Type, micros: i64) -> Value {
    let time = chrono::DateTime::from_timestamp_micros(micros).unwrap();
    let text = time.format("%Y-%m-%dT%H:%M:%S%.6f").to_string();
    match kind {
        Type::Date => text[..10].into(),
        Type::DateTime => trimmed(&text).into(),
        _ => format!("{}Z", trimmed(&text)).into(),
    }
}

fn trimmed(with_fraction: &str) -> &str {
    with_fraction.trim_end_matches('0').trim_end_matches('.')
}

fn csv_record(fields: &[Field], row: &Value) -> String {
    let field = |field: &Field| {
        let text = match &row[&field.name] {
            Value::Null => return String::new(),
            Value::String(text) if field.kind != Type::Json => text.clone(),
            other => other.to_string(),
        };
        if text.is_empty() || text.contains([',', '"', '\r', '\n']) {
            csv_quoted(&text)
        } else {
            text
        }
    };
    fields.iter().map(field).collect::<Vec<_>>().join(",") + "\n"
}
