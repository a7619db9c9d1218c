//! `cat`, `ls`, `show` and `rm`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::{Ended, Folder, bulky_csv};

#[test]
fn cat_aligns_wide_characters_and_escapes_controls() {
    let rows =
        "{\"name\":\"日本\",\"n\":5}\n{\"name\":\"a\\u001b\\nb\",\"n\":1234}\n{\"n\":null}\n";
    let folder = Folder::with("a.ndjson", rows);
    folder.ok("load d.t a.ndjson");
    let expected = [
        r"name           n",
        r"----------  ----",
        r"日本           5",
        r"a\u{1b}\nb  1234",
        r"NULL        NULL",
    ];
    assert_eq!(folder.ok("cat d.t --format table").lines().collect::<Vec<_>>(), expected);
    assert_eq!(folder.ok("cat d.t --format table --limit 0"), "name  n\n----  -\n");
}

#[test]
fn cat_stops_at_its_limit_or_when_its_reader_leaves() {
    let folder = Folder::with("a.csv", bulky_csv(3000));
    folder.ok("load d.t a.csv");
    assert_eq!(folder.column("d.t --limit 1500", "id"), (0..1500).collect::<Vec<_>>());

    let cat = folder.command("cat d.t").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut cat = cat.unwrap();
    BufReader::new(cat.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ended = Ended::from(cat.wait_with_output().unwrap());
    assert_eq!((ended.code, ended.stderr.as_str()), (Some(0), ""));
}

#[test]
fn cat_filters_with_where_and_names_what_it_cannot() {
    let folder = Folder::with("a.csv", "id,day\n1,2024-01-01\n2,2024-02-01\n3,\n");
    folder.ok("load d.t a.csv");
    let cat = |predicate| {
        Ended::from(folder.command("cat d.t --format csv --where").arg(predicate).output().unwrap())
    };
    assert_eq!(cat("day > '2024-01-15' OR day IS NULL").success(), "id,day\n2,2024-02-01\n3,\n");
    cat("dya = 1").fails(1, &["dya", "not a column"]);
    cat("LENGTH(day) = 1").fails(1, &["LENGTH"]);
}

#[test]
fn ls_show_and_rm_work_alike_on_the_store_and_on_a_server() {
    let folder = Folder::with("a.ndjson", "{\"id\":1,\"tags\":[{\"k\":\"v\"}]}\n");
    let server = folder.serve();
    for endpoint in ["local", &server.url] {
        let to = |words: &str| format!("{words} --to {endpoint}");
        let listed = |words: &str| -> Vec<String> {
            let text = folder.ok(&to(words));
            text.lines().skip(2).map(|line| line.split(' ').next().unwrap().into()).collect()
        };
        for table in ["b.two", "a.one", "b.three"] {
            folder.ok(&to(&format!("load {table} a.ndjson")));
        }
        assert_eq!(listed("ls"), ["a.one", "b.three", "b.two"]);
        assert_eq!(listed("ls b"), ["b.three", "b.two"]);

        assert!(folder.ok(&to("show a.one")).contains("tags.k  STRING  NULLABLE"));
        let table = folder.json(&to("show projects/local/datasets/a/tables/one"));
        let reference = json!({"projectId": "local", "datasetId": "a", "tableId": "one"});
        assert_eq!((&table["tableReference"], &table["numRows"]), (&reference, &json!("1")));

        folder.ok(&to("rm b.two"));
        assert_eq!(listed("ls b"), ["b.three"]);
        for command in ["cat b.two", "show b.two", "rm b.two"] {
            folder.run(&to(command)).fails(1, &["no table b.two", "rowonce ls"]);
        }
        assert_eq!(folder.json(&to("rm b.two --force"))["removed"], false);
        folder.run(&to("ls c")).fails(1, &["no dataset c"]);
    }
}

#[test]
fn rm_gives_back_the_space() {
    let folder = Folder::with("a.csv", bulky_csv(1000));
    let files = || std::fs::read_dir(folder.path("data/batches")).unwrap().count();
    folder.ok("load d.t a.csv");
    assert!(files() > 0);
    folder.ok("rm d.t");
    assert_eq!(files(), 0);
}
