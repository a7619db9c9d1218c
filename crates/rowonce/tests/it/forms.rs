//! Structs, JSON, prost messages and Arrow batches, from the call to the table.

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use prost::Message;
use rowonce::storage::descriptor::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet, Type,
};
use rowonce::{Error, MessageType};

use crate::*;

#[tokio::test]
async fn a_struct_creates_its_table_and_keeps_its_floats() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct R {
        x: f64,
        y: f32,
        zs: Vec<f64>,
    }
    let warehouse = TestWarehouse::new().await.unwrap();
    let writer = warehouse.client().writer(TABLE).create_if_missing().ordered().await.unwrap();
    writer.write(&R { x: 0.1, y: 0.5, zs: vec![1.5, -2.5] }).await.unwrap();
    writer.finish().await.unwrap();
    assert_eq!(
        warehouse.rows(TABLE).await.unwrap(),
        [json!({"x": 0.1, "y": 0.5, "zs": [1.5, -2.5]})]
    );
}

#[tokio::test]
async fn json_text_keeps_zeros_digits_and_times() {
    let setup =
        Setup::new("f:FLOAT64,i:INT64,b:BOOL,s:STRING,n:NUMERIC,ts:TIMESTAMP,dt:DATETIME").await;
    let writer = setup.writer().ordered().await.unwrap();
    let row = r#"{"f":0.0,"i":0,"b":false,"s":"","n":12345678901234567890.123456789,
                  "ts":"2024-02-29 12:00:00.25","dt":"2024-02-29T23:59:58.125"}"#;
    for text in [row, "{}", r#"{"n":4.1}"#, r#"{"n":7}"#] {
        writer.write_json(text).await.unwrap();
    }
    assert!(writer.write_json(r#"{"ts":"soon"}"#).await.is_err());
    writer.finish().await.unwrap();
    let rows = setup.rows().await;
    let first = json!({
        "f": 0.0, "i": 0, "b": false, "s": "", "n": "12345678901234567890.123456789",
        "ts": "2024-02-29T12:00:00.25Z", "dt": "2024-02-29T23:59:58.125",
    });
    assert_eq!(rows[0], first);
    assert!(rows[1].as_object().unwrap().values().all(Value::is_null));
    assert_eq!((&rows[2]["n"], &rows[3]["n"], rows.len()), (&json!("4.1"), &json!("7"), 4));
}

#[tokio::test]
async fn a_proto3_zero_is_stored_as_zero() {
    #[derive(Message)]
    struct Row {
        #[prost(int64)]
        id: i64,
    }
    let field = FieldDescriptorProto {
        name: Some("id".into()),
        number: Some(1),
        r#type: Some(Type::Int64.into()),
        ..Default::default()
    };
    let row =
        DescriptorProto { name: Some("Row".into()), field: vec![field], ..Default::default() };
    let syntax = Some("proto3".into());
    let file = vec![FileDescriptorProto { message_type: vec![row], syntax, ..Default::default() }];
    let of_row = MessageType::new(&FileDescriptorSet { file }.encode_to_vec(), "Row").unwrap();

    let setup = Setup::with_ids().await;
    let writer = setup.client.writer::<Row>(TABLE).ordered().await.unwrap();
    for id in 0..2 {
        writer.write_message(&of_row, &Row { id }).await.unwrap();
    }
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..2));
}

fn batch(column: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("id", Arc::new(column) as ArrayRef)]).unwrap()
}

#[tokio::test]
async fn an_arrow_batch_is_accepted_whole_or_not_at_all() {
    let setup = Setup::with_ids().await;
    let writer = setup.writer().ordered().await.unwrap();
    writer.write_batch(&batch(Int32Array::from(vec![0, 1]))).await.unwrap();
    let refused = writer.write_batch(&batch(StringArray::from(vec!["2", "x"]))).await;
    assert!(matches!(refused, Err(Error::BadRow(bad)) if bad.number == 3));
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn bad_rows_of_an_arrow_batch_keep_their_numbers() {
    let (setup, (letters, on_bad_row)) = (Setup::with_ids().await, dead_letters());
    let writer = setup.writer().on_bad_row(on_bad_row).ordered().await.unwrap();
    setup.fail(Call::Append, Fault::RejectRow(1));
    writer.write_batch(&batch(StringArray::from(vec!["x", "0", "y", "50", "1"]))).await.unwrap();
    writer.finish().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..2));
    let mut numbers: Vec<_> = letters.lock().unwrap().iter().map(|bad| bad.number).collect();
    numbers.sort();
    assert_eq!(numbers, [0, 2, 3]);
}

#[tokio::test]
async fn a_scan_can_be_written_to_another_table() {
    let setup = Setup::new("i:INTERVAL,n:BIGNUMERIC,j:JSON,dt:DATETIME,ys:BYTES:REPEATED").await;
    let row = json!({
        "i": "1-2 3 87840000:0:0", "n": "-0.5", "j": "text", "dt": "2024-02-29T00:00:00", "ys": ["/w=="],
    });
    let writer = setup.writer().ordered().await.unwrap();
    writer.write(&row).await.unwrap();
    writer.finish().await.unwrap();

    let mut scan = setup.client.scan(TABLE).await.unwrap();
    let copy =
        setup.client.writer::<()>("d.copy").create_with(scan.schema()).ordered().await.unwrap();
    copy.write_batch(&scan.next_batch().await.unwrap().unwrap()).await.unwrap();
    copy.finish().await.unwrap();
    assert_eq!(setup.warehouse.rows("d.copy").await.unwrap(), [row]);
}
