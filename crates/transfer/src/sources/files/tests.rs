//! Runs that are cut off just before and just after every save.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::{Files, Reach, TABLE};
use crate::sources::harness::Config;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Then {
    Resumed,
    Cancelled,
    /// The run is given up, and the next one follows.
    Skipped,
}

/// A first run loads 1. The second, which is cut off, brings 2 and 3.
async fn cut_at_every_step(table: &str, disposition: &str, deletes: bool, whole: &str) {
    // Two steps lie between two saves, so each saved state meets two of these.
    for (steps, then) in
        [Then::Resumed, Then::Cancelled, Then::Skipped].into_iter().cycle().enumerate()
    {
        let root = TempDir::new().unwrap();
        let put = |id: u8| fs::write(root.path().join(format!("{id}.csv")), format!("id\n{id}"));
        let params = json!({
            TABLE: table, "data_path": "*.csv", "skip_leading_rows": 1,
            "write_disposition": disposition, "delete_source_files": deletes,
        });
        let source = Files::Local(Reach::Root(root.path().canonicalize().unwrap()));
        let mut config = Config::new(source, params).await;
        put(1).unwrap();
        config.run(1).await.unwrap();
        put(2).and(put(3)).unwrap();
        if let Some(ended) = config.run_for(2, steps).await {
            assert!(ended.is_ok() && steps > 8, "{ended:?} after {steps} steps");
            break;
        }

        let case = format!("{then:?} after {steps} steps");
        if then != Then::Skipped {
            config.is_stopped = then == Then::Cancelled;
            let has_succeeded = config.run(2).await.is_ok();
            assert!(has_succeeded || config.is_stopped, "{case}");
            let rows = if has_succeeded { whole } else { "1" };
            assert_eq!(config.column("t", "id").await, rows, "{case}");
            assert_eq!(config.tables().await, ["t"], "{case}");
            config.is_stopped = false;
        }
        config.run(3).await.unwrap();
        assert_eq!(config.column("t", "id").await, whole, "{case}");
        assert_eq!(config.tables().await, ["t"], "{case}");
        let left = fs::read_dir(&root).unwrap().count();
        assert_eq!(left, if deletes { 0 } else { 3 }, "{case}");
    }
}

#[tokio::test]
async fn an_append_loads_each_file_once() {
    cut_at_every_step("t", "APPEND", false, "1 2 3").await;
}

#[tokio::test]
async fn an_append_to_a_partition_loads_each_file_before_it_deletes_it() {
    cut_at_every_step("t${run_date}", "APPEND", true, "1 2 3").await;
}

#[tokio::test]
async fn a_mirror_that_deletes_its_files_ends_with_all_their_rows() {
    cut_at_every_step("t", "MIRROR", true, "2 3").await;
}

/// Over a root that has `in/1.csv`.
async fn with_one_file(disposition: &str) -> (TempDir, Config) {
    let root = TempDir::new().unwrap();
    fs::create_dir(root.path().join("in")).unwrap();
    fs::write(root.path().join("in/1.csv"), "id\n1").unwrap();
    let params = json!({
        TABLE: "t", "data_path": "in/*", "skip_leading_rows": 1, "write_disposition": disposition,
    });
    let source = Files::Local(Reach::Root(root.path().canonicalize().unwrap()));
    (root, Config::new(source, params).await)
}

#[tokio::test]
async fn a_run_that_uses_up_its_attempts_leaves_no_table() {
    for disposition in ["APPEND", "MIRROR"] {
        let mut failures = 0;
        for saves in 0.. {
            let (_root, config) = with_one_file(disposition).await;
            let Some(outcome) = config.run_out(saves).await else { break };
            let tables = if outcome.is_ok() { &["t"][..] } else { &[] };
            assert_eq!(config.tables().await, tables, "{disposition}, {saves} saves: {outcome:?}");
            failures += usize::from(outcome.is_err());
            config.run(2).await.unwrap();
            assert_eq!(config.column("t", "id").await, "1", "{disposition}, {saves} saves");
        }
        assert!(failures >= 2);
    }
}

#[tokio::test]
async fn a_path_that_is_spelled_anew_loads_no_file_again() {
    let (root, mut config) = with_one_file("APPEND").await;
    let absolute = format!("{}/in/*", root.path().canonicalize().unwrap().display());
    for (number, path) in (1..).zip(["in/*", &absolute, "./in/*", "in/*.csv", &absolute]) {
        fs::write(root.path().join(format!("in/{number}.csv")), format!("id\n{number}")).unwrap();
        config.params["data_path"] = path.into();
        config.run(number).await.unwrap();
    }
    assert_eq!(config.column("t", "id").await, "1 2 3 4 5");
}

#[tokio::test]
async fn json_obeys_the_encoding_and_refuses_what_only_csv_obeys() {
    let (root, mut config) = with_one_file("APPEND").await;
    fs::write(root.path().join("a.json"), b"{\"s\":\"caf\xe9\"}").unwrap();
    config.params = json!({
        TABLE: "t", "data_path": "a.json", "encoding": "ISO_8859_1", "time_zone": "Europe/Berlin",
    });
    for (format, why) in [("", "a.json is none"), ("JSON", "file_format is JSON")] {
        config.params["file_format"] = format.into();
        let refusal = config.run(1).await.unwrap_err().to_string();
        assert!(refusal.contains("params.time_zone") && refusal.contains(why), "{refusal}");
    }
    config.params["time_zone"] = "UTC".into();
    config.run(2).await.unwrap();
    assert_eq!(config.column("t", "s").await, "café");
}

#[tokio::test]
async fn json_may_be_an_array_but_may_not_change_its_layout_late() {
    let (root, mut config) = with_one_file("APPEND").await;
    config.params = json!({ TABLE: "t", "data_path": "a.json", "file_format": "JSON" });
    let lines = format!("{{\"s\":\"{}\"}}\n", "x".repeat(1000)).repeat(1100);
    fs::write(root.path().join("a.json"), lines + "{\n\"s\":\"y\"\n}").unwrap();
    let refusal = config.run(1).await.unwrap_err().to_string();
    assert!(refusal.contains("line 1101") && refusal.contains("line of its own"), "{refusal}");
    fs::write(root.path().join("a.json"), "[{\"s\":\"y\"},\n{\"s\":\"z\"}]").unwrap();
    config.run(2).await.unwrap();
    assert_eq!(config.column("t", "s").await, "y z");
}
