//! What is particular to delimited text: its delimiter, its quotes and its header.

pub(super) mod delimiter;
mod evidence;
mod head;
pub(super) mod layout;
pub(super) mod names;
pub(super) mod quotes;
pub(super) mod settings;

use rowonce_rows::CsvFields;

use super::sniff::BOM;
use super::{Input, InputError, Position};

/// Texts that often stand for NULL. They are never taken as NULL unasked.
pub(super) const NULL_LIKE: [&str; 13] =
    ["NA", "N/A", "n/a", "#N/A", "NULL", "Null", "null", "None", "nil", "NaN", r"\N", "-", "?"];

pub(super) fn null_like(text: &[u8]) -> Option<&'static str> {
    NULL_LIKE.into_iter().find(|word| word.as_bytes() == text.trim_ascii())
}

/// The length of the first record in `text`, with its line end.
///
/// Fails where a quote has run away, since skipping that record would lose the ones in it.
/// `place` says where an offset in `text` lies.
pub(super) fn record_length(
    input: &Input,
    text: &[u8],
    delimiter: u8,
    place: impl FnOnce(usize) -> Position,
) -> Result<usize, InputError> {
    let record = CsvFields::new(text, delimiter).finish();
    match record.error.and_then(|_| quotes::runaway(&text[..record.consumed], delimiter)) {
        None => Ok(record.consumed),
        Some(quote) => {
            let Position { file, line, .. } = place(quote);
            let path = input.file(file).source.path.clone();
            Err(InputError::UnclosedQuote { path, line: line + 1 })
        }
    }
}

/// Whether a record is only white space, and none of that a delimiter.
pub(super) fn is_blank(record: &[u8], delimiter: u8) -> bool {
    record.iter().all(|&byte| byte.is_ascii_whitespace() && byte != delimiter)
}

pub(super) fn without_line_end(record: &[u8]) -> &[u8] {
    let record = record.strip_suffix(b"\n").unwrap_or(record);
    record.strip_suffix(b"\r").unwrap_or(record)
}

/// A delimiter, as a message names it.
pub(super) fn describe(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "a tab".into(),
        _ => format!("{:?}", char::from(delimiter)),
    }
}

/// The length of the first record in `text`, if it is the header again, as in files that were joined.
#[inline(always)]
pub(super) fn repeated_header(text: &[u8], header: Option<&[u8]>) -> Option<usize> {
    let header = header?;
    let rest = text.strip_prefix(BOM).unwrap_or(text);
    let line_end = match rest.get(header.len()..)? {
        [] => 0,
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => return None,
    };
    rest.starts_with(header).then(|| text.len() - rest.len() + header.len() + line_end)
}
