//! Which rows of a log are events, and what stops a reader.

use std::collections::BTreeMap;
use std::time::Duration;

use rowonce_store::now_micros;
use rowonce_transport::{Table, TableApi, WriteApi};
use rowonce_wire::TableName;
use rowonce_wire::nosql::{Fault, Start};
use rowonce_wire::nson::Value as Nson;
use rowonce_wire::storage::write_stream::Type as StreamType;
use rowonce_wire::storage::{
    BatchCommitWriteStreamsRequest, FinalizeWriteStreamRequest, FlushRowsRequest,
};
use serde_json::{Value, json};

use super::place;
use super::reader::{Reader, describe};
use super::support::{Fixture, id_request, ids, table_name};
use crate::staging::Placement::{Replace, ReplacePartition, Truncate};

fn upsert(id: i64, v: i64, number: u64) -> Value {
    json!({"id": id, "v": v, "_CHANGE_TYPE": "UPSERT", "_CHANGE_SEQUENCE_NUMBER": format!("{number:X}")})
}

fn delete(id: i64, number: u64) -> Value {
    json!({"id": id, "_CHANGE_TYPE": "DELETE", "_CHANGE_SEQUENCE_NUMBER": format!("{number:X}")})
}

async fn keyed(fixture: &Fixture) -> TableName {
    fixture.create_keyed_table("t", "id:INT64,v:INT64", &["id"]).await
}

async fn forgetful() -> Fixture {
    Fixture::with_options(|options| options.retention = Duration::ZERO).await
}

#[tokio::test]
async fn rows_are_events_only_once_they_are_visible() {
    let fixture = Fixture::new().await;
    let (warehouse, table) = (&fixture.warehouse, fixture.create_table("t", "id:INT64").await);
    let mut reader = Reader::earliest(warehouse, &table).await;
    let pending = fixture.create_stream(&table, StreamType::Pending).await;
    let buffered = fixture.create_stream(&table, StreamType::Buffered).await;
    fixture.connect().append(id_request(&pending, None, &[1, 2])).await.unwrap();
    fixture.connect().append(id_request(&buffered, None, &[3, 4, 5])).await.unwrap();
    assert_eq!(reader.story().await, "");

    let flush = FlushRowsRequest { write_stream: buffered, offset: Some(1) };
    warehouse.flush_rows(flush).await.unwrap();
    let finalize = FinalizeWriteStreamRequest { name: pending.clone() };
    warehouse.finalize_write_stream(finalize).await.unwrap();
    assert_eq!(reader.story().await, "3 4");

    let commit =
        BatchCommitWriteStreamsRequest { parent: table.path(), write_streams: vec![pending] };
    warehouse.batch_commit_write_streams(commit).await.unwrap();
    assert_eq!(reader.story().await, "1 2");
}

#[tokio::test]
async fn a_waiting_poll_ends_with_an_append_of_this_process_or_another() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let store = rowonce_store::Store::open(fixture.directory.path()).await.unwrap();
    for warehouse in [fixture.warehouse.clone(), crate::Warehouse::new(store, fixture.options)] {
        let mut reader = Reader::join(&warehouse, "g", &table, Start::Latest).await.unwrap();
        assert!(reader.poll(10, 20).await.unwrap().is_empty());
        let rows = ids([7]);
        let (seen, ()) = tokio::join!(reader.poll(10, 30_000), fixture.append(&table, &rows));
        assert_eq!(seen.unwrap()[0].number("id"), Some(7));
    }
}

#[tokio::test]
async fn outranked_and_replayed_changes_are_no_events() {
    let fixture = Fixture::new().await;
    let table = keyed(&fixture).await;
    let mut reader = Reader::earliest(&fixture.warehouse, &table).await;
    let changes = [upsert(1, 10, 5), upsert(1, 9, 4), upsert(2, 20, 1), delete(2, 2)];
    fixture.append_changes(&table, &changes).await;
    assert_eq!(reader.story().await, "1=10 2=20 -2");

    fixture.append_changes(&table, &changes).await;
    assert_eq!(reader.story().await, "");
    // These take effect in the table, so they are events.
    let unnumbered = json!({"id": 3, "v": 0, "_CHANGE_TYPE": "UPSERT"});
    fixture.append_changes(&table, &[upsert(1, 11, 5), unnumbered.clone(), unnumbered]).await;
    fixture.append(&table, &[json!({"id": 1, "v": 12})]).await;
    fixture.append_changes(&table, &[upsert(1, 11, 5)]).await;
    assert_eq!(reader.story().await, "1=11 3=0 3=0 1=12 1=11");

    let fixture = fixture.restart().await;
    fixture.warehouse.upkeep().await.unwrap();
    let story = Reader::earliest(&fixture.warehouse, &table).await.story().await;
    assert_eq!(story, "1=10 2=20 -2 1=11 3=0 3=0 1=12 1=11");
}

#[tokio::test]
async fn a_replay_is_no_event_though_columns_were_added_in_between() {
    let fixture = Fixture::new().await;
    let table = keyed(&fixture).await;
    let mut reader = Reader::earliest(&fixture.warehouse, &table).await;
    fixture.append_changes(&table, &[upsert(1, 10, 5)]).await;
    assert_eq!(reader.story().await, "1=10");
    fixture.patch_schema(&table, "id:INT64,v:INT64,w:BOOL,r:BOOL:REPEATED").await.unwrap();
    fixture.append_changes(&table, &[upsert(1, 10, 5), upsert(1, 11, 5)]).await;
    assert_eq!(reader.story().await, "1=11");
}

#[tokio::test]
async fn the_events_add_up_to_the_table_whenever_a_group_starts() {
    for seed in 0..6 {
        let (mut random, fixture) = (fastrand::Rng::with_seed(seed), forgetful().await);
        let table = keyed(&fixture).await;
        let mut mirrors = Vec::<(Reader, BTreeMap<i64, i64>)>::new();
        for _ in 0..10 {
            mirrors.push((Reader::earliest(&fixture.warehouse, &table).await, BTreeMap::new()));
            let mut change = |_| match (random.i64(0..8), random.u64(0..12), random.i64(0..3)) {
                (id, number, 0) => delete(id, number),
                (id, number, v) => upsert(id, v, number),
            };
            fixture.append_changes(&table, &(0..20).map(&mut change).collect::<Vec<_>>()).await;
            let cell = |row: &Value, name| row[name].as_i64().unwrap();
            let rows = fixture.read(&table).await;
            let rows: BTreeMap<_, _> =
                rows.iter().map(|it| (cell(it, "id"), cell(it, "v"))).collect();
            for (reader, mirror) in &mut mirrors {
                for seen in reader.drain().await {
                    match (seen.number("id").unwrap(), seen.number("v")) {
                        (id, Some(v)) => mirror.insert(id, v),
                        (id, None) => mirror.remove(&id),
                    };
                }
                assert_eq!(*mirror, rows, "seed {seed}");
            }
            if random.bool() {
                fixture.warehouse.upkeep().await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn compaction_and_new_columns_do_not_disturb_a_reader() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    for first in (0..3000).step_by(100) {
        fixture.append(&table, &ids(first..first + 100)).await;
    }
    let mut reader = Reader::earliest(&fixture.warehouse, &table).await;
    let before = Reader::earliest(&fixture.warehouse, &table).await.drain().await;
    let mut seen = reader.poll(1234, 0).await.unwrap();
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().compactions, 1);

    let fixture = fixture.restart().await;
    reader.warehouse = fixture.warehouse.clone();
    seen.extend(reader.drain().await);
    assert_eq!(seen, before);
    assert!(seen.iter().map(|seen| seen.number("id").unwrap()).eq(0..3000));
    assert!(seen.is_sorted_by(|a, b| a.id < b.id));

    fixture.patch_schema(&table, "id:INT64,v:INT64").await.unwrap();
    fixture.append(&table, &[json!({"id": 1, "v": 2})]).await;
    assert_eq!(reader.story().await, "1=2");
}

#[tokio::test]
async fn falling_behind_the_retention_is_an_error() {
    let fixture = forgetful().await;
    let (warehouse, table) = (&fixture.warehouse, keyed(&fixture).await);
    let mut slow = Reader::join(warehouse, "slow", &table, Start::Earliest).await.unwrap();
    fixture.append_changes(&table, &[upsert(1, 1, 1), upsert(1, 2, 2), upsert(1, 2, 2)]).await;
    assert_eq!(warehouse.upkeep().await.unwrap().dropped_rows, 2);

    assert_eq!(slow.fault().await, Some(Fault::FellBehind));
    assert_eq!(describe(warehouse, "slow").await.tables[0].fault, Some(Fault::FellBehind));
    let early = Reader::join(warehouse, "early", &table, Start::AtTime(0)).await;
    assert_eq!(early.err().unwrap().fault, Some(Fault::FellBehind));
    let mut reset = Reader::join(warehouse, "slow", &table, Start::Earliest).await.unwrap();
    assert_eq!(reset.story().await, "1=2");
}

#[tokio::test]
async fn a_group_whose_unread_changes_are_all_dropped_is_reported_as_stopped() {
    let fixture = forgetful().await;
    let (warehouse, table) = (&fixture.warehouse, keyed(&fixture).await);
    fixture.append_changes(&table, &[upsert(1, 1, 5)]).await;
    let mut slow = Reader::join(warehouse, "slow", &table, Start::Latest).await.unwrap();
    assert_eq!(describe(warehouse, "slow").await.tables[0].fault, None);
    fixture.append_changes(&table, &[upsert(1, 2, 1), upsert(1, 3, 2)]).await;
    assert_eq!(warehouse.upkeep().await.unwrap().dropped_rows, 2);
    assert_eq!(slow.fault().await, Some(Fault::FellBehind));
    assert_eq!(describe(warehouse, "slow").await.tables[0].fault, Some(Fault::FellBehind));
}

#[tokio::test]
async fn a_truncate_stops_a_reader_after_the_events_before_it() {
    let fixture = forgetful().await;
    let (warehouse, table) = (&fixture.warehouse, keyed(&fixture).await);
    let mut reader = Reader::earliest(warehouse, &table).await;
    place(warehouse, &table, Truncate, &[]).await;
    fixture.append_changes(&table, &[upsert(1, 1, 9), upsert(1, 0, 1)]).await;
    place(warehouse, &table, Replace("id:INT64,w:BOOL".parse().unwrap()), &ids([2])).await;

    assert_eq!(reader.story().await, "1=1");
    assert_eq!(reader.fault().await, Some(Fault::Cleared));
    // The retention then forgets the mark.
    fixture.patch_schema(&table, "id:INT64,w:BOOL,x:BOOL").await.unwrap();
    for _ in 0..2 {
        warehouse.upkeep().await.unwrap();
    }
    assert_eq!(reader.fault().await, Some(Fault::Cleared));
    assert_eq!(Reader::earliest(warehouse, &table).await.story().await, "2");
    assert!(fixture.store.list("keys/", "", 1).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_replaced_partition_is_never_passed_in_silence() {
    let fixture = Fixture::new().await;
    let table = Table::new(table_name("t"), "id:INT64,v:INT64,day:DATE".parse().unwrap());
    let mut table = table.with_primary_key(["id"]);
    table.settings.insert("timePartitioning".into(), json!({"type": "DAY", "field": "day"}));
    let warehouse = &fixture.warehouse;
    let table = warehouse.create_table(&table).await.unwrap().name;
    let on = |mut row: Value, day: u8| {
        row["day"] = format!("2024-01-0{day}").into();
        row
    };
    let mut reader = Reader::earliest(warehouse, &table).await;
    let moved = on(upsert(1, 2, 5), 2);
    fixture.append_changes(&table, &[on(upsert(1, 1, 4), 1), moved.clone()]).await;
    fixture.append(&table, &[on(json!({"id": 2}), 2), on(json!({"id": 3}), 1)]).await;
    place(warehouse, &table, ReplacePartition("20240102".into()), &[]).await;

    let mut later = Reader::earliest(warehouse, &table).await;
    assert_eq!(later.story().await, "1=1 -1 3");
    assert_eq!(reader.story().await, "1=1 1=2 2 3");
    assert_eq!(reader.fault().await, Some(Fault::Cleared));
    // The replay brings the row back.
    fixture.append_changes(&table, &[moved]).await;
    assert_eq!(later.story().await, "1=2");
}

#[tokio::test]
async fn a_new_key_and_a_dropped_table_stop_a_reader() {
    let fixture = Fixture::new().await;
    let (warehouse, table) = (&fixture.warehouse, fixture.create_table("t", "id:INT64").await);
    let mut reader = Reader::earliest(warehouse, &table).await;
    let key = [("tableConstraints".into(), json!({"primaryKey": {"columns": ["id"]}}))];
    warehouse.patch_table(&table, &key.into_iter().collect(), None).await.unwrap();
    assert_eq!(reader.fault().await, Some(Fault::KeyChanged));

    let mut reader = Reader::earliest(warehouse, &table).await;
    fixture.append_changes(&table, &[delete(1, 1)]).await;
    assert_eq!(reader.story().await, "-1");
    warehouse.delete_table(&table).await.unwrap();
    fixture.create_table("t", "id:INT64").await;
    assert_eq!(reader.fault().await, Some(Fault::TableGone));
    for prefix in ["keys/", "indexes/"] {
        assert!(fixture.store.list(prefix, "", 1).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_start_time_is_inclusive_and_may_lie_ahead() {
    let fixture = Fixture::new().await;
    let (warehouse, table) = (&fixture.warehouse, fixture.create_table("t", "id:INT64").await);
    for id in 0..3 {
        fixture.append(&table, &ids([id])).await;
        let appended_ms = now_micros() / 1000;
        while now_micros() / 1000 == appended_ms {
            tokio::task::yield_now().await;
        }
    }
    let second = Reader::earliest(warehouse, &table).await.drain().await[1].modified_ms;
    warehouse.upkeep().await.unwrap();
    let from =
        async |time| Reader::join(warehouse, "g", &table, Start::AtTime(time)).await.unwrap();
    assert_eq!(from(second).await.story().await, "1 2");
    assert_eq!(from(second + 1).await.story().await, "2");
    assert_eq!(from(i64::MIN).await.story().await, "0 1 2");
    let mut ahead = from(i64::MAX).await;
    fixture.append(&table, &ids([3])).await;
    assert_eq!(ahead.story().await, "");
}

#[tokio::test]
async fn lag_and_age_end_with_the_commit() {
    let fixture = Fixture::new().await;
    let (warehouse, table) = (&fixture.warehouse, fixture.create_table("t", "id:INT64").await);
    fixture.append(&table, &ids(0..100)).await;
    let mut reader = Reader::join(warehouse, "a/b", &table, Start::Earliest).await.unwrap();
    reader.poll(40, 0).await.unwrap();
    assert_eq!(describe(warehouse, "a/b").await.lag(), 100);
    reader.commit().await;
    let group = describe(warehouse, "a/b").await;
    assert_eq!((&group.id[..], group.lag(), group.members[0].lag), ("a/b", 60, 60));
    assert!(group.oldest_uncommitted_ms.is_some());

    let commits = fixture.store.groups_committed();
    reader.drain().await;
    assert_eq!(fixture.store.groups_committed(), commits, "a manual poll writes nothing");
    reader.commit().await;
    let group = describe(warehouse, "a/b").await;
    assert_eq!((group.lag(), group.oldest_uncommitted_ms), (0, None));
}

#[tokio::test]
async fn every_altered_cursor_is_refused() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    fixture.append(&table, &ids([1])).await;
    let mut reader = Reader::earliest(&fixture.warehouse, &table).await;
    let cursor = reader.cursor.clone();
    for at in 0..cursor.len() {
        let mut flipped = cursor.to_vec();
        flipped[at] ^= 1;
        for altered in [flipped.into(), cursor.slice(..at)] {
            reader.cursor = altered;
            assert_eq!(reader.fault().await, Some(Fault::BadCursor));
        }
    }
    reader.cursor = cursor;
    assert_eq!(reader.story().await, "1");
}

#[tokio::test]
async fn values_keep_their_types_and_digits() {
    let fixture = Fixture::new().await;
    let schema =
        "id:INT64,n:BIGNUMERIC,t:TIMESTAMP,d:DATE,b:BYTES,none:STRING,a:FLOAT64:REPEATED,j:JSON";
    let table = fixture.create_keyed_table("t", schema, &["id"]).await;
    let digits = "12345678901234567890.12345678901234567890123456789012345678";
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let document = format!(
        r#"[1, 3000000000, 0.5, 1e999, 0.10000000000000000001, null, {{"é\n": true}}, {deep}]"#
    );
    let row = json!({"id": i64::MIN.to_string(), "n": digits, "t": "9999-12-31T23:59:59.999999Z",
        "d": "2024-02-29", "b": "AP8=", "a": [0.25], "j": document});
    let as_text = schema.replace("j:JSON", "j:STRING");
    let request = super::support::request(&table.default_stream(), &as_text, &[row]);
    fixture.connect().append(request).await.unwrap();

    let seen = Reader::earliest(&fixture.warehouse, &table).await.drain().await.remove(0);
    assert_eq!(seen.key, Nson::Map(vec![("id".into(), Nson::Long(i64::MIN))]));
    let Some(Nson::Map(mut fields)) = seen.value else { panic!("it is no delete") };
    let Some((_, Nson::Array(mut document))) = fields.pop() else { panic!("JSON keeps its shape") };
    let expected = [
        Nson::Number(digits.into()),
        Nson::Timestamp("9999-12-31T23:59:59.999999Z".into()),
        Nson::String("2024-02-29".into()),
        Nson::Binary(vec![0, 255].into()),
        Nson::Null,
        Nson::Array(vec![Nson::Double(0.25)]),
    ];
    assert!(fields.iter().map(|field| &field.1).eq(&expected), "{fields:?}");
    assert!(format!("{:?}", document.pop()).contains(r#"String("[[[["#));
    let expected = [
        Nson::Int(1),
        Nson::Long(3_000_000_000),
        Nson::Double(0.5),
        Nson::Number("1e999".into()),
        Nson::Number("0.10000000000000000001".into()),
        Nson::JsonNull,
        Nson::Map(vec![("é\n".into(), Nson::Bool(true))]),
    ];
    assert_eq!(document, expected);
}
