//! What is particular to serde: its data model and attributes.

use std::collections::BTreeMap;

use rowonce_rows::{Batch, SerdeEncoder};
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Table, fields, record, stored};

#[test]
fn an_encoder_can_move_to_another_thread() {
    let table = Table::new("v:INT64");
    let (mut encoder, mut batch) = (SerdeEncoder::new(&table.plan).clone(), Batch::new());
    std::thread::scope(|scope| {
        scope.spawn(|| encoder.encode(&json!({"v": 1}), &mut batch).unwrap());
    });
    assert_eq!(table.lines(&mut batch), [r#"{"v":1}"#]);
}

#[test]
fn floats_of_both_widths_are_stored() {
    #[derive(Serialize)]
    struct R {
        x: f64,
        y: f32,
        zs: Vec<f64>,
    }
    let table = Table::new("x:FLOAT64,y:FLOAT64,zs:FLOAT64:REPEATED");
    let row = table.serde(&R { x: 0.1, y: 0.5, zs: vec![1.5, -2.5] });
    assert_eq!(row.unwrap(), r#"{"x":0.1,"y":0.5,"zs":[1.5,-2.5]}"#);
}

#[test]
fn integers_fill_any_column_that_holds_them() {
    assert_eq!(stored("INT64", -1i8).unwrap(), "-1");
    assert_eq!(stored("INT64", 7u128).unwrap(), "7");
    assert_eq!(stored("INT64", u64::MAX).unwrap_err().value(), Some("18446744073709551615"));
    assert_eq!(stored("NUMERIC", u64::MAX).unwrap(), r#""18446744073709551615""#);
    assert_eq!(stored("NUMERIC", -3).unwrap(), r#""-3""#);
    assert!(stored("NUMERIC(2)", 100).is_err());
    assert_eq!(stored("BIGNUMERIC", i128::MIN).unwrap(), format!("\"{}\"", i128::MIN));
    assert_eq!(stored("FLOAT64", 3).unwrap(), "3.0");
    assert_eq!(stored("STRING", 3).unwrap(), r#""3""#);
    assert_eq!(stored("DATE", 19_782).unwrap(), r#""2024-02-29""#);
    let instant = stored("TIMESTAMP", 1_709_208_000_250_000i64);
    assert_eq!(instant.unwrap(), r#""2024-02-29T12:00:00.25Z""#);
    for kind in ["DATE", "TIMESTAMP", "TIME", "DATETIME", "BYTES", "BOOL", "INTERVAL"] {
        assert!(stored(kind, 1_709_208_000_250_000_000i64).is_err(), "{kind}");
    }
}

#[test]
fn a_float_is_a_decimal_only_while_it_is_certainly_exact() {
    assert_eq!(stored("NUMERIC", 4.1).unwrap(), r#""4.1""#);
    assert_eq!(stored("NUMERIC", 4.1f32).unwrap(), r#""4.1""#);
    assert_eq!(stored("INT64", 1e3).unwrap(), "1000");
    for inexact in [0.1 + 0.2, 12_345_678_901_234_567_890.123, f64::NAN] {
        assert!(stored("BIGNUMERIC", inexact).is_err(), "{inexact}");
    }
    assert_eq!(stored("INT64", 1.5).unwrap_err().value(), Some("1.5"));
}

#[test]
fn bytes_come_as_slices_sequences_or_arrays() {
    struct Raw(&'static [u8]);
    impl Serialize for Raw {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(self.0)
        }
    }
    let printed = r#""AP8=""#;
    assert_eq!(stored("BYTES", Raw(&[0, 255])).unwrap(), printed);
    assert_eq!(stored("BYTES", vec![0u8, 255]).unwrap(), printed);
    assert_eq!(stored("BYTES", [0u8, 255]).unwrap(), printed);
    assert_eq!(stored("BYTES", vec![0u8; 300]).unwrap(), format!("\"{}\"", "A".repeat(400)));
    assert_eq!(stored("BYTES:REPEATED", [vec![0u8, 255]]).unwrap(), format!("[{printed}]"));
    assert_eq!(stored("INT64:REPEATED", vec![0u8, 255]).unwrap(), "[0,255]");
    assert_eq!(stored("BYTES", [1, 256]).unwrap_err().column(), Some("v[1]"));
    assert!(stored("BYTES(1)", Raw(&[0, 255])).is_err());
    assert!(stored("BYTES(1)", vec![0u8, 255]).is_err());
    assert!(stored("STRING", Raw(&[255])).is_err());
}

#[test]
fn wrappers_are_transparent_and_nothing_is_null() {
    #[derive(Serialize)]
    struct Id(u32);
    assert_eq!(stored("INT64", Some(Box::new(Id(0)))).unwrap(), "0");
    assert_eq!(stored("STRING", 'é').unwrap(), r#""é""#);
    assert_eq!(stored("INT64", None::<Id>).unwrap(), "null");
    assert_eq!(stored("INT64", ()).unwrap(), "null");
    assert_eq!(stored("INT64:REPEATED", None::<Vec<Id>>).unwrap(), "[]");
    assert!(stored("INT64:REQUIRED", None::<Id>).unwrap_err().expected().contains("REQUIRED"));
    assert_eq!(stored("INT64:REPEATED", [Some(1), None]).unwrap_err().column(), Some("v[1]"));
}

#[test]
fn variants_are_names_or_fields_named_after_them() {
    #[derive(Serialize)]
    #[serde(rename_all = "lowercase")]
    enum Payment {
        Cash,
        Voucher(u32),
        Split(u32, u32),
        Card { last: &'static str },
    }
    assert_eq!(stored("STRING", Payment::Cash).unwrap(), r#""cash""#);
    assert_eq!(stored("STRING", Payment::Voucher(1)).unwrap_err().value(), Some("voucher(…)"));

    let columns = fields("voucher:INT64,split:INT64:REPEATED");
    let table = Table::of(columns.into_iter().chain([record("card", "last:INT64")]));
    for payment in [Payment::Voucher(1), Payment::Split(2, 3), Payment::Card { last: "4242" }] {
        let as_json = table.json(serde_json::to_string(&payment).unwrap()).unwrap();
        assert_eq!(table.serde(&payment).unwrap(), as_json);
    }
    assert_eq!(table.serde(&Payment::Card { last: "x" }).unwrap_err().column(), Some("card.last"));
}

#[test]
fn renamed_flattened_and_skipped_fields_find_their_columns() {
    #[derive(Serialize)]
    struct Inner {
        #[serde(rename = "Unit Price")]
        price: u8,
    }
    #[derive(Serialize)]
    #[serde(tag = "kind")]
    struct Row {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
        #[serde(flatten)]
        inner: Inner,
        #[serde(flatten)]
        extra: BTreeMap<u16, bool>,
    }
    let table = Table::new("2024:BOOL,unit price:INT64,note:INT64,kind");
    let row = Row { note: None, inner: Inner { price: 3 }, extra: [(2024, true)].into() };
    let printed = r#"{"2024":true,"unit price":3,"note":null,"kind":"Row"}"#;
    assert_eq!(table.serde(&row).unwrap(), printed);
}

#[test]
fn one_encoder_takes_structs_of_different_order() {
    #[derive(Serialize)]
    struct Forward {
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        ab: u8,
        c: u8,
    }
    #[derive(Serialize)]
    struct Backward {
        c: u8,
        ab: u8,
        a: u8,
    }
    let table = Table::new("a:INT64,ab:INT64,c:INT64");
    let (mut encoder, mut batch) = (SerdeEncoder::new(&table.plan), Batch::new());
    for _ in 0..3 {
        encoder.encode(&Forward { a: Some(1), ab: 2, c: 3 }, &mut batch).unwrap();
        encoder.encode(&Backward { c: 3, ab: 2, a: 1 }, &mut batch).unwrap();
        encoder.encode(&Forward { a: None, ab: 2, c: 3 }, &mut batch).unwrap();
    }
    let (full, sparse) = (r#"{"a":1,"ab":2,"c":3}"#, r#"{"a":null,"ab":2,"c":3}"#);
    assert_eq!(table.lines(&mut batch), [full, full, sparse].repeat(3));
}

#[test]
fn an_unknown_field_is_refused_unless_it_is_to_be_skipped() {
    #[derive(Serialize)]
    struct Row {
        id: u8,
        items: [Item; 1],
    }
    #[derive(Serialize)]
    struct Item {
        colour: u8,
        qty: u8,
    }
    let (table, row) = (Table::orders(), Row { id: 1, items: [Item { colour: 0, qty: 2 }] });
    let error = table.serde(&row).unwrap_err();
    assert_eq!((error.is_unknown_column(), error.column()), (true, Some("items[0].colour")));
    assert_eq!(table.serde(&json!(row)), Err(error));

    let mut lenient = SerdeEncoder::new(&table.plan).ignore_unknown(true);
    let printed = r#"{"id":1,"to":null,"items":[{"qty":2,"tags":[]}]}"#;
    assert_eq!(table.row(|batch| lenient.encode(&row, batch)).unwrap(), printed);
    assert_eq!(table.row(|batch| lenient.encode(&json!(row), batch)).unwrap(), printed);
}

#[test]
fn a_wrong_shape_is_refused_at_its_column() {
    for (row, column) in [
        (json!(null), None),
        (json!([1]), None),
        (json!("row"), None),
        (json!({}), Some("id")),
        (json!({"id": 1, "ID": 1}), Some("id")),
        (json!({"id": {}}), Some("id")),
        (json!({"id": [1]}), Some("id")),
        (json!({"id": 1, "to": {}}), Some("to.city")),
        (json!({"id": 1, "to": true}), Some("to")),
        (json!({"id": 1, "items": {}}), Some("items")),
        (json!({"id": 1, "items": [{"tags": "a"}]}), Some("items[0].tags")),
    ] {
        assert_eq!(Table::orders().serde(&row).unwrap_err().column(), column, "{row}");
    }
    assert!(Table::orders().serde(&BTreeMap::from([((1, 2), 3)])).is_err());
}

#[test]
fn a_json_column_takes_any_value() {
    let nested = BTreeMap::from([(1, (true, "a\n"))]);
    assert_eq!(stored("JSON", nested).unwrap(), r#"{"1":[true,"a\n"]}"#);
    assert_eq!(stored("JSON", "{}").unwrap(), r#""{}""#);
    assert_eq!(stored("JSON:REPEATED", json!([1, {"a": null}])).unwrap(), r#"[1,{"a":null}]"#);
    assert!(stored("JSON:REQUIRED", None::<u8>).is_err());
    let deep = RawValue::from_string("[".repeat(501) + &"]".repeat(501)).unwrap();
    assert!(stored("JSON", deep).unwrap_err().expected().contains("500"));
    assert!(stored("GEOGRAPHY", json!({"type": "Point", "coordinates": [1, 2]})).is_ok());
}

#[test]
fn raw_json_is_read_as_json() {
    let raw = |text: &str| RawValue::from_string(text.into()).unwrap();
    assert_eq!(stored("JSON", raw("[1.50]")).unwrap(), "[1.50]");
    let long = "12345678901234567890.123456789";
    assert_eq!(stored("NUMERIC", raw(long)).unwrap(), format!("\"{long}\""));
    assert_eq!(Table::new("v:INT64").serde(&raw(r#"{"v": 1}"#)).unwrap(), r#"{"v":1}"#);
}

#[test]
fn a_failing_serialize_is_a_row_error() {
    struct Failing;
    impl Serialize for Failing {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("the lock is poisoned"))
        }
    }
    for kind in ["STRING", "JSON"] {
        let error = stored(kind, Failing).unwrap_err();
        assert_eq!(error.column(), Some("v"));
        assert!(error.expected().contains("the lock is poisoned"));
    }
}
