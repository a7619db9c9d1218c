//! Follows quotes as the encoder's tokenizer does, without splitting fields.
//!
//! A quote opens a field only at the field's start. Anywhere else outside quotes it is text.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr2};
use rowonce_rows::CsvSyntax;
use wide::u8x16;

/// The end of the last record that more input could not make longer. `text` starts a record.
pub(in crate::input) fn last_record_end(text: &[u8], syntax: CsvSyntax) -> Option<usize> {
    // An LF may yet follow a last CR.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let known = skim(text, syntax);
    let rest = &text[known..];
    let line_end = |gap: Range<usize>| {
        memrchr2(b'\n', b'\r', &rest[gap.clone()]).map(|at| known + gap.start + at + 1)
    };
    let (mut last, mut outside) = ((known > 0).then_some(known), 0);
    for span in spans(rest, syntax) {
        last = line_end(outside..span.start).or(last);
        outside = rest.len().min(span.end + 1);
    }
    line_end(outside..rest.len()).or(last)
}

/// Finds an opening quote that is never closed, or that takes in a line end and is then closed in
/// the middle of a field. Either has most likely swallowed the records behind it.
pub(in crate::input) fn runaway(record: &[u8], syntax: CsvSyntax) -> Option<usize> {
    let is_runaway = |span: &Range<usize>| {
        span.end == record.len()
            || record.get(span.end + 1).is_some_and(|&next| !separates(next, syntax))
                && memchr2(b'\n', b'\r', &record[span.clone()]).is_some()
    };
    spans(record, syntax).find(is_runaway).map(|span| span.start)
}

/// How many lines a record has, if its only pair of quotes joins lines that are each a whole row.
pub(in crate::input) fn joined_rows(
    record: &[u8],
    syntax: CsvSyntax,
    fields: usize,
) -> Option<usize> {
    let record = super::without_line_end(record);
    memchr(b'\n', record)?;
    let count = |byte, text| memchr::memchr_iter(byte, text).count();
    let is_whole = |line| count(syntax.delimiter, line) + 1 == fields;
    let breaks = count(b'\n', record);
    // One delimiter and one line break in a field are too easily chance.
    let is_telling = breaks * fields.saturating_sub(1) > 1 && count(syntax.quote, record) == 2;
    (is_telling && record.split(|&byte| byte == b'\n').all(is_whole)).then_some(breaks + 1)
}

/// Whether each quote would be a whole field, if quotes were plain text.
pub(in crate::input) fn has_only_ditto_marks(record: &[u8], syntax: CsvSyntax) -> bool {
    let fields = record.split(|&byte| byte == syntax.delimiter || matches!(byte, b'\r' | b'\n'));
    fields.filter(|field| field.contains(&syntax.quote)).all(|field| field.len() == 1)
}

/// The length of the first `fields` fields of a record that has more.
pub(in crate::input) fn leading_fields(record: &[u8], syntax: CsvSyntax, fields: usize) -> usize {
    let mut at = 0;
    for _ in 0..fields {
        while syntax.is_padded && record.get(at) == Some(&b' ') {
            at += 1;
        }
        if record.get(at) == Some(&syntax.quote) {
            at = closing_quote(record, at, syntax);
        }
        let Some(length) = memchr(syntax.delimiter, &record[at..]) else { return record.len() };
        at += length + 1;
    }
    at.saturating_sub(1)
}

/// Finds a record's end late in `text`, or else 0, by taking 64 bytes at a time. Counting quotes is
/// right only until one stands in the middle of a field, so it stops there.
fn skim(text: &[u8], syntax: CsvSyntax) -> usize {
    let Some(first_quote) = memchr(syntax.quote, text) else {
        return memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1);
    };
    let start = memrchr2(b'\n', b'\r', &text[..first_quote]).map_or(0, |at| at + 1);
    let (mut known, mut was_inside, mut could_open) = (start, 0, 1);
    for (index, block) in text[start..].as_chunks::<64>().0.iter().enumerate() {
        let (quotes, line_feeds) = (positions(block, [syntax.quote]), positions(block, [b'\n']));
        let mut inside = was_inside;
        if quotes == 0 {
            could_open = u64::from(separates(block[63], syntax));
        } else {
            inside ^= [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, by| bits ^ bits << by);
            // A doubled quote counts as closing and opening again.
            let edges = quotes | line_feeds | positions(block, [syntax.delimiter, b'\r']);
            if quotes & inside & !(edges << 1 | could_open) != 0 {
                break;
            }
            (was_inside, could_open) = ((inside >> 63).wrapping_neg(), edges >> 63);
        }
        let ends = line_feeds & !inside;
        if ends != 0 {
            known = start + 64 * (index + 1) - ends.leading_zeros() as usize;
        }
    }
    known
}

/// A bit for each byte that is one of `bytes`.
#[inline(always)]
fn positions<const N: usize>(block: &[u8; 64], bytes: [u8; N]) -> u64 {
    block.as_chunks::<16>().0.iter().enumerate().fold(0, |bits, (index, &lanes)| {
        let matches = |all, byte| all | u8x16::from_array(lanes).simd_eq(u8x16::splat(byte));
        let found: u8x16 = bytes.into_iter().fold(u8x16::splat(0), matches);
        bits | u64::from(found.to_bitmask()) << (16 * index)
    })
}

/// From each opening quote to its closing one, or to the end of the text.
fn spans(text: &[u8], syntax: CsvSyntax) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let quote = at + memchr(syntax.quote, text.get(at..)?)?;
            at = quote + 1;
            let mut before = text[..quote].iter().rev();
            let last = before.find(|&&byte| byte != b' ' || !syntax.is_padded);
            if last.is_none_or(|&byte| separates(byte, syntax)) {
                let close = closing_quote(text, quote, syntax);
                at = close + 1;
                return Some(quote..close);
            }
        }
    })
}

fn closing_quote(text: &[u8], opening: usize, syntax: CsvSyntax) -> usize {
    let mut at = opening + 1;
    while let Some(length) = memchr(syntax.quote, &text[at..]) {
        if text.get(at + length + 1) != Some(&syntax.quote) {
            return at + length;
        }
        at += length + 2;
    }
    text.len()
}

fn separates(byte: u8, syntax: CsvSyntax) -> bool {
    byte == syntax.delimiter || byte == b'\n' || byte == b'\r'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_end_where_the_tokenizer_ends_them() {
        let tidy = ["abc,", "\"a,\n\",", "\"\"\"\"\n", "\"\"\r\n", "\n", "x\r", "0123456789,"];
        let wild = ["\"", "a", "\r", ",", " ", "'"];
        for seed in 0..4000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (parts, wildness) = (rng.usize(..120), [0, 5, 128][rng.usize(..3)]);
            let part = |_| match rng.u8(..) < wildness {
                true => wild[rng.usize(..wild.len())],
                false => tidy[rng.usize(..tidy.len())],
            };
            let text: String = (0..parts).map(part).collect();
            let text = &text.as_bytes()[..rng.usize(..=text.len())];
            let quote = [b'"', b'"', b'\''][rng.usize(..3)];
            let syntax = CsvSyntax { delimiter: b',', quote, is_padded: rng.bool() };
            let mut end = 0;
            while let record = syntax.fields(&text[end..]).finish()
                && record.complete
            {
                end += record.consumed;
            }
            assert_eq!(last_record_end(text, syntax).unwrap_or(0), end, "seed {seed}");
        }
    }
}
