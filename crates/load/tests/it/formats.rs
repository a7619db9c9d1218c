//! How a file's format, delimiter and line ends are found, and which files are refused.

use rowonce_load::input::{Format, InputError};

use crate::support::{NULL, assert_says, csv, file, ndjson};

const ROWS: [[&str; 2]; 2] = [["1", "Ada"], ["2", "Bob"]];
const JSON: &str = "{\"id\":1,\"name\":\"Ada\"}\n{\"id\":2,\"name\":\"Bob\"}\n";

#[test]
fn delimiter_is_found_whatever_the_extension() {
    for delimiter in [",", ";", "\t", "|"] {
        for name in ["a.csv", "a.TSV", "a.txt", "a"] {
            file(name, "id,name\n1,Ada\n2,Bob\n".replace(',', delimiter))
                .infer()
                .assert_rows(&ROWS);
        }
    }
}

#[test]
fn commas_in_the_text_do_not_outvote_the_delimiter() {
    csv("id;name\n1;a,b,c\n2;d,e,f\n").infer().assert_rows(&[["1", "a,b,c"], ["2", "d,e,f"]]);
}

#[test]
fn tie_between_delimiters_is_reported() {
    let loaded = csv("a;b,c\n1;x,y\n").infer();
    loaded.assert_rows(&[["1", "x,y"]]);
    loaded.assert_note(&["';'", "','", "--delimiter"]);
}

#[test]
fn delimiter_may_be_given_or_declared() {
    let given = csv("id^name\n1^Ada\n2^Bob\n").with(|it| it.delimiter = Some(b'^'));
    given.infer().assert_rows(&ROWS);
    csv("sep=^\r\nid^name\r\n1^Ada\r\n2^Bob\r\n").infer().assert_rows(&ROWS);
}

#[test]
fn quote_or_line_end_cannot_be_the_delimiter() {
    for byte in *b"\"\n\r\0\xa7" {
        assert_says(csv("a\n").with(|it| it.delimiter = Some(byte)).infer_error(), &["ASCII"]);
    }
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    for end in ["\n", "\r\n", "\r"] {
        for (mark, last) in [("", ""), ("", end), ("\u{feff}", end), ("\u{feff}\u{feff}", "")] {
            let loaded = csv(format!("{mark}id,name{end}1,Ada{end}2,Bob{last}")).infer();
            assert_eq!(loaded.columns(), "id:INT64,name:STRING");
            loaded.assert_rows(&ROWS);
        }
    }
    let windows = format!("\u{feff}{}", JSON.replace('\n', "\r\n"));
    ndjson(windows.trim_end()).infer().assert_rows(&ROWS);
}

#[test]
fn blank_lines_are_not_records() {
    csv("\nid,name\n\n1,Ada\r\n\r\n  \n2,Bob\n\n").infer().assert_rows(&ROWS);
    ndjson(format!("\n{}", JSON.replace('\n', "\n \r\n"))).infer().assert_rows(&ROWS);
}

#[test]
fn blank_line_in_a_single_column_is_null_and_reported() {
    let loaded = csv("id\n1\n\n3\n").infer();
    loaded.assert_rows(&[["1"], [NULL], ["3"]]);
    loaded.assert_note(&["one column", "--delimiter"]);
}

#[test]
fn ndjson_is_found_by_extension_or_content() {
    for name in ["a.ndjson", "a.jsonl", "a.json", "a.log", "a"] {
        file(name, JSON).infer().assert_rows(&ROWS);
    }
}

#[test]
fn json_named_csv_needs_the_format() {
    assert_says(csv(JSON).infer_error(), &["a.csv", "--format json"]);
    csv(JSON).with(|it| it.format = Some(Format::Ndjson)).infer().assert_rows(&ROWS);
}

#[test]
fn other_kinds_of_file_are_refused_by_name() {
    for (content, kind) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "xz"),
        (b"PK\x03\x04\x14\0", "xlsx"),
        (b"<?xml version=\"1.0\"?>\n<a/>", "XML"),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0", "binary"),
    ] {
        let error = csv(content).open().unwrap_err();
        assert!(matches!(error, InputError::Unsupported { .. }), "{error}");
        assert_says(error, &["a.csv", kind, "first"]);
    }
}

#[test]
fn file_without_records_needs_a_schema() {
    for files in [csv(""), csv("\u{feff}\n\n"), ndjson(""), ndjson("{}\n")] {
        assert_says(files.infer_error(), &["no record", "--schema"]);
    }
    csv("").load("a,b").assert_rows::<2>(&[]);
    ndjson("\n").load("a,b").assert_rows::<2>(&[]);
}

#[test]
fn formats_mix_only_with_a_schema() {
    let files = csv("id,name\n1,Ada\n").and("b.ndjson", r#"{"name":"Bob","id":2}"#);
    assert_says(files.infer_error(), &["b.ndjson", "--schema"]);
    files.load("id:INT64,name").assert_rows(&ROWS);
}
