//! BigQuery's values, read from text.
//!
//! The parsers are exact: they refuse what they cannot hold, and take no surrounding spaces.
//!
//! ```
//! use rowonce_rows::value::{parse_numeric, parse_timestamp};
//!
//! assert_eq!(parse_numeric(b"4.1"), Ok(4_100_000_000));
//! assert_eq!(parse_timestamp(b"1970-01-01 01:00:01+01:00"), Ok(1_000_000));
//! assert!(parse_numeric(b"0.0000000001").is_err());
//! ```

pub(crate) mod civil;
mod cursor;
mod decimal;
mod error;
mod geography;
mod i256;
mod interval;
mod number;
pub(crate) mod prefix;
mod range;
mod timestamp;

pub use civil::{
    MAX_DATE, MIN_DATE, pack_datetime, pack_time, parse_date, parse_datetime, parse_time,
    unpack_datetime, unpack_time,
};
pub(crate) use decimal::parse_whole_decimal;
pub use decimal::{MAX_NUMERIC, fit_bignumeric, fit_numeric, parse_bignumeric, parse_numeric};
pub use error::ValueError;
pub use geography::check_geography;
pub use i256::I256;
pub use interval::{Interval, parse_interval};
pub use number::{parse_bool, parse_float64, parse_int64};
pub use range::parse_range;
pub use timestamp::{MAX_TIMESTAMP, MIN_TIMESTAMP, parse_timestamp};

pub use crate::json::syntax::MAX_JSON_DEPTH;
use crate::json::syntax::Source;

/// The length of a day.
pub const DAY_MICROS: i64 = civil::DAY;

/// Checks that the text is one JSON value in UTF-8, nested at most [`MAX_JSON_DEPTH`] deep.
pub fn check_json(text: &[u8]) -> Result<(), ValueError> {
    let source = Source::document(text);
    match source.skip_value(source.skip_space(0)) {
        Ok(end) if source.skip_space(end) == text.len() => Ok(()),
        _ => Err(ValueError::Json),
    }
}
