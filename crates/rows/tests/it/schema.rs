use rowonce_rows::schema::legal_name;
use rowonce_rows::{Field, Mode, RangeOf, Schema, SchemaError, Type};
use rowonce_wire::storage::TableSchema;
use serde_json::json;

fn every_feature() -> Schema {
    let short = "a:BOOL,b:INT64:REQUIRED,c:FLOAT64:REPEATED,d:NUMERIC(10,2),e:BIGNUMERIC,f:STRING(5),\
        g:BYTES,h:DATE,i:TIME,j:DATETIME,k:TIMESTAMP,l:JSON,m:GEOGRAPHY,n:INTERVAL,o:RANGE<DATE>";
    let flat = short.parse::<Schema>().unwrap().fields().to_vec();
    Schema::new([Field::new("größe 1", Type::Struct(flat)).repeated()]).unwrap()
}

#[test]
fn a_schema_survives_both_wire_forms() {
    let schema = every_feature();
    assert_eq!(serde_json::to_string(&schema).unwrap().parse(), Ok(schema.clone()));
    assert_eq!(Schema::try_from(&TableSchema::from(&schema)), Ok(schema));
}

#[test]
fn rest_uses_legacy_type_names_and_numbers_as_strings() {
    let schema: Schema = "id:int64,price:decimal(10, 2)".parse().unwrap();
    let expected = json!({"fields": [
        {"name": "id", "type": "INTEGER", "mode": "NULLABLE"},
        {"name": "price", "type": "NUMERIC", "mode": "NULLABLE", "precision": "10", "scale": "2"},
    ]});
    assert_eq!(serde_json::to_value(schema).unwrap(), expected);
}

#[test]
fn the_short_form_takes_bare_names_colons_and_ranges() {
    let schema: Schema = "plain, eo:bands:INT64:repeated, r:RANGE<timestamp>".parse().unwrap();
    let [plain, bands, range] = schema.fields() else { panic!("{schema:?}") };
    assert_eq!(plain.kind, Type::String);
    assert_eq!((bands.name.as_str(), bands.mode), ("eo:bands", Mode::Repeated));
    assert_eq!(range.kind, Type::Range(RangeOf::Timestamp));
}

#[test]
fn what_bigquery_refuses_is_refused_with_the_reason() {
    for (text, reason) in [
        ("a,A", "appears twice"),
        ("a$", "contains '$'"),
        ("_table_x", "reserves"),
        ("a:TEXT", "unknown type \"TEXT\""),
        ("a:RANGE<INT64>", "needs DATE"),
        ("a:NUMERIC(40,2)", "at most 29"),
        ("a:NUMERIC(255,255)", "at most 29"),
        ("a:INT64(3)", "only NUMERIC"),
        ("a:STRING(0)", "at least 1"),
        ("a:STRUCT<b INT64>", "JSON schema file"),
        (r#"[{"name":"r","type":"RECORD"}]"#, "without fields"),
        (r#"[{"name":"r","type":"STRING","mode":"OPTIONAL"}]"#, "unknown mode"),
        (r#"[{"name":"r"}]"#, "missing field `type`"),
        (r#"{"columns":[]}"#, "no columns"),
        ("", "no columns"),
    ] {
        let message = text.parse::<Schema>().unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn depth_and_width_end_at_bigquerys_limits() {
    let nested = |depth| {
        let wrap = |inner, _| Field::new("r", Type::Struct(vec![inner]));
        Schema::new([(0..depth).fold(Field::new("x", Type::Bool), wrap)])
    };
    assert!(nested(15).is_ok());
    assert!(nested(16).is_err());

    let wide = |count| Schema::new((0..count).map(|i| Field::new(format!("c{i}"), Type::Bool)));
    assert!(wide(10_000).is_ok());
    assert_eq!(wide(10_001), Err(SchemaError::TooManyColumns));
}

#[test]
fn any_text_has_a_legal_name() {
    let long = "é".repeat(400);
    for (name, legal) in [
        ("Cost Total $", "Cost Total _"),
        ("Länge (mm)", "Länge _mm_"),
        ("2024 %", "2024 %"),
        ("", "_"),
        (".table.x", "column_table_x"),
        (&long, &long[..600]),
    ] {
        assert_eq!(legal_name(name), legal);
        assert!(Schema::new([Field::new(legal, Type::Bool)]).is_ok());
    }
}

#[test]
fn json_behind_a_comment_is_not_read_as_the_short_form() {
    let error = "// orders\n[{\"name\": \"id\", \"type\": \"INT64\"}]".parse::<Schema>();
    assert!(error.unwrap_err().to_string().contains("comment"));
}
