//! Arrow batches as input.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type, IntervalMonthDayNano};
use arrow_array::*;
use rowonce_rows::TypedEncoder;
use rowonce_rows::arrow::row_to_json;

use super::{Printed, Table, only_value};

/// How the last value of an array is printed once it is in a column of this type.
fn stored(kind: &str, array: impl Array + 'static) -> Printed {
    let rows = RecordBatch::try_from_iter([("V", Arc::new(array) as ArrayRef)]).unwrap();
    let (rows, table) = (rows.slice(rows.num_rows() - 1, 1), Table::new(&format!("v:{kind}")));
    table.row(|batch| TypedEncoder::new(&table.plan).encode_arrow(&rows, 0, batch)).map(only_value)
}

#[test]
fn any_width_unit_or_scale_gives_the_same_value() {
    let decimal = |digits, scale| {
        Decimal128Array::from(vec![digits]).with_precision_and_scale(38, scale).unwrap()
    };
    let instant = r#""1969-12-31T23:59:59Z""#;
    let interval = IntervalMonthDayNano::new(14, 3, 1999);
    let lists = [Some(vec![Some(9)]), Some(vec![Some(1), Some(2)])];
    for (actual, expected) in [
        (stored("INT64", UInt8Array::from(vec![1, 200])), "200"),
        (stored("FLOAT64", Float32Array::from(vec![0.5])), "0.5"),
        (stored("NUMERIC", decimal(-150, 2)), r#""-1.5""#),
        (stored("NUMERIC", decimal(15, -2)), r#""1500""#),
        (stored("BIGNUMERIC", decimal(1, 20)), r#""0.00000000000000000001""#),
        (stored("STRING", StringViewArray::from(vec![""])), r#""""#),
        (stored("STRING", DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"])), r#""a""#),
        (stored("STRING", DictionaryArray::<Int8Type>::from_iter([Some("a"), None])), "null"),
        (stored("JSON", LargeStringArray::from(vec![r#"{"a":1}"#])), r#"{"a":1}"#),
        (stored("DATE", Date64Array::from(vec![-86_400_000])), r#""1969-12-31""#),
        (stored("DATE", StringArray::from(vec!["2024-02-29"])), r#""2024-02-29""#),
        (stored("TIME", Time32MillisecondArray::from(vec![1500])), r#""00:00:01.5""#),
        (stored("TIMESTAMP", TimestampSecondArray::from(vec![-1])), instant),
        (
            stored(
                "TIMESTAMP",
                TimestampNanosecondArray::from(vec![-999_999_001]).with_timezone("+02:00"),
            ),
            instant,
        ),
        (stored("DATETIME", TimestampSecondArray::from(vec![0])), r#""1970-01-01T00:00:00""#),
        (
            stored("INTERVAL", IntervalMonthDayNanoArray::from(vec![interval])),
            r#""1-2 3 0:0:0.000001""#,
        ),
        (
            stored(
                "INT64:REPEATED",
                LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists.clone()),
            ),
            "[1,2]",
        ),
        (stored("JSON", ListArray::from_iter_primitive::<Int32Type, _, _>(lists)), "[1,2]"),
        (stored("INT64", NullArray::new(1)), "null"),
    ] {
        assert_eq!(actual.unwrap(), expected);
    }
}

#[test]
fn what_a_column_cannot_hold_exactly_is_refused() {
    let too_fine = Decimal128Array::from(vec![1]).with_precision_and_scale(38, 10).unwrap();
    let zoned = TimestampSecondArray::from(vec![0]).with_timezone("+02:00");
    let with_null = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([None])]);
    for refused in [
        stored("INT64", UInt64Array::from(vec![u64::MAX])),
        stored("NUMERIC", too_fine),
        stored("DATETIME", zoned),
        stored("TIMESTAMP", TimestampSecondArray::from(vec![i64::MAX])),
        stored("TIME", Time32SecondArray::from(vec![86_400])),
        stored("DATE", Date32Array::from(vec![i32::MAX])),
        stored("INT64:REPEATED", with_null),
        stored("INT64:REQUIRED", NullArray::new(1)),
    ] {
        assert!(refused.unwrap_err().column().unwrap().starts_with('v'));
    }
}

#[test]
fn a_row_that_is_refused_still_prints() {
    let days = Arc::new(StringArray::from(vec!["soon"])) as ArrayRef;
    let rows = RecordBatch::try_from_iter([("day", days.clone()), ("extra", days)]).unwrap();
    let json = row_to_json(&rows, 0, Table::new("day:DATE").plan.schema());
    assert_eq!(json.unwrap(), r#"{"day":"soon","extra":"soon"}"#);
}
