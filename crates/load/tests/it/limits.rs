//! Input past a limit is refused, and the message states the limit.

use rowonce_load::input::{InputError, MAX_RECORD_BYTES, MAX_ROW_BYTES};
use rowonce_rows::schema::MAX_COLUMNS;

use crate::support::{assert_says, csv, ndjson};

#[test]
fn record_past_the_limit_stops_the_load() {
    let files =
        ndjson(format!("{{\"a\":\"x\"}}\n{{\"a\":\"{}\"}}\n", "x".repeat(MAX_RECORD_BYTES)));
    let error = files.try_load(&"a".parse().unwrap()).unwrap_err();
    assert!(matches!(error, InputError::RecordTooLong { line: 2, .. }));
    assert_says(error, &["32 MiB"]);
}

#[test]
fn row_too_large_for_a_request_is_rejected_alone() {
    let large = "x".repeat(MAX_ROW_BYTES);
    let loaded =
        ndjson(format!("{{\"a\":\"1\"}}\n{{\"a\":\"{large}\"}}\n{{\"a\":\"3\"}}")).load("a");
    assert_eq!(loaded.rows, [["1"], ["3"]]);
    assert_eq!(loaded.rejected_lines(), [2]);
    assert_says(&loaded.rejects[0], &["19 MiB"]);
}

#[test]
fn arrays_are_given_up_as_soon_as_their_row_outgrows_a_request() {
    // Each element takes 18 bytes, so that one array fits and two do not.
    let array = format!("[{}1]", "1,".repeat(600_000));
    let files = ndjson(format!("{{\"a\":{array},\"b\":{array}}}\n{{\"a\":[2]}}\n"));
    let loaded = files.load("a:BIGNUMERIC:REPEATED,b:BIGNUMERIC:REPEATED");
    assert_eq!(loaded.rows, [["[\"2\"]", "[]"]]);
    assert_says(&loaded.rejects[0], &["line 1", "column \"b\"", "20 MiB"]);
}

#[test]
fn long_name_is_cut_and_a_huge_header_is_refused() {
    let files = |length| csv(format!("id,{}\n1,2\n", "é".repeat(length)));
    let loaded = files(5000).infer();
    assert_eq!(loaded.columns(), format!("id:INT64,{}:INT64", "é".repeat(300)));
    loaded.assert_rows(&[["1", "2"]]);
    let huge = files(2 << 20).with(|it| it.delimiter = Some(b','));
    assert_says(huge.infer_error(), &["line 1", "4 MiB", "--no-header"]);
}

#[test]
fn more_columns_than_a_table_may_have_are_refused() {
    let names = || (0..=MAX_COLUMNS).map(|index| format!("c{index}"));
    assert_says(csv(names().collect::<Vec<_>>().join(",")).infer_error(), &["10000"]);
    let commas = csv(",".repeat(1 << 20) + "x\n");
    assert_says(commas.load_error("a,b"), &["1048577 fields", "10000"]);
    let lines: String = names().map(|name| format!("{{\"{name}\":1}}\n")).collect();
    assert_says(ndjson(lines).infer_error(), &["10000", "--schema"]);
}

#[test]
fn object_with_over_a_thousand_keys_is_json() {
    let lines = |keys| (0..keys).map(|key| format!("{{\"m\":{{\"k{key}\":1}}}}\n"));
    let loaded = ndjson(lines(1001).collect::<String>()).infer();
    assert_eq!(loaded.columns(), "m:JSON");
    assert_eq!(loaded.rows[1000], [r#"{"k1000":1}"#]);
}

#[test]
fn nesting_too_deep_for_a_struct_is_json_and_too_deep_for_json_is_rejected() {
    let nested = |depth| format!("{}1{}\n", "{\"a\":".repeat(depth), "}".repeat(depth));
    for depth in [15, 16, 17, 500] {
        let loaded = ndjson(nested(depth)).infer();
        assert_eq!(loaded.ndjson, nested(depth));
        assert_eq!(loaded.columns().contains("JSON"), depth > 16, "{depth}");
    }
    let loaded = ndjson(nested(20) + &nested(100_000)).infer();
    assert_eq!(loaded.rejected_lines(), [2]);
    assert_says(&loaded.rejects[0], &["500"]);
}
