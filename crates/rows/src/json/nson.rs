//! JSON text as the NSON value of the same structure.

use rowonce_wire::nson::{MAX_DEPTH, Writer};

use super::syntax::{Malformed, Source};
use crate::value::ValueError;

/// Leaves room for the STRUCTs, arrays and messages around the value.
const MAX_LEVELS: usize = MAX_DEPTH - 40;

struct Converter<'a> {
    source: Source<'a>,
    writer: &'a mut Writer,
    text: Vec<u8>,
}

/// Writes JSON text as one NSON value.
///
/// A number keeps its spelling. What is nested too deep for NSON becomes a STRING with its JSON text.
pub fn json_to_nson(json: &str, writer: &mut Writer) -> Result<(), ValueError> {
    let source = Source::document(json.as_bytes());
    let end = Converter { source, writer, text: Vec::new() }.value(source.skip_space(0), 0);
    match end {
        Ok(end) if source.skip_space(end) == json.len() => Ok(()),
        _ => Err(ValueError::Json),
    }
}

impl Converter<'_> {
    fn value(&mut self, at: usize, level: usize) -> Result<usize, Malformed> {
        let first = self.source.byte(at);
        match first {
            b'{' | b'[' if level < MAX_LEVELS => return self.container(at, level),
            b'"' => {
                let end = self.unescape(at)?;
                self.writer.string(&String::from_utf8_lossy(&self.text));
                return Ok(end);
            }
            _ => {}
        }
        let end = self.source.skip_value(at)?;
        let text = String::from_utf8_lossy(&self.source.bytes[at..end]);
        match first {
            b'{' | b'[' => self.writer.string(&text),
            b'n' => self.writer.json_null(),
            b't' | b'f' => self.writer.bool(first == b't'),
            _ => number(&text, self.writer),
        }
        Ok(end)
    }

    fn container(&mut self, at: usize, level: usize) -> Result<usize, Malformed> {
        let is_map = self.source.byte(at) == b'{';
        let (open, close) = match is_map {
            true => (self.writer.begin_map(), b'}'),
            false => (self.writer.begin_array(), b']'),
        };
        let mut at = self.source.skip_space(at + 1);
        let mut more = self.source.byte(at) != close;
        at += usize::from(!more);
        while more {
            if is_map {
                self.source.expect_key(at)?;
                at = self.unescape(at)?;
                self.writer.key(&String::from_utf8_lossy(&self.text));
                at = self.source.skip_colon(at)?;
            }
            at = self.value(at, level + 1)?;
            (at, more) = self.source.after_item(at, close)?;
        }
        self.writer.end(open);
        Ok(at)
    }

    fn unescape(&mut self, at: usize) -> Result<usize, Malformed> {
        self.text.clear();
        self.source.string(at, |piece| self.text.extend_from_slice(piece))
    }
}

fn number(text: &str, writer: &mut Writer) {
    if let Ok(whole) = text.parse::<i64>()
        && text != "-0"
    {
        return match i32::try_from(whole) {
            Ok(small) => writer.int(small),
            Err(_) => writer.long(whole),
        };
    }
    // A double will do if it prints as the same text.
    let is_exact =
        |double: &f64| double.is_finite() && zmij::Buffer::new().format_finite(*double) == text;
    match text.parse().ok().filter(is_exact) {
        Some(double) => writer.double(double),
        None => writer.number(text),
    }
}
