//! What a consumer's records hold, from rowonce and from a service that behaves as Oracle's.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rowonce::consumer::{Record, Start, Value as Nson};
use rowonce::writer::ChangeType::Upsert;
use rowonce::writer::row::Json;
use rowonce::{Error, async_trait};
use rowonce_transport::{Backend, NosqlApi};
use rowonce_wire::nosql::{self, Message, Operation, PollResult, Response, TableResult, event};
use serde::Deserialize;

use crate::consumer::*;
use crate::*;

const COLUMNS: &str = r#"[
    {"name": "note", "type": "STRING"}, {"name": "id", "type": "INT64"},
    {"name": "price", "type": "BIGNUMERIC"}, {"name": "ratio", "type": "FLOAT64"},
    {"name": "at", "type": "TIMESTAMP"}, {"name": "day", "type": "DATE"},
    {"name": "local", "type": "DATETIME"}, {"name": "span", "type": "INTERVAL"},
    {"name": "raw", "type": "BYTES"}, {"name": "doc", "type": "JSON"},
    {"name": "during", "type": "RANGE", "rangeElementType": {"type": "TIMESTAMP"}},
    {"name": "parts", "type": "STRUCT", "mode": "REPEATED", "fields": [
        {"name": "n", "type": "INT64"}, {"name": "cost", "type": "NUMERIC"}]}]"#;
const FULL_ROW: &str = r#"{"note": "a \"b\"\n", "id": 9007199254740993,
    "price": "12345678901234567890123456789012345678.00000000000000000000000000000000000001",
    "ratio": "NaN", "at": "1970-01-01T00:00:01.000001Z", "day": "2024-02-29",
    "local": "2024-02-29T01:02:03.5", "span": "1-2 3 4:5:6.5", "raw": "AP8=",
    "doc": {"big": 9007199254740993, "list": [null, 0.5, "x", {}]},
    "during": {"start": "2024-01-01T00:00:00Z", "end": null},
    "parts": [{"n": -9223372036854775808, "cost": "-0.001"}, {"cost": 1200}]}"#;

/// A full row, one with only its key, and that one's deletion.
async fn changes() -> (Setup, Vec<Record>, Vec<Value>) {
    let warehouse = TestWarehouse::new().await.unwrap();
    let setup = Setup { client: warehouse.client(), warehouse };
    let writer = setup.writer().create_with(&COLUMNS.parse().unwrap()).primary_key(["id"]);
    let writer = writer.upsert().await.unwrap();
    writer.apply(Upsert, None, Json(FULL_ROW.as_bytes())).await.unwrap();
    writer.upsert(&id(1)).await.unwrap();
    writer.flush().await.unwrap();
    let rows = setup.rows().await;
    writer.delete(&id(1)).await.unwrap();
    writer.finish().await.unwrap();
    let bundle = setup.manual().await.poll(3, PATIENCE).await.unwrap();
    let records = bundle.records().map(Result::unwrap).collect();
    (setup, records, rows)
}

#[tokio::test]
async fn records_read_as_the_users_types_without_losing_precision() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Row<'a> {
        id: u64,
        note: &'a str,
        price: String,
        at: SystemTime,
        raw: Vec<u8>,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Key<T> {
        id: T,
    }
    let (_setup, records, _) = changes().await;
    let [full, bare, delete] = &records[..] else { panic!("{records:?}") };
    let expected = Row {
        id: 9_007_199_254_740_993,
        note: "a \"b\"\n",
        price: serde_json::from_str::<Value>(FULL_ROW).unwrap()["price"].as_str().unwrap().into(),
        at: SystemTime::UNIX_EPOCH + Duration::from_micros(1_000_001),
        raw: vec![0, 255],
    };
    assert_eq!(full.row().unwrap(), Some(expected));
    let Err(Error::Decode(narrow)) = full.key::<Key<u32>>() else { panic!() };
    assert!(narrow.contains(full.id()) && narrow.contains("9007199254740993"), "{narrow}");

    let image: Nson = bare.current_image().unwrap().value().unwrap();
    assert_eq!((image.get("id"), image.get("note")), (None, Some(&Nson::Null)));
    assert!(delete.is_delete() && delete.current_image().is_none() && !bare.is_delete());
    assert_eq!((delete.row::<Row>().unwrap(), delete.key().unwrap()), (None, Key { id: 1 }));
    assert_eq!((bare.partition(), bare.expires_millis()), (delete.partition(), None));
    assert_eq!((delete.compartment(), delete.table_name()), ("d", "t"));
    assert_eq!(records.iter().map(Record::position).collect::<Vec<_>>(), [0, 1, 2].map(Some));
}

#[tokio::test]
async fn records_print_as_the_tables_rows_do_even_with_columns_added_since() {
    let (setup, records, rows) = changes().await;
    let print = async |record: &Record| {
        let (table, mut text) = (setup.client.streamed_table(TABLE, None).await.unwrap(), vec![]);
        assert!(table.write_row(record, &mut text).unwrap());
        serde_json::from_slice::<Value>(&text).unwrap()
    };
    assert_eq!([print(&records[0]).await, print(&records[1]).await], rows[..]);
    assert_eq!(print(&records[2]).await, id(1));
    setup.client.add_columns(TABLE, &"more:INT64:REPEATED".parse().unwrap()).await.unwrap();
    assert_eq!([print(&records[0]).await], setup.rows().await[..]);
}

#[tokio::test]
async fn a_child_table_made_with_ddl_streams_once_it_is_enabled() {
    let warehouse = TestWarehouse::new().await.unwrap();
    for statement in [
        "CREATE TABLE a (id INTEGER, PRIMARY KEY(id))",
        "CREATE TABLE a.b (n INTEGER, PRIMARY KEY(n))",
    ] {
        let ddl = nosql::TableRequest { statement: Some(statement.into()), ..Default::default() };
        let request = nosql::Request::new(Operation::Table(ddl));
        warehouse.store().warehouse().call(request).await.unwrap();
    }
    let client = warehouse.client();
    let join = || client.consumer(GROUP).table("a.b", Start::Latest).build();
    assert_eq!(cause(join().await), rowonce::consumer::Fault::NotEnabled);
    client.enable_change_streaming("a.b", None, true).await.unwrap();
    let mut consumer = join().await.unwrap();

    let writer = client.writer("nosql.a-b").upsert().await.unwrap();
    writer.upsert(&json!({"id": 1, "n": 2})).await.unwrap();
    let record = consumer.poll(1, PATIENCE).await.unwrap().records().next().unwrap().unwrap();
    assert_eq!((record.table_name(), record.key().unwrap()), ("a.b", json!({"id": 1, "n": 2})));
    for compartment in [None, Some("other")] {
        let table = client.streamed_table(record.table_ocid(), compartment).await.unwrap();
        assert_eq!((table.name(), table.primary_key().len()), ("nosql.a.b", 2));
    }
}

/// Has none of rowonce's extensions, and answers each poll with the next of its messages.
struct Oracle(Mutex<VecDeque<Vec<Bytes>>>);

const ORACLE_OCID: &str = "ocid1.nosqltable.oc1.iad.aaaa";
const ORACLE_SCHEMA: &str = r#"{"name": "t", "primaryKey": ["id"], "fields": [
    {"name": "id", "type": "INTEGER"}, {"name": "at", "type": "TIMESTAMP", "precision": 3},
    {"name": "amounts", "type": "ARRAY", "collection": {"type": "NUMBER"}},
    {"name": "tags", "type": "MAP", "collection": {"type": "NUMBER"}}]}"#;

#[async_trait]
impl NosqlApi for Oracle {
    async fn call(&self, request: nosql::Request) -> Result<Response, nosql::Error> {
        Ok(match request.operation {
            Operation::GetTable { .. } => Response::Table(TableResult {
                name: "t".into(),
                ocid: Some(ORACLE_OCID.into()),
                schema: Some(ORACLE_SCHEMA.into()),
                ..TableResult::default()
            }),
            Operation::Poll(_) => {
                let events = self.0.lock().unwrap().pop_front().unwrap_or_default();
                let (table_name, table_ocid) = ("t".into(), ORACLE_OCID.into());
                let message = Message { table_name, table_ocid, events, ..Message::default() };
                Response::Poll(PollResult { messages: vec![message], ..PollResult::default() })
            }
            _ => Response::Consumer { cursor: Some("cursor".into()) },
        })
    }
}

async fn oracle(polls: impl Into<VecDeque<Vec<Bytes>>>) -> Client {
    let unused = TestWarehouse::new().await.unwrap().store().warehouse().clone();
    let nosql = Arc::new(Oracle(Mutex::new(polls.into())));
    Client::builder().over(Backend { nosql, ..Backend::new(unused) }, "Oracle")
}

fn map<const N: usize>(fields: [(&str, Nson); N]) -> Nson {
    Nson::Map(fields.map(|(name, value)| (name.into(), value)).into())
}

#[tokio::test]
async fn oracles_transactions_before_images_and_spellings_come_through() {
    let number = |text: &str| Nson::Number(text.into());
    let amounts = ["1E+3", "-1.500", "15e-4", "0.00", "1E+999"].map(number).into();
    let key = map([("id", 1.into())]).encode();
    let value = map([
        ("at", Nson::Timestamp("2024-02-29T01:02:10.000".into())),
        ("amounts", Nson::Array(amounts)),
        ("tags", map([("a", number("1E+30"))])),
        ("added", true.into()),
    ])
    .encode();
    let metadata = map([("by", "me".into())]).encode();
    let (value, metadata) = (Some(&value[..]), Some(&metadata[..]));
    let bare = event::Record { id: "7-1", key: &key, ..event::Record::default() };
    let put = event::Record { value, metadata, expires_ms: 5, region: 2, ..bare };
    let delete = event::Record { before_value: value, ..bare };
    let client = oracle([vec![], vec![event::encode(&[put, delete])]]).await;

    let mut consumer = client.consumer(GROUP).table("t", Start::Earliest).build().await.unwrap();
    let bundle = consumer.poll(1, PATIENCE).await.unwrap();
    let [message] = bundle.messages() else { panic!() };
    let [event] = message.events().collect::<Vec<_>>()[..] else { panic!() };
    let [put, delete] = &event.records().map(Result::unwrap).collect::<Vec<_>>()[..] else {
        panic!()
    };
    assert_eq!(put.current_image().unwrap().metadata().unwrap(), Some(json!({"by": "me"})));
    assert_eq!((put.expires_millis(), put.region(), put.position()), (Some(5), 2, None));
    assert!(delete.is_delete() && delete.before_image().is_some() && put.before_image().is_none());

    let (table, mut text) = (client.streamed_table("t", None).await.unwrap(), Vec::new());
    let columns = "id:INT64:REQUIRED,at:TIMESTAMP,amounts:BIGNUMERIC:REPEATED,tags:JSON";
    assert_eq!(
        (table.schema(), table.primary_key()),
        (&columns.parse().unwrap(), &["id".into()][..])
    );
    assert!(!table.write_row(put, &mut text).unwrap(), "it has a field that the schema lacks");
    let expected = concat!(
        r#"{"id":1,"at":"2024-02-29T01:02:10Z","amounts":["1000","-1.5","0.0015","0","1e999"],"#,
        r#""tags":{"a":1E+30},"added":true}"#
    );
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}

#[tokio::test]
async fn a_malformed_event_is_an_error_of_its_own() {
    let key = map([("id", 1.into())]).encode();
    let good = event::encode(&[event::Record { key: &key, ..event::Record::default() }]);
    let mut events: Vec<_> = (0..good.len()).map(|length| good.slice(..length)).collect();
    events.push(good.clone());
    let client = oracle([events]).await;
    let mut consumer = client.consumer(GROUP).table("t", Start::Earliest).build().await.unwrap();
    let mut records: Vec<_> = consumer.poll(1000, PATIENCE).await.unwrap().records().collect();
    assert_eq!(records.pop().unwrap().unwrap().key::<Value>().unwrap(), id(1));
    assert_eq!(records.len(), good.len());
    assert!(records.iter().all(|record| matches!(record, Err(Error::Decode(_)))));
}
