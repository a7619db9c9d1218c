//! Why a value was refused.

/// A value that its type cannot hold. Displays what was expected, to follow the word "expected".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// Not a BOOL.
    #[error("a BOOL (true or false)")]
    Bool,
    /// Not a whole number.
    #[error("an INT64 (a whole number)")]
    Int64,
    /// Too large for 64 bits.
    #[error("an INT64 from -9223372036854775808 to 9223372036854775807")]
    Int64Range,
    /// Not a number.
    #[error("a FLOAT64 (a number, NaN or Infinity)")]
    Float64,
    /// Too large for a double.
    #[error("a FLOAT64 of magnitude below 1.8e308")]
    Float64Range,
    /// Not a decimal number.
    #[error("a decimal number such as -12.5")]
    Decimal,
    /// Too many digits for a NUMERIC.
    #[error("a NUMERIC with at most 29 digits before the point and 9 after")]
    NumericRange,
    /// Too many digits for a BIGNUMERIC.
    #[error("a BIGNUMERIC below 5.79e38 with at most 38 digits after the point")]
    BigNumericRange,
    /// Not UTF-8.
    #[error("UTF-8 text")]
    Utf8,
    /// Not base64.
    #[error("BYTES in base64")]
    Base64,
    /// Not a day of the calendar.
    #[error("a DATE such as 2024-02-29, in the years 1 to 9999")]
    Date,
    /// Not a time of day.
    #[error("a TIME such as 23:59:58.125")]
    Time,
    /// Not a date with an optional time.
    #[error("a DATETIME such as 2024-02-29T23:59:58, with no zone, in the years 1 to 9999")]
    DateTime,
    /// Not an instant.
    #[error("a TIMESTAMP such as 2024-02-29T23:59:58Z, in the years 1 to 9999")]
    Timestamp,
    /// Not a known time zone.
    #[error("a time zone such as Z, +05:30, UTC or Europe/Paris")]
    Zone,
    /// Finer than a microsecond.
    #[error("at most 6 digits after the seconds")]
    Fraction,
    /// Not an INTERVAL.
    #[error("an INTERVAL such as 1-2 3 4:5:6.5 or P1Y2M3DT4H5M6.5S")]
    Interval,
    /// Too long for an INTERVAL.
    #[error("an INTERVAL within 10000 years, 3660000 days and 87840000 hours")]
    IntervalRange,
    /// Not a RANGE.
    #[error("a RANGE such as [2024-01-01, UNBOUNDED)")]
    Range,
    /// A RANGE that holds nothing.
    #[error("a RANGE whose start is before its end")]
    RangeOrder,
    /// Not JSON, or nested too deeply.
    #[error("valid JSON, nested at most 500 deep")]
    Json,
    /// Neither WKT nor GeoJSON.
    #[error(
        "a two-dimensional GEOGRAPHY in WKT or GeoJSON, such as POINT(2.35 48.86), \
         with collections nested at most 32 deep"
    )]
    Geography,
    /// Not a place on the earth.
    #[error("longitudes from -180 to 180 and latitudes from -90 to 90")]
    Coordinates,
    /// Too large for the column's precision and scale.
    #[error("a number with at most {whole} digits before the point")]
    Precision {
        /// The column's precision less its scale.
        whole: u8,
    },
}
