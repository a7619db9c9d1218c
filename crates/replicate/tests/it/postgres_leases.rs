//! Datastream on a node of a cluster, which loses its leases in the middle of its operations.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::{Message, Name};
use rowonce::testing::TestWarehouse;
use rowonce::{CheckpointError, Checkpoints, ClientCalls, Code, MemoryCheckpoints, async_trait};
use rowonce_api::lease::{Lease, Leases};
use rowonce_api::reflect::from_json;
use rowonce_client::{Ledger, Swap};
use rowonce_replicate::datastream::{Datastream, SecretKey};
use rowonce_replicate::state::State;
use rowonce_testbed::Postgres;
use rowonce_wire::datastream::{
    CreateConnectionProfileRequest, CreateStreamRequest, DeleteConnectionProfileRequest,
    DeleteStreamRequest, GetStreamRequest, RunStreamRequest, Stream,
    UpdateConnectionProfileRequest, stream,
};
use rowonce_wire::longrunning::operation::Result as Outcome;
use rowonce_wire::longrunning::{GetOperationRequest, Operation};
use serde_json::{Value, json};

use crate::support::until;

const HERE: &str = "projects/local/locations/l";
const STREAM: &str = "projects/local/locations/l/streams/s";

type Checked<T> = Result<T, CheckpointError>;

struct Site {
    records: MemoryCheckpoints,
    warehouse: TestWarehouse,
    held: Mutex<HashSet<String>>,
    /// The next lock is lost after so many writes.
    next_lasts: Mutex<Option<usize>>,
    unguarded_writes: Mutex<Vec<String>>,
}

#[derive(Clone)]
struct Node(Arc<Site>);

struct Held {
    name: String,
    ledger: Arc<Guarded>,
}

struct Guarded {
    site: Arc<Site>,
    writes_left: Mutex<usize>,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_operation_that_has_lost_its_turn_writes_nothing_more() {
    let postgres = Postgres::builder().access_rule("host all all all trust").start();
    postgres.sql(
        "postgres",
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
         CREATE PUBLICATION p FOR ALL TABLES;
         SELECT pg_create_logical_replication_slot('s', 'pgoutput')",
    );
    let (records, held, next_lasts, unguarded_writes) = Default::default();
    let warehouse = TestWarehouse::new().await.unwrap();
    let site = Arc::new(Site { records, warehouse, held, next_lasts, unguarded_writes });
    let (node, client) = (Arc::new(Node(site.clone())), site.warehouse.client());
    client.create_table("d.other", &"id:INT64".parse().unwrap()).await.unwrap();
    let key = SecretKey::new(&"k".repeat(32)).unwrap();
    let api = Datastream::join(node.clone(), ClientCalls::clone(&client), key, node);
    create_stream(&api, &postgres).await;
    let state = State::new(Arc::new(site.records.clone()), STREAM);

    // The operation and STARTING are saved, and the first position is not.
    *site.next_lasts.lock() = Some(2);
    assert_eq!(change::<RunStreamRequest>(&api, json!({"name": STREAM})).await, Code::Aborted);
    until(async || {
        let stream: Stream = ask(&api, GetStreamRequest { name: STREAM.into() }).await;
        stream.state() == stream::State::NotStarted
    })
    .await;
    assert_eq!(state.stream().await, Ok(None));

    assert_eq!(change::<RunStreamRequest>(&api, json!({"name": STREAM})).await, Code::Ok);
    until(async || site.warehouse.rows("d.public_t").await.is_ok_and(|it| it.len() == 1)).await;
    // By the time it would erase the position, that may be a new stream's, which would copy again.
    *site.next_lasts.lock() = Some(2);
    assert_eq!(change::<DeleteStreamRequest>(&api, json!({"name": STREAM})).await, Code::Aborted);
    assert!(state.stream().await.unwrap().is_some());

    let profile = json!({"name": format!("{HERE}/connectionProfiles/d")});
    assert_eq!(change::<DeleteConnectionProfileRequest>(&api, profile).await, Code::Ok);
    create_stream(&api, &postgres).await;
    assert_eq!(state.stream().await, Ok(None));
    assert_eq!(*site.unguarded_writes.lock(), [""; 0]);
}

/// With its profiles, of which the source's may exist.
async fn create_stream(api: &Datastream, postgres: &Postgres) {
    let name = |id| format!("{HERE}/connectionProfiles/{id}");
    let login = json!({"hostname": "127.0.0.1", "port": postgres.port(), "database": "postgres",
        "username": Postgres::USER, "password": Postgres::PASSWORD});
    // The repeat of a request changes nothing.
    let source = json!({"parent": HERE, "connectionProfileId": "s",
        "requestId": "00000000-0000-4000-8000-000000000001",
        "connectionProfile": {"displayName": "s", "postgresqlProfile": login}});
    let destination = json!({"parent": HERE, "connectionProfileId": "d",
        "connectionProfile": {"displayName": "d", "bigqueryProfile": {}}});
    for profile in [source, destination] {
        assert_eq!(change::<CreateConnectionProfileRequest>(api, profile).await, Code::Ok);
    }
    let renamed = json!({"connectionProfile":
        {"name": name("d"), "displayName": "e", "bigqueryProfile": {}}});
    assert_eq!(change::<UpdateConnectionProfileRequest>(api, renamed).await, Code::Ok);
    let stream = json!({"parent": HERE, "streamId": "s", "force": true, "stream": {
        "displayName": "s", "backfillAll": {},
        "sourceConfig": {"sourceConnectionProfile": name("s"),
            "postgresqlSourceConfig": {"replicationSlot": "s", "publication": "p"}},
        "destinationConfig": {"destinationConnectionProfile": name("d"),
            "bigqueryDestinationConfig": {"dataFreshness": "0s", "appendOnly": {},
                "singleTargetDataset": {"datasetId": "local:d"}}}}});
    assert_eq!(change::<CreateStreamRequest>(api, stream).await, Code::Ok);
}

async fn ask<Q: Name, A: Message + Default>(api: &Datastream, request: Q) -> A {
    let answer = api.call(Q::NAME.trim_end_matches("Request"), request.encode_to_vec()).await;
    A::decode(&answer.unwrap()[..]).unwrap()
}

/// How the operation ends.
async fn change<Q: Name + Default>(api: &Datastream, request: Value) -> Code {
    let mut operation: Operation = ask(api, from_json::<Q>(request).unwrap()).await;
    until(async || {
        operation = ask(api, GetOperationRequest { name: operation.name.clone() }).await;
        operation.done
    })
    .await;
    match operation.result {
        Some(Outcome::Error(status)) => {
            eprintln!("{}: {status}", Q::NAME);
            status.code()
        }
        _ => Code::Ok,
    }
}

impl Node {
    fn take(&self, name: String) -> Option<Held> {
        let ledger = Arc::new(Guarded { site: self.0.clone(), writes_left: usize::MAX.into() });
        let is_free = self.0.held.lock().insert(name.clone());
        is_free.then(|| Held { name, ledger })
    }
}

#[async_trait]
impl Leases for Node {
    async fn acquire(&self, kind: &str, name: &str) -> rowonce_api::Result<Option<Box<dyn Lease>>> {
        Ok(self.take(format!("{kind}/{name}")).map(|held| Box::new(held) as _))
    }

    async fn lock(&self, kind: &str, name: &str) -> rowonce_api::Result<Option<Box<dyn Lease>>> {
        let held = self.take(format!("{kind}/{name}"));
        Ok(held.map(|held| {
            if let Some(writes) = self.0.next_lasts.lock().take() {
                *held.ledger.writes_left.lock() = writes;
            }
            Box::new(held) as _
        }))
    }

    async fn is_held(&self, kind: &str, name: &str) -> rowonce_api::Result<bool> {
        Ok(self.0.held.lock().contains(&format!("{kind}/{name}")))
    }
}

#[async_trait]
impl Checkpoints for Node {
    async fn get(&self, key: &str) -> Checked<Option<Vec<u8>>> {
        self.0.records.get(key).await
    }

    async fn list(&self, prefix: &str) -> Checked<Vec<String>> {
        self.0.records.list(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Checked<bool> {
        self.0.unguarded_writes.lock().push(key.into());
        self.0.records.compare_and_swap(key, old, new).await
    }
}

/// Like a frozen node, it does not hear of its loss.
#[async_trait]
impl Lease for Held {
    fn ledger(&self) -> Arc<dyn Ledger> {
        self.ledger.clone()
    }

    fn client(&self) -> ClientCalls {
        ClientCalls::clone(&self.ledger.site.warehouse.client())
    }

    async fn lost(&self) {
        std::future::pending().await
    }

    async fn unwanted(&self) {
        std::future::pending().await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.ledger.site.held.lock().remove(&self.name);
    }
}

#[async_trait]
impl Checkpoints for Guarded {
    async fn get(&self, key: &str) -> Checked<Option<Vec<u8>>> {
        self.site.records.get(key).await
    }

    async fn list(&self, prefix: &str) -> Checked<Vec<String>> {
        self.site.records.list(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Checked<bool> {
        self.swap_all(&[Swap::new(key, old, new)]).await
    }
}

#[async_trait]
impl Ledger for Guarded {
    async fn get_each(&self, keys: &[String]) -> Checked<Vec<Option<Vec<u8>>>> {
        self.site.records.get_each(keys).await
    }

    async fn page(&self, prefix: &str, after: &str, limit: u32) -> Checked<Vec<(String, Vec<u8>)>> {
        self.site.records.page(prefix, after, limit).await
    }

    async fn swap_all(&self, swaps: &[Swap]) -> Checked<bool> {
        {
            let mut left = self.writes_left.lock();
            *left = left.checked_sub(1).ok_or("the lease has gone")?;
        }
        self.site.records.swap_all(swaps).await
    }
}
