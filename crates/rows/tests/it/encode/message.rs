//! Messages of the user's own protobuf types.

use std::collections::BTreeMap;

use prost::Message;
use rowonce_rows::{Batch, Field, JsonEncoder, MessageType, Type, TypedEncoder};

use super::{Printed, Table, fields, record};

const PROTO: &str = r#"
    syntax = "proto3";
    package shop;
    message Order {
      enum State { NEW = 0; PAID = 1; }
      message Item { string sku = 1; sint32 qty = 2; }
      double f = 1;
      oneof how { string card = 2; int64 coupon = 9; }
      int64 i = 3;
      bool b = 4;
      string s = 5;
      optional int32 maybe = 6;
      State state = 7;
      repeated Item items = 8;
      repeated fixed32 codes = 10;
      map<string, int32> tags = 11;
      .google.protobuf.Timestamp at = 12;
      .google.protobuf.Int64Value boxed = 13;
      .google.protobuf.Duration took = 14;
    }"#;

#[derive(Message)]
struct Order {
    #[prost(double, tag = "1")]
    f: f64,
    #[prost(oneof = "How", tags = "2, 9")]
    how: Option<How>,
    #[prost(int64, tag = "3")]
    i: i64,
    #[prost(bool)]
    b: bool,
    #[prost(string)]
    s: String,
    #[prost(int32, optional)]
    maybe: Option<i32>,
    #[prost(int32)]
    state: i32,
    #[prost(message, repeated)]
    items: Vec<Item>,
    #[prost(fixed32, repeated, tag = "10")]
    codes: Vec<u32>,
    #[prost(btree_map = "string, int32")]
    tags: BTreeMap<String, i32>,
    #[prost(message)]
    at: Option<Clock>,
    #[prost(message)]
    boxed: Option<i64>,
    #[prost(message)]
    took: Option<Clock>,
}

#[derive(prost::Oneof)]
enum How {
    #[prost(string, tag = "2")]
    Card(String),
    #[prost(int64, tag = "9")]
    Coupon(i64),
}

#[derive(Message)]
struct Item {
    #[prost(string)]
    sku: String,
    #[prost(sint32)]
    qty: i32,
}

#[derive(Message)]
struct Clock {
    #[prost(int64)]
    seconds: i64,
    #[prost(int32)]
    nanos: i32,
}

/// Parsed but not linked, so its type names are still relative.
fn message_type(source: &str, name: &str) -> Result<MessageType, rowonce_rows::MessageTypeError> {
    let file = protox::file::File::from_source("test.proto", source).unwrap();
    let mut set = vec![0x0a];
    file.file_descriptor_proto().encode_length_delimited(&mut set).unwrap();
    MessageType::new(&set, name)
}

fn store(table: &Table, message_type: &MessageType, message: &[u8]) -> Printed {
    let mut encoder = TypedEncoder::new(&table.plan).ignore_unknown(true);
    table.row(|batch| encoder.encode_message(message_type, message, batch))
}

fn order(table: &Table, order: Order) -> Printed {
    store(table, &message_type(PROTO, "shop.Order").unwrap(), &order.encode_to_vec())
}

#[test]
fn proto3_zeros_stay_zeros_and_only_unset_optionals_are_null() {
    let table =
        Table::new("f:FLOAT64,i:INT64,b:BOOL,s:STRING,state:STRING,maybe:INT64,card:STRING");
    let zeros = r#"{"f":0.0,"i":0,"b":false,"s":"","state":"NEW","maybe":null,"card":null}"#;
    assert_eq!(order(&table, Order::default()).unwrap(), zeros);

    let set = Order { maybe: Some(0), how: Some(How::Card(String::new())), ..Order::default() };
    assert!(order(&table, set).unwrap().ends_with(r#""maybe":0,"card":""}"#));
}

#[test]
fn a_oneof_written_out_of_order_disturbs_no_other_field() {
    let row = Order { how: Some(How::Coupon(7)), i: 5, state: 1, ..Order::default() };
    let stored = order(&Table::new("i:INT64,s:STRING,state:INT64,coupon:INT64"), row);
    assert_eq!(stored.unwrap(), r#"{"i":5,"s":"","state":1,"coupon":7}"#);
}

#[test]
fn repeated_fields_maps_and_well_known_types_fill_their_columns() {
    let mut columns = fields("codes:INT64:REPEATED,at:TIMESTAMP,boxed:INT64,took:INTERVAL");
    columns.push(record("tags", "key:STRING,value:INT64").repeated());
    columns.push(Field::new("items", Type::Json));
    let row = Order {
        items: vec![Item { sku: "a".into(), qty: -2 }, Item::default()],
        codes: vec![1, u32::MAX],
        tags: [("k".into(), 0)].into(),
        at: Some(Clock { seconds: -1, nanos: 250_000_999 }),
        boxed: Some(0),
        took: Some(Clock { seconds: 90, nanos: 0 }),
        ..Order::default()
    };
    let expected = concat!(
        r#"{"codes":[1,4294967295],"at":"1969-12-31T23:59:59.25Z","boxed":0,"took":"0-0 0 0:1:30","#,
        r#""tags":[{"key":"k","value":0}],"items":[{"sku":"a","qty":-2},{"sku":"","qty":0}]}"#
    );
    assert_eq!(order(&Table::of(columns), row).unwrap(), expected);
}

#[test]
fn proto2_fields_are_null_or_their_default() {
    let source = "syntax = 'proto2'; enum E { A = 1; B = 2; }
        message M { optional int32 a = 1; optional int32 b = 2 [default = 7];
                    optional E e = 3 [default = B]; }";
    let stored =
        store(&Table::new("a:INT64,b:INT64,e:INT64"), &message_type(source, "M").unwrap(), &[]);
    assert_eq!(stored.unwrap(), r#"{"a":null,"b":7,"e":2}"#);
}

#[test]
fn faults_name_their_field() {
    let table = Table::of([record("items", "sku:DATE").repeated()]);
    let row = Order { items: vec![Item { sku: "soon".into(), qty: 1 }], ..Order::default() };
    assert_eq!(order(&table, row).unwrap_err().column(), Some("items[0].sku"));

    let of_order = message_type(PROTO, "shop.Order").unwrap();
    for foreign in [&[0x0a, 9][..], &[0xf8, 1, 1]] {
        assert!(store(&table, &of_order, foreign).unwrap_err().expected().contains("descriptors"));
    }
    assert!(message_type(PROTO, "Order").unwrap_err().to_string().contains("package"));
}

#[test]
fn an_encoded_row_prints_as_json_that_encodes_to_the_same_row() {
    let columns = "n:NUMERIC,bn:BIGNUMERIC,d:DATE,t:TIME,dt:DATETIME,ts:TIMESTAMP,y:BYTES,j:JSON";
    let table = Table::new(columns);
    let json = concat!(
        r#"{"n":"-0.05","bn":"1500","d":"0001-01-01","t":"23:59:58.125000","#,
        r#""dt":"2024-02-29T00:00:00","ts":"1969-12-31T23:59:59.999999Z","y":"/wA=","j":[1]}"#
    );
    let mut batch = Batch::new();
    JsonEncoder::new(&table.plan).encode(json.as_bytes(), &mut batch).unwrap();
    let (rows, own_type) = (batch.take(), MessageType::of_plan(&table.plan));
    let row = rows.iter().next().unwrap();
    assert_eq!(own_type.to_json(row, table.plan.schema()).unwrap(), json);
    assert_eq!(store(&table, &own_type, row), table.json(json));
}
