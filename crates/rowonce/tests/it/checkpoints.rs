//! One suite for every kind of `Checkpoints`.

use std::sync::Arc;

use rowonce::{CheckpointError, Checkpoints, FileCheckpoints, MemoryCheckpoints};
use tokio::sync::{Notify, watch};

use crate::*;

async fn conforms(checkpoints: impl Checkpoints + Clone) {
    let swap = async |key, old: Option<&str>, new: Option<&str>| {
        checkpoints
            .compare_and_swap(key, old.map(str::as_bytes), new.map(str::as_bytes))
            .await
            .unwrap()
    };
    assert!(swap("a/../ü", None, Some("")).await && swap("a/1", None, Some("1")).await);
    assert!(!swap("a/../ü", None, Some("x")).await && !swap("a/1", Some("2"), None).await);
    assert!(swap("b", None, Some("1")).await && swap("b", Some("1"), None).await);
    assert_eq!(checkpoints.get("b").await.unwrap(), None);
    assert_eq!(checkpoints.list("a/").await.unwrap(), ["a/../ü", "a/1"]);

    let mut racers = tokio::task::JoinSet::new();
    for racer in 0..8u8 {
        let checkpoints = checkpoints.clone();
        racers.spawn(async move {
            checkpoints.compare_and_swap("a/1", Some(b"1"), Some(&[racer])).await.unwrap()
        });
    }
    assert_eq!(racers.join_all().await.into_iter().filter(|&won| won).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_swaps_atomically() {
    let (folder, warehouse) = (tempfile::tempdir().unwrap(), TestWarehouse::new().await.unwrap());
    conforms(MemoryCheckpoints::new()).await;
    conforms(FileCheckpoints::new(folder.path().join("new"))).await;
    conforms(warehouse.store().clone()).await;
}

#[tokio::test]
async fn a_damaged_file_stops_the_writer_instead_of_restarting_the_source() {
    let (setup, folder) = (Setup::with_ids().await, tempfile::tempdir().unwrap());
    let open = || setup.writer().exactly_once(FileCheckpoints::new(folder.path()));
    open().await.unwrap().finish("100").await.unwrap();
    let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let file = files.into_iter().find(|path| path.extension().is_some_and(|it| it == "checkpoint"));
    let text = std::fs::read_to_string(file.as_ref().unwrap()).unwrap();
    std::fs::write(file.unwrap(), text.replace("epoch", "epic")).unwrap();
    let error = open().await.unwrap_err().to_string();
    assert!(error.contains("damaged"), "{error}");
}

/// Tells that a read has begun, and answers it when the gate opens.
struct Gated {
    state: MemoryCheckpoints,
    began: Arc<Notify>,
    gate: watch::Receiver<bool>,
}

#[rowonce::async_trait]
impl Checkpoints for Gated {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        self.began.notify_one();
        self.gate.clone().wait_for(|is_open| *is_open).await?;
        self.state.get(key).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        self.state.list(prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        self.state.compare_and_swap(key, old, new).await
    }
}

#[tokio::test]
async fn an_opening_that_was_given_up_does_not_take_over_later() {
    let (setup, state) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let (began, gate) = (Arc::new(Notify::new()), watch::Sender::new(false));
    let gated = Gated { state: state.clone(), began: began.clone(), gate: gate.subscribe() };
    tokio::select! {
        _ = setup.writer().exactly_once(gated) => panic!("it has opened without its state"),
        () = began.notified() => {}
    }
    let writer = setup.writer().exactly_once(state).await.unwrap();
    gate.send_replace(true);
    gate.closed().await;
    writer.finish("end").await.unwrap();
}
