//! `load` into tables that exist, into partitions, and with the flags of `bq`.

use serde_json::json;

use crate::support::{Folder, lines};

#[test]
fn a_schema_is_taken_in_each_form_and_place_that_bq_takes() {
    const FIELDS: &str = r#"[{"name":"code","type":"STRING"}]"#;
    let folder = Folder::with("a.ndjson", r#"{"code":"1"}"#);
    folder.write("array.json", FIELDS);
    folder.write("object.json", format!(r#"{{"fields":{FIELDS}}}"#));
    let table = format!("\u{feff}{{\"schema\":{{\"fields\":{FIELDS}}}}}");
    folder.write("shown.json", table.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let forms = [
        "--schema array.json",
        "--schema=object.json",
        "--schema=shown.json",
        "./array.json",
        "code:STRING",
    ];
    for (index, form) in forms.into_iter().enumerate() {
        folder.ok(&format!("load --noreplace --autodetect=false d.t{index} a.ndjson {form}"));
        assert_eq!(lines(&folder.ok(&format!("cat d.t{index}"))), [json!({"code": "1"})]);
    }
}

#[test]
fn a_second_file_of_records_is_not_taken_for_a_schema() {
    let folder = Folder::with("a.json", r#"[{"name":"born","type":"date","age":3}]"#);
    assert_eq!(folder.counts("load d.t a.json ./a.json"), [2, 2, 0]);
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
    assert_eq!(
        folder.json("load d.t a.csv --dry-run")["rows"][1],
        json!({"id": 1, "name": "name1"})
    );
}

#[test]
fn a_dry_run_says_whether_the_load_has_finished_before() {
    let folder = Folder::with("a.csv", "id\n1\n");
    for load in ["d.t a.csv", "d.k a.csv --key id", "d.r a.csv --replace", "d.p$2024 a.csv"] {
        let is_loaded = || folder.json(&format!("load {load} --dry-run"))["already_loaded"].take();
        assert_eq!(is_loaded(), false, "{load}");
        assert_eq!(folder.counts(&format!("load {load}")), [1, 1, 0]);
        assert_eq!(is_loaded(), true, "{load}");
    }
    assert!(folder.ok("load d.t a.csv --dry-run").contains("needs --again"));
    folder.write("a.csv", "id\n2\n");
    assert_eq!(folder.json("load d.t a.csv --dry-run")["already_loaded"], false);
}

#[test]
fn the_rejects_file_may_not_lie_among_the_files_of_a_folder() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write("in/a.csv", "id\n1\n");
    folder.run("load d.t in --rejects in/a.csv").fails(2, &["is an input"]);
    assert_eq!(folder.read("in/a.csv"), "id\n1\n");
}
