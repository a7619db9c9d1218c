//! `backup`, `restore` and `check` on the embedded store.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::{Ended, Folder, bulky_csv};

#[test]
fn a_copy_restores_the_tables_and_what_was_loaded_into_them() {
    let folder = Folder::with("a.csv", bulky_csv(600));
    folder.ok("load d.t a.csv");
    assert_eq!(folder.json("backup copies/1")["batches"], folder.json("check")["batches"]);
    let rows = folder.ok("cat d.t");
    folder.ok("rm d.t");

    folder.ok("restore copies/1 --data new");
    assert_eq!(folder.ok("cat d.t --data new"), rows);
    assert_eq!(folder.counts("load d.t a.csv --data new"), [0, 0, 0]);
    folder.run("restore copies/1 --data new").fails(1, &["holds one already"]);
    folder.run("backup copies/1").fails(1, &["in use", "a new folder"]);
    folder.run("restore copies").fails(1, &["there is no copy"]);
    folder.run("check --data mistyped").fails(1, &["there is no store in mistyped"]);
    folder.run("check --endpoint http://127.0.0.1:1").fails(2, &["leave out --endpoint"]);
}

#[test]
fn damage_is_named_with_its_table_and_is_not_copied() {
    let folder = Folder::with("a.csv", bulky_csv(600));
    folder.write("b.csv", "id\n1\n");
    folder.ok("load d.large a.csv");
    folder.ok("load d.small b.csv");
    assert!(folder.ok("check").contains("no damage"));

    let file = fs::read_dir(folder.path("data/batches")).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), "altered").unwrap();
    let check = folder.run("check");
    check.fails(1, &["damaged", "restore"]);
    let line =
        format!("local.d.large: the file batches/{} does not match", file.file_name().display());
    assert!(check.stdout.contains(&line) && !check.stdout.contains("small"), "{}", check.stdout);
    folder.run("backup copies/1").fails(1, &["does not match its checksum"]);
    assert_eq!(fs::read_dir(folder.path("copies")).unwrap().count(), 0);
}

#[test]
fn what_is_missing_is_named_and_is_neither_copied_nor_restored() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.ok("load d.t a.csv");
    for (number, (sql, finding)) in [
        ("DELETE FROM batches", "local.d.t: row 0 of a table has no batch"),
        ("DELETE FROM records WHERE key LIKE 'datasets/%'", "local.d.t: its dataset is missing"),
        ("DELETE FROM records WHERE key LIKE 'upkeep/%'", "local.d.t: the record of its upkeep"),
        ("DELETE FROM records WHERE key LIKE 'tables/%'", "belongs to no table"),
        ("DELETE FROM entries; DELETE FROM heads", "local.d.t: the batch with rows 0..1"),
    ]
    .into_iter()
    .enumerate()
    {
        folder.ok(&format!("backup {number}"));
        let store = rusqlite::Connection::open(folder.path(&format!("{number}/store.sqlite")));
        store.unwrap().execute_batch(sql).unwrap();
        let check = folder.run(&format!("check --data {number}"));
        check.fails(1, &["damaged"]);
        assert!(check.stdout.contains(finding), "{sql}: {}", check.stdout);
        folder.run(&format!("backup new --data {number}")).fails(1, &[finding, "rowonce check"]);
        folder.run(&format!("restore {number} --data new")).fails(1, &[finding, "another copy"]);
        assert!(!folder.path("new").exists());
    }
}

#[test]
fn a_read_only_copy_is_checked_copied_and_restored_and_stays_as_it_is() {
    let folder = Folder::with("a.csv", bulky_csv(600));
    folder.ok("load d.t a.csv");
    // Each of these characters means something in a URI.
    let (name, copy) = ("a?b#c%41", folder.path("a?b#c%41"));
    folder.ok(&format!("backup {name}"));
    let set_modes = |mode: u32| {
        for path in paths(&copy) {
            let mode = mode | if path.is_dir() { 0o111 } else { 0 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    // The modes do not stop root, but a write would show in these times.
    let times = || -> Vec<_> {
        paths(&copy).iter().map(|it| it.metadata().unwrap().modified().unwrap()).collect()
    };
    set_modes(0o444);
    let before = times();
    assert!(folder.ok(&format!("check --data {name}")).contains("no damage"));
    folder.ok(&format!("backup again --data {name}"));
    folder.ok(&format!("restore {name} --data new"));
    assert_eq!(folder.ok("cat d.t --data new"), folder.ok("cat d.t"));
    assert_eq!(times(), before);
    set_modes(0o644);
}

#[test]
fn the_data_flag_outranks_the_variables_of_a_cluster() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.ok("load d.t a.csv");
    let run = |words: &str| -> Ended {
        let mut command = folder.command(words);
        command.env("ROWONCE_STORE", "no URL").env("ROWONCE_BUCKET", "s3://none");
        command.output().unwrap().into()
    };
    for words in ["backup copy --data data", "--data new restore copy", "check --data new"] {
        run(words).success();
    }
    assert_eq!(folder.column("d.t --data new", "id"), [1]);
    run("check").fails(2, &["URL"]);
    run("check --data new --store postgres://a@127.0.0.1:1/b").fails(2, &["each name a store"]);
}

/// A folder and all that is in it.
fn paths(root: &Path) -> Vec<PathBuf> {
    let inner = fs::read_dir(root).into_iter().flatten().flat_map(|it| paths(&it.unwrap().path()));
    let mut all: Vec<_> = inner.chain([root.into()]).collect();
    all.sort();
    all
}
