//! What is particular to CSV: quoting, line ends, NULLs and the mapping of fields.

use rowonce_rows::{Batch, CsvEncoder, CsvFields, CsvOptions};

use super::{Table, csv_quoted};

#[test]
fn quotes_protect_delimiters_and_line_ends() {
    let row = Table::new("a,b,c").csv("\"x,\r\ny\",\"\"\"q\"\"\",5\" nail\r\n");
    assert_eq!(row.unwrap(), r#"{"a":"x,\r\ny","b":"\"q\"","c":"5\" nail"}"#);
}

#[test]
fn any_line_end_ends_a_record() {
    let table = Table::new("s,i:INT64");
    let (mut encoder, mut batch) = (table.csv_encoder(CsvOptions::default()), Batch::new());
    let mut input = &b"a,1\na,1\r\na,1\ra,1"[..];
    while !input.is_empty() {
        input = &input[encoder.encode_record(input, &mut batch).unwrap()..];
    }
    assert_eq!(table.lines(&mut batch), [r#"{"s":"a","i":1}"#; 4]);
}

#[test]
fn spaces_are_kept_only_in_strings() {
    let row = Table::new("s,i:INT64,d:DATE").csv(" a , 1 ,  ");
    assert_eq!(row.unwrap(), r#"{"s":" a ","i":1,"d":null}"#);
}

#[test]
fn a_delimiter_that_values_could_hold_still_splits() {
    let table = Table::new("a:FLOAT64,b:FLOAT64");
    for delimiter in [b'\t', b';', b'.', b'e', b' ', 0] {
        let row =
            table.csv_with(CsvOptions::default().delimiter(delimiter), [b'1', delimiter, b'2']);
        assert_eq!(row.unwrap(), r#"{"a":1.0,"b":2.0}"#, "{delimiter}");
    }
}

#[test]
fn markers_are_null_unless_quoted() {
    let table = Table::new("s,i:INT64");
    let csv = |record| table.csv_with(CsvOptions::default().null_markers(["NA", "-1"]), record);
    assert_eq!(csv("NA,-1\n").unwrap(), r#"{"s":null,"i":null}"#);
    assert_eq!(csv("\"NA\",\"-1\"\n").unwrap(), r#"{"s":"NA","i":-1}"#);
    assert_eq!(csv(",\n").unwrap(), r#"{"s":"","i":null}"#);
    assert_eq!(csv("NB,-12\n").unwrap(), r#"{"s":"NB","i":-12}"#);
}

#[test]
fn an_empty_required_field_is_empty_text_or_an_error() {
    let table = Table::new("s:STRING:REQUIRED,i:INT64:REQUIRED");
    assert_eq!(table.csv(",1\n").unwrap(), r#"{"s":"","i":1}"#);
    assert_eq!(table.csv("a,\n").unwrap_err().column(), Some("i"));
}

#[test]
fn nested_columns_are_json_text() {
    let (to, items) = (r#"{"city":"Oslo","zip":null}"#, r#"[{"qty":2,"tags":["a"]}]"#);
    let row = Table::orders().csv(format!("1,{},{}", csv_quoted(to), csv_quoted(items)));
    assert_eq!(row.unwrap(), format!(r#"{{"id":1,"to":{to},"items":{items}}}"#));

    let error = Table::orders().csv(format!("1,,{}", csv_quoted(r#"[{"qty":0.5}]"#))).unwrap_err();
    assert_eq!((error.column(), error.offset()), (Some("items[0].qty"), Some(3)));
    assert_eq!(Table::new("v:JSON").csv(csv_quoted(to)).unwrap(), format!(r#"{{"v":{to}}}"#));
    assert!(Table::new("v:JSON").csv("text").is_err());
}

#[test]
fn a_wrong_count_of_fields_is_the_reason_given() {
    let table = Table::new("s,i:INT64");
    assert_eq!(table.csv("a\n").unwrap_err().expected(), "2 fields rather than 1");
    assert_eq!(table.csv("a,b,1\n").unwrap_err().expected(), "2 fields rather than 3");
}

#[test]
fn bad_quoting_and_bad_text_name_their_column() {
    let table = Table::new("a,b");
    for record in [&b"x,\"open\n"[..], b"x,\"shut\"tail\n", b"x,caf\xe9\n", b"x,\"\xff\"\n"] {
        let error = table.csv(record).unwrap_err();
        assert_eq!((error.column(), error.offset()), (Some("b"), Some(2)), "{error}");
    }
}

#[test]
fn fields_go_to_the_columns_that_the_caller_names() {
    let table = Table::new("a:INT64:REQUIRED,b,c");
    let new = |columns: &[_]| CsvEncoder::new(&table.plan, columns.to_vec(), CsvOptions::default());
    let mut encoder = new(&[Some(1), None, Some(0)]).unwrap();
    let row = table.row(|batch| encoder.encode_record(b"x,\"skip,\",1", batch).map(drop));
    assert_eq!(row.unwrap(), r#"{"a":1,"b":"x","c":null}"#);

    for columns in [&[Some(1)][..], &[Some(0), Some(0)], &[Some(0), Some(3)], &[]] {
        assert!(new(columns).is_err(), "{columns:?}");
    }
    assert!(
        CsvEncoder::new(&table.plan, [Some(0)], CsvOptions::default().delimiter(b'"')).is_err()
    );
}

#[test]
fn a_record_is_complete_only_if_more_input_cannot_extend_it() {
    for (input, consumed, complete) in [
        ("a\nb", 2, true),
        ("a\rb", 2, true),
        ("a\r", 2, false),
        ("a", 1, false),
        ("\"a\n", 3, false),
    ] {
        let record = CsvFields::new(input.as_bytes(), b',').finish();
        assert_eq!((record.consumed, record.complete), (consumed, complete), "{input:?}");
    }
}
