//! A stream from any source into a warehouse of its own.

use std::sync::Arc;
use std::time::Duration;

use rowonce::MemoryCheckpoints;
use rowonce::testing::TestWarehouse;
use rowonce_replicate::source::{Source, TableId};
use rowonce_replicate::state::{Object, State};
use rowonce_replicate::{Datasets, Failure, Mode, Replicator, Spec, Until, verify};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);

/// Its tables are `d.SCHEMA_TABLE`.
pub(crate) struct Rig {
    pub(crate) warehouse: TestWarehouse,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) spec: Spec,
    checkpoints: MemoryCheckpoints,
}

impl Rig {
    pub(crate) async fn new(source: impl Source, mode: Mode) -> Self {
        let mut spec = Spec::new("test", Datasets::Single("d".into()));
        (spec.mode, spec.save_backfills_every) = (mode, Duration::ZERO);
        let warehouse = TestWarehouse::new().await.unwrap();
        Self { warehouse, source: Arc::new(source), spec, checkpoints: MemoryCheckpoints::new() }
    }

    pub(crate) fn replicator(&self) -> Replicator {
        let (client, checkpoints) = ((*self.warehouse.client()).clone(), self.checkpoints.clone());
        Replicator::new(client, Arc::new(checkpoints), self.source.clone(), self.spec.clone())
    }

    pub(crate) fn state(&self) -> State {
        self.replicator().state().clone()
    }

    /// Runs the stream until it has caught up.
    pub(crate) async fn try_sync(&self) -> Result<(), Failure> {
        let replicator = self.replicator();
        let run = replicator.run(Until::CaughtUp, std::future::pending());
        tokio::time::timeout(PATIENCE, run).await.expect("the stream never catches up")
    }

    pub(crate) async fn sync(&self) {
        self.try_sync().await.unwrap();
    }

    /// Runs the stream for as long as `during` takes, and then cuts it off.
    pub(crate) async fn while_running<T>(&self, during: impl AsyncFnOnce(&Replicator) -> T) -> T {
        let replicator = self.replicator();
        tokio::select! {
            ended = replicator.run(Until::Stopped, std::future::pending()) => panic!("{ended:?}"),
            outcome = during(&replicator) => outcome,
        }
    }

    /// With `datastream_metadata`, in the order of their commits.
    pub(crate) async fn raw_rows(&self, table: &str) -> Vec<Value> {
        self.warehouse.rows(&format!("d.{table}")).await.unwrap()
    }

    /// Without `datastream_metadata`, in the order of their JSON. None if there is no such table.
    pub(crate) async fn rows(&self, table: &str) -> Vec<Value> {
        let mut rows = self.warehouse.rows(&format!("d.{table}")).await.unwrap_or_default();
        for row in &mut rows {
            row.as_object_mut().unwrap().remove("datastream_metadata");
        }
        rows.sort_by_key(Value::to_string);
        rows
    }

    pub(crate) async fn object(&self, schema: &str, table: &str) -> Object {
        self.state().object(&Object::id_of(&TableId::new(schema, table))).await.unwrap().unwrap()
    }

    /// Checks that there are tables, and that each equals its source.
    pub(crate) async fn assert_equal(&self) {
        let client = self.warehouse.client();
        let tables = verify(&client, &*self.source, &self.spec, 5).await.unwrap();
        assert!(!tables.is_empty() && tables.iter().all(|it| it.is_equal()), "{tables:#?}");
    }
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("the condition never holds");
}
