//! Finds the byte between fields.

use rowonce_rows::CsvFields;

/// A comma is the most likely to be part of the text, so it loses a tie.
const CANDIDATES: [u8; 4] = *b"\t;|,";
const SAMPLE_RECORDS: usize = 200;

/// The delimiter of Excel's `sep=;` line, and that line's length.
pub(in crate::input) fn declared(text: &[u8]) -> Option<(u8, usize)> {
    let (delimiter, length) = match text.strip_prefix(b"sep=")? {
        [delimiter, b'\r', b'\n', ..] => (*delimiter, 7),
        [delimiter, b'\r' | b'\n', ..] => (*delimiter, 6),
        _ => return None,
    };
    (delimiter.is_ascii() && !b"\"\r\n".contains(&delimiter)).then_some((delimiter, length))
}

/// The delimiter that splits the most records evenly, and any other that does as well.
pub(in crate::input) fn detect(text: &[u8], usual: u8, has_header: bool) -> (u8, Option<u8>) {
    let fits = CANDIDATES.map(|delimiter| (delimiter, fit(text, delimiter, has_header)));
    let Some(best) = fits.iter().filter_map(|&(_, fit)| fit).max() else { return (usual, None) };
    let mut tied = fits.iter().filter(|(_, fit)| *fit == Some(best)).map(|&(byte, _)| byte);
    (tied.next().unwrap_or(usual), tied.next())
}

/// The most common of some widths, and how often it occurs. The earliest wins a tie.
pub(super) fn usual_width(widths: &[usize]) -> Option<(usize, usize)> {
    let count = |width| widths.iter().filter(|&&other| other == width).count();
    widths.iter().rev().map(|&width| (width, count(width))).max_by_key(|&(_, count)| count)
}

/// Greater is better, and `None` means that the delimiter splits next to nothing.
fn fit(mut text: &[u8], delimiter: u8, has_header: bool) -> Option<usize> {
    let mut widths = Vec::new();
    while !text.is_empty() && widths.len() < SAMPLE_RECORDS {
        let record = CsvFields::new(text, delimiter).finish();
        if !text[..record.consumed].trim_ascii().is_empty() {
            widths.push(if record.error.is_none() { record.fields } else { 0 });
        }
        text = &text[record.consumed..];
    }
    let (first, records) = (*widths.first()?, widths.len());
    widths.retain(|&width| width > 1);
    let (width, count) = usual_width(&widths)?;
    let share = 1000 * count / records;
    // A header seldom has a delimiter in its names, so it weighs as much as half of the records.
    match first {
        _ if first == width => Some(share + 500),
        2.. => Some(share),
        _ => (share >= 500 && !has_header).then_some(share),
    }
}
