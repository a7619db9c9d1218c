//! `load --replace`

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Folder, Running, bulky_csv};

fn tables(folder: &Folder, flags: &str) -> usize {
    folder.json(&format!("ls {flags}")).as_array().unwrap().len()
}

#[test]
fn the_rows_are_replaced_whenever_the_table_is_not_already_just_those() {
    let folder = Folder::with("a.csv", "id\n1\n2\n");
    folder.write("b.csv", "id\n3\n");
    let server = folder.serve();
    for to in ["--to local".into(), format!("--to {}", server.url)] {
        let load = |words: &str| folder.counts(&format!("load d.t {words} {to}"))[1];
        let ids = || folder.column(&format!("d.t {to}"), "id");
        assert_eq!(load("a.csv --replace --schema id:INT64:REQUIRED"), 2);
        assert_eq!((load("b.csv --replace"), load("b.csv --replace")), (1, 0));
        assert_eq!(ids(), [3]);
        assert_eq!((load("a.csv --replace"), load("b.csv")), (2, 1));
        assert_eq!(ids(), [1, 2, 3]);
        assert_eq!(load("a.csv --replace"), 2);
        assert_eq!(ids(), [1, 2]);
        assert_eq!(
            folder.json(&format!("show d.t {to}"))["schema"]["fields"][0]["mode"],
            "REQUIRED"
        );
        assert_eq!(tables(&folder, &to), 1);
    }
}

#[test]
fn a_bad_row_leaves_the_old_rows_and_no_staging_table() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.write("bad.csv", "id\n2\nx\n");
    folder.ok("load d.t a.csv");
    folder.run("load d.t bad.csv --replace").fails(1, &["line 3"]);
    assert_eq!((folder.column("d.t", "id"), tables(&folder, "")), (vec![1.into()], 1));
}

#[test]
fn through_any_kill_readers_see_the_old_rows_or_the_new() {
    const LOAD: &str = "load d.t new.csv --replace --checkpoint-interval 0 --verbose";
    let new: Vec<_> = (0..3000).collect();
    for seed in 0..3 {
        let (folder, mut rng) =
            (Folder::with("old.csv", "id,text\n-1,x\n"), fastrand::Rng::with_seed(seed));
        folder.write("new.csv", bulky_csv(3000));
        folder.ok("load d.t old.csv");
        for _ in 0..6 {
            let child = folder.command(LOAD).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
            let mut load = Running(child.unwrap());
            let mut notes =
                BufReader::new(load.0.stderr.take().unwrap()).lines().map(Result::unwrap);
            // Once all rows are staged, the moment falls around the job.
            notes
                .find(|note| note.starts_with("Saved") || note.starts_with("Resuming after 3,000"));
            std::thread::sleep(Duration::from_micros(rng.u64(0..1 << 17) >> rng.u8(0..5)));
            drop(load);
            let ids = folder.column("d.t", "id");
            assert!(ids == [-1] || ids == new, "seed {seed}: {} rows", ids.len());
        }
        folder.ok(LOAD);
        assert!(folder.column("d.t", "id") == new && tables(&folder, "") == 1, "seed {seed}");
    }
}
