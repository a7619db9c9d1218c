//! Tells NDJSON from a JSON array and from objects that span or share lines.

use std::io::{BufRead, BufReader};

use rowonce_rows::value::check_json;
use serde::de::IgnoredAny;

use super::sniff::{Dialect, skip_lines};
use super::source::Source;
use super::{Format, InputError, MAX_RECORD_BYTES, Position, ReadOptions};

/// Has the source framed anew, unless each of its lines is a record.
pub(super) fn settle(
    source: &mut Source,
    dialect: &mut Dialect,
    head: &[u8],
    options: &ReadOptions,
) -> Result<(), InputError> {
    let skipped = options.skip_leading_rows.unwrap_or(0);
    let text = skip_lines(&head[dialect.start.offset as usize..], skipped, b'\n');
    let is_cut = head.len() as u64 == super::source::BLOCK_BYTES;
    let refuse = |remedy| InputError::Unsupported {
        path: source.path.clone(),
        kind: "a JSON array or objects that are not one on each line",
        remedy,
    };
    match (leaves_lines(text, is_cut), options.format) {
        (true, Some(Format::Ndjson)) => return Err(refuse("pass --format json")),
        (true, _) if skipped > 0 => return Err(refuse("leave out --skip-leading-rows")),
        (true, _) => {}
        (false, _) if options.trusts_first_layout => return Ok(()),
        (false, Some(Format::Json)) if skipped == 0 && source.has_json_across_lines()? => {}
        (false, _) => return Ok(()),
    }
    source.decoding.reframes_json = true;
    (dialect.line_end, dialect.start) = (b'\r', Position::default());
    Ok(())
}

/// Warns of a file such as `{"rows": [{…}, {…}]}`, which is more often meant as many rows than one.
pub(super) fn wrapper_note(
    source: &Source,
    dialect: Dialect,
) -> Result<Option<String>, InputError> {
    if dialect.format != Format::Ndjson || source.len > MAX_RECORD_BYTES as u64 {
        return Ok(None);
    }
    let (mut reader, mut line, mut braces) = (BufReader::new(source.reader()?), Vec::new(), None);
    while reader.read_until(b'\n', &mut line).map_err(|error| source.failed(error))? > 0 {
        let count = memchr::memchr_iter(b'{', &line).count();
        if count > 0 && braces.replace(count).is_some() {
            return Ok(None);
        }
        line.clear();
    }
    Ok(braces.filter(|&count| count > 2).map(|_| {
        format!(
            "{}: one JSON object, so one row; if it wraps the rows, take them out, as in jq \
             '.rows' FILE | rowonce load TABLE -",
            source.path.display()
        )
    }))
}

/// Whether a bad line opens an object that goes on below, or holds several.
pub(super) fn is_out_of_line(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line == b"{" || starts_with_odd_object(line, false)
}

/// Judges by the first line and by the first odd one. One bad line among objects is only a bad
/// record.
fn leaves_lines(text: &[u8], is_cut: bool) -> bool {
    let text = text.trim_ascii_start();
    let mut lines = lines(text).filter(|(line, _)| !line.is_empty());
    let Some((first, _)) = lines.next() else { return false };
    let second = lines.clone().next().map(|(line, _)| line);
    let is_object = |line: &[u8]| line.starts_with(b"{") && check_json(line).is_ok();
    if first[0] == b'[' {
        return !second.is_some_and(is_object) || check_json(first).is_err();
    } else if first[0] == b'{' && !is_object(first) {
        // Damage further down, or the end of the block, may keep the object from being parsed.
        let goes_on = first == b"{"
            || second.is_some_and(|line| line.starts_with(b"\"") || first.ends_with(b"["));
        return starts_with_odd_object(text, is_cut) || goes_on && !second.is_some_and(is_object);
    }
    let odd = lines.find(|(line, _)| !line.starts_with(b"{") || !line.ends_with(b"}"));
    first[0] == b'{' && odd.is_some_and(|(_, rest)| starts_with_odd_object(rest, false))
}

/// Whether `text` starts with a valid object that spans lines or shares its line with the next.
fn starts_with_odd_object(text: &[u8], is_cut: bool) -> bool {
    let text = text.trim_ascii_start();
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    match values.next().filter(|_| text.starts_with(b"{")) {
        Some(Ok(_)) => {
            let (object, rest) = text.split_at(values.byte_offset());
            let rest_of_line = lines(rest).next().map_or(rest, |(line, _)| line);
            object.contains(&b'\n') || rest_of_line.starts_with(b"{")
        }
        Some(Err(error)) => is_cut && error.is_eof() && text.contains(&b'\n'),
        None => false,
    }
}

/// Each line, trimmed, and the text from its start on.
fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    ends.scan(0, move |next, end| {
        let start = std::mem::replace(next, end + 1);
        Some((text[start..end].trim_ascii(), &text[start..]))
    })
}
