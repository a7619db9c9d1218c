//! Protobuf's timestamps as microseconds since 1970.

use prost_types::Timestamp;

/// Its nanoseconds are never negative, also before 1970.
pub fn to_timestamp(micros: i64) -> Timestamp {
    let nanos = micros.rem_euclid(1_000_000) as i32 * 1000;
    Timestamp { seconds: micros.div_euclid(1_000_000), nanos }
}

/// Cuts off what is finer, and saturates.
pub fn to_micros(time: Timestamp) -> i64 {
    time.seconds.saturating_mul(1_000_000).saturating_add((time.nanos / 1000).into())
}
