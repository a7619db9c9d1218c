use std::fs;

use rowonce_store::{Error, Store, Txn};
use tempfile::TempDir;

use crate::{batch_files, commit, new_store, publish, read, stage};

pub(crate) fn tamper(directory: &TempDir, sql: &str) {
    let db = rusqlite::Connection::open(directory.path().join("store.sqlite")).unwrap();
    assert_eq!(db.execute(sql, []).unwrap(), 1, "{sql}");
}

#[tokio::test]
async fn damage_in_the_database_is_an_error_never_a_gap() {
    for sql in [
        "UPDATE batches SET body = CAST('dXf' AS BLOB) WHERE first_row = 3",
        "DELETE FROM batches WHERE first_row = 3",
        "DELETE FROM batches WHERE first_row = 6",
        "DELETE FROM entries WHERE first_row = 3",
        "DELETE FROM entries WHERE first_row = 6",
    ] {
        let (store, directory) = new_store().await;
        for (first_row, rows) in [(0, "abc"), (3, "def"), (6, "ghi")] {
            stage(&store, "s", first_row, rows).await;
            publish(&store, "s", first_row..first_row + 3).await;
        }
        tamper(&directory, sql);
        assert!(matches!(read(&store, 0).await, Err(Error::Damaged { .. })), "{sql}");
    }
}

#[tokio::test]
async fn a_changed_cut_or_missing_file_is_named() {
    let (store, directory) = new_store().await;
    let mut bytes = vec![7; 2 << 20];
    stage(&store, "s", 0, bytes.clone()).await;
    publish(&store, "s", 0..1).await;
    let file = batch_files(&directory).remove(0);
    let assert_named = async || {
        let message = read(&store, 0).await.unwrap_err().to_string();
        assert!(message.contains(file.file_name().unwrap().to_str().unwrap()), "{message}");
    };
    fs::write(&file, &bytes[1..]).unwrap();
    assert_named().await;
    bytes[12345] = 6;
    fs::write(&file, &bytes).unwrap();
    assert_named().await;
    fs::remove_file(&file).unwrap();
    assert_named().await;
}

#[tokio::test]
async fn a_changed_record_is_an_error() {
    let (store, directory) = new_store().await;
    let _ = commit(&store, |txn| txn.put("a", "1")).await;
    tamper(&directory, "UPDATE records SET value = CAST('2' AS BLOB)");
    assert!(matches!(store.get("a").await, Err(Error::Damaged { .. })));
}

#[tokio::test]
async fn a_newer_format_is_refused_also_by_an_open_store() {
    let (store, directory) = new_store().await;
    tamper(&directory, "UPDATE meta SET value = 2 WHERE name = 'format'");
    let refusal = Error::NewerFormat { place: directory.path().display().to_string(), found: 2 };
    assert_eq!(Store::open(directory.path()).await.err(), Some(refusal.clone()));
    assert_eq!(store.commit(Txn::new()).await, Err(refusal));
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_alone() {
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("store.sqlite");
    fs::write(&file, [b'x'; 5000]).unwrap();
    assert!(matches!(Store::open(directory.path()).await, Err(Error::Damaged { .. })));
    assert_eq!(fs::read(file).unwrap(), [b'x'; 5000]);
}
