//! The types of the standard library and of well-known crates, as they serialize by default.

use std::time::{Duration, SystemTime};

use serde_test::Configure;

use super::stored;

const INSTANT: &str = r#""2024-02-29T12:00:00.123456Z""#;
const NANOS: i64 = 1_709_208_000_123_456_789;

#[test]
fn chrono_values_are_cut_to_microseconds() {
    let utc = chrono::DateTime::from_timestamp_nanos(NANOS);
    let east = utc.with_timezone(&chrono::FixedOffset::east_opt(19_800).unwrap());
    assert_eq!(stored("TIMESTAMP", utc).unwrap(), INSTANT);
    assert_eq!(stored("TIMESTAMP", east).unwrap(), INSTANT);
    assert_eq!(stored("DATETIME", east.naive_local()).unwrap(), r#""2024-02-29T17:30:00.123456""#);
    assert_eq!(stored("DATE", utc.date_naive()).unwrap(), r#""2024-02-29""#);
    assert_eq!(stored("TIME", utc.time()).unwrap(), r#""12:00:00.123456""#);
    assert_eq!(stored("STRING", utc).unwrap(), r#""2024-02-29T12:00:00.123456789Z""#);
    let delta = chrono::TimeDelta::nanoseconds(-1_500_000_999);
    assert_eq!(stored("INTERVAL", delta).unwrap(), r#""0-0 0 -0:0:1.5""#);
    assert!(stored("DATETIME", utc).is_err());
    assert!(stored("DATE", chrono::NaiveDate::MAX).is_err());
}

#[test]
fn jiff_values_are_cut_to_microseconds() {
    let instant = jiff::Timestamp::from_nanosecond(NANOS.into()).unwrap();
    let zoned = instant.in_tz("America/St_Johns").unwrap();
    assert_eq!(stored("TIMESTAMP", instant).unwrap(), INSTANT);
    assert_eq!(stored("TIMESTAMP", &zoned).unwrap(), INSTANT);
    assert_eq!(stored("DATETIME", zoned.datetime()).unwrap(), r#""2024-02-29T08:30:00.123456""#);
    assert_eq!(stored("DATE", zoned.date()).unwrap(), r#""2024-02-29""#);
    assert_eq!(stored("TIME", zoned.time()).unwrap(), r#""08:30:00.123456""#);
    let span = jiff::Span::new().months(14).days(3).nanoseconds(1999);
    assert_eq!(stored("INTERVAL", span).unwrap(), r#""1-2 3 0:0:0.000001""#);
    let duration = jiff::SignedDuration::from_mins(-90);
    assert_eq!(stored("INTERVAL", duration).unwrap(), r#""0-0 0 -1:30:0""#);
}

#[test]
fn time_values_work_as_text_and_as_tuples() {
    fn both_ways(kind: &str, value: impl serde::Serialize + Copy, printed: &str) {
        assert_eq!(stored(kind, value.readable()).unwrap(), printed);
        assert_eq!(stored(kind, value.compact()).unwrap(), printed);
    }
    let utc = time::OffsetDateTime::from_unix_timestamp_nanos(NANOS.into()).unwrap();
    let west = utc.to_offset(time::UtcOffset::from_hms(-3, -30, 0).unwrap());
    both_ways("TIMESTAMP", west, INSTANT);
    let local = time::PrimitiveDateTime::new(west.date(), west.time());
    both_ways("DATETIME", local, r#""2024-02-29T08:30:00.123456""#);
    both_ways("DATE", west.date(), r#""2024-02-29""#);
    both_ways("TIME", west.time(), r#""08:30:00.123456""#);
    both_ways("INTERVAL", time::Duration::milliseconds(-1500), r#""0-0 0 -0:0:1.5""#);
    assert!(stored("DATETIME", west.compact()).is_err());
    assert!(stored("DATE", (2023, 366)).is_err());
    assert!(stored("DATE", (2023, i64::MIN)).is_err());
    assert!(stored("DATE", (1900, i64::MIN)).is_err());
}

#[test]
fn standard_times_and_ranges_fill_their_columns() {
    let since_1970 = Duration::from_nanos(NANOS as u64);
    assert_eq!(stored("TIMESTAMP", SystemTime::UNIX_EPOCH + since_1970).unwrap(), INSTANT);
    assert_eq!(stored("INTERVAL", Duration::from_secs(90_000)).unwrap(), r#""0-0 0 25:0:0""#);
    assert!(stored("INTERVAL", Duration::MAX).is_err());

    let (first, last) = (jiff::civil::date(2024, 1, 1), jiff::civil::date(2024, 2, 1));
    let printed = r#"{"start":"2024-01-01","end":"2024-02-01"}"#;
    assert_eq!(stored("RANGE<DATE>", first..last).unwrap(), printed);
    assert_eq!(stored("RANGE<DATE>", first..).unwrap(), r#"{"start":"2024-01-01","end":null}"#);
    assert!(stored("RANGE<DATE>", last..first).is_err());
    assert!(stored("RANGE<DATE>", first..=last).is_err());
}

#[test]
fn a_decimal_keeps_every_digit() {
    let text = "-1234567890123456789.123456789";
    let decimal = rust_decimal::Decimal::from_str_exact(text).unwrap();
    assert_eq!(stored("NUMERIC", decimal).unwrap(), format!("\"{text}\""));
    let third = rust_decimal::Decimal::ONE / rust_decimal::Decimal::from(3);
    assert_eq!(stored("BIGNUMERIC", third).unwrap(), format!("\"{third}\""));
    assert!(stored("NUMERIC", third).is_err());
}

#[test]
fn a_uuid_is_text_or_its_sixteen_bytes() {
    let uuid = uuid::Uuid::from_u128(1);
    assert_eq!(stored("STRING", uuid).unwrap(), r#""00000000-0000-0000-0000-000000000001""#);
    assert_eq!(stored("BYTES", uuid).unwrap(), r#""AAAAAAAAAAAAAAAAAAAAAQ==""#);
}
