//! How headers and keys become, or find, columns.

use crate::support::{NULL, assert_says, csv, ndjson};

#[test]
fn forbidden_characters_are_replaced_and_reported() {
    let loaded = csv("Mass (g),Cost $,first name,größe\n1,2,3,4\n").infer();
    assert_eq!(loaded.columns(), "Mass _g_:INT64,Cost _:INT64,first name:INT64,größe:INT64");
    loaded.assert_rows(&[["1", "2", "3", "4"]]);
    loaded.assert_note(&["\"Mass (g)\"", "\"Mass _g_\""]);
    assert_eq!(loaded.notes.len(), 2);

    let loaded = ndjson(r#"{"a.b":{"c/d":1}}"#).infer();
    assert_eq!(loaded.ndjson, "{\"a_b\":{\"c_d\":1}}\n");
    loaded.assert_note(&["\"c/d\"", "\"a_b.c_d\""]);
}

#[test]
fn empty_and_clashing_names_each_get_a_column() {
    let files = csv("a.b,a_b,,x,X, y \n1,2,3,4,5,6\n");
    let loaded = files.infer();
    assert_eq!(loaded.ndjson, "{\"a_b_2\":1,\"a_b\":2,\"column_3\":3,\"x\":4,\"X_2\":5,\"y\":6}\n");
    assert_eq!(files.try_load(&loaded.schema).unwrap(), loaded);
}

#[test]
fn header_matches_columns_in_any_order_and_case() {
    csv("Full Name,ID\nAda,1\n").load("id:INT64,full_name").assert_rows(&[["1", "Ada"]]);
}

#[test]
fn keys_match_columns_in_any_case() {
    let files = ndjson("{\"id\":1,\"Name\":\"Ada\"}\n{\"NAME\":\"Bob\",\"Id\":2}\n");
    assert_eq!(files.infer().columns(), "id:INT64,Name:STRING");
    files.load("ID:INT64,name").assert_rows(&[["1", "Ada"], ["2", "Bob"]]);
}

#[test]
fn two_keys_for_one_column_reject_the_record() {
    let loaded = ndjson("{\"id\":1}\n{\"id\":2,\"ID\":3}\n").infer();
    assert_eq!(loaded.rows, [["1"]]);
    assert_eq!((loaded.rejects[0].line, loaded.rejects[0].error.column()), (2, Some("id")));
}

#[test]
fn column_missing_from_the_header_is_null_unless_required() {
    let files = csv("id,name\n1,Ada\n");
    let loaded = files.load("id:INT64,age:INT64,name");
    loaded.assert_rows(&[["1", NULL, "Ada"]]);
    loaded.assert_note(&["left empty", "\"age\""]);
    assert_says(files.load_error("id:INT64,age:INT64:REQUIRED,name"), &["REQUIRED", "\"age\""]);
}

#[test]
fn unknown_column_is_dropped_only_when_asked() {
    let files = csv("id,age,name\n1,36,Ada\n");
    assert_says(files.load_error("id:INT64,name"), &["\"age\"", "--ignore-unknown-values"]);
    let loaded = files.with(|it| it.ignore_unknown_values = true).load("id:INT64,name");
    loaded.assert_rows(&[["1", "Ada"]]);
    loaded.assert_note(&["left out", "\"age\""]);
}

#[test]
fn unnamed_column_is_passed_over_only_if_it_is_empty() {
    csv("id,name,\n1,Ada,\n").load("id:INT64,name").assert_rows(&[["1", "Ada"]]);
    assert_says(csv(",id,name\n0,1,Ada\n").load_error("id:INT64,name"), &["no column named \"\""]);
}

#[test]
fn unknown_key_or_spare_field_is_dropped_only_when_asked() {
    for files in [ndjson(r#"{"id":1,"name":"Ada","age":36}"#), csv("id,name\n1,Ada,36\n")] {
        assert_says(&files.load("id:INT64,name").rejects[0], &["--ignore-unknown-values"]);
        let files = files.with(|it| it.ignore_unknown_values = true);
        files.load("id:INT64,name").assert_rows(&[["1", "Ada"]]);
    }
}

#[test]
fn flags_that_an_unknown_column_suggests_load_every_row() {
    let files = csv("sep=;\nid;who\n1;Ada\n");
    assert_says(files.load_error("id:INT64,name"), &["--no-header --skip-leading-rows 1 "]);
    let files = files.with(|it| (it.header, it.skip_leading_rows) = (Some(false), Some(1)));
    files.load("id:INT64,name").assert_rows(&[["1", "Ada"]]);
}

#[test]
fn skipped_header_matches_by_position_only_where_no_name_disagrees() {
    let skipping = |content| csv(content).with(|it| it.skip_leading_rows = Some(1));
    skipping("id,who\n1,Ada\n").load("id:INT64,name").assert_rows(&[["1", "Ada"]]);
    skipping("name,id\nAda,1\n").load("id:INT64,name").assert_rows(&[["1", "Ada"]]);
    assert_says(skipping("who,id\nAda,1\n").load_error("id:INT64,name"), &["\"who\""]);
}

#[test]
fn files_are_joined_by_name_in_the_order_given() {
    let files = csv("id,name\n1,Ada\n").and("b.csv", "").and("c.tsv", "age\tID\n36\t2.5\n");
    let loaded = files.infer();
    assert_eq!(loaded.columns(), "id:FLOAT64,name:STRING,age:INT64");
    assert_eq!(loaded.rows[1], ["2.5", NULL, "36"]);
    assert_eq!(loaded.rows[0][1..], ["Ada", NULL]);
}

#[test]
fn later_file_without_a_header_must_be_as_wide_as_the_table() {
    let first = || csv("id,name\n1,Ada\n");
    first().and("b.csv", "2,Bob\n").infer().assert_rows(&[["1", "Ada"], ["2", "Bob"]]);
    assert_says(first().and("b.csv", "2,Bob,36\n").infer_error(), &["b.csv", "no header"]);
}

#[test]
fn headers_that_would_share_a_name_keep_their_columns_in_any_order() {
    for [one, other] in [["Price ($)", "Price (£)"], ["n", "N"]] {
        let (first, second) = (format!("{one},{other}\n10,8\n"), format!("{other},{one}\n8,10\n"));
        let loaded = csv(&first).and("b.csv", &second).infer();
        loaded.assert_rows(&[["10", "8"]; 2]);
        csv(&second).try_load(&loaded.schema).unwrap().assert_rows(&[["10", "8"]]);
    }
}
