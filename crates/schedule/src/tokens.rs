//! A schedule's words. Spaces between them are optional, so the longest word wins.

use std::ops::Range;

use crate::{Error, MINUTES_A_DAY};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Token {
    Comma,
    Daily,
    Day,
    Every,
    From,
    Last,
    Month,
    Of,
    On,
    Quarter,
    Synchronized,
    To,
    /// A length of time, in minutes.
    Unit(u32),
    Number(u32),
    /// The minute of the day.
    Time(u32),
    /// First is 0.
    Ordinal(u32),
    /// Monday is 0.
    Weekday(u32),
    /// January is 0.
    MonthName(u32),
    Unknown,
}

const KEYWORDS: &[(&str, Token)] = &[
    (",", Token::Comma),
    ("daily", Token::Daily),
    ("day", Token::Day),
    ("days", Token::Unit(MINUTES_A_DAY)),
    ("every", Token::Every),
    ("from", Token::From),
    ("hour", Token::Unit(60)),
    ("hours", Token::Unit(60)),
    ("last", Token::Last),
    ("min", Token::Unit(1)),
    ("mins", Token::Unit(1)),
    ("minute", Token::Unit(1)),
    ("minutes", Token::Unit(1)),
    ("month", Token::Month),
    ("of", Token::Of),
    ("on", Token::On),
    ("quarter", Token::Quarter),
    ("synchronized", Token::Synchronized),
    ("to", Token::To),
];
const ORDINALS: &str = "first second third fourth fifth";
const SHORT_ORDINALS: &str = "1st 2nd 3rd 4th 5th";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const MONTHS: &str =
    "january february march april may june july august september october november december";

const MAX_DIGITS: usize = 5;

/// Splits the text. A word that does not split whole is one [`Token::Unknown`], and the last.
pub(crate) fn split(text: &str) -> Result<Vec<(Token, Range<usize>)>, Error> {
    let mut tokens: Vec<(Token, Range<usize>)> = Vec::new();
    let mut start = 0;
    loop {
        start = text.len() - text[start..].trim_start_matches([' ', '\t', '\r', '\n']).len();
        let rest = &text[start..];
        if rest.is_empty() {
            return Ok(tokens);
        }
        let (token, length) = match longest_word(rest) {
            Some(word) => word,
            None if rest.starts_with(|char: char| char.is_ascii_digit()) => digits(text, start)?,
            None => {
                let word = word_around(text, start);
                tokens.retain(|(_, span)| span.end <= word.start);
                tokens.push((Token::Unknown, word));
                return Ok(tokens);
            }
        };
        tokens.push((token, start..start + length));
        start += length;
    }
}

/// The letters and digits around `at`, or the one other character there.
fn word_around(text: &str, at: usize) -> Range<usize> {
    let is_part = |char: char| char.is_alphanumeric() || char == ':';
    let end = text.len() - text[at..].trim_start_matches(is_part).len();
    match end == at {
        true => at..text.ceil_char_boundary(at + 1),
        false => text[..at].trim_end_matches(is_part).len()..end,
    }
}

fn longest_word(rest: &str) -> Option<(Token, usize)> {
    let numbered = |names: &'static str, token: fn(u32) -> Token| {
        names.split(' ').zip(0..).map(move |(name, index)| (name, token(index)))
    };
    let names = numbered(WEEKDAYS, Token::Weekday).chain(numbered(MONTHS, Token::MonthName));
    let starts_with =
        |word: &str| rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    (KEYWORDS.iter().copied())
        .chain(numbered(ORDINALS, Token::Ordinal))
        .chain(numbered(SHORT_ORDINALS, Token::Ordinal))
        .chain(names.flat_map(|(name, token)| [(name, token), (&name[..3], token)]))
        .filter(|(word, _)| starts_with(word))
        .map(|(word, token)| (token, word.len()))
        .max_by_key(|&(_, length)| length)
}

/// A number or a time of day.
fn digits(text: &str, start: usize) -> Result<(Token, usize), Error> {
    let rest = &text[start..];
    let length = rest.find(|char: char| !char.is_ascii_digit() && char != ':');
    let word = &rest[..length.unwrap_or(rest.len())];
    let (token, complaint) = match word.split_once(':') {
        Some((hour, minute)) => {
            (time(hour, minute), "is not a time of day; write HH:MM, from 00:00 to 23:59")
        }
        None => (
            word.parse().ok().filter(|_| word.len() <= MAX_DIGITS).map(Token::Number),
            "is too long a number; the most is five digits",
        ),
    };
    let token = token.ok_or_else(|| Error::at(text, start..start + word.len(), complaint))?;
    Ok((token, word.len()))
}

fn time(hour: &str, minute: &str) -> Option<Token> {
    if hour.len() > 2 || minute.len() != 2 {
        return None;
    }
    let (hour, minute): (u32, u32) = (hour.parse().ok()?, minute.parse().ok()?);
    (hour < 24 && minute < 60).then_some(Token::Time(hour * 60 + minute))
}
