//! Weighs whether a row is a header, from how its cells differ from those below.

use super::head::Row;
use super::spelling::moment::Moment;
use super::spelling::words;
use crate::input::infer::scalar::Seen;

/// What a cell looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    Blank,
    /// A word for NULL.
    Missing,
    /// Could be a name.
    Text,
    /// A number, a date, a code, an address: something that seldom names a column.
    Value,
    /// A value that often does name one, in a table with a column for each year, month or day.
    Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Text stands above values.
    Header,
    /// Values stand above values.
    Data,
    /// There are signs of both.
    Conflict,
    /// Text stands above text.
    Unknown,
}

impl Look {
    pub(super) fn of(cell: &[u8], markers: &[String]) -> Self {
        let text = cell.trim_ascii();
        let has = |byte| text.contains(&byte);
        let is_marker = markers.iter().any(|marker| marker.as_bytes() == text);
        let is_figures = text.iter().any(u8::is_ascii_digit)
            && !String::from_utf8_lossy(text).contains(char::is_alphabetic);
        let is_address =
            has(b'@') && has(b'.') && !has(b' ') || text.starts_with(b"http") && has(b'/');
        match text {
            [] => Self::Blank,
            // In another case, as `Na` or `nat`, it may well be a name.
            _ if is_marker || words::null(text).is_some_and(|word| word.as_bytes() == text) => {
                Self::Missing
            }
            b"n/a" | b"null" | b"Null" | b"nan" => Self::Missing,
            [b'1', b'9', _, _, rest @ ..] | [b'2', b'0', _, _, rest @ ..]
                if is_figures && matches!(rest, [] | [b'-', _, _] | [b'-', _, _, b'-', _, _]) =>
            {
                Self::Period
            }
            _ if is_figures || is_address || Seen::of_field(text).is_typed() => Self::Value,
            _ if Moment::read(text).is_some() => Self::Period,
            _ => Self::Text,
        }
    }
}

pub(super) fn weigh(first: &Row, below: &[Row]) -> Verdict {
    // A repeat of the row itself, as in files that were joined, shows nothing.
    let below: Vec<_> = below
        .iter()
        .filter(|row| {
            row.width >= first.width && row.reach() <= first.width && row.text != first.text
        })
        .collect();
    let (mut names, mut values, mut periods, mut odd_periods) = (0, 0, 0, 0);
    for (column, look) in first.looks.iter().enumerate() {
        let count = |look| below.iter().filter(|row| row.looks[column] == look).count();
        let (texts, dated) = (count(Look::Text), count(Look::Period));
        let figures = count(Look::Value) + dated;
        match look {
            Look::Text if figures > 4 * texts => names += 1,
            Look::Value if figures > 0 || texts == 0 => values += 1,
            Look::Period if 2 * dated < figures + texts => odd_periods += 1,
            Look::Period => periods += 1,
            _ => {}
        }
    }
    match (names, values + periods, odd_periods) {
        (0, 0, 0) => Verdict::Unknown,
        (1.., 0, _) if recurs_in_its_column(first, &below) => Verdict::Conflict,
        (1.., 0, _) => Verdict::Header,
        // One number that happens to lie between 1900 and 2099 is no row of years.
        (0, 1.., 0 | 1) => Verdict::Data,
        (0, _, _) if values > odd_periods => Verdict::Data,
        _ => Verdict::Conflict,
    }
}

/// Whether some text of a row stands in many rows below it too, as a name hardly would.
fn recurs_in_its_column(first: &Row, below: &[&Row]) -> bool {
    let (cells, mut repeats) = (first.cells(), vec![0; first.looks.len()]);
    for row in below {
        for ((cell, own), repeats) in row.cells().iter().zip(&cells).zip(&mut repeats) {
            *repeats += usize::from(cell == own);
        }
    }
    let is_usual = |repeats: usize| repeats >= 2 && 10 * repeats >= below.len();
    first.looks.iter().zip(repeats).any(|(&look, repeats)| look == Look::Text && is_usual(repeats))
}

/// Whether a row has nothing, or a word for NULL, where the rows below have values. A blank in the
/// first column does not count, since that is how pandas heads its index.
pub(super) fn misses_a_value(first: &Row, below: &[Row]) -> bool {
    let has_values = |column: usize| {
        let below = below.iter().filter(|row| row.width == first.width);
        let mut looks = below.map(|row| row.looks[column]);
        looks.clone().all(|look| look != Look::Text)
            && looks.any(|look| matches!(look, Look::Value | Look::Period))
    };
    first.looks.iter().enumerate().any(|(column, &look)| {
        (look == Look::Missing || look == Look::Blank && column > 0) && has_values(column)
    })
}

/// Whether a row names columns by a run of years or dates, and has no other values.
pub(super) fn is_run_of_periods(first: &Row, below: &[Row]) -> bool {
    let below = || below.iter().filter(|row| row.width == first.width);
    let is_odd = |column: usize| below().all(|row| row.looks[column] != Look::Period);
    let cells = first.cells();
    let periods = (0..cells.len()).filter(|&column| first.looks[column] == Look::Period);
    let run: Vec<_> = periods.clone().map(|column| cells[column].trim()).collect();
    let is_run = match run[..] {
        [] | [_] => false,
        [a, b] => a.parse::<u16>().is_ok_and(|a| b.parse().is_ok_and(|b| a.abs_diff(b) == 1)),
        _ => run.is_sorted_by(|a, b| a < b) || run.is_sorted_by(|a, b| a > b),
    };
    let odd = periods.filter(|&column| is_odd(column)).count();
    is_run && 2 * odd > run.len() && !first.looks.contains(&Look::Value)
}

/// Whether a row counts from 0, and stands out: by a blank above an index, or above fractions.
pub(super) fn numbers_columns(first: &Row, below: &[Row]) -> bool {
    let cells = first.cells();
    let index = usize::from(first.looks[0] == Look::Blank);
    let counts = cells[index..].iter().enumerate().all(|(at, cell)| *cell == at.to_string());
    let has_fraction = |row: &Row| row.cells().iter().all(|cell| cell.contains('.'));
    counts
        && match index {
            0 => below.first().is_some_and(has_fraction),
            _ => below.iter().all(|row| row.looks[0] != Look::Blank),
        }
}
