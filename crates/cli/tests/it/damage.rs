//! A full disk, and a store that is damaged or too new.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::support::{BINARY, Ended, Folder, bulky_csv};

#[test]
fn a_load_that_runs_out_of_space_fails_cleanly_and_resumes() {
    let folder = Folder::with("a.csv", bulky_csv(3000));
    // A limit on file size makes writes fail as a full disk does, and needs no privileges.
    let script = r#"trap '' XFSZ; ulimit -f 400; exec "$0" load d.t a.csv"#;
    let limited = folder.program("/bin/sh").args(["-c", script, BINARY]).output().unwrap();
    Ended::from(limited).fails(1, &["store in data", "free space"]);
    assert_eq!(folder.ok("cat d.t"), "");

    folder.ok("load d.t a.csv");
    assert_eq!(folder.column("d.t", "id"), (0..3000).collect::<Vec<_>>());
}

#[test]
#[cfg(target_os = "linux")]
fn output_to_a_full_disk_is_an_error() {
    let folder = Folder::with("a.csv", "id\n1\nx\n");
    let load = "load d.t a.csv --schema id:INT64 --max-bad-records 1";
    folder.run(&format!("{load} --rejects /dev/full")).fails(1, &["rejects", "No space left"]);
    assert_eq!(folder.counts(load), [2, 1, 1]);

    let cat = folder.command("cat d.t").stdout(File::create("/dev/full").unwrap()).output();
    Ended::from(cat.unwrap()).fails(1, &["No space left"]);
}

#[test]
fn a_corrupt_or_missing_batch_is_never_a_silent_gap() {
    let folder = Folder::with("a.csv", bulky_csv(3000));
    folder.ok("load d.t a.csv --data served");
    let server = folder.serve();
    let readers = ["cat d.t --data served".into(), format!("cat d.t --to {}", server.url)];
    let batch: PathBuf =
        fs::read_dir(folder.path("served/batches")).unwrap().next().unwrap().unwrap().path();

    File::options().write(true).open(&batch).unwrap().write_all_at(b"?", 100_000).unwrap();
    readers.iter().for_each(|cat| folder.run(cat).fails(1, &["damaged", "checksum"]));
    fs::remove_file(&batch).unwrap();
    readers.iter().for_each(|cat| folder.run(cat).fails(1, &["damaged", "missing"]));
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let folder = Folder::with("a.csv", "id\n1\n");
    let path = folder.path("data/store.sqlite");
    folder.ok("load d.t a.csv");
    let upgrade = "UPDATE meta SET value = 99 WHERE name = 'format'";
    rusqlite::Connection::open(&path).unwrap().execute(upgrade, []).unwrap();
    let before = fs::read(&path).unwrap();
    for command in ["cat d.t", "load d.t a.csv --again", "serve --listen 127.0.0.1:0"] {
        folder.run(command).fails(1, &["format 99", "upgrade rowonce"]);
    }
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_folder_that_is_no_store_is_named() {
    let folder = Folder::with("data", "a file where the folder should be");
    folder.run("ls").fails(1, &["data", "writable folder"]);
    fs::create_dir(folder.path("other")).unwrap();
    folder.write("other/store.sqlite", "not a database, whatever its name says");
    folder.run("ls --data other").fails(1, &["other", "damaged"]);
}

#[test]
fn a_resumed_load_sends_damaged_batches_again() {
    let folder = Folder::with("first.csv", "id,text\n-1,x\n");
    folder.ok("load d.t first.csv");
    folder.write("a.csv", bulky_csv(3000) + "bad,x\n");
    folder.run("load d.t a.csv --checkpoint-interval 0").fails(1, &["line 3002"]);
    for batch in fs::read_dir(folder.path("data/batches")).unwrap().skip(1) {
        File::options()
            .write(true)
            .open(batch.unwrap().path())
            .unwrap()
            .write_all_at(b"?", 9000)
            .unwrap();
    }
    assert_eq!(folder.counts("load d.t a.csv --max-bad-records 1"), [3001, 3000, 1]);
    assert_eq!(folder.column("d.t", "id"), (-1..3000).collect::<Vec<_>>());
}

#[test]
fn a_table_that_has_lost_its_length_is_not_read_as_empty() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.ok("load d.t a.csv");
    let store = rusqlite::Connection::open(folder.path("data/store.sqlite")).unwrap();
    store.execute("DELETE FROM heads", []).unwrap();
    folder.run("cat d.t").fails(1, &["damaged"]);
}
