//! NSON into serde types.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use rowonce_wire::nson::{self, Value};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

#[track_caller]
fn read<T: DeserializeOwned>(value: impl Into<Value>) -> T {
    nson::from_slice(&value.into().encode()).unwrap()
}

#[track_caller]
fn refusal<T: DeserializeOwned + Debug>(value: impl Into<Value>) -> String {
    nson::from_slice::<T>(&value.into().encode()).unwrap_err().to_string()
}

fn number(text: &str) -> Value {
    Value::Number(text.into())
}

fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.map(|(key, value)| (key.into(), value)).into())
}

#[test]
fn a_key_and_an_image_are_one_struct() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum State {
        Paid { cents: u64 },
        Open,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Order<'a> {
        id: u32,
        name: Option<&'a str>,
        blob: Option<&'a [u8]>,
        #[serde(default)]
        states: Vec<State>,
    }
    let key = map([("id", 7_i64.into())]);
    let paid = map([("Paid", map([("cents", 5.into())]))]);
    let image = map([
        ("name", "ann".into()),
        ("other", map([("x", Value::Empty)])),
        ("blob", Value::Binary(vec![0xff].into())),
        ("states", Value::Array(vec!["Open".into(), paid])),
    ]);
    let (key, image) = (key.encode(), image.encode());
    let states = vec![State::Open, State::Paid { cents: 5 }];
    let order = Order { id: 7, name: Some("ann"), blob: Some(&[0xff]), states };
    assert_eq!(nson::from_row(&key, Some(&image)), Ok(order));
    assert_eq!(
        nson::from_row(&key, None),
        Ok(Order { id: 7, name: None, blob: None, states: vec![] })
    );
    let row: Value = nson::from_row(&key, Some(&image)).unwrap();
    assert_eq!((row.get("id"), row.get("name")), (Some(&Value::Long(7)), Some(&"ann".into())));
}

#[test]
fn integers_are_exact_or_refused() {
    assert_eq!(read::<i128>(number("1E+30")), 10_i128.pow(30));
    assert_eq!(read::<i128>(number(&i128::MIN.to_string())), i128::MIN);
    assert_eq!(read::<u128>(number(&u128::MAX.to_string())), u128::MAX);
    assert_eq!(read::<i16>(number(&format!("-1020.{}", "0".repeat(60)))), -1020);
    assert_eq!([number("0.0250e3"), 25.0.into()].map(read::<u8>), [25, 25]);
    assert_eq!([number("-0E-99"), (-0.0).into()].map(read::<u8>), [0, 0]);
    let texts = ["1.5", "256", "-1", "1E+2000000000", "1E-3", "", ".", "1x", "--1"].map(number);
    for value in texts.into_iter().chain([256.into(), (-1_i64).into(), 0.5.into(), f64::NAN.into()])
    {
        assert!(refusal::<u8>(value).contains("does not fit u8"));
    }
    let nested = map([("a", map([("b", 300.into())]))]);
    let refusal = refusal::<BTreeMap<String, BTreeMap<String, i8>>>(nested);
    assert!(refusal.starts_with("in `a`: in `b`: 300 does not fit i8"), "{refusal}");
}

#[test]
fn decimals_are_rounded_only_for_a_float() {
    let wide = "123456789012345678901234567890.5";
    assert_eq!(read::<String>(number(wide)), wide);
    assert_eq!(read::<f64>(number(wide)), 1.234_567_890_123_456_8e29);
    for text in ["-12.3400", "79228162514264337593543950335", "0.0000000000000000000000000001"] {
        assert_eq!(read::<Decimal>(number(text)).to_string(), text);
    }
    assert_eq!(read::<Decimal>(number("1.5E+3")), Decimal::from(1500));
    for text in [wide, "0.12345678901234567890123456789", "99999999999999999999.999999999"] {
        assert!(refusal::<Option<Decimal>>(number(text)).contains("does not fit a Decimal"));
    }
    assert!(refusal::<f64>(number("1E+400")).contains("does not fit f64"));
    assert!(refusal::<f32>(1e300).contains("1e300 does not fit f32"));
    assert!(read::<f64>(f64::NAN).is_nan());
}

#[test]
fn a_timestamp_keeps_its_nanoseconds_in_every_library() {
    #[derive(Deserialize)]
    struct Formatted(#[serde(with = "time::serde::rfc3339")] time::OffsetDateTime);
    let (text, nanos) = ("2024-02-29T01:02:03.000000005Z", 1_709_168_523_000_000_005);
    let at = || Value::Timestamp(text.into());
    assert_eq!(read::<String>(at()), text);
    assert_eq!(read::<jiff::Timestamp>(at()).as_nanosecond(), nanos);
    assert_eq!(read::<time::OffsetDateTime>(at()).unix_timestamp_nanos(), nanos);
    assert_eq!(read::<Formatted>(at()).0.unix_timestamp_nanos(), nanos);
    assert_eq!(
        read::<chrono::DateTime<chrono::Utc>>(at()).timestamp_nanos_opt(),
        Some(nanos as i64)
    );
    assert_eq!(
        read::<SystemTime>(at()),
        SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos as u64)
    );
    assert!(
        refusal::<SystemTime>(Value::Timestamp("1969-12-31T23:59:59.5Z".into())).contains("1969")
    );
}

#[test]
fn collections_take_all_that_is_there() {
    let bytes = || Value::Binary(vec![1, 2, 255].into());
    assert_eq!(read::<Vec<u8>>(bytes()), [1, 2, 255]);
    assert_eq!(read::<[u8; 3]>(bytes()), [1, 2, 255]);
    refusal::<[u8; 2]>(bytes());
    assert!(refusal::<(bool,)>(Value::Array(vec![true.into(); 2])).contains("too many"));
    assert_eq!(read::<BTreeMap<u8, bool>>(map([("7", true.into())])), [(7, true)].into());
}

#[test]
fn json_loses_no_digit() {
    let row = map([
        ("long", i64::MAX.into()),
        ("number", number("0.10000000000000000000000000000000000001")),
        ("double", f64::NEG_INFINITY.into()),
        ("binary", Value::Binary(vec![1, 2, 3].into())),
        ("null", Value::JsonNull),
    ]);
    let mut expected = json!({
        "long": i64::MAX,
        "number": "0.10000000000000000000000000000000000001",
        "double": "-Infinity",
        "binary": "AQID",
        "null": null,
    });
    assert_eq!(serde_json::to_value(&row).unwrap(), expected);
    expected["binary"] = json!([1, 2, 3]);
    assert_eq!(read::<serde_json::Value>(row), expected);

    let parsed = serde_json::from_str(r#"{"z": [1, 3000000000, 18446744073709551615], "a": null}"#);
    let integers = vec![1.into(), 3_000_000_000_i64.into(), number("18446744073709551615")];
    assert_eq!(parsed.ok(), Some(map([("z", Value::Array(integers)), ("a", Value::Null)])));
}
