//! `load --key`, and kills of the loads that do not end in one commit.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::crash::seeds;
use crate::support::{Folder, Running, bulky_csv, lines};

fn pairs(folder: &Folder, table: &str) -> Vec<(i64, Value)> {
    let rows = lines(&folder.ok(&format!("cat {table}")));
    let mut pairs: Vec<_> =
        rows.iter().map(|row| (row["id"].as_i64().unwrap(), row["v"].clone())).collect();
    pairs.sort_by_key(|(id, _)| *id);
    pairs
}

/// Kills a load some way behind its first checkpoint.
fn kill(folder: &Folder, load: &str, rng: &mut fastrand::Rng) {
    let mut command = folder.command(&format!("{load} --checkpoint-interval 0 --verbose"));
    let mut load = Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut notes = BufReader::new(load.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    notes.find(|note| note.starts_with("Saved") || note.starts_with("Resuming"));
    std::thread::sleep(Duration::from_micros(rng.u64(0..1 << 18) >> rng.u8(0..6)));
}

#[test]
fn the_last_row_of_a_key_wins_within_a_load_and_among_loads() {
    let folder = Folder::with("a.csv", "id,v\n1,a\n2,a\n1,b\n");
    folder.write("b.ndjson", "{\"id\":3,\"v\":\"c\"}\n{\"id\":1}\n");
    let server = folder.serve();
    for to in ["--to local".into(), format!("--to {}", server.url)] {
        let load = |words: &str| folder.counts(&format!("load d.t {words} --key id {to}"))[1];
        let rows = || pairs(&folder, &format!("d.t {to}"));
        assert_eq!(load("a.csv"), 3);
        assert_eq!(rows(), [(1, json!("b")), (2, json!("a"))]);
        assert_eq!([load("b.ndjson"), load("a.csv")], [2, 0]);
        assert_eq!(rows(), [(1, json!(null)), (2, json!("a")), (3, json!("c"))]);
        assert_eq!(load("a.csv --again"), 3);
        assert_eq!(rows()[0], (1, json!("b")));
        assert_eq!([load("a.csv --replace"), load("a.csv --replace")], [3, 0]);
        assert_eq!(rows(), [(1, json!("b")), (2, json!("a"))]);
        assert_eq!(load("b.ndjson --again"), 2);
        assert_eq!(rows(), [(1, json!(null)), (2, json!("a")), (3, json!("c"))]);
    }
    let key = &folder.json("show d.t")["tableConstraints"]["primaryKey"]["columns"];
    assert_eq!(key, &json!(["id"]));
}

#[test]
fn a_bad_record_or_a_wrong_key_changes_nothing() {
    let folder = Folder::with("a.csv", "id,v\n1,a\n");
    let good = format!("1,{}\n", "x".repeat(1000)).repeat(3000);
    folder.write("no-key.csv", format!("id,v\n{good},b\n"));
    folder.ok("load d.t a.csv --key ID");
    folder.run("load d.t no-key.csv --key id").fails(1, &["line 3002", "id"]);
    folder.run("load d.t a.csv --key v").fails(1, &["has the primary key ID, not v"]);
    assert_eq!(pairs(&folder, "d.t"), [(1, json!("a"))]);
    assert_eq!(folder.counts("load d.t no-key.csv --key id --max-bad-records 1"), [3001, 3000, 1]);

    folder.ok("load d.plain a.csv");
    folder.run("load d.plain a.csv --key id").fails(1, &["no primary key"]);
    folder.run("load d.new a.csv --key nope").fails(2, &["--key", "nope"]);
    assert_eq!(folder.json("ls").as_array().unwrap().len(), 2);
}

#[test]
fn upserts_converge_through_any_kill_and_never_outrank_a_later_load() {
    const LOAD: &str = "load d.t all.csv --key id";
    let padding = "x".repeat(1000);
    let rows: String = (0..8000).map(|v| format!("{},{v},{padding}\n", v % 1000)).collect();
    for seed in seeds() {
        let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(seed));
        folder.write("all.csv", format!("id,v,padding\n{rows}"));
        folder.write("later.csv", "id,v\n999,-1\n");
        (0..2).for_each(|_| kill(&folder, LOAD, &mut rng));
        folder.ok("load d.t later.csv --key id");
        let totals = folder.counts(LOAD);
        assert!(totals == [8000, 8000, 0] || totals == [0; 3], "seed {seed}: {totals:?}");
        let last = |id| (id, json!(if id == 999 { -1 } else { 7000 + id }));
        assert!(pairs(&folder, "d.t").into_iter().eq((0..1000).map(last)), "seed {seed}");
    }
}

#[test]
fn a_partition_gets_its_rows_once_through_any_kill() {
    const LOAD: &str = "load d.t$20240229 a.csv";
    let all: Vec<_> = (0..1500).collect();
    for seed in seeds() {
        let (folder, mut rng) =
            (Folder::with("a.csv", bulky_csv(1500)), fastrand::Rng::with_seed(seed));
        (0..4).for_each(|_| kill(&folder, LOAD, &mut rng));
        folder.ok(LOAD);
        assert!(folder.column("d.t", "id") == all, "seed {seed}");
        assert_eq!(folder.json("ls").as_array().unwrap().len(), 1);
    }
}
