//! Dates as people type them: `31/01/2024`, `Jan 31, 2024`, `2024.01.31`.

use super::reader::Reader;
use super::{Doubt, words};
use crate::input::DateOrder;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A date as far as its text alone says. It may be no day of the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::input) enum Day {
    /// Year, month and day.
    Known([u32; 3]),
    /// Day and month in either order, and the year.
    YearLast([u32; 3]),
    /// Three numbers, of which one is a year without its century.
    Short([u32; 3]),
    /// The same, with the middle one a month's name.
    ShortNamed([u32; 3]),
}

impl Day {
    pub(super) fn read(reader: &mut Reader) -> Option<Self> {
        let mut behind = *reader;
        if index_of(behind.word(), &WEEKDAYS).is_some() {
            behind.skip(b"., ");
            *reader = behind;
        }
        let Some(first) = reader.digits() else {
            let month = month(reader)?;
            let day = day_of_month(reader)?;
            reader.skip(b", -/");
            return Some(Self::Known([reader.number(4..=4)?, month, day]));
        };
        let mut behind = *reader;
        behind.ordinal();
        behind.skip(b". -/");
        if let Some(month) = month(&mut behind) {
            *reader = behind;
            let last = reader.digits()?;
            return match (first.count, last.count) {
                (1 | 2, 4) => Some(Self::Known([last.value, month, first.value])),
                (4, 1 | 2) => Some(Self::Known([first.value, month, last.value])),
                (1 | 2, 2) => Some(Self::ShortNamed([first.value, month, last.value])),
                _ => None,
            };
        } else if first.count == 8 {
            let all = first.value;
            return Some(Self::Known([all / 10_000, all / 100 % 100, all % 100]));
        }
        let separator = [". ", ".", "/", "-"].into_iter().find(|it| reader.eat(it))?;
        let second = reader.digits()?;
        let last = reader.eat(separator).then(|| reader.digits())??;
        let numbers = [first.value, second.value, last.value];
        // With points and without zeros in front, `2024.1.2` and `1.2.10` are versions.
        match (first.count, second.count, last.count, separator == ".") {
            (4, 2, 2, _) | (4, 1 | 2, 1 | 2, false) => Some(Self::Known(numbers)),
            (1 | 2, 1 | 2, 4, _) => Some(Self::YearLast(numbers)),
            (2, 2, 2, _) | (1 | 2, 1 | 2, 2, false) => Some(Self::Short(numbers)),
            _ => None,
        }
    }

    /// The only order in which this can be a date, if there is just one.
    pub(in crate::input) fn evident_order(self) -> Option<DateOrder> {
        match self {
            Self::YearLast([13..=31, 1..=12, _]) => Some(DateOrder::Dmy),
            Self::YearLast([1..=12, 13..=31, _]) => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    /// Year, month and day. A century is filled in only under an order that the user gave.
    pub(in crate::input) fn resolve(
        self,
        order: Option<DateOrder>,
        is_given: bool,
    ) -> Result<[u32; 3], Doubt> {
        use DateOrder::{Dmy, Mdy, Ymd};
        let year = |short| short + if short < 69 { 2000 } else { 1900 };
        match (self, order) {
            (Self::Known(date), _) => Ok(date),
            (Self::YearLast([d, m, y]), Some(Dmy)) | (Self::YearLast([m, d, y]), Some(Mdy)) => {
                Ok([y, m, d])
            }
            (Self::YearLast([a, b, y]), _) if a == b || a.min(b) > 12 => Ok([y, a, b]),
            (Self::YearLast(_), _) => Err(Doubt::Order),
            _ if !is_given => Err(Doubt::Century),
            (Self::Short([y, m, d]) | Self::ShortNamed([y, m, d]), Some(Ymd))
            | (Self::Short([m, d, y]), Some(Mdy))
            | (Self::Short([d, m, y]) | Self::ShortNamed([d, m, y]), _) => Ok([year(y), m, d]),
        }
    }
}

/// Takes a month's name, and what separates it from the next number.
fn month(reader: &mut Reader) -> Option<u32> {
    let word = reader.word();
    let month = if words::is(word, "Sept") { 9 } else { index_of(word, &MONTHS)? + 1 };
    reader.skip(b"., -/");
    Some(month)
}

fn day_of_month(reader: &mut Reader) -> Option<u32> {
    reader.number(1..=2).inspect(|_| reader.ordinal())
}

/// Finds a name, written in full or cut to three letters.
fn index_of(word: &[u8], names: &[&str]) -> Option<u32> {
    let is_it = |name: &str| words::is(word, &name[..3]) || words::is(word, name);
    (0..).zip(names).find(|(_, name)| is_it(name)).map(|(index, _)| index)
}
