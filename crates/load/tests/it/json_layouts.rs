//! JSON that is not one object on each line.

use rowonce_load::input::{Chunk, Format, Position};
use serde_json::{Value, json};

use crate::support::{Loaded, assert_says, file, ndjson};

const ROWS: [[&str; 2]; 2] = [["1", "Ada"], ["2", "Bob"]];

#[test]
fn arrays_and_objects_load_in_any_layout() {
    let (ada, bob) = (r#"{"id":1,"name":"Ada"}"#, r#"{"id":2,"name":"Bob"}"#);
    let spread =
        |object: &str| object.replace('{', "{\n  ").replace(',', ",\n  ").replace('}', "\n}");
    for layout in [
        format!("[{ada},{bob}]"),
        format!("\u{feff}[\n  {ada},\n  {bob}\n]\n"),
        format!("[{ada}\n,{bob}]\n"),
        format!("[{}, {}]", spread(ada), spread(bob)),
        format!("[{ada}]\n[]\n[{bob}]\n"),
        format!("{}\n{}\n", spread(ada), spread(bob)),
        format!("{}{}", spread(ada), spread(bob)),
        format!("{ada}\n{}", spread(bob)),
        format!("{ada}{bob}"),
        format!("{ada} {bob}\n"),
        format!("{ada}\n{bob}\n"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            for name in ["a.json", "a.ndjson", "a"] {
                let loaded = file(name, layout.replace('\n', end)).infer();
                assert!(loaded.rows == ROWS && loaded.rejects.is_empty(), "{layout:?}, {end:?}");
            }
        }
    }
}

#[test]
fn layout_changes_no_value() {
    let text = |id: usize| "}]\\\",{[\n\r é\\".repeat(id % 7);
    let row = |id| json!({"id": id, "text": text(id), "in": {"a": [{"b": id}]}, "any": [[id], {}]});
    // More than the reader takes at a time.
    let rows: Vec<Value> = (0..600).map(row).collect();
    let lines = ndjson(rows.iter().map(|row| format!("{row}\n")).collect::<String>()).infer();
    assert_eq!(lines.rows.len(), rows.len());
    for content in [
        json!(rows).to_string(),
        format!("{:#}", json!(rows)),
        rows.iter().map(|row| format!("{row:#}\n")).collect(),
    ] {
        let loaded = file("a.json", content).infer();
        assert_eq!((&loaded.schema, &loaded.rows), (&lines.schema, &lines.rows));
    }
}

#[test]
fn bad_elements_are_bad_records_on_their_own_lines_from_any_position() {
    let content =
        "[\n{\n\"id\": 1\n}, {\n\"id\": \"x\"\n},\n\n7,\nnull, {\"id\": 2},\n{\"id\" 3}\n]";
    for end in ["\n", "\r\n", "\r"] {
        let files = file("a.json", content.replace('\n', end)).with(|it| it.chunk_bytes = Some(1));
        let bound = files.open().unwrap().bind(&"id:INT64".parse().unwrap()).unwrap();
        let chunks: Vec<Chunk> = bound.encode(Position::default()).map(Result::unwrap).collect();
        let loaded = Loaded::of(&bound, &chunks);
        assert_eq!(loaded.rows, [["1"], ["2"]]);
        assert_eq!(loaded.rejected_lines(), [4, 8, 9, 10]);
        for (index, chunk) in chunks.iter().enumerate() {
            let rest = Loaded::read(&bound, chunk.end).unwrap();
            assert_eq!(rest, Loaded::of(&bound, &chunks[index + 1..]));
        }
    }
}

#[test]
fn broken_structure_names_its_line() {
    for (content, line, problem) in [
        ("\n[\n{\"id\":1},\n", 2, "array that starts here is never closed"),
        ("[\n{\"id\":1},\n{\n\"id\":2\n", 3, "record that starts here is never closed"),
        ("[\n{\"id\":1}\n{\"id\":2}\n]", 3, "expected a comma"),
        ("[\n{\"id\":1},\n]", 3, "comma or bracket that is too many"),
        ("[\n{\"id\":\"1},\n{\"id\":2}]", 2, "string is not closed"),
        ("{\n\"id\":1\n},\n{\n\"id\":2\n}", 3, "between [ and ]"),
    ] {
        assert_says(file("a.json", content).infer_error(), &[&format!("line {line}:"), problem]);
    }
}

#[test]
fn array_that_is_cut_anywhere_never_loads_a_row() {
    let content = "[\n {\"id\": 1},\n {\"id\": 2}\n]";
    for cut in 1..content.len() {
        assert_says(file("a.json", &content[..cut]).load_error("id:INT64"), &["never closed"]);
    }
    file("a.json", "[ ]").load("id").assert_rows::<1>(&[]);
}

#[test]
fn one_broken_line_leaves_the_others_ndjson() {
    for bad in ["{\"id\":", "{", "[1]", "{\"id\":\"x", "oops"] {
        for (content, line) in [("BAD\nGOOD\nGOOD\n", 1), ("GOOD\nBAD\nGOOD\n", 2)] {
            let content = content.replace("BAD", bad).replace("GOOD", "{\"id\":1}");
            let loaded = ndjson(&content).load("id:INT64");
            assert_eq!((loaded.rows.len(), loaded.rejected_lines()), (2, vec![line]), "{content}");
        }
    }
}

#[test]
fn layout_that_changes_late_is_settled_by_the_format() {
    let lines = format!("{{\"a\":\"{}\"}}\n", "x".repeat(1000)).repeat(1100);
    for late in ["{\"a\":\"y\"}{\"a\":\"z\"}\n", "{\n\"a\":\"y\"\n}\n{\"a\":\"z\"}"] {
        let files = ndjson(lines.clone() + late);
        assert_says(&files.load("a").rejects[0], &["line 1101", "--format json"]);
        let loaded = files.with(|it| it.format = Some(Format::Json)).load("a");
        assert_eq!(loaded.rows[1100..], [["y"], ["z"]]);
    }
}

#[test]
fn lone_object_that_may_wrap_the_rows_is_reported() {
    let wrapper = json!({"rows": [{"id": 1}, {"id": 2}]});
    for content in [format!("{wrapper}"), format!("{wrapper:#}\n")] {
        file("a.json", content).infer().assert_note(&["a.json", "one row", "jq"]);
    }
    for content in [format!("{wrapper}\n{wrapper}"), json!({"id": 1}).to_string()] {
        assert_eq!(file("a.json", content).infer().notes, [""; 0]);
    }
}

#[test]
fn array_is_not_ndjson_if_that_is_demanded() {
    let files = file("a.json", "[{\"id\":1}]").with(|it| it.format = Some(Format::Ndjson));
    assert_says(files.infer_error(), &["a JSON array", "--format json"]);
}

#[test]
fn element_nested_too_deeply_is_a_bad_record() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let loaded = file("a.json", format!("[{{\"a\":1}},\n{deep}]")).infer();
    assert_eq!((loaded.rows.len(), loaded.rejected_lines()), (1, vec![2]));
    assert_says(&loaded.rejects[0], &["500"]);
}
