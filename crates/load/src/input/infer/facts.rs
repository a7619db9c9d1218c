//! What the fields of a CSV column show: the types that hold them, and how they are spelled.

use std::ops::BitOrAssign;

use rowonce_rows::Type;

use super::glance::{self, Digits, Glance, Window};
use super::scalar::Seen;
use crate::input::csv::spelling::day::Day;
use crate::input::csv::spelling::moment::Moment;
use crate::input::csv::spelling::{Doubt, Rules, number, words};
use crate::input::{DateOrder, DecimalMark};

/// The facts of two sets of fields are joined with `|`, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::input) struct Facts {
    /// A number that could be read in two ways counts here as the whole one.
    pub(super) seen: Seen,
    clues: u32,
}

/// Each says that some field is of this sort.
pub(super) mod clue {
    /// A number only if the decimal mark is a point: `1.5`, `1,234,567`.
    pub(crate) const POINT: u32 = 1;
    /// A number only if it is a comma: `1,5`, `1.234.567`.
    pub(crate) const COMMA: u32 = 1 << 1;
    /// `1.234`
    pub(crate) const POINT_GROUP: u32 = 1 << 2;
    /// `1,234`
    pub(crate) const COMMA_GROUP: u32 = 1 << 3;
    /// One of those two that does not end in `000`.
    pub(crate) const UNROUND_GROUP: u32 = 1 << 4;
    /// Thousands that are separated by a point or a comma beyond doubt.
    pub(crate) const GROUPS: u32 = 1 << 5;
    /// Nothing but digits, from 1 to 999.
    pub(crate) const SMALL: u32 = 1 << 6;
    /// Nothing but digits, from 1000 on.
    pub(crate) const LARGE: u32 = 1 << 7;
    pub(crate) const DAY_FIRST: u32 = 1 << 8;
    pub(crate) const MONTH_FIRST: u32 = 1 << 9;
    /// `01/02/2024`
    pub(crate) const EITHER_FIRST: u32 = 1 << 10;
    pub(crate) const SHORT_YEAR: u32 = 1 << 11;
    pub(crate) const YES: u32 = 1 << 12;
    pub(crate) const NO: u32 = 1 << 13;
    pub(crate) const NULL_WORD: u32 = 1 << 14;
    /// `1.5`
    pub(crate) const ONE_PLACE: u32 = 1 << 15;
    /// `1.50`
    pub(crate) const PADDED_TO_TWO: u32 = 1 << 16;
    /// `1.500`
    pub(crate) const PADDED_TO_THREE: u32 = 1 << 17;
}

impl Facts {
    /// A field that is trimmed, not empty and no null marker.
    #[inline]
    pub(super) fn of(text: &[u8], rules: &Rules, buffer: &mut Vec<u8>) -> Self {
        let seen = Seen::of_field(text);
        if seen.is_text() || Self::obey(rules) {
            return Self::of_unusual(text, rules, buffer);
        }
        Self::of_usual(text, seen, rules)
    }

    /// Whether the rules change what even a plain value shows.
    #[inline]
    pub(super) fn obey(rules: &Rules) -> bool {
        !rules.patterns.is_empty() || rules.mark == Some(DecimalMark::Comma)
    }

    /// The length of a plain value at the start of `window` that would add nothing, or else 0.
    #[inline(always)]
    pub(super) fn covered(self, window: &Window, rules: &Rules) -> usize {
        let plain = |Glance { length, seen }| (length, Self { seen, clues: 0 });
        let found = if self.seen.has_digits() {
            glance::number(window, self.seen).map(|(Glance { length, seen }, digits)| {
                let mut facts = Self::at_most(seen, digits, rules);
                facts.clues |= padding(digits.places, window[length - 1]);
                (length, facts)
            })
        } else if self.seen == Seen::BOOL {
            glance::boolean(window).map(plain)
        } else {
            glance::moment(window).map(plain)
        };
        found.filter(|&(_, facts)| self.covers(facts)).map_or(0, |(length, _)| length)
    }

    pub(super) fn has(self, clues: u32) -> bool {
        self.clues & clues != 0
    }

    #[inline]
    pub(super) fn covers(self, other: Self) -> bool {
        self.seen.covers(other.seen) && other.clues & !self.clues == 0
    }

    #[inline]
    fn of_usual(text: &[u8], seen: Seen, rules: &Rules) -> Self {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (seen, clues) = match seen {
            _ if seen.is_whole() => match unsigned {
                b"0" => (seen, 0),
                [_, _, _, _, ..] => (seen, clue::LARGE),
                _ => (seen, clue::SMALL),
            },
            _ if seen.has_digits() && !rules.is_strict && number::may_be_grouped(text) => {
                (Seen::WHOLE, clue::POINT_GROUP | unround(text))
            }
            _ if seen == Seen::DECIMAL || seen.has_digits() && text.contains(&b'.') => {
                (seen, clue::POINT)
            }
            _ => (seen, 0),
        };
        let fraction = match number::split_digits(unsigned).1 {
            [b'.', fraction @ ..] if number::split_digits(fraction).1.is_empty() => fraction,
            _ => &[],
        };
        let padding = fraction.last().map_or(0, |&last| padding(fraction.len(), last));
        Self { seen, clues: clues | padding }
    }

    /// Covers what [`Self::of_usual`] finds in any number that is written in this way.
    #[inline(always)]
    fn at_most(seen: Seen, digits: Digits, rules: &Rules) -> Self {
        let is_small = (digits.whole <= 3) & !digits.is_below_one;
        if digits.places == 0 {
            let large = u32::from(digits.whole > 3) * clue::LARGE;
            Self { seen, clues: (u32::from(is_small) * clue::SMALL) | large }
        } else if is_small & (digits.places == 3) & !rules.is_strict {
            Self { seen: Seen::WHOLE, clues: clue::POINT_GROUP | clue::UNROUND_GROUP }
        } else {
            Self { seen, clues: clue::POINT }
        }
    }

    #[inline(never)]
    fn of_unusual(text: &[u8], rules: &Rules, buffer: &mut Vec<u8>) -> Self {
        let only = |seen| Self { seen, clues: 0 };
        let text = if rules.is_strict { text } else { words::trim(text) };
        if let Some(pattern) = rules.patterns.iter().find(|it| it.respell(text, buffer).is_some()) {
            return only(Seen::of_kind(&pattern.kind));
        }
        let seen = Seen::of_field(text);
        let is_overruled = match seen.kind() {
            _ if seen.has_digits() => rules.mark == Some(DecimalMark::Comma),
            kind => rules.pattern(&kind).is_some(),
        };
        if text.is_empty() {
            Self::default()
        } else if !seen.is_text() && !is_overruled {
            Self::of_usual(text, seen, rules)
        } else if rules.has_null_words && words::null(text).is_some() {
            Self { seen: Seen::default(), clues: clue::NULL_WORD }
        } else if let Some((is_true, true)) = words::boolean(text).filter(|_| !rules.is_strict) {
            Self { seen: Seen::BOOL, clues: if is_true { clue::YES } else { clue::NO } }
        } else {
            let may_read = |is_given: bool| !rules.is_strict || is_given;
            let number =
                may_read(rules.mark.is_some()).then(|| Self::of_number(text, rules, buffer));
            let mut moment =
                || may_read(rules.order.is_some()).then(|| Self::of_moment(text, rules, buffer));
            number.flatten().or_else(|| moment().flatten()).unwrap_or(only(Seen::TEXT))
        }
    }

    fn of_number(text: &[u8], rules: &Rules, buffer: &mut Vec<u8>) -> Option<Self> {
        let mut read = |mark| {
            let form = number::respell(text, mark, buffer)?;
            // A plus may start a phone number.
            let seen = match buffer.strip_prefix(b"+") {
                Some(unsigned) if unsigned.contains(&b'.') => Seen::of_field(unsigned),
                _ => Seen::of_field(buffer),
            };
            let seen = if form.may_be_code { seen.as_code() } else { seen };
            Some((seen, form.has_other_mark, unround(buffer)))
        };
        let groups = |has_groups: bool| if has_groups { clue::GROUPS } else { 0 };
        let (seen, clues) = match rules.mark {
            Some(mark) => (read(mark)?.0, 0),
            None => match (read(DecimalMark::Point), read(DecimalMark::Comma)) {
                (Some((whole, true, unround)), Some(_)) => (whole, clue::COMMA_GROUP | unround),
                (Some(_), Some((whole, true, unround))) => (whole, clue::POINT_GROUP | unround),
                (Some((seen, ..)), Some(_)) => (seen, 0),
                (Some((seen, grouped, _)), None) => (seen, clue::POINT | groups(grouped)),
                (None, Some((seen, grouped, _))) => (seen, clue::COMMA | groups(grouped)),
                (None, None) => return None,
            },
        };
        Some(Self { seen, clues })
    }

    fn of_moment(text: &[u8], rules: &Rules, buffer: &mut Vec<u8>) -> Option<Self> {
        let moment = Moment::read(text)?;
        let (date, clues) = match moment.day {
            None => (None, 0),
            Some(day) => plausible(day, rules).map(|(date, clues)| (Some(date), clues))?,
        };
        moment.write(date, buffer);
        let seen = Seen::of_field(buffer);
        let is_overruled = rules.pattern(&seen.kind()).is_some();
        // What is no date at all shows no order. One with a zone's name, which stays text, does.
        let is_date = date.is_none() || Seen::of_field(&buffer[..10]).kind() == Type::Date;
        (is_date && !is_overruled).then_some(Self { seen, clues })
    }
}

impl BitOrAssign for Facts {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.seen |= other.seen;
        self.clues |= other.clues;
    }
}

/// A date that `day` may be, and what it shows. A part number such as `1234-5-6` is none.
fn plausible(day: Day, rules: &Rules) -> Option<([u32; 3], u32)> {
    let order = rules.order.or(day.evident_order());
    let (date, clues) = match (day.resolve(order, rules.order.is_some()), day.evident_order()) {
        (Ok(date), Some(DateOrder::Dmy)) => (date, clue::DAY_FIRST),
        (Ok(date), Some(_)) => (date, clue::MONTH_FIRST),
        (Ok(date), None) => (date, 0),
        (Err(Doubt::Order), _) => {
            (day.resolve(Some(DateOrder::Dmy), false).ok()?, clue::EITHER_FIRST)
        }
        (Err(_), _) => {
            let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter();
            let mut dates = orders.filter_map(|order| day.resolve(Some(order), true).ok());
            (dates.find(|date| matches!(date, [_, 1..=12, 1..=31]))?, clue::SHORT_YEAR)
        }
    };
    let is_code = matches!(day, Day::Known(_)) && !matches!(date[0], 1500..=2200 | 9999);
    (!is_code).then_some((date, clues))
}

/// Of a fraction with this many places and this last digit. Neither can be predicted.
#[inline(always)]
fn padding(places: usize, last: u8) -> u32 {
    let padded = [0, 0, clue::PADDED_TO_TWO, clue::PADDED_TO_THREE, 0][places.min(4)];
    (u32::from(places == 1) * clue::ONE_PLACE) | (u32::from(last == b'0') * padded)
}

fn unround(number: &[u8]) -> u32 {
    if number.ends_with(b"000") { 0 } else { clue::UNROUND_GROUP }
}
