//! Finds the byte between fields.

use rowonce_rows::CsvSyntax;

use super::spelling::words;
use super::title::MAX_TITLE_ROWS;

/// A comma is the most likely to be part of the text, so it loses a tie.
const CANDIDATES: [u8; 4] = *b"\t;|,";
const SAMPLE_RECORDS: usize = 200;

/// The delimiter of Excel's `sep=;` line, and that line's length.
pub(in crate::input) fn declared(text: &[u8]) -> Option<(u8, usize)> {
    let length = memchr::memchr2(b'\r', b'\n', text)?;
    let line = match &text[..length] {
        [b'"', inside @ .., b'"'] => inside,
        line => line,
    };
    let (start, [delimiter, more @ ..]) = line.split_at_checked(4)? else { return None };
    // A spreadsheet that saves the file again pads this line like any other.
    let is_declared = words::is(start, "sep=") && more.iter().all(|byte| byte == delimiter);
    let length = length + super::line_end(&text[length..])?;
    (is_declared && delimiter.is_ascii() && *delimiter != b'"').then_some((*delimiter, length))
}

/// The delimiter that splits the most records evenly, and any other that does as well.
pub(in crate::input) fn detect(
    text: &[u8],
    usual: CsvSyntax,
    has_header: bool,
) -> (u8, Option<u8>) {
    let fits = CANDIDATES.map(|delimiter| {
        let syntax = CsvSyntax { delimiter, ..usual };
        let syntax = CsvSyntax { is_padded: is_padded(text, syntax), ..syntax };
        (delimiter, fit(text, syntax, has_header))
    });
    let best = fits.iter().filter_map(|&(_, fit)| fit).max();
    let mut tied = fits.iter().filter(|(_, fit)| fit.is_some() && *fit == best).map(|it| it.0);
    (tied.next().unwrap_or(usual.delimiter), tied.next())
}

/// Whether a space comes before every unquoted field in the first records, as in `1, Ada`.
pub(in crate::input) fn is_padded(text: &[u8], syntax: CsvSyntax) -> bool {
    let (mut is_quoted, mut lines, mut has_spaces) = (false, 0, false);
    for (&byte, &next) in text.iter().zip(text.iter().skip(1)).take(64 << 10) {
        is_quoted ^= byte == syntax.quote;
        lines += usize::from(byte == b'\n');
        match next {
            _ if lines == SAMPLE_RECORDS => break,
            _ if is_quoted || byte != syntax.delimiter => {}
            b'\r' | b'\n' => {}
            _ if next == syntax.delimiter || next == syntax.quote => {}
            b' ' => has_spaces = true,
            _ => return false,
        }
    }
    has_spaces
}

/// The most common of some widths, and how often it occurs. The earliest wins a tie.
pub(super) fn usual_width(widths: &[usize]) -> Option<(usize, usize)> {
    let count = |width| widths.iter().filter(|&&other| other == width).count();
    widths.iter().rev().map(|&width| (width, count(width))).max_by_key(|&(_, count)| count)
}

/// Greater is better, and `None` means that the delimiter splits next to nothing.
fn fit(mut text: &[u8], syntax: CsvSyntax, has_header: bool) -> Option<usize> {
    let (mut widths, mut title) = (Vec::new(), 0);
    while !text.is_empty() && widths.len() < SAMPLE_RECORDS {
        let record = syntax.fields(text).finish();
        let is_blank = text[..record.consumed].trim_ascii().is_empty();
        if !is_blank {
            widths.push(if record.error.is_none() { record.fields } else { 0 });
        }
        // Lines that are set off, and that nothing splits, show nothing.
        let may_be_title = widths.len() <= MAX_TITLE_ROWS && widths.iter().all(|&width| width == 1);
        if may_be_title && (is_blank || text.starts_with(b"# ")) {
            title = widths.len();
        }
        text = &text[record.consumed..];
    }
    let (first, records) = (*widths.first()?, widths.len());
    let split: Vec<_> = widths.iter().copied().filter(|&width| width > 1).collect();
    let (width, count) = usual_width(&split)?;
    let share = 1000 * count / records;
    // A header seldom has a delimiter in its names, so it weighs as much as half of the records.
    // A title often has, and the header below it then breaks the run.
    match first {
        _ if first == width && widths.get(1).is_none_or(|&second| second == width) => {
            Some(share + 500)
        }
        2.. => Some(share),
        _ if has_header => None,
        _ => (share >= 500 || count > 1 && 2 * count > records - title).then_some(share),
    }
}
