//! `load` of columns that the table lacks.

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
