//! Bad records, missing files and wrong arguments.

use serde_json::json;

use crate::support::{Folder, bulky_csv, lines};

const TWO_BAD: &str = "id,day\n1,2024-01-01\n2,2024-13-01\nthree,2024-01-03\n4,2024-01-04\n";
const LOAD: &str = "load d.t a.csv --schema id:INT64,day:DATE";

#[test]
fn a_bad_row_is_named_and_no_table_is_left() {
    let folder = Folder::with("a.csv", TWO_BAD);
    folder.run(LOAD).fails(1, &["a.csv", "line 3", "day", "2024-13-01", "DATE"]);
    assert_eq!(folder.json("ls"), json!([]));
}

#[test]
fn a_bad_row_after_many_checkpoints_leaves_the_table_as_it_was() {
    let folder = Folder::with("first.csv", "id,text\n-1,x\n");
    folder.ok("load d.t first.csv");
    folder.write("a.csv", bulky_csv(4000) + "last,x\n");
    let failed = folder.run("load d.t a.csv --checkpoint-interval 0 --verbose");
    failed.fails(1, &["line 4002", "\"last\"", "INT64"]);
    assert!(failed.stderr.contains("Saved"), "{}", failed.stderr);
    assert_eq!(folder.column("d.t", "id"), [-1]);

    assert_eq!(folder.counts("load d.t a.csv --max-bad-records 1"), [4001, 4000, 1]);
    assert_eq!(folder.column("d.t", "id"), (-1..4000).collect::<Vec<_>>());
}

#[test]
fn rejects_hold_each_bad_record_with_its_line_and_reason() {
    let folder = Folder::with("a.csv", TWO_BAD);
    let load = format!("{LOAD} --max-bad-records 2 --rejects bad.ndjson");
    assert_eq!(folder.counts(&load), [4, 2, 2]);
    assert_eq!(folder.column("d.t", "id"), [1, 4]);

    // A run that writes nothing must not empty them.
    assert_eq!(folder.counts(&load), [0, 0, 0]);
    let mut rejects = lines(&folder.read("bad.ndjson"));
    assert!(rejects[1]["reason"].take().as_str().unwrap().contains("INT64"));
    let second = json!({
        "file": "a.csv", "line": 4, "column": "id", "value": "three", "reason": null,
        "record": "three,2024-01-03",
    });
    assert_eq!((rejects.len(), &rejects[0]["line"], &rejects[1]), (2, &json!(3), &second));
}

#[test]
fn a_rejected_record_that_is_not_utf8_keeps_its_bytes() {
    let folder = Folder::with("a.ndjson", b"{\"s\":\"ok\"}\n{\"s\":\"\xff\"}\n");
    folder.ok("load d.t a.ndjson --schema s:STRING --max-bad-records 1 --rejects bad.ndjson");
    assert_eq!(lines(&folder.read("bad.ndjson"))[0]["record_base64"], "eyJzIjoi/yJ9");
}

#[test]
fn one_bad_record_too_many_fails_the_load() {
    let folder = Folder::with("a.csv", TWO_BAD);
    let failed = folder.run(&format!("{LOAD} --max-bad-records 1"));
    failed.fails(1, &["line 4", "--max-bad-records above 1"]);
    assert_eq!(folder.json("ls"), json!([]));
}

#[test]
fn rejects_never_overwrite_the_input() {
    let folder = Folder::with("a.csv", TWO_BAD);
    std::fs::hard_link(folder.path("a.csv"), folder.path("link.csv")).unwrap();
    folder.run(&format!("{LOAD} --rejects link.csv")).fails(2, &["link.csv", "overwrite"]);
    assert_eq!(folder.read("a.csv"), TWO_BAD);
}

#[test]
fn a_missing_file_is_named_before_anything_is_created() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.run("load d.t a.csv gone.csv").fails(1, &["gone.csv", "No such file"]);
    folder.run("load d.t a.csv --schema gone.json").fails(1, &["gone.json", "No such file"]);
    assert_eq!(folder.json("ls"), json!([]));
}

#[test]
fn a_schema_other_than_the_tables_is_refused() {
    let folder = Folder::with("a.csv", "id,day\n1,2024-01-01\n");
    folder.ok(LOAD);
    let other = folder.run("load d.t a.csv --again --schema id:INT64,day:STRING");
    other.fails(1, &["day DATE", "day STRING", "--schema"]);
    assert_eq!(folder.counts("load d.t a.csv --again --schema ID:INTEGER,day:DATE"), [1, 1, 0]);
}

#[test]
fn wrong_arguments_exit_with_2() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.run("load orders a.csv").fails(2, &["orders", "DATASET.TABLE"]);
    folder.run("load d.t a.csv --schema id:WORD").fails(2, &["WORD"]);
    folder.run("ls --endpoint localhost:9050").fails(2, &["http://HOST:PORT"]);
    assert_eq!(folder.run("load d.t").code, Some(2));
    assert_eq!(folder.run("load d.t a.csv --checkpoint-interval soon").code, Some(2));
}

#[test]
fn a_server_that_is_gone_is_named() {
    let folder = Folder::with("a.csv", "id\n1\n");
    let url = folder.serve().url;
    folder.run(&format!("load d.t a.csv --to {url} --retry-for 0")).fails(1, &[&url, "refused"]);
}

#[test]
fn a_file_without_any_good_record_names_its_first_bad_one() {
    let folder = Folder::with("a.ndjson", "{\"a\":1,}\n{\"a\":2,}\n");
    folder.run("load d.t a.ndjson").fails(1, &["a.ndjson, line 1", "expected"]);
}

#[test]
fn replication_from_oracle_is_offered_with_its_label() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let ended = Folder::new().run(&format!("replicate oracle://app:pw@{closed}/shop d --check"));
    assert!(ended.stdout.contains("never run against Oracle"), "{}", ended.stdout);
    assert_eq!(ended.code, Some(1));
}
