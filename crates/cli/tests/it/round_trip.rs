//! What `cat` writes, `load` reads back.

use std::fs::File;

use crate::load::{EVERY_TYPE, EVERY_VALUE};
use crate::support::Folder;

const FORMATS: [&str; 3] = ["ndjson", "csv", "parquet"];

fn with_table(schema: &str, rows: &str) -> Folder {
    let folder = Folder::with("schema", schema);
    folder.write("rows", rows);
    folder.ok("load d.t rows --schema schema --format ndjson");
    folder
}

/// Returns the name of the file.
fn save(folder: &Folder, format: &str) -> String {
    let name = format!("t.{format}");
    let file = File::create(folder.path(&name)).unwrap();
    let mut cat = folder.command(&format!("cat d.t --format {format}"));
    assert!(cat.stdout(file).output().unwrap().status.success());
    name
}

fn assert_comes_back(schema: &str, rows: &str) {
    let folder = with_table(schema, rows);
    let printed = folder.ok("cat d.t");
    assert_eq!(printed.lines().count(), rows.lines().count());
    for format in FORMATS {
        folder.ok(&format!("load d.{format} {} --schema schema", save(&folder, format)));
        assert_eq!(folder.ok(&format!("cat d.{format}")), printed, "{format}");
    }
}

#[test]
fn every_type_comes_back_into_a_table_with_the_same_columns() {
    assert_comes_back(EVERY_TYPE, EVERY_VALUE);
}

#[test]
fn values_that_look_like_something_else_come_back() {
    let schema = r#"[{"name":"a|b","type":"STRING"},{"name":"s","type":"STRING"},
        {"name":"y","type":"BYTES"},{"name":"j","type":"JSON"},
        {"name":"f","type":"FLOAT64"},{"name":"n","type":"BIGNUMERIC"}]"#;
    let rows = r#"{"a|b":"NA","s":"NULL","y":"None","j":"NA","f":1.234,"n":"1.234"}
        {}
        {"a|b":"","s":"","y":""}
        {"a|b":" padded ","s":"\r\n","j":"","f":-0.0}
        {"a|b":"\ufeff#","s":"\\N\u0000","j":[],"f":"-Infinity"}
        {"a|b":"=1+1","s":"x;y\tz|","f":5e-324,"n":"-578960446186580977117854925043439539266.34992332820282019728792003956564819968"}"#;
    assert_comes_back(schema, rows);
}

#[test]
fn rows_that_look_like_a_header_or_like_no_row_come_back() {
    let texts = r#"[{"name":"a","type":"STRING"},{"name":"b","type":"STRING"}]"#;
    assert_comes_back(texts, "{\"a\":\"a\",\"b\":\"b\"}\n{\"a\":\"\",\"b\":\"\"}\n{\"a\":\" \"}\n");
    assert_comes_back(
        r#"[{"name":"a","type":"STRING"}]"#,
        "{}\n{\"a\":\"x;y\"}\n{\"a\":\"\"}\n{}\n",
    );

    let folder = with_table(texts, "{\"a\":\"x\"}\n{}\n");
    let ended = folder.run("cat d.t --format csv");
    assert!(ended.stderr.contains("--keep-empty-rows"), "{}", ended.stderr);
    folder.write("t.csv", ended.success());
    folder.ok("load d.copy t.csv --schema schema --keep-empty-rows");
    assert_eq!(folder.ok("cat d.copy"), folder.ok("cat d.t"));
}

#[test]
fn parquet_brings_every_type_into_a_new_table() {
    let folder = with_table(EVERY_TYPE, EVERY_VALUE);
    folder.ok(&format!("load d.new {}", save(&folder, "parquet")));
    assert_eq!(folder.ok("cat d.new"), EVERY_VALUE);
    assert_eq!(folder.json("show d.new")["schema"], folder.json("show d.t")["schema"]);
}

#[test]
fn text_brings_every_value_into_a_new_table() {
    let folder = with_table(EVERY_TYPE, EVERY_VALUE);
    for format in ["ndjson", "csv"] {
        folder.ok(&format!("load d.new_{format} {}", save(&folder, format)));
        folder.write("again", folder.ok(&format!("cat d.new_{format} --format {format}")));
        folder.ok(&format!("load d.back_{format} again --schema schema"));
        assert_eq!(folder.ok(&format!("cat d.back_{format}")), EVERY_VALUE, "{format}");
    }
}

#[test]
fn formulas_are_guarded_only_when_asked() {
    let schema = r#"[{"name":"=x","type":"STRING"},{"name":"n","type":"INT64"}]"#;
    let cells = ["=1+1", "+1", "-1", "@a", " =a", "\\t1", "a=b"];
    let rows: String =
        cells.iter().map(|cell| format!("{{\"=x\":\"{cell}\",\"n\":-1}}\n")).collect();
    let folder = with_table(schema, &rows);
    assert_eq!(
        folder.ok("cat d.t --format csv --guard-formulas"),
        "'=x,n\n'=1+1,-1\n'+1,-1\n'-1,-1\n'@a,-1\n' =a,-1\n\"'\t1\",-1\na=b,-1\n"
    );
    assert!(!folder.ok("cat d.t --format csv").contains('\''));
    folder.run("cat d.t --guard-formulas").fails(2, &["--format csv"]);
}
