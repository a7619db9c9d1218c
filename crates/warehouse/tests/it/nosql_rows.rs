//! NoSQL's row operations: their conditions, and how they mix with other writers.

use futures_util::future::join_all;
use rowonce_store::Store;
use rowonce_warehouse::Warehouse;
use rowonce_wire::nosql::{
    Condition, Delete, ErrorCode, Operation, Put, Response, Write, WriteOperation,
};
use rowonce_wire::nson::Value;
use serde_json::json;

use crate::nosql_support::{Nosql, assert_refused, id, map, put};
use crate::support::{Fixture, json_request, table_name};

const ILLEGAL: ErrorCode = ErrorCode::ILLEGAL_ARGUMENT;

async fn setup() -> (Fixture, Nosql) {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    nosql.ddl("CREATE TABLE t(id INTEGER PRIMARY KEY, n INTEGER)").await.unwrap();
    (fixture, nosql)
}

fn put_if(id: i32, n: i32, condition: Condition) -> Put {
    Put { condition, return_row: true, ..put(map([("id", id.into()), ("n", n.into())])) }
}

fn delete(key: i32) -> Delete {
    Delete { key: id(key), return_row: true, ..Delete::default() }
}

fn operation(table: &str, write: Write, abort_on_failure: bool) -> WriteOperation {
    WriteOperation { table: Some(table.into()), write, abort_on_failure }
}

async fn log_length(fixture: &Fixture) -> u64 {
    fixture.store.uncompacted().await.unwrap().iter().map(|(_, head)| head.rows).sum()
}

#[tokio::test]
async fn a_write_whose_condition_fails_writes_nothing_and_shows_the_row() {
    let (fixture, nosql) = setup().await;
    assert!(!nosql.put("t", put_if(1, 0, Condition::IfPresent)).await.unwrap().success);
    assert!(!nosql.delete("t", delete(1)).await.unwrap().success);
    let first = nosql.put("t", put_if(1, 1, Condition::IfAbsent)).await.unwrap().version.unwrap();
    let stored = nosql.row("t", 1).await;
    assert_eq!(stored.version, first);
    let refused = nosql.put("t", put_if(1, 2, Condition::IfAbsent)).await.unwrap();
    assert_eq!((refused.success, refused.version, refused.existing), (false, None, Some(stored)));
    assert_eq!(log_length(&fixture).await, 1);

    let by_version = || put_if(1, 3, Condition::IfVersion(first.clone()));
    let second = nosql.put("t", by_version()).await.unwrap();
    assert_eq!((second.success, second.existing), (true, None));
    assert!(!nosql.put("t", by_version()).await.unwrap().success);
    let stale =
        nosql.delete("t", Delete { if_version: Some(first.clone()), ..delete(1) }).await.unwrap();
    assert_eq!((stale.success, stale.existing.map(|row| row.version)), (false, second.version));
    assert_eq!(fixture.read(&table_name("t")).await, [json!({"id": 1, "n": 3})]);

    let deleted = nosql.delete("t", delete(1)).await.unwrap();
    assert_eq!(deleted.existing.unwrap().value, by_version().row);
    assert!(!nosql.delete("t", delete(1)).await.unwrap().success);
    assert_eq!((nosql.get("t", id(1)).await, log_length(&fixture).await), (Ok(None), 3));
    assert!(fixture.read(&table_name("t")).await.is_empty());
}

#[tokio::test]
async fn a_put_takes_effect_whatever_sequence_number_its_key_has() {
    let (fixture, nosql) = setup().await;
    let (table, top) = (table_name("t"), "FFFFFFFFFFFFFFFF");
    let numbers = ["5".into(), format!("5/0/0/{top}"), [top; 4].join("/")];
    for (key, number) in (0..).zip(numbers) {
        let change =
            json!({"id": key, "n": 1, "_CHANGE_TYPE": "UPSERT", "_CHANGE_SEQUENCE_NUMBER": number});
        fixture.append_changes(&table, std::slice::from_ref(&change)).await;
        nosql.put("t", put_if(key, 2, Condition::IfPresent)).await.unwrap();
        assert_eq!(fixture.read(&table).await, [json!({"id": key, "n": 2})]);
        // A replay loses to the put, unless no number is higher.
        fixture.append_changes(&table, &[change]).await;
        assert_eq!(nosql.row("t", key).await.value[1].1, Value::Int(if key < 2 { 2 } else { 1 }));
        nosql.delete("t", delete(key)).await.unwrap();
    }
    fixture.create_table("keyless", "id:INT64").await;
    assert_refused(nosql.put("keyless", put(id(1))).await, ILLEGAL, "no primary key");
    assert_refused(nosql.get("keyless", id(1)).await, ILLEGAL, "no primary key");
}

#[tokio::test]
async fn version_metadata_and_expiry_outlast_compaction_and_a_restart() {
    let (fixture, nosql) = setup().await;
    nosql.ddl("CREATE TABLE brief(id INTEGER PRIMARY KEY) USING TTL 2 HOURS").await.unwrap();
    let hours_left = async |put: Put| {
        nosql.put("brief", put).await.unwrap();
        let row = nosql.row("brief", 1).await;
        // The end is rounded up, and the hour may turn between two puts.
        row.expires_ms.map(|end| (end - row.modified_ms + 3_600_000) / 3_600_000 / 10)
    };
    let renewed =
        |ttl: Option<&str>| Put { ttl: ttl.map(Into::into), update_ttl: true, ..put(id(1)) };
    assert_eq!(hours_left(put(id(1))).await, Some(0));
    assert_eq!(hours_left(renewed(Some("54 HOURS"))).await, Some(5));
    assert_eq!(hours_left(put(id(1))).await, Some(5));
    assert_eq!(hours_left(renewed(Some("0 DAYS"))).await, None);
    assert_eq!(hours_left(Put { metadata: Some("[1]".into()), ..renewed(None) }).await, Some(0));
    assert_refused(nosql.put("brief", renewed(Some("soon"))).await, ILLEGAL, "5 DAYS");
    let no_json = Put { metadata: Some("{".into()), ..put(id(1)) };
    assert_refused(nosql.put("brief", no_json).await, ILLEGAL, "metadata");

    let before = nosql.row("brief", 1).await;
    assert_eq!(before.metadata.as_deref(), Some("[1]"));
    assert!(fixture.warehouse.upkeep().await.unwrap().compactions > 0);
    drop(nosql);
    let fixture = fixture.restart().await;
    assert_eq!(Nosql(fixture.warehouse.clone()).row("brief", 1).await, before);
    assert_eq!(fixture.read(&table_name("brief")).await, [json!({"id": 1})]);
}

#[tokio::test]
async fn write_multiple_is_whole_or_nothing_across_a_family() {
    let (fixture, nosql) = setup().await;
    nosql.ddl("CREATE TABLE t.c(n INTEGER PRIMARY KEY)").await.unwrap();
    let write = async |aborts| {
        let operations = vec![
            operation("t", Write::Put(put_if(1, 1, Condition::Always)), true),
            operation("t.c", Write::Put(put_if(1, 7, Condition::Always)), true),
            operation("T", Write::Put(put_if(1, 2, Condition::IfPresent)), true),
            operation("t", Write::Delete(delete(2)), aborts),
        ];
        nosql.call("", Operation::WriteMultiple(operations)).await.unwrap()
    };
    assert!(matches!(write(true).await, Response::WriteAborted { index: 3, .. }));
    assert_eq!(log_length(&fixture).await, 0);
    let Response::WriteMultiple(results) = write(false).await else { panic!() };
    assert_eq!(results.iter().map(|it| it.success).collect::<Vec<_>>(), [true, true, true, false]);
    assert_eq!(results[2].existing.as_ref().map(|row| &row.version), results[0].version.as_ref());
    assert_eq!(fixture.read(&table_name("t")).await, [json!({"id": 1, "n": 2})]);
    assert_eq!(fixture.read(&table_name("t-c")).await, [json!({"id": 1, "n": 7})]);

    nosql.ddl("CREATE TABLE other(id INTEGER PRIMARY KEY)").await.unwrap();
    let to = |table| operation(table, Write::Put(put(id(9))), false);
    for (operations, code, part) in [
        (vec![to("t"), to("other")], ILLEGAL, "no common parent"),
        (vec![to("t"), to("t.c")], ILLEGAL, "operation 1: in the row, the field n needs a value"),
        (vec![to("t"); 1001], ErrorCode::BATCH_COUNT_LIMIT, "1000"),
        (Vec::new(), ILLEGAL, "needs an operation"),
    ] {
        assert_refused(nosql.call("", Operation::WriteMultiple(operations)).await, code, part);
    }
    assert_eq!(log_length(&fixture).await, 3);
}

#[tokio::test]
async fn puts_that_wait_together_share_their_syncs() {
    let (fixture, nosql) = setup().await;
    let before = fixture.store.groups_committed();
    let puts = (0..400).map(|n| nosql.put("t", put_if(n % 200, n, Condition::IfAbsent)));
    let results = join_all(puts).await;
    assert_eq!(results.into_iter().filter(|it| it.as_ref().unwrap().success).count(), 200);
    assert!(fixture.store.groups_committed() - before < 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_increment_is_lost_among_two_stores_and_a_stream_of_appends() {
    let (fixture, nosql) = setup().await;
    let store = Store::open(fixture.directory.path()).await.unwrap();
    let other = Nosql(Warehouse::new(store, fixture.options));
    nosql.put("t", put_if(0, 0, Condition::Always)).await.unwrap();
    let increment = async |nosql: &Nosql| {
        for _ in 0..10 {
            loop {
                let row = nosql.row("t", 0).await;
                let Value::Int(n) = row.value[1].1 else { panic!() };
                let next = put_if(0, n + 1, Condition::IfVersion(row.version));
                if nosql.put("t", next).await.unwrap().success {
                    break;
                }
            }
        }
    };
    let table = table_name("t");
    let schema = fixture.schema(&table).await.with_change_columns();
    let change = [json!({"id": 1, "_CHANGE_TYPE": "UPSERT"})];
    let request = json_request(&table.default_stream().to_string(), &schema, &change);
    let mut connection = fixture.connect();
    let append = async {
        (0..4).for_each(|_| connection.send(request.clone()));
        while connection.call(request.clone()).await.is_ok() {}
    };
    tokio::select! {
        _ = join_all([&nosql, &nosql, &other, &other].map(increment)) => {}
        () = append => panic!("the appends failed"),
    }
    assert_eq!(nosql.row("t", 0).await.value[1].1, Value::Int(40));
}
