//! Splits one CSV record into fields.

use std::borrow::Cow;

use crate::RowError;
use crate::scan::{self, Lanes};

/// The fields of the record at the start of some input, exactly as [`CsvEncoder`](super::CsvEncoder)
/// splits them.
///
/// A record has at least one field, so a blank line is one empty field. A malformed record still has
/// an end: text after a closing quote runs to the next delimiter, and an unclosed quote to the end of
/// the input.
///
/// ```
/// use rowonce_rows::CsvFields;
///
/// let mut fields = CsvFields::new(b"a,\"b\"\"\"\r\nnext", b',');
/// let texts: Vec<_> = fields.by_ref().map(|field| field.text().into_owned()).collect();
/// assert_eq!(texts, [&b"a"[..], b"b\""]);
/// assert_eq!(fields.finish().consumed, 9);
/// ```
#[derive(Clone, Debug)]
pub struct CsvFields<'a> {
    input: &'a [u8],
    syntax: CsvSyntax,
    record: CsvRecord,
    ended: bool,
}

/// The bytes that give a record its structure.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CsvSyntax {
    pub delimiter: u8,
    /// One that UTF-8 never holds turns quoting off.
    pub quote: u8,
    /// Whether spaces before a field are no part of it, as in `1, "Ada"`.
    pub is_padded: bool,
}

/// One field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CsvField<'a> {
    /// Without the outer quotes, but with inner ones still doubled.
    raw: &'a [u8],
    quoted: bool,
    /// The quote, if there is one inside.
    doubled: Option<u8>,
}

/// The extent of a record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CsvRecord {
    /// Its length in bytes, with its line end.
    pub consumed: usize,
    /// How many fields it has.
    pub fields: usize,
    /// Whether more input could not have made it longer. False where it ran into the end of the
    /// input, and where the input ends with its CR, which an LF may yet follow.
    pub complete: bool,
    /// The first fault in its quoting.
    pub error: Option<RowError>,
}

impl CsvSyntax {
    pub fn rfc_4180(delimiter: u8) -> Self {
        Self { delimiter, quote: b'"', is_padded: false }
    }

    /// Starts on the record at the start of `input`.
    #[inline]
    pub fn fields(self, input: &[u8]) -> CsvFields<'_> {
        CsvFields { input, syntax: self, record: CsvRecord::default(), ended: false }
    }
}

impl<'a> CsvFields<'a> {
    /// Starts on the record at the start of `input`.
    pub fn new(input: &'a [u8], delimiter: u8) -> Self {
        CsvSyntax::rfc_4180(delimiter).fields(input)
    }

    /// Skips the fields that remain, and describes the whole record.
    pub fn finish(mut self) -> CsvRecord {
        if !self.ended {
            self.skip_unquoted();
        }
        self.by_ref().for_each(drop);
        self.record
    }

    /// Counts the fields before the next quote or line end at once, as there may be millions.
    fn skip_unquoted(&mut self) {
        let CsvSyntax { delimiter, quote, .. } = self.syntax;
        let rest = &self.input[self.record.consumed..];
        let rest = &rest[..memchr::memchr3(quote, b'\n', b'\r', rest).unwrap_or(rest.len())];
        self.record.fields += memchr::memchr_iter(delimiter, rest).count();
        self.record.consumed += memchr::memrchr(delimiter, rest).map_or(0, |last| last + 1);
    }
}

impl<'a> Iterator for CsvFields<'a> {
    type Item = CsvField<'a>;

    #[inline]
    fn next(&mut self) -> Option<CsvField<'a>> {
        if self.ended {
            return None;
        }
        let record = &mut self.record;
        let (field, end) = read_field(self.input, record.consumed, self.syntax, &mut record.error);
        record.fields += 1;
        record.consumed = end + 1;
        if self.input.get(end) != Some(&self.syntax.delimiter) {
            self.ended = true;
            record.consumed = after_line_end(self.input, end);
            record.complete = !matches!(self.input[end..], [] | [b'\r']);
        }
        Some(field)
    }
}

impl<'a> CsvField<'a> {
    /// Whether the field was written in quotes.
    pub fn is_quoted(&self) -> bool {
        self.quoted
    }

    /// The field's content. Only one with doubled quotes is copied.
    #[inline]
    pub fn text(&self) -> Cow<'a, [u8]> {
        if self.doubled.is_none() {
            return self.raw.into();
        }
        let mut text = Vec::new();
        self.text_in(&mut text);
        text.into()
    }

    /// The field's content, in `buffer` if it needs a copy.
    pub(super) fn text_in<'b>(&self, buffer: &'b mut Vec<u8>) -> &'b [u8]
    where
        'a: 'b,
    {
        let Some(doubled) = self.doubled else { return self.raw };
        buffer.clear();
        let mut rest = self.raw;
        while let Some(quote) = memchr::memchr(doubled, rest) {
            buffer.extend_from_slice(&rest[..=quote]);
            rest = &rest[quote + 2..];
        }
        buffer.extend_from_slice(rest);
        buffer
    }
}

/// Reads the field at `at`, and returns where the delimiter or line end behind it is.
#[inline]
pub(super) fn read_field<'a>(
    input: &'a [u8],
    mut at: usize,
    CsvSyntax { delimiter, quote: mark, is_padded }: CsvSyntax,
    fault: &mut Option<RowError>,
) -> (CsvField<'a>, usize) {
    while is_padded && input.get(at) == Some(&b' ') {
        at += 1;
    }
    let separator = |from| find(input, from, [delimiter, b'\n', b'\r']);
    if input.get(at) != Some(&mark) {
        let end = separator(at);
        return (CsvField { raw: &input[at..end], quoted: false, doubled: None }, end);
    }
    let (mut quote, mut doubled) = (find(input, at + 1, [mark]), None);
    while input.get(quote + 1) == Some(&mark) {
        (quote, doubled) = (find(input, quote + 2, [mark]), Some(mark));
    }
    let field = CsvField { raw: &input[at + 1..quote], quoted: true, doubled };
    let (end, expected) = match input.get(quote + 1) {
        None if quote == input.len() => (quote, "a closing quote for the field"),
        Some(&next) if next != delimiter && next != b'\n' && next != b'\r' => (
            separator(quote + 1),
            "the field to end at its closing quote (double a quote inside it)",
        ),
        _ => return (field, quote + 1),
    };
    fault.get_or_insert_with(|| RowError::expecting(expected).found(&input[at..end]).at(at));
    (field, end)
}

/// Steps over the LF, CRLF or CR at `at`, if the input has not ended there.
#[inline(always)]
pub(super) fn after_line_end(input: &[u8], at: usize) -> usize {
    match input[at..] {
        [] => at,
        [b'\r', b'\n', ..] => at + 2,
        _ => at + 1,
    }
}

/// The first of `bytes` from `at` on, or else the end.
#[inline(always)]
fn find<const N: usize>(input: &[u8], mut at: usize, bytes: [u8; N]) -> usize {
    while at < input.len() {
        let found = Lanes::new(scan::chunk(input, at)).any_of(bytes);
        if found != 0 {
            return input.len().min(at + found.trailing_zeros() as usize);
        }
        at += 16;
    }
    input.len()
}
