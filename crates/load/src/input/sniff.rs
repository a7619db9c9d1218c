//! Tells from a file's name and first block how it is written.

use rowonce_rows::value::check_json;

use super::csv::delimiter;
use super::source::Source;
use super::{Format, InputError, Position, ReadOptions};

/// How one file is written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub(super) format: Format,
    pub(super) delimiter: u8,
    /// Another delimiter that fits the first rows just as well.
    pub(super) rival: Option<u8>,
    /// The byte by which lines are counted.
    pub(super) line_end: u8,
    /// Behind the byte order mark and the `sep=` line. Its `file` is not set.
    pub(super) start: Position,
}

/// What a file is, and what to do about it.
type Refusal = (&'static str, &'static str);

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

const UNPACK: &str = "decompress it first";
const EXPORT: &str = "export it as CSV or NDJSON first";
const RECODE: &str = "save it as UTF-8 first, for example with iconv";

pub(super) fn dialect(
    source: &Source,
    head: &[u8],
    options: &ReadOptions,
) -> Result<Dialect, InputError> {
    let refuse =
        |(kind, remedy)| InputError::Unsupported { path: source.path.clone(), kind, remedy };
    if let Some(refusal) = foreign(head) {
        return Err(refuse(refusal));
    }
    let mut text = head;
    // A tool that adds a mark does not always look for one first.
    while let Some(rest) = text.strip_prefix(BOM) {
        text = rest;
    }
    let extension = source.path.extension().unwrap_or_default().to_ascii_lowercase();
    let (named, usual) = match extension.to_str() {
        Some("csv") => (Some(Format::Csv), b','),
        Some("tsv" | "tab") => (Some(Format::Csv), b'\t'),
        Some("ndjson" | "jsonl" | "ldjson" | "json") => (Some(Format::Ndjson), b','),
        _ => (options.delimiter.map(|_| Format::Csv), b','),
    };
    let by_content = if looks_like_json(text) { Format::Ndjson } else { Format::Csv };
    let format = options.format.or(named).unwrap_or(by_content);
    let start = Position { offset: (head.len() - text.len()) as u64, ..Position::default() };
    let mut dialect = Dialect { format, delimiter: usual, rival: None, line_end: b'\n', start };

    let skipped = options.skip_leading_rows.unwrap_or(0);
    if format == Format::Ndjson {
        let refusal = not_ndjson(skip_lines(text, skipped, b'\n'));
        return refusal.map_or(Ok(dialect), |refusal| Err(refuse(refusal)));
    }
    if options.format.is_none() {
        not_csv(text).map_or(Ok(()), |refusal| Err(refuse(refusal)))?;
    }
    dialect.line_end = line_end(text);
    let mut declared = None;
    if let Some((delimiter, length)) = delimiter::declared(text) {
        dialect.start = start.after(&text[..length], dialect.line_end);
        (declared, text) = (Some(delimiter), &text[length..]);
    }
    (dialect.delimiter, dialect.rival) = match options.delimiter.or(declared) {
        Some(delimiter) => (delimiter, None),
        None => {
            let rows = skip_lines(text, skipped.saturating_sub(1), dialect.line_end);
            let rows = if rows.is_empty() { text } else { rows };
            delimiter::detect(rows, usual, options.header == Some(true))
        }
    };
    Ok(dialect)
}

/// Recognises what is not UTF-8 text at all.
fn foreign(head: &[u8]) -> Option<Refusal> {
    let start = &head[..head.len().min(512)];
    let zeros = start.iter().filter(|&&byte| byte == 0).count();
    let controls = start.iter().filter(|byte| matches!(byte, 1..=8 | 0x0e..=0x1a)).count();
    Some(match head {
        [0x1f, 0x8b, ..] => ("compressed with gzip", UNPACK),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("compressed with zstd", UNPACK),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", UNPACK),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", UNPACK),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", UNPACK),
        [b'P', b'K', 3, 4, ..] => {
            ("a ZIP archive or an xlsx workbook", "unpack it, or save the sheet as CSV, first")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an xls workbook", "save the sheet as CSV first"),
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", EXPORT),
        [b'O', b'b', b'j', 1, ..] => ("an Avro file", EXPORT),
        _ if head.starts_with(b"ARROW1\0") => ("an Arrow file", EXPORT),
        _ if head.starts_with(b"SQLite format 3\0") => ("an SQLite database", EXPORT),
        _ if head.starts_with(b"%PDF-") => ("a PDF document", EXPORT),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32 text", RECODE),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16 text", RECODE),
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => ("UTF-16 text", RECODE),
        // Text may hold the odd NUL, or use a control character as its delimiter.
        _ if zeros > 0 && zeros + controls > 2.max(start.len() / 16) => {
            ("binary data or text that is not UTF-8", "export it as CSV or NDJSON in UTF-8 first")
        }
        _ => return None,
    })
}

fn looks_like_json(text: &[u8]) -> bool {
    let Some((first, rest)) = text.trim_ascii_start().split_first() else { return false };
    match (first, rest.trim_ascii_start()) {
        (b'{', [b'"' | b'}', ..]) | (b'[', [b'{' | b'[' | b']' | b'"', ..]) => true,
        // A header may start with a bracket too, as in `[id],[name]`.
        (b'[', _) => {
            let line = text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or(text);
            line.trim_ascii() == b"[" || check_json(line).is_ok()
        }
        _ => false,
    }
}

fn not_ndjson(text: &[u8]) -> Option<Refusal> {
    let mut lines =
        text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let first = lines.next()?;
    let second = lines.next();
    // One bad line among objects is only a bad record.
    let object_follows =
        second.is_some_and(|line| line.starts_with(b"{") && check_json(line).is_ok());
    let before_cr = first.split(|&byte| byte == b'\r').next().unwrap_or(first);
    match first[0] {
        b'[' if !object_follows || check_json(first).is_err() => Some((
            "a JSON array, not one object on each line",
            "convert it first, for example with jq -c '.[]'",
        )),
        b'{' if check_json(first).is_ok() => None,
        b'{' if before_cr != first => Some((
            "JSON with carriage returns as its line ends",
            r"convert it first, for example with jq -c .",
        )),
        b'{' if second.is_some_and(|line| line.starts_with(b"\"") || first.ends_with(b"[")) => {
            Some((
                "JSON with objects that span lines",
                "put each on one line first, for example with jq -c .",
            ))
        }
        _ => None,
    }
}

fn not_csv(text: &[u8]) -> Option<Refusal> {
    let text = text.trim_ascii_start();
    let starts_with = |prefix: &str| {
        text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    if looks_like_json(text) {
        Some(("JSON, though it was to be read as CSV", "pass --format ndjson, or --format csv"))
    } else if ["<?xml", "<!doctype", "<html"].into_iter().any(starts_with) {
        Some(("XML or a web page", EXPORT))
    } else {
        None
    }
}

/// CR if the first line ends with nothing else, as on old Macs.
fn line_end(text: &[u8]) -> u8 {
    let first = memchr::memchr2(b'\r', b'\n', text).unwrap_or(text.len());
    let count = |byte| memchr::memchr_iter(byte, text).count();
    match text[first..].iter().find(|&&byte| byte != b'\r') {
        Some(&next) if next != b'\n' && count(b'\r') > count(b'\n') => b'\r',
        _ => b'\n',
    }
}

fn skip_lines(text: &[u8], lines: u64, line_end: u8) -> &[u8] {
    let Some(last) = lines.checked_sub(1) else { return text };
    let end = memchr::memchr_iter(line_end, text).nth(last.try_into().unwrap_or(usize::MAX));
    end.map_or(&[], |end| &text[end + 1..])
}
