//! Each protobuf type that BigQuery accepts, for each column type.

use rowonce_wire::descriptor::{FieldDescriptorProto, Type as Proto};

use super::proto::*;

#[track_caller]
fn check(kind: &str, proto: Proto, row: Vec<u8>, expected: &str) {
    // Alone, and followed by enough bytes for the paths that load a word at a time.
    let table = Table::single(kind, proto);
    let expected = format!(r#"{{"v":{expected}}}"#);
    assert_eq!(table.line(&[row.clone(), put!(bytes, 9, [0xff; 40])]), expected);
    assert_eq!(table.line(&[row]), expected);
}

#[track_caller]
fn refuses(kind: &str, proto: Proto, row: Vec<u8>, expected: &str) {
    let message = Table::single(kind, proto).refusal(&[row]);
    assert!(message.contains(expected) && message.ends_with(" on field v."), "{message}");
}

#[test]
fn integers_of_every_width_and_encoding() {
    check("INT64", Proto::Int64, put!(int64, 1, i64::MIN), r#""-9223372036854775808""#);
    check("INT64", Proto::Int32, put!(int32, 1, -7), "-7");
    check("INT64", Proto::Sint32, put!(sint32, 1, i32::MIN), "-2147483648");
    check("INT64", Proto::Sint64, put!(sint64, 1, -(1 << 53) + 1), "-9007199254740991");
    check("INT64", Proto::Uint32, put!(uint32, 1, u32::MAX), "4294967295");
    check("INT64", Proto::Fixed32, put!(fixed32, 1, u32::MAX), "4294967295");
    check("INT64", Proto::Sfixed32, put!(sfixed32, 1, -1), "-1");
    check("INT64", Proto::Sfixed64, put!(sfixed64, 1, 1 << 53), r#""9007199254740992""#);
    for bits in 0..53 {
        let value = (1_i64 << bits) + (1 << bits) / 3;
        check("INT64", Proto::Int64, put!(int64, 1, value), &value.to_string());
    }
}

#[test]
fn bools_and_floats() {
    check("BOOL", Proto::Bool, put!(bool, 1, false), "false");
    check("BOOL", Proto::Bool, put!(uint64, 1, 256), "true");
    check("BOOL", Proto::Uint64, put!(uint64, 1, u64::MAX), "true");
    check("BOOL", Proto::Int32, put!(int32, 1, 0), "false");
    check("FLOAT64", Proto::Double, put!(double, 1, 0.1), "0.1");
    check("FLOAT64", Proto::Double, put!(double, 1, f64::NAN), r#""NaN""#);
    check("FLOAT64", Proto::Float, put!(float, 1, f32::NEG_INFINITY), r#""-Infinity""#);
    check("FLOAT64", Proto::Float, put!(float, 1, 0.5), "0.5");
}

#[test]
fn text_is_checked_and_its_length_counted_in_characters() {
    check("STRING", Proto::String, put!(string, 1, "a\"\n\u{1}é"), r#""a\"\n\u0001é""#);
    check("STRING(2)", Proto::String, put!(string, 1, "éé"), r#""éé""#);
    check("BYTES", Proto::Bytes, put!(bytes, 1, [0xff, 0]), r#""/wA=""#);
    check("BYTES", Proto::String, put!(string, 1, "abc"), r#""YWJj""#);
    refuses("STRING(2)", Proto::String, put!(string, 1, "abc"), "maximum length 2");
    refuses("BYTES(3)", Proto::Bytes, put!(string, 1, "éé"), "length 4");
    refuses("STRING", Proto::String, put!(bytes, 1, [0xff]), "UTF-8");
}

#[test]
fn a_character_split_between_rows_is_not_text() {
    let rows = [put!(bytes, 1, [0xc3]), put!(bytes, 1, [0xa9])];
    assert_eq!(Table::single("STRING", Proto::String).bad_rows(&rows).len(), 2);
}

#[test]
fn decimals_from_bytes_text_and_numbers() {
    let bytes = |text: &str| put!(bytes, 1, hex(text));
    check("NUMERIC", Proto::Bytes, bytes("00d197a6"), r#""-1.5""#);
    check("NUMERIC", Proto::Bytes, bytes("00"), r#""0""#);
    check("NUMERIC", Proto::Bytes, bytes("8000"), r#""0.000000128""#);
    check("NUMERIC", Proto::Bytes, bytes(&"ff".repeat(40)), r#""-0.000000001""#);
    check("BIGNUMERIC", Proto::Bytes, bytes("0000000060334f0eb726ca87fcf2d870"), r#""1.5""#);
    let lowest =
        r#""-578960446186580977117854925043439539266.34992332820282019728792003956564819968""#;
    check("BIGNUMERIC", Proto::Bytes, bytes(&format!("{}80", "00".repeat(31))), lowest);
    let long = "12345678901234567890.123456789";
    check("NUMERIC", Proto::String, put!(string, 1, long), &format!("{long:?}"));
    check("NUMERIC", Proto::Uint64, put!(uint64, 1, u64::MAX), r#""18446744073709551615""#);
    check("BIGNUMERIC", Proto::Int32, put!(int32, 1, -7), r#""-7""#);
    check("BIGNUMERIC", Proto::Double, put!(double, 1, 0.1), r#""0.1""#);
    check("NUMERIC", Proto::Float, put!(float, 1, 4.1), r#""4.1""#);
    check("NUMERIC", Proto::Double, put!(double, 1, 2.0 / 3.0), r#""0.666666667""#);
    refuses("NUMERIC", Proto::Bytes, put!(bytes, 1, 10_i128.pow(38).to_le_bytes()), "29 digits");
    refuses("NUMERIC", Proto::Bytes, bytes(&format!("{}01", "00".repeat(16))), "29 digits");
    refuses("NUMERIC", Proto::Bytes, bytes(""), "NUMERIC");
    refuses("NUMERIC", Proto::Double, put!(double, 1, f64::NAN), "NaN");
}

#[test]
fn decimals_are_rounded_to_their_column() {
    check("NUMERIC(4,2)", Proto::String, put!(string, 1, "-1.005"), r#""-1.01""#);
    check("NUMERIC(4)", Proto::Bytes, put!(bytes, 1, hex("00d197a6")), r#""-2""#);
    refuses("BIGNUMERIC(4,2)", Proto::String, put!(string, 1, "99.995"), "2 digits");
    let even = r#"[{"name":"v","type":"NUMERIC","precision":4,"roundingMode":"ROUND_HALF_EVEN"}]"#;
    let table = Table::new(even, &message("Row", [field("v", 1, Proto::String)], []));
    assert_eq!(table.line(&[put!(string, 1, "2.5")]), r#"{"v":"2"}"#);
}

#[test]
fn dates_and_times_as_numbers_and_text() {
    check("DATE", Proto::Int32, put!(int32, 1, -719_162), r#""0001-01-01""#);
    check("DATE", Proto::Int64, put!(int64, 1, 19_782), r#""2024-02-29""#);
    check("DATE", Proto::String, put!(string, 1, "2024-2-9"), r#""2024-02-09""#);
    check(
        "TIME",
        Proto::Int64,
        put!(int64, 1, 1 << 32 | 2 << 26 | 3 << 20 | 40),
        r#""01:02:03.00004""#,
    );
    check("TIME", Proto::String, put!(string, 1, "1:2:3"), r#""01:02:03""#);
    let evening = r#""2024-02-29T23:59:58.125""#;
    check("DATETIME", Proto::Int64, put!(int64, 1, 142_439_222_842_878_024), evening);
    check("DATETIME", Proto::String, put!(string, 1, evening.trim_matches('"')), evening);
    let last = r#""9999-12-31T23:59:59.999999Z""#;
    check("TIMESTAMP", Proto::Int64, put!(int64, 1, 253_402_300_799_999_999), last);
    check("TIMESTAMP", Proto::Int32, put!(int32, 1, -1), r#""1969-12-31T23:59:59.999999Z""#);
    refuses("DATE", Proto::Int32, put!(int32, 1, 2_932_897), "2932897");
    refuses("DATE", Proto::Int64, put!(int64, 1, 1 << 32), "4294967296");
    refuses("TIME", Proto::Int64, put!(int64, 1, 24 << 32), "TIME");
    refuses("DATETIME", Proto::Int64, put!(int64, 1, 0), "DATETIME");
    let beyond = "Timestamp field value is out of range: 253402300800000000";
    refuses("TIMESTAMP", Proto::Int64, put!(int64, 1, 253_402_300_800_000_000), beyond);
}

#[test]
fn json_geography_and_intervals_are_checked() {
    let pretty = "{\n \"a b\": [1, \"\\\\\", \"\\\" \"]\r\n}";
    check("JSON", Proto::String, put!(string, 1, pretty), r#"{"a b":[1,"\\","\" "]}"#);
    check("GEOGRAPHY", Proto::String, put!(string, 1, "POINT(1 2)"), r#""POINT(1 2)""#);
    let longest = "-10000-0 3660000 -87840000:0:0";
    check("INTERVAL", Proto::String, put!(string, 1, longest), &format!("{longest:?}"));
    refuses("JSON", Proto::String, put!(string, 1, "{a}"), "valid JSON");
    refuses("GEOGRAPHY", Proto::String, put!(string, 1, "POINT(1 91)"), "latitudes");
    refuses("INTERVAL", Proto::String, put!(string, 1, "10001-0 0 0:0:0"), "10000 years");
}

#[test]
fn timestamp_and_duration_messages() {
    let parts = [field("seconds", 1, Proto::Int64), field("nanos", 2, Proto::Int32)];
    let fields =
        [typed("t", 1, "google_protobuf_Timestamp"), typed("d", 2, ".google.protobuf.Duration")];
    let descriptor = message("Row", fields, [message("google_protobuf_Timestamp", parts, [])]);
    let table = Table::new("t:TIMESTAMP,d:INTERVAL", &descriptor);
    let time =
        |number, seconds, nanos| nest(number, &[put!(int64, 1, seconds), put!(int32, 2, nanos)]);
    assert_eq!(
        table.line(&[time(1, -1, 250_000_999), time(2, -3661, -500_000_000)]),
        r#"{"t":"1969-12-31T23:59:59.25Z","d":"0-0 0 -1:1:1.5"}"#
    );
    assert_eq!(
        table.line(&[time(1, 60, 0), nest(1, &[put!(int32, 2, 1000)]), nest(2, &[])]),
        r#"{"t":"1970-01-01T00:01:00.000001Z","d":"0-0 0 0:0:0"}"#
    );
    assert!(table.refusal(&[time(1, 0, -1)]).contains("-1 nanos"));
    assert!(table.refusal(&[time(1, i64::MAX, 0)]).contains("out of range"));
    assert!(table.refusal(&[time(2, 1, -1)]).contains("Invalid Duration"));
}

#[test]
fn an_empty_wrapper_is_zero_and_an_absent_one_null() {
    let fields = [
        typed("i", 1, ".google.protobuf.Int64Value"),
        typed("s", 2, "google_protobuf_StringValue"),
    ];
    let wrapper = message("google_protobuf_StringValue", [field("value", 1, Proto::String)], []);
    let table = Table::new("i:INT64,s:STRING", &message("Row", fields, [wrapper]));
    assert_eq!(table.line(&[]), r#"{"i":null,"s":null}"#);
    assert_eq!(table.line(&[nest(1, &[]), nest(2, &[])]), r#"{"i":0,"s":""}"#);
    let set = [nest(1, &[put!(int64, 1, 5)]), nest(2, &[put!(string, 1, "x")]), nest(1, &[])];
    assert_eq!(table.line(&set), r#"{"i":5,"s":"x"}"#);
}

#[test]
fn an_enum_gives_its_number_or_its_name() {
    let color = |name, number| FieldDescriptorProto {
        r#type: Some(Proto::Enum.into()),
        ..typed(name, number, "Color")
    };
    let mut descriptor = message("Row", [color("i", 1), with_default(color("s", 2), "RED")], []);
    descriptor.enum_type.push(enumeration("Color", &[("RED", 0), ("BLUE", -2), ("AZURE", -2)]));
    let table = Table::new("i:INT64,s:STRING", &descriptor);
    assert_eq!(table.line(&[put!(int32, 1, -2), put!(int32, 2, -2)]), r#"{"i":-2,"s":"BLUE"}"#);
    assert_eq!(table.line(&[]), r#"{"i":null,"s":"RED"}"#);
    assert_eq!(table.refusal(&[put!(int32, 2, 9)]), "The enum has no value 9 on field s.");
}

#[test]
fn a_range_may_be_unbounded_but_not_backwards() {
    let bounds =
        message("R", [field("start", 1, Proto::Int32), field("END", 2, Proto::String)], []);
    let table = Table::new("r:RANGE<DATE>", &message("Row", [typed("r", 1, "R")], [bounds]));
    let start = put!(int32, 1, 1);
    assert_eq!(
        table.lines(&[nest(1, std::slice::from_ref(&start)), nest(1, &[]), vec![]]),
        [
            r#"{"r":{"start":"1970-01-02","end":null}}"#,
            r#"{"r":{"start":null,"end":null}}"#,
            r#"{"r":null}"#
        ]
    );
    let empty = nest(1, &[start, put!(string, 2, "1970-01-02")]);
    assert!(table.refusal(&[empty]).contains("before its end"));
}
