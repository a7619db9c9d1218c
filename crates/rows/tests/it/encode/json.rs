//! What is particular to JSON: its syntax, keys, nesting and lines.

use rowonce_rows::{Batch, JsonEncoder};

use super::{Table, only_value};

#[test]
fn nested_and_repeated_values_keep_their_shape() {
    let row = r#"{"id":1,"to":{"city":"Oslo","zip":null},"items":[{"qty":2,"tags":["a",""]},{"qty":null,"tags":[]}]}"#;
    assert_eq!(Table::orders().json(row).unwrap(), row);
    let spaced = row.replace(':', " :\t").replace(',', "\r\n, ").replace('[', "[ ");
    assert_eq!(Table::orders().json(format!(" {spaced}\n")).unwrap(), row);
    let bare = Table::orders().json(r#"{"id":1,"to":null,"items":null}"#);
    assert_eq!(bare.unwrap(), r#"{"id":1,"to":null,"items":[]}"#);
}

#[test]
fn an_error_names_the_path_the_value_and_the_place() {
    let row = r#"{"id":1,"items":[{"qty":1},{"qty":"two"}]}"#;
    let error = Table::orders().json(row).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"column "items[1].qty": expected an INT64 (a whole number), but found "two""#
    );
    assert_eq!(error.offset(), row.find("\"two"));
}

#[test]
fn a_wrong_shape_is_refused_at_its_column() {
    for (row, column, expected) in [
        (r#"{}"#, "id", "REQUIRED"),
        (r#"{"id":null}"#, "id", "REQUIRED"),
        (r#"{"id":[1]}"#, "id", "INT64"),
        (r#"{"id":1,"ID":2}"#, "id", "twice"),
        (r#"{"id":1,"to":{"zip":"1"}}"#, "to.city", "REQUIRED"),
        (r#"{"id":1,"to":{"zip":"1","zip":"2"}}"#, "to.zip", "twice"),
        (r#"{"id":1,"to":"Oslo"}"#, "to", "object"),
        (r#"{"id":1,"items":{}}"#, "items", "array"),
        (r#"{"id":1,"items":[null]}"#, "items[0]", "NULL"),
        (r#"{"id":1,"items":[{"tags":[["a"]]}]}"#, "items[0].tags[0]", "STRING"),
    ] {
        let error = Table::orders().json(row).unwrap_err();
        assert_eq!(error.column(), Some(column), "{row}");
        assert!(error.expected().contains(expected), "{row}: {error}");
    }
}

#[test]
fn a_required_column_is_not_satisfied_by_an_earlier_row() {
    let table = Table::new("a:INT64:REQUIRED,b:INT64");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    encoder.encode(br#"{"a":1,"b":2}"#, &mut batch).unwrap();
    encoder.encode(br#"{"a":1,"b":x}"#, &mut batch).unwrap_err();
    assert_eq!(encoder.encode(br#"{"b":2}"#, &mut batch).unwrap_err().column(), Some("a"));
}

#[test]
fn keys_match_in_any_order_case_and_spelling() {
    let table = Table::new("a,a_long_column_name_1,a_long_column_name_2,Größe,2 a-b,price__");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    let mut members = [
        r#""\u0041":"0""#,
        r#""a_long_column_name_1":"1""#,
        r#""A_LONG_column_name_2":"2""#,
        r#""GRÖßE":"3""#,
        r#""2 a-b":"4""#,
        r#""price($":"5""#,
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        rng.shuffle(&mut members);
        encoder.encode(format!("{{{}}}", members.join(",")).as_bytes(), &mut batch).unwrap();
    }
    let row = r#"{"a":"0","a_long_column_name_1":"1","a_long_column_name_2":"2","Größe":"3","2 a-b":"4","price__":"5"}"#;
    assert_eq!(table.lines(&mut batch), [row; 50]);
}

#[test]
fn an_unknown_key_is_refused_unless_it_is_to_be_skipped() {
    let (table, row) = (Table::orders(), r#"{"id":1,"to":{"x":[{"y":1}],"city":"Oslo"}}"#);
    let error = table.json(row).unwrap_err();
    assert!(error.is_unknown_column());
    assert_eq!(error.to_string(), r#"column "to.x" is not in the table's schema"#);

    let mut lenient = JsonEncoder::new(&table.plan).ignore_unknown(true);
    let mut encode = |row: &str| table.row(|batch| lenient.encode(row.as_bytes(), batch));
    assert_eq!(encode(row).unwrap(), r#"{"id":1,"to":{"city":"Oslo","zip":null},"items":[]}"#);
    assert!(encode(r#"{"id":1,"x":[1,]}"#).is_err());
    for number in 0..3000 {
        let row = format!(r#"{{"key{number}":0,"id":1}}"#);
        lenient.encode(row.as_bytes(), &mut Batch::new()).unwrap();
    }
}

#[test]
fn escapes_are_resolved() {
    let row = Table::new("v").json(r#"{"v":"\u00e9\ud83d\ude00\/\b\f\n\r\t\u0000"}"#);
    assert_eq!(row.unwrap(), r#"{"v":"é😀/\b\f\n\r\t\u0000"}"#);
}

#[test]
fn what_is_not_json_is_refused() {
    let table = Table::new("s:STRING,i:INT64,f:FLOAT64,b:BOOL");
    let rows: &[&[u8]] = &[
        b"",
        b"null",
        b"[]",
        b"1",
        br#""s""#,
        b"{}{}",
        b"{,}",
        br#"{s:"a"}"#,
        br#"{"s" "a"}"#,
        br#"{"s":"a",}"#,
        br#"{"s":'a'}"#,
        br#"{"s":"\x"}"#,
        br#"{"s":"\ud83d"}"#,
        br#"{"s":"\u12"}"#,
        b"{\"s\":\"\t\"}",
        b"{\"s\":\"\xff\"}",
        b"{\"\xff\":1}",
        br#"{"i":01}"#,
        br#"{"i":+1}"#,
        br#"{"i":1 2}"#,
        br#"{"f":1.}"#,
        br#"{"f":.5}"#,
        br#"{"f":1e}"#,
        br#"{"f":NaN}"#,
        br#"{"b":True}"#,
        br#"{"b":truex}"#,
        br#"{"b":nullx}"#,
    ];
    for row in rows {
        assert!(table.json(row).is_err(), "{}", row.escape_ascii());
    }
}

#[test]
fn a_row_cut_anywhere_is_refused() {
    let row = r#"{"id":12,"to":{"city":"Tromsø\u0021"},"items":[{"qty":null,"tags":["a"]}]}"#;
    let table = Table::orders();
    assert!(table.json(row).is_ok());
    for end in 0..row.len() {
        assert!(table.json(&row.as_bytes()[..end]).unwrap_err().offset() <= Some(end));
    }
}

#[test]
fn a_json_column_takes_the_value_as_written() {
    let json = |value: &str| Table::new("v:JSON").json(format!(r#"{{"v":{value}}}"#));
    for value in [r#"{"b": 1.50, "a":[null]}"#, r#""text""#, "1e400", "false", "null"] {
        assert_eq!(json(value).map(only_value).unwrap(), value);
    }
    assert!(json(&"[".repeat(100_000)).unwrap_err().expected().contains("500"));
}

#[test]
fn literals_fill_only_the_columns_where_they_are_unambiguous() {
    let json = |kind: &str, value: &str| {
        Table::new(&format!("v:{kind}")).json(format!(r#"{{"v":{value}}}"#)).map(only_value)
    };
    assert_eq!(json("STRING", "1.50").unwrap(), r#""1.50""#);
    assert!(json("BYTES", "true").is_err());
    assert!(json("TIMESTAMP", "1709208000").unwrap_err().expected().contains("no clear unit"));
    assert!(json("GEOGRAPHY", r#"{"type":"Point","coordinates":[1,2]}"#).is_ok());
    assert!(json("RANGE<DATE>", r#"{"end":"1970-01-01","start":"1969-12-31"}"#).is_ok());
    assert!(json("RANGE<DATE>", r#"{"end":"1969-12-31","start":"1970-01-01"}"#).is_err());
}

#[test]
fn a_line_is_one_row_or_blank() {
    let table = Table::new("v:INT64");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    let mut line = |input: &str| encoder.encode_line(input.as_bytes(), &mut batch).ok();
    assert_eq!(line("{\"v\":1}\r\n{\"v\":9}"), Some(9));
    assert_eq!(line(" \r\n{\"v\":9}"), Some(3));
    assert_eq!(line("{\"v\":\n9}"), None);
    assert_eq!(line("{\"v\":9} {\"v\":9}\n"), None);
    assert_eq!(line("{\"v\":2}"), Some(7));
    assert_eq!(table.lines(&mut batch), [r#"{"v":1}"#, r#"{"v":2}"#]);
}
