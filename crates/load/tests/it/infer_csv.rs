//! The types of CSV columns.

use crate::generate;
use crate::support::{Loaded, NULL, csv};

#[test]
fn column_gets_the_first_type_that_holds_all_its_values() {
    for (values, kind) in [
        (&["true", "FALSE"][..], "BOOL"),
        (&["0", "1"], "INT64"),
        (&["-9223372036854775808", " 9223372036854775807 "], "INT64"),
        (&["1", "2.5", "1e3", "NaN", "-inf"], "FLOAT64"),
        (&["0.30000000000000004"], "FLOAT64"),
        (&["9223372036854775808"], "NUMERIC"),
        (&["9007199254740993", "0.5"], "NUMERIC"),
        (&["0.12345678901234567890123"], "BIGNUMERIC"),
        (&["2024-02-29"], "DATE"),
        (&["23:59:58.125"], "TIME"),
        (&["2024-02-29", "2024-02-29 12:00:00"], "DATETIME"),
        (&["2024-02-29T12:00:00Z", "2024-02-29 12:00:00+05:30"], "TIMESTAMP"),
        (&["", ""], "STRING"),
    ] {
        let loaded = column(values);
        assert_eq!(loaded.columns(), format!("n:INT64,v:{kind}"), "{values:?}");
        assert_eq!((loaded.rows.len(), loaded.rejects.len()), (values.len(), 0), "{values:?}");
    }
}

#[test]
fn what_a_type_would_change_stays_text() {
    for values in [
        &["94110", "02134"][..],
        &["1.5", "00.5"],
        &["+4930123456"],
        &["0E0", "12E3"],
        &["Nan", "Inf"],
        &["Y", "N"],
        &["NO", "SI"],
        &["true", "1"],
        &["1.5", "1e999"],
        &["1234567890123456789012345678901234567890"],
        &["1,234"],
        &["01/02/2024"],
        &["2023-02-29"],
        &["12:30"],
        &["2016-12-31T23:59:60Z"],
        &["2024-02-29T12:00:00.123456789Z"],
        &["2024-02-29T12:00:00Z", "2024-02-29T12:00:00"],
    ] {
        let loaded = column(values);
        assert_eq!(loaded.columns(), "n:INT64,v:STRING", "{values:?}");
        assert_eq!(loaded.rows.iter().map(|row| &row[1]).collect::<Vec<_>>(), values);
    }
}

#[test]
fn point_that_may_group_thousands_stays_text_between_semicolons() {
    let loaded = csv("a;b;c\n1.234;1.234;0.125\n999;2.5;1.125\n").infer();
    assert_eq!(loaded.columns(), "a:STRING,b:FLOAT64,c:FLOAT64");
    assert_eq!(loaded.rows[0], ["1.234", "1.234", "0.125"]);
    loaded.assert_note(&["thousands", "\"a\"", "--decimal-mark"]);
    assert_eq!(column(&["1.234", "999"]).columns(), "n:INT64,v:FLOAT64");
}

#[test]
fn last_line_of_a_large_file_can_change_a_type() {
    let content = format!("zip,n\n{}00501,1.5\n", "94110,1000000\n".repeat(100_000));
    let loaded = csv(content).infer();
    assert_eq!(loaded.columns(), "zip:STRING,n:FLOAT64");
    assert_eq!(loaded.rows.len(), 100_001);
    assert_eq!(loaded.rows[100_000], ["00501", "1.5"]);
}

#[test]
fn malformed_record_changes_no_type() {
    let loaded = csv(b"id,name\n1,Zo\xc3\xab\nx,y,z\nx\nx,\"a\"b\nx,\xff\n2,Bob\n").infer();
    assert_eq!(loaded.columns(), "id:INT64,name:STRING");
    assert_eq!(loaded.rejected_lines(), [3, 4, 5, 6]);
}

#[test]
fn na_is_null_among_numbers_unless_other_markers_are_given() {
    let files = csv("id,mass\n1,3750\n2,NA\n");
    let loaded = files.infer();
    loaded.assert_rows(&[["1", "3750"], ["2", NULL]]);
    loaded.assert_note(&["\"mass\"", "--null-marker=''"]);
    let files = files.with(|it| it.null_markers = vec![String::new()]);
    files.infer().assert_rows(&[["1", "3750"], ["2", "NA"]]);
    let loaded = files.with(|it| it.null_markers = vec!["NA".into()]).infer();
    assert_eq!(loaded.columns(), "id:INT64,mass:INT64");
    loaded.assert_rows(&[["1", "3750"], ["2", NULL]]);
}

#[test]
fn inferred_schema_holds_every_generated_value() {
    for seed in 0..400 {
        let table = generate::Table::new(seed);
        let files =
            csv(table.csv(false)).with(|it| (it.header, it.keep_empty_rows) = (Some(true), true));
        table.assert_held_by(&files.infer());
    }
}

fn column(values: &[&str]) -> Loaded {
    let rows: String = values.iter().map(|value| format!("1,\"{value}\"\n")).collect();
    csv(format!("n,v\n{rows}")).infer()
}
