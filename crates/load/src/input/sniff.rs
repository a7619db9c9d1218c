//! Tells from a file's name and first block how it is written.

use std::path::Path;

use rowonce_rows::CsvSyntax;
use rowonce_rows::value::check_json;

use super::csv::delimiter;
use super::source::{Compression, Source};
use super::{Format, InputError, Position, ReadOptions};

/// How one file is written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// Never `Json`, which the source hands on as NDJSON.
    pub(super) format: Format,
    pub(super) delimiter: u8,
    pub(super) quote: u8,
    pub(super) is_padded: bool,
    /// Another delimiter that fits the first rows just as well.
    pub(super) rival: Option<u8>,
    /// The byte by which lines are counted.
    pub(super) line_end: u8,
    /// Behind the byte order mark and the `sep=` line. Its `file` is not set.
    pub(super) start: Position,
}

impl Dialect {
    pub(super) fn syntax(self) -> CsvSyntax {
        CsvSyntax { delimiter: self.delimiter, quote: self.quote, is_padded: self.is_padded }
    }
}

/// What a file is, and what to do about it.
type Refusal = (&'static str, &'static str);

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

const UNPACK: &str = "decompress it first";
const EXPORT: &str = "export it as CSV or NDJSON first";

/// Recognises Parquet, Avro and Arrow, by their first bytes before all else.
pub(super) fn columnar(
    source: &Source,
    head: &[u8],
    options: &ReadOptions,
) -> Result<Option<Dialect>, InputError> {
    let found = match head {
        [b'P', b'A', b'R', b'1' | b'E', rest @ ..] if !is_text(rest) => {
            Some((Format::Parquet, "a Parquet file"))
        }
        [b'O', b'b', b'j', 1, ..] => Some((Format::Avro, "an Avro file")),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            Some((Format::Arrow, "an Arrow file"))
        }
        _ => None,
    };
    let refuse = |kind, remedy| InputError::Unsupported { path: source.path.clone(), kind, remedy };
    let format = match (found, options.format) {
        (Some((found, kind)), Some(given)) if found != given => {
            return Err(refuse(kind, "leave out --format"));
        }
        (Some((found, _)), _) => found,
        (None, Some(given)) if given.is_columnar() => {
            return Err(refuse(
                "not in the format that was given",
                "check the file, or leave out --format",
            ));
        }
        (None, None)
            if ["parquet", "avro", "arrow", "arrows", "feather"]
                .contains(&&*extension(&source.path)) =>
        {
            return Err(refuse(
                "not in the format that its name says",
                "check the file, or pass --format",
            ));
        }
        (None, _) => return Ok(None),
    };
    let start = Position::default();
    Ok(Some(Dialect {
        format,
        delimiter: 0,
        quote: 0,
        is_padded: false,
        rival: None,
        line_end: b'\n',
        start,
    }))
}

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
    if head.len() < 4 && source.decoding.compression.is_none() && is_named_compressed(&source.path)
    {
        let problem = "its compressed data ends too early".into();
        return Err(InputError::Damaged { path: source.path.clone(), problem });
    }
    let mut text = head;
    // A tool that adds a mark does not always look for one first.
    while let Some(rest) = text.strip_prefix(BOM) {
        text = rest;
    }
    let (named, usual) = match &*extension(&source.path) {
        "csv" => (Some(Format::Csv), b','),
        "tsv" | "tab" => (Some(Format::Csv), b'\t'),
        "ndjson" | "jsonl" | "ldjson" | "json" => (Some(Format::Ndjson), b','),
        _ => (options.delimiter.map(|_| Format::Csv), b','),
    };
    let by_content = if looks_like_json(text) { Format::Ndjson } else { Format::Csv };
    let format = options.format.or(named).unwrap_or(by_content);
    let format = if format == Format::Json { Format::Ndjson } else { format };
    let start = Position { offset: (head.len() - text.len()) as u64, ..Position::default() };
    // UTF-8 never holds this byte.
    let quote = options.quote.byte().unwrap_or(0xff);
    let mut dialect = Dialect {
        format,
        delimiter: usual,
        quote,
        is_padded: false,
        rival: None,
        line_end: b'\n',
        start,
    };

    let skipped = options.skip_leading_rows.unwrap_or(0);
    if format == Format::Ndjson {
        return Ok(dialect);
    }
    if options.format.is_none() {
        not_csv(text).map_or(Ok(()), |refusal| Err(refuse(refusal)))?;
    }
    dialect.line_end = line_end(text);
    let mut declared = None;
    if let Some((delimiter, length)) = delimiter::declared(text).filter(|_| !options.strict) {
        dialect.start = start.after(&text[..length], dialect.line_end);
        (declared, text) = (Some(delimiter), &text[length..]);
    }
    let rows = skip_lines(text, skipped.saturating_sub(1), dialect.line_end);
    let rows = if rows.is_empty() { text } else { rows };
    (dialect.delimiter, dialect.rival) = match options.delimiter.or(declared) {
        Some(delimiter) => (delimiter, None),
        None if !options.detects() => (b',', None),
        None => delimiter::detect(rows, dialect.syntax(), options.header == Some(true)),
    };
    dialect.is_padded = !options.strict && delimiter::is_padded(rows, dialect.syntax());
    Ok(dialect)
}

/// In lower case, and without that of a compression.
fn extension(path: &Path) -> String {
    let name = if is_named_compressed(path) {
        Path::new(path.file_stem().unwrap_or_default())
    } else {
        path
    };
    name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn is_named_compressed(path: &Path) -> bool {
    let last = path.extension().unwrap_or_default();
    Compression::EXTENSIONS.iter().any(|known| last.eq_ignore_ascii_case(known))
}

/// Whether what follows `PAR1` is rather the rest of a header, as in `PAR1,PAR2` or `PARENT`.
fn is_text(rest: &[u8]) -> bool {
    !rest.iter().take(512).any(|byte| matches!(byte, 0..=8 | 0x15))
}

/// Recognises what is not text at all.
fn foreign(head: &[u8]) -> Option<Refusal> {
    let start = &head[..head.len().min(512)];
    let zeros = start.iter().filter(|&&byte| byte == 0).count();
    let controls = start.iter().filter(|byte| matches!(byte, 1..=8 | 0x0e..=0x1a)).count();
    Some(match head {
        _ if Compression::of(head).is_some() => ("compressed twice", UNPACK),
        _ if head.get(257..262) == Some(b"ustar") && zeros > 0 => {
            ("a tar archive", "unpack it first, and load the folder")
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", UNPACK),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", UNPACK),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", UNPACK),
        [b'P', b'K', 3, 4, ..] => {
            ("a ZIP archive or an xlsx workbook", "unpack it, or save the sheet as CSV, first")
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an xls workbook", "save the sheet as CSV first"),
        _ if head.starts_with(b"SQLite format 3\0") => ("an SQLite database", EXPORT),
        [b'O', b'R', b'C', ..] if zeros > 0 => ("an ORC file", "export it as Parquet first"),
        _ if head.starts_with(b"%PDF-") => ("a PDF document", EXPORT),
        // Text may hold the odd NUL, or use a control character as its delimiter.
        _ if zeros > 0 && zeros + controls > 2.max(start.len() / 16) => (
            "binary data, or text in an encoding that was not recognised",
            "export it as CSV or NDJSON first, or pass --encoding",
        ),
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

fn not_csv(text: &[u8]) -> Option<Refusal> {
    let text = text.trim_ascii_start();
    let starts_with = |prefix: &str| {
        text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    if looks_like_json(text) {
        Some(("JSON, though it was to be read as CSV", "pass --format json, or --format csv"))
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

pub(super) fn skip_lines(text: &[u8], lines: u64, line_end: u8) -> &[u8] {
    let Some(last) = lines.checked_sub(1) else { return text };
    let end = memchr::memchr_iter(line_end, text).nth(last.try_into().unwrap_or(usize::MAX));
    end.map_or(&[], |end| &text[end + 1..])
}
