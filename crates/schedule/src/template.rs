//! Paths and table names that hold a run's time.

use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};

use crate::Error;

const MAX_OFFSET: SignedDuration = SignedDuration::from_hours(100 * 366 * 24);
const FORMS: &str = r#"write {run_date} or {run_time-1h|"%Y%m%d"}, or \{ for a brace"#;

/// Text with `{run_date}` or `{run_time±OFFSET|"FORMAT"}` in it, which become times in UTC.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(Vec<Part>);

/// What stands between a pair of a [`Template`]'s braces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placeholder<'a> {
    /// The run's time, formatted.
    Time(&'a str),
    /// One of the names given to [`Template::with_variables`].
    Variable(&'a str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Variable(String),
    /// The format is in jiff's elements.
    Time {
        offset: SignedDuration,
        format: String,
    },
}

impl Template {
    /// Parses a template in which `{NAME}` may also stand for each of `variables`.
    #[doc(hidden)]
    pub fn with_variables(text: &str, variables: &[&str]) -> Result<Self, Error> {
        let (mut parts, mut at) = (Vec::new(), 0);
        loop {
            let (literal, rest) = unescape_until(&text[at..], &['{', '}']);
            at = text.len() - rest.len();
            if !literal.is_empty() {
                parts.push(Part::Text(literal));
            }
            let Some(inside) = rest.strip_prefix('{') else {
                return match rest.is_empty() {
                    true => Ok(Self(parts)),
                    false => Err(Error::at(text, at..at + 1, r"closes nothing; write \} for it")),
                };
            };
            let (part, rest) = placeholder(inside, variables).map_err(|complaint| {
                let end = rest.find('}').map_or(text.len(), |brace| at + brace + 1);
                Error::at(text, at..end, complaint)
            })?;
            parts.push(part);
            at = text.len() - rest.len();
        }
    }

    /// The text for a run. Variables, if there are any, are left out.
    pub fn render(&self, run_time: Timestamp) -> String {
        self.render_with(run_time, |placeholder| match placeholder {
            Placeholder::Time(time) => time.into(),
            Placeholder::Variable(_) => String::new(),
        })
    }

    /// The text for a run, with what `fill` returns for each placeholder, such as its escaped value.
    #[doc(hidden)]
    pub fn render_with(
        &self,
        run_time: Timestamp,
        mut fill: impl FnMut(Placeholder<'_>) -> String,
    ) -> String {
        let render = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Variable(name) => fill(Placeholder::Variable(name)),
            Part::Time { offset, format } => {
                let time = run_time.saturating_add(*offset).unwrap_or(run_time);
                fill(Placeholder::Time(&time.strftime(format).to_string()))
            }
        };
        self.0.iter().map(render).collect()
    }

    /// Whether every run gets the same text.
    #[doc(hidden)]
    pub fn is_constant(&self) -> bool {
        !self.0.iter().any(|part| matches!(part, Part::Time { .. }))
    }

    /// The text before the first placeholder.
    #[doc(hidden)]
    pub fn literal_prefix(&self) -> &str {
        match self.0.first() {
            Some(Part::Text(text)) => text,
            _ => "",
        }
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::with_variables(text, &[])
    }
}

/// Splits at the first of `ends` that no backslash precedes.
fn unescape_until<'a>(text: &'a str, ends: &[char]) -> (String, &'a str) {
    let (mut plain, mut chars) = (String::new(), text.char_indices().peekable());
    while let Some((at, char)) = chars.next() {
        if ends.contains(&char) {
            return (plain, &text[at..]);
        }
        let escaped = chars.next_if(|(_, next)| char == '\\' && r#"{}"|"#.contains(*next));
        plain.push(escaped.map_or(char, |(_, next)| next));
    }
    (plain, "")
}

/// Reads from after an opening brace through the closing one.
fn placeholder<'a>(text: &'a str, variables: &[&str]) -> Result<(Part, &'a str), String> {
    let Some((name, rest)) = text.split_once('}') else {
        return Err(format!("is never closed; {FORMS}"));
    };
    if name == "run_date" {
        return Ok((Part::Time { offset: SignedDuration::ZERO, format: "%Y%m%d".into() }, rest));
    }
    if variables.contains(&name) {
        return Ok((Part::Variable(name.into()), rest));
    }
    let Some(rest) = text.strip_prefix("run_time") else {
        let others: String = variables.iter().map(|name| format!("; {{{name}}}")).collect();
        return Err(format!("is not known; {FORMS}{}", others.replacen("; ", "; or ", 1)));
    };
    let (shift, rest) = rest.split_at(rest.find(['|', '}']).unwrap_or(0));
    let offset = offset(shift).ok_or(
        "has a bad offset; write a sign and then hours, minutes and seconds in that order, with \
         no spaces and under 100 years in all, as in -24h or +1h30m",
    )?;
    let needs_format = r#"needs a format in double quotes, as in {run_time|"%Y%m%d"}"#;
    let (format, rest) = unescape_until(rest.strip_prefix("|\"").ok_or(needs_format)?, &['"']);
    let rest = rest.strip_prefix("\"}").filter(|_| !format.is_empty()).ok_or(needs_format)?;
    Ok((Part::Time { offset, format: translate(&format)? }, rest))
}

fn offset(text: &str) -> Option<SignedDuration> {
    if text.is_empty() {
        return Some(SignedDuration::ZERO);
    }
    let mut rest = text.strip_prefix(['+', '-']).filter(|rest| !rest.is_empty())?;
    let mut micros = 0.0;
    for (unit, micros_each) in [('h', 3600e6), ('m', 60e6), ('s', 1e6)] {
        if let Some((number, after)) = rest.split_once(unit) {
            if !number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
                return None;
            }
            (micros, rest) = (micros + number.parse::<f64>().ok()? * micros_each, after);
        }
    }
    // Rounded, so that 0.1h is six minutes and not a hair less.
    let length = SignedDuration::from_micros(micros.round() as i64);
    (rest.is_empty() && length <= MAX_OFFSET)
        .then(|| if text.starts_with('-') { -length } else { length })
}

/// The elements of BigQuery's FORMAT_DATETIME as jiff's.
fn translate(format: &str) -> Result<String, String> {
    let (mut translated, mut rest) = (String::new(), format);
    while let Some(percent) = rest.find('%') {
        translated.push_str(&rest[..percent]);
        let length = if rest[percent..].starts_with("%E") { 4 } else { 2 };
        let (element, after) = rest.split_at(rest.ceil_char_boundary(percent + length));
        let element = &element[percent..];
        match element.as_bytes()[1..] {
            [letter] if b"AaBbCDdeFGgHIjklMmnPpRSsTtUuVWwYy%".contains(&letter) => {
                translated.push_str(element);
            }
            [b'c'] => translated.push_str("%a %b %e %T %Y"),
            [b'h'] => translated.push_str("%b"),
            [b'Q'] => translated.push_str("%q"),
            [b'X'] => translated.push_str("%T"),
            [b'x'] => translated.push_str("%D"),
            [b'E', b'4', b'Y'] => translated.push_str("%Y"),
            [b'E', b'*', b'S'] => translated.push_str("%S%.f"),
            [b'E', b'0', b'S'] => translated.push_str("%S"),
            [b'E', digits @ b'1'..=b'9', b'S'] => {
                translated.push_str(&format!("%S%.{}f", char::from(digits)));
            }
            _ => {
                return Err(format!(
                    "has {element:?}, which is not an element of FORMAT_DATETIME; write %% for a \
                     percent sign"
                ));
            }
        }
        rest = after;
    }
    Ok(translated + rest)
}
