//! CSV as BigQuery's load jobs read it.

use rowonce_load::input::{ColumnMatch, ReadOptions};

use crate::support::{Files, NULL, assert_says, csv, ndjson};

#[test]
fn nothing_is_detected_or_left_out() {
    strict("a;b\nsep=;\n1;2\n").load("x").assert_rows(&[["a;b"], ["sep=;"], ["1;2"]]);
    strict("b, a\n,\n1, 2\n").load("a,b").assert_rows(&[["b", " a"], [NULL; 2], ["1", " 2"]]);
    assert_eq!(strict("1,2,\n3,4,\n").load("a,b").rejected_lines(), [1, 2]);
}

#[test]
fn skipped_header_gives_names_only_to_a_new_table_or_when_asked() {
    let files = strict("b,a\n1,2\n").with(|it| it.skip_leading_rows = Some(1));
    files.load("a,b").assert_rows(&[["1", "2"]]);
    assert_eq!(files.infer().columns(), "b:INT64,a:INT64");
    files
        .with(|it| it.column_match = Some(ColumnMatch::Name))
        .load("a,b")
        .assert_rows(&[["2", "1"]]);
}

#[test]
fn autodetect_finds_the_delimiter_and_the_header() {
    let files = strict("b;a\n1;2,5\n").with(|it| it.autodetect = true);
    assert_eq!(files.infer().columns(), "b:INT64,a:STRING");
    files.load("x,y").assert_rows(&[["1", "2,5"]]);
}

#[test]
fn values_are_taken_only_in_bigquerys_spellings() {
    for (kind, value) in [
        ("INT64", "NA"),
        ("INT64", "1,000"),
        ("BOOL", "on"),
        ("DATE", "31/01/2024"),
        ("TIME", "1 PM"),
    ] {
        let files = strict(&format!("1,\"{value}\"\n"));
        assert_eq!(files.load(&format!("n,v:{kind}")).rejected_lines(), [1], "{value}");
        assert_eq!(files.infer().columns(), "column_1:INT64,column_2:STRING");
    }
    let loaded = strict("2024/01/31 14:45\n1706712300\n1.7067123e9\n").load("v:TIMESTAMP");
    loaded.assert_rows(&[["2024-01-31T14:45:00Z"]; 3]);
}

#[test]
fn line_breaks_and_nul_make_bad_records_unless_allowed() {
    let files = || strict("1,\"a\nb\"\n2,c\0\n3,d and enough text to be no binary file at all\n");
    assert_says(&files().load("n,s").rejects[0], &["line 3", "preserve_ascii_control_characters"]);
    let files = files().with(|it| {
        (it.allow_quoted_newlines, it.preserve_ascii_control_characters) = (Some(false), true);
    });
    let loaded = files.load("n,s");
    assert_eq!(loaded.rows.len(), 2);
    assert_says(&loaded.rejects[0], &["line 1", "allow_quoted_newlines"]);
}

#[test]
fn option_that_changes_the_rows_makes_another_load() {
    let changes: [fn(&mut ReadOptions); 4] = [
        |_| {},
        |it| it.allow_jagged_rows = true,
        |it| it.time_zone = Some("UTC".into()),
        |it| it.time_zone = Some("Asia/Tokyo".into()),
    ];
    let fingerprints = changes.map(|change| {
        let files = strict("1,2\n").with(change);
        files.open().unwrap().bind(&"a,b".parse().unwrap()).unwrap().fingerprint()
    });
    assert_eq!(std::collections::HashSet::from(fingerprints).len(), 4);
}

#[test]
fn json_refuses_a_time_zone_that_it_would_not_apply() {
    let in_zone = |zone: &str| {
        ndjson("{\"at\":\"2024-01-01 12:00:00\"}\n").with(|it| it.time_zone = Some(zone.into()))
    };
    assert_says(in_zone("Asia/Tokyo").load_error("at:TIMESTAMP"), &["--time-zone", "is JSON"]);
    assert_eq!(in_zone("UTC").load("at:TIMESTAMP").rows.len(), 1);
}

fn strict(content: &str) -> Files {
    csv(content).with(|it| it.strict = true)
}
