//! Each type's text means the same to all three encoders.

use serde_json::json;

use super::{Printed, Table, csv_quoted, only_value, record};

#[test]
fn bools_in_their_usual_spellings() {
    accepts("BOOL", &[("true", "true"), ("false", "false"), ("Y", "true"), ("0", "false")]);
    refuses("BOOL", &["truely", "falsey", "2", "on"]);
}

#[test]
fn integers_in_any_whole_notation() {
    accepts(
        "INT64",
        &[
            ("0", "0"),
            ("-0", "0"),
            ("007", "7"),
            ("+5", "5"),
            ("12.0", "12"),
            ("1e3", "1000"),
            ("9007199254740991", "9007199254740991"),
            ("9223372036854775807", r#""9223372036854775807""#),
            ("-9223372036854775808", r#""-9223372036854775808""#),
        ],
    );
    refuses("INT64", &["9223372036854775808", "18446744073709551617", "1.5", "1e19", "-", "1_0"]);
}

#[test]
fn floats_keep_their_sign_and_special_values() {
    accepts(
        "FLOAT64",
        &[
            ("0.1", "0.1"),
            ("-0.0", "-0.0"),
            ("5", "5.0"),
            (".5", "0.5"),
            ("5e-324", "5e-324"),
            ("9007199254740993", "9007199254740992.0"),
            ("nan", r#""NaN""#),
            ("-inf", r#""-Infinity""#),
        ],
    );
    refuses("FLOAT64", &["1e999", "1.5x", "1..5", "e5"]);
}

#[test]
fn doubles_are_the_nearest_to_their_text() {
    let (table, mut rng) = (Table::new("v:FLOAT64"), fastrand::Rng::with_seed(1));
    let mut text = || {
        let digits: String = (0..rng.usize(2..=20)).map(|_| rng.digit(10)).collect();
        let (whole, fraction) = digits.split_at(rng.usize(1..digits.len()));
        format!("{}.{fraction}", whole.parse::<u64>().unwrap())
    };
    let texts: Vec<_> = (0..20_000).map(|_| text()).collect();
    let (mut encoder, mut batch) = (table.csv_encoder(Default::default()), Default::default());
    for text in &texts {
        encoder.encode_record(format!("{text}\n").as_bytes(), &mut batch).unwrap();
    }
    for (text, row) in texts.iter().zip(batch.take().iter()) {
        assert_eq!(row[1..], text.parse::<f64>().unwrap().to_le_bytes(), "{text}");
    }
}

#[test]
fn decimals_are_kept_digit_for_digit() {
    let long = "12345678901234567890.123456789";
    for kind in ["NUMERIC", "BIGNUMERIC"] {
        accepts(kind, &[("4.1", r#""4.1""#), ("7", r#""7""#), (long, &format!("\"{long}\""))]);
    }
}

#[test]
fn decimals_are_rounded_only_to_a_declared_scale() {
    accepts("NUMERIC(4,2)", &[("1.005", r#""1.01""#), ("-99.994", r#""-99.99""#)]);
    refuses("NUMERIC(4,2)", &["100", "99.995"]);
    accepts("BIGNUMERIC(3)", &[("2.5", r#""3""#)]);
    refuses("NUMERIC", &["0.0000000001"]);
}

#[test]
fn text_of_every_length_survives() {
    for length in (1..70).chain([127, 128, 16_370, 16_384]) {
        for last in ["z", "é", "\"", "\n", "\\", ","] {
            let text = "a".repeat(length - 1) + last;
            accepts("STRING", &[(&text, &json!(text).to_string())]);
        }
    }
}

#[test]
fn a_length_counts_characters_or_bytes() {
    accepts("STRING(2)", &[("é東", r#""é東""#)]);
    refuses("STRING(2)", &["abc"]);
    accepts("BYTES(2)", &[("AQI=", r#""AQI=""#), ("AQI", r#""AQI=""#)]);
    refuses("BYTES(2)", &["AQID", "A", "*QI="]);
}

#[test]
fn a_date_is_never_day_zero_by_mistake() {
    accepts("DATE", &[("2024-02-29", r#""2024-02-29""#), ("0001-1-1", r#""0001-01-01""#)]);
    refuses("DATE", &["soon", "2024-13-01", "2024-02-29T00:00:00", "2024-02-290", "2024/02/29"]);
}

#[test]
fn civil_times_are_stored_unshifted() {
    accepts("TIME", &[("9:05", r#""09:05:00""#), ("23:59:58.125000000", r#""23:59:58.125""#)]);
    accepts("DATETIME", &[("2024-02-29T23:59:58.125", r#""2024-02-29T23:59:58.125""#)]);
    refuses("DATETIME", &["2024-02-29T23:59:58Z", "2024-02-29T23:59:58.", "2024-02-29T23:59:60"]);
}

#[test]
fn a_timestamp_without_a_zone_is_utc() {
    for zone in ["", "Z", " UTC", "+00:00", " Etc/UTC"] {
        let text = format!("2024-02-29 12:00:00.25{zone}");
        accepts("TIMESTAMP", &[(&text, r#""2024-02-29T12:00:00.25Z""#)]);
    }
    accepts("TIMESTAMP", &[("2024-02-29T23:00:00-01:30:30", r#""2024-03-01T00:30:30Z""#)]);
    refuses("TIMESTAMP", &["2024-02-29 12:00:00ZZ", "2024-02-29 12:00:00 UTCx"]);
}

#[test]
fn a_nested_timestamp_is_the_same_instant() {
    let table =
        Table::of(super::fields("top:TIMESTAMP").into_iter().chain([record("r", "ts:TIMESTAMP")]));
    let row = r#"{"top":"2024-02-29T12:00:00.25Z","r":{"ts":"2024-02-29T12:00:00.25Z"}}"#;
    assert_eq!(table.json(row).unwrap(), row);
}

#[test]
fn geographies_intervals_and_ranges_are_checked() {
    accepts("GEOGRAPHY", &[("POINT(2.35 48.86)", r#""POINT(2.35 48.86)""#)]);
    refuses("GEOGRAPHY", &["POINT(181 0)", "Paris"]);
    accepts("INTERVAL", &[("P1Y2M3DT4H5M6.5S", r#""1-2 3 4:5:6.5""#)]);
    let longest = "-9999-11 -3660000 -87839999:59:59.999999";
    accepts("INTERVAL", &[(longest, &format!("\"{longest}\""))]);
    refuses("INTERVAL", &["10000-1 0 0:0:0", "3 days", "5"]);
    let open = r#"{"start":"2024-01-01T00:00:00","end":null}"#;
    accepts("RANGE<DATETIME>", &[("[2024-01-01, UNBOUNDED)", open)]);
    refuses("RANGE<DATE>", &["[2024-01-02, 2024-01-01)", "2024-01-01"]);
}

#[test]
fn zero_false_and_empty_are_not_null() {
    let table = Table::new("f:FLOAT64,i:INT64,b:BOOL,s:STRING,y:BYTES");
    let zeros = r#"{"f":0.0,"i":0,"b":false,"s":"","y":""}"#;
    assert_eq!(table.json(zeros).unwrap(), zeros);
    assert_eq!(table.csv(r#"0.0,0,false,"","""#).unwrap(), zeros);
    assert_eq!(
        table.serde(&json!({"f": 0.0, "i": 0, "b": false, "s": "", "y": []})).unwrap(),
        zeros
    );

    let nulls = r#"{"f":null,"i":null,"b":null,"s":null,"y":null}"#;
    for row in [table.json("{}"), table.json(nulls), table.csv(",,,,"), table.serde(&json!({}))] {
        assert_eq!(row.unwrap(), nulls);
    }
}

#[track_caller]
fn accepts(kind: &str, cases: &[(&str, &str)]) {
    for (text, printed) in cases {
        for (way, outcome) in every_way(kind, text) {
            assert_eq!(outcome.as_deref(), Ok(*printed), "{kind} {text:?} as {way}");
        }
    }
}

#[track_caller]
fn refuses(kind: &str, texts: &[&str]) {
    for text in texts {
        for (way, outcome) in every_way(kind, text) {
            let error = outcome.expect_err(&format!("{kind} {text:?} as {way}"));
            assert_eq!((error.column(), error.value()), (Some("v"), Some(*text)), "as {way}");
        }
    }
}

fn every_way(kind: &str, text: &str) -> Vec<(&'static str, Printed)> {
    let (table, row) = (Table::new(&format!("v:{kind}")), json!({"v": text}));
    let mut ways = vec![
        ("a JSON string", table.json(row.to_string())),
        ("a quoted field", table.csv(csv_quoted(text))),
        ("a Rust string", table.serde(&row)),
    ];
    if !text.contains([',', '"', '\n']) {
        ways.push(("a bare field", table.csv(format!("{text}\n"))));
    }
    if rowonce_rows::value::check_json(text.as_bytes()).is_ok() {
        ways.push(("a JSON literal", table.json(format!(r#"{{"v":{text}}}"#))));
    }
    ways.into_iter().map(|(way, row)| (way, row.map(only_value))).collect()
}
