//! Protobuf values in their wire forms, descriptors, and row errors.

use prost::encoding::{self, WireType};
use rowonce_wire::Code;
use rowonce_wire::descriptor::{DescriptorProto, FieldDescriptorProto, Type};
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use serde_json::{Value, json};

use crate::support::{Fixture, bad_rows, outcome, proto_request};

pub(crate) fn descriptor(fields: &[(&str, Type)]) -> DescriptorProto {
    let field = |(&(name, kind), number): (&(&str, Type), _)| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        r#type: Some(kind.into()),
        ..Default::default()
    };
    let field = fields.iter().zip(1..).map(field).collect();
    DescriptorProto { name: Some("Row".into()), field, ..Default::default() }
}

/// A row whose first field has this varint.
fn varint(value: i64) -> Vec<u8> {
    let mut row = Vec::new();
    encoding::int64::encode(1, &value, &mut row);
    row
}

/// A row whose first field has these bytes.
fn delimited(value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut row = Vec::new();
    encoding::encode_key(1, WireType::LengthDelimited, &mut row);
    encoding::encode_varint(value.as_ref().len() as u64, &mut row);
    [&row, value.as_ref()].concat()
}

#[tokio::test]
async fn each_wire_form_is_stored_as_its_value() {
    let big = 0x70d8_f2fc_87ca_26b7_0e4f_3360_0000_0000_u128.to_le_bytes();
    let digits = "12345678901234567890.123456789";
    let cases = [
        ("BIGNUMERIC", Type::Bytes, delimited(big), json!("1.5")),
        ("NUMERIC", Type::Bytes, delimited([0x00, 0xd1, 0x97, 0xa6]), json!("-1.5")),
        ("NUMERIC", Type::String, delimited(digits), json!(digits)),
        ("NUMERIC", Type::Double, [&[9], &4.1_f64.to_le_bytes()[..]].concat(), json!("4.1")),
        ("NUMERIC", Type::Int64, varint(7), json!("7")),
        ("FLOAT64", Type::Double, [&[9], &0.1_f64.to_le_bytes()[..]].concat(), json!(0.1)),
        ("FLOAT64", Type::Float, [&[13], &0.5_f32.to_le_bytes()[..]].concat(), json!(0.5)),
        ("DATE", Type::Int32, varint(19782), json!("2024-02-29")),
        ("DATE", Type::String, delimited("2024-02-29"), json!("2024-02-29")),
        ("TIMESTAMP", Type::Int64, varint(1709208000250000), json!("2024-02-29T12:00:00.25Z")),
        ("DATETIME", Type::Int64, varint(142439222842878024), json!("2024-02-29T23:59:58.125")),
        (
            "DATETIME",
            Type::String,
            delimited("2024-02-29T23:59:58.125"),
            json!("2024-02-29T23:59:58.125"),
        ),
        ("INT64", Type::Sint64, varint(3), json!(-2)),
        ("INT64", Type::Int64, varint(0), json!(0)),
        ("BOOL", Type::Bool, varint(0), json!(false)),
        ("STRING", Type::String, delimited(""), json!("")),
    ];
    let fixture = Fixture::new().await;
    for (index, (column, sent, row, expected)) in cases.into_iter().enumerate() {
        let table = fixture.create_table(&format!("t{index}"), &format!("v:{column}")).await;
        let (stream, rows) = (table.default_stream().to_string(), [row, Vec::new()]);
        let request =
            proto_request(&stream, Some(descriptor(&[("V", sent)])), rows.iter().collect());
        fixture.connect().append(request).await.unwrap();
        assert_eq!(fixture.read(&table).await, [json!({"v": expected}), json!({"v": null})]);
    }
}

#[tokio::test]
async fn nested_and_repeated_values_are_stored_like_top_level_ones() {
    let schema = json!([
        {"name": "top", "type": "TIMESTAMP"},
        {"name": "r", "type": "RECORD", "fields": [{"name": "ts", "type": "TIMESTAMP"}]},
        {"name": "zs", "type": "FLOAT64", "mode": "REPEATED"},
    ]);
    let (fixture, at) = (Fixture::new().await, "2024-02-29T12:00:00.25Z");
    let table = fixture.create_table("t", &schema.to_string()).await;
    let rows = [json!({"top": at, "r": {"ts": at}, "zs": [1.5, -2.5]})];
    fixture.append(&table, &rows).await;
    assert_eq!(fixture.read(&table).await, rows);
}

#[tokio::test]
async fn bad_rows_are_named_and_none_of_their_request_is_stored() {
    let fixture = Fixture::new().await;
    let (table, mut connection) = (fixture.create_table("t", "d:DATE").await, fixture.connect());
    let stream = table.default_stream().to_string();
    let request = |rows: &[Vec<u8>]| {
        proto_request(&stream, Some(descriptor(&[("d", Type::String)])), rows.iter().collect())
    };
    for bad in [
        delimited("2024-13-01"),
        delimited("soon"),
        varint(1),
        vec![0x0a, 0x7f],
        vec![0x13; 100_000],
    ] {
        let rows = [delimited("2024-01-01"), bad, delimited("2024-01-03")];
        let response = connection.call(request(&rows)).await.unwrap();
        assert_eq!(bad_rows(&response), [1]);
        let status = outcome(response).unwrap_err();
        assert_eq!((status.code(), status.cause()), (Code::InvalidArgument, None));
        assert!(status.message.starts_with("Errors found while processing rows."));
    }
    assert_eq!(fixture.read(&table).await, [] as [Value; 0]);
    connection.append(request(&[delimited("2024-01-01")])).await.unwrap();
}

#[tokio::test]
async fn descriptor_that_does_not_suit_the_table_ends_the_connection() {
    let fixture = Fixture::new().await;
    let schema = json!([{"name": "id", "type": "INT64", "mode": "REQUIRED"}]).to_string();
    let stream = fixture.create_table("t", &schema).await.default_stream().to_string();
    let extra = Some(Cause::SchemaMismatchExtraFields);
    for (fields, cause, text) in [
        (&[("id", Type::Int64), ("x", Type::Int64)][..], extra, "Input schema has more fields"),
        (&[("id", Type::Uint64)], None, "The proto field mismatched with BigQuery field at"),
        (&[("id", Type::Message)], None, "Invalid proto schema: "),
        (&[], None, "Invalid proto schema: "),
    ] {
        let request =
            proto_request(&stream, Some(descriptor(fields)), [varint(1)].iter().collect());
        let status = fixture.connect().call(request).await.unwrap_err();
        assert_eq!((status.code(), status.cause()), (Code::InvalidArgument, cause));
        assert!(status.message.starts_with(text), "{status}");
        assert!(status.message.ends_with(&format!(" Entity: {stream}")));
    }
}
