//! `backup`, `restore` and `check` on the embedded store.

use std::fs;

use crate::support::{Folder, bulky_csv};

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
