//! Compaction and retention: alone, beside readers and other passes, and killed.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use futures_util::TryStreamExt;
use rowonce_store::{Slice, Store};
use rowonce_transport::{ReadApi, TableApi};
use rowonce_warehouse::{Options, Upkeep, Warehouse};
use rowonce_wire::storage::ReadRowsRequest;
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use crate::sessions::{Ask, read_session};
use crate::support::{Fixture, id_request, ids, outcome};

const BULKY: &str = "id:INT64,text:STRING";
const VICTIM_STORE: &str = "ROWONCE_TEST_VICTIM_STORE";

/// From about 270 rows on, a batch has a file of its own, compressed or not.
pub(crate) fn bulky_rows(ids: Range<u64>) -> Vec<Value> {
    let row = |id| {
        let mut random = fastrand::Rng::with_seed(id);
        json!({"id": id, "text": (0..1000).map(|_| random.alphanumeric()).collect::<String>()})
    };
    ids.map(row).collect()
}

pub(crate) fn batch_files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory.join("batches")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn upserts(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut().for_each(|row| row["_CHANGE_TYPE"] = "UPSERT".into());
    rows
}

fn forgetful(options: &mut Options) {
    (options.retention, options.orphan_grace) = (Duration::ZERO, Duration::ZERO);
}

/// The log of the store's only table.
async fn slices(store: &Store) -> Vec<Slice> {
    let record = store.list("tables/", "", 1).await.unwrap().remove(0);
    let table: Value = serde_json::from_slice(&record.value).unwrap();
    store.read_log(table["id"].as_str().unwrap(), 0..u64::MAX, u32::MAX).await.unwrap()
}

async fn append_singly(fixture: &Fixture, table: &TableName, ids: Range<i64>) {
    let mut connection = fixture.connect();
    ids.clone().for_each(|id| connection.send(id_request(&table.default_stream(), None, &[id])));
    for _ in ids {
        outcome(connection.receive().await.unwrap()).unwrap();
    }
}

#[tokio::test]
async fn one_row_appends_end_in_a_few_batches() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    for round in 0..40 {
        append_singly(&fixture, &table, round * 50..(round + 1) * 50).await;
        fixture.warehouse.upkeep().await.unwrap();
        assert!(slices(&fixture.store).await.len() <= 10);
    }
    assert_eq!(fixture.warehouse.upkeep().await.unwrap(), Upkeep::default());
    assert!(fixture.restart().await.read(&table).await == ids(0..2000));
}

#[tokio::test]
async fn background_upkeep_compacts_a_crowd_and_ends_with_the_warehouse() {
    let fixture = Fixture::new().await;
    let (table, task) =
        (fixture.create_table("t", "id:INT64").await, fixture.warehouse.spawn_upkeep());
    // The second round comes after the first full pass, so a commit has to wake the task.
    for ids in [0..600, 600..1500] {
        append_singly(&fixture, &table, ids).await;
        while slices(&fixture.store).await.iter().filter(|it| it.weight.is_none()).count() >= 512 {}
    }
    assert!(fixture.read(&table).await == ids(0..1500));
    drop(fixture.warehouse);
    task.await.unwrap();
}

#[tokio::test]
async fn replaced_rows_stay_for_the_retention_and_tombstones_for_good() {
    let mut fixture = Fixture::new().await;
    let table = fixture.create_keyed_table("t", "id:INT64", &["id"]).await;
    let change = |id: i64, kind: &str, number: &str| -> Value {
        json!({"id": id, "_CHANGE_TYPE": kind, "_CHANGE_SEQUENCE_NUMBER": number})
    };
    fixture.append_changes(&table, &[change(1, "UPSERT", "1"), change(2, "UPSERT", "1")]).await;
    let pinned = Ask::default().open(&fixture.warehouse, &table).await.unwrap();
    fixture.append_changes(&table, &[change(1, "DELETE", "A/1")]).await;
    let columns = fixture.schema(&table).await;
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().dropped_rows, 0);
    assert_eq!(read_session(&fixture.warehouse, &pinned, &columns).await.unwrap(), ids([1, 2]));

    forgetful(&mut fixture.options);
    let done = Warehouse::new(fixture.store.clone(), fixture.options).upkeep().await.unwrap();
    assert_eq!(done.dropped_rows, 1);
    let status = read_session(&fixture.warehouse, &pinned, &columns).await.unwrap_err();
    assert!(status.code() == Code::FailedPrecondition && status.message.contains("retention"));
    fixture.append_changes(&table, &[change(1, "UPSERT", "A")]).await;
    assert_eq!(fixture.read(&table).await, ids([2]));
}

#[tokio::test]
async fn a_damaged_table_is_reported_and_holds_up_no_other() {
    let fixture = Fixture::new().await;
    let (damaged, sound) =
        (fixture.create_table("a", BULKY).await, fixture.create_table("b", BULKY).await);
    fixture.append(&damaged, &bulky_rows(0..300)).await;
    fs::remove_file(&batch_files(fixture.directory.path())[0]).unwrap();
    fixture.append(&sound, &bulky_rows(0..300)).await;

    assert_eq!(fixture.warehouse.upkeep().await.unwrap_err().code(), Code::DataLoss);
    assert!(fs::read(&batch_files(fixture.directory.path())[0]).unwrap().starts_with(b"PAR1"));
    let session = Ask::default().open(&fixture.warehouse, &damaged).await.unwrap();
    let read = read_session(&fixture.warehouse, &session, &BULKY.parse().unwrap()).await;
    assert_eq!(read.unwrap_err().code(), Code::DataLoss);
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_and_rival_passes_do_not_disturb_each_other() {
    let fixture = Fixture::new().await;
    let (table, is_over) = (fixture.create_table("t", BULKY).await, AtomicBool::new(false));
    let all = bulky_rows(0..2400);
    let write = async {
        for rows in all.chunks(300) {
            fixture.append(&table, &rows[..290]).await;
            for row in rows[290..].chunks(1) {
                fixture.append(&table, row).await;
            }
        }
        is_over.store(true, Ordering::Relaxed);
    };
    let tend = async || {
        let store = Store::open(fixture.directory.path()).await.unwrap();
        let rival = Warehouse::new(store, fixture.options);
        while !is_over.load(Ordering::Relaxed) {
            rival.upkeep().await.unwrap();
        }
    };
    let read = async {
        while !is_over.load(Ordering::Relaxed) {
            let rows = fixture.read(&table).await;
            assert!(rows == all[..rows.len()]);
        }
    };
    tokio::join!(write, tend(), tend(), read);
    assert!(fixture.read(&table).await == all);
}

#[tokio::test]
async fn a_reader_finds_its_place_when_its_next_batch_has_been_compacted() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", BULKY).await;
    for first in [0, 600, 1200] {
        fixture.append(&table, &bulky_rows(first..first + 600)).await;
    }
    let mut session = Ask::default().open(&fixture.warehouse, &table).await.unwrap();
    let request = ReadRowsRequest { read_stream: session.streams.remove(0).name, offset: 0 };
    let mut responses = fixture.warehouse.read_rows(request);
    assert_eq!(responses.try_next().await.unwrap().unwrap().row_count, 600);
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().compactions, 1);
    let rest: Vec<_> = responses.map_ok(|response| response.row_count).try_collect().await.unwrap();
    assert_eq!(rest.iter().sum::<i64>(), 1200);
}

/// Runs itself as the victim, which says whenever it has committed or its files have changed.
#[tokio::test(flavor = "multi_thread")]
async fn a_pass_may_be_killed_at_any_moment() {
    if let Some(directory) = env::var_os(VICTIM_STORE) {
        return be_victim(directory.as_ref()).await;
    }
    let fixture = Fixture::with_options(forgetful).await;
    let table = fixture.create_keyed_table("t", BULKY, &["id"]).await;
    let (mut random, mut expected) = (fastrand::Rng::with_seed(7), Vec::<Value>::new());
    for _ in 0..12 {
        let first = random.u64(0..600);
        let rows = bulky_rows(first..first + 300);
        expected.retain(|row| !(first..first + 300).contains(&row["id"].as_u64().unwrap()));
        expected.extend(rows.clone());
        fixture.append_changes(&table, &upserts(rows)).await;

        let mut victim = Command::new(env::current_exe().unwrap())
            .args(["--exact", "upkeep::a_pass_may_be_killed_at_any_moment", "--nocapture"])
            .env(VICTIM_STORE, fixture.directory.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
        let steps =
            said.by_ref().take_while(|line| line != "done").filter(|it| it.ends_with("step"));
        assert!(steps.take(random.usize(1..=7)).count() > 0, "the victim never began");
        victim.kill().unwrap();
        victim.wait().unwrap();
        assert!(fixture.read(&table).await == expected);
    }
    fixture.warehouse.upkeep().await.unwrap();
    assert!(fixture.read(&table).await == expected);
    assert_eq!(
        fixture.warehouse.get_table(&table).await.unwrap().rows,
        Some(expected.len() as u64)
    );
    let in_files =
        slices(&fixture.store).await.into_iter().filter(|it| it.batch_bytes >= 256 << 10);
    assert_eq!(batch_files(fixture.directory.path()).len(), in_files.count());
}

async fn be_victim(directory: &Path) {
    let (store, mut options) = (Store::open(directory).await.unwrap(), Options::default());
    forgetful(&mut options);
    let warehouse = Warehouse::new(store.clone(), options);
    let (pass, mut seen) = (tokio::spawn(async move { warehouse.upkeep().await }), None);
    while !pass.is_finished() {
        let state = Some((store.groups_committed(), batch_files(directory)));
        if state != seen {
            println!("step");
            seen = state;
        }
        std::thread::yield_now();
    }
    pass.await.unwrap().unwrap();
    println!("step\ndone");
}
