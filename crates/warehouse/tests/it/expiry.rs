//! What ends with time, and the settings that say so.

use std::time::Duration;

use rowonce_transport::{Settings, Table, TableApi};
use rowonce_warehouse::Warehouse;
use rowonce_wire::Code;
use rowonce_wire::storage::write_stream::Type as StreamType;
use serde_json::{Value, json};

use crate::sessions::{Ask, read_session};
use crate::support::{Fixture, dataset, ids, request, table_name};
use crate::upkeep::{batch_files, bulky_rows};

fn settings(value: Value) -> Settings {
    serde_json::from_value(value).unwrap()
}

#[tokio::test]
async fn an_expired_table_is_gone_at_once_and_its_files_with_upkeep() {
    let fixture = Fixture::new().await;
    let (warehouse, past) = (&fixture.warehouse, settings(json!({"expirationTime": 1})));
    for id in ["again", "gone"] {
        let table = fixture.create_table(id, "id:INT64,text:STRING").await;
        fixture.append(&table, &bulky_rows(0..300)).await;
        warehouse.patch_table(&table, &past, None).await.unwrap();
        assert_eq!(warehouse.get_table(&table).await.unwrap_err().code(), Code::NotFound);
    }
    assert!(warehouse.list_tables(&dataset(), "").await.unwrap().items.is_empty());

    let again = fixture.create_table("again", "id:INT64").await;
    assert!(fixture.read(&again).await.is_empty());
    assert_eq!(warehouse.upkeep().await.unwrap().expired_tables, 1);
    assert!(batch_files(fixture.directory.path()).is_empty());
}

#[tokio::test]
async fn a_new_table_takes_its_datasets_default_expiration() {
    let fixture = Fixture::new().await;
    let warehouse = &fixture.warehouse;
    let hour = settings(json!({"defaultTableExpirationMs": "3600000"}));
    warehouse.patch_dataset(&dataset(), &hour, None).await.unwrap();
    let table = warehouse.get_table(&fixture.create_table("t", "id:INT64").await).await.unwrap();
    let expected = table.created_millis.unwrap() + 3_600_000;
    assert_eq!(table.settings["expirationTime"], expected.to_string());

    let patch = async |value| {
        warehouse.patch_table(&table.name, &settings(json!({"expirationTime": value})), None).await
    };
    assert_eq!(patch(json!("soon")).await.unwrap_err().code(), Code::InvalidArgument);
    assert!(!patch(Value::Null).await.unwrap().settings.contains_key("expirationTime"));
}

#[tokio::test]
async fn etags_follow_settings_and_not_rows() {
    let fixture = Fixture::new().await;
    let (warehouse, patch) = (&fixture.warehouse, settings(json!({"description": "new"})));
    let etag = warehouse.get_dataset(&dataset()).await.unwrap().settings["etag"].clone();
    warehouse.patch_dataset(&dataset(), &patch, etag.as_str()).await.unwrap();
    let stale = warehouse.patch_dataset(&dataset(), &patch, etag.as_str()).await;
    assert_eq!(stale.unwrap_err().code(), Code::Aborted);

    let table = fixture.create_keyed_table("t", "id:INT64", &["id"]).await;
    let etag = warehouse.get_table(&table).await.unwrap().etag;
    fixture.append_changes(&table, &[json!({"id": 1, "_CHANGE_TYPE": "UPSERT"})]).await;
    warehouse.patch_table(&table, &patch, etag.as_deref()).await.unwrap();
    let stale = warehouse.patch_table(&table, &patch, etag.as_deref()).await;
    assert_eq!(stale.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn partitioning_and_clustering_are_kept_and_echoed() {
    let fixture = Fixture::new().await;
    let mut table = Table::new(table_name("t"), "id:INT64,day:DATE".parse().unwrap());
    table.settings = settings(json!({"timePartitioning": {"type": "DAY", "field": "id"}}));
    let refused = fixture.warehouse.create_table(&table).await;
    assert_eq!(refused.unwrap_err().code(), Code::InvalidArgument);

    table.settings = settings(json!({
        "timePartitioning": {"type": "MONTH", "field": "day"},
        "clustering": {"fields": ["id"]},
        "requirePartitionFilter": false,
    }));
    fixture.warehouse.create_table(&table).await.unwrap();
    let echoed = fixture.restart().await.warehouse.get_table(&table.name).await.unwrap().settings;
    assert!(table.settings.iter().all(|(name, value)| echoed[name] == *value));
}

#[tokio::test]
async fn an_expired_stream_leaves_only_its_published_rows() {
    let mut fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64,text:STRING").await;
    for kind in [StreamType::Pending, StreamType::Committed] {
        let stream = fixture.create_stream(&table, kind).await;
        let append = request(&stream, "id:INT64,text:STRING", &bulky_rows(0..300));
        fixture.connect().append(append).await.unwrap();
    }
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().expired_streams, 0);
    assert_eq!(batch_files(fixture.directory.path()).len(), 2);

    fixture.options.stream_expiry = Some(Duration::ZERO);
    let impatient = Warehouse::new(fixture.store.clone(), fixture.options);
    assert_eq!(impatient.upkeep().await.unwrap().expired_streams, 2);
    assert_eq!(batch_files(fixture.directory.path()).len(), 1);
    assert!(fixture.read(&table).await == bulky_rows(0..300));
}

#[tokio::test]
async fn an_expired_session_is_refused_and_removed() {
    let fixture = Fixture::with_options(|options| options.session_expiry = Duration::ZERO).await;
    let table = fixture.create_table("t", "id:INT64").await;
    fixture.append(&table, &ids([1])).await;
    for restriction in ["", &format!("id IN ({}1)", "1,".repeat(1000))] {
        let session = Ask { restriction, ..Ask::default() }.open(&fixture.warehouse, &table).await;
        let read = read_session(&fixture.warehouse, &session.unwrap(), &Default::default()).await;
        assert_eq!(read.unwrap_err().code(), Code::FailedPrecondition);
    }
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().expired_sessions, 1);
}
