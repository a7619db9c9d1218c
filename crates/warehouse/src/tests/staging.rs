use std::sync::Arc;
use std::time::Duration;

use rowonce_rows::Schema;
use rowonce_store::Txn;
use rowonce_transport::{Table, TableApi};
use rowonce_wire::storage::write_stream::Type as StreamType;
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use super::sessions::to_json;
use super::support::{Fixture, id_request, ids, table_name};
use super::{batch, place};
use crate::scan::Selection;
use crate::sql::{Predicate, parse_expr};
use crate::staging::Placement::{Append, AppendToPartition, Replace, ReplacePartition, Truncate};

async fn partitioned(fixture: &Fixture, schema: &str, partitioning: Value) -> TableName {
    let id = partitioning["type"].as_str().unwrap();
    let mut table = Table::new(table_name(id), schema.parse().unwrap());
    table.settings.insert("timePartitioning".into(), partitioning);
    fixture.warehouse.create_table(&table).await.unwrap().name
}

#[tokio::test]
async fn rows_appear_together_with_the_callers_records_or_not_at_all() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    fixture.append(&table, &ids([1])).await;
    let mut staging = fixture.warehouse.stage(&table, Truncate).await.unwrap();
    staging.write(batch(staging.schema(), &ids([2, 3]))).await.unwrap();

    let (mut stale, mut fresh) = (Txn::new(), Txn::new());
    stale.guard("job", Some(fresh.id())).put("job", "done");
    assert!(!staging.publish(stale).await.unwrap());
    assert_eq!(fixture.read(&table).await, ids([1]));
    fresh.guard("job", None).put("job", "done");
    assert!(staging.publish(fresh).await.unwrap());
    assert_eq!(fixture.read(&table).await, ids([2, 3]));
    assert!(fixture.store.get("job").await.unwrap().is_some());
    assert_eq!(staging.publish(Txn::new()).await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn a_new_schema_drops_the_key_and_ends_streams_and_other_writes() {
    let fixture = Fixture::new().await;
    let table = fixture.create_keyed_table("t", "id:INT64", &["id"]).await;
    let stream = fixture.create_stream(&table, StreamType::Committed).await;
    let mut overtaken = fixture.warehouse.stage(&table, Append).await.unwrap();
    let rows = [json!({"id": "text"})];
    place(&fixture.warehouse, &table, Replace("id:STRING".parse().unwrap()), &rows).await;

    assert_eq!(fixture.read(&table).await, rows);
    assert!(fixture.warehouse.get_table(&table).await.unwrap().primary_key().is_empty());
    assert!(fixture.connect().call(id_request(&stream, None, &[1])).await.is_err());
    assert_eq!(overtaken.publish(Txn::new()).await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn a_write_that_is_never_published_is_swept() {
    let fixture = Fixture::with_options(|options| options.orphan_grace = Duration::ZERO).await;
    let table = fixture.create_table("t", "text:STRING").await;
    let files = || fixture.directory.path().join("batches").read_dir().unwrap().count();
    let staged = async || {
        let mut staging = fixture.warehouse.stage(&table, Append).await.unwrap();
        let rows = batch(staging.schema(), &[json!({"text": "x".repeat(300_000)})]);
        staging.write(rows).await.map(|()| staging).unwrap()
    };
    staged().await.discard().await.unwrap();
    assert_eq!(files(), 0);

    let mut forgotten = staged().await;
    assert_eq!((files(), forgotten.rows()), (1, 1));
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().abandoned_writes, 1);
    assert_eq!(files(), 0);
    assert_eq!(forgotten.publish(Txn::new()).await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn a_partition_is_named_in_its_tables_unit_and_takes_only_its_own_rows() {
    let fixture = Fixture::new().await;
    let times = ["2023-12-31T23", "2024-02-28T23", "2024-02-29T23", "2024-03-01T00"];
    let rows = times.map(|time| json!({"at": format!("{time}:00:00Z")}));
    let cases = [
        ("YEAR", "2024", 1..4),
        ("MONTH", "202402", 1..3),
        ("DAY", "20240229", 2..3),
        ("HOUR", "2024030100", 3..4),
    ];
    for (unit, decorator, inside) in cases {
        let table =
            partitioned(&fixture, "at:TIMESTAMP", json!({"type": unit, "field": "at"})).await;
        let stage = |name: &str| fixture.warehouse.stage(&table, ReplacePartition(name.into()));
        for wrong in ["", "20240", "20241301", "2024é", &format!("{decorator}01")] {
            assert_eq!(stage(wrong).await.err().unwrap().code(), Code::InvalidArgument);
        }
        let mut staging = stage(decorator).await.unwrap();
        assert!(staging.write(batch(staging.schema(), &rows)).await.is_err());

        fixture.append(&table, &rows).await;
        assert!(staging.publish(Txn::new()).await.unwrap());
        assert_eq!(
            fixture.read(&table).await,
            [&rows[..inside.start], &rows[inside.end..]].concat()
        );
    }
}

#[tokio::test]
async fn by_ingestion_time_rows_belong_to_the_partition_they_were_written_to() {
    let fixture = Fixture::with_options(|options| options.retention = Duration::ZERO).await;
    let warehouse = &fixture.warehouse;
    let table = partitioned(&fixture, "id:INT64", json!({"type": "YEAR"})).await;
    let year = || jiff::Timestamp::now().strftime("%Y").to_string();
    let first_year = year();
    fixture.append(&table, &ids([1])).await;
    place(warehouse, &table, AppendToPartition("2001".into()), &ids([2])).await;
    place(warehouse, &table, AppendToPartition("2002".into()), &ids([3])).await;
    warehouse.upkeep().await.unwrap();

    place(warehouse, &table, ReplacePartition("2001".into()), &ids([4])).await;
    assert_eq!(fixture.read(&table).await, ids([1, 3, 4]));
    for year in [first_year, year()] {
        place(warehouse, &table, ReplacePartition(year), &[]).await;
    }
    assert_eq!(warehouse.upkeep().await.unwrap().dropped_rows, 2);
    assert_eq!(fixture.read(&table).await, ids([3, 4]));
    assert_eq!(warehouse.get_table(&table).await.unwrap().rows, Some(2));
}

#[tokio::test]
async fn a_scan_gives_any_columns_in_any_order_from_an_offset() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "a:INT64,b:INT64,c:INT64").await;
    let rows: Vec<_> = (0..5).map(|n| json!({"a": n, "b": 10 * n, "c": n % 2})).collect();
    fixture.append(&table, &rows).await;
    let snapshot = fixture.warehouse.snapshot(&table, None).await.unwrap();
    let predicate = Predicate::compile(&parse_expr("c = 0").unwrap(), &snapshot.shape.schema);
    let predicate = Some(Arc::new(predicate.unwrap()));
    let scan = async |columns: &Schema| {
        let selection = Selection { columns: columns.clone(), predicate: predicate.clone() };
        let scan = fixture.warehouse.scan(snapshot.clone(), selection, snapshot.positions(), 1);
        scan.await.unwrap().next().await.unwrap().unwrap()
    };
    let columns = "b:INT64,a:INT64".parse().unwrap();
    let expected = [json!({"b": 20, "a": 2}), json!({"b": 40, "a": 4})];
    assert_eq!(to_json(&columns, &scan(&columns).await), expected);
    assert_eq!(scan(&Schema::default()).await.num_rows(), 2);
}
