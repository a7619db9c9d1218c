//! A job whose process dies, and after which nobody asks.

use std::time::{Duration, Instant};

use rowonce_store::Lease;
use rowonce_transport::JobApi;
use rowonce_warehouse::Warehouse;
use rowonce_wire::TableName;
use serde_json::json;

use crate::support::{Fixture, ids};

/// Leaves a TRUNCATE unfinished. The lease stands for that of its node, until that counts as dead.
async fn strand_a_job(fixture: &Fixture, table: &TableName) -> Lease {
    fixture.append(table, &ids([1])).await;
    let lease = fixture.store.join().await.unwrap().lock("jobs", "jobs/p/j").await.unwrap();
    let (store, options) = (fixture.store.clone(), fixture.options);
    let query = json!({"query": "TRUNCATE TABLE d.t", "useLegacySql": false});
    let job = json!({"jobReference": {"jobId": "j"}, "configuration": {"query": query}});
    let dying = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let node = store.join().await.unwrap();
            Warehouse::new(store, options).into_node(node).insert_job("p", &job).await.unwrap()
        })
    };
    assert_eq!(tokio::task::spawn_blocking(dying).await.unwrap()["status"]["state"], "RUNNING");
    lease.unwrap()
}

async fn await_truncation(fixture: &Fixture, table: &TableName) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !fixture.read(table).await.is_empty() {
        assert!(Instant::now() < deadline, "nobody has run the job");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(fixture.store.list("unfinished/", "", 1).await.unwrap(), []);
}

#[tokio::test]
async fn a_running_node_takes_it_up_once_its_lease_is_free() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let survivor = Warehouse::new(fixture.store.clone(), fixture.options);
    let survivor = survivor.into_node(fixture.store.join().await.unwrap());
    survivor.resume_jobs().await.unwrap();
    survivor.spawn_upkeep();
    let lease = strand_a_job(&fixture, &table).await;
    assert_eq!(fixture.read(&table).await, ids([1]));
    drop(lease);
    await_truncation(&fixture, &table).await;
}

#[tokio::test]
async fn a_lone_server_takes_it_up_when_it_starts() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    drop(strand_a_job(&fixture, &table).await);
    fixture.warehouse.resume_jobs().await.unwrap();
    await_truncation(&fixture, &table).await;
}
