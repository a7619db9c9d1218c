//! Weighs whether a row is a header, from how its cells differ from those below.

use super::head::Row;
use crate::input::infer::scalar::Seen;

/// What a cell looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    Empty,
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
            _ if text.is_empty() || is_marker || super::null_like(text).is_some() => Self::Empty,
            [b'1', b'9', _, _, rest @ ..] | [b'2', b'0', _, _, rest @ ..]
                if is_figures && matches!(rest, [] | [b'-', _, _] | [b'-', _, _, b'-', _, _]) =>
            {
                Self::Period
            }
            _ if is_figures || is_address || Seen::of_field(text).is_typed() => Self::Value,
            _ => Self::Text,
        }
    }
}

pub(super) fn weigh(first: &Row, below: &[Row]) -> Verdict {
    // A repeat of the row itself, as in files that were joined, shows nothing.
    let below: Vec<_> =
        below.iter().filter(|row| row.width == first.width && row.text != first.text).collect();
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
        (1.., 0, _) => Verdict::Header,
        // One number that happens to lie between 1900 and 2099 is no row of years.
        (0, 1.., 0 | 1) => Verdict::Data,
        (0, _, _) if values > odd_periods => Verdict::Data,
        _ => Verdict::Conflict,
    }
}

/// The row that is the real header, if the first is only a title above it.
pub(super) fn header_below_title(rows: &[Row]) -> Option<&Row> {
    let (first, _) = rows.split_first()?;
    let widths: Vec<_> = rows.iter().skip(1).map(|row| row.width).collect();
    let (width, _) = super::delimiter::usual_width(&widths)?;
    // A spreadsheet pads a title to the table's width, but leaves its last cell empty.
    let is_sparse = |row: &Row| {
        row.width < width || 2 * row.filled() <= width && row.looks.last() == Some(&Look::Empty)
    };
    let index = rows.iter().position(|row| row.width == width && !is_sparse(row))?;
    if index == 0 || !is_sparse(first) {
        return None;
    }
    let is_caption = first.filled() <= 1 && (first.width == 1 || width > 2);
    let candidate = &rows[index];
    match weigh(candidate, &rows[index + 1..]) {
        Verdict::Header => Some(candidate),
        Verdict::Unknown | Verdict::Conflict if is_caption => Some(candidate),
        Verdict::Data if first.width == 1 && first.looks != [Look::Value] => Some(candidate),
        _ => None,
    }
}
