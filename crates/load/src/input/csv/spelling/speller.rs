//! Rewrites the fields of one column for the encoder.

use std::io::Write;
use std::sync::Arc;

use jiff::tz::TimeZoneDatabase;
use rowonce_rows::{Field, Mode, Respell, Respelled, RowError, Type, value};

use super::day::Day;
use super::moment::Moment;
use super::pattern::Pattern;
use super::{Convention, Doubt, Rules, number, words};
use crate::input::DecimalMark;

pub(in crate::input) struct Speller {
    /// Unset for a REPEATED column, whose fields are JSON.
    kind: Option<Type>,
    rules: Arc<Rules>,
    convention: Convention,
}

/// For a field that belongs to no column, such as the one behind a last delimiter.
pub(in crate::input) struct MustBeEmpty;

impl Speller {
    /// `None` for a column that takes any text as it is.
    pub(in crate::input) fn new(
        field: &Field,
        rules: &Arc<Rules>,
        convention: Convention,
    ) -> Option<Self> {
        let kind = (field.mode != Mode::Repeated).then(|| field.kind.clone());
        let is_text = matches!(kind, Some(Type::String | Type::Bytes));
        (!is_text).then(|| Self { kind, rules: rules.clone(), convention })
    }

    fn pattern(&self) -> Option<&Pattern> {
        self.rules.pattern(self.kind.as_ref()?)
    }

    fn is_null(&self, text: &[u8]) -> bool {
        let is_value = match self.kind {
            Some(Type::Float64) => words::is(text, "NaN"),
            Some(Type::Json) => text == b"null",
            _ => false,
        };
        self.rules.has_null_words && !is_value && words::null(text).is_some()
    }

    /// Whether `out` has been written.
    fn number(&self, text: &[u8], out: &mut Vec<u8>) -> Result<bool, RowError> {
        let (mark, other, name) = match self.convention.mark {
            Some(DecimalMark::Comma) => (DecimalMark::Comma, DecimalMark::Point, "comma"),
            None if self.rules.is_strict => return Ok(false),
            _ => (DecimalMark::Point, DecimalMark::Comma, "point"),
        };
        let form = number::respell(text, mark, out);
        let is_known = self.convention.mark.is_some();
        // Or `25.000` would pass as the whole number 25.
        let doubts_points = self.convention.doubts_points || self.kind == Some(Type::Int64);
        match form {
            Some(form) if !is_known && form.has_other_mark => Err(Doubt::Mark.into()),
            Some(_) if !is_known && doubts_points && number::may_be_grouped(out) => {
                Err(Doubt::Mark.into())
            }
            Some(_) => Ok(true),
            None if number::respell(text, other, out).is_none() => Ok(false),
            None if !is_known => Err(Doubt::Mark.into()),
            None => Err(RowError::expecting(match self.rules.mark {
                Some(_) => format!("a number with a decimal {name}, as --decimal-mark says"),
                None => format!("a number with a decimal {name}, like the others"),
            })),
        }
    }

    fn moment(&self, kind: &Type, text: &[u8], out: &mut Vec<u8>) -> Result<(), RowError> {
        let has_zone = if let Some(pattern) = self.pattern() {
            let expected = || format!("a {kind} in the format {:?}", pattern.given);
            pattern.respell(text, out).ok_or_else(|| RowError::expecting(expected()))?
        } else if self.rules.is_strict && *kind == Type::Timestamp && epoch(text, out).is_some() {
            true
        } else if let Some(mut moment) = Moment::read(text).filter(|it| self.allows(kind, it, text))
        {
            let resolve = |day: Day| day.resolve(self.convention.order, self.rules.order.is_some());
            let date = moment.day.map(resolve).transpose()?;
            if *kind == Type::Date && moment.is_midnight() {
                moment.clock = None;
            }
            let zone = std::mem::take(&mut moment.zone);
            moment.write(date, out);
            if !zone.is_empty() && !self.is_in_given_zone(zone, out) {
                moment.zone = zone;
                moment.write(date, out);
            }
            !moment.zone.is_empty()
        } else {
            out.extend_from_slice(text);
            value::parse_datetime(text).is_err()
        };
        if let (Type::Timestamp, Some(zone), false) = (kind, &self.rules.zone, has_zone) {
            _ = write!(out, " {zone}");
        }
        Ok(())
    }

    /// BigQuery's load jobs know one more spelling than its other APIs: a TIMESTAMP with slashes.
    fn allows(&self, kind: &Type, moment: &Moment, text: &[u8]) -> bool {
        if !self.rules.is_strict || self.rules.order.is_some() {
            return moment.day.is_some() == (*kind != Type::Time);
        }
        let dashed = text.iter().enumerate().map(|(at, &byte)| match byte {
            b'/' if at < 8 => b'-',
            _ => byte,
        });
        *kind == Type::Timestamp && value::parse_timestamp(&dashed.collect::<Vec<_>>()).is_ok()
    }

    /// Whether `--time-zone` goes by this abbreviation at this local time.
    fn is_in_given_zone(&self, abbreviation: &[u8], local: &[u8]) -> bool {
        let given = self.rules.zone.as_ref().filter(|_| self.kind == Some(Type::Timestamp));
        let there = || {
            let zone = TimeZoneDatabase::bundled().get(given?).ok()?;
            let instant = zone.to_timestamp(str::from_utf8(local).ok()?.parse().ok()?).ok()?;
            Some(words::is(abbreviation, zone.to_offset_info(instant).abbreviation()))
        };
        abbreviation.iter().all(u8::is_ascii_alphabetic) && there() == Some(true)
    }
}

impl Respell for Speller {
    fn respell(&self, exact: &[u8], out: &mut Vec<u8>) -> Result<Respelled, RowError> {
        let text = if self.rules.is_strict { exact } else { words::trim(exact) };
        if text.is_empty() || self.is_null(text) {
            return Ok(Respelled::Null);
        }
        let is_written = match &self.kind {
            Some(Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric) => {
                self.number(text, out)?
            }
            Some(kind @ (Type::Date | Type::Time | Type::DateTime | Type::Timestamp)) => {
                self.moment(kind, text, out).map(|()| true)?
            }
            Some(Type::Bool) if !self.rules.is_strict => {
                match words::boolean(text) {
                    Some((is_true, _)) => out.push(b'0' + u8::from(is_true)),
                    None => out.extend_from_slice(text),
                }
                true
            }
            _ => false,
        };
        Ok(if is_written { Respelled::Written } else { Respelled::Same })
    }

    fn doubts_usual(&self) -> bool {
        let Convention { mark, doubts_points, .. } = self.convention;
        match self.kind {
            Some(Type::Float64 | Type::Numeric) => {
                mark.map_or(doubts_points, |mark| mark == DecimalMark::Comma)
            }
            Some(Type::Timestamp) if self.rules.zone.is_some() => true,
            _ => self.pattern().is_some(),
        }
    }
}

impl Respell for MustBeEmpty {
    fn respell(&self, _: &[u8], _: &mut Vec<u8>) -> Result<Respelled, RowError> {
        Err(Doubt::Stray.into())
    }

    fn doubts_usual(&self) -> bool {
        false
    }
}

/// Writes the instant of a count of seconds from 1970.
fn epoch(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let nanoseconds = value::parse_numeric(text).ok()?;
    write!(out, "{}", jiff::Timestamp::from_nanosecond(nanoseconds).ok()?).ok()
}
