//! The value parsers, beyond the known wire forms.

use chrono::Datelike;
use rowonce_rows::RangeOf;
use rowonce_rows::schema::Rounding::{HalfAwayFromZero, HalfEven};
use rowonce_rows::value::*;

#[test]
fn integers_end_at_64_bits() {
    assert_eq!(parse_int64(b"-9223372036854775808"), Ok(i64::MIN));
    assert_eq!(parse_int64(b"+09223372036854775807"), Ok(i64::MAX));
    assert_eq!(parse_int64(b"9223372036854775808"), Err(ValueError::Int64Range));
    for text in ["", "-", "+-1", " 1", "1.0", "0x10"] {
        assert_eq!(parse_int64(text.as_bytes()), Err(ValueError::Int64), "{text:?}");
    }
}

#[test]
fn infinity_must_be_spelled_out() {
    assert_eq!(parse_float64(b"-inf"), Ok(f64::NEG_INFINITY));
    assert!(parse_float64(b"NaN").unwrap().is_nan());
    assert_eq!(parse_float64(b"1e999"), Err(ValueError::Float64Range));
}

#[test]
fn huge_exponents_are_judged_without_being_expanded() {
    assert_eq!(parse_numeric(b"0e999999999999999999"), Ok(0));
    assert_eq!(parse_numeric(b"1e4000000000"), Err(ValueError::NumericRange));
    assert_eq!(parse_numeric(b"1e-999999999999999999"), Err(ValueError::NumericRange));
}

#[test]
fn a_half_is_rounded_as_the_column_says() {
    let fit = |text: &str, mode| fit_numeric(parse_numeric(text.as_bytes())?, (3, 1), mode);
    assert_eq!(fit("-2.25", HalfAwayFromZero), parse_numeric(b"-2.3"));
    assert_eq!(fit("-2.25", HalfEven), parse_numeric(b"-2.2"));
    assert_eq!(fit("2.250000001", HalfEven), parse_numeric(b"2.3"));
    assert_eq!(fit("99.95", HalfEven), Err(ValueError::Precision { whole: 2 }));
}

#[test]
fn the_calendar_agrees_with_chrono() {
    for days in (MIN_DATE..=MAX_DATE).step_by(53).chain(10_950..11_400) {
        let date = chrono::NaiveDate::from_epoch_days(days).unwrap();
        assert_eq!(parse_date(date.to_string().as_bytes()), Ok(days));
        let micros = i64::from(days) * 86_400_000_000;
        let fields = i64::from(date.year()) << 9 | i64::from(date.month() << 5 | date.day());
        assert_eq!(pack_datetime(micros), fields << 37);
        assert_eq!(unpack_datetime(fields << 37), Ok(micros));
    }
}

#[test]
fn a_named_zone_has_its_offset_of_that_day() {
    let utc = |text: &str| parse_timestamp(text.as_bytes()).unwrap();
    assert_eq!(utc("2024-01-15 12:00:00 Europe/Paris"), utc("2024-01-15 11:00:00"));
    assert_eq!(utc("2024-07-15 12:00:00 Europe/Paris"), utc("2024-07-15 10:00:00"));
    assert_eq!(utc("2024-03-31 02:30:00 Europe/Paris"), utc("2024-03-31 01:30:00"));
    assert_eq!(utc("2024-10-27 02:30:00 Europe/Paris"), utc("2024-10-27 00:30:00"));
    assert_eq!(parse_timestamp(b"2024-01-15 12:00:00 Mars/Olympus"), Err(ValueError::Zone));
}

#[test]
fn both_notations_give_the_same_interval() {
    let interval = Interval { months: -14, days: 25, micros: -14_706_500_000 };
    assert_eq!(parse_interval(b"-1-2 25 -4:5:6.5"), Ok(interval));
    assert_eq!(parse_interval(b"-P1Y2M-3W-4DT4H5M6.5S"), Ok(interval));
    assert_eq!(parse_interval(interval.to_string().as_bytes()), Ok(interval));
    assert_eq!(parse_interval(b"P10001Y"), Err(ValueError::IntervalRange));
    for text in ["", "P", "PT", "P1S", "P1D1Y", "P1.5D", "0-12 0 0:0:0", "0-0 0 0:60:0"] {
        assert_eq!(parse_interval(text.as_bytes()), Err(ValueError::Interval), "{text:?}");
    }
}

#[test]
fn a_range_is_half_open_and_not_empty() {
    let range = |text: &str| parse_range(text.as_bytes(), RangeOf::Date);
    assert_eq!(range("[1970-01-02, unbounded)"), Ok((Some(1), None)));
    assert_eq!(range("[1970-01-02,1970-01-02)"), Err(ValueError::RangeOrder));
    assert_eq!(range("[1970-01-01,1970-01-02]"), Err(ValueError::Range));
}

#[test]
fn geography_is_wkt_or_geojson_on_the_earth() {
    for good in [
        "point empty",
        "MULTIPOINT(1 2, (3 4))",
        "GEOMETRYCOLLECTION(POINT(-180 90), POLYGON((0 0,1 0,1 1,0 0)))",
        r#"{"coordinates": [[1, 2], [3, 4]], "type": "LineString"}"#,
    ] {
        assert_eq!(check_geography(good.as_bytes()), Ok(()), "{good}");
    }
    for bad in ["", "POINT(1)", "POINT(1 2 3)", "POINT(1 2) x", r#"{"type":"Point"}"#, "{}"] {
        assert_eq!(check_geography(bad.as_bytes()), Err(ValueError::Geography), "{bad}");
    }
    assert_eq!(check_geography(b"POINT(0 91)"), Err(ValueError::Coordinates));
    let deep = "GEOMETRYCOLLECTION(".repeat(100_000);
    assert_eq!(check_geography(deep.as_bytes()), Err(ValueError::Geography));
}

#[test]
fn json_nests_to_its_limit_and_no_further() {
    let nested = |depth| check_json(("[".repeat(depth) + &"]".repeat(depth)).as_bytes());
    assert_eq!(nested(MAX_JSON_DEPTH), Ok(()));
    assert_eq!(nested(MAX_JSON_DEPTH + 1), Err(ValueError::Json));
}
