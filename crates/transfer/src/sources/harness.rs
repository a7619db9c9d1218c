//! Attempts at runs without a service, which tests can cut off at any save.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowonce::testing::TestWarehouse;
use rowonce_client::{CheckpointError, Checkpoints, MemoryCheckpoints};
use rowonce_transport::{Dataset, async_trait};
use rowonce_wire::DatasetName;
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::source::{Failure, Params, Run, Source};

/// A config whose tables go to the dataset `d`.
pub(super) struct Config {
    pub(super) warehouse: TestWarehouse,
    pub(super) params: Value,
    /// Whether an attempt finds its run cancelled.
    pub(super) is_stopped: bool,
    source: Box<dyn Source>,
    dataset: DatasetName,
    /// The config's, and then each run's.
    states: [MemoryCheckpoints; 8],
}

/// Stands still for good just before or just after a save, as a killed process does.
#[derive(Default)]
struct Fuse {
    /// The save that fails instead, counted down to.
    failing: Option<AtomicUsize>,
    steps_left: AtomicUsize,
    blown: Notify,
}

struct Fused(MemoryCheckpoints, Arc<Fuse>);

impl Config {
    pub(super) async fn new(source: impl Source, params: Value) -> Self {
        let warehouse = TestWarehouse::new().await.unwrap();
        let dataset = DatasetName::new(warehouse.client().project(), "d").unwrap();
        warehouse.client().create_dataset(&Dataset::new(dataset.clone())).await.unwrap();
        Self {
            warehouse,
            params,
            is_stopped: false,
            source: Box::new(source),
            dataset,
            states: <_>::default(),
        }
    }

    /// An attempt at the run with this number, from 1. It returns the log.
    pub(super) async fn run(&self, number: usize) -> Result<String, Failure> {
        self.run_for(number, usize::MAX).await.unwrap()
    }

    /// `None` if it was cut off after so many steps.
    pub(super) async fn run_for(
        &self,
        number: usize,
        steps: usize,
    ) -> Option<Result<String, Failure>> {
        self.attempt(number, Arc::new(Fuse { steps_left: steps.into(), ..Fuse::default() })).await
    }

    /// The last attempt at the first run, in which the store fails after so many saves, once.
    /// `None` if it has fewer.
    pub(super) async fn run_out(&self, saves: usize) -> Option<Result<String, Failure>> {
        let (failing, steps_left) = (Some(saves.into()), usize::MAX.into());
        let fuse = Arc::new(Fuse { failing, steps_left, ..Fuse::default() });
        let outcome = self.attempt(1, fuse.clone()).await;
        outcome.filter(|_| fuse.failing.as_ref().unwrap().load(Ordering::SeqCst) > saves)
    }

    async fn attempt(&self, number: usize, fuse: Arc<Fuse>) -> Option<Result<String, Failure>> {
        let fused = |at: usize| Arc::new(Fused(self.states[at].clone(), fuse.clone()));
        let (_keep, stop) = watch::channel(self.is_stopped);
        let run = Run(Arc::new(crate::source::Attempt {
            name: format!("runs/{number}"),
            run_time: jiff::Timestamp::UNIX_EPOCH,
            client: (*self.warehouse.client()).clone(),
            dataset: self.dataset.clone(),
            params: Params::from(self.params.as_object().unwrap().clone()),
            credentials: None,
            state: fused(number),
            config_state: fused(0),
            is_last: fuse.failing.is_some(),
            stop,
            news: <_>::default(),
        }));
        let outcome = tokio::select! {
            outcome = self.source.run(&run) => outcome,
            () = fuse.blown.notified() => return None,
        };
        let news = run.0.news.lock();
        Some(outcome.map(|()| news.messages.iter().map(|(.., text)| format!("{text}\n")).collect()))
    }

    /// One column of a table in `d`, sorted and with spaces between.
    pub(super) async fn column(&self, table: &str, column: &str) -> String {
        let rows = self.warehouse.rows(&format!("d.{table}")).await.unwrap();
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let mut values: Vec<_> = rows.iter().map(|row| text(&row[column])).collect();
        values.sort();
        values.join(" ")
    }

    pub(super) async fn tables(&self) -> Vec<String> {
        let tables = self.warehouse.client().tables("d").await.unwrap();
        tables.iter().map(|table| table.id().into()).collect()
    }
}

impl Fuse {
    async fn step(&self) {
        let less = |steps: usize| steps.checked_sub(1);
        if self.steps_left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, less).is_err() {
            self.blown.notify_one();
            std::future::pending().await
        }
    }
}

#[async_trait]
impl Checkpoints for Fused {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        self.0.get(key).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        self.0.list(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        if self.1.failing.as_ref().is_some_and(|left| left.fetch_sub(1, Ordering::SeqCst) == 0) {
            return Err("the store is down".into());
        }
        self.1.step().await;
        let swapped = self.0.compare_and_swap(key, expected, new).await;
        self.1.step().await;
        swapped
    }
}
