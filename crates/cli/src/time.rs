//! Instants and lengths of time, as flags and results spell them.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// Reads `250ms`, `10s`, `1h30m` or `7d`. A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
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

/// Reads an instant, which is in UTC unless it says otherwise.
pub(crate) fn instant(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(in_utc).ok_or("write a time such as 2026-01-05T15:30:00Z, or a date")
}

/// An instant to the second. Empty for none.
pub(crate) fn text(seconds: Option<i64>) -> String {
    let instant = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    instant.map(|instant| instant.to_string()).unwrap_or_default()
}
