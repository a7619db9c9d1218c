//! Finds the header below a title, comments or the details of an export.

use super::evidence::{self, Look, Verdict};
use super::head::Row;

/// How many rows, not counting empty ones, may stand above the header unasked.
pub(super) const MAX_TITLE_ROWS: usize = 30;

/// The row at which the table starts, where that is not the first.
pub(super) enum Start<'a> {
    /// It is the header.
    Surely(&'a Row),
    /// The rows above it may as well be part of the table.
    Perhaps(&'a Row),
}

/// `names_columns` says whether a row holds the names of known columns and nothing else.
pub(super) fn find(rows: &[Row], names_columns: impl Fn(&Row) -> bool) -> Option<Start<'_>> {
    let first = rows.first()?;
    let follows_gap = |index: usize| rows[index].number > rows[index - 1].number + 1;
    let indexes = 1..rows.len().min(MAX_TITLE_ROWS + 1);
    let last_gap = indexes.clone().rfind(|&index| follows_gap(index) && index + 1 < rows.len());
    let reach = reach_of_table(&rows[last_gap.unwrap_or(1)..]).filter(|&reach| reach > 1)?;
    // A spreadsheet pads a title to the table's width, but leaves its last cell empty.
    let is_short =
        |row: &Row| row.width < reach || 2 * row.filled() <= reach && row.reach() < reach;
    let is_named = names_columns(first);

    let mut doubted = None;
    for index in indexes.filter(|&index| !is_short(&rows[index]) && rows[index].text != first.text)
    {
        let (above, row, has_gap) = (&rows[..index], &rows[index], follows_gap(index));
        let is_fuller = above.iter().all(|it| it.filled() < row.filled());
        if is_named && !(is_fuller && names_columns(row)) {
            continue;
        }
        let is_title =
            above.iter().all(|it| is_short(it) || it.is_comment() || has_gap && it.reach() < reach);
        if !is_title && !has_gap && !is_fuller {
            continue;
        }
        let is_caption = first.filled() <= 1 && (first.width == 1 || reach > 2);
        let is_set_off = has_gap || above.iter().all(Row::is_comment);
        let is_spaced_out = rows.get(index + 1).is_some() && follows_gap(index + 1);
        let verdict = evidence::weigh(row, &rows[index + 1..]);
        let (is_sure, is_doubted) = match verdict {
            _ if row.filled() > 1 && names_columns(row) => (true, false),
            Verdict::Header => {
                (is_title, has_gap && !is_spaced_out || index == 1 && is_fuller && reach > 2)
            }
            Verdict::Unknown if is_title && is_caption => (is_set_off && !is_spaced_out, true),
            Verdict::Conflict => (false, is_title && is_caption),
            Verdict::Data => (false, is_title && first.width == 1 && first.looks != [Look::Value]),
            Verdict::Unknown => {
                (false, index == 1 && first.filled() == 1 && is_fuller && has_gap && !is_spaced_out)
            }
        };
        if is_sure && doubted.is_none() && !holds_data(above, has_gap, rows, is_short) {
            return Some(Start::Surely(row));
        } else if doubted.is_some() && verdict == Verdict::Header && is_fuller {
            // What looked like the start of the table was more of its title.
            doubted = Some(row);
        } else if is_sure || is_doubted {
            doubted = doubted.or(Some(row));
        }
    }
    doubted.map(Start::Perhaps)
}

/// Whether the rows above a header may be records, which must never be dropped as a title.
fn holds_data(above: &[Row], has_gap: bool, all: &[Row], is_short: impl Fn(&Row) -> bool) -> bool {
    // Pairs such as `Account,123` that are set off from the table only describe it.
    let is_table = above[0].filled() > 1 + usize::from(has_gap)
        && evidence::weigh(&above[0], &above[1..]) == Verdict::Header;
    let is_record = |row: &Row| {
        let is_pair = has_gap && row.reach() == 2 && row.width > 2 && row.looks[0] == Look::Text;
        !is_short(row) && !is_pair && evidence::weigh(row, all) == Verdict::Data
    };
    is_table || above.iter().filter(|row| !row.is_comment()).any(is_record)
}

/// How many columns the usual rows fill.
fn reach_of_table(rows: &[Row]) -> Option<usize> {
    let rows = || rows.iter().filter(|row| !row.is_comment());
    let (width, _) =
        super::delimiter::usual_width(&rows().map(|row| row.width).collect::<Vec<_>>())?;
    rows().filter(|row| row.width == width).map(Row::reach).max()
}
