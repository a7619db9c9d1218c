//! The columns of NDJSON.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::generate;
use crate::support::{NULL, assert_says, ndjson};

#[test]
fn objects_and_arrays_become_structs_and_repeated_columns() {
    let line = r#"{"id":1,"tags":["a"],"at":{"day":"2024-02-29"},"parts":[{"n":1.5,"ok":true}]}"#;
    let loaded = ndjson(line).infer();
    assert_eq!(
        loaded.columns(),
        "id:INT64,tags:[STRING],at:{day:DATE},parts:[{n:FLOAT64,ok:BOOL}]"
    );
    assert_eq!(loaded.ndjson.trim_end(), line);
}

#[test]
fn string_that_spells_a_number_or_a_boolean_stays_text() {
    let loaded = ndjson(r#"{"a":"12","b":"true","c":null,"d":[]}"#).infer();
    assert_eq!(loaded.columns(), "a:STRING,b:STRING,c:STRING,d:[STRING]");
}

#[test]
fn numbers_that_are_printed_as_strings_load_back_as_numbers() {
    let printed = concat!(
        r#"{"i":"-9007199254740992","f":"NaN","id":"9007199254740993","name":"NaN"}"#,
        "\n",
        r#"{"i":7,"f":1.5,"id":"9007199254740994","name":"Infinity"}"#,
        "\n",
    );
    let loaded = ndjson(printed).infer();
    assert_eq!(loaded.columns(), "i:INT64,f:FLOAT64,id:STRING,name:STRING");
    assert_eq!(loaded.ndjson, printed);
    assert_eq!(loaded.notes, [""; 0]);
}

#[test]
fn scalars_of_different_types_become_json_as_written() {
    let loaded = ndjson("{\"v\":\"x\"}\n{\"v\":1.50}\n{\"v\":false}\n").infer();
    loaded.assert_rows(&[["\"x\""], ["1.50"], ["false"]]);
    loaded.assert_note(&["\"v\" is JSON", "differ in type"]);
}

#[test]
fn numbers_that_no_type_holds_become_text_with_a_note() {
    let huge = "9".repeat(40);
    let loaded = ndjson(format!("{{\"v\":1}}\n{{\"v\":{huge}}}")).infer();
    loaded.assert_rows(&[["1"], [&huge]]);
    loaded.assert_note(&["\"v\" is STRING", "numeric"]);
}

#[test]
fn what_no_other_column_can_hold_becomes_json_with_a_note() {
    for (values, why) in [
        (["[[1],[2]]", "[]"], "arrays of arrays"),
        (["[1]", "[1,null]"], "nulls"),
        (["1", r#"{"a":1}"#], "differ in shape"),
        (["[1]", r#"[{"a":1}]"#], "differ in shape"),
        (["{}", "{}"], "empty"),
        ([r#"{"a":1}"#, r#"{"a":1,"A":2}"#], "same name"),
    ] {
        let loaded = ndjson(values.map(|value| format!("{{\"v\":{value}}}\n")).concat()).infer();
        assert_eq!(loaded.columns(), "v:JSON");
        loaded.assert_rows(&values.map(|value| [value]));
        loaded.assert_note(&["\"v\" is JSON", why]);
    }
}

#[test]
fn key_on_the_last_line_gets_a_column() {
    let content = "{\"id\":1}\n".repeat(500) + r#"{"id":2.5,"late":true}"#;
    let loaded = ndjson(content).with(|it| it.chunk_bytes = Some(256)).infer();
    assert_eq!(loaded.columns(), "id:FLOAT64,late:BOOL");
    assert_eq!(loaded.rows[499][1], NULL);
    assert_eq!(loaded.rows[500], ["2.5", "true"]);
}

#[test]
fn malformed_line_changes_no_column() {
    let loaded =
        ndjson("{\"id\":1}\n{\"id\":\"x\",\"b\":\n[1]\n{\"id\":\"x\"} y\n{\"id\":2}").infer();
    assert_eq!(loaded.columns(), "id:INT64");
    assert_eq!(loaded.rejected_lines(), [2, 3, 4]);
}

#[test]
fn inferred_schema_holds_every_generated_value() {
    for seed in 0..400 {
        let table = generate::Table::new(seed);
        table.assert_held_by(&ndjson(table.ndjson(false)).infer());
    }
}

#[test]
fn inferred_schema_holds_every_generated_tree() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let rows: Vec<_> = (0..rng.usize(1..5)).map(|_| json!({"v": tree(&mut rng, 4)})).collect();
        let content: String = rows.iter().map(|row| format!("{row}\n")).collect();
        let files = ndjson(&content);
        let loaded = files.infer();
        assert_eq!((loaded.rows.len(), loaded.rejects.len()), (rows.len(), 0), "{content}");
        for (row, line) in rows.iter().zip(loaded.ndjson.lines()) {
            assert!(holds(&serde_json::from_str(line).unwrap(), row), "{row} became {line}");
        }
        let line_by_line = files.with(|it| it.chunk_bytes = Some(1)).infer();
        assert_eq!(line_by_line.columns(), loaded.columns(), "{content}");
    }
}

fn tree(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 4 } else { 4 + 3 * depth }) {
        0 => Value::Null,
        1 => json!(rng.i32(-1..2)),
        2 => json!(rng.bool()),
        3 => json!(rng.choice(["", "]}\"\\", "é\n"]).unwrap()),
        kind if kind % 3 == 0 => (0..rng.usize(..3)).map(|_| tree(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4))
            .map(|_| (rng.choice(["a", "b", "c"]).unwrap(), tree(rng, depth - 1)))
            .collect(),
    }
}

/// A table has no absent keys and no NULL arrays.
fn holds(stored: &Value, given: &Value) -> bool {
    match (stored, given) {
        (Value::Object(stored), Value::Object(given)) => {
            given.keys().all(|key| stored.contains_key(key))
                && stored.iter().all(|(key, it)| holds(it, given.get(key).unwrap_or(&Value::Null)))
        }
        (Value::Array(stored), Value::Array(given)) => {
            stored.len() == given.len() && stored.iter().zip(given).all(|(a, b)| holds(a, b))
        }
        (Value::Array(stored), Value::Null) => stored.is_empty(),
        _ => stored == given,
    }
}

#[test]
fn keys_of_one_record_that_would_share_a_column_are_explained() {
    let loaded = ndjson("{\"a.b\":1,\"a_b\":2}\n").load("a_b:INT64");
    assert!(loaded.rows.is_empty());
    assert_says(&loaded.rejects[0], &["a_b", "rename one"]);
}

#[test]
fn different_keys_with_one_legal_name_are_never_merged_unasked() {
    let (dollars, pounds) = ("{\"Price ($)\":1}\n", "{\"Price (£)\":2}\n");
    for files in [ndjson([dollars, pounds].concat()), ndjson(dollars).and("b.json", pounds)] {
        assert_says(files.infer_error(), &["Price ($)", "Price (£)", "rename one", "--schema"]);
    }
    let nested = ndjson("{\"p\":{\"a.b\":1}}\n{\"p\":{\"a_b\":2}}\n").infer();
    assert_eq!(nested.ndjson, "{\"p\":{\"a.b\":1}}\n{\"p\":{\"a_b\":2}}\n");
    ndjson("{\"a.b\":1}\n{\"A.B\":2}\n").infer().assert_rows(&[["1"], ["2"]]);
}
