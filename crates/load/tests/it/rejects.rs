//! What is said about a bad record, and what becomes of those around it.

use rowonce_load::input::{InputError, Position};

use crate::support::{assert_says, csv, ndjson};

#[test]
fn reject_names_file_line_column_value_and_what_was_expected() {
    let in_csv = csv("id,note\n1,\"two\nlines\"\n1.5,x\r\n3,y\n");
    let in_json = ndjson("{\"id\":1}\n\n\n{\"id\":1.5}\r\n{\"id\":3}\n");
    for (files, record) in [(in_csv, "1.5,x"), (in_json, "{\"id\":1.5}")] {
        let loaded = files.load("id:INT64,note");
        assert_eq!([&loaded.rows[0][0], &loaded.rows[1][0]], ["1", "3"]);
        let [reject] = &loaded.rejects[..] else { panic!("{:?}", loaded.rejects) };
        assert_eq!(reject.record, record.as_bytes());
        assert_eq!((reject.error.column(), reject.error.value()), (Some("id"), Some("1.5")));
        let reason = "column \"id\": expected an INT64 (a whole number), but found \"1.5\"";
        assert_eq!(reject.to_string(), format!("{}, line 4: {reason}", files.paths[0].display()));
    }
}

#[test]
fn lines_are_counted_from_the_top_of_each_file() {
    let files = csv("\u{feff}sep=;\nid;n\nx;1\n").and("b.csv", "id,n\r1,1\r\rx,1\r");
    let loaded = files.load("id:INT64,n:INT64");
    assert_eq!(loaded.rejected_lines(), [3, 4]);
    assert_eq!(loaded.rejects[1].path, files.paths[1]);
}

#[test]
fn nested_column_is_named_by_its_path() {
    let schema = ndjson(r#"{"parts":[{"n":1}]}"#).infer().schema;
    let loaded = ndjson(r#"{"parts":[{"n":1},{"n":"x"}]}"#).try_load(&schema).unwrap();
    assert_eq!(loaded.rejects[0].error.column(), Some("parts[1].n"));
}

#[test]
fn record_of_another_width_is_never_padded_or_cut() {
    let loaded = csv("a,b\n1,2\n3\n4,5,6\n7,8\n").load("a,b");
    assert_eq!(loaded.rows, [["1", "2"], ["7", "8"]]);
    assert_says(&loaded.rejects[0], &["line 3", "2 fields rather than 1"]);
    assert_says(&loaded.rejects[1], &["line 4", "2 fields rather than 3", "quote"]);
}

#[test]
fn backslash_does_not_escape_a_quote() {
    let loaded = csv("1,\"say \\\"hi\\\"\"\n2,\"say \"\"hi\"\"\"\n").load("id:INT64,note");
    assert_eq!(loaded.rows, [["2", "say \"hi\""]]);
    assert_says(&loaded.rejects[0], &["line 1", "double a quote"]);
}

#[test]
fn runaway_quote_stops_the_load_at_the_line_where_it_opened() {
    for rest in ["3,b\n4,c\n", "3,\"b\"\n4,c\n"] {
        let files = csv(format!("id,note\n{}2,\"open\n{rest}", "1,a\n".repeat(300)));
        for result in [files.try_infer(), files.try_load(&"id,note".parse().unwrap())] {
            assert!(matches!(result, Err(InputError::UnclosedQuote { line: 302, .. })));
        }
    }
}

#[test]
fn null_in_a_required_column_is_rejected() {
    for files in [csv("id,name\n,Ada\n"), ndjson("{\"id\":null}"), ndjson("{\"name\":\"Ada\"}")] {
        assert_says(&files.load("id:INT64:REQUIRED,name").rejects[0], &["\"id\"", "REQUIRED"]);
    }
}

#[test]
fn text_that_may_mean_null_suggests_the_marker() {
    let files = csv("a,b\n1,\\N\n").with(|it| it.null_markers = vec!["NA".into()]);
    assert_says(&files.load("a,b:INT64").rejects[0], &["--null-marker='\\N'"]);
}

#[test]
fn every_record_is_a_row_or_a_reject_however_many_are_bad() {
    let files = csv(format!("id,n\n{}", "x,1\n2,1\n".repeat(3000)));
    let bound = files.open().unwrap().bind(&"id:INT64,n".parse().unwrap()).unwrap();
    let (mut rows, mut lines) = (0, Vec::new());
    for chunk in bound.encode(Position::default()).map(Result::unwrap) {
        assert!(chunk.rejects.len() <= 1024);
        rows += chunk.rows.len();
        lines.extend(chunk.rejects.iter().map(|reject| reject.line));
    }
    assert_eq!(rows, 3000);
    assert!(lines.into_iter().eq((1..=3000).map(|index| 2 * index)));
}
