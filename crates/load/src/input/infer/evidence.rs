//! From the facts of all columns to how each is read. Inference and a load into an existing table
//! both decide here, so that a load which is resumed reads its values as it did before.

use std::collections::BTreeMap;

use super::facts::{Facts, clue};
use super::scalar::Seen;
use crate::input::csv::spelling::{Convention, Doubt, Rules, usual_mark};
use crate::input::{DateOrder, DecimalMark};

/// The facts of each column, by delimiter: files with another one come from another program.
pub(in crate::input) type Evidence = BTreeMap<u8, Vec<Facts>>;

/// What a column is known or taken to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    WholeNumbers,
    Numbers,
    Other,
}

/// What has been decided about one column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub(super) facts: Facts,
    pub(super) convention: Convention,
}

/// Which decimal marks the other columns show.
#[derive(Clone, Copy)]
struct Neighbours {
    usual: bool,
    unusual: bool,
}

pub(super) fn weigh(
    columns: &[Facts],
    holds: impl Fn(usize) -> Holds,
    delimiter: u8,
    rules: &Rules,
) -> Vec<Finding> {
    let usual = usual_mark(delimiter);
    let numbers = columns.iter().enumerate().filter(|&(index, _)| holds(index) != Holds::Other);
    let shown: Vec<_> = numbers.filter_map(|(_, &facts)| own_mark(facts, usual)).collect();
    let neighbours =
        Neighbours { usual: shown.contains(&usual), unusual: shown.iter().any(|&it| it != usual) };
    let finding = |(index, &facts): (usize, &Facts)| {
        let mark = match facts.has(clue::POINT | clue::COMMA) {
            // Between semicolons, a `2.0` does not make `1.000` the whole number 1.
            true if holds(index) == Holds::WholeNumbers && usual == DecimalMark::Comma => {
                own_mark(facts, usual).filter(|&it| it == usual || !facts.has(clue::POINT_GROUP))
            }
            true => own_mark(facts, usual),
            false => likely_mark(facts, holds(index), neighbours, delimiter),
        };
        // A stray `1,5` among `0.5` and `1.234` is a bad value, and casts no doubt on the rest.
        let doubts_points = usual == DecimalMark::Comma || !facts.has(clue::POINT);
        let order = match (facts.has(clue::DAY_FIRST), facts.has(clue::MONTH_FIRST)) {
            (true, false) => Some(DateOrder::Dmy),
            (false, true) => Some(DateOrder::Mdy),
            _ => None,
        };
        let (mark, order) = (rules.mark.or(mark), rules.order.or(order));
        let convention = match rules.is_strict {
            true => rules.presumed(delimiter),
            false => Convention { mark, doubts_points, order },
        };
        Finding { facts, convention }
    };
    columns.iter().enumerate().map(finding).collect()
}

impl Finding {
    /// What keeps some of the column's values from being read.
    pub(super) fn doubt(self) -> Option<Doubt> {
        let Self { facts, convention } = self;
        let has_marks = facts.has(clue::COMMA | clue::POINT_GROUP | clue::COMMA_GROUP);
        let has_orders = facts.has(clue::DAY_FIRST | clue::MONTH_FIRST | clue::EITHER_FIRST);
        if facts.has(clue::SHORT_YEAR) {
            Some(Doubt::Century)
        } else if has_orders && !matches!(convention.order, Some(DateOrder::Dmy | DateOrder::Mdy)) {
            Some(Doubt::Order)
        } else {
            (has_marks && convention.mark.is_none()).then_some(Doubt::Mark)
        }
    }

    /// The types that hold the values, read in this way.
    pub(super) fn seen(self) -> Seen {
        let mut seen = self.facts.seen;
        let fractions = match self.convention.mark {
            Some(DecimalMark::Comma) => clue::COMMA_GROUP,
            _ => clue::POINT_GROUP,
        };
        if self.facts.has(fractions) {
            seen |= Seen::DECIMAL;
        }
        seen
    }

    /// A phrase on a reading that the user may not expect.
    pub(super) fn reading(self) -> Option<&'static str> {
        let Self { facts, convention } = self;
        match (convention.mark, convention.order) {
            (_, Some(DateOrder::Dmy)) if facts.has(clue::DAY_FIRST) => Some("the day first"),
            (_, Some(DateOrder::Mdy)) if facts.has(clue::MONTH_FIRST) => Some("the month first"),
            (Some(DecimalMark::Comma), _) if facts.has(clue::POINT_GROUP | clue::GROUPS) => {
                Some("points between thousands, as in 1.234,5")
            }
            (Some(DecimalMark::Comma), _) if facts.has(clue::COMMA | clue::COMMA_GROUP) => {
                Some("a decimal comma")
            }
            (Some(DecimalMark::Point), _) if facts.has(clue::COMMA_GROUP | clue::GROUPS) => {
                Some("commas between thousands, as in 1,234.5")
            }
            _ => None,
        }
    }
}

/// The mark that a column's own values prove.
fn own_mark(facts: Facts, usual: DecimalMark) -> Option<DecimalMark> {
    // One mistyped `1,5` must not make every `1.234` a thousand times as large.
    let is_outnumbered =
        usual == DecimalMark::Point && facts.has(clue::POINT_GROUP) && !facts.has(clue::GROUPS);
    match (facts.has(clue::POINT), facts.has(clue::COMMA)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) if !is_outnumbered => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// The mark of a column whose every value is a number under both. It can only be the one that
/// goes with the delimiter, and nothing in the file may speak against it.
fn likely_mark(
    facts: Facts,
    holds: Holds,
    neighbours: Neighbours,
    delimiter: u8,
) -> Option<DecimalMark> {
    let usual = usual_mark(delimiter);
    let is_usual = match (facts.has(clue::POINT_GROUP), facts.has(clue::COMMA_GROUP), usual) {
        (true, true, _) => false,
        (false, false, _) => true,
        // A program that pads `1.200` would not write a bare `950`, unless the point groups digits.
        (true, false, DecimalMark::Point)
            if facts.has(clue::PADDED_TO_THREE) && facts.has(clue::SMALL) =>
        {
            neighbours.usual && holds != Holds::WholeNumbers
        }
        // Whole numbers are seldom written as `25.000`, unless that is 25000.
        (true, false, DecimalMark::Point) if holds == Holds::WholeNumbers => neighbours.usual,
        (true, false, DecimalMark::Point) => neighbours.usual || !neighbours.unusual,
        _ if neighbours.unusual => false,
        _ if neighbours.usual => true,
        (false, true, DecimalMark::Point) => {
            // Decimals with three places would have them below a thousand too.
            let are_counts = delimiter == b',' && facts.has(clue::SMALL) && !facts.has(clue::LARGE);
            holds == Holds::WholeNumbers || are_counts
        }
        (true, false, DecimalMark::Comma) => {
            holds == Holds::WholeNumbers && facts.has(clue::UNROUND_GROUP)
        }
        (false, true, DecimalMark::Comma) => false,
    };
    is_usual.then_some(usual)
}
