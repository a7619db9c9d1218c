//! Appends of Arrow batches.

use std::sync::Arc;

use arrow_array::types::{Int32Type, IntervalMonthDayNano};
use arrow_array::*;
use arrow_buffer::i256;
use arrow_schema::Field;
use bytes::Bytes;
use rowonce_rows::arrow::ipc;
use rowonce_wire::storage::append_rows_request::MissingValueInterpretation::DefaultValue;
use rowonce_wire::storage::append_rows_request::{ArrowData, Rows};
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::{AppendRowsRequest, ArrowRecordBatch, ArrowSchema};
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use crate::support::{Fixture, bad_rows, outcome};

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn text(text: &str) -> ArrayRef {
    array(StringArray::from(vec![text]))
}

fn record(fields: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let field = |(name, array): (_, ArrayRef)| {
        (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
    };
    array(StructArray::from(fields.into_iter().map(field).collect::<Vec<_>>()))
}

fn list(elements: Option<Vec<Option<i32>>>) -> ArrayRef {
    array(ListArray::from_iter_primitive::<Int32Type, _, _>([elements]))
}

fn decimal(digits: i128, scale: i8) -> ArrayRef {
    array(Decimal128Array::from(vec![digits]).with_precision_and_scale(38, scale).unwrap())
}

/// The schema message and the batch message.
fn messages(columns: Vec<(&str, ArrayRef)>) -> (Vec<u8>, Vec<u8>) {
    let (batch, mut message) = (RecordBatch::try_from_iter(columns).unwrap(), Vec::new());
    ipc::write_batch(&batch, &mut message);
    (ipc::schema_message(&batch.schema()).into(), message)
}

fn request(table: &TableName, (schema, batch): (Vec<u8>, Vec<u8>)) -> AppendRowsRequest {
    let rows = ArrowRecordBatch { serialized_record_batch: batch.into(), ..Default::default() };
    let writer_schema = Some(ArrowSchema { serialized_schema: Bytes::from(schema) });
    AppendRowsRequest {
        write_stream: table.default_stream().to_string(),
        rows: Some(Rows::ArrowRows(ArrowData { writer_schema, rows: Some(rows) })),
        ..Default::default()
    }
}

/// Makes a table whose one column is `v`, and a request that has the array for it.
async fn case(
    fixture: &Fixture,
    id: usize,
    kind: Value,
    sent: ArrayRef,
) -> (TableName, AppendRowsRequest) {
    let mut column = if kind.is_string() { json!({ "type": kind }) } else { kind };
    column["name"] = json!("v");
    let table = fixture.create_table(&format!("t{id}"), &json!([column]).to_string()).await;
    let request = request(&table, messages(vec![("V", sent)]));
    (table, request)
}

fn repeated() -> Value {
    json!({"type": "INT64", "mode": "REPEATED"})
}

fn range() -> Value {
    json!({"type": "RANGE", "rangeElementType": {"type": "DATE"}})
}

fn nested() -> Value {
    json!({"type": "STRUCT", "fields": [
        {"name": "a", "type": "STRING"},
        {"name": "b", "type": "INT64", "mode": "REPEATED"},
    ]})
}

#[tokio::test]
async fn each_accepted_arrow_type_is_stored_as_its_value() {
    let micros = || TimestampMicrosecondArray::from(vec![1709208000250000]);
    let big = Decimal256Array::from(vec![i256::from(15)]).with_precision_and_scale(50, 1).unwrap();
    let day = || array(Date32Array::from(vec![19782]));
    let interval = IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(1, 2, 3000)]);
    let cases = [
        (json!("BOOL"), array(BooleanArray::from(vec![true])), json!(true)),
        (json!("INT64"), array(Int8Array::from(vec![-1])), json!(-1)),
        (json!("INT64"), array(UInt32Array::from(vec![7])), json!(7)),
        (json!("INT64"), array(Int64Array::from(vec![None])), json!(null)),
        (json!("FLOAT64"), array(Float32Array::from(vec![0.5])), json!(0.5)),
        (json!("FLOAT64"), array(Float64Array::from(vec![0.1])), json!(0.1)),
        (json!("STRING"), text(""), json!("")),
        (json!("BYTES"), array(BinaryArray::from_vec(vec![b"\xff"])), json!("/w==")),
        (json!("NUMERIC"), decimal(-150, 2), json!("-1.5")),
        (json!("BIGNUMERIC"), array(big), json!("1.5")),
        (json!("DATE"), day(), json!("2024-02-29")),
        (json!("DATE"), text("2024-02-29"), json!("2024-02-29")),
        (json!("DATE"), array(Int32Array::from(vec![19782])), json!("2024-02-29")),
        (json!("TIME"), array(Time64MicrosecondArray::from(vec![1_500_000])), json!("00:00:01.5")),
        (json!("DATETIME"), array(micros()), json!("2024-02-29T12:00:00.25")),
        (
            json!("TIMESTAMP"),
            array(micros().with_timezone("UTC")),
            json!("2024-02-29T12:00:00.25Z"),
        ),
        (json!("JSON"), text(r#"{"a":1}"#), json!({"a": 1})),
        (json!("GEOGRAPHY"), text("POINT(1 2)"), json!("POINT(1 2)")),
        (json!("INTERVAL"), array(interval), json!("0-1 2 0:0:0.000003")),
        (json!("INTERVAL"), array(IntervalYearMonthArray::from(vec![14])), json!("1-2 0 0:0:0")),
        (json!("INTERVAL"), text("1-2 3 4:5:6"), json!("1-2 3 4:5:6")),
        (range(), record(vec![("start", day())]), json!({"start": "2024-02-29", "end": null})),
        (repeated(), list(Some(vec![Some(1), Some(2)])), json!([1, 2])),
        (nested(), record(vec![("b", list(Some(vec![Some(1)])))]), json!({"a": null, "b": [1]})),
    ];
    let fixture = Fixture::new().await;
    for (id, (kind, sent, expected)) in cases.into_iter().enumerate() {
        let (table, request) = case(&fixture, id, kind, sent).await;
        let response = fixture.connect().call(request).await.unwrap();
        assert_eq!(response.row_errors, [], "{expected}");
        assert_eq!(fixture.read(&table).await, [json!({ "v": expected })]);
    }
}

#[tokio::test]
async fn bad_arrow_value_is_a_row_error() {
    let day = || array(Date32Array::from(vec![1]));
    let cases = [
        (json!("INT64"), array(UInt64Array::from(vec![u64::MAX]))),
        (json!({"type": "INT64", "mode": "REQUIRED"}), array(Int64Array::from(vec![None]))),
        (json!({"type": "STRING", "maxLength": "1"}), text("ab")),
        (json!("NUMERIC"), decimal(10_i128.pow(30), 0)),
        (json!("DATE"), array(Date32Array::from(vec![i32::MAX]))),
        (json!("DATE"), array(Int32Array::from(vec![i32::MIN]))),
        (json!("NUMERIC"), decimal(-10_i128.pow(38), 9)),
        (json!("TIME"), array(Time64MicrosecondArray::from(vec![86_400_000_000]))),
        (
            json!("TIMESTAMP"),
            array(TimestampMicrosecondArray::from(vec![i64::MIN]).with_timezone("UTC")),
        ),
        (json!("DATE"), text("soon")),
        (json!("TIME"), array(Time64MicrosecondArray::from(vec![-1]))),
        (json!("DATETIME"), array(TimestampMicrosecondArray::from(vec![i64::MAX]))),
        (json!("JSON"), text("{")),
        (json!("GEOGRAPHY"), text("here")),
        (range(), record(vec![("start", day()), ("end", day())])),
        (repeated(), list(Some(vec![None]))),
        (repeated(), list(None)),
        (nested(), record(vec![("b", list(None))])),
    ];
    let fixture = Fixture::new().await;
    for (id, (kind, sent)) in cases.into_iter().enumerate() {
        let (_, request) = case(&fixture, id, kind, sent).await;
        assert_eq!(bad_rows(&fixture.connect().call(request).await.unwrap()), [0], "case {id}");
    }
}

#[tokio::test]
async fn arrow_schema_that_does_not_suit_the_table_ends_the_connection() {
    let extra = Some(Cause::SchemaMismatchExtraFields);
    let cases = [
        (json!("INT64"), text("1"), None),
        (
            json!({"type": "STRUCT", "fields": [
                {"name": "a", "type": "STRING"},
                {"name": "b", "type": "STRING", "mode": "REQUIRED"},
            ]}),
            record(vec![("a", text(""))]),
            None,
        ),
        (json!("INT64"), list(None), None),
        (repeated(), array(Int64Array::from(vec![1])), None),
        (json!("NUMERIC"), decimal(1, 10), None),
        (json!("TIMESTAMP"), array(TimestampMicrosecondArray::from(vec![1])), None),
        (json!("DATETIME"), array(TimestampNanosecondArray::from(vec![1])), None),
        (nested(), record(vec![("a", text("")), ("A", text(""))]), None),
        (nested(), record(vec![("c", text(""))]), extra),
        (nested(), (0..40).fold(text(""), |inner, _| record(vec![("a", inner)])), None),
    ];
    let fixture = Fixture::new().await;
    for (id, (kind, sent, cause)) in cases.into_iter().enumerate() {
        let (_, request) = case(&fixture, id, kind, sent).await;
        let status = fixture.connect().call(request).await.unwrap_err();
        assert_eq!((status.code(), status.cause()), (Code::InvalidArgument, cause), "case {id}");
    }
}

#[tokio::test]
async fn arrays_fill_their_columns_by_name_and_leave_the_rest_null() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "a:STRING,b:STRING,c:INT64,n:NUMERIC").await;
    // The first scale is the stored one, and the second must be converted.
    for n in [decimal(1_500_000_000, 9), decimal(15, 1)] {
        let sent = messages(vec![("n", n), ("b", text("B")), ("A", text("A"))]);
        fixture.connect().append(request(&table, sent)).await.unwrap();
    }
    assert_eq!(
        fixture.read(&table).await,
        vec![json!({"a": "A", "b": "B", "c": null, "n": "1.5"}); 2]
    );
}

#[tokio::test]
async fn arrow_null_is_a_missing_value() {
    let kind = json!({"type": "INT64", "mode": "REQUIRED", "defaultValueExpression": "5"});
    let fixture = Fixture::new().await;
    let (table, mut request) =
        case(&fixture, 0, kind, array(Int64Array::from(vec![Some(1), None]))).await;
    request.set_default_missing_value_interpretation(DefaultValue);
    fixture.connect().append(request).await.unwrap();
    assert_eq!(fixture.read(&table).await, [json!({"v": 1}), json!({"v": 5})]);
}

#[tokio::test]
async fn damaged_arrow_message_is_taken_or_refused_as_invalid() {
    let fixture = Fixture::new().await;
    let sent = record(vec![("a", text("text")), ("b", list(Some(vec![Some(1)])))]);
    let (table, _) = case(&fixture, 0, nested(), sent.clone()).await;
    let (schema, batch) = messages(vec![("v", sent)]);
    let damaged = |message: &[u8], at: usize| {
        let with = |byte| [&message[..at], &[byte], &message[at + 1..]].concat();
        [message[..at].to_vec(), with(0xff), with(0x7f), with(message[at] ^ 4)]
    };
    let mut connection = fixture.connect();
    for batch in (0..batch.len()).flat_map(|at| damaged(&batch, at)) {
        let result = connection.append(request(&table, (schema.clone(), batch))).await;
        assert!(
            result.as_ref().err().is_none_or(|it| it.code() == Code::InvalidArgument),
            "{result:?}"
        );
    }
    for schema in (0..schema.len()).flat_map(|at| damaged(&schema, at)) {
        let result = fixture.connect().call(request(&table, (schema, batch.clone()))).await;
        let result = result.and_then(outcome);
        assert!(
            result.as_ref().err().is_none_or(|it| it.code() == Code::InvalidArgument),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn arrow_batch_that_would_expand_too_far_is_refused() {
    let fixture = Fixture::new().await;
    let bits = array(BooleanArray::from(arrow_buffer::BooleanBuffer::new_set(9 << 20)));
    let (_, many_values) = case(&fixture, 0, json!("BOOL"), bits).await;
    let status = fixture.connect().append(many_values).await.unwrap_err();
    assert!(status.message.starts_with("AppendRows request too large"));

    // The second column's values are made to lie over those of the first.
    let table = fixture.create_table("t", "a:BYTES,b:BYTES").await;
    let bytes = |length| array(BinaryArray::from_vec(vec![&vec![7; length]]));
    let (schema, mut batch) = messages(vec![("a", bytes(5000)), ("b", bytes(77))]);
    let find = |length: i64| batch.windows(8).position(|it| it == length.to_le_bytes()).unwrap();
    let (first, second) = (find(5000), find(77));
    batch.copy_within(first - 8..first + 8, second - 8);
    let status = fixture.connect().append(request(&table, (schema, batch))).await.unwrap_err();
    assert!(status.message.starts_with("The Arrow message is not a valid record batch."));
}
