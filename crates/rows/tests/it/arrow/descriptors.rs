//! Which descriptors a table takes.

use rowonce_rows::arrow::{Decoder, DescriptorError};
use rowonce_rows::{Field, Schema, Type};
use rowonce_wire::descriptor::{
    DescriptorProto, FieldDescriptorProto, FieldOptions, Type as Proto,
};

use super::proto::*;

const RECORD: &str = r#"[{"name":"r","type":"RECORD","fields":[{"name":"a","type":"INT64"}]}]"#;

#[track_caller]
fn refusal(schema: &str, descriptor: &DescriptorProto) -> DescriptorError {
    Decoder::new(&schema.parse().unwrap(), descriptor).unwrap_err()
}

#[test]
fn a_decoder_can_be_shared_between_threads() {
    let table = Table::single("INT64", Proto::Int64);
    let line = std::thread::scope(|scope| scope.spawn(|| table.line(&[])).join().unwrap());
    assert_eq!(line, r#"{"v":null}"#);
}

#[test]
fn names_match_in_any_case_and_through_the_column_name_option() {
    let options = FieldOptions { column_name: Some("GRÖSSE m²".into()), packed: None };
    let flexible =
        FieldDescriptorProto { options: Some(options), ..field("col_x", 2, Proto::Int64) };
    let descriptor = message("Row", [field("ID", 1, Proto::Int64), flexible], []);
    let table = Table::new("grösse m²:INT64,id:INT64", &descriptor);
    assert_eq!(table.line(&[put!(int64, 1, 1), put!(int64, 2, 2)]), r#"{"grösse m²":2,"id":1}"#);
}

#[test]
fn types_resolve_from_the_innermost_scope() {
    let schema = r#"[{"name":"r","type":"RECORD","fields":[
        {"name":"s","type":"RECORD","fields":[{"name":"a","type":"INT64"}]}]}]"#;
    let leaf = |number| message("S", [field("a", number, Proto::Int64)], []);
    for (name, a) in [("S", 1), ("R.S", 1), (".Row.R.S", 1), ("Row.S", 2), (".Row.S", 2)] {
        let record = message("R", [typed("s", 1, name)], [leaf(1)]);
        let table = Table::new(schema, &message("Row", [typed("r", 1, "R")], [record, leaf(2)]));
        let row = nest(1, &[nest(1, &[put!(int64, 1, 1), put!(int64, 2, 2)])]);
        assert_eq!(table.line(&[row]), format!(r#"{{"r":{{"s":{{"a":{a}}}}}}}"#), "{name}");
    }
}

#[test]
fn extra_fields_are_named_with_their_paths() {
    let inner = message("R", [field("b", 1, Proto::Int64)], []);
    let error =
        refusal(RECORD, &message("Row", [field("x", 1, Proto::Bool), typed("r", 2, "R")], [inner]));
    assert_eq!(error, DescriptorError::ExtraFields(vec!["x".into(), "r.b".into()]));
    let text = "Input schema has more fields than BigQuery schema, extra fields: 'x,r.b'";
    assert_eq!(error.to_string(), text);
}

#[test]
fn a_field_must_suit_its_column() {
    for (schema, field) in [
        ("v:INT64", field("v", 1, Proto::Uint64)),
        ("v:INT64", field("v", 1, Proto::String)),
        ("v:STRING", field("v", 1, Proto::Bytes)),
        ("v:TIMESTAMP", field("v", 1, Proto::Double)),
        ("v:INT64", repeated(field("v", 1, Proto::Int64))),
        ("v:INT64:REPEATED", field("v", 1, Proto::Int64)),
        ("v:RANGE<DATE>", field("v", 1, Proto::String)),
        ("v:DATE", typed("v", 1, ".google.protobuf.Timestamp")),
    ] {
        let text = refusal(schema, &message("Row", [field], [])).to_string();
        assert!(
            text.starts_with("The proto field mismatched with BigQuery field at Row.v"),
            "{text}"
        );
    }
}

#[test]
fn broken_descriptors_say_what_is_wrong() {
    let int = |name, number| field(name, number, Proto::Int64);
    let proto3 = FieldDescriptorProto { proto3_optional: Some(true), ..int("a", 1) };
    for (schema, fields, expected) in [
        ("a:INT64,b:INT64", vec![int("a", 1), int("b", 1)], "number of another"),
        ("a:INT64", vec![int("a", 1), int("A", 2)], "column of another"),
        ("a:INT64", vec![int("a", 0)], "needs a number"),
        ("a:INT64", vec![proto3], "proto3_optional"),
        ("a:INT64", vec![with_default(int("a", 1), "x")], "default_value"),
        ("a:INT64:REQUIRED", vec![], "REQUIRED column 'a'"),
        (RECORD, vec![typed("r", 1, "Gone")], "not defined"),
        (RECORD, vec![typed("r", 1, ".Row")], "recursive"),
    ] {
        let text = refusal(schema, &message("Row", fields, [])).to_string();
        assert!(text.starts_with("Invalid proto schema: ") && text.contains(expected), "{text}");
    }
}

#[test]
fn a_type_used_too_often_is_refused() {
    let record = |n| Field::new(format!("r{n}"), Type::Struct(vec![Field::new("a", Type::Bool)]));
    let schema = Schema::new((1..5000).map(record)).unwrap();
    let large = message("R", (1..5000).map(|n| field(&format!("x{n}"), n, Proto::Bool)), []);
    let descriptor = message("Row", (1..5000).map(|n| typed(&format!("r{n}"), n, "R")), [large]);
    assert!(Decoder::new(&schema, &descriptor).unwrap_err().to_string().contains("16 MiB"));
}
