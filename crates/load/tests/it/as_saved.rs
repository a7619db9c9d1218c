//! The layouts in which spreadsheets and people save delimited text.

use std::fs;
use std::sync::Arc;

use rowonce_load::input::Quote;
use serde_json::{Value, json};

use crate::support::{Files, Loaded, NULL, assert_says, csv};

const COLUMNS: &str = "id:INT64,name:STRING,price:FLOAT64,day:DATE,paid:BOOL";

#[test]
fn every_sample_file_gives_the_same_rows() {
    let expected = json!([
        {"id": 1, "name": "Ada, Countess", "price": 1234.5, "day": "2024-01-31", "paid": true},
        {"id": 2, "name": "Bob \"B\"\nBrown", "price": -0.25, "day": "2024-02-01", "paid": false},
        {"id": 3, "name": "NA", "price": null, "day": null, "paid": null},
    ]);
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|it| it.extension().is_some_and(|it| it == "csv")).collect();
    assert!(paths.len() >= 30);
    for path in paths {
        let files = csv(fs::read(&path).unwrap());
        for loaded in [files.try_infer(), files.try_load(&COLUMNS.parse().unwrap())] {
            let loaded = loaded.unwrap_or_else(|error| panic!("{path:?}: {error}"));
            assert_eq!(loaded.rejects, [], "{path:?}");
            assert_eq!(rows(&loaded), expected, "{path:?}");
            assert!(loaded.columns().to_uppercase().contains("DAY:DATE"), "{path:?}");
        }
    }
}

#[test]
fn title_that_is_left_out_is_reported_once() {
    let loaded = csv("Sales\n\nname,city\nAda,London\nBob,Paris\n").infer();
    loaded.assert_rows(&[["Ada", "London"], ["Bob", "Paris"]]);
    loaded.assert_note(&["line 3 is read as the header", "title", "--header"]);
    assert_eq!(loaded.notes.len(), 1);
}

#[test]
fn rows_that_may_be_data_are_never_dropped_as_a_title() {
    for content in [
        "name\nSmith, John\nDoe, Jane\n",
        "name,,\nAda,x,y\nBob,x,y\n",
        "a,b,c\n1,2,3\n\nd,e,f,g\n1,2,3,4\n5,6,7,8\n",
        "Printed,today\n\nid,n\n1,2\n3,4\n",
    ] {
        assert_says(csv(content).infer_error(), &["title", "--skip-leading-rows"]);
    }
}

#[test]
fn names_of_the_table_show_the_header_below_any_title() {
    let loaded = csv("Printed,today\n\nname,city\nAda,London\n").load("city,name");
    loaded.assert_rows(&[["London", "Ada"]]);
}

#[test]
fn empty_rows_are_left_out_and_reported_unless_kept() {
    let files = csv("a,b\n1,2\n,\n , \n3,4\n");
    for loaded in [files.infer(), files.load("a:INT64,b:INT64")] {
        loaded.assert_rows(&[["1", "2"], ["3", "4"]]);
        loaded.assert_note(&["--keep-empty-rows"]);
        assert_eq!(loaded.notes.len(), 1);
    }
    let loaded = files.with(|it| it.keep_empty_rows = true).infer();
    loaded.assert_rows(&[["1", "2"], [NULL; 2], [NULL; 2], ["3", "4"]]);
    csv("a,b\n1,2\n\"\",\n").infer().assert_rows(&[["1", "2"], [NULL; 2]]);
}

#[test]
fn value_in_an_unnamed_column_is_never_lost() {
    for header in ["id,name,", "id,name", "0,Eve,"] {
        let files = csv(format!("{header}\n{}2,Bob,late\n", "1,Ada,\n".repeat(300)));
        let loaded = files.infer();
        assert!(loaded.columns().ends_with(",column_3:STRING"), "{header}");
        assert_eq!(loaded.rows.last().unwrap(), &["2", "Bob", "late"]);
        let loaded = files.load("id:INT64,name");
        assert_eq!(loaded.rejected_lines(), [302]);
        assert_says(&loaded.rejects[0], &["\"late\"", "--ignore-unknown-values"]);
    }
}

#[test]
fn last_delimiter_of_a_file_without_a_header_makes_no_column() {
    csv("1,Ada,\n2,Bob,\n").infer().assert_rows(&[["1", "Ada"], ["2", "Bob"]]);
}

#[test]
fn stray_delimiter_before_an_empty_last_field_is_no_trailing_one() {
    let loaded = csv("id,name,note\n1,Ada,\n2,Brown, Bob,\n3,Eve,\n").infer();
    assert_eq!(loaded.rejected_lines(), [3]);
}

#[test]
fn rows_of_units_and_totals_are_loaded_and_reported() {
    let loaded = csv("part,mass\n,kg\na,1\nb,2\nTotal,3\n").infer();
    assert_eq!(loaded.rows.len(), 4);
    loaded.assert_note(&["line 2", "units"]);
    loaded.assert_note(&["line 5", "total"]);
}

#[test]
fn quote_may_be_another_character_or_none() {
    let content = "id,note\n1,'a,\n''b'''\n2,\"c\n";
    for bytes in 1..content.len() {
        let files =
            csv(content).with(|it| (it.quote, it.chunk_bytes) = (Quote::Other(b'\''), Some(bytes)));
        files.infer().assert_rows(&[["1", "a,\n'b'"], ["2", "\"c"]]);
    }
    let files = csv("id,note\n1,\"a\n2,\"b\"\n").with(|it| it.quote = Quote::None);
    files.infer().assert_rows(&[["1", "\"a"], ["2", "\"b\""]]);
    assert_says(csv("a\n").with(|it| it.quote = Quote::Other(b'x')).infer_error(), &["--quote"]);
}

#[test]
fn spaces_behind_delimiters_are_dropped_only_if_all_have_them() {
    csv("id, name\n1,\"A, B\"\n2, C\n").infer().assert_rows(&[["1", "A, B"], ["2", "C"]]);
    csv("id,name\n1, A\n2, C\n").infer().assert_rows(&[["1", " A"], ["2", " C"]]);
}

#[test]
fn short_rows_are_filled_only_when_asked() {
    let files = csv("id,n,note\n1,2,a\n3,007\n4\n5,6,b\n");
    assert_says(&files.infer().rejects[0], &["line 3", "--allow-jagged-rows"]);
    let files = files.with(|it| it.allow_jagged_rows = true);
    let rows = [["1", "2", "a"], ["3", "007", NULL], ["4", NULL, NULL], ["5", "6", "b"]];
    files.infer().assert_rows(&rows);
    assert_eq!(files.load("id,n:STRING:REQUIRED,note").rejected_lines(), [4]);
}

#[test]
fn dialect_says_how_a_file_is_read() {
    let input = csv("Sales\n\nid; name\n1; Ada\n2; Bob\n");
    let bound = input.open().unwrap().bind(&"id,name".parse().unwrap()).unwrap();
    let said = "fields split at ';' and spaces, quoted with \", header on line 3";
    assert_eq!(bound.csv_dialect(0).unwrap().to_string(), said);
}

#[test]
fn only_columns_that_the_table_lacks_widen_it() {
    let added = |files: Files| {
        let table = "id:INT64,full_name".parse().unwrap();
        let widened = files.open().unwrap().widen(&table, Arc::new(|_| {})).unwrap();
        assert_eq!(files.try_load(&widened.schema).unwrap().rejects, []);
        let added = widened.added.iter().map(|(path, field)| format!("{path}:{}", field.kind));
        added.collect::<Vec<_>>()
    };
    assert_eq!(added(csv("Full Name;ID;age;\nAda;1;36,5;\n")), ["age:FLOAT64"]);
    assert_eq!(added(csv("1,Ada\n2,Bob\n")), [""; 0]);
}

/// With names in lower case.
fn rows(loaded: &Loaded) -> Value {
    let row = |line| {
        let row: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        row.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect::<Value>()
    };
    loaded.ndjson.lines().map(row).collect()
}

#[test]
fn stray_quotes_never_join_the_rows_of_a_tsv_file_unasked() {
    let text = "id\tname\n1\t\"Al\n2\tBo\n3\t12\"\n4\t\"two\nlines\"\n";
    let loaded = csv(text).with(|it| it.delimiter = Some(b'\t')).infer();
    assert_eq!(loaded.rows, [["4", "two\nlines"]]);
    assert_says(
        &loaded.rejects[0],
        &["line 2", "3 lines", "--quote ''", "--allow-quoted-newlines"],
    );

    let files = || csv(text.replace("two\nlines", "z"));
    let rows = files().with(|it| it.quote = Quote::None).infer();
    rows.assert_rows(&[["1", "\"Al"], ["2", "Bo"], ["3", "12\""], ["4", "\"z\""]]);
    let one = files().with(|it| it.allow_quoted_newlines = Some(true)).infer();
    one.assert_rows(&[["1", "Al\n2\tBo\n3\t12"], ["4", "z"]]);
}

#[test]
fn quotes_that_are_plain_text_name_their_flag() {
    let loaded = csv("id,name\n1,\"Bob\" the builder\n2,Al\n").infer();
    assert_says(&loaded.rejects[0], &["line 2", "--quote ''"]);
    assert_says(csv("id,name\n1,\"Bob\n2,Al\n").infer_error(), &["line 2", "--quote ''"]);
}

#[test]
fn end_mark_of_dos_is_no_record() {
    csv("a,b\r\n1,2\r\n\x1a").infer().assert_rows(&[["1", "2"]]);
}
