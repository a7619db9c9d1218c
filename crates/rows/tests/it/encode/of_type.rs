//! Schemas of Rust types.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rowonce_rows::{Mode, Plan, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Table;

#[derive(Serialize, Deserialize)]
struct Row<T> {
    v: T,
}

#[derive(Serialize, Deserialize)]
enum Plain {
    A,
    B,
}

#[derive(Serialize, Deserialize)]
enum Mixed {
    A,
    B(u8),
}

/// The column for this value's type, which must take the value.
fn column<T: Serialize + DeserializeOwned>(v: T) -> String {
    let schema = Schema::of::<Row<T>>().unwrap();
    Table { plan: Plan::new(&schema) }.serde(&Row { v }).unwrap();
    let field = &schema.fields()[0];
    let suffix =
        [(Mode::Nullable, "?"), (Mode::Repeated, "*")].into_iter().find(|it| it.0 == field.mode);
    format!("{}{}", field.kind, suffix.map_or("", |it| it.1))
}

#[test]
fn each_type_gets_a_column_that_takes_it() {
    let (day, chrono_now) = (jiff::civil::date(2024, 1, 1), chrono::DateTime::UNIX_EPOCH);
    let time_now = time::OffsetDateTime::UNIX_EPOCH;
    for (actual, expected) in [
        (column(1u8), "INT64"),
        (column(None::<f32>), "FLOAT64?"),
        (column(vec![1u8]), "BYTES"),
        (column([0u8; 4]), "BYTES"),
        (column(vec![vec![1u8]]), "BYTES*"),
        (column(Some(vec![String::new()])), "STRING*"),
        (column(vec![vec![1]]), "JSON?"),
        (column((1, true)), "JSON?"),
        (column(BTreeMap::from([(1, 2)])), "JSON?"),
        (column(serde_json::json!({"a": 1})), "JSON?"),
        (column(Plain::B), "STRING"),
        (column(Mixed::B(1)), "JSON?"),
        (column(SystemTime::UNIX_EPOCH), "TIMESTAMP"),
        (column(Duration::ZERO), "INTERVAL"),
        (column(chrono_now), "TIMESTAMP"),
        (column(chrono_now.naive_utc()), "DATETIME"),
        (column(Some(chrono_now.date_naive())), "DATE?"),
        (column(chrono_now.time()), "TIME"),
        (column(chrono::TimeDelta::zero()), "INTERVAL"),
        (column(vec![chrono::TimeDelta::zero()]), "INTERVAL*"),
        (column(jiff::Timestamp::UNIX_EPOCH), "TIMESTAMP"),
        (column(day.in_tz("Asia/Tokyo").unwrap()), "TIMESTAMP"),
        (column(day.at(1, 0, 0, 0)), "DATETIME"),
        (column(day..day.last_of_month()), "RANGE<DATE>"),
        (column(jiff::Span::new()), "INTERVAL"),
        (column(time_now), "TIMESTAMP"),
        (column(time::PrimitiveDateTime::new(time_now.date(), time_now.time())), "DATETIME"),
        (column(time_now.date()), "DATE"),
        (column(time::Duration::SECOND), "INTERVAL"),
        (column(rust_decimal::Decimal::new(1, 28)), "BIGNUMERIC"),
        (column(uuid::Uuid::nil()), "STRING"),
        (column(std::net::IpAddr::from([127, 0, 0, 1])), "STRING"),
    ] {
        assert_eq!(actual, expected);
    }
    assert!(column(vec![Row { v: 1u8 }]).starts_with("STRUCT"));
}

#[test]
fn a_type_that_no_table_holds_is_named() {
    #[derive(Serialize, Deserialize)]
    struct Tree {
        children: Vec<Tree>,
    }
    let error = Schema::of::<Tree>().unwrap_err().to_string();
    assert!(error.contains("children") && error.contains("contains itself"), "{error}");
    assert!(Schema::of::<u8>().unwrap_err().to_string().contains("struct"));
}
