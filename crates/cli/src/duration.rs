//! Lengths of time in flags.

use std::time::Duration;

/// Reads `250ms`, `10s`, `5m` or `1h30m`. A bare number is seconds.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let with_units = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    match seconds.or_else(with_units) {
        Some(duration) if duration <= Duration::from_secs(365 * 86_400) => Ok(duration),
        _ => Err("write a time of up to a year, such as 250ms, 10s, 5m or 1h".into()),
    }
}
