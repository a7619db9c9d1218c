//! Numbers, times and messages as people read them.

use std::fmt::Display;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, HumanDuration};
use jiff::Timestamp;
pub(super) use rowonce_api::words::count as counted;

/// Stands for a value that there is not.
pub(super) const NONE: &str = "–";

pub(super) fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

pub(super) fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

pub(super) fn duration(millis: u64) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => HumanDuration(Duration::from_millis(millis)).to_string(),
    }
}

/// `2026-01-05 02:00:00`, in UTC.
pub(super) fn instant(seconds: i64) -> String {
    let time = Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
    format!("{time:.0}").replace('T', " ").replace('Z', "")
}

/// `3 minutes ago`, or `in 2 hours`.
pub(super) fn from_now(seconds: i64) -> String {
    let ahead = seconds.saturating_sub(Timestamp::now().as_second());
    let distance = HumanDuration(Duration::from_secs(ahead.unsigned_abs()));
    match ahead {
        ..-9 => format!("{distance} ago"),
        -9..=0 => "just now".into(),
        _ => format!("in {distance}"),
    }
}

/// A service's message with a capital, unless it begins with a name, and with a full stop.
pub(super) fn sentence(message: impl Display) -> String {
    let mut text = message.to_string();
    let first_word = text.split(' ').next().unwrap_or_default();
    if first_word.bytes().all(|byte| byte.is_ascii_lowercase()) && !text.starts_with("rowonce") {
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    if text.is_empty() || text.ends_with(['.', '?', '!', ';']) { text } else { text + "." }
}

/// Quoted for a POSIX shell, if it needs that.
pub(super) fn shell_word(text: &str) -> String {
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_keeps_the_spelling_of_a_name() {
        assert_eq!(sentence("the run has ended"), "The run has ended.");
        assert_eq!(sentence("display_name is long."), "display_name is long.");
        assert_eq!(sentence("élan"), "élan.");
    }

    #[test]
    fn a_word_cannot_leave_its_quotes() {
        assert_eq!(shell_word("d.t"), "d.t");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
