//! A date, a time of day, or both with perhaps a zone, in any of their usual spellings.

use std::io::Write;

use super::day::Day;
use super::reader::Reader;
use super::words;

/// Longer than any spelling, so that text is told at once.
const MAX_BYTES: usize = 100;

/// Those that mean one offset only: not `CST`, `IST` or `BST`.
#[rustfmt::skip]
const ABBREVIATIONS: [(&str, &str); 27] = [
    ("Z", "Z"), ("UT", "Z"), ("UTC", "Z"), ("GMT", "Z"), ("WET", "Z"), ("WEST", "+01"),
    ("CET", "+01"), ("CEST", "+02"), ("EET", "+02"), ("EEST", "+03"), ("MSK", "+03"),
    ("HKT", "+08"), ("SGT", "+08"), ("JST", "+09"), ("KST", "+09"), ("AEST", "+10"),
    ("AEDT", "+11"), ("NZST", "+12"), ("NZDT", "+13"), ("HST", "-10"), ("PST", "-08"),
    ("PDT", "-07"), ("MST", "-07"), ("MDT", "-06"), ("CDT", "-05"), ("EST", "-05"), ("EDT", "-04"),
];

#[derive(Clone, Copy, Debug)]
pub(in crate::input) struct Moment<'a> {
    pub(in crate::input) day: Option<Day>,
    pub(super) clock: Option<Clock<'a>>,
    /// `Z`, an offset or a name, for the strict parser to judge. It is empty if there is none.
    pub(super) zone: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock<'a> {
    hour: u32,
    minute: u32,
    second: Option<u32>,
    fraction: &'a [u8],
}

impl<'a> Moment<'a> {
    pub(in crate::input) fn read(text: &'a [u8]) -> Option<Self> {
        (text.len() <= MAX_BYTES).then_some(())?;
        let mut reader = Reader(text);
        if let Some(clock) = Clock::read(&mut reader).filter(|_| reader.0.is_empty()) {
            return Some(Self { day: None, clock: Some(clock), zone: b"" });
        }
        let mut reader = Reader(text);
        let day = Some(Day::read(&mut reader)?);
        if reader.0.is_empty() {
            return Some(Self { day, clock: None, zone: b"" });
        }
        let separator = [" at ", ", ", " ", "T", ":"].into_iter().find(|it| reader.eat(it))?;
        reader.skip(b" ");
        let compact = (separator == "T").then(|| Clock::compact(&mut reader)).flatten();
        let clock = Some(compact.or_else(|| Clock::read(&mut reader))?);
        Some(Self { day, clock, zone: zone(reader) })
    }

    /// Replaces `out` with the spelling that the strict parsers take.
    pub(in crate::input) fn write(&self, date: Option<[u32; 3]>, out: &mut Vec<u8>) {
        out.clear();
        if let Some([year, month, day]) = date {
            _ = write!(out, "{year:04}-{month:02}-{day:02}");
        }
        let Some(Clock { hour, minute, second, fraction }) = self.clock else { return };
        _ = write!(out, "{}{hour:02}:{minute:02}", if date.is_some() { " " } else { "" });
        if let Some(second) = second {
            _ = write!(out, ":{second:02}");
        }
        if !fraction.is_empty() {
            out.extend(b".".iter().chain(fraction));
        }
        match self.zone {
            [] | b"Z" | [b'+' | b'-', ..] => out.extend_from_slice(self.zone),
            name => out.extend(b" ".iter().chain(name)),
        }
    }

    /// Whether it says no more than a date does.
    pub(super) fn is_midnight(&self) -> bool {
        self.zone.is_empty()
            && self.clock.is_none_or(|clock| {
                clock.hour + clock.minute + clock.second.unwrap_or(0) == 0
                    && clock.fraction.iter().all(|&digit| digit == b'0')
            })
    }
}

impl<'a> Clock<'a> {
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let hour = reader.number(1..=2)?;
        let mut part = || if reader.eat(":") { reader.number(2..=2).map(Some) } else { Some(None) };
        let (minute, second) = (part()?, part()?);
        let fraction = if second.is_some() { fraction(reader)? } else { b"" };
        let mut behind = *reader;
        _ = [" ", "\u{202f}", "\u{a0}"].into_iter().any(|space| behind.eat(space));
        let halves = [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)];
        let half = halves.into_iter().find(|(name, _)| behind.eat(name));
        // `America/Lima` starts with `am` too.
        match half.filter(|_| !behind.0.first().is_some_and(u8::is_ascii_alphabetic)) {
            Some((_, hours)) if (1..=12).contains(&hour) => {
                *reader = behind;
                let (minute, second) = (minute.unwrap_or(0), second.or(Some(0)));
                Some(Self { hour: hour % 12 + hours, minute, second, fraction })
            }
            Some(_) => None,
            None => Some(Self { hour, minute: minute?, second, fraction }),
        }
    }

    /// As in `20240131T235958Z`.
    fn compact(reader: &mut Reader<'a>) -> Option<Self> {
        let mut behind = *reader;
        let (all, fraction) = (behind.number(6..=6)?, fraction(&mut behind)?);
        *reader = behind;
        Some(Self {
            hour: all / 10_000,
            minute: all / 100 % 100,
            second: Some(all % 100),
            fraction,
        })
    }
}

fn fraction<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    match reader.eat(".") || reader.eat(",") {
        true => Some(reader.take_while(u8::is_ascii_digit)).filter(|digits| !digits.is_empty()),
        false => Some(b""),
    }
}

fn zone(mut reader: Reader<'_>) -> &[u8] {
    reader.skip(b" ");
    let whole = reader.0;
    let name = reader.word();
    let known = ABBREVIATIONS.iter().find(|(known, _)| words::is(name, known));
    match (known, reader.0) {
        (Some((_, offset)), []) => offset.as_bytes(),
        // `GMT+1` is an hour ahead, though the zone `Etc/GMT+1` is an hour behind.
        (Some((_, "Z")), offset @ [b'+' | b'-', ..]) => offset,
        _ => whole,
    }
}
