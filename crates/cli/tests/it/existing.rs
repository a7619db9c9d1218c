//! `load` into tables that exist, into partitions, and with the flags of `bq`.

use serde_json::{Value, json};

use crate::support::{Folder, lines};

fn names(fields: &Value) -> Vec<&str> {
    fields["fields"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn new_columns_are_refused_by_name_unless_they_may_be_added() {
    let folder = Folder::with("a.csv", "id,first_name\n1,ann\n");
    folder.write("b.csv", "First Name,age,ID\n007,41,2\n");
    folder.ok("load d.t a.csv");
    folder.run("load d.t b.csv").fails(1, &["\"age\"", "--add-columns"]);
    assert_eq!(folder.json("load d.t b.csv --add-columns --dry-run")["rows"][0]["age"], 41);
    assert_eq!(names(&folder.json("show d.t")["schema"]), ["id", "first_name"]);

    assert_eq!(folder.counts("load d.t b.csv --add-columns"), [1, 1, 0]);
    assert_eq!(folder.counts("load d.t b.csv --add-columns"), [0; 3]);
    let rows = [
        json!({"id": 1, "first_name": "ann", "age": null}),
        json!({"id": 2, "first_name": "007", "age": 41}),
    ];
    assert_eq!(lines(&folder.ok("cat d.t")), rows);
}

#[test]
fn nested_fields_are_added_but_never_by_a_load_that_fails() {
    let folder = Folder::with("a.ndjson", r#"{"id":1,"at":{"x":1}}"#);
    folder.write("b.ndjson", r#"{"id":2,"at":{"y":"n"},"tags":["a"]}"#);
    folder.write("bad.ndjson", r#"{"id":"two","more":1}"#);
    folder.ok("load d.t a.ndjson");
    folder.run("load d.t b.ndjson").fails(1, &["at.y", "--add-columns"]);
    folder.run("load d.t bad.ndjson --add-columns").fails(1, &["line 1", "two"]);
    folder.ok("load d.t b.ndjson --schema_update_option=ALLOW_FIELD_ADDITION");
    let rows = [
        json!({"id": 1, "at": {"x": 1, "y": null}, "tags": []}),
        json!({"id": 2, "at": {"x": null, "y": "n"}, "tags": ["a"]}),
    ];
    assert_eq!(lines(&folder.ok("cat d.t")), rows);
}

#[test]
fn a_file_without_a_header_adds_no_columns_and_a_schema_may() {
    let folder = Folder::with("a.csv", "id,name\n1,a\n");
    folder.write("b.csv", "2,b\n");
    folder.write("c.csv", "3,c,0.5\n");
    folder.ok("load d.t a.csv");
    folder.ok("load d.t b.csv --add-columns");
    let wider = "load d.t c.csv --schema id:INT64,name:STRING,price:NUMERIC:REQUIRED";
    folder.run(wider).fails(1, &["price", "--add-columns"]);
    folder.ok(&format!("{wider} --add-columns"));
    assert_eq!(names(&folder.json("show d.t")["schema"]), ["id", "name", "price"]);
    assert_eq!(folder.column("d.t", "price"), [json!(null), json!(null), json!("0.5")]);
}

#[test]
fn a_schema_is_taken_in_each_form_and_place_that_bq_takes() {
    const FIELDS: &str = r#"[{"name":"code","type":"STRING"}]"#;
    let folder = Folder::with("a.ndjson", r#"{"code":"1"}"#);
    folder.write("array.json", FIELDS);
    folder.write("object.json", format!(r#"{{"fields":{FIELDS}}}"#));
    let forms = ["--schema array.json", "--schema=object.json", "./array.json", "code:STRING"];
    for (index, form) in forms.into_iter().enumerate() {
        folder.ok(&format!("load --noreplace --autodetect=false d.t{index} a.ndjson {form}"));
        assert_eq!(lines(&folder.ok(&format!("cat d.t{index}"))), [json!({"code": "1"})]);
    }
}

#[test]
fn flags_that_cannot_be_honoured_are_refused_by_name() {
    let folder = Folder::with("a.csv", "id\n1\n");
    for (flag, named) in [
        ("--hive_partitioning_mode=AUTO", "--hive_partitioning_mode is not supported"),
        ("--destination_kms_key k", "--destination_kms_key is not supported"),
        ("--copy_files_only", "--copy_files_only is not supported"),
        ("--source_format=ORC", "ORC"),
        ("--schema_update_option=ALLOW_FIELD_RELAXATION", "ALLOW_FIELD_RELAXATION"),
        ("--time_partitioning_expiration=60", "--time-partitioning-expiration has no effect"),
    ] {
        let load = folder.run(&format!("load {flag} d.t a.csv"));
        assert!(load.code == Some(2) && load.stderr.contains(named), "{}", load.stderr);
    }
    assert_eq!(folder.json("ls"), json!([]));
}

#[test]
fn a_new_table_is_partitioned_and_clustered_as_asked() {
    const LOAD: &str = "load d.t a.csv --time_partitioning_field=day --clustering_fields=id";
    let folder = Folder::with("a.csv", "id,day\n1,2024-02-29\n");
    folder.ok(&format!("{LOAD} --time_partitioning_type=month"));
    let table = folder.json("show d.t");
    assert_eq!(table["timePartitioning"], json!({"type": "MONTH", "field": "day"}));
    assert_eq!(table["clustering"], json!({"fields": ["id"]}));
    folder.run(LOAD).fails(1, &["timePartitioning", "MONTH"]);

    folder.ok("load d.r a.csv --range_partitioning=id,0,100,10");
    assert_eq!(folder.json("show d.r")["rangePartitioning"]["range"]["interval"], "10");
    folder.run("load d.u a.csv --time_partitioning_field=nope").fails(1, &["nope"]);
    folder.run("load d.u a.csv --clustering_fields=nope").fails(1, &["nope"]);
}

#[test]
fn a_decorator_appends_to_one_partition_or_replaces_it() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.write("b.csv", "id\n2\n");
    let load = |words: &str| folder.counts(&format!("load {words}"))[1];
    assert_eq!([load("d.t$20240101 a.csv"), load("d.t$20240101 a.csv")], [1, 0]);
    assert_eq!([load("d.t$20240102 a.csv"), load("d.t$20240102 a.csv --again")], [1, 1]);
    let replace = "d.t$20240102 b.csv --replace";
    assert_eq!([load(replace), load(replace)], [1, 0]);
    assert_eq!(folder.column("d.t", "id"), [1, 2]);
    assert_eq!(folder.json("ls").as_array().unwrap().len(), 1);

    folder.run("load d.t$202401 a.csv").fails(1, &["DAY", "$YYYYMMDD"]);
    folder.run("load d.t$20240230 a.csv").fails(2, &["$20240230"]);
    folder.ok("load d.plain a.csv");
    folder.run("load d.plain$20240101 a.csv").fails(1, &["not partitioned"]);
}

#[test]
fn a_row_outside_the_decorated_partition_fails_the_load() {
    let folder = Folder::with("a.csv", "id,day\n1,2024-01-01\n2,2024-01-02\n");
    folder.ok("load d.t a.csv --time_partitioning_field day");
    folder.run("load d.t$20240101 a.csv --replace").fails(1, &["partition"]);
    assert_eq!(folder.column("d.t", "id"), [1, 2]);
    assert_eq!(folder.json("ls").as_array().unwrap().len(), 1);
}

#[test]
fn a_dry_run_shows_the_dialect_and_the_first_rows() {
    let rows: String = (0..50).map(|id| format!("{id};name{id}\n")).collect();
    let folder = Folder::with("a.csv", format!("id;name\n{rows}"));
    let shown = folder.ok("load d.t a.csv --dry-run");
    for part in ["a.csv: CSV", "';'", "INT64", "name9", "50 rows"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert!(!shown.contains("name10"), "{shown}");
    assert_eq!(folder.json("load d.t a.csv --dry-run")["rows"][1], json!({"id": 1, "name": "name1"}));
}
