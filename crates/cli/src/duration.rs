//! Lengths of time in flags.

use std::time::Duration;

/// Reads `250ms`, `10s`, `1h30m` or `7d`. A bare number is seconds.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let with_units = || {
        let span: jiff::Span = text.parse().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    match seconds.or_else(with_units) {
        Some(duration) if duration <= Duration::from_secs(365 * 86_400) => Ok(duration),
        _ => Err("write a time of up to a year, such as 250ms, 10s, 5m, 1h or 7d".into()),
    }
}
