//! Dates and times in a format that the user gave.

use std::io::Write;

use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use rowonce_rows::Type;

use super::reader::Reader;
use crate::input::InputError;

/// BigQuery's format elements and strftime's. An element comes before those that start it.
#[rustfmt::skip]
const ELEMENTS: [(&str, &str); 30] = [
    ("YYYY", "%Y"), ("RRRR", "%Y"), ("YY", "%y"), ("RR", "%y"), ("MONTH", "%B"), ("MON", "%b"),
    ("MM", "%m"), ("DDD", "%j"), ("DD", "%d"), ("DAY", "%A"), ("DY", "%a"), ("HH24", "%H"),
    ("HH12", "%I"), ("HH", "%I"), ("MI", "%M"), ("SS", "%S"), ("AM", "%p"), ("PM", "%p"),
    ("TZH:TZM", "%:z"), ("TZHTZM", "%z"), ("TZH", "%:::z"), ("FF1", "%f"), ("FF2", "%f"),
    ("FF3", "%f"), ("FF4", "%f"), ("FF5", "%f"), ("FF6", "%f"), ("FF7", "%f"), ("FF8", "%f"),
    ("FF9", "%f"),
];

/// How all values of one type are written.
#[derive(Debug)]
pub(in crate::input) struct Pattern {
    pub(in crate::input) kind: Type,
    pub(super) given: String,
    strftime: String,
}

impl Pattern {
    pub(super) fn new(kind: Type, given: &str) -> Result<Self, InputError> {
        let strftime = match given.contains('%') {
            true => Some(given.replace("%E*S", "%S%.f").replace("%Ez", "%:z")),
            false => translate(given),
        };
        let flag = format!("--{}-format", kind.to_string().to_lowercase());
        let pattern = strftime.map(|strftime| Self { kind, given: given.into(), strftime });
        pattern.filter(Self::reads_its_own_output).ok_or_else(|| {
            InputError::Usage(format!(
                "{flag} {given:?} does not describe a whole value; write it as in \
                 'DD.MM.YYYY HH24:MI:SS' or '%d.%m.%Y %H:%M:%S', with other letters in double quotes"
            ))
        })
    }

    /// Replaces `out` with the spelling that the strict parsers take, and says whether it has a zone.
    pub(in crate::input) fn respell(&self, text: &[u8], out: &mut Vec<u8>) -> Option<bool> {
        let parts = BrokenDownTime::parse(&self.strftime, text).ok()?;
        let time = || parts.hour().map_or(Some(Time::midnight()), |_| parts.to_time().ok());
        let zone = match (parts.offset(), parts.iana_time_zone()) {
            (Some(offset), _) => Some(offset.to_string()),
            (None, name) => name.map(|name| format!(" {name}")),
        };
        out.clear();
        match (&self.kind, parts.timestamp(), zone) {
            (Type::Timestamp, Some(instant), _) => write!(out, "{instant}").ok().map(|()| true),
            (Type::Date, ..) if time()? == Time::midnight() => {
                write!(out, "{}", parts.to_date().ok()?).ok().map(|()| false)
            }
            (Type::Time, _, None) if parts.hour().is_some() => {
                write!(out, "{}", time()?).ok().map(|()| false)
            }
            (Type::DateTime | Type::Timestamp, _, zone) => {
                let (date, time) = (parts.to_date().ok()?, time()?);
                write!(out, "{date} {time}{}", zone.as_deref().unwrap_or("")).ok()?;
                Some(zone.is_some())
            }
            _ => None,
        }
    }

    fn reads_its_own_output(&self) -> bool {
        let hour = if self.kind == Type::Date { 0 } else { 15 };
        let sample = jiff::civil::date(2024, 1, 31).at(hour, 0, 0, 0).in_tz("UTC");
        let written = sample.and_then(|it| jiff::fmt::strtime::format(&self.strftime, &it));
        let mut out = Vec::new();
        written.is_ok_and(|text| self.respell(text.as_bytes(), &mut out).is_some())
    }
}

fn translate(format: &str) -> Option<String> {
    let (mut reader, mut strftime) = (Reader(format.as_bytes()), Vec::new());
    while let Some((&next, rest)) = reader.0.split_first() {
        if let Some((_, same)) = ELEMENTS.iter().find(|(element, _)| reader.eat(element)) {
            strftime.extend_from_slice(same.as_bytes());
        } else if reader.eat("\"") {
            strftime.extend_from_slice(reader.take_while(|&byte| byte != b'"'));
            reader.eat("\"").then_some(())?;
        } else if next.is_ascii_alphanumeric() && next != b'T' {
            return None;
        } else {
            strftime.push(next);
            reader.0 = rest;
        }
    }
    String::from_utf8(strftime).ok()
}
